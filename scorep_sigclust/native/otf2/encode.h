/* Builds the bytes of an event file. The caller takes `finished` away and writes it. */
#ifndef SIGCLUST_ENCODE_H
#define SIGCLUST_ENCODE_H

#include "otf2/chunks.h"
#include "otf2/event.h"

enum { TIMESTAMP_SIZE = 9 };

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
/* The bytes that still fit in the chunk. */
size_t writer_room(const Writer *writer);
/* Starts a new chunk unless `size` bytes and a timestamp fit. */
void writer_make_room(Writer *writer, size_t size);
void writer_put_time(Writer *writer, uint64_t time);
void writer_put_row(Writer *writer, const Event *row);
/* The same at another time, and quicker for the usual events. */
void writer_put_at(Writer *writer, const Event *row, uint64_t time);
void writer_finish(Writer *writer);
void writer_free(Writer *writer);

/* Appends a record's type and the length of the payload that will follow. */
ALWAYS_INLINE void put_record_head(Bytes *output, unsigned type, size_t size, bool big_endian)
{
    *APPEND(*output) = (uint8_t)type;
    *APPEND(*output) = (uint8_t)(size < LONG_LENGTH ? size : LONG_LENGTH);
    if (size >= LONG_LENGTH) {
        uint8_t length[8];
        put_full(length, size, 8, big_endian);
        append_bytes(output, length, 8);
    }
}

#endif
