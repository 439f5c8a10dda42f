/* The course of a rank and its locations: begins them, passes each event on by its kind, and emits their values. */
#include "fold/steps.h"

#include <stdlib.h>

void fold_init(Fold *fold, const Tables *tables, uint64_t time_step)
{
    if (tables->column_count < FIXED_COLUMNS)
        damage("the tables of definitions lack columns");
    fold->tables = tables;
    fold->window.focus_end = UINT64_MAX;
    fold->script.enabled = time_step > 0;
    fold->script.stamps.step = time_step;
    fold->columns = allocate_zeroed(tables->column_count, sizeof(Words));
    fold->output.columns = allocate_zeroed(tables->column_count, sizeof(Words));
    fold->window.snapshots = allocate_zeroed(tables->column_count, sizeof(Words));
    RESERVE(fold->output.falls, tables->column_count);
    fold->output.falls.count = tables->column_count;
    fold->counters = allocate_zeroed(tables->slots.count, sizeof(Counter));
    fold->metric_times = allocate_zeroed(tables->metrics.count, sizeof(uint64_t));
    memset(fold->steps, UINT8_MAX, sizeof fold->steps); /* no step has this key */
    calltree_init(&fold->tree);
}

void fold_begin_rank(Fold *fold, uint32_t rank, bool trusts_nesting)
{
    fold->rank = (RankRow){.first_time = UINT64_MAX, .window_start = fold->window.focus_start,
                           .window_end = fold->window.focus_end, .finalize_enter = UINT64_MAX, .program = NONE};
    fold->trusts_nesting = trusts_nesting;
    fold->rank_number = rank;
    fold->root = OUTSIDE;
    map_clear(&fold->comm_sides);
    map_clear(&fold->probed);
    rank_signer_begin(&fold->rank_signer);
    threads_begin_rank(&fold->threads);
}

void fold_begin_location(Fold *fold, LocationKind kind)
{
    fold->kind = kind;
    fold->feed.keeps_outside = kind == LOCATION_MASTER;
    fold->events = 0;
    fold->now = 0;
    fold->owed_leaves = 0;
    fold->last_mpi_leave = 0;
    fold->charged = 0;
    fold->charged_early = 0;
    fold->flushed_early = 0;
    fold->flush = (Flush){0};
    fold->stack.count = 0;
    fold->local_regions.count = 0;
    fold->mpi_depth = 0;
    fold->attribute.column = 0;
    map_clear(&fold->io_modes);
    window_begin_location(fold);
    thread_signer_begin(&fold->signer, fold->rank_number, fold->tables->rank_count);
    script_begin(&fold->script, fold->rank_number);
    push_frame(fold, (Frame){.node = fold->root, .sink = OUTSIDE, .region = FRAME_BASE});
}

/* Starts the location's clock at its first event. */
static void begin_events(Fold *fold, uint64_t time)
{
    fold->charged = time;
    if (fold->kind == LOCATION_MASTER && !fold->script.stamps.items)
        stamp_item(&fold->script.stamps, time);
    if (time < fold->rank.first_time)
        fold->rank.first_time = time;
    if (__builtin_add_overflow(fold->rank.first_time, (uint64_t)INT64_MAX, &fold->time_limit))
        fold->time_limit = UINT64_MAX;
}

void check_time(const Fold *fold, uint64_t time)
{
    if (time > fold->time_limit)
        damage("the time stamp %llu after event %llu is impossibly far from the rank's first, %llu",
               (unsigned long long)time, (unsigned long long)fold->events, (unsigned long long)fold->rank.first_time);
}

/* Opens or closes the root frame at a ProgramBegin or ProgramEnd. */
static void fold_program(Fold *fold, const Event *row)
{
    if (row->kind == EVENT_PROGRAM_BEGIN && fold->stack.count == 1) {
        uint64_t name = row->field[0];
        if (name != NONE)
            defined(fold->tables, IDS_STRING, name);
        uint32_t root = child_node(fold, OUTSIDE, LABEL_PROGRAM, name == NONE ? OWN_ROOT : name);
        visit_node(fold, root, FRAME_PROGRAM, 0);
        if (fold->kind == LOCATION_MASTER) {
            fold->root = top_frame(fold)->node;
            fold->rank.program = name;
        }
    } else if (row->kind == EVENT_PROGRAM_END && fold->stack.count > 1) {
        pop_to(fold, 1);
    }
}

