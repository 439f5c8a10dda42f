/* Runs the steps of an expansion for one location, and handles the ranks that need no merging. */
#include <stdlib.h>

#include "messages/expand_steps.h"

/* Passes the items that the fold has counted in a kept rank. Returns false if there were none. */
static bool pass_folded_items(Expander *expander)
{
    bool any = expander->items < expander->fold.script.stamps.items;
    while (expander->items < expander->fold.script.stamps.items)
        pass_item(expander);
    return any;
}

/* Replaces a record by the script's next one, which has the original peer or root. */
static void restore_record(Expander *expander, Event *row)
{
    ScriptStream *script = &expander->script;
    while (script->next.kind && !is_record(&script->next))
        advance_script(expander, script);
    if (script->next.kind != row->kind)
        damage("event %llu is not the one in the message store", (unsigned long long)expander->fold.events);
    *row = script->next;
    advance_script(expander, script);
}

/* Writes a row of a kept rank. Such a rank has all its events, but the reduced trace renumbered peers and roots. */
static void restore_row(Expander *expander, Event *row)
{
    Fold *fold = &expander->fold;
    bool scripted = is_scripted(fold, row);
    uint64_t expected_items = fold->script.stamps.items;
    if (!expected_items && fold->kind == LOCATION_MASTER)
        expected_items = 1; /* a master's first event counts as an item */
    fold_event(fold, row);
    if (expander->borrowing) {
        expected_items += scripted || names_mpi_call(fold->tables, row);
        expander->counts.irregular += expected_items != fold->script.stamps.items;
    } else if (scripted) {
        restore_record(expander, row);
    }
    if (pass_folded_items(expander))
        put_at(expander, row, expander->schedule.previous.time);
    else
        put_between_items(expander, row);
}

/* Writes `row` as the script's next item, which must be of this kind. */
static void substitute_item(Expander *expander, const Event *row, uint32_t kind)
{
    if (expander->script.next.kind != kind)
        damage("an event is not the one in the message store");
    put_own(expander, row);
    advance_script(expander, &expander->script);
}

/* Takes the model's next row, for a rank that is in step with it. The fold sees no event here, so we keep its depth
 * of MPI calls up to date for is_scripted(). */
static void substitute_row(Expander *expander, Event *row)
{
    Fold *fold = &expander->fold;
    if (belongs_to_next_event(row->kind)) {
        hold_row(&expander->attributes, row);
        return;
    }
    if (names_mpi_call(fold->tables, row)) {
        bool enters = row->kind == EVENT_ENTER || row->kind == EVENT_CONTEXT_ENTER;
        substitute_item(expander, row, enters ? EVENT_ENTER : EVENT_LEAVE);
        fold->mpi_depth += enters ? 1 : -1u;
    } else if (row->kind > EVENT_LEAVE && is_scripted(fold, row)) {
        substitute_item(expander, &expander->script.next, row->kind);
    } else if (row->kind != EVENT_BUFFER_FLUSH && translate(expander, row)) {
        put_attributes(expander);
        put_between_items(expander, row);
    }
    expander->attributes.count = 0;
}

static void begin_location(Expander *expander, const ExpandJob *job)
{
    fold_begin_location(&expander->fold, job->kind);
    expander->now = expander->grid.first;
    expander->here = 0;
    expander->floor = 0;
    expander->last_slot = 0;
    expander->skipping = 0;
    expander->open.count = 0;
    expander->attributes.count = 0;
    expander->readings.count = 0;
    expander->items = 0;
    expander->unwinding = false;
    expander->readings_due = false;
    expander->counts = (ExpandCounts){0};
    stamp_reader_open(&expander->own_attributes, job->times.stamps, true);
    if (expander->matcher.kept || job->in_step) {
        open_script(expander, &expander->script, job->script);
        return;
    }
    for (size_t path = 0; path < expander->paths.count; path++)
        expander->paths.items[path].surplus = 0;
    count_calls(expander, &expander->script, job->script, -1);
    count_calls(expander, &expander->model, job->model, 1);
    skip_to_call(expander, &expander->model);
}

