/* Matches sends and receives in the order in which they were posted, as MPI does. */
#include "replay/replay.h"

enum { SENDER, RECEIVER };

static uint32_t new_transfer(Replay *replay)
{
    uint32_t index = replay->free_transfer;
    if (index != NONE) {
        replay->free_transfer = replay->transfers.items[index].next;
        return index;
    }
    APPEND(replay->transfers);
    return (uint32_t)replay->transfers.count - 1;
}

void release_transfer(Replay *replay, uint32_t index)
{
    Transfer *transfer = &replay->transfers.items[index];
    if (!--transfer->users) {
        transfer->next = replay->free_transfer;
        replay->free_transfer = index;
    }
}

/* Takes the oldest of a channel's transfers, if it lacks this side. */
ALWAYS_INLINE uint32_t take_partner(Replay *replay, uint32_t last, unsigned side, uint64_t ranks, uint64_t label)
{
    Transfer *transfers = replay->transfers.items;
    if (last == NONE || transfers[last].ends[side].location != NONE)
        return NONE;
    uint32_t first = transfers[last].next;
    transfers[last].next = transfers[first].next;
    if (first == last)
        map_remove(&replay->channels, ranks, label);
    return first;
}

Pending post_message(Replay *replay, Location *location, const Operation *operation)
{
    unsigned side = operation->kind == OP_RECEIVE;
    uint32_t own = location->row.rank, peer = operation->peer;
    uint32_t sender = side == SENDER ? own : peer, receiver = side == SENDER ? peer : own;
    /* Nobody knows what a pause in recording has swallowed, so the count starts anew after each. */
    uint64_t ranks = (uint64_t)location->pauses << 48 ^ (uint64_t)sender << 24 ^ receiver;
    uint64_t label = (uint64_t)operation->comm << 32 | operation->tag;
    replay->totals.operations++;
    uint32_t last = peer < replay->rank_count ? map_get(&replay->channels, ranks, label) : NONE;
    uint32_t index = take_partner(replay, last, side, ranks, label);
    if (index == NONE) {
        if (peer >= replay->rank_count || speaker_of(replay, peer) == NONE) {
            replay->totals.unmatched++;
            replay->totals.lone_sends += side == SENDER;
            return (Pending){0};
        }
        index = new_transfer(replay);
        Transfer *transfers = replay->transfers.items, *transfer = &transfers[index];
        transfer->ends[!side].location = NONE;
        transfer->ranks[SENDER] = sender;
        transfer->ranks[RECEIVER] = receiver;
        transfer->users = 2; /* this side, and the channel, which hands its share to the other side */
        transfer->next = last == NONE ? index : transfers[last].next;
        if (last != NONE)
            transfers[last].next = index;
        map_set(&replay->channels, ranks, label, index);
    }
    Transfer *transfer = &replay->transfers.items[index];
    transfer->ends[side] = location->call;
    if (side == SENDER)
        transfer->sent = location->call.enter + operation->lag;
    return (Pending){index, 0, operation->kind};
}

/* The partner that may still post its side before `time`. */
ALWAYS_INLINE uint32_t awaited_partner(Replay *replay, const Location *location, const Transfer *transfer,
                                       unsigned side, uint64_t time)
{
    if (transfer->ends[side].location != NONE || location->forced)
        return NONE;
    uint32_t partner = speaker_of(replay, transfer->ranks[side]);
    if (partner == NONE || partner == location->call.location)
        return NONE;
    const Location *other = &replay->locations.items[partner];
    return other->horizon < time && other->pauses <= location->pauses ? partner : NONE;
}

uint32_t complete_probes(Replay *replay, Location *location, uint32_t index)
{
    const Transfer *transfer = &replay->transfers.items[index];
    uint32_t needed = awaited_partner(replay, location, transfer, SENDER, location->polls.leave + location->shift);
    if (needed == NONE && transfer->ends[SENDER].location != NONE)
        note_polled(location, &transfer->ends[SENDER]);
    return needed;
}

static uint32_t complete_send(Replay *replay, Location *location, const Transfer *transfer)
{
    CallStyle style = location->operation.style;
    bool blocks = style == STYLE_WAITS_FOR_RECEIVER || style == STYLE_SENDRECV;
    if (!blocks && !(style == STYLE_TEST && location->polls.kind == OP_POLLS))
        return NONE;
    uint32_t needed = awaited_partner(replay, location, transfer, RECEIVER, location->call.leave);
    const Arrival *receive = &transfer->ends[RECEIVER];
    /* A send that returns before its receive is posted was buffered. */
    if (receive->location == NONE || receive->time >= location->call.leave)
        return needed;
    if (!blocks)
        note_polled(location, receive);
    else if (receive->time > location->call.enter)
        note_awaited(location, FOR_RECEIVER, receive);
    return NONE;
}

static uint32_t complete_receive(Replay *replay, Location *location, const Transfer *transfer)
{
    bool trusted = trusts_matches(replay, location);
    uint32_t needed = awaited_partner(replay, location, transfer, SENDER, trusted ? UINT64_MAX : location->call.leave);
    const Arrival *send = &transfer->ends[SENDER];
    if (needed != NONE)
        return needed;
    if (send->location == NONE) {
        replay->totals.unmatched++;
        return NONE;
    }
    uint64_t received = location->call.leave - location->operation.lag;
    if (UNLIKELY(transfer->sent > received)) {
        if (!trusted) {
            replay->totals.unmatched++;
            return NONE;
        }
        note_violation(replay, transfer->sent - received);
    }
    location->ideal = later_of(location->ideal, send->ideal);
    note_polled(location, send);
    CallStyle style = location->operation.style;
    if (send->time > location->call.enter && style != STYLE_TEST && style != STYLE_IPROBE)
        note_awaited(location, FOR_SENDER, send);
    return NONE;
}

uint32_t complete_message(Replay *replay, Location *location, uint32_t index)
{
    const Transfer *transfer = &replay->transfers.items[index];
    uint32_t needed = location->operation.kind == OP_SEND ? complete_send(replay, location, transfer)
                                                          : complete_receive(replay, location, transfer);
    if (needed == NONE)
        release_transfer(replay, index);
    return needed;
}

/* Receives without a send were counted when they completed. */
void count_lone_messages(Replay *replay)
{
    for (size_t i = 0; i < replay->transfers.count; i++) {
        const Transfer *transfer = &replay->transfers.items[i];
        bool is_lone = transfer->users && transfer->ends[RECEIVER].location == NONE;
        replay->totals.unmatched += is_lone;
        replay->totals.lone_sends += is_lone;
    }
}
