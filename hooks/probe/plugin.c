/* The Score-P metric plugin that records the probe as a pair of counters: nanoseconds, and loads. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <scorep/SCOREP_MetricPlugins.h>

#include "domain.h"
#include "latency/probe.h"

/* A counter's id is its domain * SIDES + its side. */
enum { NANOSECONDS, LOADS, SIDES };

static const char *const NAMES[SIDES] = {"probe_ns", "probe_loads"}; /* as in counters/pairs.py */

static int32_t initialize(void)
{
    return 0;
}

static SCOREP_Metric_Plugin_MetricProperties describe(int side, const char *what, char *unit)
{
    static char descriptions[SIDES][120];
    snprintf(descriptions[side], sizeof descriptions[side], "%s in this thread's NUMA domain, from a buffer of %zu MiB",
             what, probe_buffer_size() >> 20);
    return (SCOREP_Metric_Plugin_MetricProperties){
        .name = strdup(NAMES[side]), /* Score-P frees it */
        .description = descriptions[side],
        .mode = SCOREP_METRIC_MODE_ACCUMULATED_START,
        .value_type = SCOREP_METRIC_VALUE_UINT64,
        .base = SCOREP_METRIC_BASE_DECIMAL,
        .unit = unit,
    };
}

/* Neither counter is of use alone, so the first token gives both, whatever it is. */
static SCOREP_Metric_Plugin_MetricProperties *get_event_info(char *token)
{
    static bool described;
    SCOREP_Metric_Plugin_MetricProperties *metrics = calloc(SIDES + 1, sizeof *metrics);
    if (metrics && !described) {
        metrics[NANOSECONDS] = describe(NANOSECONDS, "Time that the probe's loads took", "ns");
        metrics[LOADS] = describe(LOADS, "Loads that the probe timed", "#");
        described = true;
    }
    return metrics;
}

static int32_t add_counter(char *name)
{
    static _Thread_local int domain = -1; /* kept, since the thread might move between its two counters */
    if (domain < 0)
        domain = domain_join();
    return domain * SIDES + (strcmp(name, NAMES[LOADS]) == 0 ? LOADS : NANOSECONDS);
}

/* Score-P asks for the two counters one after the other. A burst in between must be in both or in neither. */
static uint64_t get_current_value(int32_t id)
{
    static _Thread_local Totals totals;
    static _Thread_local bool is_second;
    if (!is_second)
        totals = domain_totals(id / SIDES);
    is_second = !is_second;
    return id % SIDES == LOADS ? totals.loads : totals.nanoseconds;
}

__attribute__((visibility("default"))) SCOREP_METRIC_PLUGIN_ENTRY(sigclust_probe)
{
    return (SCOREP_Metric_Plugin_Info){
        .plugin_version = SCOREP_METRIC_PLUGIN_VERSION,
        .run_per = SCOREP_METRIC_PER_THREAD,
        .sync = SCOREP_METRIC_STRICTLY_SYNC,
        .initialize = initialize,
        .finalize = domains_leave,
        .get_event_info = get_event_info,
        .add_counter = add_counter,
        .get_current_value = get_current_value,
    };
}
