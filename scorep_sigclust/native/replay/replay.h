/* Replays the calls of one block of ranks, to find who waited for whom and why, and how long a changed run would take.
 *
 * Time is cut into windows. In each, all blocks first post the calls that begin in it (posting.c), which matches
 * messages (channels.c), collectives (meetings.c) and boards (boards.c). Then each location goes through the calls that
 * have ended (running.c). What it finds depends only on recorded times, and is logged (waits.c). It also carries a
 * clock for each changed version of the run, called a lane (lanes.c), and sleeps until the calls that it needs have
 * theirs. Afterwards, causes.c goes backward through the logged waits, again window by window.
 *
 * Blocks tell each other by mail (mail.c) what crosses their edges. No result depends on where the blocks or the windows
 * end. Memory holds one window; the rest lies on tapes (history.c). All times here are ticks on the common clock, which
 * starts at 0. The rows that Python shares are made in analyses/waits. */
#ifndef SIGCLUST_REPLAY_H
#define SIGCLUST_REPLAY_H

#include "base/map.h"
#include "replay/stream.h"

#define NEVER UINT64_MAX

enum { MOST_LANES = 64, MOST_CHANGES = 64 };

/* What the caller gives */

typedef struct {
    uint64_t tolerance;     /* by which a partner may seem to begin after the call that needed it has ended */
    uint64_t free_lanes;    /* a mask of those in which transfers take no time */
    uint64_t lockless_lanes; /* and of those in which nobody waits for a lock */
    uint64_t critical_end;  /* the time at which the critical path ends */
    uint32_t critical_location;
    uint32_t block, lanes;
    uint32_t log_rows; /* per chunk of a log; 0 if waits are not logged */
} PlanRow;

typedef struct {
    StreamRow stream;
    uint64_t window_start, window_end;
    uint64_t in_step; /* when it last was with all others before its first call, as in MPI_Init */
    uint64_t origin, offset; /* its own time, plus `offset`, plus `drift` times the ticks since `origin`, is the common */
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

/* There is one more than there are blocks. */
typedef struct {
    uint32_t first_rank, first_location;
} BlockRow;

enum { GROUP_DOUBTFUL = 1, GROUP_PARTIAL = 2, GROUP_TWO_SIDED = 4 };

/* Its members are ascending ranks, or of a team locations. `places` has each one's rank in the communicator. */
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
    uint64_t violations;
    uint64_t turns, mail_bytes, reads, bytes_read;
} ReplayTotals;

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

/* The caller fills the plan, the tables, the shelf and the files' descriptors first. */
void replay_start(Replay *replay, const LocationRow *locations, size_t count, const GroupRow *groups, size_t group_count);
/* Fills `step_ticks`. If there are changes that even out, the caller then gives all blocks' means in `step_means`. */
void replay_measure_steps(Replay *replay);
void replay_deliver(Replay *replay, const uint8_t *mail, size_t size);
/* Does what can be done without more mail, and fills `status` and `outboxes`. False once there is nothing left. */
bool replay_turn(Replay *replay, const Status *agreed);
/* Writes the block's CostCells to a file, by location, and completes `logs`. */
void replay_write_costs(Replay *replay, TapeFile *file);
void replay_free(Replay *replay);

/* Decodes a chunk of a log, whose key is `start`. */
void decode_waits(const Words *words, uint64_t start, uint32_t waiter, Waits *waits);

/* The rest is shared between the replay's own files. */

/* replay.c */
uint32_t block_of_rank(const Replay *replay, uint32_t rank);
uint32_t block_of_location(const Replay *replay, uint32_t location);
/* The number of calls or waits that a window should have. */
size_t window_load(const Replay *replay);
/* A width for the next window, from the last one's and what that held. */
uint64_t adapt_width(const Replay *replay, uint64_t width, size_t load);

