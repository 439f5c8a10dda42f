/* The fast loop: decodes and folds the common records in one pass, without rows.
 *
 * Each step either handles its record wholly or changes nothing. What it declines goes through reader_step()
 * and fold_event(), which define the meaning and report all damage. */
#include "fold/fold.h"

/* A timestamp, a record with a one-byte length and an 8-byte load past it fit in this, as do the fields of a
 * Metric record that overrun its length. So the loop checks the end of the chunk once per record. */
enum { MOST_FUSED_VALUES = 24, SAFE_MARGIN = 9 + 2 + 255 + 2 * LONGEST_PACKED + 16 };

enum { TAPPED_STRIDE = 1 << 14 }; /* bytes between two looks at the tap */

typedef struct {
    const uint8_t *at;
    Frame *top;
    uint32_t node; /* the top frame's, kept apart because each Enter waits for it */
    uint64_t now, charged;
} Position;

/* Reads a packed number without branching. `odd` collects the count bytes that are out of range. */
ALWAYS_INLINE uint64_t peek_packed(const uint8_t **at, unsigned width, unsigned *odd)
{
    unsigned count = **at;
    uint64_t value;
    memcpy(&value, *at + 1, sizeof value);
    *odd |= count > width;
    *at += 1 + (count & 15);
    return value & LOW_BYTES[count & 15];
}

/* With a literal `layout` this is straight code. Gives the end of the record, or NULL to decline it. */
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
            field[i] = peek_packed(&at, layout[i] == 'q' || layout[i] == 'r' ? 8 : 4, &odd);
        }
    }
    return odd || (has_length && at != record + 2 + record[1]) ? NULL : at;
}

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

