/* Goes backward through the log, to charge each wait to its causes and to follow the critical path.
 *
 * Since the two were last in step, the location that came late has spent more time than the waiter on some call
 * paths, and has itself waited. The wait is shared out over both. What goes to its own waits is handed on, and
 * shared out in the same way when their turn comes. */
#include "replay/replay.h"

enum { ROWS_PER_TURN = 1 << 16, LONG_INTERVAL = 64 };
enum { OF_WAITER, OF_CAUSE };

ALWAYS_INLINE WaitRow wait_of(Replay *replay, const Location *location, uint32_t index)
{
    return READ_ROW(WaitRow, &replay->waits, location->row.first_wait + index);
}

ALWAYS_INLINE SpentRow spent_of(Replay *replay, const Location *location, uint32_t index)
{
    return READ_ROW(SpentRow, &replay->spent, location->row.first_spent + index);
}

static CostCell *cost_cell(Replay *replay, uint32_t location, uint32_t node)
{
    uint32_t index = map_get(&replay->cost_cell_index, location, node);
    if (UNLIKELY(index == NONE)) {
        map_set(&replay->cost_cell_index, location, node, index = (uint32_t)replay->cost_cells.count);
        *APPEND(replay->cost_cells) = (CostCell){location, node};
    }
    return &replay->cost_cells.items[index];
}

static WaitCell *wait_cell(Replay *replay, uint32_t location, uint32_t node, uint32_t kind)
{
    uint64_t key = (uint64_t)kind << 32 | node;
    uint32_t index = map_get(&replay->wait_cell_index, location, key);
    if (UNLIKELY(index == NONE)) {
        map_set(&replay->wait_cell_index, location, key, index = (uint32_t)replay->wait_cells.count);
        *APPEND(replay->wait_cells) = (WaitCell){location, node, kind};
    }
    return &replay->wait_cells.items[index];
}

/* Tallies */

/* Takes and gives the number of nodes, which a loop keeps in a register. */
ALWAYS_INLINE size_t tally_count(Tally *tally, size_t count, uint32_t node, int64_t ticks)
{
    TallyEntry *entry = &tally->entries[node];
    tally->nodes.items[count] = node;
    count += !entry->listed;
    *entry = (TallyEntry){entry->ticks + ticks, true};
    return count;
}

ALWAYS_INLINE void tally_add(Tally *tally, uint32_t node, int64_t ticks)
{
    tally->nodes.count = tally_count(tally, tally->nodes.count, node, ticks);
}

/* Adds what lies between two places, or takes it away if they are in the other order. */
ALWAYS_INLINE void tally_between(Replay *replay, Tally *tally, const Location *location, Place from, Place to)
{
    int64_t sign = from.spent <= to.spent ? 1 : -1;
    uint64_t row = location->row.first_spent + earlier_of(from.spent, to.spent);
    size_t count = tally->nodes.count;
    for (uint64_t stop = location->row.first_spent + later_of(from.spent, to.spent); row < stop;) {
        const SpentRow *spent = &READ_ROW(SpentRow, &replay->spent, row);
        for (uint64_t end = earlier_of(stop, pages_end_of(&replay->spent, row)); row < end; row++, spent++)
            count = tally_count(tally, count, path_of(replay, location, spent->path)->variant, sign * spent->ticks);
    }
    tally->nodes.count = count;
    sign = from.waits <= to.waits ? 1 : -1;
    for (row = earlier_of(from.waits, to.waits); row < later_of(from.waits, to.waits); row++) {
        WaitRow wait = wait_of(replay, location, (uint32_t)row);
        tally_add(tally, path_of(replay, location, wait.path)->variant, -sign * (int64_t)wait.ticks);
        tally->waited += (uint64_t)sign * wait.ticks;
    }
}

ALWAYS_INLINE uint64_t rows_between(Place one, Place other)
{
    return beyond(one.spent, other.spent) + beyond(other.spent, one.spent);
}

/* The many that wait for one location, such as a master, see nearly the same long interval of it. */
static Tally *tally_interval(Replay *replay, unsigned side, const Interval *interval)
{
    const Location *location = &replay->locations.items[interval->location];
    uint64_t length = rows_between(interval->from, interval->to);
    Tally *tally = &replay->tallies[side][length < LONG_INTERVAL ? KEPT_TALLIES : interval->location % KEPT_TALLIES];
    if (tally->location == interval->location
        && rows_between(tally->from, interval->from) + rows_between(tally->to, interval->to) < length) {
        if (memcmp(&tally->from, &interval->from, sizeof(Place)))
            tally_between(replay, tally, location, interval->from, tally->from);
        if (memcmp(&tally->to, &interval->to, sizeof(Place)))
            tally_between(replay, tally, location, tally->to, interval->to);
    } else {
        for (size_t i = 0, count = tally->nodes.count; i < count; i++)
            tally->entries[tally->nodes.items[i]] = (TallyEntry){0};
        tally->nodes.count = tally->waited = 0;
        tally_between(replay, tally, location, interval->from, interval->to);
    }
    tally->location = interval->location;
    tally->from = interval->from;
    tally->to = interval->to;
    return tally;
}

