/* Folds the events of consecutive ranks into call paths, values, signatures and scripts.
 *
 * fold.c has the course of a rank and its locations, stack.c the call stack, threads.c threads and
 * tasks, counters.c metrics, transfers.c messages, RMA and I/O, window.c what lies outside the
 * window, flush.c buffer flushes, tapping.c what collectors get, and fused.c the fast loop. */
#ifndef SIGCLUST_FOLD_H
#define SIGCLUST_FOLD_H

#include "fold/calltree.h"
#include "otf2/decode.h"
#include "messages/script.h"
#include "fold/tap.h"
#include "fold/timeline.h"

/* The columns that are always there; formats/otf2/tables.py names them and adds one per counter. */
enum {
    COLUMN_VISITS, COLUMN_TICKS, COLUMN_SHORTEST, COLUMN_LONGEST, COLUMN_SENT, COLUMN_RECEIVED,
    /* From here on, a column gets memory when it first gets a value. */
    COLUMN_PUT, COLUMN_GET, COLUMN_IO_READ, COLUMN_IO_WRITTEN, COLUMN_HITS, COLUMN_FLUSH_CORRECTION,
    COLUMN_FORK_JOIN,
    FIXED_COLUMNS,
};

/* Irregularities, counted so that each can be named in a warning. */
enum {
    ODD_LEFT_OPEN, ODD_CROSSED, ODD_UNMATCHED_LEAVE, ODD_UNKNOWN_RECORD, ODD_UNRESOLVED_PEER, ODD_FLUSH,
    ODD_RECORDING_OFF, ODD_COUNTER_WRAP, ODD_COUNTER_RESET, ODD_NO_FORK, ODD_NOT_A_NUMBER, ODD_MISNAMED_LEAVE,
    ODD_COUNT,
};

typedef enum { LOCATION_MASTER, LOCATION_THREAD, LOCATION_GPU, LOCATION_METRIC } LocationKind;

/* What a frame is if it is not a region. A Leave never looks below one of these. */
enum {
    FRAME_BASE = NONE - 7, FRAME_PROGRAM, FRAME_TEAM, FRAME_TASK, FRAME_THREAD, FRAME_OFF,
};

typedef struct {
    uint32_t node;   /* the parent of what is entered next */
    uint32_t sink;   /* gets the time; OUTSIDE where the thread only waits for work */
    uint32_t region; /* an index of Tables.regions, or FRAME_... */
    uint32_t flags;  /* the region's, if the frame is a recorded call and not merely sampled */
    uint64_t entered; /* of FRAME_TEAM: the team */
} Frame;

typedef ARRAY(Frame) Frames;

typedef struct {
    uint64_t last;
    uint32_t falls;
    bool seen;
    bool plain;    /* seen, unsigned and accumulated: the fast loop can take it */
    bool weighted; /* part of the latency pair */
    bool listed;   /* of a metric's first value: the metric is in `metrics_seen` */
} Counter;

typedef struct {
    Indices forks;   /* the master's node at each fork */
    size_t next;     /* the fork that the current location joins next */
} Team;

typedef struct {
    Frames frames;
    uint64_t since; /* when it was suspended */
} Task;

typedef struct {
    uint32_t node;  /* the path that forks */
    uint64_t ticks; /* its own time up to the fork */
} OpenFork;

typedef struct {
    Map team_index;
    ARRAY(Team) teams;
    bool forked;        /* the next team is this location's own */
    ARRAY(OpenFork) open_forks;
    Map task_index;
    ARRAY(Task) tasks;  /* suspended ones, and free places */
    Indices free_tasks;
    size_t task_floor;  /* the running task's FRAME_TASK, or 0 */
    uint64_t task[2];   /* its key */
    uint32_t stub;      /* the node that repeats its time where it runs, or OUTSIDE */
    uint64_t stub_since;
} Threads;

