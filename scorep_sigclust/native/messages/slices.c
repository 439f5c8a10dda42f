#include "messages/slices.h"

#include <stdlib.h>

void slicer_init(Slicer *slicer, const Tables *tables, uint32_t rank, bool trusts_nesting, uint64_t start, uint64_t end)
{
    slicer->start = start;
    slicer->end = end;
    slicer->matcher = (Matcher){tables, rank};
    fold_init(&slicer->fold, tables, 0);
    fold_begin_rank(&slicer->fold, rank, trusts_nesting);
}

void slicer_begin_location(Slicer *slicer, LocationKind kind, int points)
{
    slicer->matched = 0;
    slicer->sliced = 0;
    slicer->shown.count = 0;
    matcher_begin_location(&slicer->matcher, (FileSpan){points});
    fold_begin_location(&slicer->fold, kind);
}

void match_rows(Slicer *slicer, const Event *rows, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        match_record(&slicer->matcher, &rows[i], slicer->matched, rows[i].time);
        slicer->matched++;
    }
    if (!count)
        matcher_end_location(&slicer->matcher);
}

static void put_step(Slicer *slicer, uint32_t kind, const Frame *frame, uint64_t time)
{
    if (frame->region < FRAME_BASE)
        *APPEND(slicer->steps) = (SliceStep){time, .kind = kind, .region = frame->region};
}

/* Ends and begins slices until they are the lowest `depth` frames of the stack. */
static void show_stack(Slicer *slicer, size_t depth, uint64_t time)
{
    const Frame *stack = slicer->fold.stack.items;
    Frames *shown = &slicer->shown;
    for (; shown->count; shown->count--) {
        size_t top = shown->count - 1;
        const Frame *slice = &shown->items[top];
        if (top < depth && slice->region == stack[top].region && slice->entered == stack[top].entered)
            break;
        put_step(slicer, EVENT_LEAVE, slice, time);
    }
    for (size_t next = shown->count; next < depth; next++) {
        *APPEND(*shown) = stack[next];
        put_step(slicer, EVENT_ENTER, &stack[next], time);
    }
}

/* Adds a step if the row sends or receives a message. */
static void show_message(Slicer *slicer, const Event *row)
{
    bool is_matched_probe = row->kind == EVENT_PROBE && row->field[PROBE_MESSAGE] != UINT64_MAX;
    bool sends = row->kind == EVENT_SEND || row->kind == EVENT_ISEND;
    bool receives = row->kind == EVENT_RECV || row->kind == EVENT_IRECV || is_matched_probe;
    if (!sends && !receives)
        return;
    *APPEND(slicer->steps) = (SliceStep){
        .time = row->time,
        .row = slicer->sliced,
        .bytes = is_matched_probe ? UINT64_MAX : row->field[MESSAGE_BYTES],
        .kind = sends ? EVENT_SEND : EVENT_RECV,
        .partner = (int32_t)row->partner,
        .tag = (uint32_t)row->field[MESSAGE_TAG],
    };
}

void slice_rows(Slicer *slicer, const Event *rows, size_t count)
{
    Fold *fold = &slicer->fold;
    for (size_t i = 0; i < count; i++, slicer->sliced++) {
        Event row = rows[i];
        if (fold->now < slicer->start && row.time >= slicer->start)
            show_stack(slicer, fold->stack.count, slicer->start);
        fold_event(fold, &row);
        if (row.time >= slicer->start && row.time <= slicer->end) {
            show_stack(slicer, fold->stack.count, row.time);
            show_message(slicer, &row);
        }
    }
    if (!count) {
        show_stack(slicer, 0, earlier_of(fold->now, slicer->end));
        fold_end_location(fold);
    }
}

void slicer_free(Slicer *slicer)
{
    fold_free(&slicer->fold);
    matcher_free(&slicer->matcher);
    free(slicer->shown.items);
    free(slicer->steps.items);
}
