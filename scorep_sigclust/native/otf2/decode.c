#include "otf2/decode.h"

#include <inttypes.h>

void reader_load_definitions(Reader *reader, const char *path, uint64_t chunk_size)
{
    local_reset(&reader->local);
    if (path) {
        chunks_open(&reader->file, path, chunk_size);
        local_read(&reader->local, &reader->file);
    }
}

void reader_open(Reader *reader, const char *path, uint64_t chunk_size, uint64_t limit)
{
    reader->events = reader->time = reader->list_left = 0;
    reader->limit = limit;
    chunks_open(&reader->file, path, chunk_size);
}

bool reader_next_chunk(Reader *reader)
{
    ChunkFile *file = &reader->file;
    bool stopped = reader->events == reader->limit || !file->open;
    bool cut = !file->finished && file->offset == file->file_size; /* which loading will report */
    if (!stopped && !cut && file->offset && reader->events != file->last_event)
        damage("a chunk ends after event %" PRIu64 ", but its header says %" PRIu64, reader->events, file->last_event);
    if (stopped || file->finished) {
        chunks_close(file);
        return false;
    }
    chunks_load_next(file);
    if (file->first_event != reader->events + 1)
        damage("a chunk begins with event %" PRIu64 ", not %" PRIu64, file->first_event, reader->events + 1);
    reader->timed = false;
    return true;
}

void take_fields(Cursor *record, const char *layout, uint64_t field[EVENT_FIELDS])
{
    for (; *layout; layout++) {
        if (*layout == 'b')
            *field++ = take_byte(record);
        else if (*layout == 't')
            *field++ = take_full(record, 8);
        else
            *field++ = take_packed(record, field_width(*layout));
    }
}

static void make_global(Reader *reader, const char *layout, Event *row)
{
    for (int i = 0; layout[i]; i++) {
        int mapping = field_mapping(layout[i]);
        if (mapping >= 0)
            row->field[i] = global_id(&reader->local, mapping, row->field[i]);
        else if (layout[i] == 't')
            row->field[i] = local_time(&reader->local, row->field[i]);
    }
}

static void take_list_item(Reader *reader, Event *row)
{
    Cursor *list = &reader->list;
    *row = reader->listed;
    reader->list_left--;
    if (row->kind == EVENT_METRIC) {
        row->field[3] = take_byte(list);
        row->field[4] = take_packed(list, 8);
        reader->listed.field[1]++;
    } else if (row->kind == EVENT_ATTRIBUTE) {
        row->field[0] = global_id(&reader->local, MAPPING_ATTRIBUTE, take_packed(list, 4));
        unsigned type = (unsigned)(row->field[1] = take_byte(list));
        row->field[2] = take_value(list, type);
        if (type >= TYPE_FIRST_REFERENCE && type <= TYPE_LAST_REFERENCE)
            row->field[2] = global_id(&reader->local, (int)type - TYPE_FIRST_REFERENCE, row->field[2]);
    } else if (reader->list_left) { /* a program's arguments come first, then its ProgramBegin */
        *row = (Event){row->time, {global_id(&reader->local, MAPPING_STRING, take_packed(list, 4))},
                       EVENT_ARGUMENT, 0, -1};
    }
}

/* The list is walked first, so that a damaged record gives no row and --salvage does not copy it. */
static bool begin_list(Reader *reader, const Event *row, Cursor list, uint64_t rows)
{
    Cursor ahead = list;
    for (uint64_t left = rows - (row->kind == EVENT_PROGRAM_BEGIN); left; left--) {
        if (row->kind == EVENT_METRIC)
            take_byte(&ahead);
        take_packed(&ahead, row->kind == EVENT_METRIC ? 8 : 4);
        if (row->kind == EVENT_ATTRIBUTE)
            take_value(&ahead, take_byte(&ahead));
    }
    reader->listed = *row;
    reader->list = list;
    reader->list_left = rows;
    return false;
}

