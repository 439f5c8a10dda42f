#include "base/span.h"

#include <errno.h>
#include <unistd.h>

void span_open(SpanReader *reader, FileSpan span)
{
    reader->unread = span;
    reader->cursor = (Cursor){0};
}

void span_refill(SpanReader *reader)
{
    FileSpan *unread = &reader->unread;
    size_t filled = (size_t)(reader->cursor.end - reader->cursor.at);
    RESERVE(reader->buffer, SPAN_BUFFER_SIZE);
    if (filled)
        memmove(reader->buffer.items, reader->cursor.at, filled);
    while (unread->size && filled < SPAN_BUFFER_SIZE) {
        size_t wanted = SPAN_BUFFER_SIZE - filled < unread->size ? SPAN_BUFFER_SIZE - filled : unread->size;
        ssize_t got = pread(unread->file, reader->buffer.items + filled, wanted, (off_t)unread->offset);
        if (got < 0)
            fail(FAILURE_SYSTEM, "cannot read");
        if (!got)
            damage("a scratch file is cut short");
        filled += (size_t)got;
        unread->offset += (size_t)got;
        unread->size -= (size_t)got;
    }
    reader->cursor = (Cursor){reader->buffer.items, reader->buffer.items + filled, false};
}

void span_append(FileSpan *span, Bytes *bytes)
{
    for (size_t done = 0; done < bytes->count;) {
        ssize_t written = pwrite(span->file, bytes->items + done, bytes->count - done,
                                 (off_t)(span->offset + span->size + done));
        if (written < 0 && errno != EINTR)
            fail(FAILURE_SYSTEM, "cannot write");
        done += written > 0 ? (size_t)written : 0;
    }
    span->size += bytes->count;
    bytes->count = 0;
}
