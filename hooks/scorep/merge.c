/* The radix tree. In round k, each rank whose lowest set bit is k hands its table to the rank without that bit.
 *
 * A rank that has failed still goes through every round, with empty offers and refusals, and nothing is sent
 * that its receiver has no room for. So a failure reaches rank 0 and never leaves a rank waiting. */
#include <stdlib.h>

#include "classes.h"

/* Without ranks, it reports a failure. */
typedef struct {
    uint64_t classes, ranks;
} Offer;

static uint32_t number_class(ClassTable *table, const Verdict *verdict)
{
    Hash key = hash_join(hash_join((Hash){0, 0}, verdict->sequence), verdict->pattern);
    key = hash_absorb(key, (uint64_t)verdict->fault << 32 | verdict->unresolved);
    uint32_t number = map_get(&table->index, key.low, key.high);
    if (number == NONE) {
        number = (uint32_t)table->classes.count;
        *APPEND(table->classes) = *verdict;
        map_set(&table->index, key.low, key.high, number);
    }
    return number;
}

static bool begin_table(ClassTable *table, const Verdict *own)
{
    Guard guard;
    if (FAILED(&guard))
        return false;
    uint32_t number = number_class(table, own);
    *APPEND(table->labels) = number;
    return true;
}

static bool make_room(ClassTable *incoming, Offer offer)
{
    Guard guard;
    if (FAILED(&guard))
        return false;
    RESERVE(incoming->classes, offer.classes);
    RESERVE(incoming->labels, offer.ranks);
    incoming->classes.count = offer.classes;
    incoming->labels.count = offer.ranks;
    return true;
}

static bool extend_table(ClassTable *table, const ClassTable *following)
{
    Guard guard;
    if (FAILED(&guard))
        return false;
    for (size_t i = 0; i < following->labels.count; i++) {
        uint32_t number = number_class(table, &following->classes.items[following->labels.items[i]]);
        *APPEND(table->labels) = number;
    }
    return true;
}

static void hand_over(const ClassTable *table, bool whole, const Transport *transport, uint32_t parent)
{
    Offer offer = {table->classes.count, whole ? table->labels.count : 0};
    uint8_t accepted = false;
    transport->send(&offer, sizeof offer, parent);
    transport->receive(&accepted, sizeof accepted, parent);
    if (accepted) {
        transport->send(table->classes.items, offer.classes * sizeof(Verdict), parent);
        transport->send(table->labels.items, offer.ranks * sizeof(uint32_t), parent);
    }
}

static bool take_over(ClassTable *table, bool whole, const Transport *transport, uint32_t child)
{
    Offer offer = {0};
    ClassTable incoming = {0};
    int errors = transport->receive(&offer, sizeof offer, child);
    uint8_t accepted = whole && !errors && offer.ranks && make_room(&incoming, offer);
    errors |= transport->send(&accepted, sizeof accepted, child);
    if (accepted) {
        errors |= transport->receive(incoming.classes.items, offer.classes * sizeof(Verdict), child);
        errors |= transport->receive(incoming.labels.items, offer.ranks * sizeof(uint32_t), child);
    }
    whole = accepted && !errors && extend_table(table, &incoming);
    class_table_free(&incoming);
    return whole;
}

bool merge_classes(ClassTable *table, Verdict own, const Transport *transport)
{
    bool whole = begin_table(table, &own);
    for (uint32_t bit = 1; bit < transport->size; bit <<= 1) {
        if (transport->rank & bit) {
            hand_over(table, whole, transport, transport->rank - bit);
            break;
        }
        if (transport->rank + bit < transport->size)
            whole = take_over(table, whole, transport, transport->rank + bit);
    }
    return whole;
}

void class_table_free(ClassTable *table)
{
    free(table->classes.items);
    free(table->labels.items);
    map_free(&table->index);
}
