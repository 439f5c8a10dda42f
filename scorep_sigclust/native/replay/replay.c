/* The course of a replay: which phase follows which, and how wide the windows are. */
#include "replay/replay.h"

#include <stdlib.h>

/* A window should fit into the cache, but also give each location enough to do to be worth visiting. */
enum { LEAST_LOAD = 1 << 12, CACHED_LOAD = 1 << 15, LEAST_PER_LOCATION = 4, USUAL_PER_LOCATION = 32 };
enum { FIRST_WIDTH = 1 << 10, MOST_GROWTH = 8 }; /* ticks, and the factor from one window to the next */
#define LARGEST_WIDTH (1ull << 61)
enum { CALLS_PER_WAIT = 4 }; /* in the load of a window, a wait counts as so many calls */
/* If a call has not ended so many tolerances behind the horizon, it waits for others in a circle. */
enum { PATIENCE = 4 };

/* Returns the block that has this rank, or this location. */
static uint32_t block_with(const Replay *replay, uint32_t number, bool is_rank)
{
    size_t low = 0;
    size_t high = replay->blocks.count - 1;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        const BlockRow *block = &replay->blocks.items[middle];
        if ((is_rank ? block->first_rank : block->first_location) <= number)
            low = middle;
        else
            high = middle;
    }
    return (uint32_t)low;
}

uint32_t block_of_rank(const Replay *replay, uint32_t rank)
{
    return block_with(replay, rank, true);
}

uint32_t block_of_location(const Replay *replay, uint32_t location)
{
    return block_with(replay, location, false);
}

size_t window_load(const Replay *replay)
{
    size_t count = replay->locations.count;
    size_t least = later_of(LEAST_LOAD, LEAST_PER_LOCATION * count);
    size_t usual = earlier_of(USUAL_PER_LOCATION * count, CACHED_LOAD);
    return later_of(least, usual);
}

uint64_t adapt_width(const Replay *replay, uint64_t width, size_t load)
{
    double growth = (double)window_load(replay) / (double)(load + 1);
    double wanted = (double)width * (growth < MOST_GROWTH ? growth : MOST_GROWTH) + 1;
    return wanted < (double)LARGEST_WIDTH ? (uint64_t)wanted : LARGEST_WIDTH;
}

static void require(bool condition)
{
    if (!condition)
        damage("the tables of a replay are inconsistent");
}

static void check_tables(const Replay *replay, size_t location_count)
{
    const PlanRow *plan = &replay->plan;
    require((size_t)plan->block + 1 < replay->blocks.count);
    require(plan->lanes && plan->lanes <= MOST_LANES);
    require(replay->changes.count <= MOST_CHANGES);
    require(!(plan->log_rows & (plan->log_rows - 1))); /* a power of two, or 0 */
    require(replay->members.count == replay->places.count);
    require(replay->nodes.count);
    const BlockRow *block = &replay->blocks.items[plan->block];
    require(block[1].first_location - block->first_location == location_count);
    require(LAST(replay->blocks).first_rank == replay->gaps.count);
    for (size_t i = 0; i < replay->paths.count; i++)
        require(replay->paths.items[i] < replay->nodes.count);
    for (size_t i = 0; i < replay->nodes.count; i++)
        require(replay->nodes.items[i].variant < replay->nodes.count);
}

static void start_location(Replay *replay, const LocationRow *row)
{
    if (row->rank >= replay->gaps.count || (uint64_t)row->first_path + row->path_count > replay->paths.count)
        damage("the locations of a replay are inconsistent");
    Location *location = &replay->locations.items[replay->locations.count];
    location->number = replay->first_location + (uint32_t)replay->locations.count;
    replay->locations.count++;
    location->row = *row;
    location->sleeps_on = NONE;
    location->with_all = row->in_step;
    location->first_time = common_time(row, row->stream.first_time);
    location->last_leave = location->first_time;
    location->walked = location->first_time;
    tape_open(&replay->scratch, &location->spent_tape, row->file, row->stream.spent);
    open_calls(replay, location);
}

void replay_start(Replay *replay, const LocationRow *locations, size_t count, const GroupRow *groups,
                  size_t group_count)
{
    check_tables(replay, count);
    replay->first_location = replay->blocks.items[replay->plan.block].first_location;
    replay->free_pair = NONE;
    replay->free_meeting = NONE;
    replay->phase = NOT_BEGUN;
    RESERVE(replay->outboxes, replay->blocks.count - 1);
    replay->outboxes.count = replay->blocks.count - 1;
    replay->delays = allocate_zeroed(count * replay->plan.lanes, sizeof(double));
    replay->needs = allocate_zeroed(count * replay->plan.lanes, sizeof(double));
    replay->gains = allocate_zeroed(count * replay->plan.lanes, sizeof(double));
    size_t ring = 1;
    while (ring < count)
        ring *= 2;
    RESERVE(replay->queue, ring);
    replay->queue.count = ring;
    for (size_t i = 0; i < replay->paths.count; i++) {
        uint32_t node = replay->paths.items[i];
        *APPEND(replay->owners) = (uint64_t)replay->nodes.items[node].variant << 32 | node;
    }
    add_groups(replay, groups, group_count);
    RESERVE(replay->locations, count);
    for (size_t i = 0; i < count; i++)
        start_location(replay, &locations[i]);
}

