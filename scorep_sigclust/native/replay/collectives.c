/* Finds whom a member of a meeting has waited for, pattern by pattern. Where Scalasca has a rule, this is that rule.
 *
 * Each await_... function returns NOT_YET if it lacks an arrival or its lanes, and is then called again later. */
#include "replay/replay.h"

/* One member's view of a meeting. */
typedef struct {
    Replay *replay;
    Location *location;
    const Operation *operation;
    Meeting *meeting;
    const Group *group;
    uint64_t begin, end;
} Member;

static const Arrival *arrival_of(const Member *member, uint32_t number)
{
    return &member->replay->arrivals.items[number];
}

/* Tells whether all members have been posted. */
static bool is_complete(const Member *member)
{
    return member->meeting->arrived == member->group->row.size && !(member->group->row.flags & GROUP_PARTIAL);
}

static Progress wait_or_give_up(const Member *member)
{
    if (may_still_come(member->replay, member->location, member->operation))
        return NOT_YET;
    give_up(member->replay, member->location, member->operation);
    return DONE;
}

/* Gives up, and returns true, if the arrival that the member needs is too late to be believed. */
static bool gives_up_on(const Member *member, const Arrival *needed)
{
    bool is_late = is_too_late(member->replay, member->location, member->operation, needed, member->end);
    if (is_late)
        give_up(member->replay, member->location, member->operation);
    return is_late;
}

/* Notes that the member has waited for this arrival. The call that completes a non-blocking collective may complete
 * other things too, so its wait has a kind of its own. */
static void note_cause(const Member *member, WaitKind kind, const Arrival *cause)
{
    Location *location = member->location;
    member->replay->totals.violations += cause->time > member->end;
    if (member->operation->flags & IS_BLOCKING) {
        location->begin = member->begin;
        location->end = member->end;
    } else if (member->replay->nodes.items[current_call(location)->node].style == STYLE_TEST) {
        note_polled(location, cause);
        return;
    } else {
        kind = WAIT_NONBLOCKING_COLLECTIVE;
    }
    if (cause->time > member->begin && cause->location != location->number)
        note_awaited(location, FOR_OTHERS, kind, cause);
}

/* Notes that the member is in step with all the others from this time on. */
static void note_met(const Member *member, uint64_t time)
{
    if (member->operation->flags & IS_BLOCKING)
        member->location->met = (GroupPoint){earlier_of(time, member->end), member->meeting->group};
}

/* Waits for the last member. But if somebody has left before the last came, the receivers have needed only the
 * senders. */
static Progress await_everybody(const Member *member)
{
    const Meeting *meeting = member->meeting;
    if (!is_complete(member))
        return wait_or_give_up(member);
    const Arrival *last = arrival_of(member, meeting->summary);
    if (gives_up_on(member, last))
        return DONE;
    if (!has_lanes_or_sleep(member->replay, member->location, meeting->summary))
        return NOT_YET;
    bool by_senders = meeting->pattern == PATTERN_ALL_TO_ALL && last->time > meeting->first_end;
    uint32_t needed = meeting->summary + (by_senders ? LAST_SENDER : LAST_MEMBER);
    const Arrival *cause = arrival_of(member, needed);
    bool needs_cause = !by_senders || cause->location == member->location->number
                       || (member->operation->flags & RECEIVES_BYTES && member->begin < cause->time);
    if (cause->location == NONE)
        return DONE;
    depend_on(member->replay, member->location, needed, 0);
    if (needs_cause) {
        note_cause(member, member->operation->kind, cause);
        note_met(member, later_of(meeting->first_end, cause->time));
    }
    return DONE;
}

/* Tells whether another member has held this one back: it came during this one's call, and the call spent most of
 * its time before. MPI obliges nobody to wait here, but large messages and trees do hold members back. */
static bool has_held_back(const Member *member, const Arrival *other)
{
    return member->operation->flags & IS_BLOCKING && other->time > member->begin && other->time < member->end
           && other->time - member->begin > member->end - other->time;
}

/* Waits for the last member, or else the root, if that has held this member back. */
static Progress await_holder(const Member *member)
{
    const Meeting *meeting = member->meeting;
    uint32_t holder = meeting->summary;
    if (!is_complete(member) || !has_held_back(member, arrival_of(member, holder))) {
        holder = meeting->list.entries.count ? meeting->list.entries.items[0].arrival : NONE;
        if (holder == NONE || !has_held_back(member, arrival_of(member, holder)))
            return DONE;
    }
    if (!has_lanes_or_sleep(member->replay, member->location, holder))
        return NOT_YET;
    depend_on(member->replay, member->location, holder, 0);
    note_cause(member, WAIT_HELD_BACK, arrival_of(member, holder));
    return DONE;
}

static Progress await_root(const Member *member)
{
    const Meeting *meeting = member->meeting;
    if (!meeting->list.entries.count)
        return wait_or_give_up(member);
    uint32_t root = meeting->list.entries.items[0].arrival;
    if (gives_up_on(member, arrival_of(member, root)))
        return DONE;
    if (!has_lanes_or_sleep(member->replay, member->location, root))
        return NOT_YET;
    bool was_there = arrival_of(member, root)->time <= member->begin;
    if (meeting->pattern == PATTERN_BROADCAST && was_there && await_holder(member) == NOT_YET)
        return NOT_YET;
    depend_on(member->replay, member->location, root, 0);
    note_cause(member, member->operation->kind, arrival_of(member, root));
    if (meeting->pattern == PATTERN_FORK)
        note_met(member, arrival_of(member, root)->time);
    return DONE;
}

