#include "fold/signature.h"

#include <stdlib.h>

static void partners_clear(Partners *partners)
{
    map_clear(&partners->index);
    partners->list.count = 0;
}

static void partners_free(Partners *partners)
{
    map_free(&partners->index);
    free(partners->list.items);
}

Partner *find_partner(Partners *partners, uint32_t rank)
{
    uint32_t index = map_get(&partners->index, rank, 0);
    if (index != NONE)
        return &partners->list.items[index];
    Partner *partner = APPEND(partners->list);
    *partner = (Partner){.rank = rank};
    map_set(&partners->index, rank, 0, (uint32_t)partners->list.count - 1);
    return partner;
}

void thread_signer_begin(ThreadSigner *signer, uint32_t rank, uint32_t rank_count)
{
    partners_clear(&signer->partners);
    *signer = (ThreadSigner){.rank = rank, .rank_count = rank_count, .partners = signer->partners};
}

void thread_signer_free(ThreadSigner *signer)
{
    partners_free(&signer->partners);
}

/* Counts a parameter without order, so that `explain` can tell which ones differ between ranks. */
static void sign_variation(ThreadSigner *signer, int parameter, uint64_t value, uint64_t count)
{
    signer->varies[parameter] += hash_absorb((Hash){0, 0}, value).low * count;
}

/* Returns how many ranks ahead the partner is, if the ranks stand in a ring. */
static uint32_t distance_around(const ThreadSigner *signer, uint32_t partner)
{
    if (partner == NONE)
        return NONE;
    uint32_t distance = partner - signer->rank;
    return partner < signer->rank ? distance + signer->rank_count : distance;
}

Mark mark_message(ThreadSigner *signer, Message message)
{
    Partner *partner = find_partner(&signer->partners, message.partner);
    if (!partner->number && !message.polled) {
        signer->numbered++;
        partner->number = signer->numbered;
    }
    const uint32_t unknown_offset = 1u << 31;
    uint32_t offset = message.partner == NONE ? unknown_offset : message.partner - signer->rank;
    Hash exact = {(uint64_t)message.comm << KIND_BITS | message.kind, (uint64_t)offset << 32 | message.tag};
    exact = hash_finish(hash_absorb(hash_finish(exact), message.bytes));
    /* Ranks fit in 24 bits, which leaves 8 for the kind. */
    return (Mark){
        .exact = exact,
        .pattern = partner->number << KIND_BITS | message.kind,
        .peers = distance_around(signer, message.partner) << KIND_BITS | message.kind,
    };
}

void tally_messages(ThreadSigner *signer, Message message, uint64_t count)
{
    Partner *partner = find_partner(&signer->partners, message.partner);
    partner->messages[message.received] += count;
    partner->bytes[message.received] += message.bytes * count;
    partner->polled[message.received] += message.polled * count;
    signer->active = true;
    sign_variation(signer, VARY_TAGS, message.tag, count);
    sign_variation(signer, VARY_BYTES, message.bytes, count);
    sign_variation(signer, VARY_COMMS, message.comm, count);
}

void sign_message(ThreadSigner *signer, Message message)
{
    Mark mark = mark_message(signer, message);
    sign_mark(signer, &mark, message.polled);
    tally_messages(signer, message, 1);
}

void sign_collective(ThreadSigner *signer, unsigned operation, uint32_t comm, uint32_t root, uint64_t sent,
                     uint64_t received)
{
    Hash exact = hash_absorb(signer->exact, signer->calls << KIND_BITS | operation);
    exact = hash_absorb(exact, (uint64_t)comm << 32 | root);
    signer->exact = hash_absorb(hash_absorb(exact, sent), received);
    signer->active = true;
    sign_variation(signer, VARY_COMMS, comm, 1);
    sign_variation(signer, VARY_ROOTS, root, 1);
    sign_variation(signer, VARY_BYTES, sent, 1);
    sign_variation(signer, VARY_BYTES, ~received, 1);
}

void sign_bytes(ThreadSigner *signer, uint64_t bytes)
{
    signer->exact = hash_absorb(hash_absorb(signer->exact, signer->calls << KIND_BITS), bytes);
    sign_variation(signer, VARY_BYTES, bytes, 1);
}

