/* What a replay holds in memory: of each location, of the window, and of the whole block. */
#ifndef SIGCLUST_REPLAY_STATE_H
#define SIGCLUST_REPLAY_STATE_H

#include "base/map.h"
#include "replay/rows.h"

/* The forward replay */

/* A call that somebody may wait for. Arrivals come in pairs, such as a message's send and receive. */
typedef struct {
    uint64_t time; /* at which it ends a wait */
    uint64_t leave;
    uint64_t order;    /* that of its location's last wait before it */
    uint32_t lag;      /* from its Enter to `time` */
    uint32_t location; /* NONE until it is posted */
    uint32_t rank;
    uint32_t sleepers; /* the first location that needs its lanes, or NONE */
    uint32_t next;     /* of the first in a pair: the next pair in its channel, or among the free ones */
    uint16_t users;    /* of the first in a pair */
    bool has_lanes;
} Arrival;

typedef enum { SENDER, RECEIVER } Side;

/* The ends of messages that wait for their other end. They are all on one side. */
typedef struct {
    uint64_t ranks, label;
    uint32_t first, last; /* pairs; `first` is NONE if there are none */
    uint32_t pins;        /* routes that name it */
    uint8_t side;
} Channel;

typedef struct {
    uint64_t time;
    uint32_t location;
    uint32_t turn; /* of a meeting, the member's place; of a board, how many its location has posted before */
    uint32_t arrival;
    bool sends;
} Entry;

typedef struct {
    ARRAY(Entry) entries;
    bool is_sorted;
} Roll;

typedef struct {
    Roll roll;
    size_t kept; /* entries, when the old ones were last dropped */
} Board;

/* One collective of one group. */
typedef struct {
    uint64_t key;
    uint64_t first_end;
    uint32_t group, next;
    uint32_t summary; /* a pair: the last member to come and the last sender, with the latest lanes of each sort */
    uint32_t arrived, timed;             /* members that are posted, and that have their lanes */
    uint32_t own_arrived, own_timed, users; /* of this block's members; the last have not finished it */
    Roll roll;       /* every member, or only the root */
    uint32_t folded; /* for so many entries, the second of their pair sums up all until there */
    uint8_t pattern;
} Meeting;

typedef struct {
    GroupRow row;
    uint32_t own_members;
    uint32_t first_block, block_count; /* in `group_blocks`: the other blocks that have members */
} Group;

/* Who is told of an arrival: NONE for nobody, a block, or the blocks of a group. */
#define AUDIENCE_OF_GROUP 0x80000000u

typedef struct {
    uint64_t number; /* NEVER for a free place */
    Envelope envelope;
    uint32_t target; /* a channel or a group, or NONE */
    uint32_t audience;
    uint32_t counter, place; /* of a meeting: this member's count of them, and its rank in the group */
    bool is_doubtful;
} KnownEnvelope;

typedef enum {
    AWAIT_NOTHING, AWAIT_SENDER, AWAIT_RECEIVER, AWAIT_LOCK, AWAIT_MEETING, AWAIT_BOARD,
    NOTE_POLLS, NOTE_TASKS, NOTE_UNFOLLOWED, NOTE_FOR_FILES,
} Action;

/* Further flags of an operation, beside its envelope's. */
enum { POSTS = 16, COMPLETES = 32, IS_DOUBTFUL = 64, IS_BLOCKING = 128 };

typedef struct {
    uint32_t arrival; /* its own, or NONE */
    uint32_t audience;
    uint32_t target; /* a meeting or a board */
    uint8_t action, kind, flags;
    uint8_t style;   /* of polls */
    union {
        struct { uint32_t lag, tail, place; }; /* of a meeting */
        struct { uint64_t polls_enter, polls_leave; };
        uint64_t task_ticks;
    };
} Operation;

typedef struct {
    uint64_t enter, leave, aside;
    uint32_t node, operations;
} Call;

