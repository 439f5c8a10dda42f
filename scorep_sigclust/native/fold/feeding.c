/* Feeds the collectors the events that do not go through the fast loop. */
#include "fold/steps.h"

void fold_feed(Fold *fold, const bool wanted[RECORD_KINDS], bool with_calls)
{
    Feed *feed = &fold->feed;
    feed->with_calls = with_calls;
    for (int kind = 0; kind < RECORD_KINDS; kind++) {
        feed->wanted[kind] = wanted[kind];
        feed->with_rows |= wanted[kind];
    }
}

/* Returns the world rank of the peer that a one-sided record names. */
static uint32_t window_peer(const Tables *tables, const uint64_t *field)
{
    uint32_t comm = defined(tables, IDS_WINDOW, field[RMA_WINDOW]);
    return plain_world_rank(tables, comm, field[RMA_PEER]);
}

/* Packs an event into a RecordRow. model/events.py says what each member holds for each kind. */
static RecordRow describe_record(Fold *fold, const Event *row)
{
    const uint64_t *field = row->field;
    RecordRow record = {.time = row->time, .partner = NONE, .comm = NONE, .kind = (uint8_t)row->kind};
    switch (row->kind) {
    case EVENT_SEND: case EVENT_ISEND: case EVENT_RECV: case EVENT_IRECV: {
        Message message = describe_message(fold, top_frame(fold), row->kind, field);
        return message_record(message, row->time, field[MESSAGE_REQUEST]);
    }
    case EVENT_PROBE:
        record.comm = defined(fold->tables, IDS_COMM, field[MESSAGE_COMM]);
        record.partner = (uint32_t)row->partner;
        if (field[PROBE_MESSAGE] == UINT64_MAX)
            record.partner = plain_world_rank(fold->tables, record.comm, field[MESSAGE_PEER]);
        record.tag = (uint32_t)field[MESSAGE_TAG];
        record.request = field[PROBE_MESSAGE];
        break;
    case EVENT_COLLECTIVE_END:
    case EVENT_COLLECTIVE_COMPLETE:
        return collective_record(fold, row->kind, row->time, field, field[COLLECTIVE_REQUEST]);
    case EVENT_IMRECV_REQUEST:
        record.tag = (uint32_t)field[MATCHED_MESSAGE];
        record.request = field[MATCHED_REQUEST];
        break;
    case EVENT_TEAM_BEGIN:
    case EVENT_TEAM_END:
        record.comm = id_table_get(&fold->tables->ids[IDS_COMM], field[0]);
        break;
    case EVENT_MEASUREMENT_ON_OFF:
        record.operation = (uint8_t)field[0];
        break;
    case EVENT_TASK_SWITCH:
        record.operation = field[TASK_GENERATION] != 0;
        break;
    case EVENT_RMA_COLLECTIVE_END:
        record.operation = (uint8_t)field[RMA_COLLECTIVE_OPERATION];
        record.request = field[RMA_COLLECTIVE_WINDOW];
        break;
    case EVENT_RMA_GROUP_SYNC:
        record.request = field[GROUP_SYNC_WINDOW];
        record.tag = (uint32_t)field[GROUP_SYNC_GROUP];
        break;
    case EVENT_RMA_REQUEST_LOCK:
    case EVENT_RMA_ACQUIRE_LOCK:
    case EVENT_RMA_RELEASE_LOCK:
        record.request = field[RMA_WINDOW];
        record.partner = window_peer(fold->tables, field);
        record.operation = row->kind == EVENT_RMA_RELEASE_LOCK ? 0 : (uint8_t)field[RMA_LOCK_TYPE];
        break;
    case EVENT_ACQUIRE_LOCK:
    case EVENT_RELEASE_LOCK:
        record.operation = (uint8_t)field[LOCK_PARADIGM];
        record.request = field[LOCK_ID];
        record.tag = (uint32_t)field[LOCK_ORDER];
        break;
    case EVENT_COLLECTIVE_BEGIN:
    case EVENT_THREAD_FORK:
    case EVENT_THREAD_JOIN:
        break;
    default:
        record.request = field[0];
    }
    return record;
}

/* Tells whether collectors of calls get an event of this kind, at this place. */
static bool is_record_of_calls(const Fold *fold, uint32_t kind)
{
    switch (kind) {
    case EVENT_MEASUREMENT_ON_OFF:
    case EVENT_THREAD_FORK ... EVENT_TEAM_END:
        return true;
    case EVENT_TASK_SWITCH:
        return fold->feed.in_call;
    case EVENT_ACQUIRE_LOCK:
    case EVENT_RELEASE_LOCK:
        return !fold->mpi_depth;
    case EVENT_RMA_COLLECTIVE_END ... EVENT_RMA_ACQUIRE_LOCK:
    case EVENT_RMA_RELEASE_LOCK:
    case EVENT_IO_CREATE_HANDLE:
    case EVENT_IO_DESTROY_HANDLE:
    case EVENT_IO_BEGIN:
        return fold->mpi_depth;
    case EVENT_REQUEST_TEST:
    case EVENT_COMM_CREATE:
    case EVENT_COMM_DESTROY:
        return false;
    default:
        return is_mpi_record(kind);
    }
}

void feed_event(Fold *fold, const Event *row)
{
    Feed *feed = &fold->feed;
    if (row->kind < RECORD_KINDS && feed->wanted[row->kind])
        *APPEND(feed->rows) = *row;
    if (!feed->with_calls || !is_record_of_calls(fold, row->kind))
        return;
    RecordRow record = describe_record(fold, row);
    if (feed->in_call) {
        feed_record(feed, top_frame(fold), record);
        return;
    }
    /* A record outside all calls gets a call of its own. */
    const Frame *frame = top_frame(fold);
    if (row->kind == EVENT_ACQUIRE_LOCK && frame->region < FRAME_BASE && frame->entered == fold->charged) {
        /* The thread has waited for the lock since it entered this region. */
        feed_begin_call(feed, &fold->tree, frame->node, frame->region, frame->entered);
    } else {
        charge_time_early(fold);
        feed_begin_call(feed, &fold->tree, frame->node, NONE, row->time);
    }
    *APPEND(feed->records) = record;
    feed_end_call(feed, row->time);
}