static void dispatch(Fold *fold, Event *row)
{
    switch (row->kind) {
    case EVENT_ENTER:
        fold_enter(fold, defined(fold->tables, IDS_REGION, row->field[0]));
        row->path = top_frame(fold)->node;
        break;
    case EVENT_LEAVE:
        fold_leave(fold, defined(fold->tables, IDS_REGION, row->field[0]), row);
        break;
    case EVENT_CONTEXT_ENTER ... EVENT_CONTEXT_SAMPLE:
        fold_context(fold, row);
        break;
    case EVENT_PARAMETER_STRING ... EVENT_PARAMETER_UNSIGNED:
        defined(fold->tables, IDS_PARAMETER, row->field[PARAMETER_ID]);
        if (row->kind == EVENT_PARAMETER_STRING && row->field[PARAMETER_VALUE] != NONE)
            defined(fold->tables, IDS_STRING, row->field[PARAMETER_VALUE]);
        fold_parameter(fold, row->kind, (uint32_t)row->field[PARAMETER_ID], row->field[PARAMETER_VALUE]);
        if (fold->mpi_depth)
            script_record(&fold->script, row->kind, event_layout(row->kind), row->field, fold->now);
        break;
    case EVENT_BUFFER_FLUSH ... EVENT_MEASUREMENT_ON_OFF:
        fold_measurement(fold, row);
        break;
    case EVENT_PROGRAM_BEGIN ... EVENT_PROGRAM_END:
        fold_program(fold, row);
        break;
    case EVENT_THREAD_FORK ... EVENT_THREAD_END:
        fold_thread_event(fold, row);
        break;
    case EVENT_SEND ... EVENT_COLLECTIVE_END:
    case EVENT_RMA_WIN_CREATE ... EVENT_RMA_OP_COMPLETE_REMOTE:
    case EVENT_IO_CREATE_HANDLE ... EVENT_IO_TRY_LOCK:
    case EVENT_COLLECTIVE_REQUEST ... EVENT_IMRECV:
        fold_transfer(fold, row);
        break;
    default:
        fold->rank.odd[ODD_UNKNOWN_RECORD] += !event_layout(row->kind);
    }
}

/* Keeps an attribute for the event that follows. */
static void hold_attribute(Fold *fold, const Event *row)
{
    stamps_hold_attribute(&fold->script.stamps, row);
    uint32_t column = id_table_get(&fold->tables->ids[IDS_ATTRIBUTE], row->field[ATTRIBUTE_ID]);
    if (column != NONE) {
        fold->attribute.column = column;
        fold->attribute.value = row->field[ATTRIBUTE_VALUE];
    }
}

/* Gives the held attributes to the event that was just folded. `is_item` says that it added to the script. */
static void use_attributes(Fold *fold, const Event *row, bool is_item)
{
    Stamps *stamps = &fold->script.stamps;
    if (stamps->attributes.count && is_item && (is_scripted(fold, row) || names_mpi_call(fold->tables, row)))
        stamp_attributes(stamps);
    stamps->attributes.count = 0;
    if (fold->attribute.column)
        *column_cell(fold, fold->attribute.column, row->path) += fold->attribute.value;
    fold->attribute.column = 0;
}

void fold_event(Fold *fold, Event *row)
{
    if (!fold->events)
        begin_events(fold, row->time);
    if (row->time < fold->now)
        damage("time runs backwards after event %llu", (unsigned long long)fold->events);
    check_time(fold, row->time);
    window_pass_edges(fold, row->time);
    fold->now = row->time;
    row->path = top_frame(fold)->node;

    Stamps *stamps = &fold->script.stamps;
    if (row->kind == EVENT_ATTRIBUTE) {
        hold_attribute(fold, row);
    } else if (row->kind == EVENT_METRIC) {
        fold_metric(fold, row);
        stamps->attributes.count = 0;
    } else if (row->kind != EVENT_ARGUMENT) {
        uint64_t items = stamps->items;
        dispatch(fold, row);
        use_attributes(fold, row, stamps->items > items);
    }
    fold->events += starts_event(row);
    if (fold->feed.with_rows || fold->feed.with_calls)
        feed_event(fold, row);
}

/* Gives the unvisited callers on a worker thread the shortest and longest visit of the regions below them, as
 * Score-P does. */
static void propagate_extremes(CallTree *tree)
{
    for (size_t index = tree->nodes.count - 1; index > OUTSIDE; index--) {
        const Node *node = &tree->nodes.items[index];
        Node *parent = &tree->nodes.items[tree->labels.items[index].parent];
        if (node->shortest != UINT64_MAX && !parent->visits && tree->labels.items[index].kind != LABEL_TASKS) {
            note_duration(parent, node->shortest);
            note_duration(parent, node->longest);
            parent->touched = true;
        }
    }
}

