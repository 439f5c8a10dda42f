/* What the fold notes for collectors: rows of the kinds that they want, and the calls in which ranks and
 * threads meet. model/events.py describes both. A zeroed Tap notes nothing. */
#ifndef SIGCLUST_TAP_H
#define SIGCLUST_TAP_H

#include "fold/calltree.h"
#include "otf2/event.h"

/* CALL_ROW, RECORD_ROW and SPENT_ROW in model/events.py. */
typedef struct {
    uint64_t enter, leave;
    uint32_t path, region;
    uint32_t spent_end, records_end;
} CallRow;

typedef struct {
    uint64_t time, request;
    uint32_t partner, comm, tag;
    uint8_t kind, operation;
    bool sends, receives;
} RecordRow;

typedef struct {
    uint32_t path, ticks;
} SpentRow;

/* A batch of this size stays in the processor's cache until its collectors have read it. */
enum { TAP_BATCH_BYTES = 1 << 18, RECORD_KINDS = 256 };

typedef struct {
    bool with_rows;
    bool wanted[RECORD_KINDS];
    ARRAY(Event) rows;

    bool with_calls;
    bool in_call;       /* the last of `calls` has not ended */
    bool keeps_outside; /* time outside all regions is work, not idling */
    ARRAY(CallRow) calls;
    ARRAY(RecordRow) records;
    ARRAY(SpentRow) spent;
} Tap;

/* How many of the calls, records and spent rows belong to calls that have ended. */
typedef struct {
    size_t calls, records, spent;
} TapExtent;

TapExtent tap_whole_calls(const Tap *tap);
void tap_drop_calls(Tap *tap, TapExtent taken);
bool tap_is_full(const Tap *tap);
void tap_long_time(Tap *tap, uint32_t node, uint64_t ticks, size_t more);
void tap_free(Tap *tap);

/* Lists the time that each node has gained since the last call began. */
ALWAYS_INLINE void tap_list_spent(Tap *tap, CallTree *tree)
{
    size_t count = tree->gained.count;
    RESERVE(tap->spent, tap->spent.count + count);
    for (size_t i = 0; i < count; i++) {
        uint32_t node = tree->gained.items[i];
        uint64_t ticks = tree->nodes.items[node].gain;
        tree->nodes.items[node].gain = 0;
        if (UNLIKELY(ticks > UINT32_MAX || node == OUTSIDE))
            tap_long_time(tap, node, ticks, count - i);
        else
            tap->spent.items[tap->spent.count++] = (SpentRow){node, (uint32_t)ticks};
    }
    tree->gained.count = 0;
}

ALWAYS_INLINE void tap_end_call(Tap *tap, uint64_t now)
{
    if (!tap->in_call)
        return;
    CallRow *call = &tap->calls.items[tap->calls.count - 1];
    call->leave = now;
    call->records_end = (uint32_t)tap->records.count;
    tap->in_call = false;
}

ALWAYS_INLINE void tap_begin_call(Tap *tap, CallTree *tree, uint32_t node, uint32_t region, uint64_t now)
{
    tap_end_call(tap, now); /* a barrier, in which a task calls MPI */
    tap_list_spent(tap, tree);
    *APPEND(tap->calls) = (CallRow){now, now, node, region, (uint32_t)tap->spent.count, 0};
    tap->in_call = true;
}

#endif