ALWAYS_INLINE uint64_t common_time(const LocationRow *row, uint64_t time)
{
    if (LIKELY(row->drift == 0))
        return time + row->offset;
    return time + row->offset + (uint64_t)(int64_t)(row->drift * (double)beyond(time, row->origin));
}

ALWAYS_INLINE uint32_t node_of(const Replay *replay, const Location *location, uint64_t path)
{
    if (UNLIKELY(path >= location->row.path_count))
        damage("a scratch file names a call path that does not exist");
    return replay->paths.items[location->row.first_path + path];
}

/* NULL if it is in another block. */
ALWAYS_INLINE Location *own_location(const Replay *replay, uint32_t number)
{
    return number - replay->first_location < replay->locations.count
               ? &replay->locations.items[number - replay->first_location] : NULL;
}

ALWAYS_INLINE uint64_t overlap(uint64_t start, uint64_t end, uint64_t from, uint64_t to)
{
    return beyond(earlier_of(end, to), later_of(start, from));
}

ALWAYS_INLINE uint64_t ticks_in_window(const Location *location, uint64_t start, uint64_t end)
{
    return overlap(start, end, location->row.window_start, location->row.window_end);
}

ALWAYS_INLINE void enqueue(Replay *replay, Location *location)
{
    if (location->is_queued)
        return;
    location->is_queued = true;
    size_t place = (replay->queue_head + replay->queue_size++) & (replay->queue.count - 1);
    replay->queue.items[place] = location->number - replay->first_location;
}

/* NULL if there is none. */
ALWAYS_INLINE Location *dequeue(Replay *replay)
{
    if (!replay->queue_size)
        return NULL;
    replay->queue_size--;
    Location *location = &replay->locations.items[replay->queue.items[replay->queue_head++ & (replay->queue.count - 1)]];
    location->is_queued = false;
    return location;
}

/* mail.c */

typedef enum {
    MAIL_POSTING, MAIL_ENTRY, MAIL_ANNOUNCEMENT, MAIL_LANES, MAIL_SUMMARY, MAIL_SUMMARY_LANES, MAIL_IN_STEP,
    MAIL_CLAIM, MAIL_SETTLEMENT,
} MailType;

/* `size` bytes follow it. Its sender names the arrival or debt by `ticket`. */
typedef struct {
    uint64_t first, second;
    uint32_t ticket, size;
    uint32_t block, detail;
    uint8_t type, flag;
} Letter;

void send_letter(Replay *replay, uint32_t audience, Letter letter, const void *content, size_t size);

/* Arrivals and channels.c */

uint32_t add_pair(Replay *replay);

/* Gives the number of the first of two arrivals that are not posted. */
ALWAYS_INLINE uint32_t new_pair(Replay *replay)
{
    uint32_t pair = LIKELY(replay->free_pair != NONE) ? replay->free_pair : add_pair(replay);
    Arrival *arrivals = &replay->arrivals.items[pair];
    replay->free_pair = arrivals->next;
    arrivals->users = 0;
    for (unsigned side = SENDER; side <= RECEIVER; side++) {
        arrivals[side].location = arrivals[side].sleepers = NONE;
        arrivals[side].has_lanes = false;
    }
    return pair;
}

ALWAYS_INLINE void hold_arrival(Replay *replay, uint32_t arrival, unsigned users)
{
    replay->arrivals.items[arrival & ~1u].users += users;
}

ALWAYS_INLINE void release_arrival(Replay *replay, uint32_t arrival)
{
    Arrival *first = &replay->arrivals.items[arrival & ~1u];
    if (!--first->users) {
        first->next = replay->free_pair;
        replay->free_pair = arrival & ~1u;
    }
}

/* Copies what a posting says, and nothing of its place in the pool. */
ALWAYS_INLINE void copy_posting(Arrival *to, const Arrival *from)
{
    to->time = from->time;
    to->leave = from->leave;
    to->lag = from->lag;
    to->location = from->location;
    to->rank = from->rank;
}

