/* Takes each location through its posted calls, as far as the horizon and the lanes of others allow.
 *
 * On entering a call, the location gives its postings their times in each lane. Once the horizon has passed the call's
 * Leave, every partner that came in time is known, and each operation finds whom it has needed. In a lane, the call
 * ends as long after the last of those as it did in the recorded run. */
#include "replay/replay.h"

/* Updates each lane's longest time, now that a location has passed the end of its analysed time. */
static void note_window_end(Replay *replay, Location *location)
{
    const double *delays = delays_of(replay, location);
    double length = (double)beyond(location->row.window_end, location->row.window_start);
    for (uint32_t lane = 0; location->row.is_master && lane < replay->plan.lanes; lane++)
        if (length + delays[lane] > replay->longest[lane])
            replay->longest[lane] = length + delays[lane];
    location->has_passed_window = true;
}

/* Returns the part of `ticks`, which lie somewhere between two times, that is inside the analysed time. */
ALWAYS_INLINE double part_in_window(const Location *location, uint64_t ticks, uint64_t start, uint64_t end)
{
    if (LIKELY(start >= location->row.window_start && end <= location->row.window_end))
        return (double)(int64_t)ticks;
    return end > start ? (double)ticks * (double)ticks_in_window(location, start, end) / (double)(end - start) : 0;
}

/* Takes ticks away in the lanes in which transfers take no time. */
ALWAYS_INLINE void skip_on_free_network(const Replay *replay, double *delays, double ticks)
{
    for (uint64_t lanes = replay->plan.free_lanes; lanes; lanes &= lanes - 1)
        delays[__builtin_ctzll(lanes)] -= ticks;
}

/* Gives an operation's arrival its time in each lane, and wakes or tells those who need it. */
ALWAYS_INLINE void give_lanes(Replay *replay, const Location *location, const Operation *operation,
                              const double *delays)
{
    Arrival *arrival = &replay->arrivals.items[operation->arrival];
    double *lanes = lanes_of(replay, operation->arrival);
    double time = (double)(int64_t)arrival->time;
    for (uint32_t lane = 0; lane < replay->plan.lanes; lane++)
        lanes[lane] = time + delays[lane];
    arrival->order = location->order;
    wake_sleepers_of(replay, arrival);
    if (UNLIKELY(operation->audience != NONE)) {
        Letter letter = {.first = location->order, .ticket = operation->arrival, .type = MAIL_LANES};
        send_letter(replay, operation->audience, letter, lanes, replay->plan.lanes * sizeof *lanes);
    }
    release_arrival(replay, operation->arrival);
}

/* Brings the lanes up to the call's Enter, and passes them to its postings. Returns the flags of all its operations. */
ALWAYS_INLINE unsigned enter_call(Replay *replay, Location *location, const Call *call, const Operation *operations)
{
    double *delays = delays_of(replay, location);
    if (location->row.changes)
        change_work(replay, location, call->enter, delays);
    if (UNLIKELY(call->local_ticks))
        skip_on_free_network(replay, delays,
                             part_in_window(location, call->local_ticks, location->last_leave, call->enter));
    if (UNLIKELY(call->enter >= location->row.window_end) && !location->has_passed_window)
        note_window_end(replay, location);

    unsigned flags = 0;
    for (const Operation *operation = operations; operation < operations + call->operations; operation++) {
        flags |= operation->flags;
        if (!(operation->flags & POSTS))
            continue;
        if (operation->arrival != NONE)
            give_lanes(replay, location, operation, delays);
        if (operation->action == AWAIT_MEETING)
            time_meeting(replay, location, operation);
    }
    return flags;
}

/* Messages and locks */

/* Lets the probes before a receive wait for its send, even if the receive is only posted here. */
static Progress await_probed(Replay *replay, Location *location, const Operation *operation)
{
    const Arrival *send = &replay->arrivals.items[partner_of(operation->arrival)];
    location->has_probed = true;
    if (send->location == NONE || send->time > location->polls.polls_leave)
        return DONE;
    if (!has_lanes_or_sleep(replay, location, partner_of(operation->arrival)))
        return NOT_YET;
    depend_on(replay, location, partner_of(operation->arrival), 0);
    note_polled(location, send);
    return DONE;
}

/* Completes a receive, which always needs its send. */
ALWAYS_INLINE Progress await_sender(Replay *replay, Location *location, const Call *call, const Operation *operation,
                                    Style style)
{
    const Arrival *send = &replay->arrivals.items[partner_of(operation->arrival)];
    if (UNLIKELY(send->location == NONE || send->time > call->leave)) {
        if (send->location == NONE && may_still_come(replay, location, operation))
            return NOT_YET;
        if (send->location == NONE || is_too_late(replay, location, operation, send, call->leave)) {
            give_up(replay, location, operation);
            return DONE;
        }
    }
    if (!has_lanes_or_sleep(replay, location, partner_of(operation->arrival)))
        return NOT_YET;
    replay->totals.violations += send->time > call->leave;
    depend_on(replay, location, partner_of(operation->arrival), 0);
    note_polled(location, send);
    location->has_probed = true;
    if (send->time > call->enter && style != STYLE_TEST && style != STYLE_IPROBE)
        note_awaited(location, FOR_SENDER, style == STYLE_PROBE ? WAIT_PROBE : WAIT_LATE_SENDER, send);
    return DONE;
}

