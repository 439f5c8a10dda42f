/* The call stack: regions, calling contexts, parameters and the measurement's own interruptions. */
#include "fold/steps.h"

enum { RECORDING_OFF = 2 }; /* OTF2's value in a MeasurementOnOff record */

uint64_t charge_time(Fold *fold)
{
    uint32_t sink = top_frame(fold)->sink;
    uint64_t ticks = fold->now - fold->charged;
    uint64_t flushed = is_flushing(fold) ? charge_flush(fold, sink) : 0;
    fold->tree.nodes.items[sink].ticks += ticks;
    if (fold->feed.with_calls) {
        note_gain(&fold->tree, sink, ticks - flushed);
        note_gain(&fold->tree, fold->flush.node, flushed);
    }
    fold->charged = fold->now;
    fold->charged_early = 0;
    fold->flushed_early = 0;
    return flushed;
}

void charge_time_early(Fold *fold)
{
    uint64_t ticks = fold->charged_early + fold->now - fold->charged;
    uint64_t flushed = fold->flushed_early;
    flushed += charge_time(fold);
    fold->charged_early = ticks;
    fold->flushed_early = flushed;
}

uint32_t child_node(Fold *fold, uint32_t parent, LabelKind kind, uint64_t value)
{
    return calltree_child(&fold->tree, fold->tables, parent, kind, value);
}

void push_frame(Fold *fold, Frame frame)
{
    if (fold->stack.count > MAX_CALL_DEPTH + 1)
        fail(FAILURE_LIMIT, "calls nest deeper than the limit of %d", MAX_CALL_DEPTH);
    if (fold->stack.count)
        charge_time(fold);
    *APPEND(fold->stack) = frame;
}

void visit_node(Fold *fold, uint32_t node, uint32_t region, uint32_t flags)
{
    push_frame(fold, (Frame){node, node, region, flags, fold->now});
    fold->tree.nodes.items[node].visits++;
}

void pop_frame(Fold *fold)
{
    charge_time(fold);
    const Frame *frame = top_frame(fold);
    note_duration(&fold->tree.nodes.items[frame->sink], fold->now - frame->entered);
    end_call(fold, frame->flags, fold->now);
    fold->stack.count--;
    if (fold->stack.count == fold->threads.task_floor) {
        fold->threads.task_floor = 0;
        fold->threads.stub = OUTSIDE;
    }
    if (frame->flags & REGION_INIT)
        window_leave_init(fold);
}

void pop_to(Fold *fold, size_t depth)
{
    while (fold->stack.count > depth) {
        /* Sampled frames have no Leave to wait for. */
        fold->rank.odd[ODD_LEFT_OPEN] += top_frame(fold)->region < FRAME_BASE && !fold->tables->contexts.count;
        pop_frame(fold);
    }
}

size_t stack_floor(const Fold *fold)
{
    size_t floor = fold->stack.count - 1;
    while (fold->stack.items[floor].region < FRAME_BASE)
        floor--;
    return floor;
}

/* Visits a region below the top frame. One that is not `recorded` was only found by unwinding, and is no call. */
static void enter_region(Fold *fold, uint32_t region, bool recorded, uint32_t context)
{
    uint32_t parent = top_frame(fold)->node;
    if (fold->kind == LOCATION_GPU && fold->stack.count == 1)
        parent = child_node(fold, parent, LABEL_KERNELS, 0);
    uint32_t node = child_node(fold, parent, LABEL_REGION, region);
    uint32_t flags = recorded ? fold->tree.nodes.items[node].flags : 0;
    if (flags & REGION_FINALIZE)
        window_enter_finalize(fold);
    visit_node(fold, node, region, flags);
    begin_call(fold, node, flags, context, fold->now);
    size_t depth = fold->stack.count - 1;
    if (fold->threads.task_floor && depth == fold->threads.task_floor + 1)
        begin_stub(fold);
}

void fold_enter(Fold *fold, uint32_t region)
{
    enter_region(fold, region, true, NONE);
}

/* Handles a Leave of a region that is not open. APEX leaves a task under another name than it entered it with, so
 * where we trust the nesting, such a Leave ends the innermost region. */
static void fold_unmatched_leave(Fold *fold, uint32_t region)
{
    const Frame *frame = top_frame(fold);
    bool is_mpi = (frame->flags | fold->tables->regions.items[region].flags) & REGION_MPI;
    if (fold->trusts_nesting && !fold->owed_leaves && frame->region < FRAME_BASE && !is_mpi) {
        fold->rank.odd[ODD_MISNAMED_LEAVE]++;
        pop_frame(fold);
    } else {
        fold->rank.odd[ODD_UNMATCHED_LEAVE]++;
        fold->owed_leaves -= fold->owed_leaves > 0;
    }
}

void fold_leave(Fold *fold, uint32_t region, Event *row)
{
    size_t depth = fold->stack.count - 1;
    while (fold->stack.items[depth].region != region) {
        uint32_t kind = fold->stack.items[depth].region;
        depth--;
        if (kind >= FRAME_BASE && kind != FRAME_OFF) {
            fold_unmatched_leave(fold, region);
            return;
        }
    }
    row->path = fold->stack.items[depth].node;
    size_t crossed = fold->stack.count - 1 - depth; /* regions that are still open inside this one */
    fold->rank.odd[ODD_CROSSED] += crossed;
    fold->owed_leaves += crossed;
    while (fold->stack.count > depth)
        pop_frame(fold);
}

