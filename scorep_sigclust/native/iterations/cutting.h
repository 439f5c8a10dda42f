/* Cuts the logs of pace.h into iterations, and into equal spans of time. */
#ifndef SIGCLUST_CUTTING_H
#define SIGCLUST_CUTTING_H

#include "iterations/pace.h"

enum { PACE_BANDS = 4 };
enum { PACE_INIT = 1, PACE_FINALIZE = 2 };

/* USE_ROW in analyses/iterations/log.py: what becomes of a call path's time. */
typedef struct {
    float share; /* of its time, which counts in its column and its band */
    /* For a marker. Time between two calls is summed per path, so where two iterations meet, the own time of the
     * marker and of its caller belongs to both. These shares of it go to the later one. */
    float own_lead, caller_lead;
    uint32_t caller;
    uint32_t skipped; /* for a marker: its entries before the loop */
    uint8_t column;
    uint8_t band, band_outside; /* inside and outside the window; none if PACE_BANDS or more */
    uint8_t edge;               /* PACE_INIT, PACE_FINALIZE or 0 */
    bool is_marker;             /* an iteration may begin with it */
    bool closes;                /* it comes once per iteration, after the last entry of the first marker */
    bool is_call;
    bool around;  /* it holds the loop, and so also has time before and after it */
    bool pauses;  /* it interrupts the loop, and is no part of an iteration */
    bool in_loop; /* scratch; false between calls */
} PaceUse;

/* The logs of some threads. */
typedef struct {
    const SpentRow *rows;
    size_t row_count;
    const PaceThread *threads;
    size_t thread_count;
    PaceUse *uses;
    size_t path_count;
} PaceLogs;

typedef struct {
    uint64_t count, stride; /* iterations in all, and per bin */
    bool is_named;          /* every entry of every marker begins an iteration */
    size_t bins, columns;
} PaceLoop;

/* For each thread that runs the loop, sets `looping`, fills edges[threads][bins + 1] with times, and adds to
 * ticks[threads][bins][columns]. */
void pace_cut(PaceLogs logs, PaceLoop loop, bool *looping, uint64_t *edges, uint64_t *ticks);

/* Equal spans of time. */
typedef struct {
    uint64_t start, width;
    size_t bins, groups;
} PaceGrid;

/* Adds each thread's time to ticks[groups][bins][PACE_BANDS], in its group. */
void pace_over_time(PaceLogs logs, const int64_t *groups, PaceGrid grid, uint64_t *ticks);

/* WAIT_SPAN_ROW in analyses/iterations/log.py: `ticks` that lie evenly between `start` and `end`. */
typedef struct {
    int64_t start, end, ticks;
    int64_t owner; /* none if negative */
} PaceSpan;

/* Adds to ticks[owners][bins], for the bins between the ascending edges[owners][bins + 1]. */
void pace_spread(const PaceSpan *spans, size_t count, size_t owners, size_t bins, const int64_t *edges, int64_t *ticks);

#endif
