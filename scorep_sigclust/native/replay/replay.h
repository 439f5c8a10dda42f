/* Replays the calls of one block of ranks, to find who waited for whom and why, and how long a changed run would take.
 *
 * Time is cut into windows. In each, all blocks first post the calls that begin in it (posting.c), which matches
 * messages (channels.c), collectives (meetings.c) and boards (boards.c). Then each location goes through the calls that
 * have ended (running.c). What it finds depends only on recorded times, and is logged (waits.c). It also carries a
 * clock for each changed version of the run, called a lane (lanes.c), and sleeps until the calls that it needs have
 * theirs. Afterwards, causes.c goes backward through the logged waits, again window by window.
 *
 * Blocks tell each other by mail (mail.c) what crosses their edges. No result depends on where the blocks or the windows
 * end. Memory holds one window; the rest lies on tapes (history.c). All times here are ticks on the common clock, which
 * starts at 0. */
#ifndef SIGCLUST_REPLAY_H
#define SIGCLUST_REPLAY_H

#include "replay/backward.h"
#include "replay/forward.h"

/* The caller fills the plan, the tables, the shelf and the files' descriptors first. */
void replay_start(Replay *replay, const LocationRow *locations, size_t count, const GroupRow *groups, size_t group_count);
/* Fills `step_ticks`. If there are changes that even out, the caller then gives all blocks' means in `step_means`. */
void replay_measure_steps(Replay *replay);
void replay_deliver(Replay *replay, const uint8_t *mail, size_t size);
/* Does what can be done without more mail, and fills `status` and `outboxes`. False once there is nothing left. */
bool replay_turn(Replay *replay, const Status *agreed);
/* Writes the block's CostCells to a file, by location, and completes `logs`. */
void replay_write_costs(Replay *replay, TapeFile *file);
void replay_free(Replay *replay);

#endif
