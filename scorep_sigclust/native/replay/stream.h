/* The four tapes that the recorder writes for each location, and that the replay reads.
 *
 * `spent` says on which call path each tick of the location was spent, without gaps. A row has two words: whose time
 * it is, and its ticks. A chunk's key is the time at which it begins.
 *
 * `calls` has the calls in which the location meets others. A chunk's key is the time at which the call before it
 * left. A call has these words:
 * 1. Its path, doubled, plus one if it has local ticks.
 * 2. The ticks since the last call left.
 * 3. Its own ticks.
 * 4. Its local ticks, if it has any. They are the time of the MPI calls since the last call that meet nobody.
 * 5. One or more operations (OperationCode).
 *
 * `routes` has what an operation is about, such as a message's partner, communicator and tag. That is called an
 * envelope, and a route is an envelope with a number. Operations name only the number, since the same few come again
 * and again.
 *
 * `amendments` has pairs of a position in `calls` and a route that replaces the one there. A request's envelope is
 * known only when it completes, and by then its posting may have been written. */
#ifndef SIGCLUST_STREAM_H
#define SIGCLUST_STREAM_H

#include "base/map.h"
#include "base/tape.h"
#include "replay/kinds.h"

/* Whose time a row of `spent` is. Path n is FIRST_PATH + n. The first two are no call path's work: the time before a
 * thread begins to work, and that in which a master joins its team. */
enum { SPENT_STARTING, SPENT_JOINING, FIRST_PATH };

/* The words of a row of `spent`, of the head of a call, of a CODE_MEET after its first word, and of an amendment. */
enum { SPENT_OWNER, SPENT_TICKS, SPENT_WORDS };
enum { CALL_PATH, CALL_GAP, CALL_TICKS, CALL_WORDS };
enum { MEET_ROUTE, MEET_LAG, MEET_TAIL, MEET_WORDS };
enum { AMENDMENT_POSITION, AMENDMENT_ROUTE, AMENDMENT_WORDS };

/* How a region takes part in the replay. analyses/waits/styles.py assigns these. */
typedef enum {
    STYLE_NONE,            /* no MPI call, and none of the sorts below */
    STYLE_LOCAL,           /* an MPI call that cannot block */
    STYLE_UNKNOWN,         /* an MPI call that may block, in a way that only its records could tell */
    STYLE_SEND,            /* it waits for its receiver */
    STYLE_RECEIVE,         /* or a send that does not wait for its receiver, by Scalasca's rule */
    STYLE_SENDRECV,
    STYLE_WAIT,
    STYLE_WAIT_ALL,
    STYLE_TEST,
    STYLE_IPROBE,
    STYLE_PROBE,
    STYLE_HIDDEN_RECEIVE,  /* it takes a message, perhaps without a record: MPI_Mrecv */
    STYLE_HIDDEN_START,    /* it starts such a receive: MPI_Imrecv, MPI_Isendrecv */
    STYLE_MESSAGE_INIT,    /* it makes a persistent send or receive */
    STYLE_COLLECTIVE_INIT, /* it makes a persistent collective */
    STYLE_START,           /* it starts a persistent request */
    STYLE_MEETING,         /* a collective, whose members are inferred if its record does not tell */
    STYLE_BRIDGE,          /* it makes an inter-communicator, so its record can name only one side */
    STYLE_START_MEETING,   /* it starts a collective */
    STYLE_FILE,            /* one rank's own file operation */
    STYLE_START_FILE,
    STYLE_POST,
    STYLE_ACCESS,          /* MPI_Win_start */
    STYLE_COMPLETE,
    STYLE_WINDOW_WAIT,
    STYLE_WINDOW_TEST,
    STYLE_WINDOW_LOCK,     /* lock, flush or unlock */
    STYLE_WINDOW_TRANSFER,
    STYLE_INIT,
    STYLE_FINALIZE,
    /* The others are no MPI calls. */
    STYLE_THREAD_BARRIER,
    STYLE_THREAD_LOCK,
    STYLE_TURN,            /* the code of an ordered section */
    STYLE_THREAD_SLEEP,    /* a condition wait, or a join */
    STYLE_LAUNCH,          /* it gives a GPU work */
    STYLE_DEVICE_WAIT,
    STYLE_DEVICE_MEMORY,   /* it copies or frees memory, and may wait for kernels first */
    STYLE_SLEEP,           /* no call at all; between failed polls, its time is waiting */
} Style;

