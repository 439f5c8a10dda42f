/* Which location goes on. One runs until it needs another, and then that one runs, and so on.
 *
 * A location needs only one that is behind it in time, so the needs form a circle only where clocks are wrong
 * or records are missing. Then one location of the circle goes on without what it needs. */
#include "replay/replay.h"

#include <stdlib.h>

/* So many calls of a location run ahead of the others, which bounds the messages that are under way. */
enum { CALLS_PER_SLICE = 256 };
enum { ROWS_AHEAD = 5 };

static uint64_t shift_at(const Location *location, uint64_t time)
{
    const LocationRow *row = &location->row;
    return row->offset + (row->drift ? (uint64_t)(int64_t)(row->drift * (double)beyond(time, row->first_time)) : 0);
}

void replay_init(Replay *replay, const LocationRow *rows, size_t count)
{
    RESERVE(replay->locations, count);
    replay->locations.count = count;
    replay->free_transfer = replay->free_instance = NONE;
    size_t active = 0;
    for (size_t i = 0; i < count; i++) {
        const LocationRow *row = &rows[i];
        if (row->rank >= replay->rank_count || (i && row->rank < row[-1].rank)
            || (uint64_t)row->first_path + row->path_count > replay->paths.count)
            damage("the locations of a replay are inconsistent");
        replay->locations.items[i].row = *row;
        while (replay->first_speakers.count <= row->rank)
            *APPEND(replay->first_speakers) = (uint32_t)replay->speakers.count;
        if (row->stream.mpi_operations)
            *APPEND(replay->speakers) = (uint32_t)i;
        active += row->stream.operations > 0;
    }
    while (replay->first_speakers.count <= replay->rank_count)
        *APPEND(replay->first_speakers) = (uint32_t)replay->speakers.count;
    pages_init(&replay->operations, sizeof(Operation), active, false);
    pages_init(&replay->spent, sizeof(SpentRow), active, false);
    pages_init(&replay->waits, sizeof(WaitRow), active, true);
    pages_init(&replay->log, sizeof(LogRow), 0, true);
}

void replay_add_files(Replay *replay, const char *operations, uint64_t operation_count, const char *spent,
                      uint64_t spent_count)
{
    *APPEND(replay->first_operations) = pages_add_file(&replay->operations, operations, operation_count);
    *APPEND(replay->first_spent) = pages_add_file(&replay->spent, spent, spent_count);
}

void replay_start(Replay *replay, const GroupRow *groups, size_t group_count, const char *waits, const char *log)
{
    uint64_t most_waits = 0, most_operations = 0, end = 0;
    replay->now = UINT64_MAX;
    for (size_t i = 0; i < replay->locations.count; i++) {
        Location *location = &replay->locations.items[i];
        LocationRow *row = &location->row;
        if (row->file >= replay->first_spent.count)
            damage("the locations of a replay are inconsistent");
        row->first_spent += replay->first_spent.items[row->file];
        location->next = row->first_operation + replay->first_operations.items[row->file];
        location->stop = location->next + row->stream.operations;
        location->horizon = row->stream.operations ? 0 : UINT64_MAX;
        location->counted = row->window_start;
        location->with_all = (SyncPoint){row->init_cut, {(uint32_t)row->stream.init_spent, 0}, (uint32_t)row->stream.init_path};
        most_waits = later_of(most_waits, row->first_wait + row->stream.most_waits);
        if (row->stream.operations) {
            most_operations = later_of(most_operations, row->stream.operations);
            replay->now = earlier_of(replay->now, row->window_start + row->offset);
            end = later_of(end, row->window_end + row->offset);
        } else if (!i || row->rank != location[-1].row.rank) {
            replay->totals.ideal = later_of(replay->totals.ideal, beyond(beyond(row->window_end, row->window_start), row->stream.aside));
        }
    }
    replay->slice = beyond(end, replay->now) / (most_operations / CALLS_PER_SLICE + 1) + 1;
    add_groups(replay, groups, group_count);
    pages_add_file(&replay->waits, waits, most_waits);
    pages_add_file(&replay->log, log, most_waits);
    Pages *all[] = {&replay->operations, &replay->spent, &replay->waits, &replay->log};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        pages_start(all[i]);
}

/* On the ideal network only the time outside MPI passes, and only that in the window is counted. */
static void count_work(Location *location, uint64_t until, uint64_t aside)
{
    uint64_t gap = beyond(until, location->counted);
    uint64_t inside = beyond(earlier_of(until, location->row.window_end), location->counted);
    if (UNLIKELY(inside < gap))
        aside = (uint64_t)((double)aside * (double)inside / (double)gap);
    location->ideal += beyond(inside, aside);
}

