/* What the files of the forward pass share. The small functions are here because they run for every call. */
#ifndef SIGCLUST_REPLAY_FORWARD_H
#define SIGCLUST_REPLAY_FORWARD_H

#include "replay/common.h"

/* Arrivals and channels.c */

/* Adds a pair to the pool, and returns the number of its first arrival. */
uint32_t add_pair(Replay *replay);

/* A pair begins at an even number, so an arrival's lowest bit is its side. */
ALWAYS_INLINE uint32_t pair_of(uint32_t arrival)
{
    return arrival & ~1u;
}

ALWAYS_INLINE uint32_t partner_of(uint32_t arrival)
{
    return arrival ^ 1;
}

/* Returns the number of the first of two arrivals that are not posted. */
ALWAYS_INLINE uint32_t new_pair(Replay *replay)
{
    uint32_t pair = LIKELY(replay->free_pair != NONE) ? replay->free_pair : add_pair(replay);
    Arrival *arrivals = &replay->arrivals.items[pair];
    replay->free_pair = arrivals->next;
    arrivals->users = 0;
    for (unsigned side = SENDER; side <= RECEIVER; side++) {
        arrivals[side].location = NONE;
        arrivals[side].sleepers = NONE;
        arrivals[side].has_lanes = false;
    }
    return pair;
}

/* Keeps an arrival's pair from being used again, until release_arrival() has been called `users` times. */
ALWAYS_INLINE void hold_arrival(Replay *replay, uint32_t arrival, unsigned users)
{
    replay->arrivals.items[pair_of(arrival)].users += users;
}

ALWAYS_INLINE void release_arrival(Replay *replay, uint32_t arrival)
{
    Arrival *first = &replay->arrivals.items[pair_of(arrival)];
    first->users--;
    if (!first->users) {
        first->next = replay->free_pair;
        replay->free_pair = pair_of(arrival);
    }
}

/* Copies what a posting says, and nothing of its place in the pool. */
ALWAYS_INLINE void copy_posting(Arrival *to, const Arrival *from)
{
    to->time = from->time;
    to->leave = from->leave;
    to->lag = from->lag;
    to->location = from->location;
    to->rank = from->rank;
}

/* Returns an arrival's time in each lane. */
ALWAYS_INLINE double *lanes_of(const Replay *replay, uint32_t arrival)
{
    return replay->arrival_lanes.items + (size_t)arrival * replay->plan.lanes;
}

/* Marks an arrival as having its lanes, and wakes those who need them. */
ALWAYS_INLINE void wake_sleepers_of(Replay *replay, Arrival *arrival)
{
    arrival->has_lanes = true;
    for (uint32_t next = arrival->sleepers; next != NONE;) {
        Location *sleeper = &replay->locations.items[next];
        next = sleeper->next_sleeper;
        sleeper->sleeps_on = NONE;
        enqueue(replay, sleeper);
    }
    arrival->sleepers = NONE;
}

uint32_t find_channel(Replay *replay, uint64_t ranks, uint64_t label);
void drop_channel_if_unused(Replay *replay, uint32_t channel);
/* Counts the sends that nobody has received as unmatched. */
void count_lone_sends(Replay *replay);

/* Returns the arrival for this side of the channel's next message. The caller must hold it. */
ALWAYS_INLINE uint32_t match_in_channel(Replay *replay, uint32_t number, Side side)
{
    Channel *channel = &replay->channels.items[number];
    uint32_t pair = channel->first;
    if (pair != NONE && channel->side != side) {
        channel->first = pair == channel->last ? NONE : replay->arrivals.items[pair].next;
        replay->arrivals.items[pair].users--;
        return pair + side;
    }
    pair = new_pair(replay);
    replay->arrivals.items[pair].users = 1;
    if (channel->first == NONE)
        channel->first = pair;
    else
        replay->arrivals.items[channel->last].next = pair;
    channel->last = pair;
    channel->side = side;
    return pair + side;
}

/* posting.c */

/* Posts the calls that begin before this time, or fewer if they are too many. Returns their number. */
size_t post_until(Replay *replay, uint64_t until);
/* Opens a location's tapes of calls, routes and amendments. */
void open_calls(Replay *replay, Location *location);

/* running.c */

typedef enum { DONE, NOT_YET } Progress;

/* Runs the queued locations until none can go on. */
void run_locations(Replay *replay);
/* Makes a location give up what it sleeps on. */
void force_location(Replay *replay, Location *location);

ALWAYS_INLINE const Call *current_call(const Location *location)
{
    return &location->calls.items[location->call];
}

/* Tells whether a partner that is not posted yet could still be in time for the current call. */
ALWAYS_INLINE bool may_still_come(const Replay *replay, const Location *location, const Operation *operation)
{
    uint64_t tolerance = operation->flags & IS_DOUBTFUL ? 0 : replay->plan.tolerance;
    return replay->horizon != NEVER && replay->horizon <= current_call(location)->leave + tolerance;
}

/* Tells whether a partner is too late to be believed. `end` is when the operation ended. */
ALWAYS_INLINE bool is_too_late(const Replay *replay, const Location *location, const Operation *operation,
                               const Arrival *partner, uint64_t end)
{
    if (operation->flags & IS_DOUBTFUL)
        return partner->time > end;
    return partner->time > current_call(location)->leave + replay->plan.tolerance;
}

/* Leaves an operation without its partner. If no record is missing, a wrong clock must be the reason. */
ALWAYS_INLINE void give_up(Replay *replay, Location *location, const Operation *operation)
{
    replay->totals.unmatched++;
    replay->totals.violations += !(operation->flags & IS_DOUBTFUL);
    location->is_unfollowed = true;
}

