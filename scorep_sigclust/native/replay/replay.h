/* Replays the operations of all locations in one process, to find who waited for whom, and why.
 *
 * Going forward, replay.c decides which location goes on, replay_messages.c and replay_collectives.c match
 * operations, and replay_waits.c logs each wait. Going backward through that log, replay_causes.c charges the
 * waits to their causes and follows the critical path. Memory holds only what is under way; the rest lies in
 * scratch files. The rows here are those of analyses/waits/replay.py. */
#ifndef SIGCLUST_REPLAY_H
#define SIGCLUST_REPLAY_H

#include "replay/operations.h"
#include "base/pages.h"

/* WaitKind in model/waiting.py. */
typedef enum {
    WAIT_LATE_SENDER, WAIT_LATE_RECEIVER, WAIT_BARRIER, WAIT_ALL_TO_ALL, WAIT_LATE_BROADCAST, WAIT_EARLY_REDUCE,
    WAIT_EARLY_SCAN, WAIT_IMPLICIT_BARRIER, WAIT_EXPLICIT_BARRIER, WAIT_SENDRECV, WAIT_PROBE, WAIT_POLLING,
    WAIT_ALLTOALLV, WAIT_NONBLOCKING,
} WaitKind;

/* Times are ticks on the location's own clock. */
typedef struct {
    StreamRow stream;
    uint64_t first_operation, first_spent; /* in its files */
    uint64_t first_wait;
    uint64_t first_time, window_start, window_end;
    uint64_t offset; /* added to its times, as is `drift` times the ticks since `first_time` */
    double drift;
    uint64_t init_cut; /* the part of MPI_Init that passed before any rank could leave it */
    uint32_t rank, file;
    uint32_t first_path, path_count; /* its PathRows */
} LocationRow;

/* What a path number of a location's operations stands for. */
typedef struct {
    uint32_t node;    /* of the run's call tree */
    uint32_t variant; /* the first node that differs from it only in parameters */
    uint16_t inside;  /* the window */
    uint16_t polls;
} PathRow;

/* The members of a communicator are ranks, and those of a team are locations of one rank. */
typedef struct {
    uint32_t comm, team_rank; /* NONE for a communicator */
    uint32_t first_member, size;
} GroupRow;

typedef struct {
    uint64_t start, end, ticks; /* on the location's own clock */
    uint32_t path, spent;
    uint32_t cause_rank;
    uint16_t kind;
    uint16_t inside; /* its share in the window, where WHOLLY_INSIDE is all */
} WaitRow;

enum { WHOLLY_INSIDE = 1 << 15 };

/* Ticks of waiting, in the whole run and inside the window. */
typedef struct {
    uint64_t location, node, kind;
    double whole, inside;
} WaitCell;

/* Ticks of the waits that a call path caused: at once, to ranks or to its own threads, and down the chain. */
typedef struct {
    uint32_t location, node;
    double direct, of_threads, indirect;
    double critical, critical_inside; /* its ticks on the critical path */
} CostCell;

typedef struct {
    uint64_t operations, unmatched; /* ends of messages, and calls of collectives */
    uint64_t lone_sends;            /* among the unmatched */
    uint64_t violations, worst_violation;
    uint64_t meetings, violated_meetings; /* collectives that nobody can leave before all have come */
    uint64_t pauses;
    uint64_t ideal; /* ticks of the window on a network that takes no time */
} ReplayTotals;

/* A place among a location's SpentRows and WaitRows: the Enter of a call. */
typedef struct {
    uint32_t spent, waits;
} Place;

/* Where a location was last in step with another: `cut` ticks into a call. */
typedef struct {
    uint64_t cut;
    Place place;
    uint32_t path;
} SyncPoint;

/* A call that somebody may wait for. Times are on the common clock. */
typedef struct {
    uint64_t enter, leave;
    uint64_t time;  /* at which it ends the wait */
    uint64_t ideal; /* the same on the ideal network */
    Place place;
    uint32_t path, location;
} Arrival;

typedef struct {
    uint64_t cut;
    Place from, to;
    uint32_t path, location;
} Interval;

/* What both did since they were last in step. */
typedef struct {
    Interval waiter, cause;
} LogRow;

/* As the waiter's `path`: it is a thread that began to work after a fork. Its `cut` is then the time of that
 * on its own clock, and the other `cut` the ticks since the fork. */
#define FORKED NONE

typedef struct {
    Arrival ends[2];      /* the send's posting, and the receive's; `location` is NONE until then */
    uint64_t sent;        /* the time of the record */
    uint32_t ranks[2];
    uint32_t next;        /* in its channel's ring, or among the free ones */
    uint32_t users;
} Transfer;

