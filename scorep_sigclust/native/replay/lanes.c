/* Applies changes to a location's work, in the lanes that have them. Nothing changes outside the analysed time.
 *
 * A change multiplies the time of some call paths by a factor. Masks of 64 bits say which changes apply to a node or
 * a location, and in which lanes.
 *
 * A change that evens work out has no fixed factor. Its steps are the iterations of a loop:
 * 1. Before the replay, each location measures its own ticks in every step.
 * 2. The caller adds those up over all blocks, and gives the mean of each step.
 * 3. A location's factor in a step is the mean divided by its own ticks. One that has no such work does the mean at
 *    the start of the step. */
#include "replay/replay.h"

/* Each location has one chunk of steps in memory, so with few locations the chunks can be larger. */
enum { FEW_LOCATIONS = 256, SMALL_CHUNK_STEPS = 256, LARGE_CHUNK_STEPS = 4096 };

ALWAYS_INLINE uint64_t changes_of(const Replay *replay, const Location *location, uint32_t node)
{
    return node == NONE ? 0 : replay->nodes.items[node].changes & location->row.changes;
}

/* Returns the lowest bit that is set in a mask. `mask &= mask - 1` clears that bit. */
ALWAYS_INLINE unsigned first_of(uint64_t mask)
{
    return (unsigned)__builtin_ctzll(mask);
}

/* Counts a call of the node that marks the steps, and tells whether it ends one. The last step takes whatever is
 * left. */
ALWAYS_INLINE bool ends_step(const ChangeRow *change, Equalizer *equalizer)
{
    equalizer->calls_left--;
    if (equalizer->calls_left || equalizer->step + 1 >= change->steps)
        return false;
    equalizer->calls_left = change->stride;
    equalizer->step++;
    return true;
}

/* Measuring */

static void write_steps(Replay *replay, Equalizer *equalizer)
{
    tape_write_chunk(&replay->own_file, &equalizer->tape.index, 0, equalizer->ticks.items, equalizer->ticks.count);
    equalizer->ticks.count = 0;
}

static void end_measured_step(Replay *replay, const ChangeRow *change, Equalizer *equalizer, uint32_t step,
                              uint64_t ticks)
{
    replay->step_ticks.items[change->first_step + step] += ticks;
    *APPEND(equalizer->ticks) = ticks;
    size_t chunk_steps = replay->locations.count < FEW_LOCATIONS ? LARGE_CHUNK_STEPS : SMALL_CHUNK_STEPS;
    if (equalizer->ticks.count == chunk_steps)
        write_steps(replay, equalizer);
}

/* Goes through all of a location's time, and notes its ticks in each step of each change that evens out. */
static void measure_location(Replay *replay, Location *location)
{
    uint64_t ticks[MOST_CHANGES] = {0};
    uint64_t time = location->walked;
    SpentCursor cursor = {NULL, NULL, SIZE_MAX};
    for (; has_spent_row(replay, location, &cursor); cursor.row += SPENT_WORDS) {
        uint32_t node = spent_node(cursor.row);
        uint64_t start = time;
        time = cursor.row[SPENT_END];
        if (node == NONE)
            continue;
        const NodeRow *row = &replay->nodes.items[node];
        for (uint64_t left = row->changes & location->evened; left; left &= left - 1)
            ticks[first_of(left)] += ticks_in_window(location, start, time);
        for (uint64_t left = row->marks & location->evened; left; left &= left - 1) {
            unsigned number = first_of(left);
            Equalizer *equalizer = &location->equalizers[number];
            if (ends_step(&replay->changes.items[number], equalizer)) {
                end_measured_step(replay, &replay->changes.items[number], equalizer, equalizer->step - 1,
                                  ticks[number]);
                ticks[number] = 0;
            }
        }
    }
    for (uint64_t left = location->evened; left; left &= left - 1) {
        unsigned number = first_of(left);
        Equalizer *equalizer = &location->equalizers[number];
        end_measured_step(replay, &replay->changes.items[number], equalizer, equalizer->step, ticks[number]);
        write_steps(replay, equalizer);
        equalizer->tape.file = replay->own_number;
        equalizer->step = 0;
        equalizer->calls_left = replay->changes.items[number].stride;
        equalizer->is_due = true;
    }
}

