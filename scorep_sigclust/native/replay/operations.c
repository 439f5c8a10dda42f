#include "replay/operations.h"

#include <stdlib.h>

#include "base/pages.h"

enum { BUFFERED_OPERATIONS = 1 << 12, RECORDING_OFF = 2 };

/* By OTF2's number of the collective. */
static const uint8_t PATTERNS[256] = {
    [0] = PATTERN_BARRIER,
    [1] = PATTERN_BROADCAST, [4 ... 5] = PATTERN_BROADCAST,
    [2 ... 3] = PATTERN_REDUCE, [12] = PATTERN_REDUCE,
    [6 ... 8] = PATTERN_ALL_TO_ALL, [11] = PATTERN_ALL_TO_ALL, [13] = PATTERN_ALL_TO_ALL, [16] = PATTERN_ALL_TO_ALL,
    [9 ... 10] = PATTERN_ALLTOALLV,
    [14 ... 15] = PATTERN_SCAN,
};

/* A call on its way into operations. */
typedef struct {
    OperationWriter *writer;
    Operation blank;
    size_t first; /* its first operation in the buffer */
    uint64_t collective_begin;
    uint64_t task_since, task_ticks;
} Call;

ALWAYS_INLINE uint32_t short_ticks(uint64_t later, uint64_t earlier)
{
    return beyond(later, earlier) < UINT32_MAX ? (uint32_t)beyond(later, earlier) : UINT32_MAX;
}

ALWAYS_INLINE bool is_polling(CallStyle style)
{
    return style >= STYLE_TEST && style <= STYLE_PROBE;
}

ALWAYS_INLINE Operation *append(Call *call, OperationKind kind, unsigned flags)
{
    OperationWriter *writer = call->writer;
    Operation *operation = APPEND(writer->buffer);
    *operation = call->blank;
    operation->kind = kind;
    operation->flags = (uint8_t)flags;
    writer->stream.most_waits += !!(flags & COMPLETES);
    return operation;
}

ALWAYS_INLINE Operation *append_mpi(Call *call, OperationKind kind, unsigned flags)
{
    OperationWriter *writer = call->writer;
    Operation *operation = append(call, kind, flags);
    operation->aside = writer->stream.aside;
    writer->stream.aside = 0;
    writer->stream.mpi_operations++;
    return operation;
}

ALWAYS_INLINE uint32_t take_slot(OperationWriter *writer)
{
    if (writer->free_slots.count)
        return writer->free_slots.items[--writer->free_slots.count];
    APPEND(writer->requests);
    return (uint32_t)writer->requests.count - 1;
}

/* A call posts all its operations before it completes any, so slots come free only when it ends. */
static void free_slots_of(OperationWriter *writer, size_t first)
{
    for (size_t i = first; i < writer->buffer.count; i++)
        if (writer->buffer.items[i].flags & COMPLETES && writer->buffer.items[i].slot != NONE)
            *APPEND(writer->free_slots) = writer->buffer.items[i].slot;
}

static void post_request(Call *call, Operation *posting, uint64_t id)
{
    OperationWriter *writer = call->writer;
    /* An id that comes again belongs to a request that was freed, and that nobody will complete. */
    uint32_t slot = map_get(&writer->request_slots, id, 0);
    if (slot == NONE)
        map_set(&writer->request_slots, id, 0, slot = take_slot(writer));
    posting->slot = slot;
    writer->requests.items[slot] = (Request){writer->written + writer->buffer.count - 1, posting->kind};
}

/* NULL if its posting was not recorded. */
static const Request *take_request(OperationWriter *writer, uint64_t id)
{
    uint32_t slot = map_get(&writer->request_slots, id, 0);
    if (slot == NONE)
        return NULL;
    map_remove(&writer->request_slots, id, 0);
    return &writer->requests.items[slot];
}