/* An interval begins `cut` ticks into a call. Drops the waits that are over by then, and gives how much of the
 * next one is. What remains of the cut is the call's own time. */
static uint64_t drop_past_waits(Replay *replay, Interval *interval, int64_t *own_time)
{
    const Location *location = &replay->locations.items[interval->location];
    *own_time = (int64_t)interval->cut;
    for (uint64_t cut = interval->cut; interval->from.waits < interval->to.waits; interval->from.waits++) {
        WaitRow wait = wait_of(replay, location, interval->from.waits);
        if (wait.spent > interval->from.spent)
            break;
        if (wait.spent == interval->from.spent && wait.ticks > cut) {
            *own_time -= (int64_t)cut;
            return cut;
        }
        cut -= wait.spent == interval->from.spent ? wait.ticks : 0;
    }
    return 0;
}

/* Handing on */

static void push_handover(Location *location, Handover handover)
{
    /* The members of a collective all hand on to the same waits. */
    for (size_t i = 0; i < 2 && i < location->handovers.count; i++) {
        if (location->handovers.items[i].end == handover.end) {
            location->handovers.items[i].factor += handover.factor;
            location->handovers.items[i].extra += handover.extra;
            return;
        }
    }
    APPEND(location->handovers);
    Handover *heap = location->handovers.items;
    size_t place = location->handovers.count - 1;
    for (; place && heap[(place - 1) / 2].end < handover.end; place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = handover;
}

static Handover pop_handover(Location *location)
{
    Handover *heap = location->handovers.items, top = heap[0], last = heap[--location->handovers.count];
    size_t place = 0;
    for (size_t child = 1; child < location->handovers.count; place = child, child = 2 * child + 1) {
        child += child + 1 < location->handovers.count && heap[child + 1].end > heap[child].end;
        if (heap[child].end <= last.end)
            break;
        heap[place] = heap[child];
    }
    heap[place] = last;
    return top;
}

/* What later waits have handed to the location's wait number `waits`. Every wait must ask, the latest first. */
static double take_handed(Location *location, uint64_t ticks)
{
    double extra = 0;
    while (location->handovers.count && location->handovers.items[0].end > location->waits) {
        Handover handover = pop_handover(location);
        location->factor += handover.factor;
        extra += handover.extra;
    }
    if (!location->handovers.count)
        location->factor = 0; /* but for rounding */
    double handed = location->factor * (double)ticks + extra;
    return handed > 0 ? handed : 0;
}

static void charge(Replay *replay, uint32_t location, uint32_t node, bool of_threads, double direct, double indirect)
{
    CostCell *cell = cost_cell(replay, location, node);
    *(of_threads ? &cell->of_threads : &cell->direct) += direct;
    cell->indirect += indirect;
}

ALWAYS_INLINE int64_t excess_in(const Tally *cause, const Tally *waiter, uint32_t node)
{
    return cause->entries[node].ticks - (waiter->entries[node].ticks > 0 ? waiter->entries[node].ticks : 0);
}

static void share_out(Replay *replay, LogRow *row, const WaitRow *wait, double counted, double handed)
{
    Interval *intervals[] = {&row->waiter, &row->cause};
    Tally *tallies[2];
    int64_t own_times[2];
    uint32_t openings[2];
    uint64_t past = 0;
    for (unsigned side = OF_WAITER; side <= OF_CAUSE; side++) {
        const Interval *interval = intervals[side];
        past = drop_past_waits(replay, intervals[side], &own_times[side]);
        tallies[side] = tally_interval(replay, side, interval);
        openings[side] = path_of(replay, &replay->locations.items[interval->location], interval->path)->variant;
        tally_add(tallies[side], openings[side], -own_times[side]);
    }
    const Tally *waiter = tallies[OF_WAITER], *cause = tallies[OF_CAUSE];
    uint64_t waited = cause->waited - past, explained = waited;
    for (size_t i = 0; i < cause->nodes.count; i++) {
        int64_t excess = excess_in(cause, waiter, cause->nodes.items[i]);
        explained += excess > 0 ? (uint64_t)excess : 0;
    }

    bool of_threads = wait->kind == WAIT_IMPLICIT_BARRIER || wait->kind == WAIT_EXPLICIT_BARRIER;
    Location *late = &replay->locations.items[row->cause.location];
    double whole = (double)later_of(explained, wait->ticks), direct = counted / whole, indirect = handed / whole;
    for (size_t i = 0; i < cause->nodes.count; i++) {
        int64_t excess = excess_in(cause, waiter, cause->nodes.items[i]);
        if (excess > 0)
            charge(replay, row->cause.location, cause->nodes.items[i], of_threads, direct * (double)excess,
                   indirect * (double)excess);
    }
    /* As when a thread wakes up late, which is in no call path's time. */
    if (explained < wait->ticks && row->cause.to.spent < late->row.stream.spent) {
        double rest = (double)(wait->ticks - explained);
        uint32_t call = path_of(replay, late, spent_of(replay, late, row->cause.to.spent).path)->variant;
        charge(replay, row->cause.location, call, of_threads, direct * rest, indirect * rest);
    }
    if (waited) {
        push_handover(late, (Handover){row->cause.to.waits, direct + indirect, 0});
        push_handover(late, (Handover){row->cause.from.waits, -(direct + indirect), 0});
        if (past)
            push_handover(late, (Handover){row->cause.from.waits + 1, 0, -(direct + indirect) * (double)past});
    }
    for (unsigned side = OF_WAITER; side <= OF_CAUSE; side++)
        tally_add(tallies[side], openings[side], own_times[side]);
}

/* The critical path */

static void add_critical(Replay *replay, uint32_t number, uint64_t start, uint64_t end)
{
    const Location *location = &replay->locations.items[replay->critical];
    const PathRow *path = path_of(replay, location, number);
    CostCell *cell = cost_cell(replay, replay->critical, path->node);
    cell->critical += (double)(end - start);
    cell->critical_inside += (double)(end - start) * share_inside(location, path, start, end);
}

/* From a call, entered at `time`, to where the path leaves this location. The first `skipped` ticks are a wait. */
static void follow_critical(Replay *replay, uint32_t from, uint64_t time, uint64_t skipped)
{
    const Location *location = &replay->locations.items[replay->critical];
    for (uint32_t row = from; row < replay->critical_end; row++) {
        SpentRow spent = spent_of(replay, location, row);
        uint64_t waited = earlier_of(skipped, spent.ticks);
        skipped -= waited;
        if (waited < spent.ticks)
            add_critical(replay, spent.path, time + waited, time + spent.ticks);
        time += spent.ticks;
    }
}

/* Of a call with several waits, the last has held it up. */
static void cross_wait(Replay *replay, const LogRow *row, const WaitRow *wait)
{
    uint64_t start = wait_of(replay, &replay->locations.items[replay->critical], row->waiter.to.waits).start;
    follow_critical(replay, row->waiter.to.spent, start, wait->end - start);
}

/* The time that a worker takes to wake up goes to the parallel region. */
static void cross_fork(Replay *replay, const LogRow *row)
{
    const Location *worker = &replay->locations.items[replay->critical];
    uint64_t begin = row->waiter.cut;
    if (row->cause.cut && row->waiter.to.spent < worker->row.stream.spent)
        add_critical(replay, spent_of(replay, worker, row->waiter.to.spent).path, beyond(begin, row->cause.cut), begin);
    follow_critical(replay, row->waiter.to.spent, begin, 0);
}

void begin_backward(Replay *replay)
{
    for (size_t i = 0; i < 2 * (1 + KEPT_TALLIES); i++) {
        Tally *tally = &replay->tallies[i % 2][i / 2];
        tally->entries = allocate_zeroed(replay->node_count, sizeof *tally->entries);
        RESERVE(tally->nodes, (size_t)replay->node_count + 1);
        tally->location = NONE;
    }
    const StreamRow *stream = &replay->locations.items[replay->critical].row.stream;
    replay->critical_end = (uint32_t)(stream->final_enter ? stream->final_spent : stream->spent);
}

static void take_row(Replay *replay, LogRow row)
{
    Location *waiter = &replay->locations.items[row.waiter.location];
    bool is_fork = row.waiter.path == FORKED;
    bool is_critical = row.waiter.location == replay->critical && row.waiter.to.spent < replay->critical_end + is_fork;
    if (is_fork && is_critical) {
        cross_fork(replay, &row);
    } else if (!is_fork) {
        WaitRow wait = wait_of(replay, waiter, --waiter->waits);
        pages_prefetch(&replay->waits, waiter->row.first_wait + waiter->waits - 3, sizeof(WaitRow));
        pages_prefetch(&replay->spent, waiter->row.first_spent + wait.spent - 16, sizeof(SpentRow));
        pages_prefetch(&replay->spent, waiter->row.first_spent + wait.spent - 24, sizeof(SpentRow));
        const PathRow *path = path_of(replay, waiter, wait.path);
        double counted = (double)wait.ticks * wait.inside / WHOLLY_INSIDE;
        WaitCell *cell = wait_cell(replay, row.waiter.location, path->node, wait.kind);
        cell->whole += (double)wait.ticks;
        cell->inside += counted;
        if (is_critical)
            cross_wait(replay, &row, &wait);
        double handed = take_handed(waiter, wait.ticks);
        if (counted + handed > 0)
            share_out(replay, &row, &wait, counted, handed);
    }
    if (is_critical) {
        replay->critical = row.cause.location;
        replay->critical_end = row.cause.to.spent;
    }
}

bool replay_backward(Replay *replay, size_t most_costs)
{
    for (size_t turn = 0; replay->logged && turn < ROWS_PER_TURN && replay->cost_cells.count < most_costs; turn++)
        take_row(replay, READ_ROW(LogRow, &replay->log, --replay->logged));
    if (replay->logged)
        return true;
    const LocationRow *first = &replay->locations.items[replay->critical].row;
    follow_critical(replay, (uint32_t)first->stream.init_spent,
                    first->stream.init_leave ? first->stream.init_enter : first->first_time, 0);
    return false;
}
