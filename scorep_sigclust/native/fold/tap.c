#include "fold/tap.h"

#include <stdlib.h>

enum { MOST_ROWS_PER_TIME = 1 << 15 }; /* 39 hours in nanoseconds without a call: more is a damaged clock */

/* `more` rows have to fit afterwards. */
void tap_long_time(Tap *tap, uint32_t node, uint64_t ticks, size_t more)
{
    if (node == OUTSIDE && !tap->keeps_outside)
        return;
    for (size_t rows = 0; ticks && rows < MOST_ROWS_PER_TIME; rows++) {
        uint32_t part = ticks < UINT32_MAX ? (uint32_t)ticks : UINT32_MAX;
        *APPEND(tap->spent) = (SpentRow){node, part};
        ticks -= part;
    }
    RESERVE(tap->spent, tap->spent.count + more);
}

TapExtent tap_whole_calls(const Tap *tap)
{
    if (!tap->in_call)
        return (TapExtent){tap->calls.count, tap->records.count, tap->spent.count};
    const CallRow *open = &tap->calls.items[tap->calls.count - 1];
    return (TapExtent){tap->calls.count - 1, tap->calls.count > 1 ? open[-1].records_end : 0, open->spent_end};
}

#define DROP_FIRST(array, taken)                                                                        \
    do {                                                                                                \
        (array).count -= taken;                                                                         \
        if (taken)                                                                                      \
            memmove((array).items, (array).items + taken, (array).count * sizeof *(array).items);       \
    } while (0)

void tap_drop_calls(Tap *tap, TapExtent taken)
{
    DROP_FIRST(tap->calls, taken.calls);
    DROP_FIRST(tap->records, taken.records);
    DROP_FIRST(tap->spent, taken.spent);
    if (tap->in_call)
        tap->calls.items[0].spent_end -= (uint32_t)taken.spent;
}

bool tap_is_full(const Tap *tap)
{
    TapExtent whole = tap_whole_calls(tap);
    size_t bytes = whole.calls * sizeof(CallRow) + whole.records * sizeof(RecordRow) + whole.spent * sizeof(SpentRow);
    return bytes + tap->rows.count * sizeof(Event) >= TAP_BATCH_BYTES;
}

void tap_free(Tap *tap)
{
    free(tap->rows.items);
    free(tap->calls.items);
    free(tap->records.items);
    free(tap->spent.items);
}
