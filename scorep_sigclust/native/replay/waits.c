/* Logs each wait, with the time at which the waiter and its cause were last in step.
 *
 * Two locations are in step when one has waited for the other, and all members of a group when they have met. */
#include "replay/replay.h"

enum { PAIRS_PER_LOCATION = 4 }; /* so many new pairs may gather before old ones are looked for */
enum { MOST_POLLING_PATHS = 4 }; /* the call paths of one run of polls that get a wait */

/* The words of a logged wait. Most are differences, so that they are small. */
enum {
    LOG_NODE_AND_KIND, LOG_START, LOG_LENGTH, LOG_NOT_WAITED, LOG_OUTSIDE, LOG_ENTER, LOG_CAUSE_ENTER, LOG_SINCE,
    LOG_ORDER, LOG_CAUSE, WAIT_WORDS,
};

ALWAYS_INLINE bool is_in_group(const Replay *replay, uint32_t number, const Awaited *cause)
{
    const Group *group = &replay->groups.items[number];
    return find_member(replay, group, group->row.space == SPACE_TEAM ? cause->location : cause->rank) != NONE;
}

/* Returns when a location and the cause of its wait were last in step: as a pair, in a group, or with all ranks. */
static uint64_t last_in_step(const Replay *replay, const Location *location, const Awaited *cause)
{
    uint64_t since = location->with_all;
    uint32_t pair = map_get(&replay->pair_index, earlier_of(location->number, cause->location),
                            later_of(location->number, cause->location));
    if (pair != NONE)
        since = later_of(since, replay->pair_points.items[pair]);
    for (uint32_t i = 0; i < location->group_points && location->with_groups[i].time > since; i++)
        if (is_in_group(replay, location->with_groups[i].group, cause))
            return location->with_groups[i].time;
    return since;
}

void note_in_step(Replay *replay, uint32_t one, uint32_t other, uint64_t time)
{
    uint32_t pair = map_get(&replay->pair_index, earlier_of(one, other), later_of(one, other));
    if (pair == NONE) {
        pair = (uint32_t)replay->pair_points.count;
        *APPEND(replay->pair_points) = 0;
        map_set(&replay->pair_index, earlier_of(one, other), later_of(one, other), pair);
    }
    replay->pair_points.items[pair] = later_of(replay->pair_points.items[pair], time);
}

/* Notes that a waiter and its cause are now in step, in the blocks of both. */
static void join_pair(Replay *replay, const Location *location, const Call *call, const Awaited *cause)
{
    uint64_t time = earlier_of(later_of(cause->time, cause->leave), call->leave);
    note_in_step(replay, location->number, cause->location, time);
    if (!own_location(replay, cause->location)) {
        Letter letter = {.first = time, .ticket = location->number, .detail = cause->location, .type = MAIL_IN_STEP};
        send_letter(replay, block_of_location(replay, cause->location), letter, NULL, 0);
    }
}

/* Forgets the pairs that were last in step before every location of the block was in step with all ranks. */
static void forget_old_pairs(Replay *replay)
{
    uint64_t oldest = NEVER;
    for (size_t i = 0; i < replay->locations.count; i++)
        if (replay->locations.items[i].row.stream.operations)
            oldest = earlier_of(oldest, replay->locations.items[i].with_all);
    Map *index = &replay->pair_index;
    Words *kept = &replay->spare_words;
    kept->count = 0;
    for (const MapEntry *entry = index->entries; entry < index->entries + index->capacity; entry++) {
        if (entry->used && replay->pair_points.items[entry->value] > oldest) {
            *APPEND(*kept) = entry->first << 32 | entry->second;
            *APPEND(*kept) = replay->pair_points.items[entry->value];
        }
    }
    map_clear(index);
    replay->pair_points.count = 0;
    for (size_t i = 0; i < kept->count; i += 2)
        note_in_step(replay, (uint32_t)(kept->items[i] >> 32), (uint32_t)kept->items[i], kept->items[i + 1]);
    replay->kept_pairs = replay->pair_points.count;
}

/* Notes that a location is now in step with a group, and moves that group to the front of its recent ones. */
static void join_group(Replay *replay, Location *location, GroupPoint point)
{
    const GroupRow *group = &replay->groups.items[point.group].row;
    if (group->space != SPACE_TEAM && group->size == replay->gaps.count) {
        location->with_all = point.time;
        location->group_points = 0;
        if (replay->pair_points.count > 2 * replay->kept_pairs + PAIRS_PER_LOCATION * replay->locations.count)
            forget_old_pairs(replay);
        return;
    }
    uint32_t old = 0;
    while (old < location->group_points && old < RECENT_GROUPS - 1 && location->with_groups[old].group != point.group)
        old++;
    location->group_points += old == location->group_points;
    memmove(location->with_groups + 1, location->with_groups, old * sizeof(GroupPoint));
    location->with_groups[0] = point;
}

/* The log */

