#include "replay/log_reader.h"

#include <stdlib.h>

static void read_log(LogReader *reader, const LogRequest *request)
{
    tape_open(&reader->scratch, &reader->tape, 0, request->place);
    RESERVE(reader->rows, reader->rows.count + request->count);
    double tick = reader->tick;
    uint64_t index = request->first;
    uint64_t stop = index + request->count;
    while (index < stop) {
        size_t chunk = index / reader->log_rows;
        size_t place = index % reader->log_rows;
        tape_read_chunk(&reader->scratch, &reader->tape, chunk, &reader->words);
        decode_waits(&reader->words, reader->tape.index.items[chunk].key, (uint32_t)request->location, &reader->waits);
        if (place >= reader->waits.count)
            damage("a scratch file was cut short");
        for (; place < reader->waits.count && index < stop; place++, index++) {
            const Wait *wait = &reader->waits.items[place];
            WaitRow *row = &reader->rows.items[reader->rows.count++];
            row->start = (double)wait->start * tick - request->shift;
            row->end = (double)wait->end * tick - request->shift;
            row->seconds = (double)wait->ticks * tick;
            row->inside = (double)wait->inside * tick;
            row->since = (double)wait->since * tick - request->shift;
            row->node = wait->node;
            row->cause = wait->cause;
            row->kind = (uint8_t)wait->kind;
        }
    }
}

void read_logs(LogReader *reader, const char *path, const LogRequest *requests, size_t count)
{
    if (!reader->log_rows)
        damage("a log needs rows in its chunks");
    scratch_add(&reader->scratch, path);
    for (size_t i = 0; i < count; i++)
        if (requests[i].count)
            read_log(reader, &requests[i]);
}

void log_reader_free(LogReader *reader)
{
    scratch_free(&reader->scratch);
    free(reader->tape.index.items);
    free(reader->words.items);
    free(reader->waits.items);
    free(reader->rows.items);
}
