/* Folds the events of consecutive ranks into a profile.
 *
 * To "fold" is to read each event once, add it to running totals, and forget it. The totals are the values of each
 * location on each call path (calltree.h) and the signatures of each rank (signature.h). On the way, the fold writes
 * the scripts of the message store (messages/script.h) and feeds the collectors (feed.h). Its memory grows with call
 * paths, never with events.
 *
 * We assume that a location's events come in time order, and that a rank's master comes before its other locations,
 * which hang their call paths under the master's forks. We do not assume that Enters and Leaves match. What is
 * irregular is repaired and counted (ODD_...), and only what cannot be read is damage.
 *
 * The steps:
 * 1. fold_begin_rank(), and then fold_begin_location() for each of its locations.
 * 2. fold_chunk() or fold_event() follows the call stack. The time since the last event is "charged": it is added to
 *    the call path on top of the stack. Counters, bytes and visits go there too.
 * 3. fold_end_location() appends the location's values to `output`, and clears the nodes for the next location.
 * 4. fold_end_rank() completes the signatures.
 *
 * The files:
 * - fold.c: the course of a rank and its locations.
 * - stack.c: the call stack.
 * - threads.c: threads and tasks.
 * - counters.c: Metric records.
 * - transfers.c: messages, one-sided communication and I/O.
 * - window.c: what lies outside the window from MPI_Init to MPI_Finalize.
 * - flush.c: buffer flushes.
 * - feeding.c: what the collectors get.
 * - fused.c: the fast loop, which decodes and folds the common records in one step.
 * - innermost.c: a fold of one master, which tells what runs when. */
#ifndef SIGCLUST_FOLD_H
#define SIGCLUST_FOLD_H

#include "fold/calltree.h"
#include "otf2/decode.h"
#include "messages/script.h"
#include "fold/feed.h"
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

/* One entry of the call stack. */
typedef struct {
    uint32_t node;   /* the parent of what is entered next */
    uint32_t sink;   /* gets the time; OUTSIDE where the thread only waits for work */
    uint32_t region; /* an index of Tables.regions, or FRAME_... */
    uint32_t flags;  /* the region's, if the frame is a recorded call and not merely sampled */
    uint64_t entered; /* of FRAME_TEAM: the team */
} Frame;

typedef ARRAY(Frame) Frames;

/* What the location has recorded so far for one value of a metric. */
typedef struct {
    uint64_t last;
    uint32_t falls; /* how often it fell without wrapping */
    bool seen;
    bool plain;    /* seen, unsigned and accumulated: the fast loop can take it */
    bool weighted; /* part of the latency pair */
    bool listed;   /* of a metric's first value: the metric is in `metrics_seen` */
} Counter;

typedef struct {
    Indices forks;   /* the master's node at each fork */
    size_t next;     /* the fork that the current location joins next */
} Team;

/* A suspended task. */
typedef struct {
    Frames frames;
    uint64_t since; /* when it was suspended */
} Task;

typedef struct {
    uint32_t node;  /* the path that forks */
    uint64_t ticks; /* its own time up to the fork */
} OpenFork;

/* What the fold knows of teams, forks and tasks. threads.c keeps it. */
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

/* An entry of the fast loop's cache of child nodes. */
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
    uint64_t untallied;                  /* messages that tally_messages() has not been told of */
    Mark mark;
    Message message;
    uint64_t field[MESSAGE_REQUEST];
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
    Feed feed;
    Threads threads;
    Map io_modes; /* per pending I/O operation: whether it reads or writes */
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
/* From now on, feeds collectors the rows of the wanted kinds, and the calls if `with_calls`. */
void fold_feed(Fold *fold, const bool wanted[RECORD_KINDS], bool with_calls);
void fold_begin_rank(Fold *fold, uint32_t rank, bool trusts_nesting);
void fold_begin_location(Fold *fold, LocationKind kind);
/* Folds one row, and fills in its path and partner. */
void fold_event(Fold *fold, Event *row);
/* Decodes and folds to the end of a chunk, or until the feed is full. Returns false at the end of the file. */
bool fold_chunk(Fold *fold, Reader *reader);
void fold_end_location(Fold *fold);
void fold_end_rank(Fold *fold);
void fold_free(Fold *fold);

#endif
