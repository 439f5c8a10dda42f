/* Reads single waits from the logs that a replay has left. */
#ifndef SIGCLUST_LOG_READER_H
#define SIGCLUST_LOG_READER_H

#include "replay/replay.h"

/* Some rows of one location's log. `shift` is the seconds from its own clock to the common one. */
typedef struct {
    TapePlace place;
    uint64_t first, count, location;
    double shift;
} LogRequest;

/* WAIT_ROW in model/waiting.py, except that `cause` is still a location. */
typedef struct {
    double start, end, seconds, inside, since;
    uint32_t node, cause;
    uint8_t kind;
} WaitRow;

typedef struct {
    unsigned log_rows;
    double tick;
    ScratchFiles scratch;
    Tape tape;
    Words words;
    Waits waits;
    ARRAY(WaitRow) rows;
} LogReader;

/* Appends the rows that the requests ask for to reader->rows. */
void read_logs(LogReader *reader, const char *path, const LogRequest *requests, size_t count);
void log_reader_free(LogReader *reader);

#endif
