/* The feed: what the fold gathers for the collectors of plugins. model/events.py describes it for them.
 *
 * A collector may want rows of certain kinds, which are simply copied. Or it may want the calls in which ranks and
 * threads meet. Those come as three arrays:
 * - `calls` has a row for each outermost MPI call, barrier or the like.
 * - `records` has the messages and other records inside those calls.
 * - `spent` has the time that was spent on each call path between the starts of two calls, as one row per path. So a
 *   collector learns where the time went without seeing every Enter and Leave.
 *
 * Python takes a batch whenever the feed is full. A call that is still open stays for the next batch. A zeroed Feed
 * gathers nothing. */
#ifndef SIGCLUST_FEED_H
#define SIGCLUST_FEED_H

#include "fold/calltree.h"
#include "otf2/event.h"

/* CALL_ROW, RECORD_ROW and SPENT_ROW in model/events.py. */
typedef struct {
    uint64_t enter, leave;
    uint32_t path, region;
    uint32_t spent_end, records_end; /* where its rows end in the other two arrays */
} CallRow;

typedef struct {
    uint64_t time, request;
    uint32_t partner, comm, tag;
    uint8_t kind, operation;
    bool sends, receives;
} RecordRow;

typedef struct {
    uint32_t path, ticks;
} SpentRow;

/* A batch of this size stays in the processor's cache until its collectors have read it. */
enum { FEED_BATCH_BYTES = 1 << 18, RECORD_KINDS = 256 };

typedef struct {
    bool with_rows;
    bool wanted[RECORD_KINDS];
    ARRAY(Event) rows;

    bool with_calls;
    bool in_call;       /* the last of `calls` has not ended */
    bool keeps_outside; /* time outside all regions is work, not idling */
    ARRAY(CallRow) calls;
    ARRAY(RecordRow) records;
    ARRAY(SpentRow) spent;
} Feed;

/* How many of the calls, records and spent rows belong to calls that have ended. */
typedef struct {
    size_t calls, records, spent;
} FeedExtent;

/* Returns how much can be taken: all but the open call. */
FeedExtent feed_whole_calls(const Feed *feed);
/* Removes what has been taken. */
void feed_drop_calls(Feed *feed, FeedExtent taken);
bool feed_is_full(const Feed *feed);
/* Lists ticks that do not fit in one row, or that lie outside all regions. Leaves room for `more` rows. */
void feed_long_time(Feed *feed, uint32_t node, uint64_t ticks, size_t more);
void feed_free(Feed *feed);

/* Lists the time that each node has gained since the last call began. */
ALWAYS_INLINE void feed_list_spent(Feed *feed, CallTree *tree)
{
    size_t count = tree->gained.count;
    RESERVE(feed->spent, feed->spent.count + count);
    for (size_t i = 0; i < count; i++) {
        uint32_t node = tree->gained.items[i];
        uint64_t ticks = tree->nodes.items[node].gain;
        tree->nodes.items[node].gain = 0;
        if (UNLIKELY(ticks > UINT32_MAX || node == OUTSIDE))
            feed_long_time(feed, node, ticks, count - i);
        else
            feed->spent.items[feed->spent.count++] = (SpentRow){.path = node, .ticks = (uint32_t)ticks};
    }
    tree->gained.count = 0;
}

ALWAYS_INLINE void feed_end_call(Feed *feed, uint64_t now)
{
    if (!feed->in_call)
        return;
    CallRow *call = &feed->calls.items[feed->calls.count - 1];
    call->leave = now;
    call->records_end = (uint32_t)feed->records.count;
    feed->in_call = false;
}

ALWAYS_INLINE void feed_begin_call(Feed *feed, CallTree *tree, uint32_t node, uint32_t region, uint64_t now)
{
    feed_end_call(feed, now); /* a barrier, in which a task calls MPI */
    feed_list_spent(feed, tree);
    uint32_t spent_end = (uint32_t)feed->spent.count;
    *APPEND(feed->calls) =
        (CallRow){.enter = now, .leave = now, .path = node, .region = region, .spent_end = spent_end};
    feed->in_call = true;
}

#endif
