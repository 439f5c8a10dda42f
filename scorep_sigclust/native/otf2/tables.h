/* The global definitions that the work on each event needs, as flat arrays.
 *
 * formats/otf2/tables.py builds the rows, and tables_check() checks them once. After that, an index in a row is
 * trusted. An id in an event is not: defined() turns it into an index, or reports damage. */
#ifndef SIGCLUST_TABLES_H
#define SIGCLUST_TABLES_H

#include "base/map.h"
#include "fold/signature.h"

enum {
    REGION_MPI = 1,
    REGION_POLLING = 2, /* such as MPI_Test: how often it is called depends on timing */
    REGION_SIGNED = 4,  /* it counts in the signatures */
    REGION_INIT = 8,
    REGION_FINALIZE = 16,
    REGION_MEETS = 32, /* it is no MPI call, but may wait for another location or start its work */
    REGION_LOCAL = 64, /* it is a call that talks to nobody */
};

typedef struct {
    Hash hash;
    uint32_t id; /* the first global id with this name, file and line */
    uint32_t flags;
} RegionRow;

typedef enum {
    COMM_GROUP,       /* its members are listed */
    COMM_SELF,
    COMM_WORLD_RANKS, /* its peers are world ranks already */
    COMM_INTER,
    COMM_FOREIGN,     /* it is not MPI's */
} CommKind;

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

/* How the values of a counter add up on a call path. */
typedef enum {
    COUNT_DIFFERENCE, /* each value is a running total */
    COUNT_SUM,        /* each is the amount since the last record */
    COUNT_SUM_NEXT,   /* each is the amount until the next record */
    COUNT_MAXIMUM,    /* each is a level */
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

/* Looks up a global id in the table IDS_..., and reports damage if it is not defined. */
ALWAYS_INLINE uint32_t defined(const Tables *tables, int kind, uint64_t id)
{
    uint32_t index = id_table_get(&tables->ids[kind], id);
    if (UNLIKELY(index == NONE))
        fail_undefined(kind, id);
    return index;
}

/* Returns the side of a communicator that holds `rank`'s peers. `sides` remembers the answers for one rank. */
unsigned peer_side(const Tables *tables, uint32_t comm, uint32_t rank, Map *sides);
/* Does the work of world_rank() for all but a listed member of a plain communicator. */
uint32_t unusual_world_rank(const Tables *tables, uint32_t comm, uint32_t rank, uint64_t peer, Map *sides);

/* Returns the world rank of a peer of `rank`, or NONE if the definitions do not tell. */
ALWAYS_INLINE uint32_t world_rank(const Tables *tables, uint32_t comm, uint32_t rank, uint64_t peer, Map *sides)
{
    const CommRow *row = &tables->comms.items[comm];
    if (LIKELY(row->kind == COMM_GROUP && peer < row->size[0]))
        return tables->members.items[row->first[0] + peer];
    return unusual_world_rank(tables, comm, rank, peer, sides);
}

/* Returns the world rank of a root, or of a peer that nothing counts. On unusual communicators it returns NONE, and
 * it never reports damage. */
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
