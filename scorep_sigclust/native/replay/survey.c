/* Notes what the replay must know before it starts: who belongs to which group, where sends and receives do not add
 * up, and some calls from which to tell whether the clocks agree. */
#include "replay/recorder.h"

uint32_t note_membership(Recorder *recorder, Space space, uint32_t id)
{
    /* Only the master records a pause, and the meetings of other ranks alone can be thrown off by it. */
    uint32_t pauses = space < SPACE_TEAM ? (uint32_t)recorder->stream.pauses : 0;
    uint64_t key = (uint64_t)pauses << 32 | space;
    uint32_t place = map_get(&recorder->membership_index, key, id);
    if (place == NONE) {
        place = (uint32_t)recorder->memberships.count;
        *APPEND(recorder->memberships) = (MembershipRow){recorder->location, space, id, pauses, 0};
        map_set(&recorder->membership_index, key, id, place);
    }
    return place;
}

void add_sample(Recorder *recorder, Samples *samples, SampleRow row)
{
    row.location = recorder->location;
    *APPEND(samples->rows) = row;
    while (samples->rows.count > recorder->most_samples) {
        samples->limit /= 2;
        size_t kept = 0;
        for (size_t i = 0; i < samples->rows.count; i++)
            if (samples->rows.items[i].id < samples->limit)
                samples->rows.items[kept++] = samples->rows.items[i];
        samples->rows.count = kept;
    }
}

/* Adds a route's sends to the receiver's balance, or takes its receives away. */
static void add_to_balance(Recorder *recorder, const KnownRoute *route)
{
    const Envelope *envelope = &route->envelope;
    bool sends = envelope->type == ROUTE_SEND;
    uint32_t receiver = sends ? envelope->peer : recorder->rank;
    unsigned bucket = channel_bucket(envelope, recorder->rank);
    uint32_t place = map_get(&recorder->balance_index, receiver, bucket);
    if (place == NONE) {
        place = (uint32_t)recorder->balances.count;
        *APPEND(recorder->balances) = (BalanceRow){receiver, bucket, 0};
        map_set(&recorder->balance_index, receiver, bucket, place);
    }
    recorder->balances.items[place].excess += sends ? (int64_t)route->uses : -(int64_t)route->uses;
}

void forget_known_routes(Recorder *recorder)
{
    for (size_t i = 0; i < recorder->routes.count; i++) {
        const KnownRoute *route = &recorder->routes.items[i];
        if (route->envelope.type == ROUTE_SEND || route->envelope.type == ROUTE_RECEIVE)
            add_to_balance(recorder, route);
    }
    recorder->routes.count = 0;
    recorder->generation++;
    map_clear(&recorder->route_places);
    /* A sample's id comes from counting, and the counts are gone now. */
    recorder->message_samples.limit = 0;
    if (recorder->stream.pauses)
        recorder->meeting_samples.limit = 0;
}

void begin_survey(Recorder *recorder)
{
    recorder->meeting_samples.limit = UINT64_MAX;
    recorder->message_samples.limit = UINT64_MAX;
    map_clear(&recorder->membership_index);
}

static void emit_samples(Recorder *recorder, Samples *samples)
{
    for (size_t i = 0; i < samples->rows.count; i++)
        *APPEND(recorder->samples) = samples->rows.items[i];
    samples->rows.count = 0;
}

void end_survey(Recorder *recorder)
{
    forget_known_routes(recorder);
    emit_samples(recorder, &recorder->meeting_samples);
    emit_samples(recorder, &recorder->message_samples);
}
