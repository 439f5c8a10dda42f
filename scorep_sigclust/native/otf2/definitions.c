#include "otf2/definitions.h"

#include <stdlib.h>

static uint64_t keep(Definitions *definitions, uint64_t value)
{
    if (definitions->values.count == MAX_DEFINITION_VALUES)
        fail(FAILURE_LIMIT, "its definitions hold more than the limit of %d values", MAX_DEFINITION_VALUES);
    return *APPEND(definitions->values) = value;
}

static void take_string(Definitions *definitions, Cursor *record)
{
    const uint8_t *end = memchr(record->at, 0, (size_t)(record->end - record->at));
    if (!end)
        damage("a string has no end");
    size_t size = (size_t)(end - record->at) + 1;
    append_bytes(&definitions->strings, take_bytes(record, size), size);
    keep(definitions, definitions->string_count++);
}

static void take_typed(Definitions *definitions, Cursor *record)
{
    unsigned type = (unsigned)keep(definitions, take_byte(record));
    keep(definitions, take_value(record, type));
}

static void take_field(Definitions *definitions, Cursor *record, char letter)
{
    switch (letter) {
    case 'b':
        keep(definitions, take_byte(record));
        break;
    case 'i': case 'q': case 'z':
        keep(definitions, take_packed(record, letter == 'i' ? 4 : 8));
        break;
    case 'f':
        keep(definitions, take_full(record, 8));
        break;
    case 's':
        take_string(definitions, record);
        break;
    case 'v':
        take_typed(definitions, record);
        break;
    case 'l':
        for (uint64_t left = keep(definitions, take_byte(record)); left; left--)
            keep(definitions, take_packed(record, 4));
        break;
    case 'm':
        for (uint64_t left = keep(definitions, take_packed(record, 4)); left; left--)
            keep(definitions, take_packed(record, 8));
        break;
    case 'p':
        for (uint64_t left = keep(definitions, take_byte(record)); left; left--) {
            keep(definitions, take_byte(record));
            take_typed(definitions, record);
        }
        break;
    case '*':
        while (record->at < record->end)
            keep(definitions, take_packed(record, 8));
        break;
    }
}

void definitions_read(Definitions *definitions, const char *path, uint64_t chunk_size,
                      const char *const layouts[RECORD_TYPES])
{
    unsigned type;
    Cursor record;
    chunks_open(&definitions->file, path, chunk_size);
    while (chunks_next_record(&definitions->file, &type, &record)) {
        if (definitions->types.count == MAX_DEFINITIONS)
            fail(FAILURE_LIMIT, "it has more than the limit of %d definitions", MAX_DEFINITIONS);
        for (const char *letter = layouts[type]; letter && *letter && record.at < record.end; letter++)
            take_field(definitions, &record, *letter);
        *APPEND(definitions->types) = (uint8_t)type;
        *APPEND(definitions->ends) = (uint32_t)definitions->values.count;
    }
}

void definitions_free(Definitions *definitions)
{
    chunks_free(&definitions->file);
    free(definitions->types.items);
    free(definitions->ends.items);
    free(definitions->values.items);
    free(definitions->strings.items);
}
