/* Computes the signatures of ranks. The trace reader and the Score-P substrate both use this code.
 *
 * A signature is a 128-bit hash of how a rank uses MPI. Ranks with equal signatures form a class. There are several
 * levels (LEVEL_...), from the set of call paths to every parameter of every message. We assume that different
 * inputs never give the same hash.
 *
 * A signature must not depend on timing. So calls that poll count only at the exact level, their messages count
 * without order, and the order of a rank's threads does not count.
 *
 * The steps:
 * 1. A ThreadSigner takes one thread's calls and messages in order. What has an order is chained into a hash, and
 *    what has none is added to one.
 * 2. A RankSigner adds up the finished threads.
 *
 * Memory grows with call paths and partners, never with events. */
#ifndef SIGCLUST_SIGNATURE_H
#define SIGCLUST_SIGNATURE_H

#include "base/map.h"

typedef struct {
    uint64_t low, high;
} Hash;

/* Any odd numbers whose bits look random would do, but stored signatures depend on these. */
#define HASH_SALT 0xa0761d6478bd642fu
#define HASH_MULTIPLIER 0xe7037ed1a0b428dbu

/* Takes in a value with one Feistel round. That permutes the state, so no input can erase what came before. */
ALWAYS_INLINE Hash hash_absorb(Hash hash, uint64_t value)
{
    __uint128_t product = (__uint128_t)(hash.low ^ value ^ HASH_SALT) * HASH_MULTIPLIER;
    return (Hash){hash.high + ((uint64_t)product ^ (uint64_t)(product >> 64)), hash.low};
}

/* Takes in any other hash, in two rounds. */
ALWAYS_INLINE Hash hash_join(Hash hash, Hash other)
{
    return hash_absorb(hash_absorb(hash, other.low), other.high);
}

/* Takes in a finished hash in one round. Different ones give different states. */
ALWAYS_INLINE Hash hash_chain(Hash hash, Hash finished)
{
    return hash_absorb((Hash){hash.low ^ finished.low, hash.high + finished.high}, 0);
}

/* Spreads every input over both halves, as a hash needs before it is added to others. */
ALWAYS_INLINE Hash hash_finish(Hash hash)
{
    return hash_absorb(hash_absorb(hash_absorb(hash, 1), 2), 3);
}

/* Adds a finished hash to a sum, in which order does not count. */
ALWAYS_INLINE Hash hash_add(Hash sum, Hash hash)
{
    return (Hash){sum.low + hash.low, sum.high + hash.high};
}

/* Returns the hash of a call path, from its caller's (zero for none) and its region's. */
ALWAYS_INLINE Hash hash_path(Hash caller, Hash region)
{
    return hash_finish(hash_join(caller, region));
}

enum { LEVEL_PATHS, LEVEL_VISITS, LEVEL_SEQUENCE, LEVEL_PATTERN, LEVEL_PEERS, LEVEL_EXACT, LEVEL_COUNT };
/* The parameters that get a hash of their own, so that `explain` can tell which ones differ between ranks. */
enum { VARY_PEERS, VARY_TAGS, VARY_BYTES, VARY_COMMS, VARY_ROOTS, VARY_COUNT };

enum { SENT, RECEIVED, DIRECTIONS };
enum { KIND_BITS = 8 }; /* a record type or an operation is hashed in the low bits of another number */

typedef struct {
    uint32_t rank;   /* NONE if it could not be resolved */
    uint32_t number; /* by first appearance outside polling; 0 until then */
    uint64_t polled[DIRECTIONS], messages[DIRECTIONS], bytes[DIRECTIONS];
    Hash role, exchange_role; /* in a RankSigner: what this partner is to each thread */
} Partner;

typedef struct {
    Map index;
    ARRAY(Partner) list;
} Partners;

