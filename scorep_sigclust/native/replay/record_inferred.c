/* Records the MPI calls that have no records. The style of such a call's region tells what it may have done. Where
 * that is not enough to name a partner, the call is marked as unfollowed. */
#include "replay/recorder.h"

Envelope infer_meeting(const Recording *call)
{
    Envelope envelope = {ROUTE_MEETING, call->style.kind, PATTERN_INFERRED, .peer = NONE, .id = call->region,
                         .tag = SPACE_REGION};
    if (call->style.kind == WAIT_FILE_COLLECTIVE) {
        envelope.flags = MOVES_FILE_DATA;
        if (call->recorder->last_file != NONE) {
            envelope.tag = SPACE_FILE;
            envelope.id = call->recorder->last_file;
        }
    }
    return envelope;
}

void abandon_started(Recorder *recorder, size_t count)
{
    Indices *started = &recorder->started;
    for (size_t i = 0; i < count; i++)
        if (started->items[i] != NONE)
            *APPEND(recorder->free_slots) = started->items[i];
    DROP_FIRST(*started, count);
}

/* Gives up the oldest requests without records, and counts them as lost. From now on, any test may be for one
 * of them. */
static void lose_started(Recorder *recorder, size_t count)
{
    recorder->stream.lost_requests += count;
    recorder->is_polling_blindly |= count > 0;
    abandon_started(recorder, count);
}

/* Begins a request that has no records: a collective if it `meets`, or else a file operation. */
static void start_without_record(Recording *call, bool meets)
{
    Recorder *recorder = call->recorder;
    if (recorder->started.count == MOST_STARTED)
        lose_started(recorder, 1);
    uint32_t slot = meets ? take_slot(recorder) : NONE;
    *APPEND(recorder->started) = slot;
    if (meets) {
        uint64_t route = count_started_meeting(recorder, infer_meeting(call));
        put_operation(call, CODE_POST, slot);
        put_word(recorder, route);
    }
}

/* Handles a wait without records. We assume that it has completed the oldest request without records, or all of them
 * if it waits for all. */
static void complete_started(Recording *call)
{
    Recorder *recorder = call->recorder;
    size_t count = call->style.style == STYLE_WAIT_ALL ? recorder->started.count : 1;
    for (size_t i = 0; i < count; i++) {
        uint32_t slot = recorder->started.items[i];
        if (slot == NONE)
            put_operation(call, CODE_FOR_FILES, 0);
        else
            put_operation(call, CODE_COMPLETE, slot);
    }
    abandon_started(recorder, count);
}

/* Adds a test or probe that completed nothing to the current run of polls. */
static void note_poll(Recording *call)
{
    Recorder *recorder = call->recorder;
    Style style = call->style.style;
    if (style == STYLE_TEST && UNLIKELY(recorder->started.count || recorder->is_polling_blindly)) {
        /* It may have completed one of them, and nothing tells. */
        lose_started(recorder, recorder->started.count);
        put_operation(call, CODE_UNFOLLOWED, 0);
        return;
    }
    if (recorder->polling == STYLE_NONE || recorder->polling == STYLE_PROBE || style == STYLE_PROBE)
        recorder->polls_enter = call->enter;
    recorder->polling = style;
    recorder->polls_leave = call->leave;
}

static void note_hidden_receive(Recording *call)
{
    StreamRow *stream = &call->recorder->stream;
    stream->first_lost_receive = earlier_of(stream->first_lost_receive, call->enter);
}

/* Writes a send, receive or wait without records. If it is short, it may have been for MPI_PROC_NULL or a null
 * request, which leave no record either. */
static void put_silent_call(Recording *call)
{
    bool is_short = call->leave - call->enter < call->recorder->null_ticks;
    put_operation(call, is_short ? CODE_PERHAPS_NULL : CODE_UNFOLLOWED, 0);
}

void infer_from_name(Recording *call)
{
    Recorder *recorder = call->recorder;
    switch ((Style)call->style.style) {
    case STYLE_TEST:
    case STYLE_IPROBE:
    case STYLE_PROBE:
        note_poll(call);
        break;
    case STYLE_WAIT:
    case STYLE_WAIT_ALL:
        recorder->is_polling_blindly = false;
        if (recorder->started.count)
            complete_started(call);
        else
            put_silent_call(call);
        break;
    case STYLE_SEND:
    case STYLE_RECEIVE:
    case STYLE_SENDRECV:
        put_silent_call(call);
        break;
    case STYLE_HIDDEN_RECEIVE:
        note_hidden_receive(call);
        put_operation(call, CODE_UNFOLLOWED, 0);
        break;
    case STYLE_HIDDEN_START:
        note_hidden_receive(call);
        recorder->stream.lost_requests++;
        recorder->is_polling_blindly = true;
        break;
    case STYLE_MESSAGE_INIT:
        recorder->has_persistent_messages = true;
        break;
    case STYLE_COLLECTIVE_INIT:
        recorder->has_persistent_collectives = true;
        put_meeting(call, infer_meeting(call), call->enter, call->leave);
        break;
    case STYLE_START: /* a persistent message for MPI_PROC_NULL has no record either */
        if (recorder->has_persistent_collectives || !recorder->has_persistent_messages)
            start_without_record(call, true);
        break;
    case STYLE_START_MEETING:
    case STYLE_START_FILE:
        start_without_record(call, call->style.style == STYLE_START_MEETING);
        break;
    case STYLE_MEETING:
    case STYLE_BRIDGE:
        put_meeting(call, infer_meeting(call), call->enter, call->leave);
        break;
    case STYLE_WINDOW_LOCK:
    case STYLE_WINDOW_TRANSFER:
        if (recorder->epochs.count)
            await_epochs(call);
        else if (call->style.style == STYLE_WINDOW_LOCK)
            put_operation(call, CODE_UNFOLLOWED, 0);
        break;
    case STYLE_UNKNOWN:
    case STYLE_POST:
    case STYLE_ACCESS:
    case STYLE_COMPLETE:
    case STYLE_WINDOW_WAIT:
    case STYLE_WINDOW_TEST:
        put_operation(call, CODE_UNFOLLOWED, 0);
        break;
    default:
        break;
    }
}
