/* The backward pass: charges each logged wait to its causes.
 *
 * We assume that a location came late because of what it did since it was last in step with the waiter. In that
 * interval it has spent more time than the waiter on some call paths, and has itself waited. The wait is shared out
 * over both, in proportion. What falls on the late location's own waits is inherited by them, and shared out in the
 * same way when their turn comes. So the waits must be taken from the latest to the earliest.
 *
 * The steps, for each window:
 * 1. Load the window's waits. Each is listed twice: as a pending wait of its waiter, and as a caused wait of its
 *    cause.
 * 2. Each location goes through both its lists, from the latest wait to the earliest.
 * 3. At a wait of its own, it has charged all later waits that it caused, so the inherited cost is complete. The
 *    wait is now "settled".
 * 4. At a wait that it caused, it stops until the waiter has settled that. Then it shares the wait out. */
#include <stdlib.h>

#include "replay/replay.h"

/* As in posting.c: how far a location may exceed its share of a window, and how many may exceed it by far. */
enum { MOST_SHARES = 4, BUSY_LOCATIONS = 2 };
enum { FEW_WAITS = 64 };   /* up to so many are sorted by insertion */
enum { MERGED_PLACES = 2 }; /* the places at the top of the heap in which an equal time is looked for */

void begin_backward(Replay *replay)
{
    init_tallies(replay);
    for (size_t i = 0; i < replay->locations.count; i++) {
        Location *location = &replay->locations.items[i];
        location->unloaded = location->waits;
        location->wait_hint = location->waits;
        location->settled_from = NEVER;
        if (location->number == replay->plan.critical_location)
            location->critical_until = replay->plan.critical_end;
    }
}

/* Windows */

/* Returns the order of a location's next wait to load, after skipping some, or 0 if there is none. */
static uint64_t order_of_next(Replay *replay, Location *location, size_t skipped)
{
    return location->unloaded > skipped ? wait_at(replay, location, location->unloaded - skipped - 1)->order : 0;
}

uint64_t next_order(Replay *replay)
{
    uint64_t order = 0;
    for (size_t i = 0; i < replay->locations.count; i++) {
        Location *location = &replay->locations.items[i];
        location->next_order = order_of_next(replay, location, 0);
        order = later_of(order, location->next_order);
    }
    return order;
}

uint64_t propose_bound(Replay *replay, uint64_t top, uint64_t width)
{
    uint64_t bound = beyond(top, width);
    size_t share = MOST_SHARES * window_load(replay) / later_of(replay->locations.count, 1);
    size_t busy = 0;
    for (size_t i = 0; i < replay->locations.count; i++) {
        Location *location = &replay->locations.items[i];
        if (location->next_order <= bound)
            continue;
        uint64_t order = order_of_next(replay, location, share);
        if (order > bound && busy < BUSY_LOCATIONS) {
            order = order_of_next(replay, location, later_of(share, window_load(replay)));
            busy++;
        }
        bound = later_of(bound, order);
    }
    return bound;
}

static void add_caused_wait(Location *cause, const PendingWait *pending, uint32_t number)
{
    *APPEND(cause->caused_waits) = (CausedWait){pending->wait.order, pending->waiter, number};
}

size_t load_pending_waits(Replay *replay, uint64_t bound)
{
    replay->pending_waits.count = 0;
    replay->foreign_shares.count = 0;
    for (size_t i = 0; i < replay->locations.count; i++) {
        Location *location = &replay->locations.items[i];
        location->next_pending = (uint32_t)replay->pending_waits.count;
        for (; location->unloaded && location->next_order >= bound; location->unloaded--) {
            const Wait *wait = wait_at(replay, location, location->unloaded - 1);
            if (wait->order < bound)
                break;
            uint32_t number = (uint32_t)replay->pending_waits.count;
            PendingWait *pending = APPEND(replay->pending_waits);
            *pending = (PendingWait){*wait, .waiter = location->number};
            Location *cause = own_location(replay, wait->cause);
            if (LIKELY(cause)) {
                add_caused_wait(cause, pending, number);
            } else {
                Letter letter = {.ticket = number, .detail = location->number, .type = MAIL_CAUSED};
                send_letter(replay, block_of_location(replay, wait->cause), letter, wait, sizeof *wait);
            }
        }
        location->pending_end = (uint32_t)replay->pending_waits.count;
    }
    return replay->pending_waits.count;
}

