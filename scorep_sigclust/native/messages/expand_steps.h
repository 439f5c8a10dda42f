/* What the files of the expansion share. expand.h has the overview. */
#ifndef SIGCLUST_EXPAND_STEPS_H
#define SIGCLUST_EXPAND_STEPS_H

#include "fold/steps.h"
#include "messages/expand.h"

/* expand_paths.c */

ALWAYS_INLINE SharedPath *path_of(const Expander *expander, uint32_t path)
{
    return &expander->paths.items[path];
}

ALWAYS_INLINE const RegionRow *region_of(const Expander *expander, uint32_t path)
{
    return &expander->fold.tables->regions.items[path_of(expander, path)->region];
}

/* Finds or adds the path of a region below `parent`. */
uint32_t child_path(Expander *expander, uint32_t parent, uint32_t region);
/* Returns the path of a node of the model's call tree. */
uint32_t node_path(Expander *expander, uint32_t node);
/* Returns the longest path with which both begin. */
uint32_t common_path(const Expander *expander, uint32_t first, uint32_t second);

/* Returns the path that the model has reached. */
ALWAYS_INLINE uint32_t model_path(Expander *expander)
{
    return node_path(expander, top_frame(&expander->fold)->node);
}

/* Tells whether an item is a record inside a call: no Enter, no Leave, and not the end of the script. */
ALWAYS_INLINE bool is_record(const Event *item)
{
    return item->kind && !is_enter_or_leave(item->kind);
}

void open_script(Expander *expander, ScriptStream *stream, FileSpan span);
/* Reads the next item into stream->next. */
void advance_script(Expander *expander, ScriptStream *stream);
/* Advances until the next item is an Enter, or the script ends. */
void skip_to_call(Expander *expander, ScriptStream *stream);
/* Adds `weight` to the surplus of each call's path, and opens the script again at its start. */
void count_calls(Expander *expander, ScriptStream *stream, FileSpan span, int weight);

/* expand_output.c */

/* Writes a row at this time, or at that of the last row if that is later. */
ALWAYS_INLINE void put_at(Expander *expander, const Event *row, uint64_t time)
{
    Writer *writer = &expander->writer;
    if (expander->borrowing)
        return;
    writer_put_at(writer, row, later_of(time, writer->time));
    if (writer->finished.count)
        span_append(&expander->output, &writer->finished);
}

/* Moves past one item, and returns its final time. While borrowing, notes the model's time for it. */
ALWAYS_INLINE uint64_t pass_item(Expander *expander)
{
    expander->items++;
    if (expander->borrowing)
        span_put(&expander->output, &expander->writer.finished, &expander->now, sizeof expander->now);
    else
        schedule_advance(&expander->schedule);
    return expander->schedule.previous.time;
}

/* Writes an event that is no item, at a time between those of the items around it. */
void put_between_items(Expander *expander, const Event *row);
/* Writes an item of a dropped rank, after its stored attributes. */
void put_own(Expander *expander, const Event *row);
/* Writes the latest value of each strict metric. Repeating them gives an inserted event no share of any counter. */
void put_readings(Expander *expander);

/* Writes the attributes and arguments that have been held for this event. */
ALWAYS_INLINE void put_attributes(Expander *expander)
{
    for (size_t i = 0; i < expander->attributes.count; i++)
        put_between_items(expander, &expander->attributes.items[i]);
}

/* Leaves and enters regions until the written call path is `target`, or as close as the floor allows. */
void move_to(Expander *expander, uint32_t target);
/* Returns the model's unwind distance, or more if that would not reach a frame that the written events have. */
uint64_t unwind_distance(const Expander *expander, uint32_t path, uint64_t distance);
/* Writes the Enter of an MPI call, and those of any callers that are not open yet. */
void enter_call(Expander *expander, uint32_t path, uint32_t context, uint64_t distance);
/* Writes the script's next item, with no borrowed time passing. */
void put_item(Expander *expander);
/* Keeps a row to be written later. */
void hold_row(Events *rows, const Event *row);
/* Makes a row the latest value of its strict metric. */
void hold_reading(Expander *expander, const Event *row);

bool translate_ids(const Expander *expander, Event *row);

/* Gives a row the rank's own thread teams, windows and metric instances. Returns false if it has no such thing. */
ALWAYS_INLINE bool translate(const Expander *expander, Event *row)
{
    return !expander->translations.count || translate_ids(expander, row);
}

/* expand_merge.c */

/* Takes the model's next row, for a rank that is not in step with it. */
void merge_row(Expander *expander, Event *row);
/* Writes all items that the script has left. */
void insert_rest(Expander *expander);

#endif