void replay_measure_steps(Replay *replay)
{
    uint64_t evened = 0;
    for (size_t number = 0; number < replay->changes.count; number++) {
        const ChangeRow *change = &replay->changes.items[number];
        evened |= (uint64_t)(change->steps > 0) << number;
        replay->changes_for_spans |= (uint64_t)(change->from || change->until < INT64_MAX) << number;
        replay->step_ticks.count = later_of(replay->step_ticks.count, (uint64_t)change->first_step + change->steps);
    }
    RESERVE(replay->step_ticks, replay->step_ticks.count + 1);
    for (size_t i = 0; i < replay->locations.count; i++) {
        Location *location = &replay->locations.items[i];
        location->evened = location->row.changes & evened;
        if (!location->evened)
            continue;
        location->equalizers = allocate_zeroed(replay->changes.count, sizeof(Equalizer));
        for (size_t number = 0; number < replay->changes.count; number++)
            location->equalizers[number].calls_left = replay->changes.items[number].stride;
        measure_location(replay, location);
    }
    tape_file_flush(&replay->own_file);
}

/* Changing */

/* Returns what a tick of the location's work adds in each lane, as find_gains() has last worked it out. */
ALWAYS_INLINE double *gains_of(const Replay *replay, const Location *location)
{
    return replay->gains + (size_t)(location->number - replay->first_location) * replay->plan.lanes;
}

ALWAYS_INLINE void add_in_lanes(double *delays, uint64_t lanes, double ticks)
{
    for (; lanes; lanes &= lanes - 1)
        delays[first_of(lanes)] += ticks;
}

/* Sets the location's factor for the next step of a change that evens out. */
static void begin_step(Replay *replay, Location *location, unsigned number)
{
    const ChangeRow *change = &replay->changes.items[number];
    Equalizer *equalizer = &location->equalizers[number];
    if (equalizer->next == equalizer->ticks.count) {
        tape_read_chunk(&replay->scratch, &equalizer->tape, equalizer->chunk, &equalizer->ticks);
        equalizer->chunk++;
        equalizer->next = 0;
    }
    double own = (double)equalizer->ticks.items[equalizer->next];
    equalizer->next++;
    double mean = replay->step_means.items[change->first_step + equalizer->step];
    equalizer->factor = own ? mean / own : 1;
    equalizer->missing_work += own ? 0 : mean;
    equalizer->is_due = false;
    location->gains_for = 0;
    location->has_missing_work |= equalizer->missing_work != 0;
}

/* Returns the factor of one change for a stretch of the analysed time. */
ALWAYS_INLINE double factor_of(const Replay *replay, const Location *location, unsigned number, uint64_t start,
                               uint64_t end)
{
    const ChangeRow *change = &replay->changes.items[number];
    if (change->steps)
        return location->equalizers[number].factor;
    double factor = change->factor;
    if (UNLIKELY(factor != change->last_factor)) {
        double passed = (double)beyond(earlier_of(start / 2 + end / 2, change->until), change->from);
        passed /= (double)later_of(change->until - change->from, 1);
        factor = 1 / ((1 - passed) / factor + passed / change->last_factor);
    }
    if (UNLIKELY(start < change->from || end > change->until)) {
        double covered = (double)overlap(start, end, change->from, change->until);
        factor = 1 + (factor - 1) * covered / (double)later_of(end - start, 1);
    }
    return factor;
}

static void multiply_factors(const Replay *replay, const Location *location, uint64_t changes, uint64_t start,
                             uint64_t end, double *factors)
{
    for (; changes; changes &= changes - 1) {
        double factor = factor_of(replay, location, first_of(changes), start, end);
        for (uint64_t lanes = replay->changes.items[first_of(changes)].lanes; lanes; lanes &= lanes - 1)
            factors[first_of(lanes)] *= factor;
    }
}

