/* What the files of the backward pass share. causes.c explains its steps. */
#ifndef SIGCLUST_REPLAY_BACKWARD_H
#define SIGCLUST_REPLAY_BACKWARD_H

#include "replay/common.h"

/* causes.c */
void begin_backward(Replay *replay);
/* Returns the order from which on this block could load its waits, for a window that ends at `top`. */
uint64_t propose_bound(Replay *replay, uint64_t top, uint64_t width);
/* Loads the waits from this order on, tells their causes, and returns their number. */
size_t load_pending_waits(Replay *replay, uint64_t bound);
/* Returns the highest order of a wait that is not loaded, or 0. */
uint64_t next_order(Replay *replay);
/* Sorts the waits that each location has caused, and queues the locations that have work. */
void order_caused_waits(Replay *replay);
/* Charges the loaded waits, as far as that is possible without more mail. */
void settle_pending_waits(Replay *replay);
void deliver_wait(Replay *replay, const Letter *letter, const uint8_t *content);

/* critical_path.c */
/* Takes the critical path back to a wait, from where it goes on to the wait's cause. Of a call with several waits,
 * the last has held it up. */
void cross_wait(Replay *replay, Location *location, PendingWait *pending);
/* Adds the part of the critical path that lies before all waits. */
void end_backward(Replay *replay);

/* tallies.c */
void init_tallies(Replay *replay);
/* Returns a location's time per node between two times. `side` is OF_WAITER or OF_CAUSE, and the result holds until
 * the next tally of that side. */
Tally *tally_interval(Replay *replay, unsigned side, Location *location, uint64_t from, uint64_t to);
/* Returns the tally of a waiter in another block, from the shares that it has sent. */
Tally *tally_shares(Replay *replay, const Share *shares, size_t count);

/* costs.c */
Cost *add_cost(Replay *replay, Location *location, uint32_t node);
/* Moves a location's costs to its tape if there are many. */
void spill_costs(Replay *replay, Location *location);

/* Finds or adds the cost of a node on a location. */
ALWAYS_INLINE Cost *cost_of(Replay *replay, Location *location, uint32_t node)
{
    uint32_t place = map_get(&location->cost_index, node, 0);
    return LIKELY(place != NONE) ? &location->costs.items[place] : add_cost(replay, location, node);
}

#define FRACTIONS_PER_TICK 0x1p24
#define MOST_EXACT_TICKS 0x1p62 /* more can only come from damaged times, and count as 0 */

ALWAYS_INLINE void add_exactly(ExactSum *sum, double ticks)
{
    int64_t whole = ticks < MOST_EXACT_TICKS ? (int64_t)ticks : 0;
    double rest = ticks < MOST_EXACT_TICKS ? ticks - (double)whole : 0;
    sum->ticks = (int64_t)((uint64_t)sum->ticks + (uint64_t)whole);
    sum->fraction += (int64_t)(rest * FRACTIONS_PER_TICK + 0.5);
}

#endif
