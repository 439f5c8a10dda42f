#include "otf2/rewrite.h"

#include <stdlib.h>

/* How much a record can grow: its rank by four bytes, and its length from the short form to the long one. */
enum { MOST_GROWTH = WIDTH_32 + WIDTH_64 };

void renumbering_set_rank(Renumbering *renumbering, uint32_t rank)
{
    if (rank != renumbering->rank)
        map_clear(&renumbering->sides);
    renumbering->rank = rank;
}

void renumbering_free(Renumbering *renumbering)
{
    free(renumbering->kept);
    free(renumbering->places.items);
    map_free(&renumbering->sides);
    map_free(&renumbering->starts);
}

/* Appends the new places of a group's members to `places`, and returns where they begin. Without `members`, the
 * group is the world. */
static uint32_t number_group(Renumbering *renumbering, const uint32_t *members, uint32_t size)
{
    size_t start = renumbering->places.count;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < size; i++) {
        uint32_t rank = members ? members[i] : i;
        bool is_kept = renumbering->kept[rank];
        *APPEND(renumbering->places) = is_kept ? kept : NONE;
        kept += is_kept;
    }
    for (uint32_t i = 0; i < size; i++)
        if (renumbering->places.items[start + i] == NONE)
            renumbering->places.items[start + i] = kept;
    return (uint32_t)start;
}

/* Returns the new number of a peer or root in a communicator. */
static uint64_t new_place(Renumbering *renumbering, uint32_t comm, uint64_t place)
{
    const Tables *tables = renumbering->tables;
    const CommRow *row = &tables->comms.items[comm];
    unsigned side = peer_side(tables, comm, renumbering->rank, &renumbering->sides);
    bool world = row->kind == COMM_WORLD_RANKS;
    uint32_t size = world ? tables->rank_count : row->size[side];
    uint32_t first = world ? NONE : row->first[side];
    if (place >= size) /* "no root" and the like, or a communicator without listed ranks */
        return place;
    uint32_t start = map_get(&renumbering->starts, first, size);
    if (start == NONE) {
        start = number_group(renumbering, world ? NULL : &tables->members.items[first], size);
        map_set(&renumbering->starts, first, size, start);
    }
    return renumbering->places.items[start + place];
}

/* Where a record names a rank, and what it becomes. */
typedef struct {
    const uint8_t *start, *end;
    uint64_t value;
} Patch;

ALWAYS_INLINE bool names_a_rank(unsigned type)
{
    static const bool kinds[UINT8_MAX + 1] = {
        [EVENT_SEND] = true, [EVENT_ISEND] = true, [EVENT_RECV] = true, [EVENT_IRECV] = true,
        [EVENT_COLLECTIVE_END] = true, [EVENT_COLLECTIVE_COMPLETE] = true, [EVENT_PROBE] = true,
        [EVENT_RMA_COLLECTIVE_END] = true, [EVENT_RMA_GROUP_SYNC + 1 ... EVENT_RMA_SYNC] = true,
        [EVENT_RMA_PUT ... EVENT_RMA_ATOMIC] = true,
    };
    return kinds[type];
}

/* Finds the rank that a record names, and its new number. Returns false if the record stays as it is. */
static bool find_patch(const Reader *reader, Renumbering *renumbering, unsigned type, Cursor payload, Patch *patch)
{
    uint32_t comm = NONE;
    *patch = (Patch){0};
    for (const char *letter = event_layout(type); comm == NONE || !patch->start; letter++) {
        const uint8_t *start = payload.at;
        uint64_t value = *letter == 'b' ? take_byte(&payload) : take_packed(&payload, WIDTH_32);
        if (*letter == 'p' || *letter == 'o')
            *patch = (Patch){start, payload.at, value};
        else if (*letter == 'C')
            comm = defined(renumbering->tables, IDS_COMM, global_id(&reader->local, MAPPING_COMM, value));
        else if (*letter == 'W')
            comm = defined(renumbering->tables, IDS_WINDOW, global_id(&reader->local, MAPPING_WINDOW, value));
    }
    uint64_t old = patch->value;
    patch->value = new_place(renumbering, comm, old);
    return patch->value != old;
}

static void put_patched(Writer *writer, unsigned type, Cursor payload, Patch patch)
{
    uint8_t number[LONGEST_PACKED];
    size_t size = (size_t)(put_packed(number, patch.value, WIDTH_32, writer->big_endian) - number);
    size_t before = (size_t)(patch.start - payload.at);
    size_t after = (size_t)(payload.end - patch.end);
    put_record_head(&writer->chunk, type, before + size + after, writer->big_endian);
    if (before)
        append_bytes(&writer->chunk, payload.at, before);
    append_bytes(&writer->chunk, number, size);
    append_bytes(&writer->chunk, patch.end, after);
}