/* Tells a posting what has become of it. */
static void amend(OperationWriter *writer, const Request *request, const Operation *outcome)
{
    Operation stored, *posting = &stored;
    uint64_t offset = request->posting * sizeof stored;
    if (request->posting >= writer->written)
        posting = &writer->buffer.items[request->posting - writer->written];
    else
        read_fully(writer->descriptor, &stored, sizeof stored, offset);
    posting->kind = outcome->kind;
    posting->pattern = outcome->pattern;
    posting->peer = outcome->peer;
    posting->comm = outcome->comm;
    posting->tag = outcome->tag;
    posting->flags |= outcome->flags & (SENDS_BYTES | RECEIVES_BYTES);
    if (posting == &stored)
        write_fully(writer->descriptor, &stored, sizeof stored, offset);
}

ALWAYS_INLINE Operation *append_message(Call *call, OperationKind kind, unsigned flags, const RecordRow *record)
{
    Operation *operation = append_mpi(call, kind, flags);
    operation->peer = record->partner;
    operation->comm = record->comm;
    operation->tag = record->tag;
    operation->lag = kind == OP_SEND ? short_ticks(record->time, operation->enter)
                                     : short_ticks(operation->leave, record->time);
    return operation;
}

/* Without its posting, a completion stands for both. */
static void complete_request(Call *call, Operation *completion, uint64_t id)
{
    OperationWriter *writer = call->writer;
    const Request *request = take_request(writer, id);
    if (request && request->kind == OP_NOTHING) {
        completion->slot = (uint32_t)(request - writer->requests.items);
        amend(writer, request, completion);
    } else {
        completion->slot = take_slot(writer);
        completion->flags |= POSTS;
    }
}

static void note_group(OperationWriter *writer, uint32_t comm, bool is_team)
{
    if (map_get(&writer->known_groups, comm, is_team) == NONE) {
        map_set(&writer->known_groups, comm, is_team, 0);
        *APPEND(writer->groups) = comm;
        *APPEND(writer->groups) = is_team;
    }
}

/* A blocking collective counts as a call of its own. */
static void end_call_here(Call *call)
{
    if (call->writer->buffer.count > call->first)
        call->writer->buffer.items[call->writer->buffer.count - 1].flags |= ENDS_CALL;
}

static void add_collective(Call *call, const RecordRow *record)
{
    bool blocking = record->kind == EVENT_COLLECTIVE_END;
    if (!PATTERNS[record->operation])
        return;
    if (blocking)
        end_call_here(call);
    note_group(call->writer, record->comm, false);
    Operation *operation =
        append_mpi(call, OP_COLLECTIVE, COMPLETES | record->sends * SENDS_BYTES | record->receives * RECEIVES_BYTES);
    operation->pattern = PATTERNS[record->operation];
    operation->peer = record->partner;
    operation->comm = record->comm;
    if (blocking) {
        operation->flags |= POSTS | ENDS_CALL;
        operation->lag = short_ticks(call->collective_begin, operation->enter);
        operation->tag = short_ticks(operation->leave, record->time);
    } else {
        complete_request(call, operation, record->request);
    }
}

static Operation *add_team_meeting(Call *call, uint32_t team, Pattern pattern)
{
    end_call_here(call);
    note_group(call->writer, team, true);
    Operation *operation = append(call, OP_COLLECTIVE, POSTS | COMPLETES | ENDS_CALL);
    operation->pattern = pattern;
    operation->comm = team;
    return operation;
}

static void add_thread_record(Call *call, const RecordRow *record)
{
    OperationWriter *writer = call->writer;
    if (record->kind == EVENT_THREAD_FORK) {
        writer->fork = call->blank;
        writer->fork.kind = OP_COLLECTIVE;
    } else if (record->kind == EVENT_TEAM_BEGIN) {
        *APPEND(writer->teams) = record->comm;
        Operation *begin = add_team_meeting(call, record->comm, PATTERN_FORK);
        if (writer->fork.kind != OP_NOTHING) {
            begin->enter = writer->fork.enter;
            begin->spent = writer->fork.spent;
            begin->flags |= SENDS_BYTES;
        }
        writer->fork.kind = OP_NOTHING;
    } else if (record->kind == EVENT_TEAM_END) {
        writer->teams.count -= writer->teams.count > 0;
    } else if (record->kind == EVENT_TASK_SWITCH) {
        call->task_ticks += call->task_since ? beyond(record->time, call->task_since) : 0;
        call->task_since = record->operation ? record->time : 0;
    }
}

