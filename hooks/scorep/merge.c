/* Merges the classes of all ranks up a binary tree.
 *
 * In round k, each rank whose lowest set bit is k sends its table to the rank without that bit. The child first
 * sends an offer with the table's size. The parent accepts it if it has room, and only then does the table follow.
 *
 * A rank that has failed still goes through every round, with empty offers and refusals. A rank that is not present
 * (presence.h) is neither sent to nor waited for. So a failure never leaves a rank waiting, or a message unreceived. */
#include <stdlib.h>

#include "classes.h"

/* The size of a child's table. An offer without ranks reports a failure. */
typedef struct {
    uint32_t classes, ranks;
    uint32_t missing;
} Offer;

/* Returns the number of a verdict's class, and adds the class if it is new. */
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

/* Makes the table of this rank alone. This and the next two functions return false if memory runs out. */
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

/* Appends the ranks that follow, and gives their classes this table's numbers. */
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

static void send_to_parent(const ClassTable *table, Merge *merge, const Transport *transport, uint32_t parent)
{
    Offer offer = {
        .classes = (uint32_t)table->classes.count,
        .ranks = merge->whole ? (uint32_t)table->labels.count : 0,
        .missing = merge->missing,
    };
    uint8_t accepted = false;
    transport->send(&offer, sizeof offer, parent);
    transport->receive(&accepted, sizeof accepted, parent);
    if (accepted) {
        transport->send(table->classes.items, offer.classes * sizeof(Verdict), parent);
        transport->send(table->labels.items, offer.ranks * sizeof(uint32_t), parent);
    }
    merge->sent_to_parent = true;
}

static void note_missing(Merge *merge, uint32_t rank)
{
    merge->whole = false;
    if (merge->missing == NONE)
        merge->missing = rank;
}

static void receive_from_child(ClassTable *table, Merge *merge, const Transport *transport, uint32_t child)
{
    Offer offer = {.missing = NONE};
    ClassTable incoming = {0};
    int errors = transport->receive(&offer, sizeof offer, child);
    if (offer.missing != NONE)
        note_missing(merge, offer.missing);
    uint8_t accepted = false;
    if (merge->whole && !errors && offer.ranks)
        accepted = make_room(&incoming, offer);
    errors |= transport->send(&accepted, sizeof accepted, child);
    if (accepted) {
        errors |= transport->receive(incoming.classes.items, offer.classes * sizeof(Verdict), child);
        errors |= transport->receive(incoming.labels.items, offer.ranks * sizeof(uint32_t), child);
    }
    merge->whole = false;
    if (accepted && !errors)
        merge->whole = extend_table(table, &incoming);
    class_table_free(&incoming);
}

Merge merge_classes(ClassTable *table, Verdict own, const Transport *transport, const Presence *presence)
{
    Merge merge = {.whole = begin_table(table, &own), .missing = NONE};
    for (uint32_t bit = 1; bit < transport->size; bit <<= 1) {
        uint32_t partner = transport->rank ^ bit;
        if (partner >= transport->size)
            continue;
        if (!is_present(presence, partner))
            note_missing(&merge, partner);
        else if (partner < transport->rank)
            send_to_parent(table, &merge, transport, partner);
        else
            receive_from_child(table, &merge, transport, partner);
        if (partner < transport->rank)
            break;
    }
    return merge;
}

void class_table_free(ClassTable *table)
{
    free(table->classes.items);
    free(table->labels.items);
    map_free(&table->index);
}
