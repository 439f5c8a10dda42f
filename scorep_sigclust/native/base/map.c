#include "base/map.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 8 };
enum { MOST_SLOTS_PER_ENTRY = 16 }; /* a map with more gives its memory back when it is cleared */
enum { LARGEST_GAP = 1024, LARGEST_DENSE_ID = 1 << 22 }; /* how far one id may extend an IdTable's array */

static void enlarge(Map *map)
{
    Map larger = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : FIRST_CAPACITY};
    larger.entries = allocate_zeroed(larger.capacity, sizeof(MapEntry));
    for (size_t slot = 0; slot < map->capacity; slot++) {
        const MapEntry *entry = &map->entries[slot];
        if (entry->used)
            *map_probe(&larger, entry->first, entry->second) = *entry;
    }
    free(map->entries);
    *map = larger;
}

void map_set(Map *map, uint64_t first, uint64_t second, uint32_t value)
{
    if (2 * map->count >= map->capacity)
        enlarge(map);
    MapEntry *entry = map_probe(map, first, second);
    map->count += !entry->used;
    *entry = (MapEntry){first, second, value, true};
}

void map_remove(Map *map, uint64_t first, uint64_t second)
{
    MapEntry *entry = map->count ? map_probe(map, first, second) : NULL;
    if (!entry || !entry->used)
        return;
    entry->used = false;
    map->count--;
    /* The entries behind it may have probed past this slot. */
    for (size_t slot = (size_t)(entry - map->entries) + 1;; slot++) {
        MapEntry *next = &map->entries[slot & (map->capacity - 1)];
        if (!next->used)
            return;
        MapEntry moved = *next;
        next->used = false;
        *map_probe(map, moved.first, moved.second) = moved;
    }
}

void map_clear(Map *map)
{
    if (map->capacity > MOST_SLOTS_PER_ENTRY * (map->count + FIRST_CAPACITY))
        map_free(map); /* one large use must not slow every later clearing */
    else if (map->count)
        memset(map->entries, 0, map->capacity * sizeof(MapEntry));
    map->count = 0;
}

void map_free(Map *map)
{
    free(map->entries);
    *map = (Map){0};
}

void id_table_set(IdTable *table, uint64_t id, uint32_t value)
{
    if (id < table->dense.count + LARGEST_GAP && id < LARGEST_DENSE_ID) {
        while (table->dense.count <= id) {
            uint32_t earlier = map_get(&table->sparse, table->dense.count, 0);
            *APPEND(table->dense) = earlier;
        }
    }
    if (id < table->dense.count)
        table->dense.items[id] = value;
    else
        map_set(&table->sparse, id, 0, value);
}

void id_table_clear(IdTable *table)
{
    table->dense.count = 0;
    map_clear(&table->sparse);
}

void id_table_free(IdTable *table)
{
    free(table->dense.items);
    map_free(&table->sparse);
}
