#include "base/tape.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"

enum { WRITE_SIZE = 1 << 18 }; /* the bytes that are gathered for one write */

/* A group of words shares one byte for its sizes. A word with the code n has 2^n bytes. */
enum { GROUP = 4, CODE_BITS = 2, CODE_COUNT = 1 << CODE_BITS, LAYOUT_COUNT = 1 << GROUP * CODE_BITS };

/* How to read a group, for each value of that byte. */
typedef struct {
    uint64_t masks[GROUP];
    uint8_t ends[GROUP]; /* of each word, from the group's first byte */
} Layout;

static Layout layout_of(unsigned codes)
{
    Layout layout = {0};
    unsigned end = 0;
    for (unsigned i = 0; i < GROUP; i++) {
        unsigned size = 1u << (codes >> CODE_BITS * i) % CODE_COUNT;
        end += size;
        layout.masks[i] = UINT64_MAX >> (64 - 8 * size);
        layout.ends[i] = (uint8_t)end;
    }
    return layout;
}

/* Returns the table of all layouts, which is filled on first use. */
static const Layout *group_layouts(void)
{
    static Layout layouts[LAYOUT_COUNT];
    bool is_filled = layouts[0].ends[0];
    if (!is_filled)
        for (unsigned codes = 0; codes < LAYOUT_COUNT; codes++)
            layouts[codes] = layout_of(codes);
    return layouts;
}

void tape_file_flush(TapeFile *file)
{
    write_at(file->descriptor, file->buffer.items, file->buffer.count, file->written);
    file->written += file->buffer.count;
    file->buffer.count = 0;
}

static void flush_if_full(TapeFile *file)
{
    if (file->buffer.count >= WRITE_SIZE)
        tape_file_flush(file);
}

void tape_file_append(TapeFile *file, const void *bytes, size_t size)
{
    if (size)
        append_bytes(&file->buffer, bytes, size);
    flush_if_full(file);
}

/* Writes a group of words at `*next`, which moves on, and returns the byte for their sizes. */
ALWAYS_INLINE uint8_t put_group(uint8_t **next, const uint64_t *words)
{
    /* Both tables are indexed by a word's highest bit. */
    static const uint32_t CODES[64] = {[8 ... 15] = 1, [16 ... 31] = 2, [32 ... 63] = 3};
    static const size_t SIZES[64] = {[0 ... 7] = 1, [8 ... 15] = 2, [16 ... 31] = 4, [32 ... 63] = 8};
    uint8_t *at = *next;
    unsigned codes[GROUP];
#pragma GCC unroll 4
    for (unsigned i = 0; i < GROUP; i++) {
        uint64_t word = words[i];
        size_t bit = 63 ^ (size_t)(unsigned)__builtin_clzll(word | 1);
        memcpy(at, &word, sizeof word);
        at += SIZES[bit];
        codes[i] = CODES[bit];
    }
    *next = at;
    return (uint8_t)(codes[0] + CODE_COUNT * (codes[1] + CODE_COUNT * (codes[2] + CODE_COUNT * codes[3])));
}

/* A chunk has the sizes of all its groups first, so that finding a word does not wait for the one before. */
void tape_write_chunk(TapeFile *file, TapeIndex *index, uint64_t key, const uint64_t *words, size_t count)
{
    if (!count)
        return;
    size_t groups = (count + GROUP - 1) / GROUP;
    RESERVE(file->buffer, file->buffer.count + groups * (1 + GROUP * sizeof *words));
    uint8_t *sizes = file->buffer.items + file->buffer.count;
    uint8_t *at = sizes + groups;
    for (size_t group = 0; group < count / GROUP; group++)
        sizes[group] = put_group(&at, words + group * GROUP);
    if (count % GROUP) {
        uint64_t last[GROUP] = {0};
        memcpy(last, words + count - count % GROUP, count % GROUP * sizeof *words);
        sizes[groups - 1] = put_group(&at, last);
    }
    *APPEND(*index) = (TapeChunk){file->written + file->buffer.count, key, (uint32_t)(at - sizes), (uint32_t)count};
    file->buffer.count += (size_t)(at - sizes);
    flush_if_full(file);
}