ALWAYS_INLINE void add_record(Call *call, const RecordRow *record)
{
    OperationWriter *writer = call->writer;
    const Request *request;
    switch (record->kind) {
    case EVENT_SEND:
        append_message(call, OP_SEND, POSTS | COMPLETES, record)->slot = take_slot(writer);
        break;
    case EVENT_PROBE: /* a matched probe takes the message, and what receives it later cannot wait */
        if (record->request == UINT64_MAX)
            break;
        __attribute__((fallthrough));
    case EVENT_RECV:
        append_message(call, OP_RECEIVE, POSTS | COMPLETES, record)->slot = take_slot(writer);
        break;
    case EVENT_ISEND:
        post_request(call, append_message(call, OP_SEND, POSTS, record), record->request);
        break;
    case EVENT_IRECV_REQUEST: case EVENT_COLLECTIVE_REQUEST:
        post_request(call, append_mpi(call, OP_NOTHING, POSTS), record->request);
        break;
    case EVENT_ISEND_COMPLETE:
        if ((request = take_request(writer, record->request)) && request->kind == OP_SEND)
            append_mpi(call, OP_SEND, COMPLETES)->slot = (uint32_t)(request - writer->requests.items);
        break;
    case EVENT_IRECV:
        complete_request(call, append_message(call, OP_RECEIVE, COMPLETES, record), record->request);
        break;
    case EVENT_REQUEST_CANCELLED:
        if ((request = take_request(writer, record->request))) {
            amend(writer, request, &call->blank);
            *APPEND(writer->free_slots) = (uint32_t)(request - writer->requests.items);
        }
        break;
    case EVENT_COLLECTIVE_BEGIN:
        call->collective_begin = record->time;
        break;
    case EVENT_COLLECTIVE_END: case EVENT_COLLECTIVE_COMPLETE:
        add_collective(call, record);
        break;
    case EVENT_MEASUREMENT_ON_OFF:
        if (record->operation == RECORDING_OFF)
            append(call, OP_PAUSE, 0);
        break;
    default:
        add_thread_record(call, record);
    }
}

/* Tests lead up to a test that succeeds, and probes to a receive. Any other call ends them in vain. */
static void insert_polls(Call *call)
{
    OperationWriter *writer = call->writer;
    Operation polls = writer->polls, *first = &writer->buffer.items[call->first];
    bool receives = first->flags & POSTS && (first->kind == OP_RECEIVE || first->kind == OP_NOTHING);
    if (is_polling(call->blank.style))
        polls.leave = call->blank.leave;
    else if (polls.style == STYLE_TEST || !receives)
        return;
    size_t count = writer->buffer.count - call->first;
    for (size_t i = 0; i < count; i++)
        if ((first[i].flags & (POSTS | COMPLETES)) == POSTS)
            writer->requests.items[first[i].slot].posting++;
    APPEND(writer->buffer);
    first = &writer->buffer.items[call->first];
    memmove(first + 1, first, count * sizeof *first);
    *first = polls;
    writer->stream.most_waits += MOST_POLLING_PATHS;
}