/* Converts a time to a member of Status, which is signed. time_of() converts it back. */
ALWAYS_INLINE int64_t status_of(uint64_t time)
{
    return (int64_t)earlier_of(time, INT64_MAX);
}

ALWAYS_INLINE uint64_t time_of(int64_t status)
{
    return status == INT64_MAX ? NEVER : (uint64_t)status;
}

/* Forward */

static void post_window(Replay *replay, uint64_t from, uint64_t width)
{
    size_t load = post_until(replay, from + width);
    uint64_t edge = NEVER;
    for (size_t i = 0; i < replay->locations.count; i++)
        edge = earlier_of(edge, replay->locations.items[i].next_enter);
    replay->status.edge = status_of(edge);
    replay->status.width = (int64_t)adapt_width(replay, width, load);
    replay->phase = POSTED;
}

static uint64_t unfinished_leave(const Location *location)
{
    return location->call < location->calls.count ? current_call(location)->leave : NEVER;
}

/* Runs the locations that can go on. Looking at every location in each of a window's many turns would cost more than
 * the work, and only the last turn's earliest Leave counts. So only a block that has sent nothing works it out. */
static void run_window(Replay *replay)
{
    uint64_t sent_before = replay->totals.mail_bytes;
    bool has_work = replay->queue_size;
    run_locations(replay);
    replay->phase = RUNNING;
    if (replay->totals.mail_bytes != sent_before) {
        replay->status.earliest = -1;
    } else if (has_work || replay->status.earliest < 0) {
        uint64_t earliest = NEVER;
        for (size_t i = 0; i < replay->locations.count; i++)
            earliest = earlier_of(earliest, unfinished_leave(&replay->locations.items[i]));
        replay->status.earliest = status_of(earliest);
    }
}

static void begin_running(Replay *replay, uint64_t horizon)
{
    replay->horizon = horizon;
    replay->status.earliest = -1;
    for (size_t i = 0; i < replay->locations.count; i++) {
        Location *location = &replay->locations.items[i];
        if (location->sleeps_on == NONE && location->call < location->calls.count)
            enqueue(replay, location);
    }
    run_window(replay);
}

/* Lets the earliest calls of a circle go on without what they need. Only wrong matches make a circle. */
static void break_circle(Replay *replay, uint64_t earliest)
{
    for (size_t i = 0; i < replay->locations.count; i++)
        if (unfinished_leave(&replay->locations.items[i]) == earliest)
            force_location(replay, &replay->locations.items[i]);
    run_window(replay);
}

/* Updates each lane's longest time for the masters that made no call after the end of their analysed time. */
static void note_last_windows(Replay *replay)
{
    for (size_t i = 0; i < replay->locations.count; i++) {
        const Location *location = &replay->locations.items[i];
        if (!location->row.is_master || location->has_passed_window)
            continue;
        double length = (double)beyond(location->row.window_end, location->row.window_start);
        for (uint32_t lane = 0; lane < replay->plan.lanes; lane++)
            if (length + delays_of(replay, location)[lane] > replay->longest[lane])
                replay->longest[lane] = length + delays_of(replay, location)[lane];
    }
}

/* Frees what only the forward pass needs. */
static void free_forward(Replay *replay);

/* Ends the forward pass, and begins the backward one if waits were logged. */
static void end_forward(Replay *replay)
{
    note_last_windows(replay);
    count_lone_sends(replay);
    replay->phase = FINISHED;
    if (!replay->plan.log_rows)
        return;
    finish_logs(replay);
    free_forward(replay);
    begin_backward(replay);
    replay->status.edge = -status_of(next_order(replay));
    replay->status.earliest = 0;
    replay->status.width = FIRST_WIDTH;
    replay->phase = SETTLING;
}

/* Decides what follows once no block can go on: breaking a circle, the next window, or the end of the pass. */
static void end_window(Replay *replay, const Status *agreed)
{
    uint64_t earliest = time_of(agreed->earliest);
    bool is_overdue = replay->horizon == NEVER || beyond(replay->horizon, earliest) > PATIENCE * replay->plan.tolerance;
    if (earliest != NEVER && is_overdue) {
        break_circle(replay, earliest);
    } else if (replay->horizon == NEVER) {
        end_forward(replay);
    } else {
        replay->earliest = earlier_of(earliest, replay->horizon);
        post_window(replay, replay->horizon, (uint64_t)agreed->width);
    }
}

/* Backward. The status has negative times, as the blocks must agree on the latest. */

static void end_backward_window(Replay *replay, const Status *agreed)
{
    uint64_t top = (uint64_t)-agreed->edge;
    if (!top) {
        end_backward(replay);
        replay->phase = FINISHED;
        return;
    }
    replay->status.earliest = -status_of(propose_bound(replay, top, (uint64_t)agreed->width));
    replay->phase = AGREEING;
}

