/* The pool of arrivals, and the channels in which the k-th send meets the k-th receive that was posted, as in MPI.
 * A channel between two blocks exists in both. */
#include "replay/replay.h"

uint32_t add_pair(Replay *replay)
{
    size_t pair = replay->arrivals.count;
    if (pair >= AUDIENCE_OF_GROUP)
        fail(FAILURE_LIMIT, "more than the limit of %u messages are under way", AUDIENCE_OF_GROUP / 2);
    RESERVE(replay->arrivals, pair + 2);
    RESERVE(replay->arrival_lanes, (pair + 2) * replay->plan.lanes);
    replay->arrivals.count += 2;
    replay->arrivals.items[pair].next = NONE;
    return (uint32_t)pair;
}

uint32_t find_channel(Replay *replay, uint64_t ranks, uint64_t label)
{
    uint32_t channel = map_get(&replay->channel_index, ranks, label);
    if (channel != NONE)
        return channel;
    if (replay->free_channels.count) {
        channel = POP(replay->free_channels);
    } else {
        channel = (uint32_t)replay->channels.count;
        APPEND(replay->channels);
    }
    replay->channels.items[channel] = (Channel){ranks, label, .first = NONE};
    map_set(&replay->channel_index, ranks, label, channel);
    return channel;
}

void drop_channel_if_unused(Replay *replay, uint32_t number)
{
    const Channel *channel = &replay->channels.items[number];
    if (channel->pins || channel->first != NONE)
        return;
    map_remove(&replay->channel_index, channel->ranks, channel->label);
    *APPEND(replay->free_channels) = number;
}

/* Receives without a send were counted when they completed. */
void count_lone_sends(Replay *replay)
{
    for (size_t i = 0; i < replay->channels.count; i++) {
        const Channel *channel = &replay->channels.items[i];
        bool is_of_a_lock = channel->ranks & LOCK_CHANNEL;
        if (channel->side != SENDER || is_of_a_lock)
            continue;
        for (uint32_t pair = channel->first; pair != NONE;) {
            const Arrival *send = &replay->arrivals.items[pair];
            replay->totals.unmatched += own_location(replay, send->location) != NULL;
            pair = pair == channel->last ? NONE : send->next;
        }
    }
}