/* RANK_ROW in formats/otf2/tables.py. */
typedef struct {
    Hash levels[LEVEL_COUNT], exchanges;
    uint64_t varies[VARY_COUNT];
    uint64_t first_time, last_time;
    uint64_t window_start, window_end; /* without MPI_Init or MPI_Finalize, those of the focus */
    uint64_t init_leave, finalize_enter; /* on whichever thread; 0 and UINT64_MAX without such a call */
    uint64_t last_mpi_leave;
    uint64_t calls;
    uint64_t odd[ODD_COUNT];
    uint64_t program; /* the string with its name, or NONE */
} RankRow;

/* PARTNER_ROW in model/run.py. */
typedef struct {
    uint32_t rank, partner;
    uint64_t messages_sent, bytes_sent, messages_received, bytes_received;
} PartnerRow;

/* OUTSIDE_ROW in formats/otf2/tables.py. Outside the window, a value rose from `before` to `after`. */
typedef struct {
    uint32_t location, node, column, unused;
    uint64_t before, after;
} OutsideRow;

typedef struct {
    enum { BEFORE_WINDOW, INSIDE_WINDOW, AFTER_WINDOW } phase;
    uint64_t focus_start, focus_end; /* no window reaches past these ticks */
    uint64_t next_edge; /* the master's calls set the edges, and the other locations follow by their clock */
    size_t first_row;   /* the location's first in Output.outside */
    Words *snapshots;   /* per column: its values at the end of the window */
} Window;

/* The location's latest buffer flush. */
typedef struct {
    uint64_t start, end;
    uint32_t node; /* OUTSIDE until it has one */
} Flush;

/* One row per location and call path that has values. A column that is short ends in zeros. */
typedef struct {
    Indices nodes;
    Words *columns;
    Indices falls; /* per column: the most times that its counter fell on one location */
    Words rows_per_location, events_per_location;
    ARRAY(RankRow) ranks;
    ARRAY(PartnerRow) partners;
    ARRAY(OutsideRow) outside;
    Spans spans;
} Output;

enum { MAX_CELLS = 20000000, STEP_CACHE_SIZE = 4096, LOCAL_REGION_CACHE_SIZE = 1 << 16 };

typedef struct {
    uint64_t key; /* the parent and the region */
    uint32_t node, flags;
} Step;

enum { ROUTE_CACHE_SIZE = 256, ROUTE_KEY_SIZE = 16, ROUTE_SCRIPT_SIZE = 32 };

/* A message that the fast loop has met on this location: all of its record but the request id. */
typedef struct {
    uint64_t key[2], mask[2]; /* the bytes of its peer, communicator, tag and size */
    uint8_t kind, key_size, script_size; /* kind 0 is a free place */
    uint8_t next;                        /* the route that followed it last time */
    uint64_t untallied;
    Mark mark;
    Message message;
    uint64_t field[4];
    uint8_t script[ROUTE_SCRIPT_SIZE + LONGEST_PACKED];
} Route;

typedef struct {
    const Tables *tables;
    CallTree tree;
    Output output;
    Words *columns; /* the current location's values per node, from COLUMN_PUT on */
    size_t cells;   /* in all of those */

    /* The rank. */
    RankRow rank;
    uint32_t rank_number, root;
    bool trusts_nesting; /* a Leave that names no open region ends the innermost one */
    RankSigner rank_signer;
    Map comm_sides;
    Map probed; /* the sender of each message, or request, that a probe has matched */

    /* The location. */
    LocationKind kind;
    uint64_t events;
    uint64_t now;     /* of the last event */
    uint64_t charged; /* time up to here has gone to a node */
    uint64_t charged_early; /* the ticks before `charged` that a parameter may still move to a sibling */
    uint64_t flushed_early; /* the part of those that was a flush's */
    uint64_t time_limit;    /* a later time stamp is damage */
    uint64_t last_mpi_leave;
    Frames stack;
    uint32_t mpi_depth;
    uint64_t owed_leaves; /* of regions that ended with their caller */
    Window window;
    ThreadSigner signer;
    Script script;
    Tap tap;
    Threads threads;
    Map io_modes;
    Flush flush;
    struct { uint32_t column; uint64_t value; } attribute; /* for the next event, unless the column is 0 */

    Counter *counters;      /* per slot */
    uint64_t *metric_times; /* per metric: its last record */
    Indices metrics_seen;
    Span interval; /* of the Metric record that is being read */
    Timeline timeline;

    Indices chain;         /* scratch: the regions of a calling context */
    Indices local_regions; /* the fast loop's cache: local id to index */
    Step steps[STEP_CACHE_SIZE];
    Route routes[ROUTE_CACHE_SIZE];
    uint8_t last_route;
} Fold;

