/* The pace of a thread: where its time went, in order, but coarser the more often a call path has occurred.
 *
 * A path occurs when it is an MPI call, or gains time between two such calls. Its first PACE_DETAIL occurrences
 * are marked, then every second one until there are twice as many, and so on. Between two marks, the time of
 * each path is added up. So the log grows with the logarithm of the run, and can still be cut at any path. */
#ifndef SIGCLUST_PACE_H
#define SIGCLUST_PACE_H

#include "fold/tap.h"

enum { PACE_DETAIL = 1024 };
#define PACE_MARK 0x80000000u /* in the path of a row that begins at a marked occurrence */

typedef struct {
    uint64_t unlogged, occurrences, next_mark;
    uint64_t last_gap; /* in which it occurred, counted from 1; calls have UINT64_MAX */
} PacePath;

typedef struct {
    ARRAY(PacePath) paths;
    Indices unlogged, occurred;
    ARRAY(SpentRow) log;
    Words counts; /* after pace_end(): path and occurrences, for each path that occurred */
    uint64_t calls, clock;
    uint64_t origin; /* the time at which the log begins, if there were calls */
} Pace;

void pace_add(Pace *pace, const CallRow *calls, size_t call_count, const SpentRow *spent, size_t spent_count);
/* Completes the log and the counts, and is then ready for another thread. */
void pace_end(Pace *pace);
void pace_free(Pace *pace);

typedef struct {
    const SpentRow *rows;
    size_t count;
    uint64_t origin;
} PaceLog;

/* USE_ROW in analyses/iterations/log.py. */
typedef struct {
    uint8_t column; /* that its time is added to */
    uint8_t band;   /* likewise, in pace_over_time() */
    bool around;    /* it holds the loop, and so also has time before and after it */
    bool in_loop;   /* scratch; false between calls */
} PaceUse;

typedef struct {
    uint32_t marker;
    bool ends_iteration; /* else it begins one; only if all its occurrences are marked */
    uint64_t every;      /* occurrences per bin */
    size_t bins, columns;
} PaceCut;

/* Fills edges[bins + 1] with times and adds to ticks[bins][columns]. False if the marks do not fit the cut. */
bool pace_split(PaceLog log, PaceUse *uses, size_t path_count, PaceCut cut, uint64_t *edges, uint64_t *ticks);
/* Adds to ticks[bins][bands], for bins of `width` ticks from `start`. */
void pace_over_time(PaceLog log, const PaceUse *uses, size_t path_count, uint64_t start, uint64_t width, size_t bins,
                    size_t bands, uint64_t *ticks);

/* WAIT_SPAN_ROW in analyses/iterations/log.py: `ticks` that lie evenly between `start` and `end`. */
typedef struct {
    int64_t start, end, ticks;
    int64_t owner; /* none if negative */
} PaceSpan;

/* Adds to ticks[owners][bins], for the bins between the ascending edges[owners][bins + 1]. */
void pace_spread(const PaceSpan *spans, size_t count, size_t owners, size_t bins, const int64_t *edges, int64_t *ticks);

#endif
