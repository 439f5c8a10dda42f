#include "messages/stamps.h"

#include <stdlib.h>

enum { STAMP_NEXT_CELL, STAMP_LATER_CELL, STAMP_ATTRIBUTE, STAMP_KIND_BITS = 2 };
enum { LONGEST_VARINT = 10, LONGEST_STAMP = 4 * LONGEST_VARINT, MAX_ATTRIBUTES = 1 << 20 };

static void put_varint(Bytes *bytes, uint64_t value)
{
    for (; value > 127; value >>= 7)
        *APPEND(*bytes) = (uint8_t)(value | 128);
    *APPEND(*bytes) = (uint8_t)value;
}

static uint64_t take_varint(Cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = take_byte(cursor);
        value |= (uint64_t)(byte & 127) << shift;
        if (byte < 128)
            return value;
    }
    damage("a stored number is too long");
}

void stamps_begin(Stamps *stamps)
{
    stamps->items = stamps->cell = stamps->stamped = stamps->attributes.count = 0;
    stamps->edge = stamps->step ? 0 : UINT64_MAX;
}

static void begin_stamp(Stamps *stamps, uint64_t item, unsigned kind)
{
    put_varint(&stamps->bytes, (item - stamps->stamped) << STAMP_KIND_BITS | kind);
    stamps->stamped = item;
}

void stamp_time(Stamps *stamps, uint64_t now)
{
    if (!stamps->step)
        return;
    uint64_t cell = now / stamps->step, distance = cell - stamps->cell;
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
        for (int field = 0; field < 3; field++)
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
        uint64_t head = take_varint(cursor), kind = head & ((1 << STAMP_KIND_BITS) - 1);
        reader->item += head >> STAMP_KIND_BITS;
        if (kind > STAMP_ATTRIBUTE)
            damage("a stamp has an impossible kind");
        if (kind != STAMP_ATTRIBUTE)
            reader->cell += kind == STAMP_NEXT_CELL ? 1 : take_varint(cursor);
        for (int field = 0; field < 3 && kind == STAMP_ATTRIBUTE; field++)
            reader->attribute.field[field] = take_varint(cursor);
        if ((kind == STAMP_ATTRIBUTE) == reader->of_attributes)
            return;
    }
    reader->ended = true;
    reader->item = UINT64_MAX;
}

StampVerdict compare_stamps(StampComparison *comparison, FileSpan exact, FileSpan stored, uint64_t step, uint64_t *item)
{
    StampReader *ours = &comparison->exact, *theirs = &comparison->stored;
    for (int of_attributes = 0; of_attributes < 2; of_attributes++) {
        stamp_reader_open(ours, exact, of_attributes);
        stamp_reader_open(theirs, stored, of_attributes);
        while (!ours->ended || !theirs->ended) {
            uint64_t cell = ours->cell / step;
            bool same = of_attributes ? !memcmp(ours->attribute.field, theirs->attribute.field, sizeof ours->attribute.field)
                                      : cell == theirs->cell;
            if (ours->item != theirs->item || !same) {
                *item = ours->item < theirs->item ? ours->item : theirs->item;
                return of_attributes ? ATTRIBUTE_DIFFERS : TIME_DIFFERS;
            }
            do
                stamp_reader_advance(ours);
            while (!of_attributes && !ours->ended && ours->cell - cell * step < step);
            stamp_reader_advance(theirs);
        }
    }
    return STAMPS_AGREE;
}

void stamp_comparison_free(StampComparison *comparison)
{
    free(comparison->exact.source.buffer.items);
    free(comparison->stored.source.buffer.items);
}