/* Completes a send. It has needed its receive only if that was posted meanwhile. A send that returns before was
 * buffered, as all are on a free network. */
ALWAYS_INLINE Progress await_receiver(Replay *replay, Location *location, const Call *call, const Operation *operation,
                                      Style style)
{
    const Arrival *receive = &replay->arrivals.items[partner_of(operation->arrival)];
    if (receive->location == NONE || receive->time >= call->leave) {
        location->is_unfollowed |= (operation->flags & IS_DOUBTFUL) != 0;
        return DONE;
    }
    bool blocks = style == STYLE_SEND || style == STYLE_WAIT || style == STYLE_WAIT_ALL || style == STYLE_SENDRECV;
    bool polls = style == STYLE_TEST && location->polls.action == NOTE_POLLS;
    if (!(blocks || polls) || receive->time <= (polls ? location->polls.polls_enter : call->enter))
        return DONE;
    if (!has_lanes_or_sleep(replay, location, partner_of(operation->arrival)))
        return NOT_YET;
    depend_on(replay, location, partner_of(operation->arrival), replay->plan.free_lanes);
    if (polls)
        note_polled(location, receive);
    else
        note_awaited(location, FOR_RECEIVER, style == STYLE_SENDRECV ? WAIT_SENDRECV : WAIT_LATE_RECEIVER, receive);
    return DONE;
}

/* Lets a thread wait for a lock's release. That may be recorded just after the next thread has got the lock. A
 * lock's first holder has needed nobody. */
static Progress await_lock(Replay *replay, Location *location, const Call *call, const Operation *operation)
{
    const Arrival *release = &replay->arrivals.items[partner_of(operation->arrival)];
    if ((operation->arrival & 1) == SENDER)
        return DONE;
    if (release->location == NONE)
        return may_still_come(replay, location, operation) ? NOT_YET : DONE;
    if (release->location == location->number || is_too_late(replay, location, operation, release, call->leave))
        return DONE;
    if (!has_lanes_or_sleep(replay, location, partner_of(operation->arrival)))
        return NOT_YET;
    uint64_t exempt = operation->kind == WAIT_CONDITION ? 0 : replay->plan.lockless_lanes;
    depend_on(replay, location, partner_of(operation->arrival), exempt);
    if (release->time > call->enter)
        note_awaited(location, FOR_OTHERS, operation->kind, release);
    return DONE;
}

static Progress examine_unusual(Replay *replay, Location *location, const Call *call, const Operation *operation)
{
    switch (operation->action) {
    case AWAIT_LOCK:
        return await_lock(replay, location, call, operation);
    case AWAIT_MEETING:
        return await_meeting(replay, location, operation);
    case AWAIT_SIGNAL:
        return await_signal(replay, location, operation);
    case NOTE_POLLS:
        location->polls = *operation;
        break;
    case NOTE_TASKS:
        location->task_ticks = operation->task_ticks;
        break;
    case NOTE_UNFOLLOWED:
        location->is_unfollowed = true;
        break;
    case NOTE_FOR_FILES:
        location->is_for_files = true;
        break;
    }
    return DONE;
}

/* Finds whom one operation has needed. Returns NOT_YET if that cannot be told so far. */
ALWAYS_INLINE Progress examine(Replay *replay, Location *location, const Call *call, const Operation *operation,
                               Style style)
{
    Progress progress = DONE;
    if (UNLIKELY(location->is_forced)) {
        location->is_forced = false;
        location->is_unfollowed = true;
        replay->totals.unmatched += operation->action != AWAIT_SIGNAL && operation->action != AWAIT_LOCK;
    } else if (!(operation->flags & COMPLETES)) {
        if (operation->action == AWAIT_SENDER && location->polls.action == NOTE_POLLS)
            progress = await_probed(replay, location, operation);
    } else if (operation->action == AWAIT_SENDER) {
        progress = await_sender(replay, location, call, operation, style);
    } else if (operation->action == AWAIT_RECEIVER) {
        progress = await_receiver(replay, location, call, operation, style);
    } else {
        progress = examine_unusual(replay, location, call, operation);
    }
    if (progress == DONE && operation->flags & COMPLETES) {
        if (LIKELY(operation->action >= AWAIT_SENDER && operation->action <= AWAIT_LOCK))
            release_arrival(replay, operation->arrival);
        else if (operation->action == AWAIT_MEETING)
            release_meeting(replay, operation->target);
    }
    return progress;
}