typedef struct {
    Arrival last, last_sender; /* of a broadcast or fork, the sender is the root */
    uint64_t first_end, ideal, senders_ideal;
    Arrival *scan; /* per member; up to `complete`, the last sender among those before */
    uint32_t group, next;
    uint32_t arrived, users, complete; /* all members before `complete` have arrived */
    uint32_t number, pauses;
    uint8_t pattern;
    bool broken; /* its members do not agree on what it is */
} Instance;

typedef struct {
    uint32_t group;
    uint32_t number, pauses; /* of the next instance that it arrives at */
    uint32_t seated;         /* the location that is held in that instance's call, or NONE */
} Member;

typedef struct {
    GroupRow row;
    uint32_t first_state; /* in Replay.states */
    uint32_t present;     /* members that have any operations */
} Group;

enum { RECENT_GROUPS = 8 };

typedef struct {
    uint32_t group, number;
    SyncPoint point;
} GroupPoint;

/* The latest that a call has waited for, of one sort. */
typedef enum { FOR_SENDER, FOR_RECEIVER, FOR_COLLECTIVE, FOR_POLLS, REASON_COUNT } Reason;

typedef struct {
    uint32_t index, member; /* a Transfer, or an Instance and the place in it */
    uint8_t kind;
} Pending;

typedef struct {
    uint32_t end; /* it concerns the waits before this one */
    double factor, extra;
} Handover;

typedef struct {
    LocationRow row;
    uint64_t next, stop;     /* its operations */
    uint64_t shift;          /* from its clock to the common one */
    uint64_t horizon;        /* it will post nothing more before this time */
    uint64_t ideal, counted; /* the ideal clock, and up to when it has counted the work */
    uint32_t waits, pauses;
    uint32_t stack_place; /* plus 1, while it needs another location */
    bool in_call, has_met;
    bool forced; /* to go on without what it needs */

    /* The call that it is in. */
    Operation operation; /* the next to complete */
    Operation polls;
    Arrival call;
    Arrival awaited[REASON_COUNT];
    unsigned reasons;
    Pending meeting; /* a blocking collective */
    ARRAY(Pending) slots;

    SyncPoint with_all;
    GroupPoint with_groups[RECENT_GROUPS]; /* the latest first */
    uint32_t group_points;

    ARRAY(Handover) handovers; /* a heap, the latest first */
    double factor;
} Location;

typedef struct {
    int64_t ticks;
    uint32_t listed;
} TallyEntry;

/* The time per node in an interval, less the waits. It can slide along its location. */
typedef struct {
    TallyEntry *entries; /* per node */
    Indices nodes;
    uint64_t waited;
    uint32_t location;
    Place from, to;
} Tally;

enum { KEPT_TALLIES = 4 };

typedef struct {
    SyncPoint points[2]; /* of the lower location, and of the higher */
} Pair;

typedef struct {
    ARRAY(Location) locations;
    ARRAY(PathRow) paths;
    Indices members;
    uint32_t rank_count, node_count;
    bool strict; /* records are missing, so a violation is more likely a wrong match than a clock's error */
    Pages operations, spent, waits, log;
    Words first_operations, first_spent; /* per file */
    uint64_t logged;
    ReplayTotals totals;

    Indices speakers, first_speakers; /* per rank, the locations that call MPI */
    Indices stack;
    uint64_t now, slice;

    Map channels; /* to the last Transfer of a ring */
    ARRAY(Transfer) transfers;
    uint32_t free_transfer;

    ARRAY(Group) groups;
    ARRAY(Member) states;
    Map member_index, instance_index;
    ARRAY(Instance) instances;
    uint32_t free_instance;

    Map pair_index;
    ARRAY(Pair) pairs;

    Tally tallies[2][1 + KEPT_TALLIES];
    Map wait_cell_index, cost_cell_index;
    ARRAY(WaitCell) wait_cells;
    ARRAY(CostCell) cost_cells;
    uint32_t critical, critical_end; /* the location that the critical path is on, and up to which SpentRow */
} Replay;

/* In this order. The caller fills `paths`, `members`, `critical`, `strict` and the counts first. */
void replay_init(Replay *replay, const LocationRow *rows, size_t count);
void replay_add_files(Replay *replay, const char *operations, uint64_t operation_count, const char *spent,
                      uint64_t spent_count);
