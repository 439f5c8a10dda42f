#include "timeline.h"

#include <stdlib.h>

static void forget_latest(Timeline *timeline)
{
    for (size_t i = 0; i < timeline->spans.count; i++)
        timeline->latest.items[timeline->spans.items[i].node] = 0;
}

/* Adding the spans again merges those that now share a bin. None moves to a later place. */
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

static int by_node_and_time(const void *left, const void *right)
{
    const Span *a = left, *b = right;
    return a->node != b->node ? (a->node > b->node) - (a->node < b->node) : (a->end > b->end) - (a->end < b->end);
}

/* Marks the TIMELINE_PATHS nodes with the most occupancy in `latest`. The spans are sorted by node. */
static void mark_heaviest(Timeline *timeline)
{
    struct { uint32_t node; double occupancy; } heaviest[TIMELINE_PATHS + 1];
    size_t count = 0;
    for (size_t i = 0; i < timeline->spans.count;) {
        uint32_t node = timeline->spans.items[i].node;
        double occupancy = 0;
        for (; i < timeline->spans.count && timeline->spans.items[i].node == node; i++)
            occupancy += timeline->spans.items[i].occupancy;
        size_t place = count;
        for (; place && heaviest[place - 1].occupancy < occupancy; place--)
            heaviest[place] = heaviest[place - 1];
        heaviest[place].node = node;
        heaviest[place].occupancy = occupancy;
        count += count < TIMELINE_PATHS;
    }
    for (size_t i = 0; i < count; i++)
        timeline->latest.items[heaviest[i].node] = 1;
}

void timeline_end(Timeline *timeline, uint32_t location, Spans *output)
{
    if (!timeline->spans.count)
        return;
    forget_latest(timeline);
    qsort(timeline->spans.items, timeline->spans.count, sizeof(Span), by_node_and_time);
    mark_heaviest(timeline);

    Span others[TIMELINE_BINS] = {0};
    for (size_t i = 0; i < timeline->spans.count; i++) {
        Span span = timeline->spans.items[i];
        span.location = location;
        if (timeline->latest.items[span.node]) {
            *APPEND(*output) = span;
            continue;
        }
        Span *other = &others[timeline_bin(timeline, span.end)];
        if (other->node != NONE)
            *other = (Span){location, NONE, span.start, span.end, 0, 0, 0};
        other->start = span.start < other->start ? span.start : other->start;
        span.end = span.end > other->end ? span.end : other->end;
        span_extend(other, span);
    }
    for (size_t bin = 0; bin < TIMELINE_BINS; bin++)
        if (others[bin].node == NONE)
            *APPEND(*output) = others[bin];
    forget_latest(timeline);
    timeline->spans.count = timeline->shift = 0;
}

void timeline_free(Timeline *timeline)
{
    free(timeline->spans.items);
    free(timeline->latest.items);
}
