/* Merges a script with the events of a model whose MPI calls differ from it.
 *
 * The model's events lead. Each of its MPI calls is filled with the script's next call if the paths are equal, and is
 * skipped otherwise. A call of the script is inserted as soon as it is clear that no slot will come for it. */
#include "messages/expand_steps.h"

/* Tells whether a call is one such as MPI_Test, whose number of visits depends on timing. */
static bool polls(const Expander *expander, uint32_t path)
{
    return region_of(expander, path)->flags & REGION_POLLING;
}

/* Writes items until only `depth` calls are open. */
static void close_calls(Expander *expander, size_t depth)
{
    while (expander->open.count > depth)
        put_item(expander);
}

/* Writes the script's next record, or its next call with all that is in it. */
static void insert_next(Expander *expander)
{
    size_t depth = expander->open.count;
    put_item(expander);
    close_calls(expander, depth);
}

void insert_rest(Expander *expander)
{
    while (expander->script.next.kind)
        put_item(expander);
}

/* Tells whether the script's next call goes before a slot of another path, instead of waiting for its own slot. */
static bool goes_before(const Expander *expander, uint32_t call, uint32_t slot)
{
    if (polls(expander, slot))
        return polls(expander, call) && call == expander->last_slot;
    return polls(expander, call) || path_of(expander, slot)->surplus <= 0;
}

/* Tells whether the script's next item has to be inserted before this slot. */
static bool is_due_before(const Expander *expander, uint32_t slot)
{
    const Event *next = &expander->script.next;
    if (is_record(next))
        return true;
    return next->kind == EVENT_ENTER && next->path != slot && goes_before(expander, next->path, slot);
}

static void skip_slot(Expander *expander, uint32_t slot)
{
    if (!expander->skipping)
        move_to(expander, path_of(expander, slot)->parent);
    expander->skipping++;
    path_of(expander, slot)->surplus--;
    expander->counts.skipped++;
}

/* Handles the model's Enter of an MPI call: writes the script's call in its place, or skips it. */
static void fill_slot(Expander *expander, const Event *row, uint32_t slot)
{
    const Event *next = &expander->script.next;
    while (!expander->skipping && is_due_before(expander, slot))
        insert_next(expander);
    if (!expander->skipping && next->kind == EVENT_ENTER && next->path == slot) {
        uint32_t context = row->kind == EVENT_ENTER ? NONE : (uint32_t)row->field[CONTEXT_ID];
        enter_call(expander, slot, context, row->field[CONTEXT_DISTANCE]);
        advance_script(expander, &expander->script);
    } else {
        skip_slot(expander, slot);
    }
    expander->last_slot = slot;
    if (expander->model.next.kind)
        advance_script(expander, &expander->model);
    skip_to_call(expander, &expander->model);
}

/* Inserts the calls that belong in a region and will get no slot, before the model leaves that region. Inserting
 * them later would enter the region once more. */
static void insert_within(Expander *expander, uint32_t region_path)
{
    const Event *next = &expander->script.next;
    while (next->kind == EVENT_ENTER && next->path != expander->model.next.path) {
        bool gets_no_slot = polls(expander, next->path) || path_of(expander, next->path)->surplus < 0;
        if (!gets_no_slot || common_path(expander, next->path, region_path) != region_path)
            return;
        insert_next(expander);
    }
}

/* Writes a row of the model that has nothing to do with MPI. It happened in the path `home`. */
static void copy_row(Expander *expander, Event row, uint32_t home)
{
    const Tables *tables = expander->fold.tables;
    bool plain_step = is_enter_or_leave(row.kind);
    bool context_step = is_context_event(row.kind);
    if (row.kind == EVENT_LEAVE || row.kind == EVENT_CONTEXT_LEAVE)
        insert_within(expander, home);
    else if (row.kind == EVENT_PROGRAM_END || row.kind == EVENT_THREAD_END)
        insert_rest(expander);
    move_to(expander, home);

    uint32_t after = model_path(expander);
    if (plain_step) /* a region may have several ids, so use the one that inserted events use */
        row.field[0] = tables->regions.items[defined(tables, IDS_REGION, row.field[0])].id;
    else if (context_step && row.kind != EVENT_CONTEXT_LEAVE && row.field[CONTEXT_ID] != NONE)
        row.field[CONTEXT_DISTANCE] = unwind_distance(expander, after, row.field[CONTEXT_DISTANCE]);
    if (plain_step || context_step || (expander->readings_due && row.kind != EVENT_METRIC))
        put_readings(expander);
    put_attributes(expander);
    put_between_items(expander, &row);
    if (!expander->unwinding || (context_step && row.field[CONTEXT_ID] != NONE) || row.kind == EVENT_TEAM_BEGIN)
        expander->here = after;
}

/* Follows the model over one event, and writes what stands in its place. */
static void merge_event(Expander *expander, Event *row)
{
    Fold *fold = &expander->fold;
    bool scripted = is_scripted(fold, row);
    bool is_call = names_mpi_call(fold->tables, row);
    bool enters_call = is_call && (row->kind == EVENT_ENTER || row->kind == EVENT_CONTEXT_ENTER);
    uint32_t home = model_path(expander);
    uint32_t floor = expander->floor;
    expander->unwinding |= is_context_event(row->kind);
    fold_event(fold, row);
    if (!is_enter_or_leave(row->kind) && !scripted)
        floor = node_path(expander, fold->stack.items[stack_floor(fold)].node);

    /* A call ends with its Leave, or with whatever takes its frame off the stack. */
    size_t still_open = fold->mpi_depth - enters_call;
    if (expander->open.count + expander->skipping > still_open) {
        expander->skipping = (uint32_t)beyond(still_open, expander->open.count);
        close_calls(expander, still_open);
        home = expander->here;
    }
    if (enters_call) {
        fill_slot(expander, row, node_path(expander, row->path));
    } else if (scripted) {
        if (!expander->skipping && is_record(&expander->script.next))
            put_item(expander);
    } else if (!is_call && !expander->skipping && row->kind != EVENT_BUFFER_FLUSH && translate(expander, row)) {
        copy_row(expander, *row, home);
    } else if (floor != expander->floor) { /* a team or task began or ended, and that was not written */
        move_to(expander, home);
        expander->here = model_path(expander);
    }
    expander->floor = floor;
    if (row->kind != EVENT_METRIC)
        expander->readings_due = false;
}

void merge_row(Expander *expander, Event *row)
{
    if (belongs_to_next_event(row->kind)) {
        hold_row(&expander->attributes, row);
        return;
    }
    bool is_reading = row->kind == EVENT_METRIC && map_get(&expander->strict_metrics, row->field[METRIC_ID], 0) != NONE;
    if (!is_reading)
        merge_event(expander, row);
    else if (translate(expander, row))
        hold_reading(expander, row);
    expander->attributes.count = 0;
}