/* Adds ticks to the sum for a location, node and kind. Returns the part of them that lies in the analysed time. */
static uint64_t add_to_cell(Replay *replay, const Location *location, uint32_t node, WaitKind kind, uint64_t start,
                            uint64_t end, uint64_t ticks)
{
    uint64_t inside = replay->nodes.items[node].inside ? ticks_in_window(location, start, end) : 0;
    if (inside && ticks != end - start)
        inside = inside == end - start ? ticks : (uint64_t)((double)ticks * (double)inside / (double)(end - start));
    if (!ticks)
        return 0;
    uint64_t key = (uint64_t)kind << 32 | node;
    uint32_t place = map_get(&replay->wait_cell_index, location->number, key);
    if (UNLIKELY(place == NONE)) {
        place = (uint32_t)replay->wait_cells.count;
        *APPEND(replay->wait_cells) = (WaitCell){location->number, node, kind};
        map_set(&replay->wait_cell_index, location->number, key, place);
    }
    replay->wait_cells.items[place].whole += (double)ticks;
    replay->wait_cells.items[place].inside += (double)inside;
    return earlier_of(inside, ticks);
}

static void write_log(Replay *replay, Location *location)
{
    tape_write_chunk(&replay->log_file, &location->log_tape.index, location->chunk_start, location->log_words.items,
                     location->log_words.count);
    location->log_words.count = 0;
}

/* Gives a wait its order, adds it to its cell, and appends it to the location's log. */
static void log_wait(Replay *replay, Location *location, const Awaited *cause, Wait wait)
{
    location->order = later_of(later_of(location->order, cause->order) + 1, wait.end);
    wait.inside = add_to_cell(replay, location, wait.node, wait.kind, wait.start, wait.end, wait.ticks);
    if (!location->log_words.count) {
        location->chunk_start = wait.start;
        location->last_start = wait.start;
    }
    RESERVE(location->log_words, location->log_words.count + WAIT_WORDS);
    const uint64_t words[WAIT_WORDS] = {
        [LOG_NODE_AND_KIND] = (uint64_t)wait.node << WAIT_KIND_BITS | wait.kind,
        [LOG_START] = wait.start - location->last_start,
        [LOG_LENGTH] = wait.end - wait.start,
        [LOG_NOT_WAITED] = wait.end - wait.start - wait.ticks,
        [LOG_OUTSIDE] = wait.ticks - wait.inside,
        [LOG_ENTER] = wait.start - wait.enter,
        [LOG_CAUSE_ENTER] = word_of_signed((int64_t)(wait.end - (cause->time - cause->lag))),
        [LOG_SINCE] = word_of_signed((int64_t)(wait.start - last_in_step(replay, location, cause))),
        [LOG_ORDER] = location->order - wait.end,
        [LOG_CAUSE] = word_of_signed((int64_t)cause->location - location->number),
    };
    memcpy(location->log_words.items + location->log_words.count, words, sizeof words);
    location->log_words.count += WAIT_WORDS;
    location->last_start = wait.start;
    location->waits++;
    bool is_chunk_full = !(location->waits & (replay->plan.log_rows - 1));
    if (is_chunk_full)
        write_log(replay, location);
}

void decode_waits(const Words *words, uint64_t start, uint32_t waiter, Waits *waits)
{
    waits->count = words->count / WAIT_WORDS;
    RESERVE_EXACTLY(*waits, waits->count);
    const uint64_t *word = words->items;
    for (Wait *wait = waits->items; wait < waits->items + waits->count; wait++, word += WAIT_WORDS) {
        start += word[LOG_START];
        uint64_t end = start + word[LOG_LENGTH];
        uint64_t ticks = word[LOG_LENGTH] - word[LOG_NOT_WAITED];
        *wait = (Wait){
            .start = start,
            .end = end,
            .ticks = ticks,
            .inside = ticks - word[LOG_OUTSIDE],
            .enter = start - word[LOG_ENTER],
            .cause_enter = end - (uint64_t)signed_of_word(word[LOG_CAUSE_ENTER]),
            .since = start - (uint64_t)signed_of_word(word[LOG_SINCE]),
            .order = end + word[LOG_ORDER],
            .node = (uint32_t)(word[LOG_NODE_AND_KIND] >> WAIT_KIND_BITS),
            .cause = waiter + (uint32_t)signed_of_word(word[LOG_CAUSE]),
            .kind = low_bits(word[LOG_NODE_AND_KIND], WAIT_KIND_BITS),
        };
    }
}

void finish_logs(Replay *replay)
{
    for (size_t i = 0; i < replay->locations.count; i++) {
        Location *location = &replay->locations.items[i];
        write_log(replay, location);
        size_t chunks = location->log_tape.index.count;
        TapePlace place = tape_finish(&replay->log_file, &location->log_tape.index);
        *APPEND(replay->logs) = (LogRow){.place = place, .waits = location->waits};
        location->log_tape.index.count = chunks; /* the backward replay reads them next */
        location->log_tape.file = replay->log_number;
    }
    tape_file_flush(&replay->log_file);
}

/* Polls */

/* Adds up the time until `end` in polling calls and in sleeps between them, as a wait per call path, and returns how
 * many. In the rest of that time the program may have worked. */
