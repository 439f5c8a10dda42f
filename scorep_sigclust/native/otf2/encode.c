#include "otf2/encode.h"

#include <stdlib.h>

enum { END_MARK_SIZE = 2 };

static void begin_chunk(Writer *writer)
{
    writer->chunk.count = CHUNK_HEADER_SIZE;
    writer->first_event = writer->events + 1;
    writer->timed = false;
}

void writer_init(Writer *writer, uint64_t chunk_size)
{
    if (chunk_size < SMALLEST_CHUNK || chunk_size > LARGEST_CHUNK)
        fail(FAILURE_LIMIT, "the chunk size is outside the limits");
    writer->chunk_size = chunk_size;
    if (!(writer->chunk.items = malloc(chunk_size + LONGEST_PACKED)))
        fail(FAILURE_MEMORY, "out of memory");
    writer->chunk.capacity = chunk_size + LONGEST_PACKED;
    begin_chunk(writer);
}

static void end_chunk(Writer *writer)
{
    uint8_t *header = writer->chunk.items;
    header[0] = RECORD_CHUNK_HEADER;
    header[1] = writer->big_endian ? BIG_ENDIAN_MARK : LITTLE_ENDIAN_MARK;
    put_full(header + 2, writer->first_event, 8, writer->big_endian);
    put_full(header + 10, writer->events, 8, writer->big_endian);
    append_bytes(&writer->finished, header, writer->chunk.count);
    begin_chunk(writer);
}

size_t writer_room(const Writer *writer)
{
    return writer->chunk_size - END_MARK_SIZE - writer->chunk.count;
}

void writer_make_room(Writer *writer, size_t size)
{
    if (size + TIMESTAMP_SIZE <= writer_room(writer))
        return;
    if (size + TIMESTAMP_SIZE + CHUNK_HEADER_SIZE + END_MARK_SIZE > writer->chunk_size)
        fail(FAILURE_LIMIT, "an event of %zu bytes does not fit in a chunk", size);
    memset(writer->chunk.items + writer->chunk.count, RECORD_PADDING, writer->chunk_size - writer->chunk.count);
    writer->chunk.count = writer->chunk_size;
    end_chunk(writer);
}

void writer_put_time(Writer *writer, uint64_t time)
{
    if (writer->timed && time == writer->time)
        return;
    uint8_t *at = writer->chunk.items + writer->chunk.count;
    *at = RECORD_TIMESTAMP;
    put_full(at + 1, time, 8, writer->big_endian);
    writer->chunk.count += TIMESTAMP_SIZE;
    writer->time = time;
    writer->timed = true;
}

void writer_finish(Writer *writer)
{
    append_bytes(&writer->chunk, (uint8_t[]){RECORD_END_OF_FILE, RECORD_END_OF_BUFFER}, END_MARK_SIZE);
    end_chunk(writer);
}

static void put_record(Bytes *output, unsigned type, const uint8_t *payload, size_t size, bool big_endian)
{
    put_record_head(output, type, size, big_endian);
    if (size)
        append_bytes(output, payload, size);
}

/* `width` as from value_width(): negative for a packed number. */
static void put_number(const Writer *writer, Bytes *output, uint64_t value, int width, bool is_signed)
{
    RESERVE(*output, output->count + LONGEST_PACKED);
    uint8_t *at = output->items + output->count;
    if (width == -4)
        value = (uint32_t)value;
    if (width > 0)
        at = put_full(at, value, (unsigned)width, writer->big_endian);
    else if (is_signed)
        at = put_counted(at, value, writer->big_endian);
    else
        at = put_packed(at, value, (unsigned)-width, writer->big_endian);
    output->count = (size_t)(at - output->items);
}

static void put_attribute_list(Writer *writer)
{
    writer->payload.count = 0;
    put_number(writer, &writer->payload, writer->attribute_count, -4, false);
    append_bytes(&writer->payload, writer->attributes.items, writer->attributes.count);
    put_record(&writer->records, EVENT_ATTRIBUTE, writer->payload.items, writer->payload.count, writer->big_endian);
    writer->attributes.count = writer->attribute_count = 0;
}

