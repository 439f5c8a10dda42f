/* Records messages, requests and collectives. */
#include "replay/recorder.h"

typedef struct {
    uint8_t pattern, kind;
} Collective;

/* Indexed by OTF2's number of the operation. Those that follow make or free a handle. */
static const Collective COLLECTIVES[] = {
    [OTF2_BARRIER] = {PATTERN_BARRIER, WAIT_BARRIER},
    [OTF2_BCAST] = {PATTERN_BROADCAST, WAIT_LATE_BROADCAST},
    [OTF2_GATHER ... OTF2_GATHERV] = {PATTERN_REDUCE, WAIT_EARLY_REDUCE},
    [OTF2_SCATTER ... OTF2_SCATTERV] = {PATTERN_BROADCAST, WAIT_LATE_BROADCAST},
    [OTF2_ALLGATHER ... OTF2_ALLTOALL] = {PATTERN_ALL_TO_ALL, WAIT_ALL_TO_ALL},
    [OTF2_ALLTOALLV ... OTF2_ALLTOALLW] = {PATTERN_INFERRED, WAIT_ALLTOALLV},
    [OTF2_ALLREDUCE] = {PATTERN_ALL_TO_ALL, WAIT_ALL_TO_ALL},
    [OTF2_REDUCE] = {PATTERN_REDUCE, WAIT_EARLY_REDUCE},
    [OTF2_REDUCE_SCATTER] = {PATTERN_ALL_TO_ALL, WAIT_ALL_TO_ALL},
    [OTF2_SCAN ... OTF2_EXSCAN] = {PATTERN_SCAN, WAIT_EARLY_SCAN},
    [OTF2_REDUCE_SCATTER_BLOCK] = {PATTERN_ALL_TO_ALL, WAIT_ALL_TO_ALL},
};

/* The first messages of a route are 2^FAVOUR_BITS times as likely as others to be kept as samples. Chosen. */
enum { FAVOURED_USES = 2, FAVOUR_BITS = 6 };
enum { MOST_PARTNERS = 32 }; /* of a call whose progress is followed, since each pair of ranks takes a signal */

/* Requests */

ALWAYS_INLINE bool is_under_way(const Recorder *recorder, uint32_t slot)
{
    return slot < recorder->requests.count && recorder->requests.items[slot].record;
}

/* Returns the slot of a request that is about to end, or NONE if its posting was not recorded. Each id is found only
 * once. */
ALWAYS_INLINE uint32_t find_request(Recorder *recorder, uint64_t id)
{
    uint32_t slot = recorder->request_hints[id % REQUEST_HINTS];
    if (is_under_way(recorder, slot) && recorder->requests.items[slot].id == id)
        return slot;
    slot = map_get(&recorder->displaced_requests, id, 0);
    if (UNLIKELY(slot != NONE))
        map_remove(&recorder->displaced_requests, id, 0);
    return slot;
}

ALWAYS_INLINE void free_request(Recorder *recorder, uint32_t slot)
{
    Request *request = &recorder->requests.items[slot];
    recorder->open_receives -= request->record == EVENT_IRECV_REQUEST;
    request->record = 0;
    *APPEND(recorder->free_slots) = slot;
}

/* Gives up a request whose completion no record shows. */
static void lose_request(Recorder *recorder, uint32_t slot)
{
    const Request *request = &recorder->requests.items[slot];
    recorder->stream.lost_requests++;
    if (request->record == EVENT_IRECV_REQUEST) {
        recorder->stream.first_lost_receive = earlier_of(recorder->stream.first_lost_receive, request->enter);
        if (recorder->has_conditions)
            leave_receive_open(recorder, request);
    }
    free_request(recorder, slot);
}

/* Writes the posting of a request, and gives it a slot. */
ALWAYS_INLINE Request *post_request(Recording *call, const RecordRow *record, uint64_t route)
{
    Recorder *recorder = call->recorder;
    uint64_t id = record->request;
    uint32_t earlier = find_request(recorder, id);
    if (UNLIKELY(earlier != NONE))
        lose_request(recorder, earlier);

    uint32_t *hint = &recorder->request_hints[id % REQUEST_HINTS];
    if (is_under_way(recorder, *hint)) {
        uint64_t other_id = recorder->requests.items[*hint].id;
        if (UNLIKELY(other_id % REQUEST_HINTS == id % REQUEST_HINTS))
            map_set(&recorder->displaced_requests, other_id, 0, *hint);
    }
    *hint = take_slot(recorder);
    put_operation(call, CODE_POST, *hint);
    Request *request = &recorder->requests.items[*hint];
    *request = (Request){id, recorder->written_words + recorder->calls.count, call->enter, .record = record->kind,
                         .style = call->style};
    put_word(recorder, route);
    recorder->open_receives += record->kind == EVENT_IRECV_REQUEST;
    return request;
}

