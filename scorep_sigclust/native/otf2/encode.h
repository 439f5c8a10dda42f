/* Builds the bytes of an OTF2 event file from rows. It is the reverse of decode.h.
 *
 * Rows must come in time order, with attributes and arguments before the event that they belong to.
 *
 * The steps:
 * 1. Gather the parts of an event until its last row has come.
 * 2. Append them to the current chunk, after a timestamp if the time is new. If they do not fit, pad the chunk and
 *    begin another.
 * 3. Move each full chunk to `finished`. The caller takes those bytes away and writes them. */
#ifndef SIGCLUST_ENCODE_H
#define SIGCLUST_ENCODE_H

#include "otf2/chunks.h"
#include "otf2/event.h"

typedef struct {
    uint64_t chunk_size;
    bool big_endian;
    Bytes finished; /* whole chunks */
    Bytes chunk;    /* the one being filled, from its header on */
    uint64_t events, first_event;
    uint64_t time;
    bool timed; /* the chunk has a timestamp of `time` */
    /* The parts of the next event. */
    Bytes attributes, items, payload, records;
    uint32_t attribute_count, item_count;
} Writer;

void writer_init(Writer *writer, uint64_t chunk_size);
/* Returns the bytes that still fit in the chunk. */
size_t writer_room(const Writer *writer);
/* Starts a new chunk unless `size` bytes and a timestamp fit. */
void writer_make_room(Writer *writer, size_t size);
/* Writes a timestamp, unless the chunk's last one has this time. */
void writer_put_time(Writer *writer, uint64_t time);
void writer_put_row(Writer *writer, const Event *row);
/* Writes a row at another time than its own. This is quicker than writer_put_row() for the usual events. */
void writer_put_at(Writer *writer, const Event *row, uint64_t time);
/* Writes the end mark, and moves the last chunk to `finished`. */
void writer_finish(Writer *writer);
void writer_free(Writer *writer);

/* Appends a record's type and the length of the payload that will follow. */
ALWAYS_INLINE void put_record_head(Bytes *output, unsigned type, size_t size, bool big_endian)
{
    *APPEND(*output) = (uint8_t)type;
    *APPEND(*output) = (uint8_t)(size < LONG_LENGTH ? size : LONG_LENGTH);
    if (size >= LONG_LENGTH) {
        uint8_t length[WIDTH_64];
        put_full(length, size, WIDTH_64, big_endian);
        append_bytes(output, length, WIDTH_64);
    }
}

#endif
