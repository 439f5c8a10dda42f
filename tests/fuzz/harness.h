/* What the libFuzzer targets share: files in memory, and the tables that seeds.py writes. */
#define _GNU_SOURCE
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "otf2/definitions.h"
#include "fold/fold.h"

enum { CHUNK_SIZE = 1024, LONGEST_LAYOUT = 16 };

typedef struct {
    int descriptor;
    char path[32];
} MemoryFile;

static Guard guard;
static Tables tables;
static char layout_texts[RECORD_TYPES][LONGEST_LAYOUT];
static const char *layouts[RECORD_TYPES];

static void fill(MemoryFile *file, const uint8_t *data, size_t size)
{
    if (!file->path[0]) {
        file->descriptor = memfd_create("fuzz", 0);
        sprintf(file->path, "/proc/self/fd/%d", file->descriptor);
    }
    assert(!ftruncate(file->descriptor, (off_t)size) && pwrite(file->descriptor, data, size, 0) == (ssize_t)size);
}

static uint32_t read_word(FILE *file)
{
    uint32_t word;
    assert(fread(&word, sizeof word, 1, file) == 1);
    return word;
}

#define READ_ROWS(array, file)                                                                   \
    do {                                                                                         \
        (array).count = read_word(file) / sizeof *(array).items;                                 \
        RESERVE(array, (array).count + 1);                                                       \
        assert(fread((array).items, sizeof *(array).items, (array).count, file) == (array).count); \
    } while (0)

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    FILE *file = fopen(getenv("FUZZ_TABLES"), "rb");
    assert(file && !FAILED(&guard));
    READ_ROWS(tables.regions, file);
    READ_ROWS(tables.comms, file);
    READ_ROWS(tables.members, file);
    READ_ROWS(tables.contexts, file);
    READ_ROWS(tables.metrics, file);
    READ_ROWS(tables.slots, file);
    for (uint32_t left = read_word(file) / 12; left; left--) {
        uint32_t kind = read_word(file), id = read_word(file);
        id_table_set(&tables.ids[kind], id, read_word(file));
    }
    tables.rank_count = read_word(file);
    tables.column_count = read_word(file);
    tables_check(&tables);
    assert(fread(layout_texts, sizeof layout_texts, 1, file) == 1);
    for (int type = 0; type < RECORD_TYPES; type++)
        layouts[type] = layout_texts[type];
    return fclose(file);
}
