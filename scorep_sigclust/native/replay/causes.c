/* Goes backward through the logged waits, to charge each to its causes and to follow the critical path.
 *
 * Since the two were last in step, the location that came late has spent more time than the waiter on some call paths,
 * and has itself waited. The wait is shared out over both. What falls on its own waits is handed on to them, and shared
 * out in the same way when their turn comes.
 *
 * Within a window, a wait is a debt of its waiter and a claim on its cause. Each location takes its debts and the claims
 * on it from the latest to the earliest. A debt is settled once all later claims have handed on their part, and a claim
 * has to wait until its debt is settled. */
#include <stdlib.h>

#include "replay/replay.h"

/* As in posting.c: how far a location may exceed its share of a window, and how many may exceed it by far. */
enum { MOST_SHARES = 4, BUSY_LOCATIONS = 2, FEW_CLAIMS = 64 };

void begin_backward(Replay *replay)
{
    init_tallies(replay);
    for (size_t i = 0; i < replay->locations.count; i++) {
        Location *location = &replay->locations.items[i];
        location->unloaded = location->wait_hint = location->waits;
        location->settled_from = NEVER;
        if (location->number == replay->plan.critical_location)
            location->critical_until = replay->plan.critical_end;
    }
}

/* Windows */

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
    size_t share = MOST_SHARES * window_load(replay) / later_of(replay->locations.count, 1), busy = 0;
    for (size_t i = 0; i < replay->locations.count; i++) {
        Location *location = &replay->locations.items[i];
        if (location->next_order <= bound)
            continue;
        uint64_t order = order_of_next(replay, location, share);
        if (order > bound && busy++ < BUSY_LOCATIONS)
            order = order_of_next(replay, location, later_of(share, window_load(replay)));
        bound = later_of(bound, order);
    }
    return bound;
}

static void add_claim(Location *cause, const Debt *debt, uint32_t number)
{
    *APPEND(cause->claims) = (Claim){debt->wait.order, debt->waiter, number};
}

size_t load_debts(Replay *replay, uint64_t bound)
{
    replay->debts.count = replay->foreign_shares.count = 0;
    for (size_t i = 0; i < replay->locations.count; i++) {
        Location *location = &replay->locations.items[i];
        location->next_debt = (uint32_t)replay->debts.count;
        for (; location->unloaded && location->next_order >= bound; location->unloaded--) {
            const Wait *wait = wait_at(replay, location, location->unloaded - 1);
            if (wait->order < bound)
                break;
            uint32_t number = (uint32_t)replay->debts.count;
            Debt *debt = APPEND(replay->debts);
            *debt = (Debt){*wait, .waiter = location->number};
            Location *cause = own_location(replay, wait->cause);
            if (LIKELY(cause)) {
                add_claim(cause, debt, number);
            } else {
                Letter letter = {.ticket = number, .detail = location->number, .type = MAIL_CLAIM};
                send_letter(replay, block_of_location(replay, wait->cause), letter, wait, sizeof *wait);
            }
        }
        location->debts_end = (uint32_t)replay->debts.count;
    }
    return replay->debts.count;
}

ALWAYS_INLINE bool comes_first(const Claim *one, const Claim *other)
{
    return one->order != other->order ? one->order > other->order : one->waiter < other->waiter;
}

static int compare_claims(const void *one, const void *other)
{
    return comes_first(other, one) - comes_first(one, other);
}

static void sort_claims(Claim *claims, size_t count)
{
    if (count > FEW_CLAIMS) {
        qsort(claims, count, sizeof *claims, compare_claims);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        Claim claim = claims[i];
        size_t place = i;
        for (; place && comes_first(&claim, &claims[place - 1]); place--)
            claims[place] = claims[place - 1];
        claims[place] = claim;
    }
}

void order_claims(Replay *replay)
{
    for (size_t i = 0; i < replay->locations.count; i++) {
        Location *location = &replay->locations.items[i];
        sort_claims(location->claims.items, location->claims.count);
        if (location->claims.count || location->next_debt < location->debts_end)
            enqueue(replay, location);
    }
}

/* Handing on */

