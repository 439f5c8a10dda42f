/* The window: a rank's time from leaving MPI_Init to entering MPI_Finalize, within the span of the focus.
 *
 * The master is read first, and only its calls can set the edges in passing. Where another thread makes those
 * calls, or none does, readers/otf2/windows.py has the rank read again with the window as its focus.
 *
 * Nodes keep the values of the whole run. This file notes the few that were counted outside the window. */
#include <stdlib.h>

#include "fold/steps.h"

static uint64_t value_of(const Fold *fold, uint32_t column, size_t index)
{
    const Node *node = &fold->tree.nodes.items[index];
    switch (column) {
    case COLUMN_VISITS:
        return node->visits;
    case COLUMN_TICKS:
        return node->ticks;
    case COLUMN_SENT:
        return node->bytes[SENT];
    case COLUMN_RECEIVED:
        return node->bytes[RECEIVED];
    default:
        return index < fold->columns[column].count ? fold->columns[column].items[index] : 0;
    }
}

/* Returns how many nodes may have a value in a column, or 0 for a column that does not add up. */
static size_t length_of(const Fold *fold, uint32_t column)
{
    if (column == COLUMN_SHORTEST || column == COLUMN_LONGEST)
        return 0;
    return column < COLUMN_PUT ? fold->tree.nodes.count : fold->columns[column].count;
}

/* Notes what each node has gained since the snapshot, which is empty before the window. */
static void note_gains(Fold *fold)
{
    const Window *window = &fold->window;
    uint32_t location = (uint32_t)fold->output.events_per_location.count;
    for (uint32_t column = 0; column < fold->tables->column_count; column++) {
        const Words *snapshot = &window->snapshots[column];
        size_t length = length_of(fold, column);
        for (size_t node = 0; node < length; node++) {
            uint64_t before = node < snapshot->count ? snapshot->items[node] : 0;
            uint64_t after = value_of(fold, column, node);
            if (after != before)
                *APPEND(fold->output.outside) = (OutsideRow){location, (uint32_t)node, column, 0, before, after};
        }
    }
}

/* Notes all values so far as lying outside the window. */
static void open_window(Fold *fold)
{
    fold->output.outside.count = fold->window.first_row; /* a wrapper around MPI_Init opens it again */
    note_gains(fold);
    fold->window.phase = INSIDE_WINDOW;
}

/* Takes a snapshot of all values, so that what they gain later can be noted as outside. */
static void close_window(Fold *fold)
{
    for (uint32_t column = 0; column < fold->tables->column_count; column++) {
        Words *snapshot = &fold->window.snapshots[column];
        size_t length = length_of(fold, column);
        RESERVE(*snapshot, length);
        for (snapshot->count = 0; snapshot->count < length; snapshot->count++)
            snapshot->items[snapshot->count] = value_of(fold, column, snapshot->count);
    }
    fold->window.phase = AFTER_WINDOW;
}

void window_begin_location(Fold *fold)
{
    Window *window = &fold->window;
    window->first_row = fold->output.outside.count;
    window->phase = fold->rank.window_start ? BEFORE_WINDOW : INSIDE_WINDOW;
    window->next_edge = fold->rank.window_start ? fold->rank.window_start : fold->rank.window_end;
}

/* Makes the window empty, so that all of the location lies outside. */
static void empty_window(Fold *fold, uint64_t time)
{
    fold->rank.window_start = time;
    fold->rank.window_end = time;
    fold->output.outside.count = fold->window.first_row;
    for (uint32_t column = 0; column < fold->tables->column_count; column++)
        fold->window.snapshots[column].count = 0;
    fold->window.phase = AFTER_WINDOW;
    fold->window.next_edge = UINT64_MAX;
}

void window_leave_init(Fold *fold)
{
    if (fold->now > fold->rank.init_leave)
        fold->rank.init_leave = fold->now;
    if (fold->kind != LOCATION_MASTER)
        return;
    if (fold->window.phase == INSIDE_WINDOW) {
        fold->rank.window_start = fold->now;
        open_window(fold);
    } else if (fold->rank.window_end == fold->window.focus_end && fold->window.phase == AFTER_WINDOW) {
        empty_window(fold, fold->window.focus_end);
    }
}

void window_enter_finalize(Fold *fold)
{
    if (fold->now < fold->rank.finalize_enter)
        fold->rank.finalize_enter = fold->now;
    if (fold->kind != LOCATION_MASTER)
        return;
    if (fold->window.phase == INSIDE_WINDOW) {
        fold->rank.window_end = fold->now;
        fold->window.next_edge = UINT64_MAX;
        charge_time(fold);
        close_window(fold);
    } else if (fold->window.phase == BEFORE_WINDOW) {
        empty_window(fold, fold->now);
    }
}

void window_pass_edges(Fold *fold, uint64_t time)
{
    Window *window = &fold->window;
    while (time > window->next_edge) {
        if (window->next_edge > fold->charged) {
            fold->now = window->next_edge;
            charge_time(fold);
        }
        fold->charged_early = 0;
        fold->flushed_early = 0;
        if (window->phase == BEFORE_WINDOW) {
            open_window(fold);
            window->next_edge = fold->rank.window_end;
        } else {
            close_window(fold);
            window->next_edge = UINT64_MAX;
        }
    }
}

void window_end_location(Fold *fold, uint32_t gap_node)
{
    if (fold->window.phase != INSIDE_WINDOW)
        note_gains(fold);
    for (uint32_t column = 0; column < fold->tables->column_count; column++)
        fold->window.snapshots[column].count = 0;
    size_t kept = fold->window.first_row;
    for (size_t i = kept; i < fold->output.outside.count; i++) {
        OutsideRow row = fold->output.outside.items[i];
        if (row.node == OUTSIDE)
            row.node = gap_node;
        if (row.node != OUTSIDE)
            fold->output.outside.items[kept++] = row;
    }
    fold->output.outside.count = kept;
}