ALWAYS_INLINE bool is_mpi_style(Style style)
{
    return style != STYLE_NONE && style < STYLE_THREAD_BARRIER;
}

ALWAYS_INLINE bool is_polling_style(Style style)
{
    return style >= STYLE_TEST && style <= STYLE_PROBE;
}

/* An operation's first word is its code, LAST_OPERATION, and its slot. The words that follow are named here. */
typedef enum {
    CODE_POST,      /* route. It begins a request, which then has the slot. */
    CODE_COMPLETE,  /* It ends the request in the slot. */
    CODE_BLOCK,     /* route. Both at once. */
    CODE_MEET,      /* route, ticks from the Enter to the collective's begin, and from its end to the Leave */
    CODE_POLLS,     /* ticks since the failed polls before this call began, and since they ended */
    CODE_TASKS,     /* ticks that this barrier has spent in tasks */
    CODE_UNFOLLOWED,
    CODE_PERHAPS_NULL, /* a short call without records, as for MPI_PROC_NULL; else it is unfollowed */
    CODE_FOR_FILES,
    CODE_NOTHING,
} OperationCode;

enum { CODE_MASK = 15, LAST_OPERATION = 16, SLOT_SHIFT = 5 };

typedef enum {
    ROUTE_NOTHING, /* a request that was cancelled, or never completed */
    ROUTE_SEND, ROUTE_RECEIVE,
    ROUTE_RELEASE, ROUTE_ACQUIRE, /* a thread's lock passes like a message: `id` is the lock, and `tag` the turn */
    ROUTE_MEETING,                /* `tag` is the Space of its group, and `peer` its root */
    ROUTE_ANNOUNCE, ROUTE_AWAIT,  /* `tag` is the SignalType */
} RouteType;

/* Who needs whom in a meeting. */
typedef enum {
    PATTERN_BARRIER, PATTERN_ALL_TO_ALL, PATTERN_BROADCAST, PATTERN_REDUCE, PATTERN_FORK,
    /* In these, each member needs others of its own, so every arrival is kept. */
    PATTERN_SCAN,
    PATTERN_INFERRED, /* a member has needed those who came before it left */
    PATTERN_NONE,
} Pattern;

/* What the id of a group is. Space in analyses/waits/groups.py. */
typedef enum {
    SPACE_COMMUNICATOR,
    SPACE_BESIDE_COMMUNICATOR, /* for collectives that not all of its members need take part in */
    SPACE_WINDOW, SPACE_FILE, SPACE_REGION, SPACE_TEAM,
    /* These hold no meetings, but say who awaits a signal. */
    SPACE_LOCKERS, SPACE_PARTNERS,
} Space;

/* A signal lists the moments at which something became available, such as a lock. A location announces each such
 * moment. A call that awaits the signal has needed the latest one before it left. That serves where no record links
 * the two sides. */
typedef enum {
    SIGNAL_POSTED, SIGNAL_COMPLETED, /* per window and pair of ranks; `peer` is a group of partners */
    SIGNAL_EXCLUSIVE, SIGNAL_SHARED, /* released locks, per window and target; `peer` is NONE for all targets */
    SIGNAL_LAUNCHED, SIGNAL_KERNEL_DONE, SIGNAL_THREAD_DONE, SIGNAL_MASTER_DONE, SIGNAL_TURN_DONE, /* per rank */
    SIGNAL_RECEIVE_POSTED, /* per rank, for a progress thread */
    SIGNAL_RETURNED,       /* per pair of ranks: one is back in MPI, to complete a request with the other */
} SignalType;

enum { SENDS_BYTES = 1, RECEIVES_BYTES = 2, IS_ROOT = 4, MOVES_FILE_DATA = 8 };
enum { NEED_NOT_BLOCK = 1 }; /* the one flag of a route that awaits a signal */

/* What an operation is about. RouteType says what `peer`, `id` and `tag` mean for each type. */
typedef struct {
    uint8_t type, kind, pattern, flags;
    uint32_t peer, id, tag;
    uint32_t pauses; /* Nobody knows what a pause in recording has swallowed, so matching starts anew after each. */
} Envelope;

enum { ROUTE_HEAD, ROUTE_PEER, ROUTE_ID, ROUTE_TAG, ROUTE_WORDS };

