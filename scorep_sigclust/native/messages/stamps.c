#include "messages/stamps.h"

#include <stdlib.h>

enum { STAMP_NEXT_CELL, STAMP_LATER_CELL, STAMP_ATTRIBUTE, STAMP_KIND_BITS = 2 };
enum { LONGEST_VARINT = 10, LONGEST_STAMP = 4 * LONGEST_VARINT, MAX_ATTRIBUTES = 1 << 20 };

/* A varint has seven bits of its number in each byte, lowest first. The eighth bit says that more bytes follow. */
enum { VARINT_BITS = 7, VARINT_MORE = 1 << VARINT_BITS };

static void put_varint(Bytes *bytes, uint64_t value)
{
    for (; value >= VARINT_MORE; value >>= VARINT_BITS)
        *APPEND(*bytes) = (uint8_t)(value | VARINT_MORE);
    *APPEND(*bytes) = (uint8_t)value;
}

static uint64_t take_varint(Cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += VARINT_BITS) {
        uint8_t byte = take_byte(cursor);
        value |= (uint64_t)(byte % VARINT_MORE) << shift;
        if (byte < VARINT_MORE)
            return value;
    }
    damage("a stored number is too long");
}

void stamps_begin(Stamps *stamps)
{
    stamps->items = 0;
    stamps->cell = 0;
    stamps->stamped = 0;
    stamps->attributes.count = 0;
    stamps->edge = stamps->step ? 0 : UINT64_MAX;
}

/* Writes a stamp's kind, and how many items it lies after the last stamp. */
static void begin_stamp(Stamps *stamps, uint64_t item, unsigned kind)
{
    put_varint(&stamps->bytes, (item - stamps->stamped) << STAMP_KIND_BITS | kind);
    stamps->stamped = item;
}

void stamp_time(Stamps *stamps, uint64_t now)
{
    if (!stamps->step)
        return;
    uint64_t cell = now / stamps->step;
    uint64_t distance = cell - stamps->cell;
    if (!distance && stamps->items) /* the last cell has no edge */
        return;
    begin_stamp(stamps, stamps->items, distance == 1 ? STAMP_NEXT_CELL : STAMP_LATER_CELL);
    if (distance != 1)
        put_varint(&stamps->bytes, distance);
    stamps->cell = cell;
    if (__builtin_add_overflow(cell * stamps->step, stamps->step, &stamps->edge))
        stamps->edge = UINT64_MAX;
}

void stamps_hold_attribute(Stamps *stamps, const Event *row)
{
    if (stamps->attributes.count == MAX_ATTRIBUTES)
        fail(FAILURE_LIMIT, "an event has more than the limit of %d attributes", MAX_ATTRIBUTES);
    if (stamps->step)
        *APPEND(stamps->attributes) = *row;
}

void stamp_attributes(Stamps *stamps)
{
    for (size_t i = 0; i < stamps->attributes.count; i++) {
        begin_stamp(stamps, stamps->items - 1, STAMP_ATTRIBUTE);
        for (int field = 0; field < ATTRIBUTE_FIELDS; field++)
            put_varint(&stamps->bytes, stamps->attributes.items[i].field[field]);
    }
}

void stamps_free(Stamps *stamps)
{
    free(stamps->bytes.items);
    free(stamps->attributes.items);
}

void stamp_reader_open(StampReader *reader, FileSpan span, bool of_attributes)
{
    *reader = (StampReader){reader->source, of_attributes, .attribute.kind = EVENT_ATTRIBUTE};
    span_open(&reader->source, span);
    stamp_reader_advance(reader);
}

void stamp_reader_advance(StampReader *reader)
{
    Cursor *cursor = &reader->source.cursor;
    while (span_has_more(&reader->source, LONGEST_STAMP)) {
        uint64_t head = take_varint(cursor);
        uint64_t kind = head & ((1 << STAMP_KIND_BITS) - 1);
        reader->item += head >> STAMP_KIND_BITS;
        if (kind > STAMP_ATTRIBUTE)
            damage("a stamp has an impossible kind");
        if (kind == STAMP_NEXT_CELL) {
            reader->cell++;
        } else if (kind == STAMP_LATER_CELL) {
            reader->cell += take_varint(cursor);
        } else {
            for (int field = 0; field < ATTRIBUTE_FIELDS; field++)
                reader->attribute.field[field] = take_varint(cursor);
        }
        if ((kind == STAMP_ATTRIBUTE) == reader->of_attributes)
            return;
    }
    reader->ended = true;
    reader->item = UINT64_MAX;
}

/* Reads both to their ends and returns true, or stops at the first stamp that differs. */
static bool times_agree(StampReader *exact, StampReader *stored, uint64_t step)
{
    while (!exact->ended || !stored->ended) {
        uint64_t cell = exact->cell / step;
        if (exact->item != stored->item || cell != stored->cell)
            return false;
        /* Only the first item of a cell has a stored stamp. */
        do
            stamp_reader_advance(exact);
        while (!exact->ended && exact->cell - cell * step < step);
        stamp_reader_advance(stored);
    }
    return true;
}

/* Reads both to their ends and returns true, or stops at the first attribute that differs. */
static bool attributes_agree(StampReader *exact, StampReader *stored)
{
    while (!exact->ended || !stored->ended) {
        bool is_same = !memcmp(exact->attribute.field, stored->attribute.field, sizeof exact->attribute.field);
        if (exact->item != stored->item || !is_same)
            return false;
        stamp_reader_advance(exact);
        stamp_reader_advance(stored);
    }
    return true;
}

StampVerdict compare_stamps(StampComparison *comparison, FileSpan exact, FileSpan stored, uint64_t step, uint64_t *item)
{
    stamp_reader_open(&comparison->exact, exact, false);
    stamp_reader_open(&comparison->stored, stored, false);
    if (!times_agree(&comparison->exact, &comparison->stored, step)) {
        *item = earlier_of(comparison->exact.item, comparison->stored.item);
        return TIME_DIFFERS;
    }
    stamp_reader_open(&comparison->exact, exact, true);
    stamp_reader_open(&comparison->stored, stored, true);
    if (!attributes_agree(&comparison->exact, &comparison->stored)) {
        *item = earlier_of(comparison->exact.item, comparison->stored.item);
        return ATTRIBUTE_DIFFERS;
    }
    return STAMPS_AGREE;
}

void stamp_comparison_free(StampComparison *comparison)
{
    free(comparison->exact.source.buffer.items);
    free(comparison->stored.source.buffer.items);
}
