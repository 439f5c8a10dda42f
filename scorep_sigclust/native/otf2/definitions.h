/* Splits a definition file into numbers and strings, which Python then turns into definitions.
 *
 * This code knows no record type. The caller gives a layout for each, with a letter per field.
 * formats/otf2/schema.py has the layouts and explains their letters. */
#ifndef SIGCLUST_DEFINITIONS_H
#define SIGCLUST_DEFINITIONS_H

#include "otf2/chunks.h"

enum { MAX_DEFINITIONS = 10000000, MAX_DEFINITION_VALUES = 50000000, RECORD_TYPES = 256 };

typedef struct {
    ChunkFile file;
    Bytes types;   /* per record */
    Indices ends;  /* per record: where its values end */
    Words values;  /* a list is its length, then its items; a typed value is its type, then its bits */
    Bytes strings; /* each ends in NUL; a string's value is its place among them */
    uint64_t string_count;
} Definitions;

/* Reads a whole file. A record whose layout is NULL gets no values. One that ends early, as those of older versions
 * do, gets fewer. */
void definitions_read(Definitions *definitions, const char *path, uint64_t chunk_size,
                      const char *const layouts[RECORD_TYPES]);
void definitions_free(Definitions *definitions);

#endif
