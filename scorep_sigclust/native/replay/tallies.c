/* Adds up a location's time per call path over an interval, less its waits.
 *
 * The many that wait for one location, such as a master, see nearly the same long interval of it. So a tally is kept,
 * and moved to the next interval if that is cheaper than starting anew. */
#include "replay/replay.h"

void init_tallies(Replay *replay)
{
    for (size_t side = 0; side < TALLY_SIDES; side++) {
        for (size_t i = 0; i < KEPT_TALLIES; i++) {
            Tally *tally = &replay->tallies[side][i];
            tally->entries = allocate_zeroed(replay->nodes.count, sizeof *tally->entries);
            RESERVE(tally->nodes, replay->nodes.count + 1);
            tally->location = NONE;
        }
    }
}

ALWAYS_INLINE void add_ticks(Tally *tally, TallyEntry *entries, uint32_t node, uint64_t ticks)
{
    TallyEntry *entry = &entries[node];
    entry->ticks = (int64_t)((uint64_t)entry->ticks + ticks);
    if (UNLIKELY(!entry->is_listed)) {
        entry->is_listed = true;
        tally->nodes.items[tally->nodes.count++] = node;
    }
}

/* Sets all times to 0. A node that had time stays listed, as the next interval will most likely have it too. */
static void clear_tally(Tally *tally)
{
    size_t kept = 0;
    for (size_t i = 0; i < tally->nodes.count; i++) {
        uint32_t node = tally->nodes.items[i];
        bool stays = tally->entries[node].ticks;
        tally->entries[node] = (TallyEntry){0, stays};
        tally->nodes.items[kept] = node;
        kept += stays;
    }
    tally->nodes.count = kept;
    tally->waited = 0;
}

/* Returns how many of a wait's ticks lie before a time, if they lie evenly between its start and its end. */
ALWAYS_INLINE uint64_t ticks_before(const Wait *wait, uint64_t time)
{
    if (LIKELY(time >= wait->end || time <= wait->start))
        return time >= wait->end ? wait->ticks : 0;
    return (uint64_t)((double)wait->ticks * (double)(time - wait->start) / (double)(wait->end - wait->start));
}

/* Adds a location's time between two ticks. `sign` is 1, or -1 to take the time away. */
ALWAYS_INLINE void tally_spent(Replay *replay, Tally *tally, Location *location, uint64_t from, uint64_t to,
                               uint64_t sign)
{
    TallyEntry *entries = tally->entries;
    uint64_t time = later_of(from, location->first_time);
    SpentCursor cursor = seek_spent(replay, location, time);
    while (time < to && has_spent_row(replay, location, &cursor)) {
        const uint64_t *row = cursor.row;
        for (; row[SPENT_END] < to; row += SPENT_WORDS) { /* the row after a page's last ends at NEVER */
            if (LIKELY(spent_node(row) != NONE))
                add_ticks(tally, entries, spent_variant(row), sign * (row[SPENT_END] - time));
            time = row[SPENT_END];
        }
        cursor.row = row;
        if (row == cursor.end)
            continue;
        if (spent_node(row) != NONE)
            add_ticks(tally, entries, spent_variant(row), sign * (to - time));
        time = to;
    }
}

/* Does the same, and then moves the location's waits from their nodes to `waited`. */
ALWAYS_INLINE void tally_between(Replay *replay, Tally *tally, Location *location, uint64_t from, uint64_t to,
                                 uint64_t sign)
{
    if (from == to)
        return;
    tally_spent(replay, tally, location, from, to, sign);
    for (size_t index = seek_wait(replay, location, from); index < location->waits; index++) {
        const Wait *wait = wait_at(replay, location, index);
        if (wait->start >= to)
            break;
        uint64_t ticks = sign * (ticks_before(wait, to) - ticks_before(wait, from));
        if (wait->kind != WAIT_IDLE_WORKER) /* which is in no call path's time */
            add_ticks(tally, tally->entries, replay->nodes.items[wait->node].variant, -ticks);
        tally->waited += ticks;
    }
}

/* Adds what lies between two times, or takes it away if they are in the other order. */
static void move_edge(Replay *replay, Tally *tally, Location *location, uint64_t one, uint64_t other)
{
    tally_between(replay, tally, location, earlier_of(one, other), later_of(one, other), one <= other ? 1 : UINT64_MAX);
}

ALWAYS_INLINE uint64_t distance(uint64_t one, uint64_t other)
{
    return later_of(one, other) - earlier_of(one, other);
}

Tally *tally_interval(Replay *replay, unsigned side, Location *location, uint64_t from, uint64_t to)
{
    Tally *tally = &replay->tallies[side][location->number % KEPT_TALLIES];
    from = earlier_of(from, to);
    if (tally->location == location->number
        && distance(tally->from, from) + distance(tally->to, to) <= (to - from) / 2) {
        move_edge(replay, tally, location, from, tally->from);
        move_edge(replay, tally, location, tally->to, to);
    } else {
        clear_tally(tally);
        tally_between(replay, tally, location, from, to, 1);
    }
    tally->location = location->number;
    tally->from = from;
    tally->to = to;
    return tally;
}

Tally *tally_shares(Replay *replay, const Share *shares, size_t count)
{
    Tally *tally = &replay->tallies[OF_WAITER][0];
    clear_tally(tally);
    tally->location = NONE;
    for (size_t i = 0; i < count; i++)
        add_ticks(tally, tally->entries, shares[i].node, (uint64_t)shares[i].ticks);
    return tally;
}
