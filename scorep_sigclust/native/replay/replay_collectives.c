/* Matches collectives, and the forks and barriers of threads: a group's n-th on each member is one instance.
 *
 * Where everybody needs everybody, the members stay seated in their calls, and the last to come settles the
 * waits of all. In the other patterns, and for non-blocking collectives, each member sees to its own. */
#include <stdlib.h>

#include "replay/replay.h"

static const uint8_t WAIT_KINDS[] = {
    [PATTERN_BARRIER] = WAIT_BARRIER, [PATTERN_ALL_TO_ALL] = WAIT_ALL_TO_ALL, [PATTERN_ALLTOALLV] = WAIT_ALLTOALLV,
    [PATTERN_BROADCAST] = WAIT_LATE_BROADCAST, [PATTERN_REDUCE] = WAIT_EARLY_REDUCE, [PATTERN_SCAN] = WAIT_EARLY_SCAN,
    [PATTERN_IMPLICIT_BARRIER] = WAIT_IMPLICIT_BARRIER, [PATTERN_EXPLICIT_BARRIER] = WAIT_EXPLICIT_BARRIER,
};

ALWAYS_INLINE bool is_team(const Group *group)
{
    return group->row.team_rank != NONE;
}

/* The location that will bring a member's next arrival, or NONE. */
ALWAYS_INLINE uint32_t location_of(const Replay *replay, const Group *group, uint32_t member)
{
    uint32_t who = replay->members.items[group->row.first_member + member];
    return !is_team(group) ? speaker_of(replay, who) : has_ended(&replay->locations.items[who]) ? NONE : who;
}

void add_groups(Replay *replay, const GroupRow *rows, size_t count)
{
    for (uint32_t index = 0; index < count; index++) {
        Group *group = APPEND(replay->groups);
        *group = (Group){rows[index], (uint32_t)replay->states.count, 0};
        if ((uint64_t)group->row.first_member + group->row.size > replay->members.count)
            damage("the groups of a replay are inconsistent");
        for (uint32_t member = 0; member < group->row.size; member++) {
            uint32_t who = replay->members.items[group->row.first_member + member];
            if (who >= (is_team(group) ? replay->locations.count : replay->rank_count))
                damage("the groups of a replay are inconsistent");
            map_set(&replay->member_index, (uint64_t)group->row.comm << 1 | is_team(group), who,
                    (uint32_t)replay->states.count);
            *APPEND(replay->states) = (Member){.group = index, .seated = NONE};
            group->present += location_of(replay, group, member) != NONE;
        }
    }
}

ALWAYS_INLINE bool needs_all(Pattern pattern)
{
    return pattern <= PATTERN_ALLTOALLV || pattern >= PATTERN_FORK;
}

/* A collective that moves nothing need not wait for anybody. */
ALWAYS_INLINE bool takes_part(const Operation *operation)
{
    return operation->flags & (SENDS_BYTES | RECEIVES_BYTES) || operation->pattern == PATTERN_BARRIER
           || operation->pattern >= PATTERN_FORK;
}

ALWAYS_INLINE uint64_t begin_of(const Location *location)
{
    return location->call.enter + location->operation.lag;
}

ALWAYS_INLINE uint64_t end_of(const Location *location)
{
    return location->call.leave - location->operation.tag;
}

ALWAYS_INLINE uint64_t instance_key(uint32_t pauses, uint32_t number)
{
    return (uint64_t)pauses << 32 | number;
}

static uint32_t find_instance(Replay *replay, const Member *member, const Operation *operation)
{
    Group *group = &replay->groups.items[member->group];
    uint64_t key = instance_key(member->pauses, member->number);
    uint32_t index = map_get(&replay->instance_index, member->group, key);
    if (index != NONE)
        return index;
    if ((index = replay->free_instance) != NONE) {
        replay->free_instance = replay->instances.items[index].next;
    } else {
        index = (uint32_t)replay->instances.count;
        APPEND(replay->instances);
    }
    Instance *instance = &replay->instances.items[index];
    *instance = (Instance){.last.location = NONE, .last_sender.location = NONE, .first_end = UINT64_MAX,
                           .group = member->group, .users = group->present, .number = member->number,
                           .pauses = member->pauses, .pattern = operation->pattern};
    if (operation->pattern == PATTERN_SCAN)
        instance->scan = allocate_zeroed(group->row.size, sizeof(Arrival));
    map_set(&replay->instance_index, member->group, key, index);
    return index;
}

static void release_instance(Replay *replay, uint32_t index)
{
    Instance *instance = &replay->instances.items[index];
    if (--instance->users)
        return;
    map_remove(&replay->instance_index, instance->group, instance_key(instance->pauses, instance->number));
    free(instance->scan);
    instance->scan = NULL;
    instance->next = replay->free_instance;
    replay->free_instance = index;
}

/* Of equals, the lowest location. */
ALWAYS_INLINE void keep_later(Arrival *kept, const Arrival *arrival)
{
    if (kept->location == NONE || arrival->time > kept->time
        || (arrival->time == kept->time && arrival->location < kept->location))
        *kept = *arrival;
}

