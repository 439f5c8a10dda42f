#include "fold/innermost.h"

#include <stdlib.h>

void innermost_init(Innermost *innermost, const Tables *tables, uint32_t rank, bool trusts_nesting)
{
    innermost->region = NO_REGION;
    fold_init(&innermost->fold, tables, 0);
    fold_begin_rank(&innermost->fold, rank, trusts_nesting);
    fold_begin_location(&innermost->fold, LOCATION_MASTER);
}

static bool is_in_span(const Innermost *innermost)
{
    return innermost->passed % 2;
}

static int64_t innermost_region(const Frames *stack)
{
    for (size_t depth = stack->count; depth > 0; depth--)
        if (stack->items[depth - 1].region < FRAME_BASE)
            return stack->items[depth - 1].region;
    return NO_REGION;
}

static void switch_to(Innermost *innermost, int64_t region, uint64_t time)
{
    if (region != innermost->region)
        *APPEND(innermost->switches) = (Switch){time, region};
    innermost->region = region;
}

/* Opens and closes the spans that do so by now. */
static void pass_edges(Innermost *innermost)
{
    const Words *edges = &innermost->edges;
    while (innermost->passed < edges->count && edges->items[innermost->passed] <= innermost->now) {
        uint64_t edge = edges->items[innermost->passed];
        innermost->passed++;
        switch_to(innermost, is_in_span(innermost) ? innermost_region(&innermost->fold.stack) : NO_REGION, edge);
    }
}

void innermost_follow(Innermost *innermost, const Event *rows, size_t count)
{
    Fold *fold = &innermost->fold;
    for (size_t i = 0; i < count; i++) {
        innermost->now = rows[i].time;
        pass_edges(innermost);
        if (is_mpi_record(rows[i].kind))
            continue; /* these are slow to fold, and never change the stack */
        Event row = rows[i];
        fold_event(fold, &row);
        if (is_in_span(innermost))
            switch_to(innermost, innermost_region(&fold->stack), row.time);
    }
    if (!count)
        switch_to(innermost, NO_REGION, innermost->now);
}

void innermost_free(Innermost *innermost)
{
    fold_free(&innermost->fold);
    free(innermost->edges.items);
    free(innermost->switches.items);
}
