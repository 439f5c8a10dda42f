/* What both directions of the replay use: blocks, windows, the queue of locations, mail, and the tapes. */
#ifndef SIGCLUST_REPLAY_COMMON_H
#define SIGCLUST_REPLAY_COMMON_H

#include "replay/state.h"

/* replay.c */
uint32_t block_of_rank(const Replay *replay, uint32_t rank);
uint32_t block_of_location(const Replay *replay, uint32_t location);
/* The number of calls or waits that a window should have. */
size_t window_load(const Replay *replay);
/* A width for the next window, from the last one's and what that held. */
uint64_t adapt_width(const Replay *replay, uint64_t width, size_t load);

ALWAYS_INLINE uint64_t common_time(const LocationRow *row, uint64_t time)
{
    if (LIKELY(row->drift == 0))
        return time + row->offset;
    return time + row->offset + (uint64_t)(int64_t)(row->drift * (double)beyond(time, row->origin));
}

ALWAYS_INLINE uint32_t node_of(const Replay *replay, const Location *location, uint64_t path)
{
    if (UNLIKELY(path >= location->row.path_count))
        damage("a scratch file names a call path that does not exist");
    return replay->paths.items[location->row.first_path + path];
}

/* NULL if it is in another block. */
ALWAYS_INLINE Location *own_location(const Replay *replay, uint32_t number)
{
    return number - replay->first_location < replay->locations.count
               ? &replay->locations.items[number - replay->first_location] : NULL;
}

ALWAYS_INLINE uint64_t overlap(uint64_t start, uint64_t end, uint64_t from, uint64_t to)
{
    return beyond(earlier_of(end, to), later_of(start, from));
}

ALWAYS_INLINE uint64_t ticks_in_window(const Location *location, uint64_t start, uint64_t end)
{
    return overlap(start, end, location->row.window_start, location->row.window_end);
}

ALWAYS_INLINE void enqueue(Replay *replay, Location *location)
{
    if (location->is_queued)
        return;
    location->is_queued = true;
    size_t place = (replay->queue_head + replay->queue_size++) & (replay->queue.count - 1);
    replay->queue.items[place] = location->number - replay->first_location;
}

/* NULL if there is none. */
ALWAYS_INLINE Location *dequeue(Replay *replay)
{
    if (!replay->queue_size)
        return NULL;
    replay->queue_size--;
    Location *location = &replay->locations.items[replay->queue.items[replay->queue_head++ & (replay->queue.count - 1)]];
    location->is_queued = false;
    return location;
}

/* mail.c */

typedef enum {
    MAIL_POSTING, MAIL_ENTRY, MAIL_ANNOUNCEMENT, MAIL_LANES, MAIL_SUMMARY, MAIL_SUMMARY_LANES, MAIL_IN_STEP,
    MAIL_CLAIM, MAIL_SETTLEMENT,
} MailType;

/* `size` bytes follow it. Its sender names the arrival or debt by `ticket`. */
typedef struct {
    uint64_t first, second;
    uint32_t ticket, size;
    uint32_t block, detail;
    uint8_t type, flag;
} Letter;

void send_letter(Replay *replay, uint32_t audience, Letter letter, const void *content, size_t size);

/* waits.c */
/* Decodes a chunk of a log, whose key is `start`. */
void decode_waits(const Words *words, uint64_t start, uint32_t waiter, Waits *waits);

/* history.c */
const Page *spent_page(Replay *replay, Location *location, size_t chunk);
/* At the first row that ends after `time`. */
SpentCursor seek_spent(Replay *replay, Location *location, uint64_t time);
bool next_spent_page(Replay *replay, Location *location, SpentCursor *cursor);
const Page *log_page(Replay *replay, Location *location, size_t chunk);
/* The first wait that ends after `time`, or their number. */
size_t seek_wait(Replay *replay, Location *location, uint64_t time);

/* False at the end of the location. */
ALWAYS_INLINE bool has_spent_row(Replay *replay, Location *location, SpentCursor *cursor)
{
    return LIKELY(cursor->row != cursor->end) || next_spent_page(replay, location, cursor);
}

/* NONE for time that belongs to no call path. */
ALWAYS_INLINE uint32_t spent_node(const uint64_t *row)
{
    return (uint32_t)row[0];
}

/* For time without a node, it is SPENT_STARTING or SPENT_JOINING. */
ALWAYS_INLINE uint32_t spent_variant(const uint64_t *row)
{
    return (uint32_t)(row[0] >> 32);
}

/* The address holds until another page of this location's log is looked at. */
ALWAYS_INLINE const Wait *wait_at(Replay *replay, Location *location, size_t index)
{
    unsigned shift = (unsigned)__builtin_ctz(replay->plan.log_rows);
    const Page *page = &location->log_pages[0];
    if (UNLIKELY(page->chunk != (index >> shift) + 1))
        page = log_page(replay, location, index >> shift);
    return &page->waits.items[index & (replay->plan.log_rows - 1)];
}

#endif
