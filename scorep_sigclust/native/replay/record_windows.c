/* Records one-sided MPI. Fences, and making and freeing a window, are meetings. The rest uses signals, because no
 * record says when a lock was granted, or in which call an origin needed its target. */
#include "replay/recorder.h"

enum { OTF2_EXCLUSIVE_LOCK = 0 };
enum { MOST_EPOCHS = 8 }; /* of more that are open at once, only the latest are awaited */

static WaitKind kind_of_collective(unsigned operation)
{
    switch (operation) {
    case OTF2_BARRIER:
        return WAIT_FENCE;
    case OTF2_DESTROY_HANDLE:
    case OTF2_DEALLOCATE:
    case OTF2_DESTROY_AND_DEALLOCATE:
        return WAIT_WINDOW_FREE;
    default:
        return WAIT_WINDOW_CREATE;
    }
}

/* Makes the call await the target's post, or the release of the locks that conflict with the epoch's. Two shared
 * locks do not conflict. A lock on all targets is a shared one. */
static void await_epoch(Recording *call, const Epoch *epoch)
{
    bool transfers = call->style.style == STYLE_WINDOW_TRANSFER;
    if (epoch->signal == SIGNAL_COMPLETED) {
        WaitKind kind = transfers ? WAIT_LATE_POST_IN_TRANSFER : WAIT_LATE_POST;
        put_signal(call, ROUTE_AWAIT, SIGNAL_POSTED, kind, epoch->window, epoch->peer);
        return;
    }
    WaitKind kind = transfers ? WAIT_WINDOW_LOCK_IN_TRANSFER : WAIT_WINDOW_LOCK;
    put_signal(call, ROUTE_AWAIT, SIGNAL_EXCLUSIVE, kind, epoch->window, epoch->peer);
    if (epoch->signal == SIGNAL_EXCLUSIVE) {
        put_signal(call, ROUTE_AWAIT, SIGNAL_SHARED, kind, epoch->window, epoch->peer);
        put_signal(call, ROUTE_AWAIT, SIGNAL_SHARED, kind, epoch->window, NONE);
    }
}

void await_epochs(Recording *call)
{
    const Recorder *recorder = call->recorder;
    for (size_t i = beyond(recorder->epochs.count, MOST_EPOCHS); i < recorder->epochs.count; i++)
        await_epoch(call, &recorder->epochs.items[i]);
}

static void open_epoch(Recording *call, Epoch epoch)
{
    *APPEND(call->recorder->epochs) = epoch;
    await_epoch(call, &epoch);
}

/* Ends an epoch and announces that. A window has locks for many targets at once, but only one epoch that
 * MPI_Win_start has opened. */
static void close_epoch(Recording *call, uint32_t window, uint32_t peer, bool is_lock)
{
    Recorder *recorder = call->recorder;
    for (size_t place = recorder->epochs.count; place--;) {
        Epoch epoch = recorder->epochs.items[place];
        bool is_of_lock = epoch.signal != SIGNAL_COMPLETED;
        if (epoch.window != window || is_of_lock != is_lock || (is_lock && epoch.peer != peer))
            continue;
        recorder->epochs.items[place] = LAST(recorder->epochs);
        recorder->epochs.count--;
        put_signal(call, ROUTE_ANNOUNCE, epoch.signal, 0, window, peer);
        if (epoch.signal == SIGNAL_EXCLUSIVE) /* for those who lock all targets */
            put_signal(call, ROUTE_ANNOUNCE, SIGNAL_EXCLUSIVE, 0, window, NONE);
        await_epoch(call, &epoch);
        return;
    }
    put_operation(call, CODE_UNFOLLOWED, 0);
}

/* Records a post, start, complete, wait or test. They have the same record, so only the region's name tells them
 * apart. */
static void record_group_sync(Recording *call, uint32_t window, uint32_t partners)
{
    note_membership(call->recorder, SPACE_PARTNERS, partners);
    switch (call->style.style) {
    case STYLE_POST:
        put_signal(call, ROUTE_ANNOUNCE, SIGNAL_POSTED, 0, window, partners);
        break;
    case STYLE_ACCESS:
        open_epoch(call, (Epoch){window, partners, SIGNAL_COMPLETED});
        break;
    case STYLE_COMPLETE:
        close_epoch(call, window, partners, false);
        break;
    case STYLE_WINDOW_WAIT:
        put_signal(call, ROUTE_AWAIT, SIGNAL_COMPLETED, WAIT_EARLY_WAIT, window, partners);
        break;
    case STYLE_WINDOW_TEST: /* one that has failed was waiting, for an origin that comes later */
        put_signal(call, ROUTE_AWAIT, SIGNAL_COMPLETED, WAIT_EARLY_WAIT, window, partners);
        put_operation(call, CODE_UNFOLLOWED, 0);
        break;
    default:
        put_operation(call, CODE_UNFOLLOWED, 0);
    }
}

void record_window_record(Recording *call, const RecordRow *record)
{
    uint32_t window = (uint32_t)record->request;
    call->recorder->stream.mpi_operations++;
    if (record->kind == EVENT_RMA_COLLECTIVE_END) {
        /* A fence need not hold anybody, and its record does not say whether it did. */
        Envelope envelope = {.kind = kind_of_collective(record->operation), .pattern = PATTERN_INFERRED, .peer = NONE,
                             .id = window, .tag = SPACE_WINDOW};
        put_meeting(call, envelope, call->enter, call->leave);
    } else if (record->kind == EVENT_RMA_GROUP_SYNC) {
        record_group_sync(call, window, record->tag);
    } else if (record->kind == EVENT_RMA_RELEASE_LOCK) {
        close_epoch(call, window, record->partner, true);
    } else {
        note_membership(call->recorder, SPACE_LOCKERS, window);
        SignalType signal = record->operation == OTF2_EXCLUSIVE_LOCK ? SIGNAL_EXCLUSIVE : SIGNAL_SHARED;
        open_epoch(call, (Epoch){window, record->partner, signal});
    }
}