static void take_timestamp(Reader *reader)
{
    uint64_t time = local_time(&reader->local, take_full(&reader->file.cursor, 8));
    if (time < reader->time)
        damage("time runs backwards by %" PRIu64 " ticks after event %" PRIu64, reader->time - time, reader->events);
    reader->time = time;
    reader->timed = true;
}

bool reader_step(Reader *reader, Event *row)
{
    if (reader->list_left) {
        take_list_item(reader, row);
        return true;
    }
    Cursor *cursor = &reader->file.cursor;
    unsigned type = take_byte(cursor);
    if (chunks_frame(&reader->file, type))
        return false;
    if (type == RECORD_TIMESTAMP) {
        take_timestamp(reader);
        return false;
    }
    if (!reader->timed || type == EVENT_ARGUMENT)
        damage("event %" PRIu64 " has no timestamp or an impossible type", reader->events + 1);

    *row = (Event){.time = reader->time, .kind = type, .partner = -1};
    Cursor payload;
    Cursor *record = has_no_length(type) ? cursor : (payload = take_payload(cursor), &payload);
    if (type == EVENT_ATTRIBUTE) {
        uint64_t count = take_packed(record, 4);
        return begin_list(reader, row, *record, count);
    }
    const char *layout = event_layout(type);
    if (layout) {
        take_fields(record, layout, row->field);
        make_global(reader, layout, row);
    }
    reader->events++;
    if (type == EVENT_METRIC && row->field[1]) {
        row->field[2] = row->field[1];
        row->field[1] = 0;
        return begin_list(reader, row, *record, row->field[2]);
    }
    if (type == EVENT_PROGRAM_BEGIN)
        return begin_list(reader, row, *record, row->field[1] + 1);
    return true;
}

/* The commonest pair of records: a timestamp, and an Enter or Leave. False leaves them to reader_step(). */
ALWAYS_INLINE bool take_timed_call(Reader *reader, Event *row)
{
    enum { TYPE = 9, COUNT, REGION, LONGEST = REGION + 8 };
    Cursor *cursor = &reader->file.cursor;
    const uint8_t *at = cursor->at;
    if (cursor->end - at < LONGEST || at[0] != RECORD_TIMESTAMP || (at[TYPE] | 1) != EVENT_LEAVE || at[COUNT] > 4
        || cursor->big_endian || reader->list_left || reader->events == reader->limit)
        return false;
    uint64_t raw, region;
    memcpy(&raw, at + 1, sizeof raw);
    memcpy(&region, at + REGION, sizeof region);
    uint64_t time = clock_correct(&reader->local.segment, raw);
    if (raw > reader->local.segment.end || time < reader->time)
        return false;
    memset(row->field, 0, sizeof row->field);
    row->field[0] = global_id(&reader->local, MAPPING_REGION, region & LOW_BYTES[at[COUNT]]);
    row->time = reader->time = time;
    row->kind = at[TYPE];
    row->path = 0;
    row->partner = -1;
    reader->timed = true;
    reader->events++;
    cursor->at += REGION + at[COUNT];
    return true;
}

bool reader_next(Reader *reader, Event *row)
{
    if (take_timed_call(reader, row))
        return true;
    for (;;) {
        while (reader_chunk_done(reader))
            if (!reader_next_chunk(reader))
                return false;
        if (reader_step(reader, row))
            return true;
    }
}

void reader_skip_to_last(Reader *reader, uint64_t chunks)
{
    enum { EMPTY_CHUNK_SIZE = CHUNK_HEADER_SIZE + 2 };
    ChunkFile *file = &reader->file;
    if (file->file_size <= EMPTY_CHUNK_SIZE)
        return;
    uint64_t count = (file->file_size - EMPTY_CHUNK_SIZE - 1) / file->chunk_size + 1;
    if (chunks >= count)
        return;
    file->offset = (count - chunks) * file->chunk_size;
    chunks_load_next(file);
    reader->events = file->first_event - 1;
}

void reader_free(Reader *reader)
{
    chunks_free(&reader->file);
    local_free(&reader->local);
}
