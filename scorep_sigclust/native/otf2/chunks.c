#include "otf2/chunks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "otf2/event.h"

void chunks_open(ChunkFile *file, const char *path, uint64_t chunk_size)
{
    chunks_close(file);
    *file = (ChunkFile){.memory = file->memory, .capacity = file->capacity, .chunk_size = chunk_size};
    if (chunk_size < SMALLEST_CHUNK || chunk_size > LARGEST_CHUNK)
        fail(FAILURE_LIMIT, "a chunk size of %" PRIu64 " bytes is outside the limits", chunk_size);
    file->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe must not hang us */
    if (file->descriptor < 0 && errno == ENOENT)
        damage("the file is missing");
    file->open = file->descriptor >= 0;
    struct stat status;
    if (!file->open || fstat(file->descriptor, &status))
        fail(FAILURE_SYSTEM, "cannot open");
    if (!S_ISREG(status.st_mode))
        damage("this is not a regular file");
    if (!status.st_size)
        damage("the file is empty");
    file->file_size = (uint64_t)status.st_size;
}

static void read_exactly(ChunkFile *file, size_t size)
{
    if (size > file->capacity) {
        free(file->memory);
        file->capacity = 0;
        file->memory = malloc(size);
        if (!file->memory)
            fail(FAILURE_MEMORY, "out of memory");
        file->capacity = size;
    }
    if (!read_at(file->descriptor, file->memory, size, file->offset))
        damage("the file shrank while it was read");
    file->offset += size;
}

void chunks_load_next(ChunkFile *file)
{
    uint64_t start = file->offset;
    uint64_t left = file->file_size - start;
    if (left < CHUNK_HEADER_SIZE)
        damage("the file is cut short: it ends at byte %" PRIu64 " without an end mark", file->file_size);
    size_t size = earlier_of(left, file->chunk_size);
    file->cursor = (Cursor){0};
    read_exactly(file, size);
    const uint8_t *header = file->memory;
    uint8_t order = header[HEADER_BYTE_ORDER];
    if (header[HEADER_TYPE] != RECORD_CHUNK_HEADER || (order != LITTLE_ENDIAN_MARK && order != BIG_ENDIAN_MARK))
        damage("there is no OTF2 chunk header at byte %" PRIu64, start);
    file->cursor = (Cursor){header + HEADER_FIRST_EVENT, header + size, order == BIG_ENDIAN_MARK};
    file->first_event = take_full(&file->cursor, WIDTH_64);
    file->last_event = take_full(&file->cursor, WIDTH_64);
}

bool chunks_frame(ChunkFile *file, unsigned type)
{
    Cursor *cursor = &file->cursor;
    switch (type) {
    case RECORD_END_OF_FILE:
        if (cursor->at == cursor->end && file->offset == file->file_size)
            damage("the file is cut short: its last byte is missing");
        if (file->offset != file->file_size || *cursor->at != RECORD_END_OF_BUFFER)
            damage("there is an end mark in the middle of the file");
        file->finished = true;
        cursor->at = cursor->end;
        return true;
    case RECORD_PADDING:
        cursor->at = cursor->end;
        return true;
    case RECORD_END_OF_BUFFER:
    case RECORD_CHUNK_HEADER:
        damage("a record has the impossible type %u", type);
    default:
        return false;
    }
}

bool chunks_next_record(ChunkFile *file, unsigned *type, Cursor *payload)
{
    while (!file->finished) {
        if (file->cursor.at == file->cursor.end) {
            chunks_load_next(file);
            continue;
        }
        *type = take_byte(&file->cursor);
        if (!chunks_frame(file, *type)) {
            *payload = take_payload(&file->cursor);
            return true;
        }
    }
    return false;
}

void chunks_close(ChunkFile *file)
{
    if (file->open)
        close(file->descriptor);
    file->open = false;
}

void chunks_free(ChunkFile *file)
{
    chunks_close(file);
    free(file->memory);
}