/* False if the waits of this member cannot be trusted. */
static bool bears_violation(Replay *replay, const Location *location, const Arrival *cause, uint64_t end)
{
    if (cause->time <= end)
        return true;
    if (!trusts_matches(replay, location)) {
        replay->totals.unmatched++;
        return false;
    }
    note_violation(replay, cause->time - end);
    return true;
}

static void settle_fork(Replay *replay, const Instance *instance, Location *location)
{
    if (instance->last_sender.location != NONE && instance->last_sender.location != location->call.location)
        log_fork(replay, location, &instance->last_sender);
    join_group(replay, location, instance, false, location->call.leave);
}

/* If somebody has left before the last came, it is only the senders that the receivers have needed. */
static bool has_met(const Instance *instance, const Location *location, const Arrival *cause)
{
    if (instance->pattern == PATTERN_ALLTOALLV)
        return cause->time <= end_of(location);
    if (instance->pattern != PATTERN_ALL_TO_ALL || instance->last.time <= instance->first_end)
        return true;
    return cause->location == location->call.location
           || (location->operation.flags & RECEIVES_BYTES && begin_of(location) < cause->time);
}

static void settle_meeting(Replay *replay, Instance *instance)
{
    const Group *group = &replay->groups.items[instance->group];
    Member *members = &replay->states.items[group->first_state];
    bool is_violated = instance->last.time > instance->first_end, all_meet = !is_team(group);
    bool by_senders = instance->pattern == PATTERN_ALL_TO_ALL && is_violated;
    const Arrival *cause = by_senders ? &instance->last_sender : &instance->last;
    if (cause->location == NONE)
        return;
    if (instance->pattern <= PATTERN_ALL_TO_ALL) {
        replay->totals.meetings++;
        replay->totals.violated_meetings += cause->time > instance->first_end;
    }
    uint64_t first_end = UINT64_MAX;
    for (uint32_t i = 0; i < group->row.size; i++) {
        Location *location = members[i].seated == NONE ? NULL : &replay->locations.items[members[i].seated];
        if (location && location->meeting.index == (uint32_t)(instance - replay->instances.items)) {
            location->ideal = is_team(group) ? location->ideal : later_of(location->ideal, instance->ideal);
            if (instance->pattern == PATTERN_FORK) {
                settle_fork(replay, instance, location);
            } else if (has_met(instance, location, cause) && bears_violation(replay, location, cause, end_of(location))) {
                uint64_t begin = begin_of(location), end = earlier_of(cause->time, end_of(location));
                uint64_t ticks = beyond(beyond(end, begin), is_team(group) ? location->operation.aside : 0);
                if (ticks)
                    log_wait(replay, location, cause, WAIT_KINDS[instance->pattern], begin, end, ticks);
                first_end = earlier_of(first_end, end_of(location));
                location->has_met = true;
                continue;
            }
        }
        all_meet = false;
    }
    /* Only now, as each wait has looked back to the meeting before. */
    for (uint32_t i = 0; i < group->row.size; i++) {
        Location *location = members[i].seated == NONE ? NULL : &replay->locations.items[members[i].seated];
        if (location && location->has_met) {
            uint64_t end = end_of(location), completion = beyond(end, later_of(first_end, earlier_of(cause->time, end)));
            join_group(replay, location, instance, all_meet && group->row.size == replay->rank_count,
                       location->call.leave - completion);
            location->has_met = false;
        }
    }
}

Pending post_collective(Replay *replay, Location *location, const Operation *operation)
{
    bool of_threads = operation->pattern >= PATTERN_FORK, blocking = operation->slot == NONE;
    uint32_t state = map_get(&replay->member_index, (uint64_t)operation->comm << 1 | of_threads,
                             of_threads ? location->call.location : location->row.rank);
    if (state == NONE)
        return (Pending){0};
    Member *member = &replay->states.items[state];
    const Group *group = &replay->groups.items[member->group];
    if (member->pauses != location->pauses)
        *member = (Member){member->group, 0, location->pauses, NONE};
    uint32_t index = find_instance(replay, member, operation), place = state - group->first_state;
    Instance *instance = &replay->instances.items[index];
    member->number++;
    replay->totals.operations++;
    instance->broken |= instance->pattern != operation->pattern;

    Arrival arrival = location->call;
    arrival.time += operation->lag;
    bool sends = operation->pattern == PATTERN_BROADCAST ? operation->peer == location->row.rank
                                                         : operation->flags & SENDS_BYTES;
    keep_later(&instance->last, &arrival);
    instance->ideal = later_of(instance->ideal, arrival.ideal);
    if (sends) {
        keep_later(&instance->last_sender, &arrival);
        instance->senders_ideal = later_of(instance->senders_ideal, arrival.ideal);
    }
    if (instance->scan) {
        instance->scan[place] = arrival;
        instance->scan[place].location = sends ? arrival.location : NONE;
    }
    if (blocking)
        instance->first_end = earlier_of(instance->first_end, end_of(location));
    Pending pending = {index, place, OP_COLLECTIVE};
    if (blocking && needs_all(operation->pattern) && takes_part(operation)) {
        member->seated = arrival.location;
        location->meeting = pending;
    }
    if (++instance->arrived == group->row.size && needs_all(instance->pattern) && !instance->broken)
        settle_meeting(replay, instance);
    return pending;
}