ALWAYS_INLINE double *lanes_of(const Replay *replay, uint32_t arrival)
{
    return replay->arrival_lanes.items + (size_t)arrival * replay->plan.lanes;
}

/* Marks an arrival as having its lanes, and wakes those who need them. */
ALWAYS_INLINE void wake_sleepers_of(Replay *replay, Arrival *arrival)
{
    arrival->has_lanes = true;
    for (uint32_t next = arrival->sleepers; next != NONE;) {
        Location *sleeper = &replay->locations.items[next];
        next = sleeper->next_sleeper;
        sleeper->sleeps_on = NONE;
        enqueue(replay, sleeper);
    }
    arrival->sleepers = NONE;
}

uint32_t find_channel(Replay *replay, uint64_t ranks, uint64_t label);
void drop_channel_if_unused(Replay *replay, uint32_t channel);
void count_lone_sends(Replay *replay);

/* Gives the arrival for this side of the channel's next message. The caller must hold it. */
ALWAYS_INLINE uint32_t match_in_channel(Replay *replay, uint32_t number, Side side)
{
    Channel *channel = &replay->channels.items[number];
    uint32_t pair = channel->first;
    if (pair != NONE && channel->side != side) {
        channel->first = pair == channel->last ? NONE : replay->arrivals.items[pair].next;
        replay->arrivals.items[pair].users--;
        return pair + side;
    }
    pair = new_pair(replay);
    replay->arrivals.items[pair].users = 1;
    if (channel->first == NONE)
        channel->first = pair;
    else
        replay->arrivals.items[channel->last].next = pair;
    channel->last = pair;
    channel->side = side;
    return pair + side;
}

/* posting.c. Gives the number of calls. */
size_t post_until(Replay *replay, uint64_t until);
void open_calls(Replay *replay, Location *location);

/* running.c */

typedef enum { DONE, NOT_YET } Progress;

void run_locations(Replay *replay);
/* Makes a location give up what it sleeps on. */
void force_location(Replay *replay, Location *location);

ALWAYS_INLINE const Call *current_call(const Location *location)
{
    return &location->calls.items[location->call];
}

/* Whether a partner that is not posted yet could still be in time for the current call. */
ALWAYS_INLINE bool may_still_come(const Replay *replay, const Location *location, const Operation *operation)
{
    uint64_t tolerance = operation->flags & IS_DOUBTFUL ? 0 : replay->plan.tolerance;
    return replay->horizon != NEVER && replay->horizon <= current_call(location)->leave + tolerance;
}

/* Whether a partner is too late to be believed. `end` is when the operation ended. */
ALWAYS_INLINE bool is_too_late(const Replay *replay, const Location *location, const Operation *operation,
                               const Arrival *partner, uint64_t end)
{
    if (operation->flags & IS_DOUBTFUL)
        return partner->time > end;
    return partner->time > current_call(location)->leave + replay->plan.tolerance;
}

/* Where no record is missing, a partner that does not come in time has a wrong clock. */
ALWAYS_INLINE void give_up(Replay *replay, Location *location, const Operation *operation)
{
    replay->totals.unmatched++;
    replay->totals.violations += !(operation->flags & IS_DOUBTFUL);
    location->is_unfollowed = true;
}

/* True if the arrival has its lanes. Otherwise the location now sleeps until it has. */
ALWAYS_INLINE bool has_lanes_or_sleep(Replay *replay, Location *location, uint32_t number)
{
    Arrival *arrival = &replay->arrivals.items[number];
    if (LIKELY(arrival->has_lanes))
        return true;
    location->sleeps_on = number;
    location->next_sleeper = arrival->sleepers;
    arrival->sleepers = location->number - replay->first_location;
    return false;
}

ALWAYS_INLINE double *delays_of(const Replay *replay, const Location *location)
{
    return replay->delays + (size_t)(location->number - replay->first_location) * replay->plan.lanes;
}