TapePlace tape_finish(TapeFile *file, TapeIndex *index)
{
    TapePlace place = {file->written + file->buffer.count, index->count};
    tape_file_append(file, index->items, index->count * sizeof(TapeChunk));
    index->count = 0;
    return place;
}

uint32_t scratch_add(ScratchFiles *scratch, const char *path)
{
    char **copy = APPEND(scratch->paths);
    *copy = allocate_zeroed(strlen(path) + 1, 1);
    strcpy(*copy, path);
    return (uint32_t)scratch->paths.count - 1;
}

static int descriptor_of(ScratchFiles *scratch, uint32_t file)
{
    OpenFile *place = &scratch->open[file % MOST_OPEN_FILES];
    if (place->used && place->file == file)
        return place->descriptor;
    if (place->used)
        close(place->descriptor);
    place->file = file;
    place->descriptor = open(scratch->paths.items[file], O_RDONLY | O_CLOEXEC);
    place->used = place->descriptor >= 0;
    if (!place->used)
        fail(FAILURE_SYSTEM, "cannot open a scratch file");
    return place->descriptor;
}

static void read_bytes(ScratchFiles *scratch, uint32_t file, void *bytes, size_t size, uint64_t offset)
{
    if (file >= scratch->paths.count)
        damage("a tape is in no scratch file");
    scratch->reads++;
    scratch->bytes_read += size;
    int descriptor = descriptor_of(scratch, file);
    if (!read_at(descriptor, bytes, size, offset))
        damage("a scratch file was cut short");
}

void scratch_free(ScratchFiles *scratch)
{
    for (size_t i = 0; i < MOST_OPEN_FILES; i++)
        if (scratch->open[i].used)
            close(scratch->open[i].descriptor);
    for (size_t i = 0; i < scratch->paths.count; i++)
        free(scratch->paths.items[i]);
    free(scratch->paths.items);
    free(scratch->buffer.items);
    *scratch = (ScratchFiles){0};
}

void tape_open(ScratchFiles *scratch, Tape *tape, uint32_t file, TapePlace place)
{
    tape->file = file;
    tape->index.count = 0;
    if (!place.chunks)
        return;
    RESERVE_EXACTLY(tape->index, place.chunks);
    read_bytes(scratch, file, tape->index.items, place.chunks * sizeof(TapeChunk), place.offset);
    tape->index.count = place.chunks;
}

void tape_read_chunk(ScratchFiles *scratch, const Tape *tape, size_t number, Words *words)
{
    if (number >= tape->index.count)
        damage("a scratch file lacks a part of a tape");
    const TapeChunk *chunk = &tape->index.items[number];
    size_t groups = ((size_t)chunk->words + GROUP - 1) / GROUP;
    /* There is room for the longest words, so wrong sizes cannot lead out of the buffer. */
    RESERVE(scratch->buffer, chunk->bytes + groups * (1 + GROUP * sizeof(uint64_t)));
    RESERVE_EXACTLY(*words, groups * GROUP + TAPE_SLACK);
    read_bytes(scratch, tape->file, scratch->buffer.items, chunk->bytes, chunk->offset);

    const uint8_t *sizes = scratch->buffer.items;
    const uint8_t *at = sizes + groups;
    uint64_t *next = words->items;
    const Layout *layouts = group_layouts();
    for (size_t group = 0; group < groups; group++) {
        const Layout *layout = &layouts[sizes[group]];
#pragma GCC unroll 4
        for (unsigned i = 0; i < GROUP; i++) {
            uint64_t word;
            memcpy(&word, at + (i ? layout->ends[i - 1] : 0), sizeof word);
            *next++ = word & layout->masks[i];
        }
        at += layout->ends[GROUP - 1];
    }
    if (at != sizes + chunk->bytes)
        damage("a scratch file is damaged");
    words->count = chunk->words;
    memset(words->items + words->count, 0, TAPE_SLACK * sizeof(uint64_t));
}

size_t tape_chunks_until(const Tape *tape, uint64_t key)
{
    size_t low = 0;
    size_t high = tape->index.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (tape->index.items[middle].key <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