ALWAYS_INLINE Pending *slot_of(Location *location, uint32_t slot)
{
    if (slot == NONE)
        return &location->meeting;
    RESERVE(location->slots, (size_t)slot + 1);
    return &location->slots.items[slot];
}

ALWAYS_INLINE void post(Replay *replay, Location *location, const Operation *operation)
{
    Pending *slot = slot_of(location, operation->slot);
    if (UNLIKELY(slot->kind == OP_SEND)) /* of a request that was freed */
        release_transfer(replay, slot->index);
    if (operation->kind == OP_COLLECTIVE)
        *slot = post_collective(replay, location, operation);
    else
        *slot = operation->kind == OP_NOTHING ? (Pending){0} : post_message(replay, location, operation);
}

/* The threads of a rank post in the order of time. */
static uint32_t sibling_behind(const Replay *replay, Location *location, uint64_t enter)
{
    location->horizon = enter;
    uint32_t first = speaker_of(replay, location->row.rank);
    return first != NONE && replay->locations.items[first].horizon < enter && !location->forced ? first : NONE;
}

ALWAYS_INLINE uint32_t enter_call(Replay *replay, Location *location, uint32_t index)
{
    uint64_t row = location->next;
    Operation *first = &location->operation;
    *first = READ_ROW(Operation, &replay->operations, row);
    pages_prefetch(&replay->operations, row + ROWS_AHEAD, sizeof(Operation));
    location->polls.kind = OP_NOTHING;
    if (UNLIKELY(first->kind == OP_POLLS)) {
        location->polls = *first;
        *first = READ_ROW(Operation, &replay->operations, ++row);
    }
    location->shift = shift_at(location, first->enter);
    uint64_t enter = first->enter + location->shift;
    bool is_mpi = first->pattern < PATTERN_FORK && first->kind != OP_PAUSE;
    const uint32_t *speakers = &replay->first_speakers.items[location->row.rank];
    if (UNLIKELY(speakers[1] - speakers[0] > 1) && is_mpi) {
        uint32_t sibling = sibling_behind(replay, location, enter);
        if (sibling != NONE)
            return sibling;
        location->forced = false;
    }
    if (is_mpi) {
        count_work(location, first->enter, first->aside);
        location->counted = later_of(location->counted, first->leave);
    }
    location->next = row;
    location->in_call = true;
    location->reasons = 0;
    location->horizon = earlier_of(first->leave + location->shift, UINT64_MAX - 1);
    location->call = (Arrival){enter, location->horizon, enter, location->ideal, {first->spent, location->waits},
                               first->path, index};
    for (Operation operation = *first;; operation = READ_ROW(Operation, &replay->operations, ++row)) {
        if (operation.flags & POSTS)
            post(replay, location, &operation);
        if (UNLIKELY(operation.kind == OP_PAUSE)) {
            location->pauses++;
            replay->totals.pauses++;
        }
        if (operation.flags & ENDS_CALL || row + 1 == location->stop)
            return NONE;
    }
}

ALWAYS_INLINE uint32_t complete(Replay *replay, Location *location)
{
    const Operation *operation = &location->operation;
    bool probed = location->polls.kind == OP_POLLS && operation->kind == OP_RECEIVE && operation->flags & POSTS;
    if (!(operation->flags & COMPLETES) && !probed)
        return NONE;
    Pending *slot = slot_of(location, operation->slot);
    if (slot->kind != operation->kind)
        return NONE;
    if (!(operation->flags & COMPLETES))
        return complete_probes(replay, location, slot->index);
    uint32_t needed = slot->kind == OP_COLLECTIVE ? complete_collective(replay, location, *slot)
                                                  : complete_message(replay, location, slot->index);
    if (needed == NONE)
        slot->kind = OP_NOTHING;
    return needed;
}

/* Takes a location through one call. */
static uint32_t step(Replay *replay, uint32_t index)
{
    Location *location = &replay->locations.items[index];
    uint32_t needed = location->in_call ? NONE : enter_call(replay, location, index);
    while (needed == NONE && (needed = complete(replay, location)) == NONE) {
        location->forced = false;
        if (++location->next == location->stop || location->operation.flags & ENDS_CALL)
            break;
        location->operation = READ_ROW(Operation, &replay->operations, location->next);
    }
    if (needed != NONE)
        return needed;
    if (location->reasons)
        log_awaited(replay, location);
    location->in_call = false;
    if (location->next == location->stop) {
        location->horizon = UINT64_MAX;
        count_work(location, location->row.window_end, location->row.stream.aside);
        if (location->row.stream.mpi_operations || !index || location->row.rank != location[-1].row.rank)
            replay->totals.ideal = later_of(replay->totals.ideal, location->ideal);
    }
    return NONE;
}