void lengthen_column(Fold *fold, uint32_t column, size_t length)
{
    Words *cells = &fold->columns[column];
    if (length <= cells->count)
        return;
    if (fold->cells + (length - cells->count) > MAX_CELLS)
        fail(FAILURE_LIMIT, "its metrics times its call paths are more than the limit of %d", MAX_CELLS);
    RESERVE(*cells, length);
    fold->cells += length - cells->count;
    cells->count = length;
}

/* Tells whether a master without a ProgramBegin has time between its outermost regions. That time is still the
 * program's. */
static bool has_gaps(const Fold *fold)
{
    if (fold->kind != LOCATION_MASTER || fold->root != OUTSIDE || !fold->tree.nodes.items[OUTSIDE].ticks)
        return false;
    uint64_t visits = 0;
    for (size_t node = 1; node < fold->tree.nodes.count; node++)
        if (fold->tree.labels.items[node].parent == OUTSIDE)
            visits += fold->tree.nodes.items[node].visits;
    return visits > 1;
}

/* Tells whether a column only says more about a node's time, so that it goes where that time goes. */
static bool divides_time(uint32_t column)
{
    return column == COLUMN_FLUSH_CORRECTION || column == COLUMN_FORK_JOIN;
}

/* Bytes that moved outside every region go to the root. So do the time and the counters of gaps. */
static uint64_t outside_value(const Fold *fold, uint32_t column)
{
    return fold->columns[column].count ? fold->columns[column].items[OUTSIDE] : 0;
}

/* Gives the root the bytes that moved outside every region. With `gaps`, it also gets the time and the counters. */
static void keep_outside_values(Fold *fold, bool gaps)
{
    const Tables *tables = fold->tables;
    Node outside = fold->tree.nodes.items[OUTSIDE];
    uint32_t end = tables->column_count;
    if (!gaps && tables->slots.count)
        end = tables->slots.items[0].column; /* the counters' columns come last */

    bool has_values = gaps || outside.bytes[SENT] || outside.bytes[RECEIVED];
    for (uint32_t column = COLUMN_PUT; column < end; column++)
        has_values |= !divides_time(column) && outside_value(fold, column);
    if (!has_values)
        return;

    uint32_t root = fold->root;
    if (root == OUTSIDE)
        root = child_node(fold, OUTSIDE, LABEL_PROGRAM, gaps ? OWN_ROOT : ANY_ROOT);
    Node *node = &fold->tree.nodes.items[root];
    node->touched = true;
    if (gaps)
        node->ticks += outside.ticks;
    node->bytes[SENT] += outside.bytes[SENT];
    node->bytes[RECEIVED] += outside.bytes[RECEIVED];
    for (uint32_t column = COLUMN_PUT; column < end; column++) {
        uint64_t value = outside_value(fold, column);
        if (value && (gaps || !divides_time(column)))
            *column_cell(fold, column, root) += value;
    }
}

/* Copies the columns from COLUMN_PUT on to the location's rows of the output, and clears them. */
static void emit_extra_columns(Fold *fold, size_t first_row)
{
    Output *output = &fold->output;
    for (uint32_t column = COLUMN_PUT; column < fold->tables->column_count; column++) {
        Words *cells = &fold->columns[column];
        Words *rows = &output->columns[column];
        if (!cells->count)
            continue;
        lengthen_column(fold, column, fold->tree.nodes.count);
        RESERVE(*rows, output->nodes.count);
        for (size_t row = first_row; row < output->nodes.count; row++)
            rows->items[row] = cells->items[output->nodes.items[row]];
        rows->count = output->nodes.count;
        memset(cells->items, 0, cells->count * sizeof *cells->items);
    }
}

/* Appends a row to the output for each node that has values, and clears all nodes. */
static void emit_nodes(Fold *fold)
{
    Output *output = &fold->output;
    size_t first_row = output->nodes.count;
    for (uint32_t index = 0; index < fold->tree.nodes.count; index++) {
        Node *node = &fold->tree.nodes.items[index];
        if (index != OUTSIDE && (node->visits || node->touched)) {
            const uint64_t values[COLUMN_PUT] = {
                [COLUMN_VISITS] = node->visits,
                [COLUMN_TICKS] = node->ticks,
                [COLUMN_SHORTEST] = node->shortest == UINT64_MAX ? 0 : node->shortest,
                [COLUMN_LONGEST] = node->longest,
                [COLUMN_SENT] = node->bytes[SENT],
                [COLUMN_RECEIVED] = node->bytes[RECEIVED],
            };
            *APPEND(output->nodes) = index;
            for (int column = 0; column < COLUMN_PUT; column++)
                *APPEND(output->columns[column]) = values[column];
        }
        if (node->called && !(node->flags & REGION_POLLING))
            rank_signer_add_path(&fold->rank_signer, node->path);
        node_reset(node);
    }
    emit_extra_columns(fold, first_row);
    *APPEND(output->rows_per_location) = output->nodes.count - first_row;
}

