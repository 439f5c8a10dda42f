/* What a replay holds in memory: of each location, of the window, and of the whole block. replay.h has the overview. */
#ifndef SIGCLUST_REPLAY_STATE_H
#define SIGCLUST_REPLAY_STATE_H

#include "base/map.h"
#include "replay/rows.h"

/* The forward replay */

/* The start of a call that somebody may wait for. Arrivals lie in a pool in pairs, such as a message's send and its
 * receive, and are named by their place in it. */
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

/* One arrival at a meeting, or one announcement of a signal. */
typedef struct {
    uint64_t time;
    uint32_t location;
    uint32_t turn; /* of a meeting, the member's place; of a signal, how many its location has announced before */
    uint32_t arrival;
    bool sends;
} Entry;

typedef struct {
    ARRAY(Entry) entries;
    bool is_sorted;
} EntryList;

typedef struct {
    EntryList list;
    size_t kept; /* entries, when the old ones were last dropped */
} Signal;

/* The two arrivals of a meeting's summary. */
enum { LAST_MEMBER, LAST_SENDER, SUMMARY_SIZE };

/* One collective of one group. */
typedef struct {
    uint64_t key;
    uint64_t first_end;
    uint32_t group, next;
    uint32_t summary; /* a pair: the last member to come and the last sender, with the latest lanes of each sort */
    uint32_t arrived, timed;             /* members that are posted, and that have their lanes */
    uint32_t own_arrived, own_timed, users; /* of this block's members; the last have not finished it */
    EntryList list;  /* every member, or only the root */
    uint32_t summed; /* for so many entries, the second of their pair sums up all until there */
    uint8_t pattern;
} Meeting;

/* A group of the run, and which blocks its members are in. */
typedef struct {
    GroupRow row;
    uint32_t own_members;
    uint32_t first_block, block_count; /* in `group_blocks`: the other blocks that have members */
} Group;

/* Who is told of an arrival: NONE for nobody, a block, or the blocks of a group. */
#define AUDIENCE_OF_GROUP 0x80000000u

/* A route of one location, with the channel or group that it leads to. */
typedef struct {
    uint64_t number; /* NEVER for a free place */
    Envelope envelope;
    uint32_t target; /* a channel or a group, or NONE */
    uint32_t audience;
    uint32_t counter, place; /* of a meeting: this member's count of them, and its rank in the group */
    bool is_doubtful;
} KnownEnvelope;

/* What it takes to complete an operation. A NOTE_... waits for nobody, and only says something about the call. */
typedef enum {
    AWAIT_NOTHING, AWAIT_SENDER, AWAIT_RECEIVER, AWAIT_LOCK, AWAIT_MEETING, AWAIT_SIGNAL,
    NOTE_POLLS, NOTE_TASKS, NOTE_UNFOLLOWED, NOTE_FOR_FILES,
} Action;

/* Further flags of an operation, beside its envelope's. */
enum { POSTS = 16, COMPLETES = 32, IS_DOUBTFUL = 64, IS_BLOCKING = 128 };

/* One thing that a call does, such as posting a send or completing a receive. */
typedef struct {
    uint32_t arrival; /* its own, or NONE */
    uint32_t audience;
    uint32_t target; /* a meeting or a signal */
    uint8_t action, kind, flags;
    uint8_t style;   /* of polls */
    union {
        struct { uint32_t lag, tail, place; }; /* of a meeting */
        struct { uint64_t polls_enter, polls_leave; };
        uint64_t task_ticks;
    };
} Operation;

/* A call that has been posted and is not finished. `operations` is their number. */
typedef struct {
    uint64_t enter, leave, local_ticks;
    uint32_t node, operations;
} Call;

/* A call may wait for several things. Each counts only for the time that it adds to those before it in this list. */
typedef enum { FOR_POLLS, FOR_SENDER, FOR_RECEIVER, FOR_OTHERS, REASON_COUNT } Reason;

/* The arrival that a call has waited for, for one reason. */
typedef struct {
    uint64_t time, leave, order;
    uint32_t lag, location, rank;
    uint8_t kind;
} Awaited;

enum { RECENT_GROUPS = 8 };

/* A time at which a location was in step with a whole group. */
typedef struct {
    uint64_t time;
    uint32_t group;
} GroupPoint;

/* A location's progress through a change that evens out its work. */
typedef struct {
    Tape tape; /* its own ticks in each step */
    Words ticks;
    size_t chunk, next;
    uint32_t step, calls_left;
    double factor;
    double missing_work; /* the mean work of steps in which it has none of its own */
    bool is_due; /* its first step has not begun */
} Equalizer;

/* History */

/* One logged wait. It has `ticks` between `start` and `end`, of which `inside` lie in the analysed time. */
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

enum { CACHED_PAGES = 3 }; /* per location and tape */

