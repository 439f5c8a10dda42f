/* Failures, growing arrays and small arithmetic, for the whole core.
 *
 * No function of the core returns an error code. fail() jumps straight to the guard that the caller from outside has
 * set:
 *
 *     Guard guard;
 *     if (FAILED(&guard))
 *         return report(guard.kind, guard.message);
 *     do_the_work(&state);
 *
 * Nothing is cleaned up on the way. So all memory must hang off a structure that this caller frees. */
#ifndef SIGCLUST_BASE_H
#define SIGCLUST_BASE_H

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The core reads both byte orders, but runs only on little-endian machines."
#endif

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))

#define NONE UINT32_MAX /* also OTF2's "undefined" */

typedef enum { FAILURE_DAMAGE = 1, FAILURE_LIMIT, FAILURE_MEMORY, FAILURE_SYSTEM } FailureKind;

/* Where fail() jumps to, and what it reports. */
typedef struct {
    jmp_buf jump;
    FailureKind kind;
    int error_number;
    char message[240];
} Guard;

extern _Thread_local Guard *active_guard;

/* Sets this thread's guard, and is false. It returns once more, and is true, if fail() is called later. */
#define FAILED(guard) (active_guard = (guard), _setjmp((guard)->jump))

_Noreturn void fail(FailureKind kind, const char *format, ...) __attribute__((format(printf, 2, 3), cold));
/* Fails because the input is damaged. */
#define damage(...) fail(FAILURE_DAMAGE, __VA_ARGS__)

void *allocate_zeroed(size_t count, size_t size);
/* Makes room for at least `needed` items, and some to spare. New items are zero. */
void *grow_array(void *items, size_t *capacity, size_t needed, size_t size);
/* Makes room for exactly `needed` items. New items are not initialised. */
void *resize_array(void *items, size_t *capacity, size_t needed, size_t size);

#define ARRAY(Type) struct { Type *items; size_t count, capacity; }
/* Makes sure that an array has room for `needed` items. This may move them. */
#define RESERVE(array, needed)                                                                        \
    (UNLIKELY((size_t)(needed) > (array).capacity)                                                    \
         ? (void)((array).items = grow_array((array).items, &(array).capacity, needed, sizeof *(array).items)) \
         : (void)0)
/* The same without spare room, for arrays of which there are very many. New items are not zero. */
#define RESERVE_EXACTLY(array, needed)                                                                  \
    ((size_t)(needed) > (array).capacity                                                                \
         ? (void)((array).items = resize_array((array).items, &(array).capacity, needed, sizeof *(array).items)) \
         : (void)0)
#define FREE_ARRAY(array) (free((array).items), (void)memset(&(array), 0, sizeof(array)))
/* Adds an item at the end, and gives its address. After `count` was lowered, the item has its old content. */
#define APPEND(array) (RESERVE(array, (array).count + 1), &(array).items[(array).count++])

/* Removes the last item, and gives it. */
#define POP(array) ((array).items[--(array).count])
#define LAST(array) ((array).items[(array).count - 1])

/* The type of a growing array. A zeroed one is empty. The macros below may evaluate their arguments twice. */
/* Removes the first `taken` items, and moves the others to the front. */
#define DROP_FIRST(array, taken)                                                                    \
    do {                                                                                            \
        (array).count -= (taken);                                                                   \
        if (taken)                                                                                  \
            memmove((array).items, (array).items + (taken), (array).count * sizeof *(array).items); \
    } while (0)

typedef ARRAY(uint8_t) Bytes;
typedef ARRAY(uint32_t) Indices;
typedef ARRAY(uint64_t) Words;

static inline void append_bytes(Bytes *bytes, const void *source, size_t size)
{
    RESERVE(*bytes, bytes->count + size + 1);
    memcpy(bytes->items + bytes->count, source, size);
    bytes->count += size;
}

ALWAYS_INLINE uint64_t later_of(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

ALWAYS_INLINE uint64_t earlier_of(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Returns -1, 0 or 1, as qsort() wants. */
ALWAYS_INLINE int compare_words(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* Returns by how much the first lies after the second, or 0. */
ALWAYS_INLINE uint64_t beyond(uint64_t later, uint64_t earlier)
{
    return later > earlier ? later - earlier : 0;
}

static inline double double_of_bits(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint64_t bits_of_double(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

#endif
