/* A location's script: its MPI calls and every record inside them, without times. docs/formats.md has
 * the encoding. Scripts of ranks that behave alike are nearly the same bytes, so they compress well. */
#ifndef SIGCLUST_SCRIPT_H
#define SIGCLUST_SCRIPT_H

#include "fold/calltree.h"
#include "otf2/event.h"
#include "messages/stamps.h"

enum { SCRIPT_PATH = 1, SCRIPT_LONGEST_ITEM = 1 + EVENT_FIELDS * LONGEST_PACKED + 8 };

typedef struct {
    bool enabled;
    Bytes bytes;
    uint32_t rank;
    uint32_t paths;   /* defined so far */
    uint64_t request; /* the last request id */
    Indices undefined;
    Stamps stamps;
} Script;

void script_begin(Script *script, uint32_t rank);
void script_define_path(Script *script, CallTree *tree, const Tables *tables, uint32_t node, uint32_t context);
void script_free(Script *script);

ALWAYS_INLINE uint8_t *script_room(Script *script)
{
    RESERVE(script->bytes, script->bytes.count + SCRIPT_LONGEST_ITEM);
    return script->bytes.items + script->bytes.count;
}

ALWAYS_INLINE void script_commit(Script *script, const uint8_t *end)
{
    script->bytes.count = (size_t)(end - script->bytes.items);
}

/* Small differences of either sign become small numbers. */
ALWAYS_INLINE uint64_t zigzag(uint64_t difference)
{
    return difference << 1 ^ (uint64_t)((int64_t)difference >> 63);
}

/* `context` is the calling context that entered the call, or NONE. */
ALWAYS_INLINE void script_enter(Script *script, CallTree *tree, const Tables *tables, uint32_t node, uint32_t context,
                                uint64_t now)
{
    stamp_item(&script->stamps, now);
    if (!script->enabled)
        return;
    if (UNLIKELY(!tree->nodes.items[node].script_id))
        script_define_path(script, tree, tables, node, context);
    uint8_t *at = script_room(script);
    *at = EVENT_ENTER;
    script_commit(script, put_counted(at + 1, tree->nodes.items[node].script_id, false));
}

ALWAYS_INLINE void script_leave(Script *script, uint64_t now)
{
    stamp_item(&script->stamps, now);
    if (script->enabled)
        *APPEND(script->bytes) = EVENT_LEAVE;
}

/* With a literal `layout` the loop unrolls into straight code. */
ALWAYS_INLINE uint8_t *script_put_fields(Script *script, uint8_t *at, const char *layout, const uint64_t *field)
{
#pragma GCC unroll 6
    for (int i = 0; i < EVENT_FIELDS; i++) {
        if (!layout[i])
            break;
        uint64_t value = field[i];
        if (layout[i] == 'p') {
            value = zigzag(value - script->rank);
        } else if (layout[i] == 'r') {
            value = zigzag(value - script->request);
            script->request = field[i];
        }
        at = put_counted(at, value, false);
    }
    return at;
}

ALWAYS_INLINE void script_record(Script *script, uint32_t kind, const char *layout, const uint64_t *field, uint64_t now)
{
    stamp_item(&script->stamps, now);
    if (!script->enabled)
        return;
    uint8_t *at = script_room(script);
    *at = (uint8_t)kind;
    script_commit(script, script_put_fields(script, at + 1, layout, field));
}

/* Reads scripts back. Rows have no time; ENTER has the fields region, context and the path's number. */
typedef struct {
    uint32_t parent, region, context; /* parent 0 is none; the others are global ids */
} ScriptPath;

typedef struct {
    uint32_t rank;
    uint64_t request;
    ARRAY(ScriptPath) paths; /* path n is item n - 1 */
    Indices open_calls;
} ScriptReader;

void script_reader_begin(ScriptReader *reader, uint32_t rank);
/* False at the end of the cursor. Unless `whole`, also where fewer than SCRIPT_LONGEST_ITEM bytes are left. */
bool script_next(ScriptReader *reader, Cursor *cursor, bool whole, Event *row);

typedef struct {
    SpanReader source;
    uint64_t items;
    Hash shape; /* of its call paths and kinds of record, in order */
} ScriptOutline;

/* Quicker than reading it, since no field is decoded. */
void outline_script(ScriptOutline *outline, FileSpan span);
void script_reader_free(ScriptReader *reader);

#endif
