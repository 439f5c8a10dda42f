/* Signals, and the lists of arrivals that they and meetings keep. stream.h says what a signal is. */
#include <stdlib.h>

#include "replay/replay.h"

enum { FEWEST_TO_DROP = 16 }; /* a shorter list is not worth sorting */
/* A message has stalled if so many times more of its call passes before its partner returns to MPI than after. With
 * less, it may as well have moved on its own, and the partner has returned meanwhile by chance. */
enum { STALL_RATIO = 4 };

uint32_t add_entry(Replay *replay, EntryList *list, const Arrival *posting, uint32_t turn, bool sends)
{
    uint32_t arrival = new_pair(replay);
    copy_posting(&replay->arrivals.items[arrival], posting);
    hold_arrival(replay, arrival, 1);
    *APPEND(list->entries) = (Entry){posting->time, posting->location, turn, arrival, sends};
    list->is_sorted = false;
    return arrival;
}

static int compare_turns(const void *one, const void *other)
{
    const Entry *first = one;
    const Entry *second = other;
    return compare_words(first->turn, second->turn);
}

static int compare_times(const void *one, const void *other)
{
    const Entry *first = one;
    const Entry *second = other;
    if (first->time != second->time)
        return first->time < second->time ? -1 : 1;
    if (first->location != second->location)
        return first->location < second->location ? -1 : 1;
    return compare_turns(one, other);
}

void sort_entries(EntryList *list, size_t first, bool by_turn)
{
    if (!list->is_sorted && list->entries.count > first + 1)
        qsort(list->entries.items + first, list->entries.count - first, sizeof(Entry),
              by_turn ? compare_turns : compare_times);
    list->is_sorted = true;
}