ALWAYS_INLINE double *needs_of(const Replay *replay, const Location *location)
{
    return replay->needs + (size_t)(location->number - replay->first_location) * replay->plan.lanes;
}

/* The current call cannot end before this arrival, in any lane but the `exempt` ones. */
ALWAYS_INLINE void depend_on(Replay *replay, Location *location, uint32_t number, uint64_t exempt)
{
    uint64_t time = replay->arrivals.items[number].time, leave = current_call(location)->leave;
    double violation = (double)(int64_t)beyond(time, leave);
    double *needs = needs_of(replay, location);
    const double *lanes = lanes_of(replay, number);
    for (uint32_t lane = 0; lane < replay->plan.lanes; lane++) {
        double needed = exempt >> lane & 1 ? 0 : lanes[lane] - violation;
        needs[lane] = needed > needs[lane] ? needed : needs[lane];
    }
    location->ready = later_of(location->ready, earlier_of(time, leave));
}

/* Of several for one reason, the latest counts, and of equals the first. */
ALWAYS_INLINE void note_awaited(Location *location, Reason reason, WaitKind kind, const Arrival *arrival)
{
    if (!(location->reasons & 1u << reason) || arrival->time > location->awaited[reason].time)
        location->awaited[reason] = (Awaited){arrival->time, arrival->leave, arrival->order, arrival->lag,
                                              arrival->location, arrival->rank, kind};
    location->reasons |= 1u << reason;
}

/* A probe or a test has seen only what was posted before it returned. */
ALWAYS_INLINE void note_polled(Location *location, const Arrival *partner)
{
    const Operation *polls = &location->polls;
    if (UNLIKELY(polls->action == NOTE_POLLS) && partner->time > polls->polls_enter && partner->time <= polls->polls_leave)
        note_awaited(location, FOR_POLLS, polls->style == STYLE_PROBE ? WAIT_PROBE : WAIT_POLLING, partner);
}

/* meetings.c */
void add_groups(Replay *replay, const GroupRow *rows, size_t count);
uint32_t find_group(const Replay *replay, Space space, uint32_t id, uint32_t pauses, uint32_t rank);
/* Its place in `members`, or NONE. */
uint32_t find_member(const Replay *replay, const Group *group, uint32_t member);
void resolve_meeting(Replay *replay, const Location *location, KnownEnvelope *known);
/* Fills in the operation, whose `lag` and `tail` are set. */
void post_meeting(Replay *replay, const KnownEnvelope *known, const Arrival *posting, Operation *operation);
void time_meeting(Replay *replay, const Location *location, const Operation *operation);
void release_meeting(Replay *replay, uint32_t meeting);
void deliver_to_meeting(Replay *replay, const Letter *letter, const uint8_t *content);

/* collectives.c */
Progress await_meeting(Replay *replay, Location *location, const Operation *operation);

/* boards.c */
uint32_t find_board(Replay *replay, uint64_t first, uint64_t second);
/* Gives the entry's arrival. The caller must hold it. */
uint32_t add_entry(Replay *replay, Roll *roll, const Arrival *posting, uint32_t turn, bool sends);
void sort_entries(Roll *roll, size_t first, bool by_turn);
/* How many of the sorted entries are not later than this. */
size_t entries_until(const Roll *roll, uint64_t time);
uint32_t announce(Replay *replay, uint32_t board, const Arrival *posting, uint32_t turn);
/* Appends the call's operations for an envelope of a board. */
void post_board(Replay *replay, Location *location, const KnownEnvelope *known, const Arrival *posting);
Progress await_board(Replay *replay, Location *location, const Operation *operation);

/* waits.c. Logs what the call that ends has waited for. It gives the ticks of that which lay before the call: in polls,
 * and sleeping between them. */
typedef struct {
    uint64_t polled, slept;
} Polled;

Polled log_call(Replay *replay, Location *location, const Call *call);
void note_in_step(Replay *replay, uint32_t one, uint32_t other, uint64_t time);
void finish_logs(Replay *replay);