/* `time_step` is that of the stamps. With 0, neither they nor scripts are made. */
void fold_init(Fold *fold, const Tables *tables, uint64_t time_step);
void fold_tap(Fold *fold, const bool wanted[RECORD_KINDS], bool with_calls);
void fold_begin_rank(Fold *fold, uint32_t rank, bool trusts_nesting);
void fold_begin_location(Fold *fold, LocationKind kind);
/* Also fills in the row's path and partner. */
void fold_event(Fold *fold, Event *row);
/* Decodes and folds to the end of a chunk, or until the tap is full. False at the end of the file. */
bool fold_chunk(Fold *fold, Reader *reader);
void fold_end_location(Fold *fold);
void fold_end_rank(Fold *fold);
void fold_free(Fold *fold);

/* The rest is shared between the fold's own files. */

ALWAYS_INLINE Frame *top_frame(const Fold *fold)
{
    return &fold->stack.items[fold->stack.count - 1];
}

void lengthen_column(Fold *fold, uint32_t column, size_t length);

ALWAYS_INLINE uint64_t *column_cell(Fold *fold, uint32_t column, uint32_t node)
{
    if (UNLIKELY(node >= fold->columns[column].count))
        lengthen_column(fold, column, (size_t)node + 1);
    return &fold->columns[column].items[node];
}

ALWAYS_INLINE void note_duration(Node *node, uint64_t duration)
{
    node->shortest = duration < node->shortest ? duration : node->shortest;
    node->longest = duration > node->longest ? duration : node->longest;
}

ALWAYS_INLINE void begin_call(Fold *fold, uint32_t node, uint32_t flags, uint32_t context, uint64_t now)
{
    if (fold->tap.with_calls && flags & (REGION_MPI | REGION_MEETS) && !fold->mpi_depth)
        tap_begin_call(&fold->tap, &fold->tree, node, fold->tree.labels.items[node].region, now);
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

ALWAYS_INLINE void end_call(Fold *fold, uint32_t flags, uint64_t now)
{
    if (flags & REGION_MPI) {
        fold->mpi_depth--;
        fold->last_mpi_leave = now;
        script_leave(&fold->script, now);
    }
    if (flags & (REGION_MPI | REGION_MEETS) && !fold->mpi_depth)
        tap_end_call(&fold->tap, now);
}

ALWAYS_INLINE uint64_t known_size(uint64_t bytes)
{
    return bytes == UINT64_MAX ? 0 : bytes;
}

/* Operation, communicator, root, bytes sent, bytes received. */
ALWAYS_INLINE void count_collective(Fold *fold, const Frame *frame, const uint64_t *field)
{
    uint32_t comm = defined(fold->tables, IDS_COMM, field[1]);
    Node *node = &fold->tree.nodes.items[frame->sink];
    node->bytes[0] += known_size(field[3]);
    node->bytes[1] += known_size(field[4]);
    sign_collective(&fold->signer, (unsigned)field[0], comm, (uint32_t)field[2], field[3], field[4]);
}

/* A point-to-point record: peer, communicator, tag, bytes. */
ALWAYS_INLINE Message describe_message(Fold *fold, const Frame *frame, uint32_t kind, const uint64_t *field)
{
    uint32_t comm = defined(fold->tables, IDS_COMM, field[1]);
    return (Message){
        .kind = (uint8_t)kind,
        .received = kind >= EVENT_RECV,
        .polled = frame->flags & REGION_POLLING,
        .partner = world_rank(fold->tables, comm, fold->rank_number, field[0], &fold->comm_sides),
        .comm = comm,
        .tag = (uint32_t)field[2],
        .bytes = known_size(field[3]),
    };
}

/* Gives the partner's world rank, or NONE. */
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
    bool any = message.bytes;
    return (RecordRow){time, request, message.partner, message.comm, message.tag, message.kind, 0,
                       any & !message.received, any & message.received};
}

