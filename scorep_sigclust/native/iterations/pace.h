/* The pace of a thread: where its time went, in order, but coarser the more often a call path was entered.
 *
 * The call stream has each call, and between two calls the paths that gained time, in the order in which they
 * first did. Following these through the call tree shows when a path is entered. Several visits between the
 * same two calls look like one entry, so a path never has more entries than visits.
 *
 * A path's first PACE_DETAIL entries are marked, then every second one until there are twice as many, and so
 * on. Between two marks, the time of each path is added up. So the log grows with the logarithm of the run, and
 * can still be cut at any path. */
#ifndef SIGCLUST_PACE_H
#define SIGCLUST_PACE_H

#include "fold/feed.h"

enum { PACE_DETAIL = 1024 };
#define PACE_MARK 0x80000000u /* in the path of a row that begins at a marked entry */

/* The number of the next marked entry. Entries count from 0. */
ALWAYS_INLINE uint64_t pace_mark_after(uint64_t entry)
{
    if (entry < PACE_DETAIL)
        return entry + 1;
    return entry + (1ull << (63 - __builtin_clzll(entry))) / (PACE_DETAIL / 2);
}

/* THREAD_ROW in analyses/iterations/log.py. Rows from `start` to `middle` are the thread's log. Those up to
 * `end` hold, in place of ticks, the entries of each path that has several, in the order of their first. */
typedef struct {
    uint64_t rank, location;
    uint64_t origin; /* the time at which the log begins; 0 if there were no calls */
    uint64_t start, middle, end;
} PaceThread;

typedef struct {
    uint64_t unlogged; /* ticks since the last mark */
    uint64_t entries, next_mark;
    uint32_t parent, depth;
} PacePath;

typedef struct {
    ARRAY(PacePath) paths;
    Indices stack; /* the open paths, by depth */
    size_t depth;  /* of the innermost one */
    Indices unlogged, entered;
    ARRAY(SpentRow) rows; /* of all threads, since they were last taken */
    uint64_t taken;
    ARRAY(PaceThread) threads;
    bool in_thread, has_called;
    uint64_t clock;
    size_t calls_done, rows_done; /* of a batch that was broken off */
} Pace;

/* Extends the call tree. A parent comes before its children. */
void pace_learn(Pace *pace, const uint32_t *parents, size_t count);
/* Ends the current thread's log, and begins another. */
void pace_begin(Pace *pace, uint64_t rank, uint64_t location);
/* Returns false at a path that has yet to be learnt. Called again with the same batch, it goes on from there. */
bool pace_add(Pace *pace, const CallRow *calls, size_t call_count, const SpentRow *spent, size_t spent_count);
void pace_end(Pace *pace);
void pace_free(Pace *pace);

#endif
