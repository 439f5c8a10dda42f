/* Writes and reads a location's script: its MPI calls and every record inside them, without times.
 *
 * The script is what the message store keeps of a rank that the reduced trace drops. Each Enter, Leave or record in
 * it is called an item. docs/formats.md has the encoding.
 *
 * We assume that many ranks behave alike, and make their scripts nearly the same bytes, so that they compress well:
 * - A call path is defined where it is first used, and numbered in that order.
 * - A peer is stored as its difference from the location's own rank.
 * - A request id is stored as its difference from the one before. */
#ifndef SIGCLUST_SCRIPT_H
#define SIGCLUST_SCRIPT_H

#include "fold/calltree.h"
#include "otf2/event.h"
#include "messages/stamps.h"

enum { SCRIPT_PATH = 1 }; /* the type of an entry that defines a call path; items have OTF2's record types */
enum { SCRIPT_LONGEST_ITEM = 1 + EVENT_FIELDS * LONGEST_PACKED + WIDTH_64 };

/* A script that is being written. */
typedef struct {
    bool enabled;     /* otherwise the items are only counted */
    Bytes bytes;
    uint32_t rank;
    uint32_t paths;   /* defined so far */
    uint64_t request; /* the last request id */
    Indices undefined; /* scratch: the nodes whose paths are about to be defined */
    Stamps stamps;
} Script;

void script_begin(Script *script, uint32_t rank);
/* Defines the path of a node, and those of its callers that have no number yet. */
void script_define_path(Script *script, CallTree *tree, const Tables *tables, uint32_t node, uint32_t context);
void script_free(Script *script);

/* Returns where to write the next item. script_commit() then takes the item's end. */
ALWAYS_INLINE uint8_t *script_room(Script *script)
{
    RESERVE(script->bytes, script->bytes.count + SCRIPT_LONGEST_ITEM);
    return script->bytes.items + script->bytes.count;
}

ALWAYS_INLINE void script_commit(Script *script, const uint8_t *end)
{
    script->bytes.count = (size_t)(end - script->bytes.items);
}

/* Turns a small difference of either sign into a small number. */
ALWAYS_INLINE uint64_t zigzag(uint64_t difference)
{
    return difference << 1 ^ (uint64_t)((int64_t)difference >> 63);
}

/* Adds the Enter of an MPI call. `context` is the calling context that entered it, or NONE. */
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
    at = put_counted(at + 1, tree->nodes.items[node].script_id, false);
    script_commit(script, at);
}

ALWAYS_INLINE void script_leave(Script *script, uint64_t now)
{
    stamp_item(&script->stamps, now);
    if (script->enabled)
        *APPEND(script->bytes) = EVENT_LEAVE;
}

/* Writes a record's fields, and returns their end. With a literal `layout` the loop unrolls into straight code. */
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
    at = script_put_fields(script, at + 1, layout, field);
    script_commit(script, at);
}

/* Reading. A row has no time, and its `path` is the script's number. An Enter or Leave has these fields. */
enum { CALL_REGION, CALL_CONTEXT };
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
/* Reads the next item. Returns false at the end of the cursor. Unless the cursor has the `whole` rest of the script,
 * it also stops where fewer than SCRIPT_LONGEST_ITEM bytes are left. */
bool script_next(ScriptReader *reader, Cursor *cursor, bool whole, Event *row);

typedef struct {
    SpanReader source;
    uint64_t items;
    Hash shape; /* of its call paths and kinds of record, in order */
} ScriptOutline;

/* Counts a script's items and hashes its shape. This is quicker than reading it, since no field is decoded. */
void outline_script(ScriptOutline *outline, FileSpan span);
void script_reader_free(ScriptReader *reader);

#endif
