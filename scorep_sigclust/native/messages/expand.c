#include "messages/expand.h"

#include <stdlib.h>

enum { MAX_ROWS_PER_EVENT = 1 << 20 };

/* Call paths */

static SharedPath *path_of(const Expander *expander, uint32_t path)
{
    return &expander->paths.items[path];
}

static uint32_t child_path(Expander *expander, uint32_t parent, uint32_t region)
{
    uint32_t path = map_get(&expander->path_index, parent, region);
    if (path == NONE) {
        path = (uint32_t)expander->paths.count;
        SharedPath child = {parent, region, path_of(expander, parent)->depth + 1, 0};
        *APPEND(expander->paths) = child;
        map_set(&expander->path_index, parent, region, path);
    }
    return path;
}

/* A node's parent has a lower number, so the table grows in order. */
static uint32_t node_path(Expander *expander, uint32_t node)
{
    while (expander->node_paths.count <= node) {
        const Label *label = &expander->fold.tree.labels.items[expander->node_paths.count];
        uint32_t path = expander->node_paths.count ? expander->node_paths.items[label->parent] : 0;
        if (expander->node_paths.count && label->region != NONE)
            path = child_path(expander, path, label->region);
        *APPEND(expander->node_paths) = path;
    }
    return expander->node_paths.items[node];
}

static uint32_t common_path(const Expander *expander, uint32_t first, uint32_t second)
{
    while (first != second) {
        uint32_t *deeper = path_of(expander, first)->depth > path_of(expander, second)->depth ? &first : &second;
        *deeper = path_of(expander, *deeper)->parent;
    }
    return first;
}

static const RegionRow *region_of(const Expander *expander, uint32_t path)
{
    return &expander->fold.tables->regions.items[path_of(expander, path)->region];
}

static bool polls(const Expander *expander, uint32_t path)
{
    return region_of(expander, path)->flags & REGION_POLLING;
}

/* Scripts */

static void advance(Expander *expander, ScriptStream *stream)
{
    SpanReader *source = &stream->source;
    do {
        if (!span_has_more(source, SCRIPT_LONGEST_ITEM)) {
            stream->next = (Event){0};
            return;
        }
    } while (!script_next(&stream->reader, &source->cursor, !source->unread.size, &stream->next));
    while (stream->paths.count <= stream->reader.paths.count) {
        const ScriptPath *stored = &stream->reader.paths.items[stream->paths.count - 1];
        uint32_t region = defined(expander->fold.tables, IDS_REGION, stored->region);
        uint32_t path = child_path(expander, stream->paths.items[stored->parent], region);
        *APPEND(stream->paths) = path;
    }
    stream->next.path = stream->paths.items[stream->next.path];
}

static void open_script(Expander *expander, ScriptStream *stream, FileSpan span)
{
    span_open(&stream->source, span);
    stream->paths.count = 0;
    *APPEND(stream->paths) = 0;
    script_reader_begin(&stream->reader, stream == &expander->model ? expander->fold.rank_number : expander->matcher.rank);
    advance(expander, stream);
}

static void count_calls(Expander *expander, ScriptStream *stream, FileSpan span, int weight)
{
    for (open_script(expander, stream, span); stream->next.kind; advance(expander, stream))
        if (stream->next.kind == EVENT_ENTER)
            path_of(expander, stream->next.path)->surplus += weight;
    open_script(expander, stream, span);
}

static bool is_record(const Event *item)
{
    return item->kind && item->kind != EVENT_ENTER && item->kind != EVENT_LEAVE;
}

static void find_call(Expander *expander, ScriptStream *stream)
{
    while (stream->next.kind && stream->next.kind != EVENT_ENTER)
        advance(expander, stream);
}

/* Writing */

ALWAYS_INLINE void put_at(Expander *expander, const Event *row, uint64_t time)
{
    Writer *writer = &expander->writer;
    if (expander->borrowing)
        return;
    writer_put_at(writer, row, time > writer->time ? time : writer->time);
    if (writer->finished.count)
        span_append(&expander->output, &writer->finished);
}

