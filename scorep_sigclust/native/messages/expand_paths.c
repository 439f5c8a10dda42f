/* Reads the scripts of a rank and of its model, and numbers the call paths of both in one table. */
#include "messages/expand_steps.h"

uint32_t child_path(Expander *expander, uint32_t parent, uint32_t region)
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

uint32_t node_path(Expander *expander, uint32_t node)
{
    Indices *known = &expander->node_paths;
    /* A node's parent has a lower number, so the table grows in order. */
    while (known->count <= node) {
        uint32_t path = 0;
        if (known->count != OUTSIDE) {
            const Label *label = &expander->fold.tree.labels.items[known->count];
            path = known->items[label->parent];
            if (label->region != NONE)
                path = child_path(expander, path, label->region);
        }
        *APPEND(*known) = path;
    }
    return known->items[node];
}

uint32_t common_path(const Expander *expander, uint32_t first, uint32_t second)
{
    while (first != second) {
        if (path_of(expander, first)->depth > path_of(expander, second)->depth)
            first = path_of(expander, first)->parent;
        else
            second = path_of(expander, second)->parent;
    }
    return first;
}

void advance_script(Expander *expander, ScriptStream *stream)
{
    SpanReader *source = &stream->source;
    do {
        if (!span_has_more(source, SCRIPT_LONGEST_ITEM)) {
            stream->next = (Event){0};
            return;
        }
    } while (!script_next(&stream->reader, &source->cursor, !source->unread.size, &stream->next));
    /* Look up the paths that the script has just defined. */
    while (stream->paths.count <= stream->reader.paths.count) {
        const ScriptPath *stored = &stream->reader.paths.items[stream->paths.count - 1];
        uint32_t region = defined(expander->fold.tables, IDS_REGION, stored->region);
        uint32_t path = child_path(expander, stream->paths.items[stored->parent], region);
        *APPEND(stream->paths) = path;
    }
    stream->next.path = stream->paths.items[stream->next.path];
}

void open_script(Expander *expander, ScriptStream *stream, FileSpan span)
{
    span_open(&stream->source, span);
    stream->paths.count = 0;
    *APPEND(stream->paths) = 0;
    uint32_t rank = stream == &expander->model ? expander->fold.rank_number : expander->matcher.rank;
    script_reader_begin(&stream->reader, rank);
    advance_script(expander, stream);
}

void count_calls(Expander *expander, ScriptStream *stream, FileSpan span, int weight)
{
    open_script(expander, stream, span);
    while (stream->next.kind) {
        if (stream->next.kind == EVENT_ENTER)
            path_of(expander, stream->next.path)->surplus += weight;
        advance_script(expander, stream);
    }
    open_script(expander, stream, span);
}

void skip_to_call(Expander *expander, ScriptStream *stream)
{
    while (stream->next.kind && stream->next.kind != EVENT_ENTER)
        advance_script(expander, stream);
}
