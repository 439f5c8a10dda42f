/* Applies changes to a location's work, in the lanes that have them. Nothing changes outside the window.
 *
 * To even work out, each location first measures its own ticks in every step. All blocks add those up, and a location's
 * factor in a step is then the mean over its own. One that has no such work does the mean at the start of the step. */
#include "replay/replay.h"

enum { STEPS_PER_CHUNK = 256 };

ALWAYS_INLINE uint64_t changes_of(const Replay *replay, const Location *location, uint32_t node)
{
    return node == NONE ? 0 : replay->nodes.items[node].changes & location->row.changes;
}

ALWAYS_INLINE unsigned first_of(uint64_t mask)
{
    return (unsigned)__builtin_ctzll(mask);
}

/* Whether this call of the marker ends a step. The last step takes whatever is left. */
ALWAYS_INLINE bool ends_step(const ChangeRow *change, Evening *evening)
{
    if (--evening->calls_left || evening->step + 1 >= change->steps)
        return false;
    evening->calls_left = change->stride;
    evening->step++;
    return true;
}

/* Measuring */

static void write_steps(Replay *replay, Evening *evening)
{
    tape_write_chunk(&replay->own_file, &evening->tape.index, 0, evening->ticks.items, evening->ticks.count);
    evening->ticks.count = 0;
}

static void end_measured_step(Replay *replay, const ChangeRow *change, Evening *evening, uint32_t step, uint64_t ticks)
{
    replay->step_ticks.items[change->first_step + step] += ticks;
    *APPEND(evening->ticks) = ticks;
    if (evening->ticks.count == STEPS_PER_CHUNK * (replay->locations.count < STEPS_PER_CHUNK ? 16 : 1))
        write_steps(replay, evening);
}

static void measure_location(Replay *replay, Location *location)
{
    uint64_t ticks[MOST_CHANGES] = {0}, time = location->walked;
    SpentCursor cursor = {NULL, NULL, SIZE_MAX};
    for (; has_spent_row(replay, location, &cursor); cursor.row += 2) {
        uint32_t node = spent_node(cursor.row);
        uint64_t start = time;
        time = cursor.row[1];
        if (node == NONE)
            continue;
        const NodeRow *row = &replay->nodes.items[node];
        for (uint64_t left = row->changes & location->evened; left; left &= left - 1)
            ticks[first_of(left)] += ticks_in_window(location, start, time);
        for (uint64_t left = row->marks & location->evened; left; left &= left - 1) {
            unsigned number = first_of(left);
            Evening *evening = &location->evenings[number];
            if (ends_step(&replay->changes.items[number], evening)) {
                end_measured_step(replay, &replay->changes.items[number], evening, evening->step - 1, ticks[number]);
                ticks[number] = 0;
            }
        }
    }
    for (uint64_t left = location->evened; left; left &= left - 1) {
        unsigned number = first_of(left);
        Evening *evening = &location->evenings[number];
        end_measured_step(replay, &replay->changes.items[number], evening, evening->step, ticks[number]);
        write_steps(replay, evening);
        evening->tape.file = replay->own_number;
        evening->step = 0;
        evening->calls_left = replay->changes.items[number].stride;
        evening->is_due = true;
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
        location->evenings = allocate_zeroed(replay->changes.count, sizeof(Evening));
        for (size_t number = 0; number < replay->changes.count; number++)
            location->evenings[number].calls_left = replay->changes.items[number].stride;
        measure_location(replay, location);
    }
    tape_file_flush(&replay->own_file);
}

/* Changing */

ALWAYS_INLINE double *gains_of(const Replay *replay, const Location *location)
{
    return replay->gains + (size_t)(location->number - replay->first_location) * replay->plan.lanes;
}

ALWAYS_INLINE void add_in_lanes(double *delays, uint64_t lanes, double ticks)
{
    for (; lanes; lanes &= lanes - 1)
        delays[first_of(lanes)] += ticks;
}

static void begin_step(Replay *replay, Location *location, unsigned number)
{
    const ChangeRow *change = &replay->changes.items[number];
    Evening *evening = &location->evenings[number];
    if (evening->next == evening->ticks.count) {
        tape_read_chunk(&replay->shelf, &evening->tape, evening->chunk++, &evening->ticks);
        evening->next = 0;
    }
    double own = (double)evening->ticks.items[evening->next++];
    double mean = replay->step_means.items[change->first_step + evening->step];
    evening->factor = own ? mean / own : 1;
    evening->owed += own ? 0 : mean;
    evening->is_due = false;
    location->gains_for = 0;
    location->owes |= evening->owed != 0;
}

/* The factor of one change for a stretch of time inside the window. */
ALWAYS_INLINE double factor_of(const Replay *replay, const Location *location, unsigned number, uint64_t start, uint64_t end)
{
    const ChangeRow *change = &replay->changes.items[number];
    if (change->steps)
        return location->evenings[number].factor;
    double factor = change->factor;
    if (UNLIKELY(factor != change->last_factor)) {
        double passed = (double)beyond(earlier_of(start / 2 + end / 2, change->until), change->from);
        passed /= (double)later_of(change->until - change->from, 1);
        factor = 1 / ((1 - passed) / factor + passed / change->last_factor);
    }
    if (UNLIKELY(start < change->from || end > change->until))
        factor = 1 + (factor - 1) * (double)overlap(start, end, change->from, change->until) / (double)later_of(end - start, 1);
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

/* Work that a location does not have of its own is done once its window has begun. */
static void pay_owed_work(Replay *replay, Location *location, double *delays)
{
    for (uint64_t left = location->evened; left; left &= left - 1) {
        Evening *evening = &location->evenings[first_of(left)];
        add_in_lanes(delays, replay->changes.items[first_of(left)].lanes, evening->owed);
        evening->owed = 0;
    }
    location->owes = false;
}

void change_work(Replay *replay, Location *location, uint64_t until, double *delays)
{
    if (UNLIKELY(!location->walk_chunk && !location->walk_word))
        for (uint64_t left = location->evened; left; left &= left - 1)
            if (location->evenings[first_of(left)].is_due)
                begin_step(replay, location, first_of(left));

    uint64_t time = location->walked;
    while (location->walk_chunk < location->spent_tape.index.count) {
        const Page *page = location->spent_pages;
        if (UNLIKELY(page->chunk != location->walk_chunk + 1))
            page = spent_page(replay, location, location->walk_chunk);
        const uint64_t *row = page->words.items + location->walk_word, *rows_end = page->words.items + page->words.count;
        for (; row < rows_end; row += 2) {
            uint32_t node = spent_node(row);
            uint64_t end = earlier_of(row[1], until), changes = changes_of(replay, location, node);
            if (changes) /* the last call's own time has been changed with that call */
                apply_changes(replay, location, changes, later_of(time, location->last_leave), end, delays);
            time = later_of(time, end);
            if (row[1] > until)
                break;
            for (uint64_t left = node == NONE ? 0 : replay->nodes.items[node].marks & location->evened; left; left &= left - 1)
                if (ends_step(&replay->changes.items[first_of(left)], &location->evenings[first_of(left)]))
                    begin_step(replay, location, first_of(left));
        }
        location->walk_word = (size_t)(row - page->words.items);
        if (row < rows_end)
            break;
        location->walk_chunk++;
        location->walk_word = 0;
    }
    location->walked = time;
    if (UNLIKELY(location->owes) && until > location->row.window_start)
        pay_owed_work(replay, location, delays);
}

void change_call(const Replay *replay, const Location *location, const Call *call, double *factors)
{
    multiply_factors(replay, location, changes_of(replay, location, call->node), call->enter, call->leave, factors);
}