void replay_start(Replay *replay, const GroupRow *groups, size_t group_count, const char *waits, const char *log);
/* Each does a part of the work, and gives false when there is no more. */
bool replay_forward(Replay *replay);
/* It ends early when there are `most_costs` CostCells, for the caller to take them away. */
bool replay_backward(Replay *replay, size_t most_costs);
void replay_free(Replay *replay);

/* The rest is shared between the replay's own files. A function that may need another location to go on first
 * gives that location, and else NONE. */

ALWAYS_INLINE uint64_t later_of(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

ALWAYS_INLINE uint64_t earlier_of(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

ALWAYS_INLINE bool has_ended(const Location *location)
{
    return location->horizon == UINT64_MAX;
}

/* The thread of a rank that is furthest behind in its MPI calls, or NONE if none has any left. */
ALWAYS_INLINE uint32_t speaker_of(const Replay *replay, uint32_t rank)
{
    uint32_t speaker = NONE;
    uint64_t horizon = UINT64_MAX;
    for (uint32_t i = replay->first_speakers.items[rank]; i < replay->first_speakers.items[rank + 1]; i++) {
        if (replay->locations.items[replay->speakers.items[i]].horizon < horizon) {
            speaker = replay->speakers.items[i];
            horizon = replay->locations.items[speaker].horizon;
        }
    }
    return speaker;
}

/* Of several, the latest counts, and of equals the first. */
ALWAYS_INLINE void note_awaited(Location *location, Reason reason, const Arrival *arrival)
{
    if (!(location->reasons & 1u << reason) || arrival->time > location->awaited[reason].time)
        location->awaited[reason] = *arrival;
    location->reasons |= 1u << reason;
}

/* A probe or a test has seen only what was posted before it returned. */
ALWAYS_INLINE void note_polled(Location *location, const Arrival *partner)
{
    const Operation *polls = &location->polls;
    if (polls->kind == OP_POLLS && partner->time > polls->enter + location->shift
        && partner->time <= polls->leave + location->shift)
        note_awaited(location, FOR_POLLS, partner);
}

ALWAYS_INLINE void note_violation(Replay *replay, uint64_t ticks)
{
    replay->totals.violations++;
    replay->totals.worst_violation = later_of(replay->totals.worst_violation, ticks);
}

ALWAYS_INLINE bool trusts_matches(const Replay *replay, const Location *location)
{
    return !replay->strict && !location->pauses;
}

ALWAYS_INLINE const PathRow *path_of(const Replay *replay, const Location *location, uint32_t path)
{
    if (UNLIKELY(path >= location->row.path_count))
        damage("a scratch file names a call path that does not exist");
    return &replay->paths.items[location->row.first_path + path];
}

/* The one place that decides how much of a stretch of time lies in the window. */
ALWAYS_INLINE double share_inside(const Location *location, const PathRow *path, uint64_t start, uint64_t end)
{
    uint64_t inside = beyond(earlier_of(end, location->row.window_end), later_of(start, location->row.window_start));
    return !path->inside || !inside ? 0 : inside == end - start ? 1 : (double)inside / (double)(end - start);
}

ALWAYS_INLINE SyncPoint point_in(const Arrival *call, uint64_t time)
{
    return (SyncPoint){beyond(earlier_of(time, call->leave), call->enter), call->place, call->path};
}

Pending post_message(Replay *replay, Location *location, const Operation *operation);
uint32_t complete_message(Replay *replay, Location *location, uint32_t transfer);
/* Whether the receive that a call posts is what the probes before it were waiting for. */
uint32_t complete_probes(Replay *replay, Location *location, uint32_t transfer);
void release_transfer(Replay *replay, uint32_t transfer);
void count_lone_messages(Replay *replay);

void add_groups(Replay *replay, const GroupRow *rows, size_t count);
Pending post_collective(Replay *replay, Location *location, const Operation *operation);
uint32_t complete_collective(Replay *replay, Location *location, Pending pending);

/* Logs a wait in the location's call, from `start` to `end` on the common clock, of which `ticks` count. */
void log_wait(Replay *replay, Location *waiter, const Arrival *cause, WaitKind kind, uint64_t start, uint64_t end,
              uint64_t ticks);
void log_fork(Replay *replay, const Location *worker, const Arrival *master);
/* Logs what the call that ends has waited for. */
void log_awaited(Replay *replay, Location *location);
void join_pair(Replay *replay, const Arrival *one, const Arrival *other, uint64_t time);
void join_group(Replay *replay, Location *location, const Instance *instance, bool with_all, uint64_t time);

void begin_backward(Replay *replay);

#endif