/* A call may wait for several things. Each counts for what it adds to those before it in this list. */
typedef enum { FOR_POLLS, FOR_SENDER, FOR_RECEIVER, FOR_OTHERS, REASON_COUNT } Reason;

typedef struct {
    uint64_t time, leave, order;
    uint32_t lag, location, rank;
    uint8_t kind;
} Awaited;

enum { RECENT_GROUPS = 8 };

typedef struct {
    uint64_t time;
    uint32_t group;
} GroupPoint;

/* A location's place in a change that evens out. */
typedef struct {
    Tape tape; /* its own ticks in each step */
    Words ticks;
    size_t chunk, next;
    uint32_t step, calls_left;
    double factor;
    double owed; /* the work of steps in which it has none of its own */
    bool is_due; /* its first step has not begun */
} Evening;

/* History */

typedef struct {
    uint64_t start, end, ticks, inside;
    uint64_t enter;       /* of the call that waited */
    uint64_t cause_enter; /* of the call that it waited for */
    uint64_t since;       /* when the two were last in step */
    uint64_t order;       /* above that of every wait that has led to this one, and near `end` */
    uint32_t node, cause;
    uint32_t kind;
} Wait;

typedef ARRAY(Wait) Waits;

enum { WAIT_WORDS = 10, CACHED_PAGES = 3 };

/* A decoded chunk. Of `spent`, a row is its node and variant in one word, and the time at which it ends. */
typedef struct {
    size_t chunk; /* plus 1; 0 if it holds none */
    size_t hint;  /* the row that was last looked for */
    Words words;
    Waits waits;
} Page;

typedef struct {
    const uint64_t *row, *end;
    size_t chunk;
} SpentCursor;

/* The backward replay */

/* Whole ticks and a fraction, so that the order of adding makes no difference. */
typedef struct {
    int64_t ticks, fraction;
} ExactSum;

typedef struct {
    uint32_t node;
    ExactSum direct, of_threads, indirect;
    uint64_t critical, critical_inside;
} Cost;

/* Going backward, the share of cost that waits get changes by `factor` at `time`. */
typedef struct {
    uint64_t time;
    double factor;
} Handover;

/* A wait of the current window, on its way from the waiter to the cause. */
typedef struct {
    Wait wait;
    double handed; /* the cost that later waits have passed on to it */
    uint32_t waiter;
    uint32_t first_share, shares; /* of a waiter in another block: its time per node, in `foreign_shares` */
    bool is_settled, is_critical, is_awaited;
} Debt;

typedef struct {
    uint64_t order;
    uint32_t waiter, debt;
} Claim;

typedef struct {
    uint32_t node;
    int64_t ticks;
} Share;

typedef struct {
    int64_t ticks;
    bool is_listed;
} TallyEntry;

/* The time per node in an interval of one location, less its waits. */
typedef struct {
    TallyEntry *entries; /* per node */
    Indices nodes;
    uint64_t waited;
    uint64_t from, to;
    uint32_t location;
} Tally;

enum { KEPT_TALLIES = 4 };

