/* Signatures of ranks. The trace reader and the Score-P substrate both use this code.
 *
 * A ThreadSigner takes one thread's calls and messages in order. A RankSigner adds up finished threads, so
 * that their order does not count. Memory grows with call paths and partners, never with events. */
#ifndef SIGCLUST_SIGNATURE_H
#define SIGCLUST_SIGNATURE_H

#include "map.h"

typedef struct {
    uint64_t low, high;
} Hash;

/* One Feistel round. It permutes the state, so no input can erase what came before. */
ALWAYS_INLINE Hash hash_absorb(Hash hash, uint64_t value)
{
    __uint128_t product = (__uint128_t)(hash.low ^ value ^ 0xa0761d6478bd642fu) * 0xe7037ed1a0b428dbu;
    return (Hash){hash.high + ((uint64_t)product ^ (uint64_t)(product >> 64)), hash.low};
}

ALWAYS_INLINE Hash hash_join(Hash hash, Hash other)
{
    return hash_absorb(hash_absorb(hash, other.low), other.high);
}

/* Spreads every input over both halves, as a hash needs before it is added to others. */
ALWAYS_INLINE Hash hash_finish(Hash hash)
{
    return hash_absorb(hash_absorb(hash_absorb(hash, 1), 2), 3);
}

ALWAYS_INLINE Hash hash_add(Hash sum, Hash hash)
{
    return (Hash){sum.low + hash.low, sum.high + hash.high};
}

/* The hash of a call path, from its caller's (zero for none) and its region's. */
ALWAYS_INLINE Hash hash_path(Hash caller, Hash region)
{
    return hash_finish(hash_join(caller, region));
}

enum { LEVEL_PATHS, LEVEL_VISITS, LEVEL_SEQUENCE, LEVEL_PATTERN, LEVEL_PEERS, LEVEL_EXACT, LEVEL_COUNT };
enum { VARY_PEERS, VARY_TAGS, VARY_BYTES, VARY_COMMS, VARY_ROOTS, VARY_COUNT };

typedef struct {
    uint32_t rank;   /* NONE if it could not be resolved */
    uint32_t number; /* by first appearance outside polling; 0 until then */
    uint64_t polled[2], messages[2], bytes[2]; /* sent, received */
    Hash role;       /* in a RankSigner: what this partner is to each thread */
} Partner;

typedef struct {
    Map index;
    ARRAY(Partner) list;
} Partners;

typedef struct {
    uint32_t rank, rank_count;
    uint64_t calls; /* ties each message to the call that it is in */
    Hash visits, sequence, pattern, peers, exact;
    uint64_t varies[VARY_COUNT];
    uint32_t numbered;
    bool active;
    Partners partners;
} ThreadSigner;

typedef struct {
    Hash levels[LEVEL_COUNT];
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

ALWAYS_INLINE void sign_call(ThreadSigner *signer, Hash path, bool polling)
{
    signer->active = true;
    if (UNLIKELY(polling)) {
        signer->exact = hash_join(hash_absorb(signer->exact, signer->calls << 8), path);
        return;
    }
    signer->calls++;
    signer->sequence = hash_join(signer->sequence, path);
    signer->visits = hash_add(signer->visits, path);
}

Partner *add_partner(Partners *partners, uint32_t rank);

ALWAYS_INLINE Partner *find_partner(Partners *partners, uint32_t rank)
{
    uint32_t index = map_get(&partners->index, rank, 0);
    return LIKELY(index != NONE) ? &partners->list.items[index] : add_partner(partners, rank);
}

/* Counts a parameter without order, so that `explain` can tell which ones differ between ranks. */
ALWAYS_INLINE void sign_variation(ThreadSigner *signer, int parameter, uint64_t value)
{
    signer->varies[parameter] += hash_absorb((Hash){0, 0}, value).low;
}

ALWAYS_INLINE uint32_t distance_around(const ThreadSigner *signer, uint32_t partner)
{
    return partner == NONE ? NONE : partner - signer->rank + (partner < signer->rank ? signer->rank_count : 0);
}

ALWAYS_INLINE void sign_message(ThreadSigner *signer, Message message)
{
    Partner *partner = find_partner(&signer->partners, message.partner);
    partner->messages[message.received]++;
    partner->bytes[message.received] += message.bytes;
    signer->active = true;

    uint64_t place = signer->calls << 8 | message.kind;
    uint32_t offset = message.partner == NONE ? 1u << 31 : message.partner - signer->rank;
    if (UNLIKELY(message.polled)) {
        partner->polled[message.received]++;
    } else {
        if (UNLIKELY(!partner->number))
            partner->number = ++signer->numbered;
        signer->pattern = hash_absorb(hash_absorb(signer->pattern, place), partner->number);
        signer->peers = hash_absorb(hash_absorb(signer->peers, place), distance_around(signer, message.partner));
    }
    Hash exact = hash_absorb(signer->exact, place ^ (uint64_t)message.comm << 40);
    signer->exact = hash_absorb(hash_absorb(exact, (uint64_t)offset << 32 | message.tag), message.bytes);
    sign_variation(signer, VARY_TAGS, message.tag);
    sign_variation(signer, VARY_BYTES, message.bytes);
    sign_variation(signer, VARY_COMMS, message.comm);
}

/* `root` is a rank of the communicator. Only `exact` depends on any of this. */
void sign_collective(ThreadSigner *signer, unsigned operation, uint32_t comm, uint32_t root, uint64_t sent,
                     uint64_t received);
/* A size that is reported apart from its message. */
void sign_bytes(ThreadSigner *signer, uint64_t bytes);

void rank_signer_begin(RankSigner *signer);
/* Call for each path that was given to sign_call() and does not poll. Repeats do not count. */
void rank_signer_add_path(RankSigner *signer, Hash path);
void rank_signer_add_thread(RankSigner *signer, const ThreadSigner *thread);
/* Completes `levels`. */
void rank_signer_end(RankSigner *signer);
void rank_signer_free(RankSigner *signer);

#endif