/* Fills `chain` with a context's regions, innermost first, and returns their number. */
static size_t unwind(Fold *fold, uint64_t id)
{
    fold->chain.count = 0;
    for (uint32_t context = defined(fold->tables, IDS_CONTEXT, id); context != NONE;) {
        if (fold->chain.count > MAX_CALL_DEPTH)
            fail(FAILURE_LIMIT, "calls nest deeper than the limit of %d", MAX_CALL_DEPTH);
        *APPEND(fold->chain) = fold->tables->contexts.items[context].region;
        context = fold->tables->contexts.items[context].parent;
    }
    return fold->chain.count;
}

/* Returns how many of a context's innermost frames are new visits: one less than its unwind distance. */
static size_t count_new_frames(const Event *row)
{
    if (row->kind == EVENT_CONTEXT_LEAVE)
        return 0;
    if (row->field[CONTEXT_DISTANCE] > 1)
        return row->field[CONTEXT_DISTANCE] - 1;
    return row->kind == EVENT_CONTEXT_ENTER;
}

/* Makes the stack equal to an event's calling context, and keeps the frames that are not new. */
void fold_context(Fold *fold, Event *row)
{
    if (row->kind == EVENT_CONTEXT_SAMPLE && row->field[CONTEXT_ID] == NONE)
        return; /* the unwinder lost its way */
    size_t length = unwind(fold, row->field[CONTEXT_ID]);
    size_t floor = stack_floor(fold) + 1;
    const uint32_t *outermost = &fold->chain.items[length - 1];
    size_t fresh = count_new_frames(row);
    size_t kept = 0;
    while (kept + fresh < length && floor + kept < fold->stack.count
           && fold->stack.items[floor + kept].region == *(outermost - kept))
        kept++;
    while (fold->stack.count > floor + kept)
        pop_frame(fold);
    for (; kept < length; kept++) {
        bool recorded = row->kind == EVENT_CONTEXT_ENTER && kept == length - 1;
        enter_region(fold, *(outermost - kept), recorded, (uint32_t)row->field[CONTEXT_ID]);
    }
    row->path = top_frame(fold)->node;
    if (row->kind == EVENT_CONTEXT_LEAVE)
        pop_frame(fold);
    else if (row->kind == EVENT_CONTEXT_SAMPLE)
        *column_cell(fold, COLUMN_HITS, row->path) += 1;
}

/* Moves this visit, with the time and counts not yet charged, to the sibling node that has the parameter. */
void fold_parameter(Fold *fold, uint32_t event, uint32_t key, uint64_t value)
{
    Frame *frame = top_frame(fold);
    if (frame->region >= FRAME_BASE)
        return;
    uint32_t base = frame->node;
    uint32_t count = 0;
    /* A parameter that is set again replaces its value, or a loop would grow the list without end. */
    for (uint32_t node = base; fold->tree.labels.items[node].kind == LABEL_PARAMETER;) {
        const Label *label = &fold->tree.labels.items[node];
        node = label->base;
        if (label->event == event && label->key == key)
            base = node;
        count++;
    }
    if (base == frame->node && count == MAX_PARAMETERS)
        fail(FAILURE_LIMIT, "a call has more than the limit of %d parameters", MAX_PARAMETERS);
    Label label = {
        .parent = fold->tree.labels.items[base].parent,
        .kind = LABEL_PARAMETER,
        .base = base,
        .key = key,
        .event = event,
        .region = frame->region,
        .value = value,
    };
    uint32_t sibling = calltree_node(&fold->tree, fold->tables, label);
    Node *nodes = fold->tree.nodes.items;
    nodes[frame->node].visits -= nodes[frame->node].visits > 0;
    nodes[frame->node].touched = true;
    nodes[sibling].visits++;
    nodes[frame->sink].ticks -= fold->charged_early; /* a collector must not change the profile */
    nodes[sibling].ticks += fold->charged_early;
    if (fold->flushed_early) {
        *column_cell(fold, COLUMN_FLUSH_CORRECTION, frame->sink) += fold->flushed_early;
        *column_cell(fold, COLUMN_FLUSH_CORRECTION, sibling) -= fold->flushed_early;
    }
    frame->node = sibling;
    frame->sink = sibling;
}

/* Handles a buffer flush, or recording that is switched off or on. The time while it is off gets a node of its own. */
void fold_measurement(Fold *fold, const Event *row)
{
    if (row->kind == EVENT_BUFFER_FLUSH) {
        fold_flush(fold, row->field[0]);
    } else if (row->field[0] == RECORDING_OFF) {
        fold->rank.odd[ODD_RECORDING_OFF]++;
        if (top_frame(fold)->region != FRAME_OFF)
            visit_node(fold, child_node(fold, top_frame(fold)->node, LABEL_OFF, 0), FRAME_OFF, 0);
    } else if (fold->stack.items[stack_floor(fold)].region == FRAME_OFF) {
        pop_to(fold, stack_floor(fold));
    }
}
