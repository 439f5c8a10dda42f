/* The rows that the caller of a replay gives and gets. analyses/waits has their Python side. */
#ifndef SIGCLUST_REPLAY_ROWS_H
#define SIGCLUST_REPLAY_ROWS_H

#include "replay/stream.h"

#define NEVER UINT64_MAX

enum { MOST_LANES = 64, MOST_CHANGES = 64 };

/* What the caller gives */

/* The settings of one block's replay. */
typedef struct {
    uint64_t tolerance;     /* by which a partner may seem to begin after the call that needed it has ended */
    uint64_t free_lanes;    /* a mask of those in which transfers take no time */
    uint64_t lockless_lanes; /* and of those in which nobody waits for a lock */
    uint64_t critical_end;  /* the time at which the critical path ends */
    uint32_t critical_location;
    uint32_t block, lanes;
    uint32_t log_rows; /* per chunk of a log; 0 if waits are not logged */
} PlanRow;

/* One location of the block. */
typedef struct {
    StreamRow stream;
    uint64_t window_start, window_end;
    uint64_t in_step; /* when it last was with all others before its first call, as in MPI_Init */
    uint64_t origin, offset; /* common time = own time + offset + drift * (own time - origin) */
    double drift;
    uint64_t changes; /* a mask of those that apply to it */
    uint32_t rank, file;
    uint32_t first_path, path_count; /* in `paths`, which has the node for each path number of its tapes */
    uint32_t is_master, unused;
} LocationRow;

/* A call path of the run. */
typedef struct {
    uint64_t changes, marks; /* masks of the changes that apply to it, and of those whose steps its calls end */
    uint32_t variant; /* the first node that differs from it only in parameters */
    uint8_t style;
    bool inside;    /* the window */
    bool transfers; /* its time, but for waits, is the network's */
    uint8_t unused;
} NodeRow;

/* What is missing of a rank's messages. */
typedef struct {
    uint64_t lost_since; /* from then on, receives are missing in its doubtful buckets */
    uint32_t doubtful;   /* a mask of the buckets whose sends and receives do not add up */
    uint32_t is_silent;  /* it has recorded no communication */
} GapsRow;

/* Where a block begins. There is one more row than there are blocks. */
typedef struct {
    uint32_t first_rank, first_location;
} BlockRow;

enum { GROUP_DOUBTFUL = 1, GROUP_PARTIAL = 2, GROUP_TWO_SIDED = 4 };

/* Those who meet in collectives: a communicator, a window, a file or a team. Its members are ascending ranks, or
 * locations if it is a team. `places` has each one's rank in the communicator. */
typedef struct {
    uint64_t meetings; /* that all of them have recorded */
    uint32_t space, id, pauses, team_rank;
    uint32_t first_member, size;
    uint32_t flags, unused;
} GroupRow;

/* Multiplies the time of some call paths on some locations. */
typedef struct {
    uint64_t lanes;
    uint64_t from, until;
    double factor, last_factor; /* at those two times; its inverse changes evenly between them */
    /* If `steps` is not 0, the factor is instead whatever gives each location the mean time, step by step. A step ends
     * with every `stride`-th call of a node that marks it. */
    uint32_t stride, steps;
    uint32_t first_step, unused; /* a place in `step_ticks` */
} ChangeRow;

/* What the caller gets */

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
    uint64_t violations;            /* partners that came after the call that needed them had ended */
    uint64_t turns, mail_bytes, reads, bytes_read;
} ReplayTotals;

/* Where one location's logged waits are. */
typedef struct {
    TapePlace place;
    uint64_t waits, costs; /* rows in its log, and among the block's CostCells */
} LogRow;

/* After each turn, every block learns the least that any block has in each field. */
typedef struct {
    int64_t is_quiet; /* it has sent no mail */
    int64_t edge;     /* going forward, the next call that it has not posted; going backward, minus the next wait */
    int64_t earliest; /* the earliest Leave of a call that it has posted but not finished */
    int64_t width;    /* of the next window */
} Status;

#endif
