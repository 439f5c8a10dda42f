/* Metric records. A value belongs to the call path that was running when it was recorded. */
#include <inttypes.h>
#include <math.h>

#include "fold/steps.h"

/* The widths at which hardware counters wrap, in bits. */
static const unsigned COUNTER_WIDTHS[] = {32, 40, 47, 48, 64};
/* A fall is a wrap if that means an increase by at most one part in so many of the counter's range. Chosen. */
enum { WRAP_RANGE_PARTS = 4 };
/* A floating-point value of this size or more is taken for garbage. Chosen. */
#define LARGEST_DOUBLE_VALUE 1e100
#define INT64_RANGE 0x1p63

/* Returns the increase of an unsigned counter that fell. It has either wrapped, or been reset, which counts as 0. */
static uint64_t increase_after_fall(Fold *fold, const SlotRow *slot, Counter *counter, uint64_t after)
{
    uint64_t before = counter->last;
    for (size_t i = 0; i < sizeof COUNTER_WIDTHS / sizeof *COUNTER_WIDTHS; i++) {
        uint64_t mask = UINT64_MAX >> (64 - COUNTER_WIDTHS[i]);
        uint64_t increase = (after - before) & mask;
        if (before <= mask && increase <= mask / WRAP_RANGE_PARTS) {
            fold->rank.odd[ODD_COUNTER_WRAP]++;
            return increase;
        }
    }
    fold->rank.odd[ODD_COUNTER_RESET] += slot->rule != COUNT_BOTH;
    counter->falls++;
    uint32_t *most = &fold->output.falls.items[slot->column];
    if (counter->falls > *most)
        *most = counter->falls;
    return 0;
}

static double as_double(unsigned type, uint64_t value)
{
    if (type == TYPE_DOUBLE)
        return double_of_bits(value);
    return type == TYPE_INT64 ? (double)(int64_t)value : (double)value;
}

/* Returns what a value adds to its cell, in the counter's own type. */
static uint64_t amount_of(Fold *fold, const SlotRow *slot, Counter *counter, uint64_t value)
{
    if (slot->rule == COUNT_SUM)
        return value;
    if (slot->rule == COUNT_SUM_NEXT || !counter->seen)
        return counter->last;
    if (slot->type == TYPE_DOUBLE)
        return bits_of_double(double_of_bits(value) - double_of_bits(counter->last));
    if (slot->type != TYPE_INT64 && value < counter->last)
        return increase_after_fall(fold, slot, counter, value);
    return value - counter->last;
}

static void add_to_cell(Fold *fold, const SlotRow *slot, uint32_t node, uint64_t amount)
{
    uint64_t *cell = column_cell(fold, slot->column, node);
    *cell = slot->type == TYPE_DOUBLE ? bits_of_double(double_of_bits(*cell) + double_of_bits(amount)) : *cell + amount;
}

/* Converts a value from the type that its record names to that of its definition. Returns false if it is no usable
 * number. */
static bool convert(const SlotRow *slot, unsigned type, uint64_t *value)
{
    double number = as_double(type, *value);
    double limit = slot->type == TYPE_DOUBLE ? LARGEST_DOUBLE_VALUE : INT64_RANGE;
    if (type == TYPE_DOUBLE && !(fabs(number) < limit)) /* NaN fails the comparison too */
        return false;
    if (slot->type == TYPE_DOUBLE)
        *value = bits_of_double(number);
    else if (type == TYPE_DOUBLE)
        *value = (uint64_t)(int64_t)number;
    return true;
}

