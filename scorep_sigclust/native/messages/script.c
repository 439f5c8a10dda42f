#include "messages/script.h"

#include <stdlib.h>

void script_begin(Script *script, uint32_t rank)
{
    script->rank = rank;
    script->paths = 0;
    script->request = 0;
    stamps_begin(&script->stamps);
}

void script_free(Script *script)
{
    free(script->bytes.items);
    free(script->undefined.items);
    stamps_free(&script->stamps);
}

void script_define_path(Script *script, CallTree *tree, const Tables *tables, uint32_t node, uint32_t context)
{
    const Label *labels = tree->labels.items;
    Node *nodes = tree->nodes.items;
    uint32_t above = node;
    script->undefined.count = 0;
    for (; above != OUTSIDE && !nodes[above].script_id; above = labels[above].parent)
        if (labels[above].region != NONE)
            *APPEND(script->undefined) = above;

    uint32_t parent = nodes[above].script_id;
    while (script->undefined.count) {
        uint32_t next = POP(script->undefined);
        uint8_t *at = script_room(script);
        *at = SCRIPT_PATH;
        at = put_packed(at + 1, parent, WIDTH_32, false);
        at = put_packed(at, tables->regions.items[labels[next].region].id, WIDTH_32, false);
        at = put_packed(at, next == node ? context : NONE, WIDTH_32, false);
        script_commit(script, at);
        script->paths++;
        nodes[next].script_id = script->paths;
        parent = script->paths;
    }
}

void script_reader_begin(ScriptReader *reader, uint32_t rank)
{
    reader->rank = rank;
    reader->request = 0;
    reader->paths.count = 0;
    reader->open_calls.count = 0;
}

void script_reader_free(ScriptReader *reader)
{
    free(reader->paths.items);
    free(reader->open_calls.items);
}

static void take_path(ScriptReader *reader, Cursor *cursor)
{
    ScriptPath path;
    path.parent = (uint32_t)take_packed(cursor, WIDTH_32);
    path.region = (uint32_t)take_packed(cursor, WIDTH_32);
    path.context = (uint32_t)take_packed(cursor, WIDTH_32);
    if (path.parent > reader->paths.count || reader->paths.count > MAX_CALL_PATHS)
        damage("a stored call path has no caller");
    *APPEND(reader->paths) = path;
}

/* Reads an Enter or a Leave. A Leave stores nothing, since it ends the innermost open call. */
static void take_call(ScriptReader *reader, Cursor *cursor, Event *row)
{
    uint32_t number = 0;
    if (row->kind == EVENT_ENTER)
        number = (uint32_t)take_packed(cursor, WIDTH_32);
    else if (reader->open_calls.count)
        number = POP(reader->open_calls);
    if (!number || number > reader->paths.count || reader->open_calls.count > MAX_CALL_DEPTH)
        damage("a stored call has no call path");
    if (row->kind == EVENT_ENTER)
        *APPEND(reader->open_calls) = number;
    row->field[CALL_REGION] = reader->paths.items[number - 1].region;
    row->field[CALL_CONTEXT] = reader->paths.items[number - 1].context;
    row->path = number;
}

static void take_record(ScriptReader *reader, Cursor *cursor, Event *row)
{
    const char *layout = event_layout(row->kind);
    if (!layout || row->kind == EVENT_METRIC || row->kind == EVENT_PROGRAM_BEGIN)
        damage("a stored record has the impossible type %u", row->kind);
    for (int i = 0; layout[i]; i++) {
        uint64_t value = take_packed(cursor, WIDTH_64);
        uint64_t difference = value >> 1 ^ -(value & 1); /* undoes zigzag() */
        if (layout[i] == 'p') {
            value = reader->rank + difference;
        } else if (layout[i] == 'r') {
            reader->request += difference;
            value = reader->request;
        }
        row->field[i] = value;
    }
    row->path = reader->open_calls.count ? LAST(reader->open_calls) : 0;
}

/* Moves past the fields of one entry, and adds those that name call paths to the shape. */
static Hash outline_entry(Hash shape, Cursor *cursor, unsigned kind)
{
    if (kind == EVENT_ENTER)
        return hash_absorb(shape, take_packed(cursor, WIDTH_32));
    if (kind == EVENT_LEAVE)
        return shape;
    if (kind == SCRIPT_PATH) {
        uint64_t parent = take_packed(cursor, WIDTH_32);
        uint64_t region = take_packed(cursor, WIDTH_32);
        skip_packed(cursor); /* the calling context is no part of the shape */
        return hash_absorb(hash_absorb(shape, parent), region);
    }
    const char *layout = event_layout(kind);
    if (!layout)
        damage("a stored record has the impossible type %u", kind);
    for (int i = 0; layout[i]; i++)
        skip_packed(cursor);
    return shape;
}

void outline_script(ScriptOutline *outline, FileSpan span)
{
    Cursor *cursor = &outline->source.cursor;
    Hash shape = {0, 0};
    outline->items = 0;
    span_open(&outline->source, span);
    while (span_has_more(&outline->source, SCRIPT_LONGEST_ITEM)) {
        unsigned kind = take_byte(cursor);
        shape = hash_absorb(shape, kind);
        shape = outline_entry(shape, cursor, kind);
        outline->items += kind != SCRIPT_PATH;
    }
    outline->shape = shape;
}

bool script_next(ScriptReader *reader, Cursor *cursor, bool whole, Event *row)
{
    while (cursor->end - cursor->at >= (whole ? 1 : SCRIPT_LONGEST_ITEM)) {
        memset(row->field, 0, sizeof row->field);
        row->time = 0;
        row->path = 0;
        row->kind = take_byte(cursor);
        row->partner = NO_PARTNER;
        if (row->kind == SCRIPT_PATH) {
            take_path(reader, cursor);
            continue;
        }
        if (row->kind == EVENT_ENTER || row->kind == EVENT_LEAVE)
            take_call(reader, cursor, row);
        else
            take_record(reader, cursor, row);
        return true;
    }
    return false;
}