/* Copies the bytes from `*run` to `end`, where the next run then begins. */
ALWAYS_INLINE void copy_run(Writer *writer, const uint8_t **run, const uint8_t *end)
{
    append_bytes(&writer->chunk, *run, (size_t)(end - *run));
    *run = end;
}

/* Returns how many bytes can be copied before the chunk has to be checked again. This may be negative. */
ALWAYS_INLINE ptrdiff_t safe_room(const Writer *writer)
{
    return (ptrdiff_t)writer_room(writer) - MOST_GROWTH;
}

/* Skips the commonest pair of records, a timestamp and an Enter or Leave, as often as it can before `end`. Returns
 * how many pairs that were, and leaves the last timestamp in `*timestamp`. */
ALWAYS_INLINE uint64_t skip_calls(const uint8_t **position, const uint8_t *end, const uint8_t **timestamp,
                                  uint64_t most)
{
    enum { LONGEST_PAIR = PAIR_REGION + WIDTH_32 };
    const uint8_t *at = *position;
    uint64_t count = 0;
    for (; end - at >= LONGEST_PAIR && count < most; count++) {
        if (at[0] != RECORD_TIMESTAMP || !is_enter_or_leave(at[PAIR_TYPE]) || at[PAIR_COUNT] > WIDTH_32)
            break;
        *timestamp = at;
        at += PAIR_REGION + at[PAIR_COUNT];
    }
    *position = at;
    return count;
}

/* Copies the events of the reader's chunk. An event stays in one chunk with its timestamp and attributes. */
static void rewrite_events(Reader *reader, Writer *writer, Renumbering *renumbering)
{
    Cursor cursor = reader->file.cursor;
    const uint8_t *run = cursor.at;   /* the first byte that has not been copied */
    const uint8_t *event = cursor.at; /* where the current event begins, with its timestamp and attributes */
    const uint8_t *timestamp = NULL;  /* the latest */
    uint64_t left = reader->limit - reader->events;
    uint64_t copied = 0;
    uint64_t earlier = writer->events;
    ptrdiff_t room = safe_room(writer);
    while (cursor.at < cursor.end && *cursor.at > RECORD_CHUNK_HEADER && copied < left) {
        const uint8_t *record = cursor.at++;
        unsigned type = *record;
        Cursor payload = {0};
        if (type == RECORD_TIMESTAMP) {
            timestamp = record;
            take_bytes(&cursor, WIDTH_64);
            continue;
        }
        if (has_no_length(type)) {
            skip_packed(&cursor);
        } else {
            payload = take_payload(&cursor);
            if (type == EVENT_ATTRIBUTE)
                continue;
        }
        if (UNLIKELY(cursor.at - run > room)) {
            copy_run(writer, &run, event);
            writer->events = earlier + copied;
            writer_make_room(writer, (size_t)(cursor.at - event) + MOST_GROWTH);
            /* A new chunk must begin with a timestamp. */
            if (writer->chunk.count == CHUNK_HEADER_SIZE && timestamp && *event != RECORD_TIMESTAMP)
                append_bytes(&writer->chunk, timestamp, TIMESTAMP_SIZE);
            room = safe_room(writer);
        }
        Patch patch;
        if (names_a_rank(type) && renumbering && find_patch(reader, renumbering, type, payload, &patch)) {
            copy_run(writer, &run, record);
            put_patched(writer, type, payload, patch);
            run = cursor.at;
            room = safe_room(writer);
        }
        copied++;
        const uint8_t *fitting = cursor.end;
        if (room < cursor.end - run)
            fitting = room > 0 ? run + room : run;
        copied += skip_calls(&cursor.at, fitting, &timestamp, left - copied);
        event = cursor.at;
    }
    copy_run(writer, &run, event);
    writer->events = earlier + copied;
    reader->events += copied;
    reader->file.cursor = cursor;
}

bool rewrite_chunk(Reader *reader, Writer *writer, Renumbering *renumbering)
{
    if (!reader_next_chunk(reader))
        return false;
    if (writer->events && writer->big_endian != reader->file.cursor.big_endian)
        damage("its chunks differ in byte order");
    writer->big_endian = reader->file.cursor.big_endian;
    rewrite_events(reader, writer, renumbering);
    if (!reader_chunk_done(reader))
        chunks_frame(&reader->file, take_byte(&reader->file.cursor));
    return true;
}
