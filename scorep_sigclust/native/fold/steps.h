/* The steps that the fold's files share, and that the expansion uses to follow a fold. fold.h has the overview. */
#ifndef SIGCLUST_FOLD_STEPS_H
#define SIGCLUST_FOLD_STEPS_H

#include "fold/fold.h"

ALWAYS_INLINE Frame *top_frame(const Fold *fold)
{
    return &fold->stack.items[fold->stack.count - 1];
}

void lengthen_column(Fold *fold, uint32_t column, size_t length);

/* Returns the current location's value of a node, in a column from COLUMN_PUT on. */
ALWAYS_INLINE uint64_t *column_cell(Fold *fold, uint32_t column, uint32_t node)
{
    if (UNLIKELY(node >= fold->columns[column].count))
        lengthen_column(fold, column, (size_t)node + 1);
    return &fold->columns[column].items[node];
}

/* Updates a node's shortest and longest visit. */
ALWAYS_INLINE void note_duration(Node *node, uint64_t duration)
{
    node->shortest = duration < node->shortest ? duration : node->shortest;
    node->longest = duration > node->longest ? duration : node->longest;
}

/* Tells the feed, the signer and the script that a region with these flags was entered. */
ALWAYS_INLINE void begin_call(Fold *fold, uint32_t node, uint32_t flags, uint32_t context, uint64_t now)
{
    if (fold->feed.with_calls && flags & (REGION_MPI | REGION_MEETS) && !fold->mpi_depth)
        feed_begin_call(&fold->feed, &fold->tree, node, fold->tree.labels.items[node].region, now);
    if (flags & REGION_SIGNED) {
        fold->tree.nodes.items[node].called = true;
        if (UNLIKELY(flags & REGION_LOCAL))
            sign_local_call(&fold->signer, fold->tree.nodes.items[node].path);
        else
            sign_call(&fold->signer, fold->tree.nodes.items[node].path, flags & REGION_POLLING);
    }
    if (flags & REGION_MPI) {
        fold->mpi_depth++;
        script_enter(&fold->script, &fold->tree, fold->tables, node, context, now);
    }
}

/* Tells the script and the feed that a region with these flags was left. */
ALWAYS_INLINE void end_call(Fold *fold, uint32_t flags, uint64_t now)
{
    if (flags & REGION_MPI) {
        fold->mpi_depth--;
        fold->last_mpi_leave = now;
        script_leave(&fold->script, now);
    }
    if (flags & (REGION_MPI | REGION_MEETS) && !fold->mpi_depth)
        feed_end_call(&fold->feed, now);
}

/* Returns a record's size, or 0 if it is undefined. */
ALWAYS_INLINE uint64_t known_size(uint64_t bytes)
{
    return bytes == UINT64_MAX ? 0 : bytes;
}

/* Adds a collective's bytes to the frame's call path, and signs it. */
ALWAYS_INLINE void count_collective(Fold *fold, const Frame *frame, const uint64_t *field)
{
    uint32_t comm = defined(fold->tables, IDS_COMM, field[COLLECTIVE_COMM]);
    Node *node = &fold->tree.nodes.items[frame->sink];
    node->bytes[SENT] += known_size(field[COLLECTIVE_SENT]);
    node->bytes[RECEIVED] += known_size(field[COLLECTIVE_RECEIVED]);
    sign_collective(&fold->signer, (unsigned)field[COLLECTIVE_OPERATION], comm, (uint32_t)field[COLLECTIVE_ROOT],
                    field[COLLECTIVE_SENT], field[COLLECTIVE_RECEIVED]);
}

/* Turns the fields of a point-to-point record into a Message. */
ALWAYS_INLINE Message describe_message(Fold *fold, const Frame *frame, uint32_t kind, const uint64_t *field)
{
    uint32_t comm = defined(fold->tables, IDS_COMM, field[MESSAGE_COMM]);
    return (Message){
        .kind = (uint8_t)kind,
        .received = kind >= EVENT_RECV,
        .polled = frame->flags & REGION_POLLING,
        .partner = world_rank(fold->tables, comm, fold->rank_number, field[MESSAGE_PEER], &fold->comm_sides),
        .comm = comm,
        .tag = (uint32_t)field[MESSAGE_TAG],
        .bytes = known_size(field[MESSAGE_BYTES]),
    };
}

/* Adds a message's bytes to the frame's call path, and signs it. Returns the partner's world rank, or NONE. */
ALWAYS_INLINE uint32_t count_message(Fold *fold, const Frame *frame, uint32_t kind, const uint64_t *field)
{
    Message message = describe_message(fold, frame, kind, field);
    fold->rank.odd[ODD_UNRESOLVED_PEER] += message.partner == NONE;
    fold->tree.nodes.items[frame->sink].bytes[message.received] += message.bytes;
    sign_message(&fold->signer, message);
    return message.partner;
}

