/* Reads an OTF2 event or definition file one chunk at a time. A zeroed ChunkFile is closed.
 *
 * A file is a row of chunks of one size, of which only the last may be shorter. A chunk has a header with its byte
 * order and the numbers of its first and last event, then whole records, then padding. The last chunk ends with an
 * end mark, so a file that was cut short is always noticed. */
#ifndef SIGCLUST_CHUNKS_H
#define SIGCLUST_CHUNKS_H

#include "base/numbers.h"

enum {
    /* Offsets in a chunk's header. */
    HEADER_TYPE = 0, HEADER_BYTE_ORDER = 1, HEADER_FIRST_EVENT = 2, HEADER_LAST_EVENT = 10, CHUNK_HEADER_SIZE = 18,
    LITTLE_ENDIAN_MARK = 0x42, BIG_ENDIAN_MARK = 0x23,
    END_MARK_SIZE = 2,
    TIMESTAMP_SIZE = 1 + WIDTH_64,
    RECORD_HEAD_SIZE = 2, /* a record's type and its short length */
    SMALLEST_CHUNK = 256, LARGEST_CHUNK = 1 << 24,
};

/* Offsets in the commonest pair of records: a timestamp, and then an Enter or Leave with its packed region. */
enum { PAIR_TYPE = TIMESTAMP_SIZE, PAIR_COUNT, PAIR_REGION };

typedef struct {
    bool open;
    int descriptor;
    uint64_t file_size, chunk_size;
    uint64_t offset; /* of the next chunk */
    uint8_t *memory;
    size_t capacity;
    Cursor cursor; /* the unread part of the chunk; empty after padding */
    uint64_t first_event, last_event;
    bool finished; /* the end mark has been read */
} ChunkFile;

void chunks_open(ChunkFile *file, const char *path, uint64_t chunk_size);
/* Loads the next chunk. Fails at the end of the file, because the caller should have met the end mark before. */
void chunks_load_next(ChunkFile *file);
/* Handles padding and the end mark. Returns false if `type`, which was just taken, is that of another record. */
bool chunks_frame(ChunkFile *file, unsigned type);
/* Reads the next record of a definition file. Returns false at the end. */
bool chunks_next_record(ChunkFile *file, unsigned *type, Cursor *payload);
void chunks_close(ChunkFile *file);
void chunks_free(ChunkFile *file);

#endif
