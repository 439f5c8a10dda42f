#include "otf2/definitions.h"

#include <stdlib.h>

static void keep(Definitions *definitions, uint64_t value)
{
    if (definitions->values.count == MAX_DEFINITION_VALUES)
        fail(FAILURE_LIMIT, "its definitions hold more than the limit of %d values", MAX_DEFINITION_VALUES);
    *APPEND(definitions->values) = value;
}

static void take_string(Definitions *definitions, Cursor *record)
{
    const uint8_t *end = memchr(record->at, 0, (size_t)(record->end - record->at));
    if (!end)
        damage("a string has no end");
    size_t size = (size_t)(end - record->at) + 1;
    append_bytes(&definitions->strings, take_bytes(record, size), size);
    keep(definitions, definitions->string_count);
    definitions->string_count++;
}

/* Keeps a type, and then a value of that type. */
static void take_typed(Definitions *definitions, Cursor *record)
{
    unsigned type = take_byte(record);
    keep(definitions, type);
    keep(definitions, take_value(record, type));
}

/* Keeps the length of a list, and then its packed numbers. */
static void take_numbers(Definitions *definitions, Cursor *record, uint64_t count, unsigned width)
{
    keep(definitions, count);
    for (uint64_t i = 0; i < count; i++)
        keep(definitions, take_packed(record, width));
}

/* Keeps the length of a list, and then a byte and a typed value for each property in it. */
static void take_properties(Definitions *definitions, Cursor *record)
{
    unsigned count = take_byte(record);
    keep(definitions, count);
    for (unsigned i = 0; i < count; i++) {
        keep(definitions, take_byte(record));
        take_typed(definitions, record);
    }
}

static void take_field(Definitions *definitions, Cursor *record, char letter)
{
    switch (letter) {
    case 'b':
        keep(definitions, take_byte(record));
        break;
    case 'i': case 'q': case 'z':
        keep(definitions, take_packed(record, letter == 'i' ? WIDTH_32 : WIDTH_64));
        break;
    case 'f':
        keep(definitions, take_full(record, WIDTH_64));
        break;
    case 's':
        take_string(definitions, record);
        break;
    case 'v':
        take_typed(definitions, record);
        break;
    case 'l':
        take_numbers(definitions, record, take_byte(record), WIDTH_32);
        break;
    case 'm':
        take_numbers(definitions, record, take_packed(record, WIDTH_32), WIDTH_64);
        break;
    case 'p':
        take_properties(definitions, record);
        break;
    case '*':
        while (record->at < record->end)
            keep(definitions, take_packed(record, WIDTH_64));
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
