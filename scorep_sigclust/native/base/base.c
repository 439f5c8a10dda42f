#include "base/base.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { LEAST_GROWTH = 4 }; /* items */

_Thread_local Guard *active_guard;

void fail(FailureKind kind, const char *format, ...)
{
    Guard *guard = active_guard;
    guard->kind = kind;
    guard->error_number = errno;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(guard->message, sizeof guard->message, format, arguments);
    va_end(arguments);
    _longjmp(guard->jump, 1);
}

void *allocate_zeroed(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        fail(FAILURE_MEMORY, "out of memory");
    return memory;
}

void *resize_array(void *items, size_t *capacity, size_t needed, size_t size)
{
    void *memory = needed <= SIZE_MAX / size ? realloc(items, needed * size) : NULL;
    if (!memory)
        fail(FAILURE_MEMORY, "out of memory");
    *capacity = needed;
    return memory;
}

void *grow_array(void *items, size_t *capacity, size_t needed, size_t size)
{
    size_t before = *capacity;
    size_t usual = before + before / 2 + LEAST_GROWTH;
    char *memory = resize_array(items, capacity, later_of(needed, usual), size);
    memset(memory + before * size, 0, (*capacity - before) * size);
    return memory;
}
