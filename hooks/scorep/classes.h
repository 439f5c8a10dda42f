/* Merges the signatures of all ranks into classes, and writes them. Nothing here knows Score-P or MPI.
 *
 * Ranks with equal signatures form a class. We assume that there are few classes, so a rank is sent as the number of
 * its class.
 *
 * The steps, at the end of the run:
 * 1. Each rank sums up its threads in a Verdict (recorder.h).
 * 2. The ranks merge their tables of classes up a binary tree (merge.c), leaving out those that are not present
 *    (presence.h).
 * 3. Rank 0 writes the table (publish.c), or a warning says why it cannot. */
#ifndef SIGCLUST_CLASSES_H
#define SIGCLUST_CLASSES_H

#include "recorder.h"
#include "presence.h"

#define CLASSES_FILE "sigclust-classes.json"

/* Blocking transfers, which give 0 on success. */
typedef struct {
    uint32_t rank, size;
    int (*send)(const void *bytes, size_t count, uint32_t to);
    int (*receive)(void *bytes, size_t count, uint32_t from);
} Transport;

/* The classes of consecutive ranks, numbered by first appearance. */
typedef struct {
    ARRAY(Verdict) classes;
    Indices labels;
    Map index;
} ClassTable;

typedef struct {
    bool whole;       /* the table has all ranks below this one in the tree */
    bool sent_to_parent; /* another rank now has the table, or knows of the failure */
    uint32_t missing; /* a rank that is not present, or NONE */
} Merge;

/* Gives rank 0 the table of all ranks, unless some rank could not do its part. Every rank that is present must call
 * this. */
Merge merge_classes(ClassTable *table, Verdict own, const Transport *transport, const Presence *presence);
void class_table_free(ClassTable *table);

/* Runs all three steps. Call it on every rank that has called announce_presence(). */
void publish_classes(const Process *process, const Transport *transport, const Presence *presence,
                     const char *directory);

#endif
