/* Reads and writes numbers as OTF2 stores them.
 *
 * A number has either its full width, or is packed: a count byte, and then that many of its low bytes. A file may
 * have either byte order. The take_... functions check the end of their cursor, and report damage. The put_...
 * functions check nothing. */
#ifndef SIGCLUST_NUMBERS_H
#define SIGCLUST_NUMBERS_H

#include "base/base.h"

enum {
    WIDTH_32 = 4, /* the bytes of a 32-bit number */
    WIDTH_64 = 8,
    PACKED_UNDEFINED = 255, /* as a count byte: the number has all its bits set, and no bytes follow */
    LONG_LENGTH = 255,      /* as a record's length: the true length follows in full width */
    LONGEST_PACKED = 1 + WIDTH_64,
};

/* LOW_BYTES[n] masks the n low bytes. There are 16, so that the fast loop can look up a count before it checks it. */
enum { LOW_BYTES_COUNT = 16 };
static const uint64_t LOW_BYTES[LOW_BYTES_COUNT] = {
    0, 0xff, 0xffff, 0xffffff, 0xffffffff, 0xffffffffff, 0xffffffffffff, 0xffffffffffffff, UINT64_MAX,
};

/* The bytes that are still to be read. */
typedef struct {
    const uint8_t *at, *end;
    bool big_endian;
} Cursor;

/* Moves past `size` bytes, and returns where they begin. */
static inline const uint8_t *take_bytes(Cursor *cursor, uint64_t size)
{
    if (size > (uint64_t)(cursor->end - cursor->at))
        damage("a record is cut short or has a wrong length");
    cursor->at += size;
    return cursor->at - size;
}

static inline uint8_t take_byte(Cursor *cursor)
{
    return *take_bytes(cursor, 1);
}

static inline uint64_t take_full(Cursor *cursor, unsigned width)
{
    const uint8_t *bytes = take_bytes(cursor, width);
    uint64_t value = 0;
    if (LIKELY(!cursor->big_endian && cursor->end - bytes >= WIDTH_64)) {
        memcpy(&value, bytes, sizeof value);
        return value & LOW_BYTES[width];
    }
    for (unsigned i = 0; i < width; i++) {
        unsigned place = cursor->big_endian ? width - 1 - i : i;
        value |= (uint64_t)bytes[i] << 8 * place;
    }
    return value;
}

static inline uint64_t take_packed(Cursor *cursor, unsigned width)
{
    unsigned count = take_byte(cursor);
    if (count == PACKED_UNDEFINED)
        return width == WIDTH_32 ? UINT32_MAX : UINT64_MAX;
    if (count > width)
        damage("a number claims %u bytes where %u fit", count, width);
    return take_full(cursor, count);
}

/* Moves past a packed number without reading it. */
ALWAYS_INLINE void skip_packed(Cursor *cursor)
{
    unsigned count = take_byte(cursor);
    take_bytes(cursor, count == PACKED_UNDEFINED ? 0 : count);
}

/* Takes a record's length, and returns a cursor over the payload that follows. */
static inline Cursor take_payload(Cursor *cursor)
{
    uint64_t length = take_byte(cursor);
    if (length == LONG_LENGTH)
        length = take_full(cursor, WIDTH_64);
    const uint8_t *start = take_bytes(cursor, length);
    return (Cursor){start, cursor->at, cursor->big_endian};
}

enum {
    TYPE_UINT8 = 1, TYPE_UINT16, TYPE_UINT32, TYPE_UINT64, TYPE_INT8, TYPE_INT16, TYPE_INT32, TYPE_INT64,
    TYPE_FLOAT, TYPE_DOUBLE, TYPE_FIRST_REFERENCE, TYPE_LOCATION = 13, TYPE_LAST_REFERENCE = 25,
};

/* A width says how many bytes a number can have. It is negative if the number is packed. */
enum { PACKED_32 = -WIDTH_32, PACKED_64 = -WIDTH_64 };

/* Returns the width of a value of this type. */
static inline int value_width(unsigned type)
{
    static const int8_t widths[] = {
        [0] = PACKED_64,
        [TYPE_UINT8] = 1, [TYPE_UINT16] = 2, [TYPE_UINT32] = PACKED_32, [TYPE_UINT64] = PACKED_64,
        [TYPE_INT8] = 1, [TYPE_INT16] = 2, [TYPE_INT32] = PACKED_32, [TYPE_INT64] = PACKED_64,
        [TYPE_FLOAT] = WIDTH_32, [TYPE_DOUBLE] = WIDTH_64,
        [TYPE_FIRST_REFERENCE ... TYPE_LOCATION - 1] = PACKED_32, [TYPE_LOCATION] = PACKED_64,
    };
    if (type <= TYPE_LOCATION)
        return widths[type];
    return type <= TYPE_LAST_REFERENCE ? PACKED_32 : PACKED_64;
}

static inline uint64_t take_value(Cursor *cursor, unsigned type)
{
    int width = value_width(type);
    return width < 0 ? take_packed(cursor, (unsigned)-width) : take_full(cursor, (unsigned)width);
}

/* The writers need LONGEST_PACKED bytes of room, whatever they use, and return the new end. */

ALWAYS_INLINE uint8_t *put_full(uint8_t *at, uint64_t value, unsigned width, bool big_endian)
{
    if (big_endian && width)
        value = __builtin_bswap64(value) >> (64 - 8 * width);
    memcpy(at, &value, sizeof value);
    return at + width;
}

/* Packs a number without the short form for "undefined", which signed numbers do not have. */
ALWAYS_INLINE uint8_t *put_counted(uint8_t *at, uint64_t value, bool big_endian)
{
    unsigned bits = (unsigned)(64 - __builtin_clzll(value | 1));
    unsigned count = (bits + 7) / 8 - !value; /* zero has no bytes */
    *at = (uint8_t)count;
    return put_full(at + 1, value, count, big_endian);
}

ALWAYS_INLINE uint8_t *put_packed(uint8_t *at, uint64_t value, unsigned width, bool big_endian)
{
    if (value != (width == WIDTH_32 ? UINT32_MAX : UINT64_MAX))
        return put_counted(at, value, big_endian);
    *at = PACKED_UNDEFINED;
    return at + 1;
}

#endif
