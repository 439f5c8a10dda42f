/* Replays the calls of a run, to find who waited for whom and why, and how long a changed run would take.
 *
 * Input. While the trace is read, the recorder (recorder.h) writes each location's calls to tapes (stream.h). The
 * ranks are then divided into blocks. Each block is replayed by one process, with one Replay. All times here are
 * ticks on the common clock, which starts at 0.
 *
 * Assumptions:
 * - The clocks agree within the plan's tolerance. A partner that comes later than that is not believed.
 * - The kth send of a channel meets its kth receive, and the kth collective of a group is the same on all members.
 * - Records may be missing. A call whose partner is unknown is "unfollowed": its time is reported as such, and no
 *   wait is guessed.
 * - No result may depend on where the blocks or the windows end.
 *
 * Time is cut into windows, so that memory holds only one of them. The rest lies on tapes (history.c). These windows
 * have nothing to do with a location's `window_start` and `window_end`, which bound the time that is analysed.
 *
 * The forward pass, for each window:
 * 1. Post. All blocks read the calls that begin in the window (posting.c), and match them: messages in channels
 *    (channels.c), collectives in meetings (meetings.c), and all else through signals (signals.c). The horizon is
 *    the time up to which every call is posted.
 * 2. Run. Each location goes through its calls that end before the horizon (running.c, collectives.c), and finds
 *    whom each has waited for. That depends only on recorded times, and is logged (waits.c).
 * 3. Predict. A lane is one changed version of the run (lanes.c). While it runs, a location carries its delay in
 *    each lane. It sleeps until the calls that it needs have their times in all lanes.
 *
 * The backward pass, for each window from the last to the first:
 * 4. Charge each logged wait to the call paths that made its cause late (causes.c, tallies.c, costs.c), and follow
 *    the critical path (critical_path.c).
 *
 * Blocks work in turns. In a turn, a block does all that it can, and writes letters (mail.c) about what crosses its
 * edges. Between turns the caller carries the letters over, and gives all blocks the same Status. replay.c decides
 * from that which phase comes next. */
#ifndef SIGCLUST_REPLAY_H
#define SIGCLUST_REPLAY_H

#include "replay/backward.h"
#include "replay/forward.h"

/* Prepares a block's replay. The caller fills the plan, the tables, the scratch files and the descriptors first. */
void replay_start(Replay *replay, const LocationRow *locations, size_t count, const GroupRow *groups,
                  size_t group_count);
/* Fills `step_ticks`. If there are changes that even out, the caller then gives all blocks' means in `step_means`. */
void replay_measure_steps(Replay *replay);
/* Takes the letters that another block has written in the last turn. */
void replay_deliver(Replay *replay, const uint8_t *mail, size_t size);
/* Does what can be done without more mail, and fills `status` and `outboxes`. Returns false once nothing is left. */
bool replay_turn(Replay *replay, const Status *agreed);
/* Writes the block's CostCells to a file, by location, and completes `logs`. */
void replay_write_costs(Replay *replay, TapeFile *file);
void replay_free(Replay *replay);

#endif