ALWAYS_INLINE bool has_arrived(const Member *member, const Instance *instance)
{
    return member->pauses == instance->pauses && member->number > instance->number;
}

/* The first member before `stop` that is missing, or NONE. */
static uint32_t first_missing(Replay *replay, Instance *instance, uint32_t stop)
{
    const Group *group = &replay->groups.items[instance->group];
    const Member *members = &replay->states.items[group->first_state];
    for (; instance->complete < stop; instance->complete++) {
        if (instance->arrived < group->row.size && !has_arrived(&members[instance->complete], instance))
            return instance->complete;
        if (instance->scan && instance->complete) {
            Arrival *own = &instance->scan[instance->complete], before = own[-1];
            uint64_t ideal = later_of(own->ideal, before.ideal);
            if (own->location == NONE || (before.location != NONE && before.time >= own->time))
                *own = before;
            own->ideal = ideal;
        }
    }
    return NONE;
}

/* The member that this one needs and that has not come, or NONE. Else it gives the last of those it needs. */
static uint32_t look_for_cause(Replay *replay, const Location *location, Instance *instance, uint32_t place,
                               Arrival *cause)
{
    const Operation *operation = &location->operation;
    const Group *group = &replay->groups.items[instance->group];
    bool is_root = operation->peer == location->row.rank;
    cause->location = NONE;
    if (!takes_part(operation))
        return NONE;
    if (operation->pattern == PATTERN_BROADCAST) {
        if (is_root || !(operation->flags & RECEIVES_BYTES))
            return NONE;
        *cause = instance->last_sender;
        uint32_t root = cause->location != NONE ? NONE
                                                : map_get(&replay->member_index, (uint64_t)operation->comm << 1, operation->peer);
        return root == NONE || has_arrived(&replay->states.items[root], instance) ? NONE : root - group->first_state;
    }
    if (operation->pattern == PATTERN_REDUCE && !is_root)
        return NONE;
    uint32_t stop = instance->scan ? place + 1 : group->row.size;
    uint32_t missing = instance->arrived == stop && !instance->scan ? NONE : first_missing(replay, instance, stop);
    if (missing == NONE && instance->scan) {
        *cause = instance->scan[place];
    } else if (missing == NONE) {
        bool by_senders = operation->pattern == PATTERN_REDUCE;
        *cause = by_senders ? instance->last_sender : instance->last;
        cause->ideal = by_senders ? instance->senders_ideal : instance->ideal;
    }
    return missing;
}

static void settle_member(Replay *replay, Location *location, const Arrival *cause)
{
    const Operation *operation = &location->operation;
    bool blocking = operation->slot == NONE;
    uint64_t begin = begin_of(location), end = end_of(location);
    if ((blocking && needs_all(operation->pattern)) || (operation->pattern == PATTERN_ALLTOALLV && cause->time > end)
        || !bears_violation(replay, location, cause, end))
        return;
    location->ideal = later_of(location->ideal, cause->ideal);
    if (!blocking && operation->style == STYLE_TEST) {
        note_polled(location, cause);
    } else if (!blocking) {
        note_awaited(location, FOR_COLLECTIVE, cause);
    } else if (begin < (end = earlier_of(cause->time, end))) {
        log_wait(replay, location, cause, WAIT_KINDS[operation->pattern], begin, end, end - begin);
        join_pair(replay, &location->call, cause, end);
    }
}

uint32_t complete_collective(Replay *replay, Location *location, Pending pending)
{
    Instance *instance = &replay->instances.items[pending.index];
    const Group *group = &replay->groups.items[instance->group];
    Arrival cause;
    uint32_t missing = instance->broken ? NONE : look_for_cause(replay, location, instance, pending.member, &cause);
    if (missing != NONE && !location->forced) {
        uint32_t needed = location_of(replay, group, missing);
        const Location *other = needed == NONE ? NULL : &replay->locations.items[needed];
        /* A worker begins its work after the master, so the clock says nothing about a fork. */
        bool must_come = trusts_matches(replay, location) || instance->pattern == PATTERN_FORK;
        if (other && other->pauses <= location->pauses && (must_come || other->horizon <= location->call.leave))
            return needed;
    }
    if (missing != NONE || instance->broken)
        replay->totals.unmatched++;
    else if (cause.location != NONE)
        settle_member(replay, location, &cause);
    replay->states.items[group->first_state + pending.member].seated = NONE;
    release_instance(replay, pending.index);
    return NONE;
}