/* Writes a completion, and amends the posting with its route. If there was no posting, the completion stands for
 * both. */
ALWAYS_INLINE void complete_request(Recording *call, uint32_t slot, uint8_t posted_by, uint64_t route)
{
    Recorder *recorder = call->recorder;
    if (LIKELY(slot != NONE && recorder->requests.items[slot].record == posted_by)) {
        amend_route(recorder, recorder->requests.items[slot].position, route);
        put_operation(call, CODE_COMPLETE, slot);
    } else {
        put_operation(call, CODE_BLOCK, 0);
        put_word(recorder, route);
    }
    if (LIKELY(slot != NONE))
        free_request(recorder, slot);
    call->has_completed = true;
}

static void cancel_request(Recorder *recorder, uint64_t id)
{
    uint32_t slot = find_request(recorder, id);
    if (slot == NONE)
        return;
    const Request *request = &recorder->requests.items[slot];
    if (request->record == EVENT_ISEND && request->generation == recorder->generation)
        recorder->routes.items[request->known].uses--;
    amend_route(recorder, request->position, NO_ROUTE);
    free_request(recorder, slot);
}

/* The operation is a request that nothing completes. The replay forgets it when its slot is used again. */
void put_unawaited(Recording *call, uint64_t route)
{
    uint32_t slot = take_slot(call->recorder);
    put_operation(call, CODE_POST, slot);
    put_word(call->recorder, route);
    *APPEND(call->recorder->free_slots) = slot;
}

void end_requests(Recorder *recorder)
{
    for (uint32_t slot = 0; slot < recorder->requests.count; slot++)
        if (recorder->requests.items[slot].record)
            lose_request(recorder, slot);
    recorder->requests.count = 0;
    recorder->free_slots.count = 0;
    recorder->started.count = 0;
    recorder->is_polling_blindly = false;
    map_clear(&recorder->displaced_requests);
}

/* Progress. Many MPI libraries move a large message only while both sides are in some call of theirs. */

/* Lists the partner of a message that the call completes, if the call's progress is followed. */
ALWAYS_INLINE void note_partner(Recording *call, uint32_t partner)
{
    Indices *partners = &call->recorder->partners;
    if (LIKELY(!call->was_away && !call->is_long) || partners->count > MOST_PARTNERS)
        return;
    for (size_t i = 0; i < partners->count; i++)
        if (partners->items[i] == partner)
            return;
    *APPEND(*partners) = partner;
}

/* Tells the call's partners that this rank is back in MPI, and awaits their return if the call is long. This comes
 * last in a call, since only the time after all its partners have posted can be such a wait. */
static void put_progress(Recording *call)
{
    Indices *partners = &call->recorder->partners;
    for (size_t i = 0; partners->count <= MOST_PARTNERS && i < partners->count; i++) {
        if (call->was_away)
            put_signal(call, ROUTE_ANNOUNCE, SIGNAL_RETURNED, 0, 0, partners->items[i]);
        if (call->is_long)
            put_signal(call, ROUTE_AWAIT, SIGNAL_RETURNED, WAIT_LATE_PROGRESS, 0, partners->items[i]);
    }
    partners->count = 0;
}

/* Messages */