/* A decoded chunk of a tape. A row of `spent` is here its node and variant in one word, and the time at which it
 * ends. */
typedef struct {
    size_t chunk; /* plus 1; 0 if it holds none */
    size_t hint;  /* the row that was last looked for */
    Words words;
    Waits waits;
} Page;

enum { SPENT_END = SPENT_TICKS }; /* a row's second word in a Page */

/* A place among a location's rows of `spent`. */
typedef struct {
    const uint64_t *row, *end;
    size_t chunk;
} SpentCursor;

/* The backward replay */

/* A sum in whole ticks and a fraction, so that the order of adding makes no difference. */
typedef struct {
    int64_t ticks, fraction;
} ExactSum;

/* What one call path of one location has cost so far. It becomes a CostCell. */
typedef struct {
    uint32_t node;
    ExactSum direct, of_threads, indirect;
    uint64_t critical, critical_inside;
} Cost;

/* Going backward, the cost that each tick of a location's waits inherits changes by `factor` at `time`. */
typedef struct {
    uint64_t time;
    double factor;
} FactorChange;

/* A wait of the current window, whose cost has yet to be charged to its cause. */
typedef struct {
    Wait wait;
    double inherited; /* the cost that later waits have passed on to it */
    uint32_t waiter;
    uint32_t first_share, shares; /* of a waiter in another block: its time per node, in `foreign_shares` */
    bool is_settled;  /* its inherited cost is complete */
    bool is_critical; /* the critical path goes through it */
    bool is_awaited;  /* its cause cannot go on until it is settled */
} PendingWait;

/* A pending wait, as the location that caused it lists it. */
typedef struct {
    uint64_t order;
    uint32_t waiter, pending;
} CausedWait;

/* A waiter's time on one node. */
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

enum { KEPT_TALLIES = 4 }; /* for waiters, and as many for causes */

typedef struct {
    /* Posting. */
    const uint64_t *word, *words_end;
    uint64_t own_leave;  /* of the last call that was posted, on its own clock */
    uint64_t next_enter; /* of the next, or NEVER */
    ARRAY(Call) calls;
    ARRAY(Operation) operations;
    ARRAY(Operation) slots; /* the requests that are under way */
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
    unsigned reasons; /* a mask of those that `awaited` holds */
    bool is_unfollowed, is_for_files, has_probed;
    uint64_t ready;      /* the latest arrival that it needs */
    uint64_t begin, end; /* the part of it in which it can wait */
    uint64_t task_ticks;
    Operation polls;
    GroupPoint met;

    LocationRow row;
    uint64_t first_time;
    uint32_t number; /* among all locations of the run */
    Awaited awaited[REASON_COUNT];
    uint64_t with_all;                     /* when it was last in step with all ranks */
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
    Equalizer *equalizers; /* per change */
    bool has_missing_work;

    /* Backward. */
    uint64_t unloaded, next_order; /* how many waits are not loaded yet, and the order of the last of them */
    uint64_t settled_from;
    size_t wait_hint;
    uint32_t next_pending, pending_end;
    ARRAY(CausedWait) caused_waits;
    size_t next_caused;
    ARRAY(FactorChange) factor_changes; /* a heap, the latest first */
    double factor, last_mean;
    uint64_t critical_until; /* 0 unless the critical path is here */
    Map cost_index;
    ARRAY(Cost) costs;
    Tape cost_tape;
} Location;

/* What a block has done in its last turn. */
typedef enum {
    POSTED,   /* it has posted a window's calls */
    RUNNING,  /* it has run them as far as its mail allowed */
    AGREEING, /* going backward, it has proposed where the next window ends */
    LOADED,   /* it has loaded that window's waits, and told their causes */
    SETTLING, /* it has charged them as far as its mail allowed */
    FINISHED,
    NOT_BEGUN,
} Phase;

/* A tally is of a waiter or of a cause. */
enum { OF_WAITER, OF_CAUSE, TALLY_SIDES };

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
    ScratchFiles scratch;
    TapeFile log_file, own_file; /* the second has what only this block reads again */
    uint32_t log_number, own_number; /* among the scratch files */

    Phase phase;
    Status status;
    uint64_t horizon;  /* every call that begins before it is posted */
    uint64_t earliest; /* no unfinished call leaves before it */
    ReplayTotals totals;
    ARRAY(Bytes) outboxes;
    Map tickets; /* a block and its number for an arrival or a pending wait, to ours */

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
    ARRAY(Signal) signals;
    Map group_index, counter_index, meeting_index, signal_index;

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

    ARRAY(PendingWait) pending_waits;
    ARRAY(Share) foreign_shares;
    Tally tallies[TALLY_SIDES][KEPT_TALLIES];
    ARRAY(LogRow) logs;
    Words spare_words;
    Indices spare_indices;
} Replay;

#endif
