/* Writes and reads tapes: compressed sequences of 64-bit words in a scratch file.
 *
 * The replay keeps what it cannot hold in memory on tapes. We assume that most words are small, so a word takes 1,
 * 2, 4 or 8 bytes, and two more bits that say which.
 *
 * A tape is written and read in chunks:
 * 1. tape_write_chunk() compresses some words, and appends them to a file that many tapes share.
 * 2. tape_finish() appends the index of the tape's chunks, and returns where it is.
 * 3. tape_open() reads that index. tape_read_chunk() then reads any chunk, in any order. */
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
/* Writes the index and empties it. Returns what tape_open() needs. */
TapePlace tape_finish(TapeFile *file, TapeIndex *index);
/* Appends bytes that are no part of a tape, uncompressed. */
void tape_file_append(TapeFile *file, const void *bytes, size_t size);
void tape_file_flush(TapeFile *file);

enum { MOST_OPEN_FILES = 32 };

typedef struct {
    uint32_t file;
    int descriptor;
    bool used;
} OpenFile;

/* The files from which tapes are read. There may be more than a process can have open, so each is opened when it is
 * needed, and closed when another needs its place. */
typedef struct {
    ARRAY(char *) paths;
    OpenFile open[MOST_OPEN_FILES];
    Bytes buffer;
    uint64_t reads, bytes_read;
} ScratchFiles;

/* Adds a file without opening it, and returns its number. */
uint32_t scratch_add(ScratchFiles *scratch, const char *path);
void scratch_free(ScratchFiles *scratch);

typedef struct {
    uint32_t file;
    TapeIndex index;
} Tape;

void tape_open(ScratchFiles *scratch, Tape *tape, uint32_t file, TapePlace place);
/* Replaces the content of `words`. A few zeros follow them, so that a reader may check for the end afterwards. */
void tape_read_chunk(ScratchFiles *scratch, const Tape *tape, size_t chunk, Words *words);
/* Returns the number of chunks whose key is not above this one. */
size_t tape_chunks_until(const Tape *tape, uint64_t key);

enum { TAPE_SLACK = 8 }; /* the zero words that follow a chunk that was read */

/* Turns a small number of either sign into a small word. */
ALWAYS_INLINE uint64_t word_of_signed(int64_t value)
{
    return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

ALWAYS_INLINE int64_t signed_of_word(uint64_t word)
{
    return (int64_t)(word >> 1 ^ -(word & 1));
}

#endif