void rank_signer_begin(RankSigner *signer)
{
    map_clear(&signer->paths);
    partners_clear(&signer->partners);
    *signer = (RankSigner){.paths = signer->paths, .partners = signer->partners};
}

void rank_signer_add_path(RankSigner *signer, Hash path)
{
    if (map_get(&signer->paths, path.low, path.high) == NONE) {
        map_set(&signer->paths, path.low, path.high, 0);
        signer->levels[LEVEL_PATHS] = hash_add(signer->levels[LEVEL_PATHS], path);
    }
}

/* Hashes a pair, and adds it to a sum in which order does not count. */
static void add_digest(Hash *sum, Hash first, Hash second)
{
    *sum = hash_add(*sum, hash_finish(hash_join(hash_join((Hash){0, 0}, first), second)));
}

/* Returns the hash of a thread's calls, with the local ones. */
static Hash whole_sequence(const ThreadSigner *thread)
{
    return hash_add(thread->sequence, thread->local);
}

/* Adds one thread's exchanges with a partner to the rank's. Which thread completes a polled request, and when, is a
 * matter of timing, so we keep only how many come from whom. */
static void add_partner_of_thread(RankSigner *signer, const ThreadSigner *thread, const Partner *partner)
{
    Partner *total = find_partner(&signer->partners, partner->rank);
    uint32_t distance = distance_around(thread, partner->rank);
    for (unsigned direction = 0; direction < DIRECTIONS; direction++) {
        total->polled[direction] += partner->polled[direction];
        total->messages[direction] += partner->messages[direction];
        total->bytes[direction] += partner->bytes[direction];
        Hash unit = hash_finish(hash_absorb((Hash){0, 0}, (uint64_t)distance << 1 | direction));
        uint64_t polled = partner->polled[direction];
        Hash all_polled = {unit.low * polled, unit.high * polled};
        signer->levels[LEVEL_PEERS] = hash_add(signer->levels[LEVEL_PEERS], all_polled);
        signer->varies[VARY_PEERS] += unit.low * partner->messages[direction];
    }
    if (partner->number) {
        add_digest(&total->role, hash_absorb(whole_sequence(thread), partner->number), thread->pattern);
        add_digest(&total->exchange_role, hash_absorb(thread->sequence, partner->number), thread->pattern);
    }
}

void rank_signer_add_thread(RankSigner *signer, const ThreadSigner *thread)
{
    Hash *levels = signer->levels;
    Hash sequence = whole_sequence(thread);
    if (thread->active)
        add_digest(&levels[LEVEL_EXACT], sequence, thread->exact);
    if (thread->calls || thread->local_calls)
        add_digest(&levels[LEVEL_SEQUENCE], sequence, (Hash){0, 0});
    if (thread->calls || thread->local_calls || thread->numbered) {
        add_digest(&levels[LEVEL_PATTERN], sequence, thread->pattern);
        add_digest(&levels[LEVEL_PEERS], sequence, thread->peers);
    }
    if (thread->calls || thread->numbered)
        add_digest(&signer->exchanges, thread->sequence, thread->pattern);
    levels[LEVEL_VISITS] = hash_add(levels[LEVEL_VISITS], thread->visits);
    for (int parameter = 0; parameter < VARY_COUNT; parameter++)
        signer->varies[parameter] += thread->varies[parameter];
    for (size_t i = 0; i < thread->partners.list.count; i++)
        add_partner_of_thread(signer, thread, &thread->partners.list.items[i]);
}

void rank_signer_end(RankSigner *signer)
{
    /* Threads number their partners apart. The roles tell which of them are the same rank. */
    for (size_t i = 0; i < signer->partners.list.count; i++) {
        const Partner *partner = &signer->partners.list.items[i];
        Hash polled = {partner->polled[SENT], partner->polled[RECEIVED]};
        add_digest(&signer->levels[LEVEL_PATTERN], partner->role, polled);
        add_digest(&signer->exchanges, partner->exchange_role, polled);
    }
}

void rank_signer_free(RankSigner *signer)
{
    map_free(&signer->paths);
    partners_free(&signer->partners);
}