static void add_call_without_operations(OperationWriter *writer, const Operation *call, bool is_mpi)
{
    StreamRow *stream = &writer->stream;
    if (!is_polling(call->style)) {
        writer->polls.kind = OP_NOTHING;
    } else if (writer->polls.kind == OP_POLLS && writer->polls.style != STYLE_PROBE && call->style != STYLE_PROBE) {
        writer->polls.leave = call->leave;
        writer->polls.style = call->style;
    } else {
        writer->polls = *call;
        writer->polls.kind = OP_POLLS;
    }
    if (call->style == STYLE_INIT) {
        stream->init_enter = call->enter;
        stream->init_leave = call->leave;
        stream->init_spent = call->spent;
        stream->init_path = call->path;
        stream->aside = 0;
    } else if (call->style == STYLE_FINALIZE && !stream->final_enter) {
        stream->final_enter = call->enter;
        stream->final_spent = call->spent;
    } else if (is_mpi && call->style != STYLE_FILE && !stream->final_enter) {
        stream->aside += beyond(call->leave, call->enter);
    }
}

ALWAYS_INLINE void add_call(OperationWriter *writer, const CallRow *row, const RecordRow *record, const RecordRow *end)
{
    CallStyle style = row->region < writer->styles.count ? writer->styles.items[row->region] : STYLE_OTHER;
    uint32_t spent = (uint32_t)writer->stream.spent + row->spent_end;
    Call call = {writer, {row->enter, row->leave, 0, spent, row->path, .slot = NONE, .style = style},
                 writer->buffer.count};
    bool is_edge = style == STYLE_INIT || style == STYLE_FINALIZE, of_threads = style >= STYLE_IMPLICIT_BARRIER;
    for (; record < end && !is_edge; record++)
        add_record(&call, record);
    if (of_threads && writer->teams.count) {
        Pattern pattern = style == STYLE_IMPLICIT_BARRIER ? PATTERN_IMPLICIT_BARRIER : PATTERN_EXPLICIT_BARRIER;
        add_team_meeting(&call, writer->teams.items[writer->teams.count - 1], pattern)->aside =
            call.task_ticks + (call.task_since ? beyond(row->leave, call.task_since) : 0);
    }
    if (writer->buffer.count == call.first) {
        add_call_without_operations(writer, &call.blank, !of_threads);
        return;
    }
    free_slots_of(writer, call.first);
    if (UNLIKELY(writer->polls.kind == OP_POLLS)) {
        insert_polls(&call);
        writer->polls.kind = OP_NOTHING;
    }
    end_call_here(&call);
}

void operations_flush(OperationWriter *writer)
{
    write_fully(writer->descriptor, writer->buffer.items, writer->buffer.count * sizeof(Operation),
                writer->written * sizeof(Operation));
    writer->written += writer->buffer.count;
    writer->buffer.count = 0;
}

void operations_add(OperationWriter *writer, const CallRow *calls, size_t call_count, const RecordRow *records,
                    size_t record_count, size_t spent_count)
{
    uint64_t before = writer->written + writer->buffer.count;
    for (size_t i = 0, first = 0; i < call_count; first = calls[i++].records_end) {
        if (calls[i].records_end < first || calls[i].records_end > record_count || calls[i].spent_end > spent_count)
            damage("a batch of calls is inconsistent");
        add_call(writer, &calls[i], records + first, records + calls[i].records_end);
        if (writer->buffer.count >= BUFFERED_OPERATIONS)
            operations_flush(writer);
    }
    writer->stream.operations += writer->written + writer->buffer.count - before;
    writer->stream.spent += spent_count;
    if (writer->stream.spent >= NONE || writer->stream.most_waits >= NONE)
        fail(FAILURE_LIMIT, "a thread has more than the limit of %u calls and stretches between them", NONE);
}

void operations_begin_location(OperationWriter *writer)
{
    writer->stream = (StreamRow){0};
    writer->polls.kind = writer->fork.kind = OP_NOTHING;
    writer->requests.count = writer->free_slots.count = writer->teams.count = writer->groups.count = 0;
    map_clear(&writer->request_slots);
    map_clear(&writer->known_groups);
}

void operations_free(OperationWriter *writer)
{
    void *arrays[] = {writer->styles.items, writer->buffer.items, writer->requests.items, writer->free_slots.items,
                      writer->teams.items, writer->groups.items};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        free(arrays[i]);
    map_free(&writer->request_slots);
    map_free(&writer->known_groups);
}
