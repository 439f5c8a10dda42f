/* What both passes of the replay use: blocks, windows, the queue of locations, mail, and the tapes. */
#ifndef SIGCLUST_REPLAY_COMMON_H
#define SIGCLUST_REPLAY_COMMON_H

#include "replay/state.h"

/* replay.c */
uint32_t block_of_rank(const Replay *replay, uint32_t rank);
uint32_t block_of_location(const Replay *replay, uint32_t location);
/* Returns the number of calls or waits that a window should have. */
size_t window_load(const Replay *replay);
/* Returns a width for the next window, from the last one's width and load. */
uint64_t adapt_width(const Replay *replay, uint64_t width, size_t load);

/* Converts a time from a location's own clock to the common one. */
ALWAYS_INLINE uint64_t common_time(const LocationRow *row, uint64_t time)
{
    if (LIKELY(row->drift == 0))
        return time + row->offset;
    return time + row->offset + (uint64_t)(int64_t)(row->drift * (double)beyond(time, row->origin));
}

/* Converts a path number of a location's tapes to a node of the run. */
ALWAYS_INLINE uint32_t node_of(const Replay *replay, const Location *location, uint64_t path)
{
    if (UNLIKELY(path >= location->row.path_count))
        damage("a scratch file names a call path that does not exist");
    return replay->paths.items[location->row.first_path + path];
}

/* Returns the location with this number, or NULL if it is in another block. */
ALWAYS_INLINE Location *own_location(const Replay *replay, uint32_t number)
{
    uint32_t place = number - replay->first_location;
    return place < replay->locations.count ? &replay->locations.items[place] : NULL;
}

ALWAYS_INLINE uint64_t overlap(uint64_t start, uint64_t end, uint64_t from, uint64_t to)
{
    return beyond(earlier_of(end, to), later_of(start, from));
}

/* Returns how much of an interval lies in the location's analysed time. */
ALWAYS_INLINE uint64_t ticks_in_window(const Location *location, uint64_t start, uint64_t end)
{
    return overlap(start, end, location->row.window_start, location->row.window_end);
}

ALWAYS_INLINE void enqueue(Replay *replay, Location *location)
{
    if (location->is_queued)
        return;
    location->is_queued = true;
    size_t place = (replay->queue_head + replay->queue_size) & (replay->queue.count - 1);
    replay->queue_size++;
    replay->queue.items[place] = location->number - replay->first_location;
}

/* Takes the next location that can go on. The queue must not be empty. */
ALWAYS_INLINE Location *dequeue(Replay *replay)
{
    replay->queue_size--;
    size_t place = replay->queue_head & (replay->queue.count - 1);
    replay->queue_head++;
    Location *location = &replay->locations.items[replay->queue.items[place]];
    location->is_queued = false;
    return location;
}

/* mail.c */

typedef enum {
    MAIL_POSTING,       /* one end of a message */
    MAIL_ENTRY,         /* one member's arrival at a meeting */
    MAIL_ANNOUNCEMENT,  /* of a signal */
    MAIL_LANES,         /* the times in all lanes of any of those three */
    MAIL_SUMMARY,       /* the arrivals of all of a block's members at a meeting */
    MAIL_SUMMARY_LANES, /* their latest times in all lanes */
    MAIL_IN_STEP,       /* two locations were in step at some time */
    MAIL_CAUSED,        /* a location of the receiving block has caused a wait */
    MAIL_SETTLEMENT,    /* that wait's inherited cost, and the waiter's tally */
} MailType;

/* The head of a letter to another block. `size` bytes follow it. `ticket` is the sender's number for the arrival or
 * pending wait, by which a later letter refers to it. The other members depend on the type. */
typedef struct {
    uint64_t first, second;
    uint32_t ticket, size;
    uint32_t block, detail;
    uint8_t type, flag;
} Letter;

/* Adds a letter to the outboxes of an audience (state.h). */
void send_letter(Replay *replay, uint32_t audience, Letter letter, const void *content, size_t size);

/* waits.c */
/* Decodes a chunk of a log, whose key is `start`. */
void decode_waits(const Words *words, uint64_t start, uint32_t waiter, Waits *waits);

/* history.c */
const Page *spent_page(Replay *replay, Location *location, size_t chunk);
/* Returns a cursor at the first row that ends after `time`. */
SpentCursor seek_spent(Replay *replay, Location *location, uint64_t time);
bool next_spent_page(Replay *replay, Location *location, SpentCursor *cursor);
const Page *log_page(Replay *replay, Location *location, size_t chunk);
/* Returns the index of the first wait that ends after `time`, or the number of waits. */
size_t seek_wait(Replay *replay, Location *location, uint64_t time);

/* Makes sure that the cursor is at a row. Returns false at the end of the location. */
ALWAYS_INLINE bool has_spent_row(Replay *replay, Location *location, SpentCursor *cursor)
{
    return LIKELY(cursor->row != cursor->end) || next_spent_page(replay, location, cursor);
}

/* Returns a row's node, or NONE for time that belongs to no call path. */
ALWAYS_INLINE uint32_t spent_node(const uint64_t *row)
{
    return (uint32_t)row[SPENT_OWNER];
}

/* Returns the variant of a row's node. For time without a node, it is SPENT_STARTING or SPENT_JOINING. */
ALWAYS_INLINE uint32_t spent_variant(const uint64_t *row)
{
    return (uint32_t)(row[SPENT_OWNER] >> 32);
}

/* Returns one of a location's logged waits. The address holds until another page of that log is looked at. */
ALWAYS_INLINE const Wait *wait_at(Replay *replay, Location *location, size_t index)
{
    unsigned shift = (unsigned)__builtin_ctz(replay->plan.log_rows);
    const Page *page = &location->log_pages[0];
    if (UNLIKELY(page->chunk != (index >> shift) + 1))
        page = log_page(replay, location, index >> shift);
    return &page->waits.items[index & (replay->plan.log_rows - 1)];
}

#endif