/* An event that is no item. */
static void put(Expander *expander, const Event *row)
{
    const Schedule *own = &expander->schedule;
    if (expander->borrowing)
        return;
    if (expander->fold.kind == LOCATION_MASTER || (!own->ended && expander->now >= own->next.borrowed)) {
        put_at(expander, row, schedule_between(own, expander->now));
        return;
    }
    uint64_t time = schedule_follow(&expander->master, expander->now);
    put_at(expander, row, own->ended || time < own->next.time ? time : own->next.time);
}

/* Gives the item's time. */
static uint64_t pass_item(Expander *expander)
{
    expander->items++;
    if (expander->borrowing)
        span_put(&expander->output, &expander->writer.finished, &expander->now, sizeof expander->now);
    else
        schedule_advance(&expander->schedule);
    return expander->schedule.previous.time;
}

/* An item of a dropped rank. */
static void put_own(Expander *expander, const Event *row)
{
    StampReader *attributes = &expander->own_attributes;
    for (; attributes->item <= expander->items; stamp_reader_advance(attributes))
        put_at(expander, &attributes->attribute, 0);
    put_at(expander, row, pass_item(expander));
}

/* Repeating the latest readings gives an inserted event no share of any counter. */
static void put_readings(Expander *expander)
{
    const Tables *tables = expander->fold.tables;
    for (size_t i = 0; i < expander->readings.count; i++) {
        Event *reading = &expander->readings.items[i];
        put(expander, reading);
        const MetricRow *metric = &tables->metrics.items[defined(tables, IDS_METRIC, reading->field[0])];
        unsigned rule = reading->field[1] < metric->size
                            ? tables->slots.items[metric->first_slot + reading->field[1]].rule : COUNT_DIFFERENCE;
        if (rule == COUNT_SUM || rule == COUNT_SUM_NEXT)
            reading->field[4] = 0;
    }
    expander->readings_due = false;
}

static void put_step(Expander *expander, uint32_t kind, uint64_t id, uint64_t distance)
{
    put_readings(expander);
    put(expander, &(Event){.kind = kind, .field = {id, distance}});
}

static void put_own_step(Expander *expander, uint32_t kind, uint64_t id, uint64_t distance)
{
    put_readings(expander);
    put_own(expander, &(Event){.kind = kind, .field = {id, distance}});
}

/* Leaves and enters regions until the written call path is `target`, or as close as the floor allows. */
static void move_to(Expander *expander, uint32_t target)
{
    if (target == expander->here || expander->unwinding)
        return;
    uint32_t common = common_path(expander, expander->here, target);
    while (expander->here != common && expander->here != expander->floor) {
        put_step(expander, EVENT_LEAVE, region_of(expander, expander->here)->id, 0);
        expander->here = path_of(expander, expander->here)->parent;
    }
    expander->chain.count = 0;
    for (; target != common; target = path_of(expander, target)->parent)
        *APPEND(expander->chain) = path_of(expander, target)->region;
    while (expander->chain.count) {
        expander->here = child_path(expander, expander->here, expander->chain.items[--expander->chain.count]);
        put_step(expander, EVENT_ENTER, region_of(expander, expander->here)->id, 0);
    }
}

/* At least the model's, and long enough to reach a frame that the written events have. */
static uint64_t unwind_distance(const Expander *expander, uint32_t path, uint64_t distance)
{
    uint32_t known = common_path(expander, expander->here, path);
    uint64_t fresh = path_of(expander, path)->depth - path_of(expander, known)->depth;
    return fresh && fresh >= distance ? fresh + 1 : distance;
}

