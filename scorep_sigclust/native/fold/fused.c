/* The fast loop: decodes and folds the common records in one pass, without rows.
 *
 * We assume that most of a trace is Enters, Leaves, counters and a few messages that repeat. Each fused_... function
 * either handles its record wholly and returns true, or changes nothing and "declines" it. A declined record goes
 * through reader_step() and fold_event(), which define the meaning and report all damage. The fuzzer checks that
 * both ways give the same result.
 *
 * What makes it fast:
 * - The end of the chunk is checked once per record, since the loop stops a safe margin before it.
 * - The place in the chunk, the top frame and the time stay in registers (Position).
 * - Caches turn a local region id into a region, a region into a child node (Step), and a message's bytes into all
 *   that follows from them (Route).
 * - The loop is compiled once for each kind of clock and of feed. */
#include "fold/steps.h"

/* A timestamp, a record with a one-byte length and an 8-byte load past it fit in this, as do the fields of a
 * Metric record that overrun its length. So the loop checks the end of the chunk once per record. */
enum { SAFE_MARGIN = TIMESTAMP_SIZE + RECORD_HEAD_SIZE + LONG_LENGTH + 2 * LONGEST_PACKED + 2 * WIDTH_64 };

enum { MOST_FUSED_VALUES = 24 }; /* of one Metric record */
enum { STEP_SPREAD = 613 };      /* a prime, which spreads the children of one node over the cache of steps */

enum { FEED_STRIDE = 1 << 14 }; /* bytes between two checks whether the feed is full */

/* The state that the loop keeps in registers. fused_run() writes it back. */
typedef struct {
    const uint8_t *at;
    Frame *top;
    uint32_t node; /* the top frame's, kept apart because each Enter waits for it */
    uint64_t now, charged;
} Position;

/* Reads a packed number without branching. Sets `*odd` if its count byte is out of range. */
ALWAYS_INLINE uint64_t peek_packed(const uint8_t **at, unsigned width, unsigned *odd)
{
    unsigned count = **at;
    uint64_t value;
    memcpy(&value, *at + 1, sizeof value);
    *odd |= count > width;
    *at += 1 + count % LOW_BYTES_COUNT;
    return value & LOW_BYTES[count % LOW_BYTES_COUNT];
}

/* Returns the end of a record that has a short length. */
ALWAYS_INLINE const uint8_t *record_end(const uint8_t *record)
{
    return record + RECORD_HEAD_SIZE + record[1];
}

/* Reads a record's fields. Returns its end, or NULL to decline it. With a literal `layout` this is straight code. */
ALWAYS_INLINE const uint8_t *peek_fields(const uint8_t *record, const char *layout, bool has_length, uint64_t *field)
{
    const uint8_t *at = record + 1 + has_length;
    unsigned odd = 0;
#pragma GCC unroll 6
    for (int i = 0; i < EVENT_FIELDS; i++) {
        if (!layout[i])
            break;
        if (layout[i] == 'b') {
            field[i] = *at++;
        } else if (layout[i] == 'o' && *at == PACKED_UNDEFINED) {
            field[i] = NONE;
            at++;
        } else {
            field[i] = peek_packed(&at, layout[i] == 'q' || layout[i] == 'r' ? WIDTH_64 : WIDTH_32, &odd);
        }
    }
    return odd || (has_length && at != record_end(record)) ? NULL : at;
}

/* Looks up a local region id and caches it. Returns NONE for MPI_Init and MPI_Finalize, which move the window. */
static uint32_t learn_local_region(Fold *fold, const Reader *reader, uint64_t id)
{
    uint32_t region = id_table_get(&fold->tables->ids[IDS_REGION], global_id(&reader->local, MAPPING_REGION, id));
    if (region != NONE && fold->tables->regions.items[region].flags & (REGION_INIT | REGION_FINALIZE))
        return NONE;
    if (id < LOCAL_REGION_CACHE_SIZE) {
        while (fold->local_regions.count <= id)
            *APPEND(fold->local_regions) = NONE;
        fold->local_regions.items[id] = region;
    }
    return region;
}

