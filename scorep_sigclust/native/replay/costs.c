/* The costs per location and call path. They can be as many as a profile has cells, so they spill to a tape. */
#include <stdlib.h>

#include "replay/replay.h"

/* A block keeps COSTS_IN_MEMORY costs in memory, but each location may keep at least FEWEST_KEPT. */
enum { COSTS_IN_MEMORY = 1 << 18, FEWEST_KEPT = 8 };

/* The words of a cost on the tape. An exact sum takes two. */
enum {
    COST_NODE, COST_DIRECT, COST_OF_THREADS = COST_DIRECT + 2, COST_INDIRECT = COST_OF_THREADS + 2,
    COST_CRITICAL = COST_INDIRECT + 2, COST_CRITICAL_INSIDE, COST_WORDS,
};

Cost *add_cost(Replay *replay, Location *location, uint32_t node)
{
    map_set(&location->cost_index, node, 0, (uint32_t)location->costs.count);
    Cost *cost = APPEND(location->costs);
    *cost = (Cost){.node = node};
    return cost;
}

static void forget_costs(Location *location)
{
    FREE_ARRAY(location->costs);
    map_free(&location->cost_index);
}

void spill_costs(Replay *replay, Location *location)
{
    if (location->costs.count <= later_of(FEWEST_KEPT, COSTS_IN_MEMORY / replay->locations.count))
        return;
    Words *words = &replay->spare_words;
    RESERVE(*words, location->costs.count * COST_WORDS);
    for (size_t i = 0; i < location->costs.count; i++) {
        const Cost *cost = &location->costs.items[i];
        const uint64_t row[COST_WORDS] = {
            cost->node,
            (uint64_t)cost->direct.ticks, (uint64_t)cost->direct.fraction,
            (uint64_t)cost->of_threads.ticks, (uint64_t)cost->of_threads.fraction,
            (uint64_t)cost->indirect.ticks, (uint64_t)cost->indirect.fraction,
            cost->critical, cost->critical_inside,
        };
        memcpy(words->items + i * COST_WORDS, row, sizeof row);
    }
    tape_write_chunk(&replay->own_file, &location->cost_tape.index, 0, words->items,
                     location->costs.count * COST_WORDS);
    forget_costs(location);
}

static void add_words(ExactSum *sum, const uint64_t *words)
{
    sum->ticks = (int64_t)((uint64_t)sum->ticks + words[0]);
    sum->fraction = (int64_t)((uint64_t)sum->fraction + words[1]);
}

/* Adds the costs on a location's tape to those in memory. */
static void read_spilled(Replay *replay, Location *location)
{
    Words *words = &replay->spare_words;
    location->cost_tape.file = replay->own_number;
    for (size_t chunk = 0; chunk < location->cost_tape.index.count; chunk++) {
        tape_read_chunk(&replay->scratch, &location->cost_tape, chunk, words);
        for (const uint64_t *row = words->items; row + COST_WORDS <= words->items + words->count; row += COST_WORDS) {
            Cost *cost = cost_of(replay, location, (uint32_t)row[COST_NODE]);
            add_words(&cost->direct, row + COST_DIRECT);
            add_words(&cost->of_threads, row + COST_OF_THREADS);
            add_words(&cost->indirect, row + COST_INDIRECT);
            cost->critical += row[COST_CRITICAL];
            cost->critical_inside += row[COST_CRITICAL_INSIDE];
        }
    }
}

static double ticks_of(ExactSum sum)
{
    return (double)sum.ticks + (double)sum.fraction / FRACTIONS_PER_TICK;
}

static int compare_nodes(const void *one, const void *other)
{
    const Cost *first = one;
    const Cost *second = other;
    return compare_words(first->node, second->node);
}

void replay_write_costs(Replay *replay, TapeFile *file)
{
    tape_file_flush(&replay->own_file);
    for (size_t i = 0; i < replay->logs.count; i++) {
        Location *location = &replay->locations.items[i];
        read_spilled(replay, location);
        if (location->costs.count)
            qsort(location->costs.items, location->costs.count, sizeof(Cost), compare_nodes);
        for (size_t place = 0; place < location->costs.count; place++) {
            const Cost *cost = &location->costs.items[place];
            CostCell cell = {location->number, cost->node, ticks_of(cost->direct), ticks_of(cost->of_threads),
                             ticks_of(cost->indirect), (double)cost->critical, (double)cost->critical_inside};
            tape_file_append(file, &cell, sizeof cell);
        }
        replay->logs.items[i].costs = location->costs.count;
        forget_costs(location);
    }
    tape_file_flush(file);
}