ALWAYS_INLINE RecordRow collective_record(const Fold *fold, uint32_t kind, uint64_t time, const uint64_t *field,
                                          uint64_t request)
{
    uint32_t comm = defined(fold->tables, IDS_COMM, field[1]);
    return (RecordRow){time, request, plain_world_rank(fold->tables, comm, field[2]), comm, 0,
                       (uint8_t)kind, (uint8_t)field[0], field[3] != 0, field[4] != 0};
}

/* Where one MPI call wraps another, the time is on the path of the one that has the records. */
ALWAYS_INLINE void tap_record(Tap *tap, const Frame *frame, RecordRow record)
{
    *APPEND(tap->records) = record;
    if (frame->flags & REGION_MPI)
        tap->calls.items[tap->calls.count - 1].path = frame->sink;
}

void tap_event(Fold *fold, const Event *row);
/* Fails if a time lies further from the rank's first event than a signed number of ticks can say. */
void check_time(const Fold *fold, uint64_t time);
/* Gives the time since the last charge to the top frame. Returns how much of it was a flush's. */
uint64_t charge_time(Fold *fold);
/* The same at an event that is no Enter or Leave, so that a parameter may still follow. */
void charge_time_early(Fold *fold);
void push_frame(Fold *fold, Frame frame);
/* Pushes a frame for a node that gets a visit. */
void visit_node(Fold *fold, uint32_t node, uint32_t region, uint32_t flags);
void pop_frame(Fold *fold);
/* Closes frames until `depth` are left. Regions among them were left open. */
void pop_to(Fold *fold, size_t depth);
/* The innermost frame that is not a region. */
size_t stack_floor(const Fold *fold);
uint32_t child_node(Fold *fold, uint32_t parent, LabelKind kind, uint64_t value);
void fold_enter(Fold *fold, uint32_t region);
void fold_leave(Fold *fold, uint32_t region, Event *row);
void fold_context(Fold *fold, Event *row);
void fold_parameter(Fold *fold, uint32_t event, uint32_t key, uint64_t value);
void fold_measurement(Fold *fold, const Event *row);

/* Part of the latest flush has not been charged yet. */
ALWAYS_INLINE bool is_flushing(const Fold *fold)
{
    return fold->charged < fold->flush.end;
}

void fold_flush(Fold *fold, uint64_t end);
/* Moves the flush's part of the uncharged time from `sink` to the flush's node, and returns its ticks. */
uint64_t charge_flush(Fold *fold, uint32_t sink);
uint64_t ticks_without_flushes(const Fold *fold, uint32_t node);

void fold_thread_event(Fold *fold, const Event *row);
/* The running task has entered its outermost region. */
void begin_stub(Fold *fold);
void threads_begin_rank(Threads *threads);
void threads_end_location(Fold *fold);
void threads_free(Threads *threads);

void window_begin_location(Fold *fold);
void window_leave_init(Fold *fold);
void window_enter_finalize(Fold *fold);
/* Call before an event at a time past `next_edge`. */
void window_pass_edges(Fold *fold, uint64_t time);
/* `gap_node` is about to get what was counted outside all regions; OUTSIDE if that is dropped. */
void window_end_location(Fold *fold, uint32_t gap_node);

/* Brings the signer up to date with the fast loop. */
void forget_routes(Fold *fold);
void fold_metric(Fold *fold, const Event *row);
void fold_transfer(Fold *fold, Event *row);
/* Whether the record that comes next goes into the script. Calls are not records. */
bool is_scripted(const Fold *fold, const Event *row);
bool names_mpi_call(const Tables *tables, const Event *row);

#endif
