/* Sums up one location's memory latency over time, in memory that does not grow with its events.
 *
 * Each Metric record of the latency counters gives an interval with an occupancy and a number of requests. The
 * length of the run is not known in advance.
 *
 * The steps:
 * 1. Merge the intervals of one call path that end in the same bin of time into one span.
 * 2. When time runs past the last bin, double the width of the bins until it fits, and merge again.
 * 3. At the end, keep the TIMELINE_PATHS paths with the most occupancy, and merge all others into one. */
#ifndef SIGCLUST_TIMELINE_H
#define SIGCLUST_TIMELINE_H

#include "base/base.h"

enum { TIMELINE_BINS = 256, TIMELINE_PATHS = 8 };

/* SPAN_ROW in formats/otf2/tables.py. The intervals of one path that end in one bin. */
typedef struct {
    uint32_t location, node;
    uint64_t start, end, busy;
    double occupancy, requests;
    uint64_t intervals;
} Span;

typedef ARRAY(Span) Spans;

typedef struct {
    Spans spans;
    Indices latest; /* per node: its last span, counted from 1 */
    ARRAY(double) totals; /* scratch, per node */
    uint64_t origin;
    unsigned shift; /* a bin is 2^shift ticks wide */
} Timeline;

/* Appends a span that cannot be merged into its path's latest one. */
void timeline_add_span(Timeline *timeline, Span span);

ALWAYS_INLINE void span_extend(Span *span, Span later)
{
    span->end = later.end;
    span->busy += later.busy;
    span->occupancy += later.occupancy;
    span->requests += later.requests;
    span->intervals += later.intervals;
}

ALWAYS_INLINE uint64_t timeline_bin(const Timeline *timeline, uint64_t time)
{
    return (time - timeline->origin) >> timeline->shift;
}

/* Adds an interval. Intervals must come in time order. */
ALWAYS_INLINE void timeline_add(Timeline *timeline, Span span)
{
    uint32_t latest = span.node < timeline->latest.capacity ? timeline->latest.items[span.node] : 0;
    if (LIKELY(latest)) {
        Span *last = &timeline->spans.items[latest - 1];
        if (LIKELY(timeline_bin(timeline, last->end) == timeline_bin(timeline, span.end))) {
            span_extend(last, span);
            return;
        }
    }
    timeline_add_span(timeline, span);
}

/* Moves the spans to `output`, the lighter paths merged into node NONE, and starts afresh. */
void timeline_end(Timeline *timeline, uint32_t location, Spans *output);
void timeline_free(Timeline *timeline);

#endif