/* A send loses least by going on: it only wanted to know whether its receiver was late. */
static bool yields_sooner(const Location *one, const Location *other)
{
    bool sends = one->in_call && one->operation.kind == OP_SEND;
    bool other_sends = other->in_call && other->operation.kind == OP_SEND;
    return sends != other_sends ? sends : one->horizon < other->horizon;
}

static void pop_location(Replay *replay)
{
    replay->locations.items[replay->stack.items[--replay->stack.count]].stack_place = 0;
}

static void push_location(Replay *replay, uint32_t index)
{
    *APPEND(replay->stack) = index;
    replay->locations.items[index].stack_place = (uint32_t)replay->stack.count;
}

/* The circle is the stack from `first` on. Some in it may have got what they need meanwhile. */
static void break_circle(Replay *replay, size_t first)
{
    Location *locations = replay->locations.items;
    size_t chosen = first;
    for (size_t place = first + 1; place < replay->stack.count; place++)
        if (yields_sooner(&locations[replay->stack.items[place]], &locations[replay->stack.items[chosen]]))
            chosen = place;
    while (replay->stack.count > chosen + 1)
        pop_location(replay);
    locations[replay->stack.items[chosen]].forced = true;
}

/* Takes a location through one call, and others as far as that needs. */
static void advance(Replay *replay, uint32_t index)
{
    uint32_t needed = step(replay, index);
    if (needed == NONE)
        return;
    push_location(replay, index);
    while (replay->stack.count) {
        Location *next = needed == NONE ? NULL : &replay->locations.items[needed];
        if (!next) {
            pop_location(replay);
        } else if (!next->stack_place) {
            /* Entering its next call may be all that it takes. */
            if (next->in_call || enter_call(replay, next, needed) != NONE)
                push_location(replay, needed);
        } else {
            break_circle(replay, next->stack_place - 1);
        }
        if (replay->stack.count)
            needed = step(replay, replay->stack.items[replay->stack.count - 1]);
    }
}

bool replay_forward(Replay *replay)
{
    uint64_t until = replay->now + replay->slice < replay->now ? UINT64_MAX : replay->now + replay->slice;
    replay->now = UINT64_MAX;
    for (uint32_t index = 0; index < replay->locations.count; index++) {
        const Location *location = &replay->locations.items[index];
        while (location->horizon <= until && !has_ended(location))
            advance(replay, index);
        replay->now = earlier_of(replay->now, location->horizon);
    }
    if (replay->now != UINT64_MAX)
        return true;
    count_lone_messages(replay);
    pages_flush(&replay->waits);
    pages_free(&replay->operations);
    begin_backward(replay);
    return false;
}

void replay_free(Replay *replay)
{
    for (size_t i = 0; i < replay->locations.count; i++) {
        free(replay->locations.items[i].slots.items);
        free(replay->locations.items[i].handovers.items);
    }
    for (size_t i = 0; i < replay->instances.count; i++)
        free(replay->instances.items[i].scan);
    for (size_t i = 0; i < 2 * (1 + KEPT_TALLIES); i++) {
        Tally *tally = &replay->tallies[i % 2][i / 2];
        free(tally->entries);
        free(tally->nodes.items);
    }
    void *arrays[] = {
        replay->locations.items, replay->paths.items, replay->members.items, replay->first_operations.items,
        replay->first_spent.items, replay->speakers.items, replay->first_speakers.items, replay->stack.items,
        replay->transfers.items, replay->groups.items, replay->states.items, replay->instances.items,
        replay->pairs.items, replay->wait_cells.items, replay->cost_cells.items,
    };
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        free(arrays[i]);
    Map *maps[] = {&replay->channels, &replay->member_index, &replay->instance_index,
                   &replay->pair_index, &replay->wait_cell_index, &replay->cost_cell_index};
    for (size_t i = 0; i < sizeof maps / sizeof *maps; i++)
        map_free(maps[i]);
    Pages *all[] = {&replay->operations, &replay->spent, &replay->waits, &replay->log};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        pages_free(all[i]);
}