size_t entries_until(const EntryList *list, uint64_t time)
{
    size_t low = 0;
    size_t high = list->entries.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (list->entries.items[middle].time <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint32_t find_signal(Replay *replay, uint64_t first, uint64_t second)
{
    uint32_t signal = map_get(&replay->signal_index, first, second);
    if (signal == NONE) {
        signal = (uint32_t)replay->signals.count;
        APPEND(replay->signals);
        map_set(&replay->signal_index, first, second, signal);
    }
    return signal;
}

/* Drops the entries that no call can need. Of those before every unfinished call's Leave, only the latest stays. */
static void drop_old_entries(Replay *replay, Signal *signal)
{
    EntryList *list = &signal->list;
    sort_entries(list, 0, false);
    size_t dropped = beyond(entries_until(list, beyond(replay->earliest, 1)), 1);
    for (size_t i = 0; i < dropped; i++)
        release_arrival(replay, list->entries.items[i].arrival);
    DROP_FIRST(list->entries, dropped);
    signal->kept = list->entries.count;
}

uint32_t announce(Replay *replay, uint32_t number, const Arrival *posting, uint32_t turn)
{
    Signal *signal = &replay->signals.items[number];
    if (signal->list.entries.count >= 2 * signal->kept + FEWEST_TO_DROP)
        drop_old_entries(replay, signal);
    return add_entry(replay, &signal->list, posting, turn, true);
}

/* Appends an operation that announces or awaits one signal. A signal is named by its type, a window, and two ranks. */
static void use_signal(Replay *replay, Location *location, const Envelope *envelope, const Arrival *posting,
                      uint32_t from, uint32_t to, uint32_t audience)
{
    uint64_t first = (uint64_t)envelope->tag << 32 | envelope->id;
    uint64_t second = (uint64_t)from << 32 | to;
    uint32_t signal = find_signal(replay, first, second);
    Operation operation = {.arrival = NONE, .audience = audience, .target = signal, .kind = envelope->kind};
    if (envelope->type == ROUTE_AWAIT) {
        operation.action = AWAIT_SIGNAL;
        operation.flags = COMPLETES | envelope->flags;
        operation.style = envelope->tag == SIGNAL_EXCLUSIVE || envelope->tag == SIGNAL_SHARED ? STYLE_WINDOW_LOCK : 0;
    } else {
        uint32_t turn = location->announcements++;
        operation.flags = POSTS;
        operation.arrival = announce(replay, signal, posting, turn);
        hold_arrival(replay, operation.arrival, 1);
        Letter letter = {first, second, operation.arrival, .detail = turn, .type = MAIL_ANNOUNCEMENT};
        send_letter(replay, audience, letter, posting, sizeof *posting);
    }
    *APPEND(location->operations) = operation;
}

/* Does so for each rank in a group of partners, as MPI_Win_post and its like name them. */
static void use_partners_signals(Replay *replay, Location *location, const Envelope *envelope, const Arrival *posting)
{
    uint32_t number = find_group(replay, SPACE_PARTNERS, envelope->peer, 0, 0);
    uint32_t own = location->row.rank;
    if (number == NONE) {
        *APPEND(location->operations) = (Operation){.arrival = NONE, .action = NOTE_UNFOLLOWED, .flags = COMPLETES};
        return;
    }
    const GroupRow *partners = &replay->groups.items[number].row;
    for (uint32_t i = 0; i < partners->size; i++) {
        uint32_t partner = replay->members.items[partners->first_member + i];
        uint32_t block = block_of_rank(replay, partner);
        if (envelope->type == ROUTE_ANNOUNCE)
            use_signal(replay, location, envelope, posting, own, partner, block == replay->plan.block ? NONE : block);
        else if (replay->gaps.items[partner].is_silent)
            *APPEND(location->operations) = (Operation){.arrival = NONE, .action = NOTE_UNFOLLOWED, .flags = COMPLETES};
        else
            use_signal(replay, location, envelope, posting, partner, own, NONE);
    }
}

/* Does so for the one rank that the envelope names. */
static void use_pairs_signal(Replay *replay, Location *location, const Envelope *envelope, const Arrival *posting)
{
    uint32_t own = location->row.rank;
    uint32_t partner = envelope->peer;
    if (partner >= replay->gaps.count || partner == own)
        return;
    uint32_t block = block_of_rank(replay, partner);
    if (envelope->type == ROUTE_ANNOUNCE)
        use_signal(replay, location, envelope, posting, own, partner, block == replay->plan.block ? NONE : block);
    else
        use_signal(replay, location, envelope, posting, partner, own, NONE);
}

void post_signal(Replay *replay, Location *location, const KnownEnvelope *known, const Arrival *posting)
{
    const Envelope *envelope = &known->envelope;
    if (envelope->tag == SIGNAL_POSTED || envelope->tag == SIGNAL_COMPLETED) {
        use_partners_signals(replay, location, envelope, posting);
    } else if (envelope->tag == SIGNAL_RETURNED) {
        use_pairs_signal(replay, location, envelope, posting);
    } else if (envelope->tag == SIGNAL_EXCLUSIVE || envelope->tag == SIGNAL_SHARED) {
        uint32_t lockers = find_group(replay, SPACE_LOCKERS, envelope->id, 0, 0);
        uint32_t audience = lockers == NONE ? NONE : AUDIENCE_OF_GROUP | lockers;
        use_signal(replay, location, envelope, posting, 0, envelope->peer, audience);
    } else {
        location->is_progress_thread |= envelope->tag == SIGNAL_RECEIVE_POSTED && envelope->type == ROUTE_AWAIT;
        use_signal(replay, location, envelope, posting, 0, location->row.rank, NONE);
    }
}

/* Tells whether the current call's message has stood still until its partner returned to MPI at this time. */
static bool has_stalled_until(const Location *location, uint64_t time)
{
    const Call *call = current_call(location);
    uint64_t stalled = beyond(time, later_of(call->enter, location->ready));
    return !location->is_unfollowed && stalled / STALL_RATIO > call->leave - time;
}

/* Returns the lanes in which a call need not wait for its signal. A free network moves messages on its own. */
static uint64_t exempt_lanes(const Replay *replay, const Operation *operation)
{
    if (operation->kind == WAIT_LATE_PROGRESS)
        return replay->plan.free_lanes;
    return operation->style == STYLE_WINDOW_LOCK ? replay->plan.lockless_lanes : 0;
}

Progress await_signal(Replay *replay, Location *location, const Operation *operation)
{
    const Call *call = current_call(location);
    EntryList *list = &replay->signals.items[operation->target].list;
    sort_entries(list, 0, false);
    size_t count = entries_until(list, call->leave);
    /* Its next call may have announced something at the very tick at which this one ended. */
    for (; count && list->entries.items[count - 1].time == call->leave; count--)
        if (list->entries.items[count - 1].location != location->number)
            break;
    if (!count || list->entries.items[count - 1].location == location->number)
        return DONE;
    uint32_t latest = list->entries.items[count - 1].arrival;
    uint64_t time = list->entries.items[count - 1].time;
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