static void enter_call(Expander *expander, uint32_t path, uint32_t context, uint64_t distance)
{
    if (context != NONE) {
        expander->unwinding = true;
        put_own_step(expander, EVENT_CONTEXT_ENTER, context, unwind_distance(expander, path, distance));
    } else {
        move_to(expander, path_of(expander, path)->parent);
        put_own_step(expander, EVENT_ENTER, region_of(expander, path)->id, 0);
        path = child_path(expander, expander->here, path_of(expander, path)->region);
    }
    expander->here = path;
    *APPEND(expander->open) = (OpenCall){path, context};
}

static void leave_call(Expander *expander)
{
    OpenCall call = expander->open.items[--expander->open.count];
    move_to(expander, call.path);
    if (call.context != NONE)
        put_own_step(expander, EVENT_CONTEXT_LEAVE, call.context, 0);
    else
        put_own_step(expander, EVENT_LEAVE, region_of(expander, call.path)->id, 0);
    expander->here = path_of(expander, call.path)->parent;
}

/* Writes the script's next item, with no borrowed time passing. */
static void put_item(Expander *expander)
{
    const Event *item = &expander->script.next;
    if (item->kind == EVENT_ENTER) {
        path_of(expander, item->path)->surplus++;
        expander->counts.inserted++;
        enter_call(expander, item->path, (uint32_t)item->field[1], 2);
    } else if (item->kind == EVENT_LEAVE) {
        leave_call(expander);
    } else if (item->kind) {
        put_own(expander, item);
    } else {
        damage("a stored script ends inside a call");
    }
    advance(expander, &expander->script);
}

static void close_calls(Expander *expander, size_t depth)
{
    while (expander->open.count > depth)
        put_item(expander);
}

/* A record, or a call with all that is in it. */
static void insert_next(Expander *expander)
{
    size_t depth = expander->open.count;
    put_item(expander);
    close_calls(expander, depth);
}

static void insert_rest(Expander *expander)
{
    while (expander->script.next.kind)
        put_item(expander);
}

/* Aligning */

/* Whether the script's next call goes before a slot of another path, instead of waiting for its own slot. */
static bool goes_before(const Expander *expander, uint32_t call, uint32_t slot)
{
    if (polls(expander, slot))
        return polls(expander, call) && call == expander->last_slot;
    return polls(expander, call) || path_of(expander, slot)->surplus <= 0;
}

static void fill_slot(Expander *expander, const Event *row, uint32_t slot)
{
    const Event *next = &expander->script.next;
    while (!expander->skipping
           && (is_record(next)
               || (next->kind == EVENT_ENTER && next->path != slot && goes_before(expander, next->path, slot))))
        insert_next(expander);
    if (!expander->skipping && next->kind == EVENT_ENTER && next->path == slot) {
        enter_call(expander, slot, row->kind == EVENT_ENTER ? NONE : (uint32_t)row->field[0], row->field[1]);
        advance(expander, &expander->script);
    } else {
        if (!expander->skipping++)
            move_to(expander, path_of(expander, slot)->parent);
        path_of(expander, slot)->surplus--;
        expander->counts.skipped++;
    }
    expander->last_slot = slot;
    if (expander->model.next.kind)
        advance(expander, &expander->model);
    find_call(expander, &expander->model);
}

/* Before the model leaves a region: the calls in it that will get no slot. Later they would cost it a visit. */
static void insert_within(Expander *expander, uint32_t region_path)
{
    const Event *next = &expander->script.next;
    while (next->kind == EVENT_ENTER && next->path != expander->model.next.path
           && (polls(expander, next->path) || path_of(expander, next->path)->surplus < 0)
           && common_path(expander, next->path, region_path) == region_path)
        insert_next(expander);
}

/* Gives a row the rank's own thread teams, windows and metric instances. False if it has no such thing. */
static bool translate(const Expander *expander, Event *row)
{
    const char *layout = expander->translations.count ? event_layout(row->kind) : NULL;
    for (int i = 0; layout && layout[i]; i++) {
        int mapping = field_mapping(layout[i]);
        uint32_t id = mapping < 0 ? NONE : map_get(&expander->translations, (uint64_t)mapping, row->field[i]);
        if (id == DROPPED_ID)
            return false;
        if (id != NONE)
            row->field[i] = id;
    }
    return true;
}

