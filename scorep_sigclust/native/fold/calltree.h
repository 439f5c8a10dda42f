/* The call paths that one worker has met, and the current location's values on them.
 *
 * A node is a call path. It is added when it is first met, so its number is higher than its parent's. The tree stays
 * for all ranks that the worker reads, and only the values are cleared after each location. A node's Label says what
 * it is, and its Node holds the values. */
#ifndef SIGCLUST_CALLTREE_H
#define SIGCLUST_CALLTREE_H

#include "otf2/tables.h"

enum { MAX_CALL_PATHS = 1000000, MAX_CALL_DEPTH = 10000, MAX_PARAMETERS = 64 };

/* Node 0 is above all roots. What is charged to it is dropped. */
enum { OUTSIDE = 0 };

/* Whichever path turns out to be the root; and a root above all regions, even if they have only one. */
#define ANY_ROOT NONE
#define OWN_ROOT UINT64_MAX

typedef enum {
    LABEL_REGION,    /* value: an index of Tables.regions */
    LABEL_PROGRAM,   /* value: the string with its name, ANY_ROOT or OWN_ROOT */
    LABEL_PARAMETER, /* a sibling of node `base`, with parameter `key` set to `value` */
    LABEL_THREADS, LABEL_TASKS, LABEL_KERNELS, LABEL_FLUSH, LABEL_OFF,
} LabelKind;

/* NODE_ROW in formats/otf2/tables.py. */
typedef struct {
    uint32_t parent, kind;
    uint32_t base, key;
    uint32_t event; /* the record type that set a parameter */
    uint32_t region; /* NONE for an artificial node */
    uint64_t value;
} Label;

typedef struct {
    uint64_t visits;
    uint64_t ticks; /* exclusive */
    uint64_t gain;  /* the ticks that the feed has not listed yet */
    uint64_t shortest, longest;
    uint64_t bytes[DIRECTIONS];
    Hash path;
    uint32_t flags;     /* its region's */
    uint32_t script_id; /* 0 until this location's script has defined it */
    bool touched;       /* it has values, even if it has no visits */
    bool called;        /* it is in this location's signature */
} Node;

typedef struct {
    ARRAY(Node) nodes;
    ARRAY(Label) labels;
    Map children;
    Indices gained; /* the nodes with a gain; there is room for all, and one more */
} CallTree;

void calltree_init(CallTree *tree);
void calltree_free(CallTree *tree);
/* Finds or adds a node. Adding moves `nodes`. */
uint32_t calltree_node(CallTree *tree, const Tables *tables, Label label);
/* Does the same for a node that has no parameter. */
uint32_t calltree_child(CallTree *tree, const Tables *tables, uint32_t parent, LabelKind kind, uint64_t value);
/* Clears a node's values for the next location. */
void node_reset(Node *node);

/* Adds ticks that the feed has yet to list, and puts the node in `gained` if they are its first. This has no branch,
 * since no processor could predict it. */
ALWAYS_INLINE void note_gain(CallTree *tree, uint32_t node, uint64_t ticks)
{
    uint64_t before = tree->nodes.items[node].gain;
    tree->nodes.items[node].gain = before + ticks;
    tree->gained.items[tree->gained.count] = node;
    tree->gained.count += !before & (ticks != 0);
}

#endif