/* Counts one end of a message on its route, perhaps keeps it as a sample, and returns the route. */
ALWAYS_INLINE KnownRoute *count_message(Recording *call, RouteType type, const RecordRow *record)
{
    Recorder *recorder = call->recorder;
    Envelope envelope = {.type = type, .peer = record->partner, .id = record->comm, .tag = record->tag};
    KnownRoute *route = find_route(recorder, envelope);
    /* The k-th receive to complete cannot do so before the k-th send has begun. */
    uint64_t id = route->hash + route->uses * GOLDEN_MULTIPLIER;
    route->uses++;
    /* Ranks start in step, so the first messages often bound an offset best. Later, one may never wait again. */
    if (route->uses <= FAVOURED_USES)
        id >>= FAVOUR_BITS;
    if (UNLIKELY(id < recorder->message_samples.limit)) {
        SampleRow sample = {id, call->enter, call->leave, .role = type == ROUTE_SEND ? SAMPLE_SEND : SAMPLE_RECEIVE,
                            .bucket = channel_bucket(&route->envelope, recorder->rank)};
        add_sample(recorder, &recorder->message_samples, sample);
    }
    recorder->stream.operations++;
    recorder->stream.mpi_operations++;
    return route;
}

ALWAYS_INLINE void block_on_message(Recording *call, RouteType type, const RecordRow *record)
{
    uint64_t route = count_message(call, type, record)->number;
    put_operation(call, CODE_BLOCK, 0);
    put_word(call->recorder, route);
    note_partner(call, record->partner);
    call->has_completed = true;
}

ALWAYS_INLINE void post_send(Recording *call, const RecordRow *record)
{
    const KnownRoute *route = count_message(call, ROUTE_SEND, record);
    Request *request = post_request(call, record, route->number);
    request->known = (uint32_t)(route - call->recorder->routes.items);
    request->generation = call->recorder->generation;
    request->receiver = record->partner;
}

ALWAYS_INLINE void complete_send(Recording *call, uint64_t id)
{
    uint32_t slot = find_request(call->recorder, id);
    if (UNLIKELY(slot == NONE))
        return;
    put_operation(call, CODE_COMPLETE, slot);
    note_partner(call, call->recorder->requests.items[slot].receiver);
    free_request(call->recorder, slot);
    call->has_completed = true;
}

/* Collectives */

/* Returns the envelope of a collective. `style` is that of the call that began it. The pattern is PATTERN_NONE if it
 * waits for nobody. */
static Envelope describe_collective(const Recorder *recorder, const RecordRow *record, StyleRow style)
{
    Envelope envelope = {.type = ROUTE_MEETING, .pattern = PATTERN_NONE, .id = record->comm, .peer = NONE};
    /* Score-P records a neighbourhood collective as one of the whole communicator. */
    if (style.kind == WAIT_NEIGHBOURS || record->operation == OTF2_CREATE_HANDLE) {
        envelope.pattern = PATTERN_INFERRED;
        envelope.kind = style.kind == WAIT_NEIGHBOURS ? WAIT_NEIGHBOURS : WAIT_COMMUNICATOR;
        envelope.tag = SPACE_BESIDE_COMMUNICATOR;
    } else if (record->operation < OTF2_CREATE_HANDLE) {
        envelope.pattern = COLLECTIVES[record->operation].pattern;
        envelope.kind = COLLECTIVES[record->operation].kind;
        envelope.tag = SPACE_COMMUNICATOR;
        envelope.peer = record->partner;
        envelope.flags = record->sends * SENDS_BYTES | record->receives * RECEIVES_BYTES;
        envelope.flags |= (record->partner == recorder->rank) * IS_ROOT;
    }
    return envelope;
}

uint64_t count_started_meeting(Recorder *recorder, Envelope envelope)
{
    const KnownRoute *route = find_route(recorder, envelope);
    recorder->memberships.items[route->membership].count++;
    recorder->stream.operations++;
    recorder->stream.mpi_operations += envelope.tag != SPACE_TEAM;
    return route->number;
}

static void end_collective(Recording *call, const RecordRow *record)
{
    bool is_bridge = call->style.style == STYLE_BRIDGE;
    Envelope envelope;
    if (UNLIKELY(is_bridge))
        envelope = infer_meeting(call);
    else
        envelope = describe_collective(call->recorder, record, call->style);
    if (envelope.pattern != PATTERN_NONE)
        put_meeting(call, envelope, call->collective_begin, record->time);
    call->has_completed = true;
    call->recorder->is_polling_blindly = false; /* a polling loop has no blocking collective in it */
}

static void complete_collective(Recording *call, const RecordRow *record)
{
    Recorder *recorder = call->recorder;
    uint32_t slot = find_request(recorder, record->request);
    StyleRow style = slot == NONE ? call->style : recorder->requests.items[slot].style;
    Envelope envelope = describe_collective(recorder, record, style);
    uint64_t route = envelope.pattern == PATTERN_NONE ? NO_ROUTE : count_started_meeting(recorder, envelope);
    complete_request(call, slot, EVENT_COLLECTIVE_REQUEST, route);
}

