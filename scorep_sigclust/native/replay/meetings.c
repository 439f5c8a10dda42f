/* Groups, and the posting of their meetings: a group's n-th collective on each member is one meeting.
 *
 * Most patterns need only the last member, the last sender and the root. A block then tells the others one summary,
 * when all its own members have come. For the remaining patterns, every block keeps every arrival. */
#include "replay/replay.h"

enum { SPACE_BITS = 8 };

/* Returns what names a group beside its id. Teams belong to a rank, and other groups begin anew after each pause. */
ALWAYS_INLINE uint64_t group_key(Space space, uint32_t pauses, uint32_t rank)
{
    uint64_t detail = 0;
    if (space == SPACE_TEAM)
        detail = rank;
    else if (space < SPACE_TEAM)
        detail = pauses;
    return detail << SPACE_BITS | space;
}

uint32_t find_group(const Replay *replay, Space space, uint32_t id, uint32_t pauses, uint32_t rank)
{
    return map_get(&replay->group_index, group_key(space, pauses, rank), id);
}

/* Returns the place in `members` of the group's first member that is not below this one. */
static uint32_t first_member_from(const Replay *replay, const GroupRow *group, uint32_t member)
{
    uint32_t low = group->first_member;
    uint32_t high = low + group->size;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (replay->members.items[middle] < member)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint32_t find_member(const Replay *replay, const Group *group, uint32_t member)
{
    uint32_t place = first_member_from(replay, &group->row, member);
    return place < group->row.first_member + group->row.size && replay->members.items[place] == member ? place : NONE;
}

/* Counts a group's members in this block, and lists the other blocks that have any. */
static void find_blocks(Replay *replay, Group *group)
{
    uint32_t end = group->row.first_member + group->row.size;
    for (uint32_t place = group->row.first_member; place < end;) {
        uint32_t block = block_of_rank(replay, replay->members.items[place]);
        uint32_t next = first_member_from(replay, &group->row, replay->blocks.items[block + 1].first_rank);
        if (next <= place)
            damage("the groups of a replay are inconsistent");
        if (block == replay->plan.block) {
            group->own_members = next - place;
        } else {
            *APPEND(replay->group_blocks) = block;
            group->block_count++;
        }
        place = next;
    }
}

void add_groups(Replay *replay, const GroupRow *rows, size_t count)
{
    for (const GroupRow *row = rows; row < rows + count; row++) {
        if ((uint64_t)row->first_member + row->size > replay->members.count)
            damage("the groups of a replay are inconsistent");
        map_set(&replay->group_index, group_key(row->space, row->pauses, row->team_rank), row->id,
                (uint32_t)replay->groups.count);
        Group *group = APPEND(replay->groups);
        *group = (Group){*row, .first_block = (uint32_t)replay->group_blocks.count};
        if (row->space == SPACE_TEAM)
            group->own_members = row->size;
        else
            find_blocks(replay, group);
    }
}

void resolve_meeting(Replay *replay, const Location *location, KnownEnvelope *known)
{
    Envelope *envelope = &known->envelope;
    uint32_t number = find_group(replay, envelope->tag, envelope->id, envelope->pauses, location->row.rank);
    if (number == NONE)
        return;
    const Group *group = &replay->groups.items[number];
    uint32_t member = envelope->tag == SPACE_TEAM ? location->number : location->row.rank;
    uint32_t place = find_member(replay, group, member);
    if (place == NONE)
        return;
    known->target = number;
    known->audience = group->block_count ? AUDIENCE_OF_GROUP | number : NONE;
    known->place = replay->places.items[place];
    known->is_doubtful = group->row.flags & GROUP_DOUBTFUL;
    known->counter = map_get(&replay->counter_index, number, member);
    if (known->counter == NONE) {
        known->counter = (uint32_t)replay->counters.count;
        *APPEND(replay->counters) = 0;
        map_set(&replay->counter_index, number, member, known->counter);
    }
    if (group->row.flags & GROUP_TWO_SIDED && envelope->tag == SPACE_COMMUNICATOR) {
        envelope->pattern = PATTERN_INFERRED;
        envelope->kind = WAIT_MEETING;
    }
}

/* Meetings */

ALWAYS_INLINE bool keeps_every_arrival(Pattern pattern)
{
    return pattern >= PATTERN_SCAN;
}

/* Finds or adds a meeting. Its key has its number in the group and its pattern, so members that disagree on the
 * pattern never meet. */
static uint32_t find_meeting(Replay *replay, uint32_t group, uint64_t key)
{
    uint32_t number = map_get(&replay->meeting_index, group, key);
    if (number != NONE)
        return number;
    uint32_t summary = new_pair(replay);
    hold_arrival(replay, summary, 1);
    replay->arrivals.items[summary].order = 0;
    memset(lanes_of(replay, summary), 0, SUMMARY_SIZE * replay->plan.lanes * sizeof(double));
    if (replay->free_meeting != NONE) {
        number = replay->free_meeting;
        replay->free_meeting = replay->meetings.items[number].next;
    } else {
        number = (uint32_t)replay->meetings.count;
        APPEND(replay->meetings);
    }
    Meeting *meeting = &replay->meetings.items[number];
    *meeting = (Meeting){key, NEVER, group, .summary = summary, .users = replay->groups.items[group].own_members,
                         .list = meeting->list, .pattern = low_bits(key, PATTERN_BITS)};
    map_set(&replay->meeting_index, group, key, number);
    return number;
}

/* Frees a meeting that this block has finished. It must stay until all other blocks have sent their letters about
 * it, or those would begin it anew. */
static void drop_meeting_if_over(Replay *replay, uint32_t number)
{
    Meeting *meeting = &replay->meetings.items[number];
    const Group *group = &replay->groups.items[meeting->group];
    bool has_all = (keeps_every_arrival(meeting->pattern) ? meeting->arrived : meeting->timed) == group->row.size;
    if (meeting->users || meeting->own_timed < group->own_members || !has_all)
        return;
    for (size_t i = 0; i < meeting->list.entries.count; i++)
        release_arrival(replay, meeting->list.entries.items[i].arrival);
    meeting->list.entries.count = 0;
    release_arrival(replay, meeting->summary);
    map_remove(&replay->meeting_index, meeting->group, meeting->key);
    meeting->next = replay->free_meeting;
    replay->free_meeting = number;
}

void release_meeting(Replay *replay, uint32_t number)
{
    Meeting *meeting = &replay->meetings.items[number];
    meeting->users--;
    if (!meeting->users)
        drop_meeting_if_over(replay, number);
}

/* Keeps the later of two arrivals. Of equally late ones, it keeps the lowest location. */
ALWAYS_INLINE void keep_later(Arrival *kept, const Arrival *arrival)
{
    if (arrival->location == NONE)
        return;
    if (kept->location == NONE || arrival->time > kept->time
        || (arrival->time == kept->time && arrival->location < kept->location))
        copy_posting(kept, arrival);
}

ALWAYS_INLINE Letter letter_about(const Replay *replay, const Meeting *meeting, MailType type)
{
    const GroupRow *group = &replay->groups.items[meeting->group].row;
    /* Blocks number their groups differently, as each knows only its own teams. */
    return (Letter){.first = group_key(group->space, group->pauses, 0) << 32 | group->id, .second = meeting->key,
                    .type = type};
}

/* The content of a MAIL_SUMMARY. */
typedef struct {
    Arrival last, last_sender;
    uint64_t first_end;
} Summary;

/* Adds an arrival to the summary. Once all of this block's members have come, tells the other blocks. */
static void post_in_summary(Replay *replay, Meeting *meeting, const Arrival *posting, const Operation *operation)
{
    Arrival *summary = &replay->arrivals.items[meeting->summary];
    keep_later(&summary[LAST_MEMBER], posting);
    if (operation->flags & SENDS_BYTES)
        keep_later(&summary[LAST_SENDER], posting);
    if (operation->flags & IS_BLOCKING)
        meeting->first_end = earlier_of(meeting->first_end, posting->leave - operation->tail);
    if (operation->audience != NONE && meeting->own_arrived == replay->groups.items[meeting->group].own_members) {
        Summary content = {summary[LAST_MEMBER], summary[LAST_SENDER], meeting->first_end};
        Letter letter = letter_about(replay, meeting, MAIL_SUMMARY);
        letter.detail = meeting->own_arrived;
        send_letter(replay, operation->audience, letter, &content, sizeof content);
    }
}

/* Adds an arrival to the meeting's list, and tells the other blocks. */
static void post_in_list(Replay *replay, Meeting *meeting, const Arrival *posting, Operation *operation)
{
    bool sends = operation->flags & SENDS_BYTES;
    operation->arrival = add_entry(replay, &meeting->list, posting, operation->place, sends);
    hold_arrival(replay, operation->arrival, 1);
    Letter letter = letter_about(replay, meeting, MAIL_ENTRY);
    letter.ticket = operation->arrival;
    letter.detail = operation->place;
    letter.flag = sends;
    send_letter(replay, operation->audience, letter, posting, sizeof *posting);
}

void post_meeting(Replay *replay, const KnownEnvelope *known, const Arrival *call, Operation *operation)
{
    operation->action = known->envelope.flags & MOVES_FILE_DATA ? NOTE_FOR_FILES : AWAIT_NOTHING;
    if (known->target == NONE) /* it is alone in its group */
        return;
    replay->totals.operations += known->envelope.pattern != PATTERN_FORK;
    uint64_t number = replay->counters.items[known->counter]++;
    if (number >= replay->groups.items[known->target].row.meetings) {
        replay->totals.unmatched += known->envelope.pattern != PATTERN_FORK;
        operation->action = NOTE_UNFOLLOWED;
        return;
    }
    operation->action = AWAIT_MEETING;
    uint64_t key = number << PATTERN_BITS | known->envelope.pattern;
    operation->target = find_meeting(replay, known->target, key);
    operation->audience = known->audience;
    operation->kind = known->envelope.kind;
    operation->flags |= known->envelope.flags;
    operation->place = known->place;

    Arrival posting = *call;
    posting.lag = operation->lag;
    posting.time += operation->lag;
    Meeting *meeting = &replay->meetings.items[operation->target];
    meeting->arrived++;
    meeting->own_arrived++;
    if (keeps_every_arrival(meeting->pattern) || operation->flags & IS_ROOT)
        post_in_list(replay, meeting, &posting, operation);
    if (!keeps_every_arrival(meeting->pattern))
        post_in_summary(replay, meeting, &posting, operation);
}

/* Counts members that have their lanes. Once all have, wakes those who wait for the summary. */
static void count_timed(Replay *replay, Meeting *meeting, uint32_t members, uint64_t order)
{
    Arrival *summary = &replay->arrivals.items[meeting->summary];
    summary[LAST_MEMBER].order = later_of(summary[LAST_MEMBER].order, order);
    summary[LAST_SENDER].order = summary[LAST_MEMBER].order;
    meeting->timed += members;
    if (meeting->timed == replay->groups.items[meeting->group].row.size)
        wake_sleepers_of(replay, summary);
}

void time_meeting(Replay *replay, const Location *location, const Operation *operation)
{
    Meeting *meeting = &replay->meetings.items[operation->target];
    meeting->own_timed++;
    if (!keeps_every_arrival(meeting->pattern)) {
        uint32_t count = replay->plan.lanes;
        double *lanes = lanes_of(replay, meeting->summary);
        double time = (double)(current_call(location)->enter + operation->lag);
        const double *delays = delays_of(replay, location);
        unsigned last_sort = operation->flags & SENDS_BYTES ? LAST_SENDER : LAST_MEMBER;
        for (unsigned sort = LAST_MEMBER; sort <= last_sort; sort++)
            for (uint32_t lane = 0; lane < count; lane++)
                if (time + delays[lane] > lanes[sort * count + lane])
                    lanes[sort * count + lane] = time + delays[lane];
        count_timed(replay, meeting, 1, location->order);
        if (operation->audience != NONE && meeting->own_timed == replay->groups.items[meeting->group].own_members) {
            /* The letter has the order, and then the lanes of both arrivals. */
            uint64_t content[1 + SUMMARY_SIZE * MOST_LANES] = {replay->arrivals.items[meeting->summary].order};
            memcpy(content + 1, lanes, SUMMARY_SIZE * count * sizeof *lanes);
            Letter letter = letter_about(replay, meeting, MAIL_SUMMARY_LANES);
            letter.detail = meeting->own_timed;
            send_letter(replay, operation->audience, letter, content, (1 + SUMMARY_SIZE * count) * sizeof *content);
        }
    }
    drop_meeting_if_over(replay, operation->target);
}

static void deliver_entry(Replay *replay, Meeting *meeting, const Letter *letter, const uint8_t *content)
{
    Arrival posting;
    memcpy(&posting, content, sizeof posting);
    uint32_t arrival = add_entry(replay, &meeting->list, &posting, letter->detail, letter->flag);
    hold_arrival(replay, arrival, 1); /* until its lanes have come */
    map_set(&replay->tickets, letter->block, letter->ticket, arrival);
    meeting->arrived += keeps_every_arrival(meeting->pattern); /* otherwise its block's summary counts it */
}

static void deliver_summary(Replay *replay, Meeting *meeting, const Letter *letter, const uint8_t *content)
{
    Summary summary;
    memcpy(&summary, content, sizeof summary);
    keep_later(&replay->arrivals.items[meeting->summary + LAST_MEMBER], &summary.last);
    keep_later(&replay->arrivals.items[meeting->summary + LAST_SENDER], &summary.last_sender);
    meeting->first_end = earlier_of(meeting->first_end, summary.first_end);
    meeting->arrived += letter->detail;
}

static void deliver_summary_lanes(Replay *replay, Meeting *meeting, const Letter *letter, const uint8_t *content)
{
    uint32_t count = SUMMARY_SIZE * replay->plan.lanes;
    uint64_t words[1 + SUMMARY_SIZE * MOST_LANES];
    memcpy(words, content, (1 + count) * sizeof *words);
    uint64_t order = words[0];
    double *lanes = lanes_of(replay, meeting->summary);
    for (uint32_t lane = 0; lane < count; lane++) {
        double time = double_of_bits(words[1 + lane]);
        if (time > lanes[lane])
            lanes[lane] = time;
    }
    count_timed(replay, meeting, letter->detail, order);
}

void deliver_to_meeting(Replay *replay, const Letter *letter, const uint8_t *content)
{
    uint32_t group = map_get(&replay->group_index, letter->first >> 32, (uint32_t)letter->first);
    if (group == NONE)
        damage("a block of the replay has sent mail about an unknown group");
    uint32_t number = find_meeting(replay, group, letter->second);
    Meeting *meeting = &replay->meetings.items[number];
    if (letter->type == MAIL_ENTRY)
        deliver_entry(replay, meeting, letter, content);
    else if (letter->type == MAIL_SUMMARY)
        deliver_summary(replay, meeting, letter, content);
    else
        deliver_summary_lanes(replay, meeting, letter, content);
    drop_meeting_if_over(replay, number);
}
