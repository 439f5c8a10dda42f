#include "fold/timeline.h"

#include <stdlib.h>

static void forget_latest(Timeline *timeline)
{
    for (size_t i = 0; i < timeline->spans.count; i++)
        timeline->latest.items[timeline->spans.items[i].node] = 0;
}

/* Widens the bins until they reach this time. Adding the spans again merges those that now share a bin. That works
 * in place, since none moves to a later place. */
static void widen_bins(Timeline *timeline, uint64_t time)
{
    while (timeline_bin(timeline, time) >= TIMELINE_BINS)
        timeline->shift++;
    forget_latest(timeline);
    size_t count = timeline->spans.count;
    timeline->spans.count = 0;
    for (size_t i = 0; i < count; i++)
        timeline_add(timeline, timeline->spans.items[i]);
}

void timeline_add_span(Timeline *timeline, Span span)
{
    if (!timeline->spans.count && !timeline->shift) {
        timeline->origin = span.start;
        timeline->shift = 1;
    }
    if (timeline_bin(timeline, span.end) >= TIMELINE_BINS) {
        widen_bins(timeline, span.end);
        timeline_add(timeline, span);
        return;
    }
    RESERVE(timeline->latest, (size_t)span.node + 1);
    *APPEND(timeline->spans) = span;
    timeline->latest.items[span.node] = (uint32_t)timeline->spans.count;
}

/* Finds up to TIMELINE_PATHS nodes with the most occupancy, heaviest first, and returns their number. Leaves only
 * them marked in `latest`. */
static size_t find_heaviest(Timeline *timeline, uint32_t heaviest[TIMELINE_PATHS + 1])
{
    RESERVE(timeline->totals, timeline->latest.capacity);
    double *totals = timeline->totals.items;
    for (size_t i = 0; i < timeline->spans.count; i++)
        totals[timeline->spans.items[i].node] += timeline->spans.items[i].occupancy;
    size_t count = 0;
    for (uint32_t node = 0; node < timeline->latest.capacity; node++) {
        if (!timeline->latest.items[node])
            continue;
        timeline->latest.items[node] = 0;
        size_t place = count;
        for (; place && totals[heaviest[place - 1]] < totals[node]; place--)
            heaviest[place] = heaviest[place - 1];
        heaviest[place] = node;
        count += count < TIMELINE_PATHS;
    }
    memset(totals, 0, timeline->totals.capacity * sizeof *totals);
    for (size_t i = 0; i < count; i++)
        timeline->latest.items[heaviest[i]] = 1;
    return count;
}

static void emit_path(const Timeline *timeline, uint32_t node, uint32_t location, Spans *output)
{
    for (size_t i = 0; i < timeline->spans.count; i++) {
        Span span = timeline->spans.items[i];
        if (span.node == node) {
            span.location = location;
            *APPEND(*output) = span;
        }
    }
}

/* Merges the spans of the paths that are not marked in `latest` into one span per bin. */
static void emit_other_paths(const Timeline *timeline, uint32_t location, Spans *output)
{
    Span others[TIMELINE_BINS] = {0};
    for (size_t i = 0; i < timeline->spans.count; i++) {
        Span span = timeline->spans.items[i];
        if (timeline->latest.items[span.node])
            continue;
        Span *other = &others[timeline_bin(timeline, span.end)];
        if (other->node != NONE) /* this is the first in its bin */
            *other = (Span){.location = location, .node = NONE, .start = span.start, .end = span.end};
        other->start = earlier_of(span.start, other->start);
        span.end = later_of(span.end, other->end);
        span_extend(other, span);
    }
    for (size_t bin = 0; bin < TIMELINE_BINS; bin++)
        if (others[bin].node == NONE)
            *APPEND(*output) = others[bin];
}

void timeline_end(Timeline *timeline, uint32_t location, Spans *output)
{
    if (!timeline->spans.count)
        return;
    uint32_t heaviest[TIMELINE_PATHS + 1];
    size_t count = find_heaviest(timeline, heaviest);
    for (size_t place = 0; place < count; place++)
        emit_path(timeline, heaviest[place], location, output);
    emit_other_paths(timeline, location, output);
    forget_latest(timeline);
    timeline->spans.count = 0;
    timeline->shift = 0;
}

void timeline_free(Timeline *timeline)
{
    free(timeline->spans.items);
    free(timeline->latest.items);
    free(timeline->totals.items);
}
