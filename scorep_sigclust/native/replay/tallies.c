/* Adds up a location's time per call path over an interval, less its waits.
 *
 * The many that wait for one location, such as a master, see nearly the same long interval of it. So a tally is kept,
 * and moved to the next interval if that is cheaper than starting anew. */
#include "replay/replay.h"

void init_tallies(Replay *replay)
{
    for (size_t i = 0; i < 2 * KEPT_TALLIES; i++) {
        Tally *tally = &replay->tallies[i % 2][i / 2];
        tally->entries = allocate_zeroed(replay->nodes.count, sizeof *tally->entries);
        RESERVE(tally->nodes, replay->nodes.count + 1);
        tally->location = NONE;
    }
}

/* Takes and gives the number of listed nodes, which a loop keeps in a register. */
ALWAYS_INLINE size_t add_ticks(TallyEntry *entries, uint32_t *nodes, size_t count, uint32_t node, uint64_t ticks)
{
    TallyEntry *entry = &entries[node];
    nodes[count] = node;
    count += !entry->is_listed;
    *entry = (TallyEntry){(int64_t)((uint64_t)entry->ticks + ticks), true};
    return count;
}

static void clear_tally(Tally *tally)
{
    for (size_t i = 0; i < tally->nodes.count; i++)
        tally->entries[tally->nodes.items[i]] = (TallyEntry){0};
    tally->nodes.count = tally->waited = 0;
}

/* A wait's ticks lie evenly between its start and its end. */
ALWAYS_INLINE uint64_t ticks_before(const Wait *wait, uint64_t time)
{
    if (LIKELY(time >= wait->end || time <= wait->start))
        return time >= wait->end ? wait->ticks : 0;
    return (uint64_t)((double)wait->ticks * (double)(time - wait->start) / (double)(wait->end - wait->start));
}

/* Adds what lies between two times, or takes it away if they are in the other order. */
static void tally_between(Replay *replay, Tally *tally, Location *location, uint64_t one, uint64_t other)
{
    uint64_t sign = one <= other ? 1 : UINT64_MAX, from = earlier_of(one, other), to = later_of(one, other);
    if (from == to)
        return;
    TallyEntry *entries = tally->entries;
    uint32_t *nodes = tally->nodes.items;
    size_t count = tally->nodes.count;

    uint64_t time = later_of(from, common_time(&location->row, location->row.stream.first_time));
    SpentCursor cursor = seek_spent(replay, location, time);
    while (time < to && has_spent_row(replay, location, &cursor)) {
        const uint64_t *row = cursor.row;
        for (; row < cursor.end && time < to; row += 2) {
            uint64_t end = earlier_of(row[1], to);
            if (LIKELY(spent_node(row) != NONE))
                count = add_ticks(entries, nodes, count, spent_variant(row), sign * (end - time));
            time = end;
        }
        cursor.row = row;
    }

    for (size_t index = seek_wait(replay, location, from); index < location->waits; index++) {
        const Wait *wait = wait_at(replay, location, index);
        if (wait->start >= to)
            break;
        uint64_t ticks = sign * (ticks_before(wait, to) - ticks_before(wait, from));
        if (wait->kind != WAIT_IDLE_WORKER) /* which is in no call path's time */
            count = add_ticks(entries, nodes, count, replay->nodes.items[wait->node].variant, -ticks);
        tally->waited += ticks;
    }
    tally->nodes.count = count;
}

ALWAYS_INLINE uint64_t distance(uint64_t one, uint64_t other)
{
    return later_of(one, other) - earlier_of(one, other);
}

Tally *tally_interval(Replay *replay, unsigned side, Location *location, uint64_t from, uint64_t to)
{
    Tally *tally = &replay->tallies[side][location->number % KEPT_TALLIES];
    from = earlier_of(from, to);
    if (tally->location == location->number && distance(tally->from, from) + distance(tally->to, to) <= (to - from) / 2) {
        tally_between(replay, tally, location, from, tally->from);
        tally_between(replay, tally, location, tally->to, to);
    } else {
        clear_tally(tally);
        tally_between(replay, tally, location, from, to);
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
        tally->nodes.count = add_ticks(tally->entries, tally->nodes.items, tally->nodes.count, shares[i].node,
                                       (uint64_t)shares[i].ticks);
    return tally;
}