static void hold(Events *rows, const Event *row)
{
    if (rows->count == MAX_ROWS_PER_EVENT)
        fail(FAILURE_LIMIT, "an event has more than the limit of %d values", MAX_ROWS_PER_EVENT);
    *APPEND(*rows) = *row;
}

static void hold_reading(Expander *expander, const Event *row)
{
    expander->readings_due = true;
    for (size_t i = 0; i < expander->readings.count; i++) {
        Event *reading = &expander->readings.items[i];
        if (reading->field[0] == row->field[0] && reading->field[1] == row->field[1]) {
            *reading = *row;
            return;
        }
    }
    hold(&expander->readings, row);
}

static void put_attributes(Expander *expander)
{
    for (size_t i = 0; i < expander->attributes.count; i++)
        put(expander, &expander->attributes.items[i]);
}

/* A row of the model that has nothing to do with MPI. It happened in `home`. */
static void copy_row(Expander *expander, Event row, uint32_t home)
{
    const Tables *tables = expander->fold.tables;
    bool plain_step = row.kind == EVENT_ENTER || row.kind == EVENT_LEAVE;
    bool context_step = row.kind >= EVENT_CONTEXT_ENTER && row.kind <= EVENT_CONTEXT_SAMPLE;
    if (row.kind == EVENT_LEAVE || row.kind == EVENT_CONTEXT_LEAVE)
        insert_within(expander, home);
    else if (row.kind == EVENT_PROGRAM_END || row.kind == EVENT_THREAD_END)
        insert_rest(expander);
    move_to(expander, home);

    uint32_t after = node_path(expander, top_frame(&expander->fold)->node);
    if (plain_step) /* of a region that is defined twice, the id that inserted events use */
        row.field[0] = tables->regions.items[defined(tables, IDS_REGION, row.field[0])].id;
    else if (context_step && row.kind != EVENT_CONTEXT_LEAVE && row.field[0] != NONE)
        row.field[1] = unwind_distance(expander, after, row.field[1]);
    if (plain_step || context_step || (expander->readings_due && row.kind != EVENT_METRIC))
        put_readings(expander);
    put_attributes(expander);
    put(expander, &row);
    if (!expander->unwinding || (context_step && row.field[0] != NONE) || row.kind == EVENT_TEAM_BEGIN)
        expander->here = after;
}

static void merge_event(Expander *expander, Event *row)
{
    Fold *fold = &expander->fold;
    bool scripted = is_scripted(fold, row), is_call = names_mpi_call(fold->tables, row);
    bool enters_call = is_call && (row->kind == EVENT_ENTER || row->kind == EVENT_CONTEXT_ENTER);
    uint32_t home = node_path(expander, top_frame(fold)->node), floor = expander->floor;
    expander->unwinding |= row->kind >= EVENT_CONTEXT_ENTER && row->kind <= EVENT_CONTEXT_SAMPLE;
    fold_event(fold, row);
    if (row->kind != EVENT_ENTER && row->kind != EVENT_LEAVE && !scripted)
        floor = node_path(expander, fold->stack.items[stack_floor(fold)].node);

    /* A call ends with its Leave, or with whatever takes its frame off the stack. */
    size_t still_open = fold->mpi_depth - enters_call;
    if (expander->open.count + expander->skipping > still_open) {
        expander->skipping = still_open > expander->open.count ? (uint32_t)(still_open - expander->open.count) : 0;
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
        expander->here = node_path(expander, top_frame(fold)->node);
    }
    expander->floor = floor;
    expander->readings_due &= row->kind == EVENT_METRIC;
}

