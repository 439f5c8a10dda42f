#include "otf2/encode.h"

#include <stdlib.h>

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
    writer->chunk.items = malloc(chunk_size + LONGEST_PACKED);
    if (!writer->chunk.items)
        fail(FAILURE_MEMORY, "out of memory");
    writer->chunk.capacity = chunk_size + LONGEST_PACKED;
    begin_chunk(writer);
}

static void end_chunk(Writer *writer)
{
    uint8_t *header = writer->chunk.items;
    header[HEADER_TYPE] = RECORD_CHUNK_HEADER;
    header[HEADER_BYTE_ORDER] = writer->big_endian ? BIG_ENDIAN_MARK : LITTLE_ENDIAN_MARK;
    put_full(header + HEADER_FIRST_EVENT, writer->first_event, WIDTH_64, writer->big_endian);
    put_full(header + HEADER_LAST_EVENT, writer->events, WIDTH_64, writer->big_endian);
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
    put_full(at + 1, time, WIDTH_64, writer->big_endian);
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

/* Appends a number. `width` is as from value_width(), so it is negative for a packed number. */
static void put_number(const Writer *writer, Bytes *output, uint64_t value, int width, bool is_signed)
{
    RESERVE(*output, output->count + LONGEST_PACKED);
    uint8_t *at = output->items + output->count;
    if (width == PACKED_32)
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
    put_number(writer, &writer->payload, writer->attribute_count, PACKED_32, false);
    append_bytes(&writer->payload, writer->attributes.items, writer->attributes.count);
    put_record(&writer->records, EVENT_ATTRIBUTE, writer->payload.items, writer->payload.count, writer->big_endian);
    writer->attributes.count = 0;
    writer->attribute_count = 0;
}

/* Returns the width of a field, as put_number() wants it. */
static int stored_width(char letter)
{
    if (letter == 'b')
        return 1;
    if (letter == 't')
        return WIDTH_64;
    return -(int)field_width(letter);
}

/* Writes an event, with the attributes and list items that have been gathered for it. */
static void put_event(Writer *writer, const Event *row, const char *layout)
{
    Bytes *payload = &writer->payload;
    writer->records.count = 0;
    if (writer->attribute_count)
        put_attribute_list(writer);

    bool has_items = row->kind == EVENT_METRIC || row->kind == EVENT_PROGRAM_BEGIN;
    payload->count = 0;
    for (int i = 0; layout[i]; i++) {
        uint64_t value = has_items && i == LIST_LENGTH ? writer->item_count : row->field[i];
        put_number(writer, payload, value, stored_width(layout[i]), layout[i] == 'z');
    }
    if (has_items && writer->item_count)
        append_bytes(payload, writer->items.items, writer->items.count);
    writer->items.count = 0;
    writer->item_count = 0;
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
        unsigned type = (uint8_t)field[ATTRIBUTE_TYPE];
        put_number(writer, &writer->attributes, field[ATTRIBUTE_ID], PACKED_32, false);
        put_number(writer, &writer->attributes, type, 1, false);
        bool is_signed = type == TYPE_INT32 || type == TYPE_INT64;
        put_number(writer, &writer->attributes, field[ATTRIBUTE_VALUE], value_width(type), is_signed);
        writer->attribute_count++;
        return;
    }
    if (row->kind == EVENT_ARGUMENT) {
        put_number(writer, &writer->items, field[0], PACKED_32, false);
        writer->item_count++;
        return;
    }
    if (row->kind == EVENT_METRIC && field[METRIC_COUNT]) {
        put_number(writer, &writer->items, field[METRIC_TYPE], 1, false);
        put_number(writer, &writer->items, field[METRIC_VALUE], PACKED_64, false);
        writer->item_count++;
        if (writer->item_count < field[METRIC_COUNT])
            return;
    }
    const char *layout = event_layout(row->kind);
    if (!layout)
        damage("an event of the unknown type %u cannot be written", row->kind);
    if (row->time < writer->time)
        damage("time would run backwards after event %llu", (unsigned long long)writer->events);
    put_event(writer, row, layout);
}

/* Tells whether a row is a call or an MPI record that can go straight into the chunk. */
ALWAYS_INLINE bool is_usual(const Writer *writer, const Event *row, uint64_t time)
{
    enum { LONGEST_USUAL = TIMESTAMP_SIZE + RECORD_HEAD_SIZE + EVENT_FIELDS * LONGEST_PACKED };
    if (row->kind < EVENT_ENTER || row->kind > EVENT_COLLECTIVE_END)
        return false;
    if (writer->attribute_count || writer->item_count || writer->big_endian)
        return false;
    return time >= writer->time && writer_room(writer) >= LONGEST_USUAL;
}

/* Writes the record of such a row, and returns its end. */
ALWAYS_INLINE uint8_t *put_usual(uint8_t *record, const Event *row)
{
    record[0] = (uint8_t)row->kind;
    if (row->kind <= EVENT_LEAVE)
        return put_packed(record + 1, (uint32_t)row->field[0], WIDTH_32, false);
    if (has_no_length(row->kind))
        return put_packed(record + 1, row->field[0], WIDTH_64, false);
    uint8_t *at = record + RECORD_HEAD_SIZE;
    const char *layout = event_layout(row->kind);
    for (size_t i = 0; layout[i]; i++) {
        unsigned width = field_width(layout[i]);
        if (layout[i] == 'b')
            at = put_full(at, row->field[i], 1, false);
        else
            at = put_packed(at, row->field[i] & LOW_BYTES[width], width, false);
    }
    record[1] = (uint8_t)(at - record - RECORD_HEAD_SIZE);
    return at;
}

void writer_put_at(Writer *writer, const Event *row, uint64_t time)
{
    if (!is_usual(writer, row, time)) {
        Event timed = *row;
        timed.time = time;
        writer_put_row(writer, &timed);
        return;
    }
    writer_put_time(writer, time);
    uint8_t *end = put_usual(writer->chunk.items + writer->chunk.count, row);
    writer->chunk.count = (size_t)(end - writer->chunk.items);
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