static void push_handover(Location *location, Handover handover)
{
    /* The members of a collective all hand on to the same waits. */
    for (size_t i = 0; i < 2 && i < location->handovers.count; i++) {
        if (location->handovers.items[i].time == handover.time) {
            location->handovers.items[i].factor += handover.factor;
            return;
        }
    }
    APPEND(location->handovers);
    Handover *heap = location->handovers.items;
    size_t place = location->handovers.count - 1;
    for (; place && heap[(place - 1) / 2].time < handover.time; place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = handover;
}

static Handover pop_handover(Location *location)
{
    Handover *heap = location->handovers.items, top = heap[0], last = heap[--location->handovers.count];
    size_t place = 0;
    for (size_t child = 1; child < location->handovers.count; place = child, child = 2 * child + 1) {
        child += child + 1 < location->handovers.count && heap[child + 1].time > heap[child].time;
        if (heap[child].time <= last.time)
            break;
        heap[place] = heap[child];
    }
    heap[place] = last;
    return top;
}

/* The cost that later waits have handed to this one. The waits of one row of polls all have the same start and end. */
static double take_handed(Location *location, const Wait *wait)
{
    if (wait->start != location->settled_from) {
        double sum = 0;
        uint64_t time = wait->end;
        while (location->handovers.count && location->handovers.items[0].time > wait->start) {
            Handover handover = pop_handover(location);
            sum += location->factor * (double)beyond(time, handover.time);
            time = earlier_of(time, handover.time);
            location->factor = location->handovers.count ? location->factor + handover.factor : 0;
        }
        location->last_mean = (sum + location->factor * (double)(time - wait->start)) / (double)later_of(wait->end - wait->start, 1);
        location->settled_from = wait->start;
    }
    return location->last_mean > 0 ? location->last_mean * (double)wait->ticks : 0;
}

ALWAYS_INLINE int64_t excess_in(const Tally *cause, const Tally *waiter, uint32_t node)
{
    int64_t own = cause->entries[node].ticks, other = waiter->entries[node].ticks;
    return own > 0 ? own - (other > 0 ? other : 0) : 0;
}

ALWAYS_INLINE void charge(Replay *replay, Location *cause, uint32_t node, bool of_threads, double direct, double indirect)
{
    Cost *cost = cost_of(replay, cause, node);
    add_exactly(of_threads ? &cost->of_threads : &cost->direct, direct);
    add_exactly(&cost->indirect, indirect);
}

/* The call path in which a location goes on from some time, or the one that it ends in. */
static uint32_t variant_at(Replay *replay, Location *location, uint64_t time)
{
    SpentCursor cursor = seek_spent(replay, location, time);
    for (; has_spent_row(replay, location, &cursor); cursor.row += 2)
        if (spent_node(cursor.row) != NONE)
            return spent_variant(cursor.row);
    return 0;
}

/* A progress thread waits for other ranks on behalf of its master. So their work is compared with the master's. */
static Location *master_or_self(Replay *replay, Location *thread, uint32_t cause)
{
    const Location *late = own_location(replay, cause);
    if (late && late->row.rank == thread->row.rank)
        return thread;
    while (!thread->row.is_master)
        thread--;
    return thread;
}

static const Tally *tally_waiter(Replay *replay, const Debt *debt)
{
    Location *waiter = own_location(replay, debt->waiter);
    if (waiter && UNLIKELY(waiter->is_progress_thread))
        waiter = master_or_self(replay, waiter, debt->wait.cause);
    if (LIKELY(waiter))
        return tally_interval(replay, OF_WAITER, waiter, debt->wait.since, debt->wait.enter);
    return tally_shares(replay, debt->shares ? replay->foreign_shares.items + debt->first_share : NULL, debt->shares);
}

static void share_out(Replay *replay, Location *late, const Debt *debt)
{
    const Wait *wait = &debt->wait;
    uint64_t until = earlier_of(wait->cause_enter, late->settled_from);
    const Tally *waiter = tally_waiter(replay, debt);
    const Tally *cause = tally_interval(replay, OF_CAUSE, late, wait->since, until);
    uint64_t explained = cause->waited;
    for (size_t i = 0; i < cause->nodes.count; i++) {
        int64_t excess = excess_in(cause, waiter, cause->nodes.items[i]);
        explained += excess > 0 ? (uint64_t)excess : 0;
    }

    const Location *own_waiter = own_location(replay, debt->waiter);
    bool of_threads = own_waiter && own_waiter->row.rank == late->row.rank;
    double whole = (double)later_of(explained, wait->ticks);
    double direct = (double)wait->inside / whole, indirect = debt->handed / whole;
    for (size_t i = 0; i < cause->nodes.count; i++) {
        int64_t excess = excess_in(cause, waiter, cause->nodes.items[i]);
        if (excess > 0)
            charge(replay, late, cause->nodes.items[i], of_threads, direct * (double)excess, indirect * (double)excess);
    }
    /* As when a thread wakes up late, which is in no call path's time. */
    if (explained < wait->ticks) {
        double rest = (double)(wait->ticks - explained);
        charge(replay, late, variant_at(replay, late, until), of_threads, direct * rest, indirect * rest);
    }
    if (cause->waited) {
        push_handover(late, (Handover){until, direct + indirect});
        push_handover(late, (Handover){wait->since, -(direct + indirect)});
    }
}

/* The critical path */

/* The time of forking and of waking up goes to the parallel region that follows, and that of joining to the one before. */
static void add_critical(Replay *replay, Location *location, uint64_t from, uint64_t to)
{
    uint64_t time = later_of(from, location->first_time);
    SpentCursor cursor = seek_spent(replay, location, time);
    for (uint32_t node = NONE; time < to && has_spent_row(replay, location, &cursor); cursor.row += 2) {
        if (spent_node(cursor.row) != NONE || spent_variant(cursor.row) != SPENT_JOINING)
            node = spent_node(cursor.row);
        uint64_t end = earlier_of(cursor.row[1], to);
        if (node == NONE || end <= time)
            continue;
        Cost *cost = cost_of(replay, location, node);
        cost->critical += end - time;
        cost->critical_inside += replay->nodes.items[node].inside ? ticks_in_window(location, time, end) : 0;
        time = end;
    }
}

/* Of a call with several waits, the last has held it up. */
static void cross_wait(Replay *replay, Location *location, Debt *debt)
{
    const Wait *wait = &debt->wait;
    add_critical(replay, location, wait->end, location->critical_until);
    bool is_first_of_call = debt + 1 == replay->debts.items + location->debts_end
                                ? !location->unloaded || wait_at(replay, location, location->unloaded - 1)->enter != wait->enter
                                : debt[1].wait.enter != wait->enter;
    if (is_first_of_call) /* the call's own time before its collective began */
        add_critical(replay, location, wait->enter, wait->start);
    location->critical_until = 0;
    debt->is_critical = true;
}

void end_backward(Replay *replay)
{
    for (size_t i = 0; i < replay->locations.count; i++) {
        Location *location = &replay->locations.items[i];
        const StreamRow *stream = &location->row.stream;
        uint64_t start = common_time(&location->row, stream->init_leave ? stream->init_enter : stream->first_time);
        if (location->critical_until)
            add_critical(replay, location, start, location->critical_until);
    }
}

/* Settling */

ALWAYS_INLINE bool has_cost(const Debt *debt)
{
    return debt->wait.inside || debt->handed > 0;
}

static void send_settlement(Replay *replay, const Debt *debt, uint32_t number)
{
    size_t first = replay->foreign_shares.count; /* the letter is put together behind the shares that have come */
    const Tally *tally = has_cost(debt) ? tally_waiter(replay, debt) : NULL;
    for (size_t i = 0; tally && i < tally->nodes.count; i++) {
        uint32_t node = tally->nodes.items[i];
        if (tally->entries[node].ticks > 0)
            *APPEND(replay->foreign_shares) = (Share){node, tally->entries[node].ticks};
    }
    size_t count = replay->foreign_shares.count - first;
    Letter letter = {.first = bits_of_double(debt->handed), .ticket = number, .type = MAIL_SETTLEMENT,
                     .flag = debt->is_critical};
    send_letter(replay, block_of_location(replay, debt->wait.cause), letter,
                count ? replay->foreign_shares.items + first : NULL, count * sizeof(Share));
    replay->foreign_shares.count = first;
}

static void mark_settled(Replay *replay, Debt *debt)
{
    debt->is_settled = true;
    if (debt->is_awaited)
        enqueue(replay, own_location(replay, debt->wait.cause));
}

static void settle_debt(Replay *replay, Location *location, uint32_t number)
{
    Debt *debt = &replay->debts.items[number];
    debt->handed = take_handed(location, &debt->wait);
    if (debt->wait.enter < location->critical_until)
        cross_wait(replay, location, debt);
    if (LIKELY(own_location(replay, debt->wait.cause)))
        mark_settled(replay, debt);
    else
        send_settlement(replay, debt, number);
}

void deliver_debt(Replay *replay, const Letter *letter, const uint8_t *content)
{
    if (letter->type == MAIL_CLAIM) {
        uint32_t number = (uint32_t)replay->debts.count;
        Debt *debt = APPEND(replay->debts);
        *debt = (Debt){.waiter = letter->detail};
        memcpy(&debt->wait, content, sizeof debt->wait);
        add_claim(own_location(replay, debt->wait.cause), debt, number);
        map_set(&replay->tickets, letter->block, letter->ticket, number);
        return;
    }
    Debt *debt = &replay->debts.items[map_get(&replay->tickets, letter->block, letter->ticket)];
    map_remove(&replay->tickets, letter->block, letter->ticket);
    debt->handed = double_of_bits(letter->first);
    debt->is_critical = letter->flag;
    debt->first_share = (uint32_t)replay->foreign_shares.count;
    debt->shares = letter->size / sizeof(Share);
    RESERVE(replay->foreign_shares, replay->foreign_shares.count + debt->shares + 1);
    memcpy(replay->foreign_shares.items + debt->first_share, content, letter->size);
    replay->foreign_shares.count += debt->shares;
    mark_settled(replay, debt);
}

static void settle_location(Replay *replay, Location *location)
{
    for (;;) {
        const Claim *claim = location->next_claim < location->claims.count ? &location->claims.items[location->next_claim] : NULL;
        if (location->next_debt < location->debts_end
            && (!claim || replay->debts.items[location->next_debt].wait.order >= claim->order)) {
            settle_debt(replay, location, location->next_debt++);
            continue;
        }
        if (!claim)
            break;
        Debt *debt = &replay->debts.items[claim->debt];
        if (!debt->is_settled) {
            debt->is_awaited = true;
            return;
        }
        if (has_cost(debt))
            share_out(replay, location, debt);
        if (debt->is_critical)
            location->critical_until = debt->wait.cause_enter;
        location->next_claim++;
    }
    location->claims.count = location->next_claim = 0;
    spill_costs(replay, location);
}

void settle_debts(Replay *replay)
{
    for (Location *location; (location = dequeue(replay));)
        settle_location(replay, location);
}