/* Reads the region of an Enter or Leave. Returns NONE to decline it. */
ALWAYS_INLINE uint32_t peek_region(Fold *fold, const Reader *reader, const uint8_t **at)
{
    size_t count = **at;
    if (UNLIKELY(count > WIDTH_32))
        return NONE;
    uint64_t id;
    memcpy(&id, *at + 1, sizeof id);
    id &= LOW_BYTES[count];
    *at += 1 + count;
    if (LIKELY(id < fold->local_regions.count && fold->local_regions.items[id] != NONE))
        return fold->local_regions.items[id];
    return learn_local_region(fold, reader, id);
}

/* The loop is compiled once for each of these, so that nobody pays for what only others want. */
typedef enum { FEED_NOTHING, FEED_CALLS, FEED_ANYTHING } Feeding;

ALWAYS_INLINE bool feeds_calls(const Fold *fold, Feeding feeding)
{
    return feeding == FEED_CALLS || (feeding == FEED_ANYTHING && fold->feed.with_calls);
}

ALWAYS_INLINE bool feeds_rows(const Fold *fold, Feeding feeding, unsigned kind)
{
    return feeding == FEED_ANYTHING && fold->feed.wanted[kind];
}

/* Feeds the row of the Enter or Leave at this position. */
ALWAYS_INLINE void feed_region_row(Fold *fold, const Reader *reader, const Position *position, uint32_t node)
{
    const uint8_t *at = position->at + 1;
    unsigned odd = 0;
    uint64_t local_id = peek_packed(&at, WIDTH_32, &odd);
    uint64_t id = global_id(&reader->local, MAPPING_REGION, local_id);
    *APPEND(fold->feed.rows) = (Event){position->now, {id}, *position->at, node, NO_PARTNER};
}

ALWAYS_INLINE bool fused_enter(Fold *fold, const Reader *reader, Position *position, const Frame *last_frame,
                               Feeding feeding)
{
    const uint8_t *at = position->at + 1;
    uint32_t region = peek_region(fold, reader, &at);
    Frame *top = position->top;
    if (UNLIKELY(region == NONE || top == last_frame))
        return false;
    uint64_t key = (uint64_t)position->node << 32 | region;
    Step *step = &fold->steps[(position->node + region * STEP_SPREAD) % STEP_CACHE_SIZE];
    if (UNLIKELY(step->key != key)) {
        uint32_t node = child_node(fold, top->node, LABEL_REGION, region);
        *step = (Step){key, node, fold->tree.nodes.items[node].flags};
    }
    uint32_t node = step->node;
    uint32_t flags = step->flags;
    Node *nodes = fold->tree.nodes.items;
    nodes[top->sink].ticks += position->now - position->charged;
    if (feeds_calls(fold, feeding))
        note_gain(&fold->tree, top->sink, position->now - position->charged);
    if (feeds_rows(fold, feeding, EVENT_ENTER))
        feed_region_row(fold, reader, position, node);
    nodes[node].visits++;
    top[1] = (Frame){node, node, region, flags, position->now};
    if (UNLIKELY(flags))
        begin_call(fold, node, flags, NONE, position->now);
    *position = (Position){at, top + 1, node, position->now, position->now};
    return true;
}

ALWAYS_INLINE bool fused_leave(Fold *fold, const Reader *reader, Position *position, Feeding feeding)
{
    const uint8_t *at = position->at + 1;
    Frame *top = position->top;
    uint32_t region = peek_region(fold, reader, &at);
    if (UNLIKELY(region != top->region))
        return false;
    Node *node = &fold->tree.nodes.items[top->sink];
    node->ticks += position->now - position->charged;
    note_duration(node, position->now - top->entered);
    if (feeds_calls(fold, feeding))
        note_gain(&fold->tree, top->sink, position->now - position->charged);
    if (feeds_rows(fold, feeding, EVENT_LEAVE))
        feed_region_row(fold, reader, position, top->node);
    if (UNLIKELY(top->flags))
        end_call(fold, top->flags, position->now);
    *position = (Position){at, top - 1, top[-1].node, position->now, position->now};
    return true;
}

/* Tells whether the peer is a listed member of a plain communicator. */
ALWAYS_INLINE bool is_usual_peer(const Tables *tables, uint64_t comm_id, uint64_t peer)
{
    uint32_t comm = id_table_get(&tables->ids[IDS_COMM], comm_id);
    return comm != NONE && tables->comms.items[comm].kind == COMM_GROUP && peer < tables->comms.items[comm].size[0];
}

