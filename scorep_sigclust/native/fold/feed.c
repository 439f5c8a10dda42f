#include "fold/feed.h"

#include <stdlib.h>

enum { MOST_ROWS_PER_TIME = 1 << 15 }; /* 39 hours in nanoseconds without a call: more is a damaged clock */

void feed_long_time(Feed *feed, uint32_t node, uint64_t ticks, size_t more)
{
    if (node == OUTSIDE && !feed->keeps_outside)
        return;
    for (size_t rows = 0; ticks && rows < MOST_ROWS_PER_TIME; rows++) {
        uint32_t part = ticks < UINT32_MAX ? (uint32_t)ticks : UINT32_MAX;
        *APPEND(feed->spent) = (SpentRow){node, part};
        ticks -= part;
    }
    RESERVE(feed->spent, feed->spent.count + more);
}

FeedExtent feed_whole_calls(const Feed *feed)
{
    if (!feed->in_call)
        return (FeedExtent){feed->calls.count, feed->records.count, feed->spent.count};
    const CallRow *open = &feed->calls.items[feed->calls.count - 1];
    size_t ended = feed->calls.count - 1;
    size_t records = ended ? feed->calls.items[ended - 1].records_end : 0;
    return (FeedExtent){ended, records, open->spent_end};
}

void feed_drop_calls(Feed *feed, FeedExtent taken)
{
    DROP_FIRST(feed->calls, taken.calls);
    DROP_FIRST(feed->records, taken.records);
    DROP_FIRST(feed->spent, taken.spent);
    if (feed->in_call)
        feed->calls.items[0].spent_end -= (uint32_t)taken.spent;
}

bool feed_is_full(const Feed *feed)
{
    FeedExtent whole = feed_whole_calls(feed);
    size_t bytes = whole.calls * sizeof(CallRow) + whole.records * sizeof(RecordRow) + whole.spent * sizeof(SpentRow);
    return bytes + feed->rows.count * sizeof(Event) >= FEED_BATCH_BYTES;
}

void feed_free(Feed *feed)
{
    free(feed->rows.items);
    free(feed->calls.items);
    free(feed->records.items);
    free(feed->spent.items);
}