/* Works out what a tick of work with these changes adds in each lane. That holds until a step ends, unless a change is
 * for a span of time. */
static void find_gains(const Replay *replay, Location *location, uint64_t changes, uint64_t start, uint64_t end)
{
    double *gains = gains_of(replay, location);
    for (uint32_t lane = 0; lane < replay->plan.lanes; lane++)
        gains[lane] = 1;
    multiply_factors(replay, location, changes, start, end, gains);
    for (uint32_t lane = 0; lane < replay->plan.lanes; lane++)
        gains[lane] -= 1;
    location->gains_for = changes & replay->changes_for_spans ? 0 : changes;
}

/* Adds to each lane's delay what the changes do to a stretch of work. */
ALWAYS_INLINE void apply_changes(const Replay *replay, Location *location, uint64_t changes, uint64_t start,
                                 uint64_t end, double *delays)
{
    start = later_of(start, location->row.window_start);
    end = earlier_of(end, location->row.window_end);
    if (start >= end)
        return;
    if (changes != location->gains_for)
        find_gains(replay, location, changes, start, end);
    const double *gains = gains_of(replay, location);
    double ticks = (double)(int64_t)(end - start);
    for (uint32_t lane = 0; lane < replay->plan.lanes; lane++)
        delays[lane] += gains[lane] * ticks;
}

/* Adds the mean work of the steps in which the location has none of its own. */
static void add_missing_work(Replay *replay, Location *location, double *delays)
{
    for (uint64_t left = location->evened; left; left &= left - 1) {
        Equalizer *equalizer = &location->equalizers[first_of(left)];
        add_in_lanes(delays, replay->changes.items[first_of(left)].lanes, equalizer->missing_work);
        equalizer->missing_work = 0;
    }
    location->has_missing_work = false;
}

void change_work(Replay *replay, Location *location, uint64_t until, double *delays)
{
    if (UNLIKELY(!location->walk_chunk && !location->walk_word))
        for (uint64_t left = location->evened; left; left &= left - 1)
            if (location->equalizers[first_of(left)].is_due)
                begin_step(replay, location, first_of(left));

    uint64_t time = location->walked;
    while (location->walk_chunk < location->spent_tape.index.count) {
        const Page *page = location->spent_pages;
        if (UNLIKELY(page->chunk != location->walk_chunk + 1))
            page = spent_page(replay, location, location->walk_chunk);
        const uint64_t *row = page->words.items + location->walk_word;
        const uint64_t *rows_end = page->words.items + page->words.count;
        for (; row < rows_end; row += SPENT_WORDS) {
            uint32_t node = spent_node(row);
            uint64_t end = earlier_of(row[SPENT_END], until);
            uint64_t changes = changes_of(replay, location, node);
            if (changes) /* the last call's own time has been changed with that call */
                apply_changes(replay, location, changes, later_of(time, location->last_leave), end, delays);
            time = later_of(time, end);
            if (row[SPENT_END] > until)
                break;
            uint64_t marks = node == NONE ? 0 : replay->nodes.items[node].marks & location->evened;
            for (uint64_t left = marks; left; left &= left - 1)
                if (ends_step(&replay->changes.items[first_of(left)], &location->equalizers[first_of(left)]))
                    begin_step(replay, location, first_of(left));
        }
        location->walk_word = (size_t)(row - page->words.items);
        if (row < rows_end)
            break;
        location->walk_chunk++;
        location->walk_word = 0;
    }
    location->walked = time;
    if (UNLIKELY(location->has_missing_work) && until > location->row.window_start)
        add_missing_work(replay, location, delays);
}

void change_call(const Replay *replay, const Location *location, const Call *call, double *factors)
{
    multiply_factors(replay, location, changes_of(replay, location, call->node), call->enter, call->leave, factors);
}