/* Adds one value of a Metric record to a node, by the rule of its counter. */
static void count_value(Fold *fold, uint32_t slot_index, uint32_t node, unsigned type, uint64_t value)
{
    const SlotRow *slot = &fold->tables->slots.items[slot_index];
    Counter *counter = &fold->counters[slot_index];
    if (slot->rule == COUNT_NOTHING)
        return;
    if (!convert(slot, type, &value)) {
        fold->rank.odd[ODD_NOT_A_NUMBER]++;
        return;
    }
    if (slot->rule == COUNT_MAXIMUM || slot->rule == COUNT_BOTH) {
        uint64_t *cell = column_cell(fold, slot->column + (slot->rule == COUNT_BOTH), node);
        double level = as_double(slot->type, value);
        if (!*cell || level > double_of_bits(*cell))
            *cell = bits_of_double(level == 0 ? -0.0 : level); /* a cell without bits has no value yet */
    }
    /* An idle worker's counts are left out, and a new thread that takes its place starts from zero. */
    if (node == OUTSIDE && fold->kind == LOCATION_THREAD && slot->rule == COUNT_DIFFERENCE)
        counter->last = value;
    if (slot->rule != COUNT_MAXIMUM) {
        uint64_t amount = amount_of(fold, slot, counter, value);
        add_to_cell(fold, slot, node, amount);
        if (fold->threads.stub != OUTSIDE)
            add_to_cell(fold, slot, fold->threads.stub, amount);
        if (slot->occupancy_weight != 0)
            fold->interval.occupancy += slot->occupancy_weight * as_double(slot->type, amount);
        if (slot->request_weight != 0)
            fold->interval.requests += slot->request_weight * as_double(slot->type, amount);
    }
    *counter = (Counter){
        .last = value,
        .falls = counter->falls,
        .seen = true,
        .plain = slot->rule == COUNT_DIFFERENCE && slot->type == TYPE_UINT64,
        .weighted = slot->occupancy_weight != 0 || slot->request_weight != 0,
    };
}

/* Returns the node that gets a record's values. A location that records only metrics has no calls, so its values go
 * to the root. So do those of a device between its kernels, unless they are the counters that each kernel is
 * measured with. */
static uint32_t counting_node(Fold *fold, const MetricRow *metric)
{
    /* A task switch has no values, so those before a task's first Enter cover the wait for that task. */
    if (top_frame(fold)->region == FRAME_TASK)
        return top_frame(fold)[-1].sink;
    bool per_call = fold->tables->slots.items[metric->first_slot].rule == COUNT_DIFFERENCE;
    if (fold->kind < LOCATION_GPU || (fold->kind == LOCATION_GPU && per_call) || fold->stack.count > 1)
        return top_frame(fold)->sink;
    uint32_t node = fold->root != OUTSIDE ? fold->root : child_node(fold, OUTSIDE, LABEL_PROGRAM, ANY_ROOT);
    fold->tree.nodes.items[node].touched = true;
    return node;
}

void fold_metric(Fold *fold, const Event *row)
{
    uint32_t index = defined(fold->tables, IDS_METRIC, row->field[METRIC_ID]);
    const MetricRow *metric = &fold->tables->metrics.items[index];
    uint64_t position = row->field[METRIC_INDEX];
    uint64_t count = row->field[METRIC_COUNT];
    if (count != metric->size || (count && position >= count))
        damage("a record of metric %" PRIu64 " has %" PRIu64 " values, but its definition has %" PRIu32,
               row->field[METRIC_ID], count, metric->size);
    if (!count)
        return;
    if (position == 0) {
        if (!fold->counters[metric->first_slot].listed) {
            *APPEND(fold->metrics_seen) = index;
            fold->metric_times[index] = fold->now;
        }
        uint64_t start = fold->metric_times[index];
        uint32_t node = counting_node(fold, metric);
        fold->interval =
            (Span){.node = node, .start = start, .end = fold->now, .busy = fold->now - start, .intervals = 1};
        fold->metric_times[index] = fold->now;
    }
    uint32_t slot = metric->first_slot + (uint32_t)position;
    count_value(fold, slot, fold->interval.node, (unsigned)row->field[METRIC_TYPE], row->field[METRIC_VALUE]);
    fold->counters[metric->first_slot].listed = true;
    const Span *interval = &fold->interval;
    if (position == count - 1 && interval->node != OUTSIDE && (interval->occupancy != 0 || interval->requests != 0))
        timeline_add(&fold->timeline, *interval);
}
