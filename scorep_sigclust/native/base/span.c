#include "base/span.h"

#include "base/files.h"

void span_open(SpanReader *reader, FileSpan span)
{
    reader->unread = span;
    reader->cursor = (Cursor){0};
}

void span_refill(SpanReader *reader)
{
    FileSpan *unread = &reader->unread;
    size_t left = (size_t)(reader->cursor.end - reader->cursor.at);
    RESERVE(reader->buffer, SPAN_BUFFER_SIZE);
    uint8_t *buffer = reader->buffer.items;
    if (left)
        memmove(buffer, reader->cursor.at, left);
    size_t size = earlier_of(SPAN_BUFFER_SIZE - left, unread->size);
    if (!read_at(unread->file, buffer + left, size, unread->offset))
        damage("a scratch file is cut short");
    unread->offset += size;
    unread->size -= size;
    reader->cursor = (Cursor){buffer, buffer + left + size, false};
}

void span_append(FileSpan *span, Bytes *bytes)
{
    write_at(span->file, bytes->items, bytes->count, span->offset + span->size);
    span->size += bytes->count;
    bytes->count = 0;
}
