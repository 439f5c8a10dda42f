/* The global definitions that per-event work needs. formats/otf2/tables.py builds the rows. */
#ifndef SIGCLUST_TABLES_H
#define SIGCLUST_TABLES_H

#include "base/map.h"
#include "fold/signature.h"

enum {
    REGION_MPI = 1, REGION_POLLING = 2, REGION_SIGNED = 4, REGION_INIT = 8, REGION_FINALIZE = 16,
    REGION_MEETS = 32, /* it is no MPI call, but may wait for another location or start its work */
    REGION_LOCAL = 64,
};

typedef struct {
    Hash hash;
    uint32_t id; /* the first global id with this name, file and line */
    uint32_t flags;
} RegionRow;

typedef enum { COMM_GROUP, COMM_SELF, COMM_WORLD_RANKS, COMM_INTER, COMM_FOREIGN } CommKind;

typedef struct {
    uint32_t kind;
    uint32_t first[2], size[2]; /* in `members`; the second side is for inter-communicators */
} CommRow;

typedef struct {
    uint32_t region, parent; /* indices; a parent's is lower than its child's */
} ContextRow;

typedef struct {
    uint32_t first_slot, size;
} MetricRow;

typedef enum {
    COUNT_DIFFERENCE, COUNT_SUM, COUNT_SUM_NEXT, COUNT_MAXIMUM,
    COUNT_BOTH, /* differences, and the maximum in the next column: only its falls can tell which it is */
    COUNT_NOTHING,
} CounterRule;

/* One value of a Metric record. */
typedef struct {
    uint32_t column;
    uint16_t rule, type;
    double occupancy_weight, request_weight;
} SlotRow;

/* These turn a global id into: an index of the rows above; a window's communicator; an I/O handle's first
 * column; an attribute's column. Strings and parameters give 0: they only have to be defined. */
enum {
    IDS_REGION, IDS_COMM, IDS_CONTEXT, IDS_METRIC, IDS_WINDOW, IDS_IO_HANDLE, IDS_ATTRIBUTE, IDS_STRING,
    IDS_PARAMETER, IDS_COUNT,
};

typedef struct {
    ARRAY(RegionRow) regions;
    ARRAY(CommRow) comms;
    Indices members; /* world ranks */
    ARRAY(ContextRow) contexts;
    ARRAY(MetricRow) metrics;
    ARRAY(SlotRow) slots;
    IdTable ids[IDS_COUNT];
    uint32_t rank_count, column_count;
    bool strict_peers; /* before OTF2 3.0, a peer out of range may be on an inter-communicator */
} Tables;

_Noreturn void fail_undefined(int kind, uint64_t id);

ALWAYS_INLINE uint32_t defined(const Tables *tables, int kind, uint64_t id)
{
    uint32_t index = id_table_get(&tables->ids[kind], id);
    if (UNLIKELY(index == NONE))
        fail_undefined(kind, id);
    return index;
}

/* The side of a communicator that holds `rank`'s peers. `sides` remembers the answers for one rank. */
unsigned peer_side(const Tables *tables, uint32_t comm, uint32_t rank, Map *sides);
uint32_t unusual_world_rank(const Tables *tables, uint32_t comm, uint32_t rank, uint64_t peer, Map *sides);

/* The world rank of a peer of `rank`, or NONE if the definitions do not tell. */
ALWAYS_INLINE uint32_t world_rank(const Tables *tables, uint32_t comm, uint32_t rank, uint64_t peer, Map *sides)
{
    const CommRow *row = &tables->comms.items[comm];
    if (LIKELY(row->kind == COMM_GROUP && peer < row->size[0]))
        return tables->members.items[row->first[0] + peer];
    return unusual_world_rank(tables, comm, rank, peer, sides);
}

/* The same for a root, or for a peer that nothing counts: NONE on unusual communicators, and never damage. */
ALWAYS_INLINE uint32_t plain_world_rank(const Tables *tables, uint32_t comm, uint64_t peer)
{
    const CommRow *row = &tables->comms.items[comm];
    if (row->kind == COMM_GROUP && peer < row->size[0])
        return tables->members.items[row->first[0] + peer];
    return row->kind == COMM_WORLD_RANKS && peer < tables->rank_count ? (uint32_t)peer : NONE;
}

/* Fails unless every index in the rows is in range. */
void tables_check(const Tables *tables);
void tables_free(Tables *tables);

#endif
