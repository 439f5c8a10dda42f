/* Buffer flushes.
 *
 * A flush has the time stamp of the event that found the buffer full, and is recorded before that event.
 * Score-P's profile takes the flush's time from the call path that was running before the event, and so do the
 * nodes' ticks. But the time passes after the event, which may have entered or left a region. So
 * COLUMN_FLUSH_CORRECTION first undoes Score-P's booking, and then moves the time as it passes. Added to the
 * ticks, it gives what each path really took. The feed lists those real times. */
#include "fold/steps.h"

void fold_flush(Fold *fold, uint64_t end)
{
    check_time(fold, end);
    if (is_flushing(fold))
        charge_time_early(fold);
    fold->rank.odd[ODD_FLUSH]++;
    uint64_t ticks = beyond(end, fold->now);
    fold->flush = (Flush){.start = fold->now, .end = fold->now + ticks, .node = OUTSIDE};

    uint32_t sink = top_frame(fold)->sink;
    if (sink == OUTSIDE)
        return;
    uint32_t flush = child_node(fold, sink, LABEL_FLUSH, 0);
    fold->flush.node = flush;
    Node *nodes = fold->tree.nodes.items;
    nodes[flush].visits++;
    note_duration(&nodes[flush], ticks);
    nodes[flush].ticks += ticks;
    nodes[sink].ticks -= ticks;
    *column_cell(fold, COLUMN_FLUSH_CORRECTION, flush) -= ticks;
    *column_cell(fold, COLUMN_FLUSH_CORRECTION, sink) += ticks;
}

/* Returns the latest flush's node. One that began outside all regions gets a node under the path that it holds up. */
static uint32_t flush_node(Fold *fold, uint32_t sink)
{
    if (fold->flush.node == OUTSIDE) {
        uint32_t parent = sink != OUTSIDE ? sink : fold->root;
        if (parent == OUTSIDE)
            parent = child_node(fold, OUTSIDE, LABEL_PROGRAM, ANY_ROOT);
        fold->flush.node = child_node(fold, parent, LABEL_FLUSH, 0);
        fold->tree.nodes.items[fold->flush.node].touched = true;
    }
    return fold->flush.node;
}

uint64_t charge_flush(Fold *fold, uint32_t sink)
{
    uint64_t start = later_of(fold->charged, fold->flush.start);
    uint64_t end = earlier_of(fold->now, fold->flush.end);
    bool is_idle = sink == OUTSIDE && fold->kind != LOCATION_MASTER;
    if (end <= start || is_idle)
        return 0;
    uint32_t flush = flush_node(fold, sink);
    *column_cell(fold, COLUMN_FLUSH_CORRECTION, sink) -= end - start;
    *column_cell(fold, COLUMN_FLUSH_CORRECTION, flush) += end - start;
    return end - start;
}

uint64_t ticks_without_flushes(const Fold *fold, uint32_t node)
{
    const Words *corrections = &fold->columns[COLUMN_FLUSH_CORRECTION];
    return fold->tree.nodes.items[node].ticks + (node < corrections->count ? corrections->items[node] : 0);
}