/* Returns true if the arrival has its lanes. Otherwise puts the location to sleep until it has. */
ALWAYS_INLINE bool has_lanes_or_sleep(Replay *replay, Location *location, uint32_t number)
{
    Arrival *arrival = &replay->arrivals.items[number];
    if (LIKELY(arrival->has_lanes))
        return true;
    location->sleeps_on = number;
    location->next_sleeper = arrival->sleepers;
    arrival->sleepers = location->number - replay->first_location;
    return false;
}

/* Returns how much later than recorded a location is in each lane. */
ALWAYS_INLINE double *delays_of(const Replay *replay, const Location *location)
{
    return replay->delays + (size_t)(location->number - replay->first_location) * replay->plan.lanes;
}

/* Returns the time in each lane before which the location's current call cannot end. */
ALWAYS_INLINE double *needs_of(const Replay *replay, const Location *location)
{
    return replay->needs + (size_t)(location->number - replay->first_location) * replay->plan.lanes;
}

/* Notes that the current call cannot end before this arrival, in any lane but the `exempt` ones. */
ALWAYS_INLINE void depend_on(Replay *replay, Location *location, uint32_t number, uint64_t exempt)
{
    uint64_t time = replay->arrivals.items[number].time;
    uint64_t leave = current_call(location)->leave;
    double violation = (double)(int64_t)beyond(time, leave);
    double *needs = needs_of(replay, location);
    const double *lanes = lanes_of(replay, number);
    for (uint32_t lane = 0; lane < replay->plan.lanes; lane++) {
        double needed = exempt >> lane & 1 ? 0 : lanes[lane] - violation;
        needs[lane] = needed > needs[lane] ? needed : needs[lane];
    }
    location->ready = later_of(location->ready, earlier_of(time, leave));
}

/* Notes that the current call has waited for an arrival. Of several for one reason the latest counts, and of equally
 * late ones the first. */
ALWAYS_INLINE void note_awaited(Location *location, Reason reason, WaitKind kind, const Arrival *arrival)
{
    if (!(location->reasons & 1u << reason) || arrival->time > location->awaited[reason].time)
        location->awaited[reason] = (Awaited){arrival->time, arrival->leave, arrival->order, arrival->lag,
                                              arrival->location, arrival->rank, kind};
    location->reasons |= 1u << reason;
}

/* Notes that the polls before the current call have waited for a partner, if it came while they went on. */
ALWAYS_INLINE void note_polled(Location *location, const Arrival *partner)
{
    const Operation *polls = &location->polls;
    if (LIKELY(polls->action != NOTE_POLLS))
        return;
    if (partner->time > polls->polls_enter && partner->time <= polls->polls_leave)
        note_awaited(location, FOR_POLLS, polls->style == STYLE_PROBE ? WAIT_PROBE : WAIT_POLLING, partner);
}

/* meetings.c */
void add_groups(Replay *replay, const GroupRow *rows, size_t count);
uint32_t find_group(const Replay *replay, Space space, uint32_t id, uint32_t pauses, uint32_t rank);
/* Returns a member's place in `members`, or NONE. */
uint32_t find_member(const Replay *replay, const Group *group, uint32_t member);
/* Fills in a route's group, audience and counter. Its target stays NONE if the location is in no such group. */
void resolve_meeting(Replay *replay, const Location *location, KnownEnvelope *known);
/* Joins the group's next meeting, and fills in the operation, whose `lag` and `tail` are set. */
void post_meeting(Replay *replay, const KnownEnvelope *known, const Arrival *posting, Operation *operation);
/* Adds a member's times in all lanes to its meeting. */
void time_meeting(Replay *replay, const Location *location, const Operation *operation);
/* Notes that one of this block's members has finished the meeting. */
void release_meeting(Replay *replay, uint32_t meeting);
void deliver_to_meeting(Replay *replay, const Letter *letter, const uint8_t *content);

/* collectives.c */
Progress await_meeting(Replay *replay, Location *location, const Operation *operation);

/* signals.c */
uint32_t find_signal(Replay *replay, uint64_t first, uint64_t second);
/* Adds an arrival to a list, and returns its number. The caller must hold it. */
uint32_t add_entry(Replay *replay, EntryList *list, const Arrival *posting, uint32_t turn, bool sends);
void sort_entries(EntryList *list, size_t first, bool by_turn);
/* Returns how many of the sorted entries are not later than this. */
size_t entries_until(const EntryList *list, uint64_t time);
/* Adds a moment to a signal, and returns its arrival. */
uint32_t announce(Replay *replay, uint32_t signal, const Arrival *posting, uint32_t turn);
/* Appends the call's operations for the envelope of a signal. */
void post_signal(Replay *replay, Location *location, const KnownEnvelope *known, const Arrival *posting);
Progress await_signal(Replay *replay, Location *location, const Operation *operation);

/* waits.c */

/* The ticks that a call has waited before it began: in polls, and sleeping between them. */
typedef struct {
    uint64_t polled, slept;
} Polled;

/* Logs what the call that ends has waited for. */
Polled log_call(Replay *replay, Location *location, const Call *call);
/* Notes that two locations were in step at this time. */
void note_in_step(Replay *replay, uint32_t one, uint32_t other, uint64_t time);
void finish_logs(Replay *replay);

/* lanes.c */
/* Applies the changes to the location's time from its last call to `until`, and adds their effect to `delays`. */
void change_work(Replay *replay, Location *location, uint64_t until, double *delays);
/* Multiplies each lane's factor by that of the changes to a call's own time. */
void change_call(const Replay *replay, const Location *location, const Call *call, double *factors);

#endif
