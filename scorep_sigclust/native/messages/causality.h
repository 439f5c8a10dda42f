/* Puts causes before their effects: a send before its receive, and a collective's Begin before its Ends.
 *
 * The true times do that, lie in the items' cells, and are known for kept ranks. So there is a solution that
 * moves only dropped ranks, and only within their cells. A kept rank gives way, within its cell, only where
 * the input's clocks disagree. */
#ifndef SIGCLUST_CAUSALITY_H
#define SIGCLUST_CAUSALITY_H

#include "base/map.h"

/* An item at which ranks meet. POINT_ROW in formats/otf2/tables.py. */
typedef struct {
    uint64_t time, item;
    uint64_t meeting; /* a hash of the message or collective, and of the cell */
    uint32_t order;   /* even for a cause, odd for an effect, which follows the causes of lower order */
    bool kept;
    bool certain;     /* MPI guarantees the order; otherwise it is merely usual */
    bool first;       /* of its location */
    uint8_t unused;
} Point;

enum { ORDER_CAUSE, ORDER_EFFECT };

typedef struct {
    uint64_t key;
    uint32_t point;
} Ranked;

typedef struct {
    Point *points;
    uint32_t count;
    Map meetings;
    Indices meeting_of, place_of; /* per point; NONE if it takes no part */
    Indices starts, members;      /* the points, meeting by meeting and in order */
    Bytes reached, passed;        /* per point, and per member */
    ARRAY(Ranked) ranked;
    Indices stack;
    bool moves_kept, blocked;
} Settler;

/* The points come location by location, each in order. Changes their times. */
void settle(Settler *settler, Point *points, size_t count);
void settler_free(Settler *settler);

#endif
