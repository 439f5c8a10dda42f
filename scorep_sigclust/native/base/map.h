/* A hash map from a pair of 64-bit keys to a 32-bit value. A zeroed Map is empty.
 *
 * It uses open addressing with linear probing. Its capacity is a power of two, and it is never more than half full. */
#ifndef SIGCLUST_MAP_H
#define SIGCLUST_MAP_H

#include "base/base.h"

/* Odd numbers whose bits look random. Multiplying by one spreads a key over all bits. */
#define GOLDEN_MULTIPLIER 0x9e3779b97f4a7c15u
#define SECOND_KEY_MULTIPLIER 0xd6e8feb86659fd93u

typedef struct {
    uint64_t first, second;
    uint32_t value;
    bool used;
} MapEntry;

typedef struct {
    MapEntry *entries;
    size_t count, capacity;
} Map;

/* Returns the entry with this key, or the free one where it would go. The map must have a capacity. */
ALWAYS_INLINE MapEntry *map_probe(const Map *map, uint64_t first, uint64_t second)
{
    __uint128_t mixed = (__uint128_t)(first + second * SECOND_KEY_MULTIPLIER) * GOLDEN_MULTIPLIER;
    size_t slot = (uint64_t)(mixed >> 64) ^ (uint64_t)mixed >> 32;
    for (;; slot++) {
        MapEntry *entry = &map->entries[slot & (map->capacity - 1)];
        if (!entry->used || (entry->first == first && entry->second == second))
            return entry;
    }
}

/* Returns the value, or NONE if the key is not there. */
ALWAYS_INLINE uint32_t map_get(const Map *map, uint64_t first, uint64_t second)
{
    if (!map->count)
        return NONE;
    const MapEntry *entry = map_probe(map, first, second);
    return entry->used ? entry->value : NONE;
}

void map_set(Map *map, uint64_t first, uint64_t second, uint32_t value);
void map_remove(Map *map, uint64_t first, uint64_t second);
void map_clear(Map *map);
void map_free(Map *map);

/* A map from ids, which are mostly small and dense but may be anything. The small ones index an array. */
typedef struct {
    Indices dense;
    Map sparse;
} IdTable;

ALWAYS_INLINE uint32_t id_table_get(const IdTable *table, uint64_t id)
{
    return LIKELY(id < table->dense.count) ? table->dense.items[id] : map_get(&table->sparse, id, 0);
}

void id_table_set(IdTable *table, uint64_t id, uint32_t value);
void id_table_clear(IdTable *table);
void id_table_free(IdTable *table);

#endif