typedef struct {
    /* Posting. */
    const uint64_t *word, *words_end;
    uint64_t own_leave;  /* of the last call that was posted, on its own clock */
    uint64_t next_enter; /* of the next, or NEVER */
    ARRAY(Call) calls;
    ARRAY(Operation) operations;
    ARRAY(Operation) slots;
    ARRAY(KnownEnvelope) known;
    uint64_t first_word, next_amended;
    bool is_progress_thread; /* it completes receives that another thread has posted */

    /* Running. */
    size_t call, operation; /* the first of each that is not finished */
    uint32_t examined;      /* of that call's operations */
    uint32_t sleeps_on, next_sleeper;
    bool has_entered, is_queued, is_forced, has_passed_window;
    uint64_t last_leave, order;
    /* The call that it is in. */
    unsigned reasons;
    bool is_unfollowed, is_for_files, has_probed;
    uint64_t ready, begin, end;
    uint64_t task_ticks;
    Operation polls;
    GroupPoint met;

    LocationRow row;
    uint64_t first_time;
    uint32_t number; /* among all locations of the run */
    Awaited awaited[REASON_COUNT];
    uint64_t with_all;
    GroupPoint with_groups[RECENT_GROUPS]; /* the latest first */
    uint32_t group_points, announcements;

    Tape call_tape, route_tape, spent_tape, log_tape;
    size_t call_chunk, route_chunk, amendment;
    Words call_words, route_words, amendments, log_words;
    Page spent_pages[CACHED_PAGES], log_pages[CACHED_PAGES];
    uint64_t last_start, chunk_start, waits;

    /* Lanes. */
    size_t walk_chunk, walk_word; /* the first row of `spent` that is not wholly counted */
    uint64_t walked, gains_for;
    uint64_t evened;   /* a mask of its changes that even out */
    Evening *evenings; /* per change */
    bool owes;

    /* Backward. */
    uint64_t unloaded, next_order; /* how many waits are not loaded yet, and the order of the last of them */
    uint64_t settled_from;
    size_t wait_hint;
    uint32_t next_debt, debts_end;
    ARRAY(Claim) claims;
    size_t next_claim;
    ARRAY(Handover) handovers; /* a heap, the latest first */
    double factor, last_mean;
    uint64_t critical_until; /* 0 unless the critical path is here */
    Map cost_index;
    ARRAY(Cost) costs;
    Tape cost_tape;
} Location;

typedef enum { POSTED, RUNNING, AGREEING, CLAIMED, SETTLING, FINISHED, NOT_BEGUN } Phase;

typedef struct {
    PlanRow plan;
    ARRAY(Location) locations;
    Indices paths, members, places;
    Words owners; /* for each of `paths`, the first word of a row of `spent` that has it */
    ARRAY(NodeRow) nodes;
    ARRAY(GapsRow) gaps;
    ARRAY(BlockRow) blocks;
    ARRAY(ChangeRow) changes;
    uint32_t first_location;
    Shelf shelf;
    TapeFile log_file, own_file; /* the second has what only this block reads again */
    uint32_t log_number, own_number; /* on the shelf */

    Phase phase;
    Status status;
    uint64_t horizon;  /* every call that begins before it is posted */
    uint64_t earliest; /* no unfinished call leaves before it */
    ReplayTotals totals;
    ARRAY(Bytes) outboxes;
    Map tickets; /* a block and its number for an arrival or a debt, to ours */

    Indices queue; /* a ring of the locations that can go on */
    size_t queue_head, queue_size;

    ARRAY(Arrival) arrivals;
    ARRAY(double) arrival_lanes; /* each one's time in each lane */
    uint32_t free_pair;
    ARRAY(Channel) channels;
    Indices free_channels;
    Map channel_index;
    ARRAY(Group) groups;
    Indices group_blocks;
    Words counters;
    ARRAY(Meeting) meetings;
    uint32_t free_meeting;
    ARRAY(Board) boards;
    Map group_index, counter_index, meeting_index, board_index;

    double *delays; /* per location and lane: its time there, less the recorded */
    double *needs;  /* likewise, the latest that its call needs */
    double *gains;  /* likewise, what a tick of its work adds, if that has the changes in `gains_for` */
    uint64_t changes_for_spans;
    double longest[MOST_LANES]; /* window of a master */
    Words step_ticks;
    ARRAY(double) step_means;

    Map pair_index;
    Words pair_points; /* when two locations were last in step */
    size_t kept_pairs;
    Map wait_cell_index;
    ARRAY(WaitCell) wait_cells;

    ARRAY(Debt) debts;
    ARRAY(Share) foreign_shares;
    Tally tallies[2][KEPT_TALLIES];
    ARRAY(LogRow) logs;
    Words spare_words;
    Indices spare_indices;
} Replay;

#endif