ALWAYS_INLINE RecordRow message_record(Message message, uint64_t time, uint64_t request)
{
    bool has_bytes = message.bytes;
    return (RecordRow){
        .time = time,
        .request = request,
        .partner = message.partner,
        .comm = message.comm,
        .tag = message.tag,
        .kind = message.kind,
        .sends = has_bytes & !message.received,
        .receives = has_bytes & message.received,
    };
}

ALWAYS_INLINE RecordRow collective_record(const Fold *fold, uint32_t kind, uint64_t time, const uint64_t *field,
                                          uint64_t request)
{
    uint32_t comm = defined(fold->tables, IDS_COMM, field[COLLECTIVE_COMM]);
    return (RecordRow){
        .time = time,
        .request = request,
        .partner = plain_world_rank(fold->tables, comm, field[COLLECTIVE_ROOT]),
        .comm = comm,
        .kind = (uint8_t)kind,
        .operation = (uint8_t)field[COLLECTIVE_OPERATION],
        .sends = field[COLLECTIVE_SENT] != 0,
        .receives = field[COLLECTIVE_RECEIVED] != 0,
    };
}

/* Adds a record to the open call. Where one MPI call wraps another, the call gets the path of the one that has the
 * records. */
ALWAYS_INLINE void feed_record(Feed *feed, const Frame *frame, RecordRow record)
{
    *APPEND(feed->records) = record;
    if (frame->flags & REGION_MPI)
        feed->calls.items[feed->calls.count - 1].path = frame->sink;
}

/* Feeds the collectors one event that has been folded. */
void feed_event(Fold *fold, const Event *row);
/* Fails if a time lies further from the rank's first event than a signed number of ticks can say. */
void check_time(const Fold *fold, uint64_t time);
/* Gives the time since the last charge to the top frame. Returns how much of it was a flush's. */
uint64_t charge_time(Fold *fold);
/* Does the same at an event that is no Enter or Leave, and remembers the ticks, since a parameter may still move
 * them. */
void charge_time_early(Fold *fold);
void push_frame(Fold *fold, Frame frame);
/* Pushes a frame for a node that gets a visit. */
void visit_node(Fold *fold, uint32_t node, uint32_t region, uint32_t flags);
void pop_frame(Fold *fold);
/* Closes frames until `depth` are left. Regions among them were left open. */
void pop_to(Fold *fold, size_t depth);
/* Returns the depth of the innermost frame that is not a region. */
size_t stack_floor(const Fold *fold);
uint32_t child_node(Fold *fold, uint32_t parent, LabelKind kind, uint64_t value);
void fold_enter(Fold *fold, uint32_t region);
void fold_leave(Fold *fold, uint32_t region, Event *row);
void fold_context(Fold *fold, Event *row);
/* Moves the running visit to the sibling node that has this parameter value. */
void fold_parameter(Fold *fold, uint32_t event, uint32_t key, uint64_t value);
void fold_measurement(Fold *fold, const Event *row);

/* Tells whether part of the latest flush has not been charged yet. */
ALWAYS_INLINE bool is_flushing(const Fold *fold)
{
    return fold->charged < fold->flush.end;
}

void fold_flush(Fold *fold, uint64_t end);
/* Moves the flush's part of the uncharged time from `sink` to the flush's node, and returns its ticks. */
uint64_t charge_flush(Fold *fold, uint32_t sink);
uint64_t ticks_without_flushes(const Fold *fold, uint32_t node);

void fold_thread_event(Fold *fold, const Event *row);
/* Starts to repeat the running task's time under the place where it runs, as Score-P does. Call it once the task has
 * entered its outermost region. */
void begin_stub(Fold *fold);
void threads_begin_rank(Threads *threads);
void threads_end_location(Fold *fold);
void threads_free(Threads *threads);

void window_begin_location(Fold *fold);
void window_leave_init(Fold *fold);
void window_enter_finalize(Fold *fold);
/* Opens or closes the window if an edge lies before this time. Call it before each event. */
void window_pass_edges(Fold *fold, uint64_t time);
/* `gap_node` is about to get what was counted outside all regions; OUTSIDE if that is dropped. */
void window_end_location(Fold *fold, uint32_t gap_node);

/* Brings the signer up to date with the fast loop. */
void forget_routes(Fold *fold);
void fold_metric(Fold *fold, const Event *row);
void fold_transfer(Fold *fold, Event *row);
/* Tells whether a record goes into the script. An Enter or Leave is no record. */
bool is_scripted(const Fold *fold, const Event *row);
/* Tells whether a row enters or leaves an MPI call. */
bool names_mpi_call(const Tables *tables, const Event *row);

#endif
