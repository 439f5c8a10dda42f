/* Puts causes before their effects: a send before its receive, and a collective's Begin before its Ends.
 *
 * An expansion knows only in which cell of time each item of a dropped rank lies (stamps.h), so its first guess may
 * receive a message before it is sent. The true times are in causal order, lie in the items' cells, and are known
 * for kept ranks. So there is a solution that moves only dropped ranks, and only within their cells.
 *
 * The steps:
 * 1. Group the points by meeting, that is, by message or collective.
 * 2. Go back from each effect on a kept rank, and move its causes earlier where they are too late.
 * 3. Go forward from each cause that is still too late, and move all that depends on it later.
 * 4. If that would have to move a kept rank, the input's clocks disagree. Start again with only the orders that MPI
 *    guarantees, and let kept ranks move within their cells. */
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

enum { ORDER_CAUSE, ORDER_EFFECT, ORDERS_PER_STEP };

/* A point, and the key by which it is sorted. */
typedef struct {
    uint64_t key;
    uint32_t point;
} Ranked;

/* The working memory of settle(). A zeroed Settler is ready. */
typedef struct {
    Point *points;
    uint32_t count;
    Map meetings;
    Indices meeting_of, place_of; /* per point; NONE if it takes no part */
    Indices starts, members;      /* the points, meeting by meeting and in order */
    Bytes reached, passed;        /* per point, and per member */
    ARRAY(Ranked) ranked;
    Indices stack;
    bool moves_kept; /* points of kept ranks may move */
    bool blocked;    /* one would have had to */
} Settler;

/* Changes the times of the points so that no effect precedes its cause. The points come location by location, each
 * location in order. */
void settle(Settler *settler, Point *points, size_t count);
void settler_free(Settler *settler);

#endif