void force_location(Replay *replay, Location *location)
{
    if (location->sleeps_on != NONE) {
        uint32_t *link = &replay->arrivals.items[location->sleeps_on].sleepers;
        while (&replay->locations.items[*link] != location)
            link = &replay->locations.items[*link].next_sleeper;
        *link = location->next_sleeper;
        location->sleeps_on = NONE;
        location->is_forced = true;
    }
    enqueue(replay, location);
}

/* The end of a call */

/* Finds how many times as long the rest of a call takes in each lane, after the last arrival that it needs. */
static void find_factors(Replay *replay, Location *location, const Call *call, double *factors)
{
    for (uint32_t lane = 0; lane < replay->plan.lanes; lane++)
        factors[lane] = 1;
    change_call(replay, location, call, factors);
}

/* Sets the location's delay in each lane to that of the call's end. */
ALWAYS_INLINE void leave_call(Replay *replay, Location *location, const Call *call, const NodeRow *node, Polled polled)
{
    double *delays = delays_of(replay, location);
    double *needs = needs_of(replay, location);
    uint64_t ready = later_of(location->ready, call->enter - polled.polled - polled.slept);
    double rest = (double)(int64_t)(call->leave - ready);
    double changeable = part_in_window(location, call->leave - ready, ready, call->leave);
    bool transfers = node->transfers && !location->is_unfollowed && !location->is_for_files;
    bool is_changed = node->changes & location->row.changes;
    double factors[MOST_LANES];
    if (UNLIKELY(is_changed))
        find_factors(replay, location, call, factors);

    double enter = (double)(int64_t)(call->enter - polled.slept);
    double leave = (double)(int64_t)call->leave;
    for (uint32_t lane = 0; lane < replay->plan.lanes; lane++) {
        bool is_free = replay->plan.free_lanes >> lane & 1; /* there, the polls are gone already */
        double own = enter + delays[lane] - (is_free ? 0 : (double)(int64_t)polled.polled);
        double factor = 1;
        if (is_free && transfers)
            factor = 0;
        else if (UNLIKELY(is_changed))
            factor = factors[lane];
        double ready_in_lane = own > needs[lane] ? own : needs[lane];
        delays[lane] = ready_in_lane + rest + (factor - 1) * changeable - leave;
        needs[lane] = 0;
    }
}

/* Applies changes to the tasks that ran inside a barrier. They shorten it by no more than its time after the last
 * thread came. */
static void change_tasks(Replay *replay, Location *location, const Call *call)
{
    double gains[MOST_LANES] = {0};
    double *delays = delays_of(replay, location);
    double rest = (double)(call->leave - later_of(location->ready, call->enter));
    change_work(replay, location, call->leave, gains);
    for (uint32_t lane = 0; lane < replay->plan.lanes; lane++)
        delays[lane] += gains[lane] > -rest ? gains[lane] : -rest;
}

ALWAYS_INLINE void finish_call(Replay *replay, Location *location, const Call *call, const NodeRow *node)
{
    Polled polled = {0, 0};
    if (location->reasons || location->met.group != NONE || location->is_unfollowed || location->is_for_files
        || location->polls.action == NOTE_POLLS)
        polled = log_call(replay, location, call);
    leave_call(replay, location, call, node, polled);
    if (UNLIKELY(location->task_ticks) && location->row.changes)
        change_tasks(replay, location, call);
}

ALWAYS_INLINE void begin_examining(Location *location, const Call *call)
{
    location->has_entered = true;
    location->examined = 0;
    location->reasons = 0;
    location->is_unfollowed = false;
    location->is_for_files = false;
    location->has_probed = false;
    location->ready = 0;
    location->task_ticks = 0;
    location->begin = call->enter;
    location->end = call->leave;
    location->polls.action = AWAIT_NOTHING;
    location->met.group = NONE;
}

/* Takes a location through its calls until it has none left, reaches the horizon, or has to sleep. */
static void run_location(Replay *replay, Location *location)
{
    while (location->call < location->calls.count) {
        const Call *call = current_call(location);
        const Operation *operations = location->operations.items + location->operation;
        const NodeRow *node = &replay->nodes.items[call->node];
        if (!location->has_entered) {
            unsigned flags = enter_call(replay, location, call, operations);
            if (flags & COMPLETES)
                begin_examining(location, call);
            else if (node->transfers)
                skip_on_free_network(replay, delays_of(replay, location),
                                     part_in_window(location, call->leave - call->enter, call->enter, call->leave));
        }
        if (location->has_entered) {
            if (call->leave >= replay->horizon)
                return;
            for (; location->examined < call->operations; location->examined++)
                if (examine(replay, location, call, &operations[location->examined], node->style) == NOT_YET)
                    return;
            finish_call(replay, location, call, node);
            location->has_entered = false;
        }
        location->last_leave = call->leave;
        location->operation += call->operations;
        location->call++;
    }
}

void run_locations(Replay *replay)
{
    while (replay->queue_size) {
        Location *location = dequeue(replay);
        run_location(replay, location);
    }
}
