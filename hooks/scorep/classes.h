/* Merges the verdicts of all ranks into classes, and writes them. Nothing here knows Score-P or MPI. */
#ifndef SIGCLUST_CLASSES_H
#define SIGCLUST_CLASSES_H

#include "recorder.h"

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

/* Every rank must call this. Rank 0 gets the table of all, or false if some rank could not do its part. */
bool merge_classes(ClassTable *table, Verdict own, const Transport *transport);
void class_table_free(ClassTable *table);

/* The end of a run, on every rank. Rank 0 writes CLASSES_FILE, or says on stderr why it does not. */
void publish_classes(const Process *process, const Transport *transport, const char *directory);

#endif