/* The region of an Enter or Leave, or NONE to decline it. */
ALWAYS_INLINE uint32_t peek_region(Fold *fold, const Reader *reader, const uint8_t **at)
{
    size_t count = **at;
    if (UNLIKELY(count > 4))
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
typedef enum { TAP_NOTHING, TAP_CALLS, TAP_ANYTHING } Tapping;

ALWAYS_INLINE bool taps_calls(const Fold *fold, Tapping tapping)
{
    return tapping == TAP_CALLS || (tapping == TAP_ANYTHING && fold->tap.with_calls);
}

ALWAYS_INLINE bool taps_rows(const Fold *fold, Tapping tapping, unsigned kind)
{
    return tapping == TAP_ANYTHING && fold->tap.wanted[kind];
}

ALWAYS_INLINE void tap_region_row(Fold *fold, const Reader *reader, const Position *position, uint32_t node)
{
    const uint8_t *at = position->at + 1;
    unsigned odd = 0;
    uint64_t id = global_id(&reader->local, MAPPING_REGION, peek_packed(&at, 4, &odd));
    *APPEND(fold->tap.rows) = (Event){position->now, {id}, *position->at, node, -1};
}

ALWAYS_INLINE bool fused_enter(Fold *fold, const Reader *reader, Position *position, const Frame *last_frame,
                               Tapping tapping)
{
    const uint8_t *at = position->at + 1;
    uint32_t region = peek_region(fold, reader, &at);
    Frame *top = position->top;
    if (UNLIKELY(region == NONE || top == last_frame))
        return false;
    uint64_t key = (uint64_t)position->node << 32 | region;
    Step *step = &fold->steps[(position->node + region * 613) % STEP_CACHE_SIZE];
    if (UNLIKELY(step->key != key)) {
        uint32_t node = child_node(fold, top->node, LABEL_REGION, region);
        *step = (Step){key, node, fold->tree.nodes.items[node].flags};
    }
    uint32_t node = step->node, flags = step->flags;
    Node *nodes = fold->tree.nodes.items;
    nodes[top->sink].ticks += position->now - position->charged;
    if (taps_calls(fold, tapping))
        note_gain(&fold->tree, top->sink, position->now - position->charged);
    if (taps_rows(fold, tapping, EVENT_ENTER))
        tap_region_row(fold, reader, position, node);
    nodes[node].visits++;
    top[1] = (Frame){node, node, region, flags, position->now};
    if (UNLIKELY(flags))
        begin_call(fold, node, flags, NONE, position->now);
    *position = (Position){at, top + 1, node, position->now, position->now};
    return true;
}

ALWAYS_INLINE bool fused_leave(Fold *fold, const Reader *reader, Position *position, Tapping tapping)
{
    const uint8_t *at = position->at + 1;
    Frame *top = position->top;
    if (UNLIKELY(peek_region(fold, reader, &at) != top->region))
        return false;
    Node *node = &fold->tree.nodes.items[top->sink];
    node->ticks += position->now - position->charged;
    note_duration(node, position->now - top->entered);
    if (taps_calls(fold, tapping))
        note_gain(&fold->tree, top->sink, position->now - position->charged);
    if (taps_rows(fold, tapping, EVENT_LEAVE))
        tap_region_row(fold, reader, position, top->node);
    if (UNLIKELY(top->flags))
        end_call(fold, top->flags, position->now);
    *position = (Position){at, top - 1, top[-1].node, position->now, position->now};
    return true;
}

ALWAYS_INLINE bool is_usual_peer(const Tables *tables, uint64_t comm_id, uint64_t peer)
{
    uint32_t comm = id_table_get(&tables->ids[IDS_COMM], comm_id);
    return comm != NONE && tables->comms.items[comm].kind == COMM_GROUP && peer < tables->comms.items[comm].size[0];
}

static void forget_route(Fold *fold, Route *route)
{
    if (route->untallied)
        tally_messages(&fold->signer, route->message, route->untallied);
    route->untallied = route->kind = 0;
}

void forget_routes(Fold *fold)
{
    for (size_t i = 0; i < ROUTE_CACHE_SIZE; i++)
        forget_route(fold, &fold->routes[i]);
}

/* No packed number is the start of another, so equal bytes are equal fields. */
ALWAYS_INLINE bool is_route_of(const Route *route, const uint8_t *record)
{
    uint64_t bytes[2];
    memcpy(bytes, record + 2, sizeof bytes);
    return !(((bytes[0] ^ route->key[0]) & route->mask[0]) | ((bytes[1] ^ route->key[1]) & route->mask[1])
             | (record[0] ^ route->kind));
}

/* What follows a route's bytes. False unless the record ends there. */
ALWAYS_INLINE bool peek_request(const uint8_t *record, size_t key_size, bool has_request, uint64_t *request)
{
    const uint8_t *at = record + 2 + key_size;
    unsigned odd = 0;
    *request = has_request ? peek_packed(&at, 8, &odd) : 0;
    return !odd && at == record + 2 + record[1];
}

/* Finds or makes the route of a message that was not the expected one. NULL declines it. */
static __attribute__((noinline)) Route *find_route(Fold *fold, const Reader *reader, const Frame *frame,
                                                   const uint8_t *record, bool has_request)
{
    uint64_t field[EVENT_FIELDS];
    const uint8_t *end = peek_fields(record + 1, "pCiq", false, field);
    size_t size = end ? (size_t)(end - record) - 2 : SIZE_MAX;
    if (size > ROUTE_KEY_SIZE || size > record[1])
        return NULL;
    Hash spread = hash_absorb((Hash){record[0] ^ field[0] << 8 ^ field[1] << 32, 0}, field[2] << 16 ^ field[3] << 40);
    Route *route = &fold->routes[spread.low % ROUTE_CACHE_SIZE];
    if (is_route_of(route, record))
        return route;
    field[1] = global_id(&reader->local, MAPPING_COMM, field[1]);
    uint64_t request;
    /* Making a route numbers its partner, so the record has to be whole. */
    if (!is_usual_peer(fold->tables, field[1], field[0]) || !peek_request(record, size, has_request, &request))
        return NULL;

    forget_route(fold, route);
    memcpy(route->key, record + 2, ROUTE_KEY_SIZE);
    route->mask[0] = LOW_BYTES[size < 8 ? size : 8];
    route->mask[1] = LOW_BYTES[size < 8 ? 0 : size - 8];
    route->key_size = (uint8_t)size;
    route->message = describe_message(fold, frame, record[0], field);
    memcpy(route->field, field, sizeof route->field);
    route->mark = mark_message(&fold->signer, route->message);
    route->script[0] = route->kind = record[0];
    route->script_size = (uint8_t)(script_put_fields(&fold->script, route->script + 1, "pCiq", field) - route->script);
    return route;
}

/* Programs send the same few messages in the same order, so the usual one needs no decoding at all. */
ALWAYS_INLINE bool fused_message(Fold *fold, const Reader *reader, Position *position, bool has_request, Tapping tapping)
{
    const uint8_t *record = position->at, *end = record + 2 + record[1];
    if (UNLIKELY(position->top->flags & REGION_POLLING))
        return false;
    uint8_t *next = &fold->routes[fold->last_route].next;
    Route *route = &fold->routes[*next];
    if (UNLIKELY(!is_route_of(route, record))) {
        if (!(route = find_route(fold, reader, position->top, record, has_request)))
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
        uint8_t *item = memcpy(script_room(&fold->script), route->script, ROUTE_SCRIPT_SIZE);
        script_commit(&fold->script, script_put_fields(&fold->script, item + route->script_size, has_request ? "r" : "", &request));
    }
    if (taps_calls(fold, tapping))
        tap_record(&fold->tap, position->top, message_record(route->message, position->now, request));
    if (taps_rows(fold, tapping, route->kind)) {
        const uint64_t *field = route->field;
        *APPEND(fold->tap.rows) = (Event){position->now, {field[0], field[1], field[2], field[3], request},
                                          route->kind, position->node, route->message.partner};
    }
    position->at = end;
    return true;
}

ALWAYS_INLINE bool fused_collective(Fold *fold, const Reader *reader, Position *position, Tapping tapping)
{
    uint64_t field[EVENT_FIELDS];
    const uint8_t *end = peek_fields(position->at, "bCoqq", true, field);
    field[1] = global_id(&reader->local, MAPPING_COMM, field[1]);
    if (UNLIKELY(!end || id_table_get(&fold->tables->ids[IDS_COMM], field[1]) == NONE))
        return false;
    count_collective(fold, position->top, field);
    script_record(&fold->script, EVENT_COLLECTIVE_END, "bCoqq", field, position->now);
    if (taps_calls(fold, tapping))
        tap_record(&fold->tap, position->top, collective_record(fold, EVENT_COLLECTIVE_END, position->now, field, 0));
    if (taps_rows(fold, tapping, EVENT_COLLECTIVE_END))
        *APPEND(fold->tap.rows) = (Event){position->now, {field[0], field[1], field[2], field[3], field[4]},
                                          EVENT_COLLECTIVE_END, position->node, -1};
    position->at = end;
    return true;
}

/* A record that adds to no value. */
ALWAYS_INLINE bool fused_note(Fold *fold, Position *position, const char *layout, bool has_length, Tapping tapping)
{
    uint64_t field[EVENT_FIELDS] = {0};
    uint8_t kind = *position->at;
    const uint8_t *end = peek_fields(position->at, layout, has_length, field);
    if (UNLIKELY(!end))
        return false;
    script_record(&fold->script, kind, layout, field, position->now);
    if (taps_calls(fold, tapping) && kind != EVENT_REQUEST_TEST)
        tap_record(&fold->tap, position->top, (RecordRow){position->now, field[0], NONE, NONE, .kind = kind});
    if (taps_rows(fold, tapping, kind))
        *APPEND(fold->tap.rows) = (Event){position->now, {field[0]}, kind, position->node, -1};
    position->at = end;
    return true;
}

/* With a literal `count` the loops unroll, and the values stay in registers. */
ALWAYS_INLINE bool fused_values(Fold *fold, Position *position, const uint8_t *at, uint32_t index, uint32_t count)
{
    const uint8_t *end = position->at + 2 + position->at[1];
    uint32_t first = fold->tables->metrics.items[index].first_slot, node = position->top->sink;
    const SlotRow *slots = &fold->tables->slots.items[first];
    Counter *counters = &fold->counters[first];
    uint64_t amounts[MOST_FUSED_VALUES];
    for (uint32_t i = 0; i < count; i++) {
        uint64_t value;
        size_t size = at[1];
        if (UNLIKELY(at[0] != TYPE_UINT64 || size > 8 || !counters[i].plain))
            return false;
        memcpy(&value, at + 2, sizeof value);
        at += 2 + size;
        if (UNLIKELY(__builtin_sub_overflow(value & LOW_BYTES[size], counters[i].last, &amounts[i])
                     || amounts[i] > INT64_MAX))
            return false;
    }
    if (UNLIKELY(at != end))
        return false;

    uint64_t start = fold->metric_times[index];
    Span span = {0, node, start, position->now, position->now - start, .intervals = 1};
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

/* Rising unsigned counters, as hardware gives them. */
ALWAYS_INLINE bool fused_metric(Fold *fold, const Reader *reader, Position *position)
{
    const uint8_t *at = position->at + 2;
    unsigned odd = position->at[1] == LONG_LENGTH;
    uint64_t id = global_id(&reader->local, MAPPING_METRIC, peek_packed(&at, 4, &odd));
    uint32_t index = id_table_get(&fold->tables->ids[IDS_METRIC], id), count = *at++;
    if (UNLIKELY(odd || index == NONE || count != fold->tables->metrics.items[index].size))
        return false;
    switch (count) {
    case 2: return fused_values(fold, position, at, index, 2);
    case 3: return fused_values(fold, position, at, index, 3);
    case 4: return fused_values(fold, position, at, index, 4);
    default: return count - 1 < MOST_FUSED_VALUES && fused_values(fold, position, at, index, count);
    }
}

ALWAYS_INLINE bool fused_timestamp(const ClockSegment *clock, bool drifting, uint64_t edge, Position *position)
{
    uint64_t raw;
    memcpy(&raw, position->at + 1, sizeof raw);
    uint64_t time = drifting ? clock_correct(clock, raw) : raw + (uint64_t)clock->offset;
    if (UNLIKELY(raw > clock->end || time < position->now || time > edge))
        return false;
    position->now = time;
    position->at += 9;
    return true;
}

ALWAYS_INLINE bool fused_record(Fold *fold, const Reader *reader, Position *position, const Frame *last_frame,
                                Tapping tapping)
{
    unsigned type = *position->at;
    if (type == EVENT_ENTER)
        return fused_enter(fold, reader, position, last_frame, tapping);
    if (type == EVENT_LEAVE)
        return fused_leave(fold, reader, position, tapping);
    if (type == EVENT_METRIC)
        return !taps_rows(fold, tapping, EVENT_METRIC) && fused_metric(fold, reader, position);
    if (taps_calls(fold, tapping) && UNLIKELY(!fold->tap.in_call))
        return false;
    switch (type) {
    case EVENT_SEND: case EVENT_RECV:
        return fused_message(fold, reader, position, false, tapping);
    case EVENT_ISEND: case EVENT_IRECV:
        return fused_message(fold, reader, position, true, tapping);
    case EVENT_ISEND_COMPLETE: case EVENT_IRECV_REQUEST: case EVENT_REQUEST_TEST:
        return fused_note(fold, position, "r", false, tapping);
    case EVENT_COLLECTIVE_BEGIN:
        return fused_note(fold, position, "", true, tapping);
    case EVENT_COLLECTIVE_END:
        return fused_collective(fold, reader, position, tapping);
    default:
        return false;
    }
}

ALWAYS_INLINE uint64_t last_fused_time(const Fold *fold)
{
    return fold->window.next_edge < fold->time_limit ? fold->window.next_edge : fold->time_limit;
}

ALWAYS_INLINE void fused_run(Fold *fold, Reader *reader, bool drifting, Tapping tapping)
{
    const uint8_t *safe_end = reader->file.cursor.end - SAFE_MARGIN;
    if (tapping != TAP_NOTHING && safe_end - reader->file.cursor.at > TAPPED_STRIDE)
        safe_end = reader->file.cursor.at + TAPPED_STRIDE;
    const ClockSegment clock = reader->local.segment;
    size_t frames = fold->stack.capacity < MAX_CALL_DEPTH ? fold->stack.capacity : MAX_CALL_DEPTH;
    const Frame *last_frame = fold->stack.items + frames - 1;
    Position position = {reader->file.cursor.at, top_frame(fold), top_frame(fold)->node, reader->time, fold->charged};
    const uint64_t edge = last_fused_time(fold);
    uint64_t events = 0, last_event_time = fold->now;

    while (position.at < safe_end) {
        if (LIKELY(*position.at == RECORD_TIMESTAMP) && UNLIKELY(!fused_timestamp(&clock, drifting, edge, &position)))
            break;
        if (UNLIKELY(!fused_record(fold, reader, &position, last_frame, tapping)))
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

#define LOOP(name, drifting, tapping)                                      \
    static __attribute__((noinline)) void name(Fold *fold, Reader *reader) \
    {                                                                      \
        fused_run(fold, reader, drifting, tapping);                        \
    }

LOOP(steady_loop, false, TAP_NOTHING)
LOOP(drifting_loop, true, TAP_NOTHING)
LOOP(steady_loop_for_calls, false, TAP_CALLS)
LOOP(drifting_loop_for_calls, true, TAP_CALLS)
LOOP(loop_for_rows, true, TAP_ANYTHING)

static void run_loop(Fold *fold, Reader *reader)
{
    bool drifting = reader->local.segment.slope != 0;
    if (fold->tap.with_rows)
        loop_for_rows(fold, reader);
    else if (fold->tap.with_calls)
        (drifting ? drifting_loop_for_calls : steady_loop_for_calls)(fold, reader);
    else
        (drifting ? drifting_loop : steady_loop)(fold, reader);
}

/* The fast loop knows nothing of tasks, devices, flushes, or events that wait for the next one. */
static bool can_fuse(const Fold *fold, const Reader *reader)
{
    const Cursor *cursor = &reader->file.cursor;
    return cursor->end - cursor->at > SAFE_MARGIN && !cursor->big_endian && reader->timed && !reader->list_left
           && reader->limit == UINT64_MAX && fold->events && fold->kind <= LOCATION_THREAD
           && fold->stack.count < MAX_CALL_DEPTH && !fold->threads.task_floor && !is_flushing(fold)
           && !fold->charged_early && !fold->attribute.column && !fold->script.stamps.attributes.count
           && reader->time <= last_fused_time(fold);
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
        if (tap_is_full(&fold->tap))
            break;
    }
    return true;
}
