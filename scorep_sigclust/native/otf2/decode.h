/* Turns an event file into rows with global ids and corrected times.
 *
 * We trust nothing in the file: a wrong length, a wrong count of events, or time that runs backwards is reported as
 * damage.
 *
 * The steps:
 * 1. reader_load_definitions() reads the location's id mappings and clock offsets (local.h).
 * 2. reader_open() opens its event file (chunks.h).
 * 3. reader_next() gives one row after another (event.h). A record that holds a list, such as attributes or metric
 *    values, gives a row per item.
 *
 * The fold's fast loop (fold/fused.c) reads the common records straight from the reader's chunk, and calls
 * reader_step() for the others. */
#ifndef SIGCLUST_DECODE_H
#define SIGCLUST_DECODE_H

#include "otf2/local.h"

typedef struct {
    ChunkFile file;
    Local local;
    uint64_t events; /* begun so far */
    uint64_t limit;  /* stop quietly after this many: what a salvaged file has */
    uint64_t time;
    bool timed; /* this chunk has had its first timestamp */
    /* A record that gives several rows, and how many are left. */
    Event listed;
    Cursor list;
    uint64_t list_left;
} Reader;

/* Reads a location's own definitions. A NULL path means that it has none. */
void reader_load_definitions(Reader *reader, const char *path, uint64_t chunk_size);
void reader_open(Reader *reader, const char *path, uint64_t chunk_size, uint64_t limit);
/* Checks the chunk that was read to its end, and loads the next. Returns false at the end of the file. */
bool reader_next_chunk(Reader *reader);
/* Reads one record, or one item of a list. Returns false if that gave no row. */
bool reader_step(Reader *reader, Event *row);
/* Reads the next row, across chunks. Returns false at the end. */
bool reader_next(Reader *reader, Event *row);
/* Leaves out all but the last `chunks` chunks of a file that was just opened. */
void reader_skip_to_last(Reader *reader, uint64_t chunks);
void reader_free(Reader *reader);

static inline bool reader_chunk_done(const Reader *reader)
{
    if (reader->list_left)
        return false;
    return reader->file.cursor.at == reader->file.cursor.end || reader->events == reader->limit;
}

/* Reads the fields of a record as they are stored, with local ids and raw times. */
void take_fields(Cursor *record, const char *layout, uint64_t field[EVENT_FIELDS]);

#endif