/* Goes through the model's events once. This is all of step 1, and most of step 4. */
static void merge_location(Expander *expander, const ExpandJob *job)
{
    bool kept = expander->matcher.kept;
    /* A master's first and last event count as items. In a kept rank, the fold counts them. */
    bool has_ends = !kept && job->kind == LOCATION_MASTER;
    begin_location(expander, job);
    Event row;
    bool more = job->events && reader_next(job->events, &row);
    if (more)
        expander->now = row.time;
    if (has_ends)
        pass_item(expander);
    for (; more; more = reader_next(job->events, &row)) {
        expander->now = row.time;
        if (row.kind > EVENT_COLLECTIVE_END && !event_layout(row.kind)) {
            expander->counts.unknown++;
            expander->attributes.count = 0;
            expander->writer.attributes.count = 0;
            expander->writer.attribute_count = 0;
        } else if (kept) {
            restore_row(expander, &row);
        } else if (job->in_step) {
            substitute_row(expander, &row);
        } else {
            merge_row(expander, &row);
        }
    }
    if (expander->script.next.kind && job->in_step && !kept)
        damage("the events end before the message store");
    expander->counts.irregular += expander->fold.mpi_depth;
    if (!kept && !job->in_step) {
        insert_rest(expander);
        if (!expander->fold.mpi_depth)
            move_to(expander, model_path(expander));
    }
    fold_end_location(&expander->fold);
    if (kept)
        pass_folded_items(expander);
    if (has_ends)
        pass_item(expander);
}

void find_points(Expander *expander, ExpandJob *job)
{
    Schedule *schedule = &expander->schedule;
    ScriptStream *script = &expander->script;
    schedule_open(schedule, expander->grid, job->times, expander->matcher.kept);
    if (job->kind == LOCATION_MASTER && !schedule->ended)
        schedule_advance(schedule);
    matcher_begin_location(&expander->matcher, job->times.points);
    open_script(expander, script, job->script);
    while (script->next.kind && !schedule->ended) {
        match_record(&expander->matcher, &script->next, schedule->item, schedule->next.time);
        schedule_advance(schedule);
        advance_script(expander, script);
    }
    matcher_end_location(&expander->matcher);
    job->times.points = expander->matcher.output;
}

void borrow_times(Expander *expander, ExpandJob *job)
{
    expander->borrowing = true;
    expander->output = job->times.borrowed;
    merge_location(expander, job);
    span_append(&expander->output, &expander->writer.finished);
    job->times.borrowed = expander->output;
}

void expand_location(Expander *expander, const ExpandJob *job, int output, uint64_t chunk_size)
{
    expander->borrowing = false;
    expander->output = (FileSpan){output};
    writer_free(&expander->writer);
    expander->writer = (Writer){0};
    writer_init(&expander->writer, chunk_size);
    schedule_open(&expander->schedule, expander->grid, job->times, expander->matcher.kept);
    if (job->kind == LOCATION_MASTER)
        expander->master_times = job->times;
    else
        schedule_open(&expander->master, expander->grid, expander->master_times, expander->matcher.kept);
    merge_location(expander, job);
    writer_finish(&expander->writer);
    span_append(&expander->output, &expander->writer.finished);
    expander->counts.events = expander->writer.events;
}

void expander_init(Expander *expander, const Tables *tables, Grid grid, uint32_t rank, uint32_t model_rank,
                   bool trusts_nesting)
{
    expander->grid = grid;
    expander->matcher = (Matcher){.tables = tables, .rank = rank, .kept = rank == model_rank, .step = grid.step};
    fold_init(&expander->fold, tables, 0);
    fold_begin_rank(&expander->fold, model_rank, trusts_nesting);
    *APPEND(expander->paths) = (SharedPath){0};
}

void expander_free(Expander *expander)
{
    ScriptStream *streams[] = {&expander->script, &expander->model};
    for (size_t i = 0; i < sizeof streams / sizeof *streams; i++) {
        free(streams[i]->source.buffer.items);
        free(streams[i]->paths.items);
        script_reader_free(&streams[i]->reader);
    }
    void *arrays[] = {
        expander->paths.items, expander->node_paths.items, expander->chain.items, expander->open.items,
        expander->attributes.items, expander->readings.items, expander->own_attributes.source.buffer.items,
    };
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        free(arrays[i]);
    map_free(&expander->translations);
    map_free(&expander->strict_metrics);
    map_free(&expander->path_index);
    matcher_free(&expander->matcher);
    schedule_free(&expander->schedule);
    schedule_free(&expander->master);
    writer_free(&expander->writer);
    fold_free(&expander->fold);
}
