/* Follows the critical path during the backward pass.
 *
 * The path starts at the end that the plan names, and goes back in time along one location. At a wait it crosses to
 * the location that caused the wait, and goes on from where that entered its call. Only the location that the path is
 * on has a `critical_until`, and causes.c passes that on as it settles the waits. */
#include "replay/replay.h"

/* Puts a location's time between two ticks on the critical path. The time of forking and of waking up goes to the
 * parallel region that follows, and that of joining to the one before. */
static void add_critical(Replay *replay, Location *location, uint64_t from, uint64_t to)
{
    uint64_t time = later_of(from, location->first_time);
    SpentCursor cursor = seek_spent(replay, location, time);
    for (uint32_t node = NONE; time < to && has_spent_row(replay, location, &cursor); cursor.row += SPENT_WORDS) {
        if (spent_node(cursor.row) != NONE || spent_variant(cursor.row) != SPENT_JOINING)
            node = spent_node(cursor.row);
        uint64_t end = earlier_of(cursor.row[SPENT_END], to);
        if (node == NONE || end <= time)
            continue;
        Cost *cost = cost_of(replay, location, node);
        cost->critical += end - time;
        cost->critical_inside += replay->nodes.items[node].inside ? ticks_in_window(location, time, end) : 0;
        time = end;
    }
}

/* Tells whether a wait is the earliest of its call. A location's pending waits come latest first. */
static bool is_first_of_call(Replay *replay, Location *location, const PendingWait *pending)
{
    if (pending + 1 != replay->pending_waits.items + location->pending_end)
        return pending[1].wait.enter != pending->wait.enter;
    return !location->unloaded || wait_at(replay, location, location->unloaded - 1)->enter != pending->wait.enter;
}

void cross_wait(Replay *replay, Location *location, PendingWait *pending)
{
    const Wait *wait = &pending->wait;
    add_critical(replay, location, wait->end, location->critical_until);
    if (is_first_of_call(replay, location, pending)) /* add the call's own time before its collective began */
        add_critical(replay, location, wait->enter, wait->start);
    location->critical_until = 0;
    pending->is_critical = true;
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