static size_t tally_polls(Replay *replay, Location *location, uint64_t end, Wait waits[MOST_POLLING_PATHS])
{
    uint64_t start = location->polls.polls_enter;
    uint64_t time = start;
    size_t count = 0;
    SpentCursor cursor = seek_spent(replay, location, start);
    for (; time < end && has_spent_row(replay, location, &cursor); cursor.row += SPENT_WORDS) {
        uint32_t node = spent_node(cursor.row);
        uint64_t ticks = beyond(earlier_of(cursor.row[SPENT_END], end), time);
        time += ticks;
        Style style = node == NONE ? STYLE_NONE : replay->nodes.items[node].style;
        if (!ticks || !(is_polling_style(style) || style == STYLE_SLEEP))
            continue;
        size_t place = 0;
        while (place < count && waits[place].node != node)
            place++;
        if (place == count && count < MOST_POLLING_PATHS) {
            WaitKind kind = style == STYLE_SLEEP ? WAIT_SLEEP : WAIT_POLLING;
            waits[place] = (Wait){.start = start, .end = end, .enter = start, .node = node, .kind = kind};
            count++;
        }
        if (place < count)
            waits[place].ticks += ticks;
    }
    return count;
}

/* Logs the polls before a call as waits for the partner that ended them. */
static Polled log_polls(Replay *replay, Location *location, const Call *call)
{
    const Awaited *cause = &location->awaited[FOR_POLLS];
    Wait waits[MOST_POLLING_PATHS];
    Polled polled = {0, 0};
    size_t count = tally_polls(replay, location, cause->time, waits);
    for (size_t i = 0; i < count; i++) {
        if (waits[i].kind == WAIT_SLEEP) {
            polled.slept += waits[i].ticks;
        } else {
            polled.polled += waits[i].ticks;
            waits[i].kind = cause->kind;
        }
        if (replay->plan.log_rows)
            log_wait(replay, location, cause, waits[i]);
    }
    /* The rest of the wait was inside the call itself. */
    polled.polled = beyond(polled.polled, beyond(cause->time, call->enter));
    return polled;
}

/* Counts polls that have led to a partner whom the replay does not know. */
static void note_unfollowed_polls(Replay *replay, Location *location, const Call *call)
{
    Wait waits[MOST_POLLING_PATHS];
    size_t count = tally_polls(replay, location, call->enter, waits);
    for (size_t i = 0; i < count; i++)
        if (waits[i].kind != WAIT_SLEEP)
            add_to_cell(replay, location, waits[i].node, TIME_UNFOLLOWED, waits[i].start, waits[i].end, waits[i].ticks);
}

/* Logs a wait for each reason that adds time to those before it. Returns the time until which the call has waited. */
static uint64_t log_reasons(Replay *replay, Location *location, const Call *call)
{
    /* By Scalasca's rule, a call with a late sender has no late receiver. */
    if (location->reasons & 1u << FOR_SENDER && replay->nodes.items[call->node].style != STYLE_SENDRECV)
        location->reasons &= ~(1u << FOR_RECEIVER);
    uint64_t start = location->begin;
    if (location->reasons & 1u << FOR_POLLS)
        start = later_of(start, location->awaited[FOR_POLLS].time);
    for (Reason reason = FOR_SENDER; reason < REASON_COUNT; reason++) {
        const Awaited *cause = &location->awaited[reason];
        uint64_t end = earlier_of(cause->time, location->end);
        if (!(location->reasons & 1u << reason) || end <= start + location->task_ticks) {
            location->reasons &= ~(1u << reason);
            continue;
        }
        uint64_t ticks = cause->kind == WAIT_UNCOUNTED ? 0 : end - start - location->task_ticks;
        Wait wait = {start, end, ticks, .enter = call->enter, .node = call->node, .kind = cause->kind};
        log_wait(replay, location, cause, wait);
        start = end;
    }
    return start;
}

Polled log_call(Replay *replay, Location *location, const Call *call)
{
    Polled polled = {0, 0};
    if (UNLIKELY(location->reasons & 1u << FOR_POLLS))
        polled = log_polls(replay, location, call);
    if (!replay->plan.log_rows)
        return polled;

    uint64_t waited_until = log_reasons(replay, location, call);
    bool is_mpi = is_mpi_style(replay->nodes.items[call->node].style);
    if (UNLIKELY(location->is_unfollowed || location->is_for_files) && is_mpi && waited_until < call->leave)
        add_to_cell(replay, location, call->node, location->is_unfollowed ? TIME_UNFOLLOWED : TIME_FOR_FILES,
                    waited_until, call->leave, call->leave - waited_until);
    if (UNLIKELY(location->polls.action == NOTE_POLLS) && !(location->reasons & 1u << FOR_POLLS)
        && (location->is_unfollowed || (location->polls.style == STYLE_PROBE && !location->has_probed)))
        note_unfollowed_polls(replay, location, call);

    /* This comes last, since each wait above had to see who was in step before this call. */
    bool has_met = location->met.group != NONE;
    for (Reason reason = 0; reason < (has_met ? FOR_OTHERS : REASON_COUNT); reason++)
        if (location->reasons & 1u << reason)
            join_pair(replay, location, call, &location->awaited[reason]);
    if (has_met)
        join_group(replay, location, location->met);
    return polled;
}