static void load_window(Replay *replay, const Status *agreed)
{
    size_t load = load_pending_waits(replay, (uint64_t)-agreed->earliest);
    replay->status.width = (int64_t)adapt_width(replay, (uint64_t)agreed->width, CALLS_PER_WAIT * load);
    replay->status.edge = -status_of(next_order(replay));
    replay->phase = LOADED;
}

bool replay_turn(Replay *replay, const Status *agreed)
{
    uint64_t sent_before = replay->totals.mail_bytes;
    switch (replay->phase) {
    case NOT_BEGUN:
        post_window(replay, 0, FIRST_WIDTH);
        break;
    case POSTED:
        begin_running(replay, time_of(agreed->edge));
        break;
    case RUNNING:
        if (agreed->is_quiet)
            end_window(replay, agreed);
        else
            run_window(replay);
        break;
    case AGREEING:
        load_window(replay, agreed);
        break;
    case LOADED:
        order_caused_waits(replay);
        settle_pending_waits(replay);
        replay->phase = SETTLING;
        break;
    case SETTLING:
        if (agreed->is_quiet)
            end_backward_window(replay, agreed);
        else
            settle_pending_waits(replay);
        break;
    case FINISHED:
        break;
    }
    replay->status.is_quiet = replay->totals.mail_bytes == sent_before;
    replay->totals.turns++;
    replay->totals.reads = replay->scratch.reads;
    replay->totals.bytes_read = replay->scratch.bytes_read;
    return replay->phase != FINISHED;
}

static void free_forward(Replay *replay)
{
    for (size_t i = 0; i < replay->locations.count; i++) {
        Location *location = &replay->locations.items[i];
        FREE_ARRAY(location->calls);
        FREE_ARRAY(location->operations);
        FREE_ARRAY(location->slots);
        FREE_ARRAY(location->known);
        FREE_ARRAY(location->call_tape.index);
        FREE_ARRAY(location->route_tape.index);
        FREE_ARRAY(location->call_words);
        FREE_ARRAY(location->route_words);
        FREE_ARRAY(location->amendments);
        FREE_ARRAY(location->log_words);
    }
    for (size_t i = 0; i < replay->meetings.count; i++)
        free(replay->meetings.items[i].list.entries.items);
    for (size_t i = 0; i < replay->signals.count; i++)
        free(replay->signals.items[i].list.entries.items);
    FREE_ARRAY(replay->meetings);
    FREE_ARRAY(replay->signals);
    FREE_ARRAY(replay->arrivals);
    FREE_ARRAY(replay->arrival_lanes);
    FREE_ARRAY(replay->channels);
    FREE_ARRAY(replay->free_channels);
    FREE_ARRAY(replay->counters);
    FREE_ARRAY(replay->pair_points);
    Map *maps[] = {
        &replay->tickets, &replay->channel_index, &replay->group_index, &replay->counter_index,
        &replay->meeting_index, &replay->signal_index, &replay->pair_index, &replay->wait_cell_index,
    };
    for (size_t i = 0; i < sizeof maps / sizeof *maps; i++)
        map_free(maps[i]);
}

static void free_location(const Replay *replay, Location *location)
{
    for (size_t i = 0; i < CACHED_PAGES; i++) {
        free(location->spent_pages[i].words.items);
        free(location->log_pages[i].waits.items);
    }
    for (size_t i = 0; location->equalizers && i < replay->changes.count; i++) {
        free(location->equalizers[i].tape.index.items);
        free(location->equalizers[i].ticks.items);
    }
    void *arrays[] = {
        location->equalizers,
        location->spent_tape.index.items,
        location->log_tape.index.items,
        location->caused_waits.items,
        location->factor_changes.items,
        location->costs.items,
        location->cost_tape.index.items,
    };
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        free(arrays[i]);
    map_free(&location->cost_index);
}

void replay_free(Replay *replay)
{
    free_forward(replay);
    for (size_t i = 0; i < replay->locations.count; i++)
        free_location(replay, &replay->locations.items[i]);
    for (size_t i = 0; i < replay->outboxes.count; i++)
        free(replay->outboxes.items[i].items);
    for (size_t side = 0; side < TALLY_SIDES; side++) {
        for (size_t i = 0; i < KEPT_TALLIES; i++) {
            free(replay->tallies[side][i].entries);
            free(replay->tallies[side][i].nodes.items);
        }
    }
    void *arrays[] = {
        replay->locations.items, replay->paths.items, replay->members.items, replay->places.items, replay->nodes.items,
        replay->gaps.items, replay->blocks.items, replay->changes.items, replay->log_file.buffer.items,
        replay->own_file.buffer.items, replay->outboxes.items, replay->queue.items, replay->groups.items,
        replay->group_blocks.items, replay->delays, replay->needs, replay->step_ticks.items, replay->step_means.items,
        replay->wait_cells.items, replay->pending_waits.items, replay->foreign_shares.items, replay->logs.items,
        replay->spare_words.items, replay->spare_indices.items, replay->owners.items, replay->gains,
    };
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        free(arrays[i]);
    scratch_free(&replay->scratch);
}