enum { NO_ROUTE = 0 }; /* every location's first route is ROUTE_NOTHING */

/* A route's first word has an envelope's type, kind, pattern and flags, and then its pauses. */
enum { TYPE_BITS = 3, WAIT_KIND_BITS = 6, PATTERN_BITS = 3, FLAG_BITS = 4 };
enum {
    KIND_SHIFT = TYPE_BITS,
    PATTERN_SHIFT = KIND_SHIFT + WAIT_KIND_BITS,
    FLAGS_SHIFT = PATTERN_SHIFT + PATTERN_BITS,
    PAUSES_SHIFT = FLAGS_SHIFT + FLAG_BITS,
};

ALWAYS_INLINE uint64_t low_bits(uint64_t word, unsigned count)
{
    return word & ((1ull << count) - 1);
}

/* Returns a route's first word, without its pauses. */
ALWAYS_INLINE uint64_t envelope_head(const Envelope *envelope)
{
    return envelope->type | envelope->kind << KIND_SHIFT | envelope->pattern << PATTERN_SHIFT
           | envelope->flags << FLAGS_SHIFT;
}

ALWAYS_INLINE Envelope envelope_of(const uint64_t words[ROUTE_WORDS])
{
    uint64_t head = words[ROUTE_HEAD];
    return (Envelope){
        .type = low_bits(head, TYPE_BITS),
        .kind = low_bits(head >> KIND_SHIFT, WAIT_KIND_BITS),
        .pattern = low_bits(head >> PATTERN_SHIFT, PATTERN_BITS),
        .flags = low_bits(head >> FLAGS_SHIFT, FLAG_BITS),
        .pauses = (uint32_t)(head >> PAUSES_SHIFT),
        .peer = (uint32_t)words[ROUTE_PEER],
        .id = (uint32_t)words[ROUTE_ID],
        .tag = (uint32_t)words[ROUTE_TAG],
    };
}

/* STREAM_ROW in analyses/waits/recorder.py. Times are ticks on the location's own clock. */
typedef struct {
    TapePlace spent, calls, routes, amendments;
    uint64_t route_count;
    uint64_t operations;             /* that involve another location */
    uint64_t mpi_operations;
    uint64_t first_time, last_time;
    uint64_t init_enter, init_leave; /* 0 without MPI_Init */
    uint64_t final_enter;            /* 0 without MPI_Finalize */
    uint64_t first_lost_receive;     /* the first receive that lacks its record, or UINT64_MAX */
    uint64_t lost_requests;          /* whose completion no record shows */
    uint64_t pauses;
} StreamRow;

enum { CHANNEL_BUCKETS = 32 };

/* Hashes two numbers into one. */
ALWAYS_INLINE uint64_t scrambled(uint64_t first, uint64_t second)
{
    uint64_t mixed = (first ^ first >> 29) * GOLDEN_MULTIPLIER + second;
    mixed = (mixed ^ mixed >> 32) * SECOND_KEY_MULTIPLIER;
    return mixed ^ mixed >> 32;
}

/* A channel's first key has the receiver, the sender and the pauses. Its top bit marks the channel of a lock. */
enum { RANK_BITS = 24, PAUSE_BITS = 15 };
#define LOCK_CHANNEL (1ull << 63)

/* This and channel_label() return the two halves of the key under which a message's send and its receive meet. */
ALWAYS_INLINE uint64_t channel_ranks(const Envelope *envelope, uint32_t own_rank)
{
    uint64_t sender = envelope->type == ROUTE_SEND ? own_rank : envelope->peer;
    uint64_t receiver = envelope->type == ROUTE_SEND ? envelope->peer : own_rank;
    return low_bits(envelope->pauses, PAUSE_BITS) << 2 * RANK_BITS ^ sender << RANK_BITS ^ receiver;
}

ALWAYS_INLINE uint64_t channel_label(const Envelope *envelope)
{
    return (uint64_t)envelope->id << 32 | envelope->tag;
}

/* Returns a channel's bucket. Sends and receives are counted per receiver and bucket, to learn before the replay
 * where records are missing. */
ALWAYS_INLINE unsigned channel_bucket(const Envelope *envelope, uint32_t own_rank)
{
    return scrambled(channel_ranks(envelope, own_rank), channel_label(envelope)) % CHANNEL_BUCKETS;
}

#endif
