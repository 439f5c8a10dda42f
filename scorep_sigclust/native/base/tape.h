/* A tape is a sequence of 64-bit words in a scratch file. It is written and read in chunks.
 *
 * A word takes 1, 2, 4 or 8 bytes, and two more bits that say which. Many tapes share a file, and their chunks may
 * lie in any order, so each tape ends with an index of its chunks. */
#ifndef SIGCLUST_TAPE_H
#define SIGCLUST_TAPE_H

#include "base/base.h"

typedef struct {
    uint64_t offset;
    uint64_t key; /* the writer's label for the chunk's first word, such as its time; keys never fall */
    uint32_t bytes, words;
} TapeChunk;

typedef ARRAY(TapeChunk) TapeIndex;

/* Where a finished tape has its index. */
typedef struct {
    uint64_t offset, chunks;
} TapePlace;

/* A file to which tapes are written, in large pieces. The caller opens and closes it. */
typedef struct {
    int descriptor;
    uint64_t written;
    Bytes buffer;
} TapeFile;

void tape_write_chunk(TapeFile *file, TapeIndex *index, uint64_t key, const uint64_t *words, size_t count);
/* Writes the index, and empties it. */
TapePlace tape_finish(TapeFile *file, TapeIndex *index);
void tape_file_append(TapeFile *file, const void *bytes, size_t size);
void tape_file_flush(TapeFile *file);

enum { MOST_OPEN_FILES = 32 };

/* The files from which tapes are read. There may be more than a process can have open. */
typedef struct {
    ARRAY(char *) paths;
    struct {
        uint32_t file;
        int descriptor;
        bool used;
    } open[MOST_OPEN_FILES];
    Bytes buffer;
    uint64_t reads, bytes_read;
} Shelf;

/* Gives the file's number. */
uint32_t shelf_add(Shelf *shelf, const char *path);
void shelf_free(Shelf *shelf);

typedef struct {
    uint32_t file;
    TapeIndex index;
} Tape;

void tape_open(Shelf *shelf, Tape *tape, uint32_t file, TapePlace place);
/* Replaces the content of `words`. A few zeros follow them, so that a reader may check for the end afterwards. */
void tape_read_chunk(Shelf *shelf, const Tape *tape, size_t chunk, Words *words);
/* The number of chunks whose key is not above this one. */
size_t tape_chunks_until(const Tape *tape, uint64_t key);

enum { TAPE_SLACK = 8 }; /* words */

ALWAYS_INLINE uint64_t word_of_signed(int64_t value)
{
    return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

ALWAYS_INLINE int64_t signed_of_word(uint64_t word)
{
    return (int64_t)(word >> 1 ^ -(word & 1));
}

#endif