/* Tallies a route's messages, and frees its place. */
static void forget_route(Fold *fold, Route *route)
{
    if (route->untallied)
        tally_messages(&fold->signer, route->message, route->untallied);
    route->untallied = 0;
    route->kind = 0;
}

void forget_routes(Fold *fold)
{
    for (size_t i = 0; i < ROUTE_CACHE_SIZE; i++)
        forget_route(fold, &fold->routes[i]);
}

/* Compares a record with a route. No packed number is the start of another, so equal bytes are equal fields. */
ALWAYS_INLINE bool is_route_of(const Route *route, const uint8_t *record)
{
    uint64_t bytes[2];
    memcpy(bytes, record + RECORD_HEAD_SIZE, sizeof bytes);
    uint64_t first_differences = (bytes[0] ^ route->key[0]) & route->mask[0];
    uint64_t last_differences = (bytes[1] ^ route->key[1]) & route->mask[1];
    return !(first_differences | last_differences | (record[0] ^ route->kind));
}

/* Reads the request id that may follow a route's bytes. Returns false unless the record ends there. */
ALWAYS_INLINE bool peek_request(const uint8_t *record, size_t key_size, bool has_request, uint64_t *request)
{
    const uint8_t *at = record + RECORD_HEAD_SIZE + key_size;
    unsigned odd = 0;
    *request = has_request ? peek_packed(&at, WIDTH_64, &odd) : 0;
    return !odd && at == record_end(record);
}

/* Finds or makes the route of a message that was not the expected one. NULL declines it. */
static __attribute__((noinline)) Route *find_route(Fold *fold, const Reader *reader, const Frame *frame,
                                                   const uint8_t *record, bool has_request)
{
    uint64_t field[EVENT_FIELDS];
    const uint8_t *end = peek_fields(record + 1, "pCiq", false, field);
    size_t size = end ? (size_t)(end - record) - RECORD_HEAD_SIZE : SIZE_MAX;
    if (size > ROUTE_KEY_SIZE || size > record[1])
        return NULL;
    /* The shifts only keep small fields from cancelling each other. */
    uint64_t ends = record[0] ^ field[MESSAGE_PEER] << 8 ^ field[MESSAGE_COMM] << 32;
    uint64_t content = field[MESSAGE_TAG] << 16 ^ field[MESSAGE_BYTES] << 40;
    Hash spread = hash_absorb((Hash){ends, 0}, content);
    Route *route = &fold->routes[spread.low % ROUTE_CACHE_SIZE];
    if (is_route_of(route, record))
        return route;
    field[MESSAGE_COMM] = global_id(&reader->local, MAPPING_COMM, field[MESSAGE_COMM]);
    uint64_t request;
    /* Making a route numbers its partner, so the record has to be whole. */
    if (!is_usual_peer(fold->tables, field[MESSAGE_COMM], field[MESSAGE_PEER]))
        return NULL;
    if (!peek_request(record, size, has_request, &request))
        return NULL;

    forget_route(fold, route);
    memcpy(route->key, record + RECORD_HEAD_SIZE, ROUTE_KEY_SIZE);
    route->mask[0] = LOW_BYTES[earlier_of(size, WIDTH_64)];
    route->mask[1] = LOW_BYTES[beyond(size, WIDTH_64)];
    route->key_size = (uint8_t)size;
    route->message = describe_message(fold, frame, record[0], field);
    memcpy(route->field, field, sizeof route->field);
    route->mark = mark_message(&fold->signer, route->message);
    route->kind = record[0];
    route->script[0] = record[0];
    const uint8_t *script_end = script_put_fields(&fold->script, route->script + 1, "pCiq", field);
    route->script_size = (uint8_t)(script_end - route->script);
    return route;
}

/* Folds a send or a receive. Programs send the same few messages in the same order, so we first try the route that
 * followed the last one before. If it fits, nothing has to be decoded. */
