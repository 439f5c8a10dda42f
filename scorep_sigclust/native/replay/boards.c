/* Boards, and the rolls of arrivals that they and meetings keep. stream.h says what a board is. */
#include <stdlib.h>

#include "replay/replay.h"

enum { FEWEST_TO_DROP = 16 };
/* A message has stalled if so many times more of its call passes before its partner returns to MPI than after. With
 * less, it may as well have moved on its own, and the partner has returned meanwhile by chance. */
enum { STALL_RATIO = 4 };

uint32_t add_entry(Replay *replay, Roll *roll, const Arrival *posting, uint32_t turn, bool sends)
{
    uint32_t arrival = new_pair(replay);
    copy_posting(&replay->arrivals.items[arrival], posting);
    hold_arrival(replay, arrival, 1);
    *APPEND(roll->entries) = (Entry){posting->time, posting->location, turn, arrival, sends};
    roll->is_sorted = false;
    return arrival;
}

static int compare_turns(const void *one, const void *other)
{
    const Entry *first = one, *second = other;
    return (first->turn > second->turn) - (first->turn < second->turn);
}

static int compare_times(const void *one, const void *other)
{
    const Entry *first = one, *second = other;
    if (first->time != second->time)
        return first->time < second->time ? -1 : 1;
    if (first->location != second->location)
        return first->location < second->location ? -1 : 1;
    return compare_turns(one, other);
}

void sort_entries(Roll *roll, size_t first, bool by_turn)
{
    if (!roll->is_sorted && roll->entries.count > first + 1)
        qsort(roll->entries.items + first, roll->entries.count - first, sizeof(Entry),
              by_turn ? compare_turns : compare_times);
    roll->is_sorted = true;
}

