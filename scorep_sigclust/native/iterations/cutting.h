/* Cuts the logs of time_log.h into iterations, and into equal spans of time.
 *
 * Python has found the loop on a few ranks. It passes the number of iterations, and the markers: call paths that
 * are entered equally often in each iteration. A bin is one iteration, or several if there are very many. For each
 * thread, the steps are:
 *
 * 1. Find a marker whose entries fit the number of iterations, and the row at which each bin begins.
 * 2. Find the row at which the loop ends.
 * 3. Sum the ticks between those rows, in the column of each path.
 * 4. Divide the time between the last call of one iteration and the first call of the next among the two. */
#ifndef SIGCLUST_CUTTING_H
#define SIGCLUST_CUTTING_H

#include "iterations/time_log.h"

enum { BAND_COUNT = 4 };
enum { EDGE_INIT = 1, EDGE_FINALIZE = 2 };

/* USE_ROW in analyses/iterations/log.py: what becomes of a call path's time. */
typedef struct {
    float share; /* of its time, which counts in its column and its band */
    /* For a marker. Time between two calls is summed per path, so where two iterations meet, the own time of the
     * marker and of its caller belongs to both. These shares of it go to the later one. */
    float own_lead, caller_lead;
    uint32_t caller;
    uint32_t skipped; /* for a marker: its entries before the loop */
    uint8_t column;
    uint8_t band, band_outside; /* inside and outside the window; none if BAND_COUNT or more */
    uint8_t edge;               /* EDGE_INIT, EDGE_FINALIZE or 0 */
    bool is_marker;             /* an iteration may begin with it */
    bool closes;                /* it comes once per iteration, after the last entry of the first marker */
    bool is_call;
    bool around;  /* it holds the loop, and so also has time before and after it */
    bool pauses;  /* it interrupts the loop, and is no part of an iteration */
    bool in_loop; /* scratch; false between calls */
} PathUse;

/* The logs of some threads. */
typedef struct {
    const SpentRow *rows;
    size_t row_count;
    const LoggedThread *threads;
    size_t thread_count;
    PathUse *uses;
    size_t path_count;
} ThreadLogs;

/* The iterations to cut, and the shape of the sums. */
typedef struct {
    uint64_t count, stride; /* iterations in all, and per bin */
    bool is_named;          /* every entry of every marker begins an iteration */
    size_t bins, columns;
} LoopShape;

/* For each thread that runs the loop, sets `looping`, fills edges[threads][bins + 1] with times, and adds to
 * ticks[threads][bins][columns]. */
void cut_iterations(ThreadLogs logs, LoopShape loop, bool *looping, uint64_t *edges, uint64_t *ticks);

/* Equal spans of time. */
typedef struct {
    uint64_t start, width;
    size_t bins, groups;
} TimeGrid;

/* Adds each thread's time to ticks[groups][bins][BAND_COUNT], in its group. */
void sum_over_time(ThreadLogs logs, const int64_t *groups, TimeGrid grid, uint64_t *ticks);

/* WAIT_SPAN_ROW in analyses/iterations/log.py: `ticks` that lie evenly between `start` and `end`. */
typedef struct {
    int64_t start, end, ticks;
    int64_t owner; /* none if negative */
} WaitSpan;

/* Adds to ticks[owners][bins], for the bins between the ascending edges[owners][bins + 1]. */
void spread_waits(const WaitSpan *spans, size_t count, size_t owners, size_t bins, const int64_t *edges, int64_t *ticks);

#endif