ALWAYS_INLINE bool fused_message(Fold *fold, const Reader *reader, Position *position, bool has_request,
                                 Feeding feeding)
{
    const uint8_t *record = position->at;
    const uint8_t *end = record_end(record);
    if (UNLIKELY(position->top->flags & REGION_POLLING))
        return false;
    uint8_t *next = &fold->routes[fold->last_route].next;
    Route *route = &fold->routes[*next];
    if (UNLIKELY(!is_route_of(route, record))) {
        route = find_route(fold, reader, position->top, record, has_request);
        if (!route)
            return false;
        *next = (uint8_t)(route - fold->routes);
    }
    uint64_t request;
    if (UNLIKELY(!peek_request(record, route->key_size, has_request, &request)))
        return false;

    fold->last_route = *next;
    route->untallied++;
    fold->tree.nodes.items[position->top->sink].bytes[route->message.received] += route->message.bytes;
    sign_mark(&fold->signer, &route->mark, false);
    stamp_item(&fold->script.stamps, position->now);
    if (fold->script.enabled) {
        uint8_t *item = script_room(&fold->script);
        memcpy(item, route->script, ROUTE_SCRIPT_SIZE);
        item = script_put_fields(&fold->script, item + route->script_size, has_request ? "r" : "", &request);
        script_commit(&fold->script, item);
    }
    if (feeds_calls(fold, feeding))
        feed_record(&fold->feed, position->top, message_record(route->message, position->now, request));
    if (feeds_rows(fold, feeding, route->kind)) {
        const uint64_t *field = route->field;
        *APPEND(fold->feed.rows) = (Event){position->now, {field[0], field[1], field[2], field[3], request},
                                          route->kind, position->node, route->message.partner};
    }
    position->at = end;
    return true;
}

ALWAYS_INLINE bool fused_collective(Fold *fold, const Reader *reader, Position *position, Feeding feeding)
{
    uint64_t field[EVENT_FIELDS];
    const uint8_t *end = peek_fields(position->at, "bCoqq", true, field);
    field[COLLECTIVE_COMM] = global_id(&reader->local, MAPPING_COMM, field[COLLECTIVE_COMM]);
    if (UNLIKELY(!end || id_table_get(&fold->tables->ids[IDS_COMM], field[COLLECTIVE_COMM]) == NONE))
        return false;
    count_collective(fold, position->top, field);
    script_record(&fold->script, EVENT_COLLECTIVE_END, "bCoqq", field, position->now);
    if (feeds_calls(fold, feeding))
        feed_record(&fold->feed, position->top, collective_record(fold, EVENT_COLLECTIVE_END, position->now, field, 0));
    if (feeds_rows(fold, feeding, EVENT_COLLECTIVE_END))
        *APPEND(fold->feed.rows) = (Event){position->now, {field[0], field[1], field[2], field[3], field[4]},
                                          EVENT_COLLECTIVE_END, position->node, NO_PARTNER};
    position->at = end;
    return true;
}

/* Folds a record that adds to no value, and has at most one field. */
ALWAYS_INLINE bool fused_note(Fold *fold, Position *position, const char *layout, bool has_length, Feeding feeding)
{
    uint64_t field[EVENT_FIELDS] = {0};
    uint8_t kind = *position->at;
    const uint8_t *end = peek_fields(position->at, layout, has_length, field);
    if (UNLIKELY(!end))
        return false;
    script_record(&fold->script, kind, layout, field, position->now);
    if (feeds_calls(fold, feeding) && kind != EVENT_REQUEST_TEST)
        feed_record(&fold->feed, position->top, (RecordRow){position->now, field[0], NONE, NONE, .kind = kind});
    if (feeds_rows(fold, feeding, kind))
        *APPEND(fold->feed.rows) = (Event){position->now, {field[0]}, kind, position->node, NO_PARTNER};
    position->at = end;
    return true;
}

/* Folds the values of a Metric record. It checks all of them before it changes anything. With a literal `count` the
 * loops unroll, and the values stay in registers. */