static void forget_counters(Fold *fold)
{
    while (fold->metrics_seen.count) {
        uint32_t index = POP(fold->metrics_seen);
        const MetricRow *metric = &fold->tables->metrics.items[index];
        memset(&fold->counters[metric->first_slot], 0, metric->size * sizeof(Counter));
    }
}

void fold_end_location(Fold *fold)
{
    forget_routes(fold);
    threads_end_location(fold);
    pop_to(fold, 1);
    charge_time(fold); /* the feed may have charged time after the last region, so always do that */
    if (fold->kind == LOCATION_MASTER && fold->script.stamps.items)
        stamp_item(&fold->script.stamps, fold->now);
    feed_end_call(&fold->feed, fold->now);
    feed_list_spent(&fold->feed, &fold->tree);
    if (fold->events && fold->now > fold->rank.last_time)
        fold->rank.last_time = fold->now;
    if (fold->last_mpi_leave > fold->rank.last_mpi_leave)
        fold->rank.last_mpi_leave = fold->last_mpi_leave;
    bool gaps = has_gaps(fold);
    uint32_t gap_node = gaps ? child_node(fold, OUTSIDE, LABEL_PROGRAM, OWN_ROOT) : OUTSIDE;
    window_end_location(fold, gap_node);
    keep_outside_values(fold, gaps);
    propagate_extremes(&fold->tree);
    emit_nodes(fold);
    forget_counters(fold);
    timeline_end(&fold->timeline, (uint32_t)fold->output.events_per_location.count, &fold->output.spans);
    *APPEND(fold->output.events_per_location) = fold->events;
    fold->rank.calls += fold->signer.calls + fold->signer.local_calls;
    rank_signer_add_thread(&fold->rank_signer, &fold->signer);
    fold->stack.count = 0;
}

void fold_end_rank(Fold *fold)
{
    RankSigner *signer = &fold->rank_signer;
    rank_signer_end(signer);
    memcpy(fold->rank.levels, signer->levels, sizeof signer->levels);
    fold->rank.exchanges = signer->exchanges;
    memcpy(fold->rank.varies, signer->varies, sizeof signer->varies);
    *APPEND(fold->output.ranks) = fold->rank;
    for (size_t i = 0; i < signer->partners.list.count; i++) {
        const Partner *partner = &signer->partners.list.items[i];
        *APPEND(fold->output.partners) = (PartnerRow){
            .rank = fold->rank_number,
            .partner = partner->rank,
            .messages_sent = partner->messages[SENT],
            .bytes_sent = partner->bytes[SENT],
            .messages_received = partner->messages[RECEIVED],
            .bytes_received = partner->bytes[RECEIVED],
        };
    }
}

static void free_columns(Words *columns, const Tables *tables)
{
    for (uint32_t column = 0; columns && column < tables->column_count; column++)
        free(columns[column].items);
    free(columns);
}

void fold_free(Fold *fold)
{
    Output *output = &fold->output;
    free_columns(fold->columns, fold->tables);
    free_columns(output->columns, fold->tables);
    free_columns(fold->window.snapshots, fold->tables);
    void *arrays[] = {
        output->nodes.items, output->rows_per_location.items, output->events_per_location.items,
        output->ranks.items, output->partners.items, output->spans.items, fold->stack.items, fold->counters,
        fold->metric_times, fold->metrics_seen.items, fold->chain.items, fold->local_regions.items,
        output->falls.items, output->outside.items,
    };
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        free(arrays[i]);
    calltree_free(&fold->tree);
    rank_signer_free(&fold->rank_signer);
    thread_signer_free(&fold->signer);
    script_free(&fold->script);
    feed_free(&fold->feed);
    threads_free(&fold->threads);
    timeline_free(&fold->timeline);
    map_free(&fold->comm_sides);
    map_free(&fold->probed);
    map_free(&fold->io_modes);
}
