/* Reads and writes spans: unbroken stretches of plain bytes in a scratch file.
 *
 * A span is read or written once, from its start to its end, through a small buffer. Use one for data that Python
 * also reads or writes, such as scripts, stamps and points. Data that only the core reads, or that is read out of
 * order, goes on a tape (tape.h), which is compressed. */
#ifndef SIGCLUST_SPAN_H
#define SIGCLUST_SPAN_H

#include "base/numbers.h"

/* What one location has in a file. This is Span in formats/messages/scripts.py. */
typedef struct {
    int file;
    unsigned long long offset, size;
} FileSpan;

typedef struct {
    FileSpan unread;
    Bytes buffer;
    Cursor cursor; /* the bytes that are in the buffer and have not been taken */
} SpanReader;

void span_open(SpanReader *reader, FileSpan span);
/* Moves the cursor's bytes to the front of the buffer, and fills the rest from the file. */
void span_refill(SpanReader *reader);

/* Returns false at the end. Otherwise makes sure that the cursor has `size` bytes, or all that are left. */
ALWAYS_INLINE bool span_has_more(SpanReader *reader, size_t size)
{
    if (UNLIKELY((size_t)(reader->cursor.end - reader->cursor.at) < size) && reader->unread.size)
        span_refill(reader);
    return reader->cursor.at != reader->cursor.end;
}

/* Reads the next row of a span of rows. Returns false at the end. */
ALWAYS_INLINE bool span_take(SpanReader *reader, void *row, size_t size)
{
    if (!span_has_more(reader, size))
        return false;
    memcpy(row, take_bytes(&reader->cursor, size), size);
    return true;
}

/* Writes the bytes at the end of the span, which grows, and empties `bytes`. */
void span_append(FileSpan *span, Bytes *bytes);

enum { SPAN_BUFFER_SIZE = 1 << 14 };

/* Adds a row to the buffer, and writes the buffer if it is full. Call span_append() after the last row. */
ALWAYS_INLINE void span_put(FileSpan *span, Bytes *buffer, const void *row, size_t size)
{
    append_bytes(buffer, row, size);
    if (UNLIKELY(buffer->count >= SPAN_BUFFER_SIZE))
        span_append(span, buffer);
}

#endif