ALWAYS_INLINE bool fused_values(Fold *fold, Position *position, const uint8_t *at, uint32_t index, uint32_t count)
{
    const uint8_t *end = record_end(position->at);
    uint32_t first = fold->tables->metrics.items[index].first_slot;
    uint32_t node = position->top->sink;
    const SlotRow *slots = &fold->tables->slots.items[first];
    Counter *counters = &fold->counters[first];
    uint64_t amounts[MOST_FUSED_VALUES];
    for (uint32_t i = 0; i < count; i++) {
        enum { VALUE_HEAD_SIZE = 2 }; /* its type and its count byte */
        uint64_t value;
        size_t size = at[1];
        if (UNLIKELY(at[0] != TYPE_UINT64 || size > WIDTH_64 || !counters[i].plain))
            return false;
        memcpy(&value, at + VALUE_HEAD_SIZE, sizeof value);
        at += VALUE_HEAD_SIZE + size;
        bool has_fallen = __builtin_sub_overflow(value & LOW_BYTES[size], counters[i].last, &amounts[i]);
        if (UNLIKELY(has_fallen || amounts[i] > INT64_MAX))
            return false;
    }
    if (UNLIKELY(at != end))
        return false;

    uint64_t start = fold->metric_times[index];
    Span span = {.node = node, .start = start, .end = position->now, .busy = position->now - start, .intervals = 1};
    for (uint32_t i = 0; i < count; i++) {
        counters[i].last += amounts[i];
        *column_cell(fold, slots[i].column, node) += amounts[i];
        if (counters[i].weighted) {
            span.occupancy += slots[i].occupancy_weight * (double)(int64_t)amounts[i];
            span.requests += slots[i].request_weight * (double)(int64_t)amounts[i];
        }
    }
    fold->metric_times[index] = position->now;
    if (node != OUTSIDE && (span.occupancy != 0 || span.requests != 0))
        timeline_add(&fold->timeline, span);
    position->at = end;
    return true;
}

/* Folds a Metric record if it has only rising unsigned counters, as hardware gives them. */
ALWAYS_INLINE bool fused_metric(Fold *fold, const Reader *reader, Position *position)
{
    const uint8_t *at = position->at + RECORD_HEAD_SIZE;
    unsigned odd = position->at[1] == LONG_LENGTH;
    uint64_t local_id = peek_packed(&at, WIDTH_32, &odd);
    uint64_t id = global_id(&reader->local, MAPPING_METRIC, local_id);
    uint32_t index = id_table_get(&fold->tables->ids[IDS_METRIC], id);
    uint32_t count = *at++;
    if (UNLIKELY(odd || index == NONE || count != fold->tables->metrics.items[index].size))
        return false;
    switch (count) { /* the usual counts get code of their own */
    case 2:
        return fused_values(fold, position, at, index, 2);
    case 3:
        return fused_values(fold, position, at, index, 3);
    case 4:
        return fused_values(fold, position, at, index, 4);
    default:
        return count - 1 < MOST_FUSED_VALUES && fused_values(fold, position, at, index, count);
    }
}

/* Takes a timestamp, unless it lies past the clock's segment or past `edge`, or runs backwards. */
ALWAYS_INLINE bool fused_timestamp(const ClockSegment *clock, bool drifting, uint64_t edge, Position *position)
{
    uint64_t raw;
    memcpy(&raw, position->at + 1, sizeof raw);
    uint64_t time = drifting ? clock_correct(clock, raw) : raw + (uint64_t)clock->offset;
    if (UNLIKELY(raw > clock->end || time < position->now || time > edge))
        return false;
    position->now = time;
    position->at += TIMESTAMP_SIZE;
    return true;
}

ALWAYS_INLINE bool fused_record(Fold *fold, const Reader *reader, Position *position, const Frame *last_frame,
                                Feeding feeding)
{
    unsigned type = *position->at;
    if (type == EVENT_ENTER)
        return fused_enter(fold, reader, position, last_frame, feeding);
    if (type == EVENT_LEAVE)
        return fused_leave(fold, reader, position, feeding);
    if (type == EVENT_METRIC)
        return !feeds_rows(fold, feeding, EVENT_METRIC) && fused_metric(fold, reader, position);
    if (feeds_calls(fold, feeding) && UNLIKELY(!fold->feed.in_call))
        return false;
    switch (type) {
    case EVENT_SEND:
    case EVENT_RECV:
        return fused_message(fold, reader, position, false, feeding);
    case EVENT_ISEND:
    case EVENT_IRECV:
        return fused_message(fold, reader, position, true, feeding);
    case EVENT_ISEND_COMPLETE:
    case EVENT_IRECV_REQUEST:
    case EVENT_REQUEST_TEST:
        return fused_note(fold, position, "r", false, feeding);
    case EVENT_COLLECTIVE_BEGIN:
        return fused_note(fold, position, "", true, feeding);
    case EVENT_COLLECTIVE_END:
        return fused_collective(fold, reader, position, feeding);
    default:
        return false;
    }
}