/* lanes.c */
/* Applies the changes to the location's time from its last call to `until`, and adds their effect to `delays`. */
void change_work(Replay *replay, Location *location, uint64_t until, double *delays);
/* Multiplies each lane's factor by that of the changes to a call's own time. */
void change_call(const Replay *replay, const Location *location, const Call *call, double *factors);

/* history.c */
const Page *spent_page(Replay *replay, Location *location, size_t chunk);
/* At the first row that ends after `time`. */
SpentCursor seek_spent(Replay *replay, Location *location, uint64_t time);
bool next_spent_page(Replay *replay, Location *location, SpentCursor *cursor);
const Page *log_page(Replay *replay, Location *location, size_t chunk);
/* The first wait that ends after `time`, or their number. */
size_t seek_wait(Replay *replay, Location *location, uint64_t time);

/* False at the end of the location. */
ALWAYS_INLINE bool has_spent_row(Replay *replay, Location *location, SpentCursor *cursor)
{
    return LIKELY(cursor->row != cursor->end) || next_spent_page(replay, location, cursor);
}

/* NONE for time that belongs to no call path. */
ALWAYS_INLINE uint32_t spent_node(const uint64_t *row)
{
    return (uint32_t)row[0];
}

/* For time without a node, it is SPENT_STARTING or SPENT_JOINING. */
ALWAYS_INLINE uint32_t spent_variant(const uint64_t *row)
{
    return (uint32_t)(row[0] >> 32);
}

/* The address holds until another page of this location's log is looked at. */
ALWAYS_INLINE const Wait *wait_at(Replay *replay, Location *location, size_t index)
{
    unsigned shift = (unsigned)__builtin_ctz(replay->plan.log_rows);
    const Page *page = &location->log_pages[0];
    if (UNLIKELY(page->chunk != (index >> shift) + 1))
        page = log_page(replay, location, index >> shift);
    return &page->waits.items[index & (replay->plan.log_rows - 1)];
}

/* causes.c */
void begin_backward(Replay *replay);
/* The order from which on this block could load its waits, for a window that ends at `top`. */
uint64_t propose_bound(Replay *replay, uint64_t top, uint64_t width);
/* Gives their number. */
size_t load_debts(Replay *replay, uint64_t bound);
/* The highest order of a wait that is not loaded, or 0. */
uint64_t next_order(Replay *replay);
void order_claims(Replay *replay);
void settle_debts(Replay *replay);
void deliver_debt(Replay *replay, const Letter *letter, const uint8_t *content);
void end_backward(Replay *replay);

/* tallies.c */
enum { OF_WAITER, OF_CAUSE };

void init_tallies(Replay *replay);
Tally *tally_interval(Replay *replay, unsigned side, Location *location, uint64_t from, uint64_t to);
Tally *tally_shares(Replay *replay, const Share *shares, size_t count);

/* costs.c */
Cost *add_cost(Replay *replay, Location *location, uint32_t node);
/* Moves a location's costs to its tape if there are many. */
void spill_costs(Replay *replay, Location *location);

ALWAYS_INLINE Cost *cost_of(Replay *replay, Location *location, uint32_t node)
{
    uint32_t place = map_get(&location->cost_index, node, 0);
    return LIKELY(place != NONE) ? &location->costs.items[place] : add_cost(replay, location, node);
}

#define FRACTIONS_PER_TICK 16777216.0

ALWAYS_INLINE void add_exactly(ExactSum *sum, double ticks)
{
    int64_t whole = ticks < 0x1p62 ? (int64_t)ticks : 0;
    double rest = ticks < 0x1p62 ? ticks - (double)whole : 0;
    sum->ticks = (int64_t)((uint64_t)sum->ticks + (uint64_t)whole);
    sum->fraction += (int64_t)(rest * FRACTIONS_PER_TICK + 0.5);
}

#endif
