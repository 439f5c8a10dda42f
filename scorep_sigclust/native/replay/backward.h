/* What the files of the backward replay share. */
#ifndef SIGCLUST_REPLAY_BACKWARD_H
#define SIGCLUST_REPLAY_BACKWARD_H

#include "replay/common.h"

/* causes.c */
void begin_backward(Replay *replay);
/* The order from which on this block could load its waits, for a window that ends at `top`. */
uint64_t propose_bound(Replay *replay, uint64_t top, uint64_t width);
/* Gives their number. */
size_t load_debts(Replay *replay, uint64_t bound);
/* The highest order of a wait that is not loaded, or 0. */
uint64_t next_order(Replay *replay);
void order_claims(Replay *replay);
void settle_debts(Replay *replay);
void deliver_debt(Replay *replay, const Letter *letter, const uint8_t *content);
void end_backward(Replay *replay);

/* tallies.c */
enum { OF_WAITER, OF_CAUSE };

void init_tallies(Replay *replay);
Tally *tally_interval(Replay *replay, unsigned side, Location *location, uint64_t from, uint64_t to);
Tally *tally_shares(Replay *replay, const Share *shares, size_t count);

/* costs.c */
Cost *add_cost(Replay *replay, Location *location, uint32_t node);
/* Moves a location's costs to its tape if there are many. */
void spill_costs(Replay *replay, Location *location);

ALWAYS_INLINE Cost *cost_of(Replay *replay, Location *location, uint32_t node)
{
    uint32_t place = map_get(&location->cost_index, node, 0);
    return LIKELY(place != NONE) ? &location->costs.items[place] : add_cost(replay, location, node);
}

#define FRACTIONS_PER_TICK 16777216.0

ALWAYS_INLINE void add_exactly(ExactSum *sum, double ticks)
{
    int64_t whole = ticks < 0x1p62 ? (int64_t)ticks : 0;
    double rest = ticks < 0x1p62 ? ticks - (double)whole : 0;
    sum->ticks = (int64_t)((uint64_t)sum->ticks + (uint64_t)whole);
    sum->fraction += (int64_t)(rest * FRACTIONS_PER_TICK + 0.5);
}

#endif
