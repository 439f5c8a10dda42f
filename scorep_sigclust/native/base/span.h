/* Reads and writes stretches of scratch files in order, with a small buffer. */
#ifndef SIGCLUST_SPAN_H
#define SIGCLUST_SPAN_H

#include "base/numbers.h"

/* Span in outputs/messages/scripts.py: what one location has in a file. */
typedef struct {
    int file;
    unsigned long long offset, size;
} FileSpan;

typedef struct {
    FileSpan unread;
    Bytes buffer;
    Cursor cursor;
} SpanReader;

void span_open(SpanReader *reader, FileSpan span);
void span_refill(SpanReader *reader);

/* False at the end. Otherwise the cursor has `size` bytes, or all that are left. */
ALWAYS_INLINE bool span_has_more(SpanReader *reader, size_t size)
{
    if (UNLIKELY((size_t)(reader->cursor.end - reader->cursor.at) < size) && reader->unread.size)
        span_refill(reader);
    return reader->cursor.at != reader->cursor.end;
}

/* The next row of a file of rows. False at the end. */
ALWAYS_INLINE bool span_take(SpanReader *reader, void *row, size_t size)
{
    if (!span_has_more(reader, size))
        return false;
    memcpy(row, take_bytes(&reader->cursor, size), size);
    return true;
}

/* Moves the bytes to the end of the span, which grows. */
void span_append(FileSpan *span, Bytes *bytes);

enum { SPAN_BUFFER_SIZE = 1 << 14 };

ALWAYS_INLINE void span_put(FileSpan *span, Bytes *buffer, const void *row, size_t size)
{
    append_bytes(buffer, row, size);
    if (UNLIKELY(buffer->count >= SPAN_BUFFER_SIZE))
        span_append(span, buffer);
}

#endif
