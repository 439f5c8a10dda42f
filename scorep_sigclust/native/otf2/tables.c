#include "otf2/tables.h"

#include <inttypes.h>
#include <stdlib.h>

void fail_undefined(int kind, uint64_t id)
{
    static const char *const names[IDS_COUNT] = {
        "region", "communicator", "calling context", "metric", "RMA window", "I/O handle", "attribute",
        "string", "parameter",
    };
    damage("an event refers to %s %" PRIu64 ", which is not defined", names[kind], id);
}

unsigned peer_side(const Tables *tables, uint32_t comm, uint32_t rank, Map *sides)
{
    const CommRow *row = &tables->comms.items[comm];
    if (row->kind != COMM_INTER)
        return 0;
    uint32_t side = map_get(sides, comm, 0);
    if (side == NONE) {
        /* A side without members is COMM_SELF: whoever is not on the other side. */
        unsigned listed = row->size[0] ? 0 : 1;
        side = listed;
        for (uint32_t i = 0; i < row->size[listed]; i++)
            if (tables->members.items[row->first[listed] + i] == rank)
                side = !listed;
        map_set(sides, comm, 0, side);
    }
    return side;
}

uint32_t unusual_world_rank(const Tables *tables, uint32_t comm, uint32_t rank, uint64_t peer, Map *sides)
{
    const CommRow *row = &tables->comms.items[comm];
    if (row->kind == COMM_SELF)
        return peer == 0 ? rank : NONE;
    /* Some producers write MPI's own negative constants. */
    if (row->kind == COMM_FOREIGN || peer > INT32_MAX)
        return NONE;
    unsigned side = peer_side(tables, comm, rank, sides);
    uint32_t size = row->kind == COMM_WORLD_RANKS ? tables->rank_count : row->size[side];
    if (peer < size)
        return row->kind == COMM_WORLD_RANKS ? (uint32_t)peer : tables->members.items[row->first[side] + peer];
    if (tables->strict_peers && size)
        damage("an event refers to rank %" PRIu64 " of a communicator that has %" PRIu32, peer, size);
    return NONE;
}

static void require(bool condition)
{
    if (!condition)
        damage("the tables of definitions are inconsistent");
}

/* Fails unless every value in the table is below the limit. */
static void check_ids(const IdTable *table, size_t limit)
{
    for (size_t i = 0; i < table->dense.count; i++)
        require(table->dense.items[i] == NONE || table->dense.items[i] < limit);
    for (size_t i = 0; i < table->sparse.capacity; i++)
        require(!table->sparse.entries[i].used || table->sparse.entries[i].value < limit);
}

void tables_check(const Tables *tables)
{
    require(tables->rank_count && tables->column_count);
    const size_t limits[IDS_COUNT] = {
        [IDS_REGION] = tables->regions.count,
        [IDS_COMM] = tables->comms.count,
        [IDS_CONTEXT] = tables->contexts.count,
        [IDS_METRIC] = tables->metrics.count,
        [IDS_WINDOW] = tables->comms.count,
        [IDS_IO_HANDLE] = tables->column_count - 1, /* it has two columns */
        [IDS_ATTRIBUTE] = tables->column_count,
        [IDS_STRING] = 1,
        [IDS_PARAMETER] = 1,
    };
    for (int kind = 0; kind < IDS_COUNT; kind++)
        check_ids(&tables->ids[kind], limits[kind]);
    for (size_t i = 0; i < tables->comms.count; i++)
        for (int side = 0; side < 2; side++)
            require((size_t)tables->comms.items[i].first[side] + tables->comms.items[i].size[side]
                    <= tables->members.count);
    for (size_t i = 0; i < tables->members.count; i++)
        require(tables->members.items[i] < tables->rank_count);
    for (size_t i = 0; i < tables->contexts.count; i++) {
        const ContextRow *row = &tables->contexts.items[i];
        require(row->region < tables->regions.count && (row->parent == NONE || row->parent < i));
    }
    for (size_t i = 0; i < tables->metrics.count; i++)
        require((size_t)tables->metrics.items[i].first_slot + tables->metrics.items[i].size <= tables->slots.count);
    for (size_t i = 0; i < tables->slots.count; i++)
        require(tables->slots.items[i].column + (tables->slots.items[i].rule == COUNT_BOTH) < tables->column_count);
}

void tables_free(Tables *tables)
{
    free(tables->regions.items);
    free(tables->comms.items);
    free(tables->members.items);
    free(tables->contexts.items);
    free(tables->metrics.items);
    free(tables->slots.items);
    for (int kind = 0; kind < IDS_COUNT; kind++)
        id_table_free(&tables->ids[kind]);
}