/* Makes the root of a reduction wait for the last member that sends. */
static Progress await_senders(const Member *member)
{
    uint32_t summary = member->meeting->summary;
    if (!is_complete(member))
        return wait_or_give_up(member);
    if (gives_up_on(member, arrival_of(member, summary)) || arrival_of(member, summary + LAST_SENDER)->location == NONE)
        return DONE;
    if (!has_lanes_or_sleep(member->replay, member->location, summary))
        return NOT_YET;
    depend_on(member->replay, member->location, summary + LAST_SENDER, 0);
    note_cause(member, member->operation->kind, arrival_of(member, summary + LAST_SENDER));
    return DONE;
}

/* Sums up the first `count` entries of the meeting. The second of an entry's pair then is the latest among those until
 * there, with the latest lanes. In a scan, only one that sends can be a cause. */
static Progress sum_entries(const Member *member, size_t count)
{
    Replay *replay = member->replay;
    Meeting *meeting = member->meeting;
    for (; meeting->summed < count; meeting->summed++) {
        const Entry *entry = &meeting->list.entries.items[meeting->summed];
        if (!has_lanes_or_sleep(replay, member->location, entry->arrival))
            return NOT_YET;
        uint32_t before = meeting->summed ? entry[-1].arrival + 1 : entry->arrival;
        const Arrival *own = arrival_of(member, entry->arrival);
        const Arrival *earlier = arrival_of(member, before);
        Arrival *sum = &replay->arrivals.items[entry->arrival + 1];
        bool can_cause = entry->sends || meeting->pattern != PATTERN_SCAN;
        if (meeting->summed && earlier->location != NONE && (!can_cause || earlier->time >= own->time))
            copy_posting(sum, earlier);
        else if (can_cause)
            copy_posting(sum, own);
        sum->order = later_of(own->order, earlier->order);
        const double *own_lanes = lanes_of(replay, entry->arrival);
        const double *earlier_lanes = lanes_of(replay, before);
        for (uint32_t lane = 0; lane < replay->plan.lanes; lane++)
            lanes_of(replay, entry->arrival + 1)[lane] =
                own_lanes[lane] > earlier_lanes[lane] ? own_lanes[lane] : earlier_lanes[lane];
    }
    return DONE;
}

/* Makes a member of a scan wait for the last sender among the ranks up to its own. */
static Progress await_lower_ranks(const Member *member)
{
    Meeting *meeting = member->meeting;
    uint32_t place = member->operation->place;
    sort_entries(&meeting->list, meeting->summed, true);
    const Entry *entries = meeting->list.entries.items;
    if (place >= meeting->list.entries.count || entries[place].turn != place)
        return wait_or_give_up(member);
    uint32_t sum = entries[place].arrival + 1;
    for (size_t i = meeting->summed; i <= place; i++)
        if (entries[i].sends && gives_up_on(member, arrival_of(member, entries[i].arrival)))
            return DONE;
    if (sum_entries(member, place + 1) == NOT_YET)
        return NOT_YET;
    if (arrival_of(member, sum)->location != NONE && !gives_up_on(member, arrival_of(member, sum))) {
        depend_on(member->replay, member->location, sum, 0);
        note_cause(member, member->operation->kind, arrival_of(member, sum));
    }
    return DONE;
}

/* Waits for the last member that came before this one left, since no record says whom it needs. */
static Progress await_earlier_members(const Member *member)
{
    Meeting *meeting = member->meeting;
    sort_entries(&meeting->list, meeting->summed, false);
    size_t count = entries_until(&meeting->list, member->end);
    if (member->group->row.flags & GROUP_PARTIAL || !count) {
        give_up(member->replay, member->location, member->operation);
        return DONE;
    }
    if (sum_entries(member, count) == NOT_YET)
        return NOT_YET;
    uint32_t sum = meeting->list.entries.items[count - 1].arrival + 1;
    depend_on(member->replay, member->location, sum, 0);
    note_cause(member, member->operation->kind, arrival_of(member, sum));
    if (count == member->group->row.size)
        note_met(member, arrival_of(member, sum)->time);
    return DONE;
}

Progress await_meeting(Replay *replay, Location *location, const Operation *operation)
{
    const Call *call = current_call(location);
    Meeting *meeting = &replay->meetings.items[operation->target];
    bool blocks = operation->flags & IS_BLOCKING;
    const Member member = {
        .replay = replay,
        .location = location,
        .operation = operation,
        .meeting = meeting,
        .group = &replay->groups.items[meeting->group],
        .begin = blocks ? call->enter + operation->lag : call->enter,
        .end = blocks ? call->leave - operation->tail : call->leave,
    };
    location->is_for_files |= !blocks && operation->flags & MOVES_FILE_DATA;
    /* A collective that moves nothing need not wait for anybody. */
    bool moves_bytes = operation->flags & (SENDS_BYTES | RECEIVES_BYTES);
    bool is_root = operation->flags & IS_ROOT;
    switch (meeting->pattern) {
    case PATTERN_BARRIER:
        return await_everybody(&member);
    case PATTERN_ALL_TO_ALL:
        return moves_bytes ? await_everybody(&member) : await_holder(&member);
    case PATTERN_BROADCAST:
        return !is_root && operation->flags & RECEIVES_BYTES ? await_root(&member) : await_holder(&member);
    case PATTERN_REDUCE:
        return is_root && moves_bytes ? await_senders(&member) : await_holder(&member);
    case PATTERN_FORK:
        if (!is_root)
            return await_root(&member);
        note_met(&member, call->enter);
        return DONE;
    case PATTERN_SCAN:
        return moves_bytes ? await_lower_ranks(&member) : DONE;
    default:
        return await_earlier_members(&member);
    }
}