size_t entries_until(const Roll *roll, uint64_t time)
{
    size_t low = 0, high = roll->entries.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (roll->entries.items[middle].time <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint32_t find_board(Replay *replay, uint64_t first, uint64_t second)
{
    uint32_t board = map_get(&replay->board_index, first, second);
    if (board == NONE) {
        board = (uint32_t)replay->boards.count;
        APPEND(replay->boards);
        map_set(&replay->board_index, first, second, board);
    }
    return board;
}

/* Of the entries before every unfinished call's Leave, only the latest can still be needed. */
static void drop_old_entries(Replay *replay, Board *board)
{
    Roll *roll = &board->roll;
    sort_entries(roll, 0, false);
    size_t dropped = beyond(entries_until(roll, beyond(replay->earliest, 1)), 1);
    for (size_t i = 0; i < dropped; i++)
        release_arrival(replay, roll->entries.items[i].arrival);
    roll->entries.count -= dropped;
    memmove(roll->entries.items, roll->entries.items + dropped, roll->entries.count * sizeof(Entry));
    board->kept = roll->entries.count;
}

uint32_t announce(Replay *replay, uint32_t number, const Arrival *posting, uint32_t turn)
{
    Board *board = &replay->boards.items[number];
    if (board->roll.entries.count >= 2 * board->kept + FEWEST_TO_DROP)
        drop_old_entries(replay, board);
    return add_entry(replay, &board->roll, posting, turn, true);
}

/* A board is named by its type, a window, and two ranks. */
static void use_board(Replay *replay, Location *location, const Envelope *envelope, const Arrival *posting,
                      uint32_t from, uint32_t to, uint32_t audience)
{
    uint64_t first = (uint64_t)envelope->tag << 32 | envelope->id, second = (uint64_t)from << 32 | to;
    uint32_t board = find_board(replay, first, second);
    Operation operation = {.arrival = NONE, .audience = audience, .target = board, .kind = envelope->kind};
    if (envelope->type == ROUTE_HEED) {
        operation.action = AWAIT_BOARD;
        operation.flags = COMPLETES | envelope->flags;
        operation.style = envelope->tag == BOARD_EXCLUSIVE || envelope->tag == BOARD_SHARED ? STYLE_WINDOW_LOCK : 0;
    } else {
        uint32_t turn = location->announcements++;
        operation.flags = POSTS;
        operation.arrival = announce(replay, board, posting, turn);
        hold_arrival(replay, operation.arrival, 1);
        Letter letter = {first, second, operation.arrival, .detail = turn, .type = MAIL_ANNOUNCEMENT};
        send_letter(replay, audience, letter, posting, sizeof *posting);
    }
    *APPEND(location->operations) = operation;
}

static void use_partners_boards(Replay *replay, Location *location, const Envelope *envelope, const Arrival *posting)
{
    uint32_t number = find_group(replay, SPACE_PARTNERS, envelope->peer, 0, 0), own = location->row.rank;
    if (number == NONE) {
        *APPEND(location->operations) = (Operation){.arrival = NONE, .action = NOTE_UNFOLLOWED, .flags = COMPLETES};
        return;
    }
    const GroupRow *partners = &replay->groups.items[number].row;
    for (uint32_t i = 0; i < partners->size; i++) {
        uint32_t partner = replay->members.items[partners->first_member + i], block = block_of_rank(replay, partner);
        if (envelope->type == ROUTE_ANNOUNCE)
            use_board(replay, location, envelope, posting, own, partner, block == replay->plan.block ? NONE : block);
        else if (replay->gaps.items[partner].is_silent)
            *APPEND(location->operations) = (Operation){.arrival = NONE, .action = NOTE_UNFOLLOWED, .flags = COMPLETES};
        else
            use_board(replay, location, envelope, posting, partner, own, NONE);
    }
}

static void use_pairs_board(Replay *replay, Location *location, const Envelope *envelope, const Arrival *posting)
{
    uint32_t own = location->row.rank, partner = envelope->peer;
    if (partner >= replay->gaps.count || partner == own)
        return;
    uint32_t block = block_of_rank(replay, partner);
    if (envelope->type == ROUTE_ANNOUNCE)
        use_board(replay, location, envelope, posting, own, partner, block == replay->plan.block ? NONE : block);
    else
        use_board(replay, location, envelope, posting, partner, own, NONE);
}

void post_board(Replay *replay, Location *location, const KnownEnvelope *known, const Arrival *posting)
{
    const Envelope *envelope = &known->envelope;
    if (envelope->tag == BOARD_POSTED || envelope->tag == BOARD_COMPLETED) {
        use_partners_boards(replay, location, envelope, posting);
    } else if (envelope->tag == BOARD_RETURNED) {
        use_pairs_board(replay, location, envelope, posting);
    } else if (envelope->tag == BOARD_EXCLUSIVE || envelope->tag == BOARD_SHARED) {
        uint32_t lockers = find_group(replay, SPACE_LOCKERS, envelope->id, 0, 0);
        use_board(replay, location, envelope, posting, 0, envelope->peer, lockers == NONE ? NONE : AUDIENCE_OF_GROUP | lockers);
    } else {
        location->is_progress_thread |= envelope->tag == BOARD_RECEIVE_POSTED && envelope->type == ROUTE_HEED;
        use_board(replay, location, envelope, posting, 0, location->row.rank, NONE);
    }
}

static bool has_stalled_until(const Location *location, uint64_t time)
{
    const Call *call = current_call(location);
    uint64_t stalled = beyond(time, later_of(call->enter, location->ready));
    return !location->is_unfollowed && stalled / STALL_RATIO > call->leave - time;
}

/* The lanes in which a call need not wait for its board. A free network moves messages on its own. */
static uint64_t exempt_lanes(const Replay *replay, const Operation *operation)
{
    if (operation->kind == WAIT_LATE_PROGRESS)
        return replay->plan.free_lanes;
    return operation->style == STYLE_WINDOW_LOCK ? replay->plan.lockless_lanes : 0;
}

Progress await_board(Replay *replay, Location *location, const Operation *operation)
{
    const Call *call = current_call(location);
    Roll *roll = &replay->boards.items[operation->target].roll;
    sort_entries(roll, 0, false);
    size_t count = entries_until(roll, call->leave);
    /* Its next call may have announced something at the very tick at which this one ended. */
    for (; count && roll->entries.items[count - 1].time == call->leave; count--)
        if (roll->entries.items[count - 1].location != location->number)
            break;
    if (!count || roll->entries.items[count - 1].location == location->number)
        return DONE;
    uint32_t latest = roll->entries.items[count - 1].arrival;
    uint64_t time = roll->entries.items[count - 1].time;
    /* As in collectives.c, a call that need not block was held up only if it spent most of its time before. */
    if (operation->flags & NEED_NOT_BLOCK && beyond(time, call->enter) <= call->leave - time)
        return DONE;
    if (operation->kind == WAIT_LATE_PROGRESS && !has_stalled_until(location, time))
        return DONE;
    if (!has_lanes_or_sleep(replay, location, latest))
        return NOT_YET;
    depend_on(replay, location, latest, exempt_lanes(replay, operation));
    if (time > call->enter)
        note_awaited(location, FOR_OTHERS, operation->kind, &replay->arrivals.items[latest]);
    return DONE;
}