static void put_event(Writer *writer, const Event *row, const char *layout)
{
    Bytes *payload = &writer->payload;
    writer->records.count = 0;
    if (writer->attribute_count)
        put_attribute_list(writer);

    bool has_items = row->kind == EVENT_METRIC || row->kind == EVENT_PROGRAM_BEGIN;
    payload->count = 0;
    for (int i = 0; layout[i]; i++) {
        int width = layout[i] == 'b' ? 1 : layout[i] == 't' ? 8 : -(int)field_width(layout[i]);
        put_number(writer, payload, has_items && i == 1 ? writer->item_count : row->field[i], width, layout[i] == 'z');
    }
    if (has_items && writer->item_count)
        append_bytes(payload, writer->items.items, writer->items.count);
    writer->items.count = writer->item_count = 0;
    if (has_no_length(row->kind)) {
        *APPEND(writer->records) = (uint8_t)row->kind;
        append_bytes(&writer->records, payload->items, payload->count);
    } else {
        put_record(&writer->records, row->kind, payload->items, payload->count, writer->big_endian);
    }

    writer_make_room(writer, writer->records.count);
    writer_put_time(writer, row->time);
    append_bytes(&writer->chunk, writer->records.items, writer->records.count);
    writer->events++;
}

void writer_put_row(Writer *writer, const Event *row)
{
    const uint64_t *field = row->field;
    if (row->kind == EVENT_ATTRIBUTE) {
        unsigned type = (uint8_t)field[1];
        put_number(writer, &writer->attributes, field[0], -4, false);
        put_number(writer, &writer->attributes, type, 1, false);
        put_number(writer, &writer->attributes, field[2], value_width(type), type == TYPE_INT32 || type == TYPE_INT64);
        writer->attribute_count++;
        return;
    }
    if (row->kind == EVENT_ARGUMENT) {
        put_number(writer, &writer->items, field[0], -4, false);
        writer->item_count++;
        return;
    }
    if (row->kind == EVENT_METRIC && field[2]) {
        put_number(writer, &writer->items, field[3], 1, false);
        put_number(writer, &writer->items, field[4], -8, false);
        if (++writer->item_count < field[2])
            return;
    }
    const char *layout = event_layout(row->kind);
    if (!layout)
        damage("an event of the unknown type %u cannot be written", row->kind);
    if (row->time < writer->time)
        damage("time would run backwards after event %llu", (unsigned long long)writer->events);
    put_event(writer, row, layout);
}

void writer_put_at(Writer *writer, const Event *row, uint64_t time)
{
    enum { LONGEST_USUAL = TIMESTAMP_SIZE + 2 + EVENT_FIELDS * LONGEST_PACKED };
    if (row->kind < EVENT_ENTER || row->kind > EVENT_COLLECTIVE_END || writer->attribute_count || writer->item_count
        || writer->big_endian || time < writer->time || writer_room(writer) < LONGEST_USUAL) {
        Event timed = *row;
        timed.time = time;
        writer_put_row(writer, &timed);
        return;
    }
    writer_put_time(writer, time);
    uint8_t *record = writer->chunk.items + writer->chunk.count, *at = record + 1;
    *record = (uint8_t)row->kind;
    if (has_no_length(row->kind)) {
        bool is_call = row->kind <= EVENT_LEAVE;
        at = put_packed(at, is_call ? (uint32_t)row->field[0] : row->field[0], is_call ? 4 : 8, false);
    } else {
        const uint64_t *field = row->field;
        at++;
        for (const char *letter = event_layout(row->kind); *letter; letter++, field++) {
            unsigned width = field_width(*letter);
            at = *letter == 'b' ? put_full(at, *field, 1, false) : put_packed(at, *field & LOW_BYTES[width], width, false);
        }
        record[1] = (uint8_t)(at - record - 2);
    }
    writer->chunk.count = (size_t)(at - writer->chunk.items);
    writer->events++;
}

void writer_free(Writer *writer)
{
    Bytes *buffers[] = {
        &writer->finished, &writer->chunk, &writer->attributes, &writer->items, &writer->payload, &writer->records,
    };
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++)
        free(buffers[i]->items);
}
