/* Reads an event or definition file one chunk at a time. A zeroed ChunkFile is closed. */
#ifndef SIGCLUST_CHUNKS_H
#define SIGCLUST_CHUNKS_H

#include "base/numbers.h"

enum {
    CHUNK_HEADER_SIZE = 18, LITTLE_ENDIAN_MARK = 0x42, BIG_ENDIAN_MARK = 0x23,
    SMALLEST_CHUNK = 256, LARGEST_CHUNK = 1 << 24,
};

typedef struct {
    bool open;
    int descriptor;
    uint64_t file_size, chunk_size;
    uint64_t offset; /* of the next chunk */
    uint8_t *memory;
    size_t capacity;
    Cursor cursor; /* the unread part of the chunk; empty after padding */
    uint64_t first_event, last_event;
    bool finished;
} ChunkFile;

void chunks_open(ChunkFile *file, const char *path, uint64_t chunk_size);
/* Fails at the end of the file, because a whole file ends with a record that says so. */
void chunks_load_next(ChunkFile *file);
/* Handles the records that frame the others. False if `type`, just taken, is not one of them. */
bool chunks_frame(ChunkFile *file, unsigned type);
/* For definition files: the next record, or false at the end. */
bool chunks_next_record(ChunkFile *file, unsigned *type, Cursor *payload);
void chunks_close(ChunkFile *file);
void chunks_free(ChunkFile *file);

#endif