static void merge_row(Expander *expander, Event *row)
{
    if (row->kind == EVENT_ATTRIBUTE || row->kind == EVENT_ARGUMENT) {
        hold(&expander->attributes, row);
        return;
    }
    if (row->kind != EVENT_METRIC || map_get(&expander->strict_metrics, row->field[0], 0) == NONE)
        merge_event(expander, row);
    else if (translate(expander, row))
        hold_reading(expander, row);
    expander->attributes.count = 0;
}

/* Passes the items that the fold has counted in a kept rank. False if there were none. */
static bool pass_folded_items(Expander *expander)
{
    bool any = expander->items < expander->fold.script.stamps.items;
    while (expander->items < expander->fold.script.stamps.items)
        pass_item(expander);
    return any;
}

/* A kept rank has all its events, but the reduced trace renumbered their peers and roots. */
static void restore_row(Expander *expander, Event *row)
{
    ScriptStream *script = &expander->script;
    bool scripted = is_scripted(&expander->fold, row);
    uint64_t items = expander->fold.script.stamps.items;
    items += !items && expander->fold.kind == LOCATION_MASTER;
    fold_event(&expander->fold, row);
    if (expander->borrowing)
        expander->counts.irregular += items + (scripted || names_mpi_call(expander->fold.tables, row))
                                      != expander->fold.script.stamps.items;
    else if (scripted) {
        while (script->next.kind && !is_record(&script->next))
            advance(expander, script);
        if (script->next.kind != row->kind)
            damage("event %llu is not the one in the message store", (unsigned long long)expander->fold.events);
        *row = script->next;
        advance(expander, script);
    }
    if (pass_folded_items(expander))
        put_at(expander, row, expander->schedule.previous.time);
    else
        put(expander, row);
}

/* The fold sees no event here. It only lends its depth of MPI calls to is_scripted(). */
static void substitute_row(Expander *expander, Event *row)
{
    const Event *item = &expander->script.next;
    if (row->kind == EVENT_ATTRIBUTE || row->kind == EVENT_ARGUMENT) {
        hold(&expander->attributes, row);
        return;
    }
    bool is_call = names_mpi_call(expander->fold.tables, row);
    if (is_call || (row->kind > EVENT_LEAVE && is_scripted(&expander->fold, row))) {
        bool enters = row->kind == EVENT_ENTER || row->kind == EVENT_CONTEXT_ENTER;
        if (item->kind != (!is_call ? row->kind : enters ? EVENT_ENTER : EVENT_LEAVE))
            damage("an event is not the one in the message store");
        expander->fold.mpi_depth += !is_call ? 0 : enters ? 1 : -1u;
        put_own(expander, is_call ? row : item);
        advance(expander, &expander->script);
    } else if (row->kind != EVENT_BUFFER_FLUSH && translate(expander, row)) {
        put_attributes(expander);
        put(expander, row);
    }
    expander->attributes.count = 0;
}

static void begin_location(Expander *expander, const ExpandJob *job)
{
    fold_begin_location(&expander->fold, job->kind);
    expander->now = expander->grid.first;
    expander->here = expander->floor = expander->last_slot = expander->skipping = 0;
    expander->open.count = expander->attributes.count = expander->readings.count = expander->items = 0;
    expander->unwinding = expander->readings_due = false;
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
    find_call(expander, &expander->model);
}

static void merge_location(Expander *expander, const ExpandJob *job)
{
    bool kept = expander->matcher.kept, has_ends = !kept && job->kind == LOCATION_MASTER;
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
            expander->attributes.count = expander->writer.attributes.count = expander->writer.attribute_count = 0;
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
            move_to(expander, node_path(expander, top_frame(&expander->fold)->node));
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
    for (open_script(expander, script, job->script); script->next.kind && !schedule->ended; advance(expander, script)) {
        match_record(&expander->matcher, &script->next, schedule->item, schedule->next.time);
        schedule_advance(schedule);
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
    expander->matcher = (Matcher){tables, rank, rank == model_rank, grid.step};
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