ALWAYS_INLINE bool comes_first(const CausedWait *one, const CausedWait *other)
{
    return one->order != other->order ? one->order > other->order : one->waiter < other->waiter;
}

static int compare_caused_waits(const void *one, const void *other)
{
    return comes_first(other, one) - comes_first(one, other);
}

static void sort_caused_waits(CausedWait *caused_waits, size_t count)
{
    if (count > FEW_WAITS) {
        qsort(caused_waits, count, sizeof *caused_waits, compare_caused_waits);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        CausedWait caused = caused_waits[i];
        size_t place = i;
        for (; place && comes_first(&caused, &caused_waits[place - 1]); place--)
            caused_waits[place] = caused_waits[place - 1];
        caused_waits[place] = caused;
    }
}

void order_caused_waits(Replay *replay)
{
    for (size_t i = 0; i < replay->locations.count; i++) {
        Location *location = &replay->locations.items[i];
        sort_caused_waits(location->caused_waits.items, location->caused_waits.count);
        if (location->caused_waits.count || location->next_pending < location->pending_end)
            enqueue(replay, location);
    }
}

/* Inherited costs */

/* Adds a change of the factor to the location's heap. */
static void push_factor_change(Location *location, FactorChange change)
{
    /* The members of a collective all pass their cost to the same waits. */
    for (size_t i = 0; i < MERGED_PLACES && i < location->factor_changes.count; i++) {
        if (location->factor_changes.items[i].time == change.time) {
            location->factor_changes.items[i].factor += change.factor;
            return;
        }
    }
    APPEND(location->factor_changes);
    FactorChange *heap = location->factor_changes.items;
    size_t place = location->factor_changes.count - 1;
    for (; place && heap[(place - 1) / 2].time < change.time; place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = change;
}

/* Removes the latest change from the location's heap, and returns it. */
static FactorChange pop_factor_change(Location *location)
{
    FactorChange *heap = location->factor_changes.items;
    FactorChange top = heap[0];
    FactorChange last = POP(location->factor_changes);
    size_t count = location->factor_changes.count;
    size_t place = 0;
    for (size_t child = 1; child < count; child = 2 * place + 1) {
        child += child + 1 < count && heap[child + 1].time > heap[child].time;
        if (heap[child].time <= last.time)
            break;
        heap[place] = heap[child];
        place = child;
    }
    heap[place] = last;
    return top;
}

/* Returns the cost that a wait inherits from later ones: its ticks times the mean factor over its time. The waits of
 * one run of polls all have the same start and end, and so the same mean. */
static double take_inherited(Location *location, const Wait *wait)
{
    if (wait->start != location->settled_from) {
        double sum = 0;
        uint64_t time = wait->end;
        while (location->factor_changes.count && location->factor_changes.items[0].time > wait->start) {
            FactorChange change = pop_factor_change(location);
            sum += location->factor * (double)beyond(time, change.time);
            time = earlier_of(time, change.time);
            location->factor = location->factor_changes.count ? location->factor + change.factor : 0;
        }
        sum += location->factor * (double)(time - wait->start);
        location->last_mean = sum / (double)later_of(wait->end - wait->start, 1);
        location->settled_from = wait->start;
    }
    return location->last_mean > 0 ? location->last_mean * (double)wait->ticks : 0;
}

/* Returns how much longer than the waiter the cause has spent on a node. This may be negative. */
ALWAYS_INLINE int64_t excess_in(const Tally *cause, const Tally *waiter, uint32_t node)
{
    int64_t own = cause->entries[node].ticks;
    int64_t other = waiter->entries[node].ticks;
    if (own <= 0)
        return 0;
    return other > 0 ? own - other : own;
}

ALWAYS_INLINE void charge(Replay *replay, Location *cause, uint32_t node, bool of_threads, double direct,
                          double indirect)
{
    Cost *cost = cost_of(replay, cause, node);
    add_exactly(of_threads ? &cost->of_threads : &cost->direct, direct);
    add_exactly(&cost->indirect, indirect);
}

/* Returns the first call path in which a location works after this time, or node 0 if there is none. */
static uint32_t variant_at(Replay *replay, Location *location, uint64_t time)
{
    SpentCursor cursor = seek_spent(replay, location, time);
    for (; has_spent_row(replay, location, &cursor); cursor.row += SPENT_WORDS)
        if (spent_node(cursor.row) != NONE)
            return spent_variant(cursor.row);
    return 0;
}

/* Returns the location whose work is compared with the cause's. A progress thread waits for other ranks on behalf of
 * its master. */
static Location *master_or_self(Replay *replay, Location *thread, uint32_t cause)
{
    const Location *late = own_location(replay, cause);
    if (late && late->row.rank == thread->row.rank)
        return thread;
    while (!thread->row.is_master)
        thread--;
    return thread;
}

/* Returns the waiter's time per node, from when the two were last in step until it began to wait. */
static const Tally *tally_waiter(Replay *replay, const PendingWait *pending)
{
    Location *waiter = own_location(replay, pending->waiter);
    if (waiter && UNLIKELY(waiter->is_progress_thread))
        waiter = master_or_self(replay, waiter, pending->wait.cause);
    if (LIKELY(waiter))
        return tally_interval(replay, OF_WAITER, waiter, pending->wait.since, pending->wait.enter);
    const Share *shares = pending->shares ? replay->foreign_shares.items + pending->first_share : NULL;
    return tally_shares(replay, shares, pending->shares);
}

/* Charges a wait to the call paths on which the late location took longer, and to that location's own waits. */
static void share_out(Replay *replay, Location *late, const PendingWait *pending)
{
    const Wait *wait = &pending->wait;
    uint64_t until = earlier_of(wait->cause_enter, late->settled_from);
    const Tally *waiter = tally_waiter(replay, pending);
    const Tally *cause = tally_interval(replay, OF_CAUSE, late, wait->since, until);
    uint64_t explained = cause->waited;
    for (size_t i = 0; i < cause->nodes.count; i++) {
        int64_t excess = excess_in(cause, waiter, cause->nodes.items[i]);
        explained += excess > 0 ? (uint64_t)excess : 0;
    }

    const Location *own_waiter = own_location(replay, pending->waiter);
    bool of_threads = own_waiter && own_waiter->row.rank == late->row.rank;
    double whole = (double)later_of(explained, wait->ticks);
    double direct = (double)wait->inside / whole;
    double indirect = pending->inherited / whole;
    for (size_t i = 0; i < cause->nodes.count; i++) {
        int64_t excess = excess_in(cause, waiter, cause->nodes.items[i]);
        if (excess > 0)
            charge(replay, late, cause->nodes.items[i], of_threads, direct * (double)excess, indirect * (double)excess);
    }
    /* Time in no call path explains the rest, as when a thread wakes up late. */
    if (explained < wait->ticks) {
        double rest = (double)(wait->ticks - explained);
        charge(replay, late, variant_at(replay, late, until), of_threads, direct * rest, indirect * rest);
    }
    if (cause->waited) {
        push_factor_change(late, (FactorChange){until, direct + indirect});
        push_factor_change(late, (FactorChange){wait->since, -(direct + indirect)});
    }
}

/* Settling */

ALWAYS_INLINE bool has_cost(const PendingWait *pending)
{
    return pending->wait.inside || pending->inherited > 0;
}

/* Sends a settled wait's inherited cost, and its waiter's tally, to the block of its cause. */
static void send_settlement(Replay *replay, const PendingWait *pending, uint32_t number)
{
    size_t first = replay->foreign_shares.count; /* the letter is put together behind the shares that have come */
    const Tally *tally = has_cost(pending) ? tally_waiter(replay, pending) : NULL;
    for (size_t i = 0; tally && i < tally->nodes.count; i++) {
        uint32_t node = tally->nodes.items[i];
        if (tally->entries[node].ticks > 0)
            *APPEND(replay->foreign_shares) = (Share){node, tally->entries[node].ticks};
    }
    size_t count = replay->foreign_shares.count - first;
    Letter letter = {.first = bits_of_double(pending->inherited), .ticket = number, .type = MAIL_SETTLEMENT,
                     .flag = pending->is_critical};
    send_letter(replay, block_of_location(replay, pending->wait.cause), letter,
                count ? replay->foreign_shares.items + first : NULL, count * sizeof(Share));
    replay->foreign_shares.count = first;
}

static void mark_settled(Replay *replay, PendingWait *pending)
{
    pending->is_settled = true;
    if (pending->is_awaited)
        enqueue(replay, own_location(replay, pending->wait.cause));
}

static void settle_wait(Replay *replay, Location *location, uint32_t number)
{
    PendingWait *pending = &replay->pending_waits.items[number];
    pending->inherited = take_inherited(location, &pending->wait);
    if (pending->wait.enter < location->critical_until)
        cross_wait(replay, location, pending);
    if (LIKELY(own_location(replay, pending->wait.cause)))
        mark_settled(replay, pending);
    else
        send_settlement(replay, pending, number);
}

/* Adds another block's wait, which one of our locations has caused. */
static void deliver_caused(Replay *replay, const Letter *letter, const uint8_t *content)
{
    uint32_t number = (uint32_t)replay->pending_waits.count;
    PendingWait *pending = APPEND(replay->pending_waits);
    *pending = (PendingWait){.waiter = letter->detail};
    memcpy(&pending->wait, content, sizeof pending->wait);
    add_caused_wait(own_location(replay, pending->wait.cause), pending, number);
    map_set(&replay->tickets, letter->block, letter->ticket, number);
}

/* Takes what send_settlement() has sent about such a wait. */
static void deliver_settlement(Replay *replay, const Letter *letter, const uint8_t *content)
{
    PendingWait *pending = &replay->pending_waits.items[map_get(&replay->tickets, letter->block, letter->ticket)];
    map_remove(&replay->tickets, letter->block, letter->ticket);
    pending->inherited = double_of_bits(letter->first);
    pending->is_critical = letter->flag;
    pending->first_share = (uint32_t)replay->foreign_shares.count;
    pending->shares = letter->size / sizeof(Share);
    RESERVE(replay->foreign_shares, replay->foreign_shares.count + pending->shares + 1);
    memcpy(replay->foreign_shares.items + pending->first_share, content, letter->size);
    replay->foreign_shares.count += pending->shares;
    mark_settled(replay, pending);
}

void deliver_wait(Replay *replay, const Letter *letter, const uint8_t *content)
{
    if (letter->type == MAIL_CAUSED)
        deliver_caused(replay, letter, content);
    else
        deliver_settlement(replay, letter, content);
}

/* Goes through a location's own waits and those that it caused, until it has to stop or none is left. */
static void settle_location(Replay *replay, Location *location)
{
    for (;;) {
        bool has_more = location->next_caused < location->caused_waits.count;
        const CausedWait *caused = has_more ? &location->caused_waits.items[location->next_caused] : NULL;
        if (location->next_pending < location->pending_end
            && (!caused || replay->pending_waits.items[location->next_pending].wait.order >= caused->order)) {
            settle_wait(replay, location, location->next_pending);
            location->next_pending++;
            continue;
        }
        if (!caused)
            break;
        PendingWait *pending = &replay->pending_waits.items[caused->pending];
        if (!pending->is_settled) {
            pending->is_awaited = true;
            return;
        }
        if (has_cost(pending))
            share_out(replay, location, pending);
        if (pending->is_critical)
            location->critical_until = pending->wait.cause_enter;
        location->next_caused++;
    }
    location->caused_waits.count = 0;
    location->next_caused = 0;
    spill_costs(replay, location);
}

void settle_pending_waits(Replay *replay)
{
    while (replay->queue_size) {
        Location *location = dequeue(replay);
        settle_location(replay, location);
    }
}
