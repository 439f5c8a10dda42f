/* Builds the time log of a thread: which call paths took its time, in order. Iterations are found and cut in it.
 *
 * The call stream has each call, and between two calls the paths that gained time, in the order in which they
 * first did. Following these through the call tree shows when a path is entered. Several visits between the
 * same two calls look like one entry, so a path never has more entries than visits.
 *
 * A path's first ALL_MARKED_ENTRIES entries are marked, then every second one until there are twice as many, and so
 * on. Between two marks, the time of each path is added up. So the log grows with the logarithm of the run, and
 * can still be cut at any path. */
#ifndef SIGCLUST_TIME_LOG_H
#define SIGCLUST_TIME_LOG_H

#include "fold/feed.h"

enum { ALL_MARKED_ENTRIES = 1024 };
#define LOG_MARK 0x80000000u /* in the path of a row that begins at a marked entry */

/* Returns the number of the next marked entry. Entries count from 0. */
ALWAYS_INLINE uint64_t next_marked_entry(uint64_t entry)
{
    if (entry < ALL_MARKED_ENTRIES)
        return entry + 1;
    return entry + (1ull << (63 - __builtin_clzll(entry))) / (ALL_MARKED_ENTRIES / 2);
}

/* THREAD_ROW in analyses/iterations/log.py. Rows from `start` to `middle` are the thread's log. Those up to
 * `end` hold, in place of ticks, the entries of each path that has several, in the order of their first. */
typedef struct {
    uint64_t rank, location;
    uint64_t origin; /* the time at which the log begins; 0 if there were no calls */
    uint64_t start, middle, end;
} LoggedThread;

/* The state of one call path while a thread is logged. */
typedef struct {
    uint64_t pending; /* ticks since the last mark */
    uint64_t entries, next_mark;
    uint32_t parent, depth;
} LoggedPath;

/* The logs of the threads of one task, which are built one after the other. */
typedef struct {
    ARRAY(LoggedPath) paths;
    Indices stack; /* the open paths, by depth */
    size_t depth;  /* of the innermost one */
    Indices pending; /* the paths with ticks that are in no row yet */
    Indices entered; /* the paths that this thread has entered, in order */
    ARRAY(SpentRow) rows; /* of all threads, since they were last taken */
    uint64_t taken;       /* how many rows Python has taken so far */
    ARRAY(LoggedThread) threads;
    bool in_thread, has_called;
    uint64_t clock;
    size_t calls_done, rows_done; /* of a batch that was broken off */
} TimeLog;

/* Extends the call tree. A parent comes before its children. */
void time_log_learn(TimeLog *log, const uint32_t *parents, size_t count);
/* Ends the current thread's log, and begins another. */
void time_log_begin(TimeLog *log, uint64_t rank, uint64_t location);
/* Adds a batch. Returns false at a path that has yet to be learnt; called again with the
 * same batch, it goes on from there. */
bool time_log_add(TimeLog *log, const CallRow *calls, size_t call_count, const SpentRow *spent, size_t spent_count);
/* Ends the current thread's log, and appends the number of entries of each path. */
void time_log_end(TimeLog *log);
void time_log_free(TimeLog *log);

#endif