/* Calls */

/* Records one record of a call. Returns false if it says nothing about whom the call meets. */
ALWAYS_INLINE bool record_one(Recording *call, const RecordRow *record)
{
    Recorder *recorder = call->recorder;
    switch (record->kind) {
    case EVENT_SEND:
        block_on_message(call, ROUTE_SEND, record);
        return true;
    case EVENT_PROBE: /* a matched probe takes the message, and what receives it later cannot wait */
        if (record->request == UINT64_MAX)
            return false;
        __attribute__((fallthrough));
    case EVENT_RECV:
        block_on_message(call, ROUTE_RECEIVE, record);
        return true;
    case EVENT_ISEND:
        post_send(call, record);
        return true;
    case EVENT_IRECV_REQUEST:
        post_request(call, record, NO_ROUTE);
        if (UNLIKELY(recorder->has_conditions))
            put_signal(call, ROUTE_ANNOUNCE, SIGNAL_RECEIVE_POSTED, 0, 0, 0);
        return true;
    case EVENT_COLLECTIVE_REQUEST:
        post_request(call, record, NO_ROUTE);
        return true;
    case EVENT_ISEND_COMPLETE:
        complete_send(call, record->request);
        return true;
    case EVENT_IRECV: {
        uint64_t route = count_message(call, ROUTE_RECEIVE, record)->number;
        uint32_t slot = find_request(recorder, record->request);
        if (UNLIKELY(slot == NONE))
            idle_until_posted(call, record->request);
        complete_request(call, slot, EVENT_IRECV_REQUEST, route);
        note_partner(call, record->partner);
        return true;
    }
    case EVENT_REQUEST_CANCELLED:
        cancel_request(recorder, record->request);
        return true;
    case EVENT_COLLECTIVE_BEGIN:
        call->collective_begin = record->time;
        return false;
    case EVENT_COLLECTIVE_END:
        end_collective(call, record);
        return true;
    case EVENT_COLLECTIVE_COMPLETE:
        complete_collective(call, record);
        return true;
    case EVENT_MRECV:
    case EVENT_IMRECV_REQUEST:
    case EVENT_IMRECV:
        return true;
    case EVENT_IO_CREATE_HANDLE:
    case EVENT_IO_DESTROY_HANDLE:
    case EVENT_IO_BEGIN:
        if (call->file == NONE) { /* later ones are the POSIX calls that MPI makes */
            call->file = (uint32_t)record->request;
            recorder->last_file = call->file;
        }
        return false;
    case EVENT_RMA_COLLECTIVE_END ... EVENT_RMA_RELEASE_LOCK:
        record_window_record(call, record);
        return true;
    default:
        return false;
    }
}

void record_mpi_call(Recording *call, const RecordRow *record, const RecordRow *end)
{
    Recorder *recorder = call->recorder;
    Style style = call->style.style;
    bool awaits_requests = style == STYLE_WAIT || style == STYLE_WAIT_ALL;
    call->was_away = awaits_requests && beyond(call->enter, recorder->last_progress) > recorder->null_ticks;
    call->is_long = style >= STYLE_SEND && style <= STYLE_WAIT_ALL && call->leave - call->enter > recorder->null_ticks;
    bool has_records = false;
    for (; record < end; record++)
        has_records |= record_one(call, record);
    if (UNLIKELY(recorder->partners.count))
        put_progress(call);
    if (has_records || style != STYLE_LOCAL)
        recorder->last_progress = call->leave;
    if (UNLIKELY(!has_records)) {
        infer_from_name(call);
    } else if (UNLIKELY(recorder->started.count) && call->style.style == STYLE_WAIT_ALL) {
        /* It may have waited for those too. */
        put_operation(call, CODE_UNFOLLOWED, 0);
        abandon_started(recorder, recorder->started.count);
    }
    bool is_for_files = call->style.style == STYLE_FILE || call->style.style == STYLE_START_FILE;
    if (!call->last_operation && !is_for_files && !recorder->stream.final_enter)
        recorder->local_ticks += call->leave - call->enter;
}