typedef struct {
    uint32_t rank, rank_count;
    uint64_t calls; /* ties each message to the call that it is in */
    Hash visits, sequence, pattern, peers, exact;
    uint64_t local_calls; /* not among `calls` */
    Hash local;           /* those calls, and where they stand in `sequence` */
    uint64_t varies[VARY_COUNT];
    uint32_t numbered; /* the partners that have a number */
    bool active;       /* it has signed anything */
    Partners partners;
} ThreadSigner;

typedef struct {
    Hash levels[LEVEL_COUNT];
    Hash exchanges; /* the pattern without local calls */
    uint64_t varies[VARY_COUNT];
    Map paths;
    Partners partners;
} RankSigner;

typedef struct {
    uint8_t kind; /* OTF2's record type */
    bool received, polled;
    uint32_t partner; /* a world rank, or NONE */
    uint32_t comm, tag;
    uint64_t bytes;
} Message;

void thread_signer_begin(ThreadSigner *signer, uint32_t rank, uint32_t rank_count);
void thread_signer_free(ThreadSigner *signer);

/* Signs the entry into a call with this path. */
ALWAYS_INLINE void sign_call(ThreadSigner *signer, Hash path, bool polling)
{
    signer->active = true;
    if (UNLIKELY(polling)) {
        signer->exact = hash_join(hash_absorb(signer->exact, signer->calls << KIND_BITS), path);
        return;
    }
    signer->calls++;
    signer->sequence = hash_chain(signer->sequence, path);
    signer->visits = hash_add(signer->visits, path);
}

/* Signs a call that talks to nobody, in place of sign_call(). */
ALWAYS_INLINE void sign_local_call(ThreadSigner *signer, Hash path)
{
    Hash placed = {path.low + signer->calls, path.high};
    signer->active = true;
    signer->local_calls++;
    signer->local = hash_chain(signer->local, placed);
    signer->exact = hash_chain(signer->exact, placed);
    signer->visits = hash_add(signer->visits, path);
}

/* Returns the partner with this rank, and adds it if it is new. */
Partner *find_partner(Partners *partners, uint32_t rank);

/* What a message adds to the ordered hashes, wherever it stands. Messages repeat, so a caller may keep it. */
typedef struct {
    Hash exact;
    uint32_t pattern, peers;
} Mark;

/* Computes a message's mark. It numbers a new partner, so call it in the order of the messages. */
Mark mark_message(ThreadSigner *signer, Message message);

/* Adds a message to the ordered hashes, as part of the latest call. */
ALWAYS_INLINE void sign_mark(ThreadSigner *signer, const Mark *mark, bool polled)
{
    uint64_t place = signer->calls << 32;
    signer->exact = hash_chain(signer->exact, (Hash){mark->exact.low + signer->calls, mark->exact.high});
    if (!polled) {
        signer->pattern = hash_absorb(signer->pattern, place | mark->pattern);
        signer->peers = hash_absorb(signer->peers, place | mark->peers);
    }
}

/* Adds `count` equal messages to all that counts without order. Call it at any time before the thread is added to
 * its rank. */
void tally_messages(ThreadSigner *signer, Message message, uint64_t count);
/* Marks, signs and tallies one message. */
void sign_message(ThreadSigner *signer, Message message);

/* Signs a collective's parameters, on which only the exact level depends. `root` is a rank of the communicator. */
void sign_collective(ThreadSigner *signer, unsigned operation, uint32_t comm, uint32_t root, uint64_t sent,
                     uint64_t received);
/* Signs a size that is reported apart from its message. */
void sign_bytes(ThreadSigner *signer, uint64_t bytes);

void rank_signer_begin(RankSigner *signer);
/* Call for each path that was given to sign_call() and does not poll. Repeats do not count. */
void rank_signer_add_path(RankSigner *signer, Hash path);
void rank_signer_add_thread(RankSigner *signer, const ThreadSigner *thread);
/* Completes `levels`. */
void rank_signer_end(RankSigner *signer);
void rank_signer_free(RankSigner *signer);

#endif