/* Returns the latest time that the loop may pass: the window's next edge, or the limit of time. */
ALWAYS_INLINE uint64_t last_fused_time(const Fold *fold)
{
    return fold->window.next_edge < fold->time_limit ? fold->window.next_edge : fold->time_limit;
}

/* Folds records until one is declined, or the safe part of the chunk ends. */
ALWAYS_INLINE void fused_run(Fold *fold, Reader *reader, bool drifting, Feeding feeding)
{
    const uint8_t *safe_end = reader->file.cursor.end - SAFE_MARGIN;
    if (feeding != FEED_NOTHING && safe_end - reader->file.cursor.at > FEED_STRIDE)
        safe_end = reader->file.cursor.at + FEED_STRIDE;
    const ClockSegment clock = reader->local.segment;
    size_t frames = fold->stack.capacity < MAX_CALL_DEPTH ? fold->stack.capacity : MAX_CALL_DEPTH;
    const Frame *last_frame = fold->stack.items + frames - 1;
    Position position = {reader->file.cursor.at, top_frame(fold), top_frame(fold)->node, reader->time, fold->charged};
    const uint64_t edge = last_fused_time(fold);
    uint64_t events = 0;
    uint64_t last_event_time = fold->now;

    while (position.at < safe_end) {
        if (LIKELY(*position.at == RECORD_TIMESTAMP) && UNLIKELY(!fused_timestamp(&clock, drifting, edge, &position)))
            break;
        if (UNLIKELY(!fused_record(fold, reader, &position, last_frame, feeding)))
            break;
        last_event_time = position.now;
        events++;
    }

    reader->file.cursor.at = position.at;
    reader->time = position.now;
    reader->events += events;
    fold->events += events;
    fold->now = last_event_time;
    fold->charged = position.charged;
    fold->stack.count = (size_t)(position.top - fold->stack.items) + 1;
}

#define LOOP(name, drifting, feeding)                                      \
    static __attribute__((noinline)) void name(Fold *fold, Reader *reader) \
    {                                                                      \
        fused_run(fold, reader, drifting, feeding);                        \
    }

LOOP(steady_loop, false, FEED_NOTHING)
LOOP(drifting_loop, true, FEED_NOTHING)
LOOP(steady_loop_for_calls, false, FEED_CALLS)
LOOP(drifting_loop_for_calls, true, FEED_CALLS)
LOOP(loop_for_rows, true, FEED_ANYTHING)

static void run_loop(Fold *fold, Reader *reader)
{
    bool drifting = reader->local.segment.slope != 0;
    if (fold->feed.with_rows)
        loop_for_rows(fold, reader);
    else if (fold->feed.with_calls && drifting)
        drifting_loop_for_calls(fold, reader);
    else if (fold->feed.with_calls)
        steady_loop_for_calls(fold, reader);
    else if (drifting)
        drifting_loop(fold, reader);
    else
        steady_loop(fold, reader);
}

/* Tells whether the reader is between two plain records, far enough from the end of its chunk. */
static bool is_reader_ready(const Reader *reader)
{
    const Cursor *cursor = &reader->file.cursor;
    if (cursor->end - cursor->at <= SAFE_MARGIN || cursor->big_endian)
        return false;
    return reader->timed && !reader->list_left && reader->limit == UINT64_MAX;
}

/* Tells whether the fast loop can run. It knows nothing of tasks, devices, flushes, or attributes. */
static bool can_fuse(const Fold *fold, const Reader *reader)
{
    if (!is_reader_ready(reader) || !fold->events || fold->kind > LOCATION_THREAD)
        return false;
    if (fold->stack.count >= MAX_CALL_DEPTH || fold->threads.task_floor)
        return false;
    if (is_flushing(fold) || fold->charged_early)
        return false;
    if (fold->attribute.column || fold->script.stamps.attributes.count)
        return false;
    return reader->time <= last_fused_time(fold);
}

bool fold_chunk(Fold *fold, Reader *reader)
{
    if (reader_chunk_done(reader) && !reader_next_chunk(reader))
        return false;
    while (!reader_chunk_done(reader)) {
        if (can_fuse(fold, reader))
            run_loop(fold, reader);
        Event row;
        if (reader_step(reader, &row))
            fold_event(fold, &row);
        if (feed_is_full(&fold->feed))
            break;
    }
    return true;
}
