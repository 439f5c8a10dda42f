/* Turns an event file into rows with global ids and corrected times. */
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

void reader_load_definitions(Reader *reader, const char *path, uint64_t chunk_size);
void reader_open(Reader *reader, const char *path, uint64_t chunk_size, uint64_t limit);
/* Checks the chunk that was read to its end, and loads the next. False at the end of the file. */
bool reader_next_chunk(Reader *reader);
/* Reads one record, or one item of a list. False if that gave no row. */
bool reader_step(Reader *reader, Event *row);
/* The next row, across chunks. False at the end. */
bool reader_next(Reader *reader, Event *row);
/* Of a file that was just opened: leaves out all but so many of its last chunks. */
void reader_skip_to_last(Reader *reader, uint64_t chunks);
void reader_free(Reader *reader);

static inline bool reader_chunk_done(const Reader *reader)
{
    return !reader->list_left && (reader->file.cursor.at == reader->file.cursor.end || reader->events == reader->limit);
}

/* The fields of a record as they are stored. */
void take_fields(Cursor *record, const char *layout, uint64_t field[EVENT_FIELDS]);

#endif
