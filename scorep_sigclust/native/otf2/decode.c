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
    reader->events = 0;
    reader->time = 0;
    reader->list_left = 0;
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
            *field++ = take_full(record, WIDTH_64);
        else
            *field++ = take_packed(record, field_width(*layout));
    }
}

/* Replaces a row's local ids by global ones, and corrects the times among its fields. */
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

static void take_attribute(Reader *reader, Event *row)
{
    uint64_t id = take_packed(&reader->list, WIDTH_32);
    unsigned type = take_byte(&reader->list);
    uint64_t value = take_value(&reader->list, type);
    if (type >= TYPE_FIRST_REFERENCE && type <= TYPE_LAST_REFERENCE)
        value = global_id(&reader->local, (int)type - TYPE_FIRST_REFERENCE, value);
    row->field[ATTRIBUTE_ID] = global_id(&reader->local, MAPPING_ATTRIBUTE, id);
    row->field[ATTRIBUTE_TYPE] = type;
    row->field[ATTRIBUTE_VALUE] = value;
}

/* Gives the next row of the record that begin_list() has started. */
static void take_list_item(Reader *reader, Event *row)
{
    Cursor *list = &reader->list;
    *row = reader->listed;
    reader->list_left--;
    if (row->kind == EVENT_METRIC) {
        row->field[METRIC_TYPE] = take_byte(list);
        row->field[METRIC_VALUE] = take_packed(list, WIDTH_64);
        reader->listed.field[METRIC_INDEX]++;
    } else if (row->kind == EVENT_ATTRIBUTE) {
        take_attribute(reader, row);
    } else if (reader->list_left) { /* a program's arguments come first, then its ProgramBegin */
        uint64_t argument = take_packed(list, WIDTH_32);
        argument = global_id(&reader->local, MAPPING_STRING, argument);
        *row = (Event){.time = row->time, .field = {argument}, .kind = EVENT_ARGUMENT, .partner = NO_PARTNER};
    }
}

/* Starts a record that gives several rows. The list is checked first, so that a damaged record gives no row at all
 * and --salvage does not copy it. */
static void begin_list(Reader *reader, const Event *row, Cursor list, uint64_t rows)
{
    Cursor ahead = list;
    uint64_t items = row->kind == EVENT_PROGRAM_BEGIN ? rows - 1 : rows;
    for (uint64_t i = 0; i < items; i++) {
        if (row->kind == EVENT_METRIC)
            take_byte(&ahead);
        take_packed(&ahead, row->kind == EVENT_METRIC ? WIDTH_64 : WIDTH_32);
        if (row->kind == EVENT_ATTRIBUTE) {
            unsigned type = take_byte(&ahead);
            take_value(&ahead, type);
        }
    }
    reader->listed = *row;
    reader->list = list;
    reader->list_left = rows;
}

static void take_timestamp(Reader *reader)
{
    uint64_t raw = take_full(&reader->file.cursor, WIDTH_64);
    uint64_t time = local_time(&reader->local, raw);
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

    *row = (Event){.time = reader->time, .kind = type, .partner = NO_PARTNER};
    Cursor payload;
    Cursor *record = cursor;
    if (!has_no_length(type)) {
        payload = take_payload(cursor);
        record = &payload;
    }
    if (type == EVENT_ATTRIBUTE) {
        uint64_t count = take_packed(record, WIDTH_32);
        begin_list(reader, row, *record, count);
        return false;
    }
    const char *layout = event_layout(type);
    if (layout) {
        take_fields(record, layout, row->field);
        make_global(reader, layout, row);
    }
    reader->events++;
    if (type == EVENT_METRIC && row->field[LIST_LENGTH]) {
        row->field[METRIC_COUNT] = row->field[LIST_LENGTH];
        row->field[METRIC_INDEX] = 0;
        begin_list(reader, row, *record, row->field[METRIC_COUNT]);
        return false;
    }
    if (type == EVENT_PROGRAM_BEGIN) {
        begin_list(reader, row, *record, row->field[LIST_LENGTH] + 1);
        return false;
    }
    return true;
}

/* Reads the commonest pair of records quickly: a timestamp, and an Enter or Leave. Returns false, and changes
 * nothing, if they have to go through reader_step(). */
ALWAYS_INLINE bool take_timed_call(Reader *reader, Event *row)
{
    Cursor *cursor = &reader->file.cursor;
    const uint8_t *at = cursor->at;
    if (cursor->end - at < PAIR_REGION + WIDTH_64)
        return false;
    if (at[0] != RECORD_TIMESTAMP || !is_enter_or_leave(at[PAIR_TYPE]) || at[PAIR_COUNT] > WIDTH_32)
        return false;
    if (cursor->big_endian || reader->list_left || reader->events == reader->limit)
        return false;
    uint64_t raw, region;
    memcpy(&raw, at + 1, sizeof raw);
    memcpy(&region, at + PAIR_REGION, sizeof region);
    uint64_t time = clock_correct(&reader->local.segment, raw);
    if (raw > reader->local.segment.end || time < reader->time)
        return false;
    memset(row->field, 0, sizeof row->field);
    row->field[0] = global_id(&reader->local, MAPPING_REGION, region & LOW_BYTES[at[PAIR_COUNT]]);
    row->time = time;
    reader->time = time;
    row->kind = at[PAIR_TYPE];
    row->path = 0;
    row->partner = NO_PARTNER;
    reader->timed = true;
    reader->events++;
    cursor->at += PAIR_REGION + at[PAIR_COUNT];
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
    enum { EMPTY_CHUNK_SIZE = CHUNK_HEADER_SIZE + END_MARK_SIZE };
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
