/* Notes for collectors what the fast loop has declined. */
#include "fold/fold.h"

void fold_tap(Fold *fold, const bool wanted[RECORD_KINDS], bool with_calls)
{
    Tap *tap = &fold->tap;
    tap->with_calls = with_calls;
    for (int kind = 0; kind < RECORD_KINDS; kind++)
        tap->with_rows |= tap->wanted[kind] = wanted[kind];
}

static RecordRow describe_record(Fold *fold, const Event *row)
{
    const uint64_t *field = row->field;
    RecordRow record = {.time = row->time, .partner = NONE, .comm = NONE, .kind = (uint8_t)row->kind};
    switch (row->kind) {
    case EVENT_SEND: case EVENT_ISEND: case EVENT_RECV: case EVENT_IRECV:
        return message_record(describe_message(fold, top_frame(fold), row->kind, field), row->time, field[4]);
    case EVENT_PROBE:
        record.comm = defined(fold->tables, IDS_COMM, field[1]);
        record.partner = (uint32_t)row->partner;
        if (field[3] == UINT64_MAX)
            record.partner = plain_world_rank(fold->tables, record.comm, field[0]);
        record.tag = (uint32_t)field[2];
        record.request = field[3];
        break;
    case EVENT_COLLECTIVE_END: case EVENT_COLLECTIVE_COMPLETE:
        return collective_record(fold, row->kind, row->time, field, field[5]);
    case EVENT_IMRECV_REQUEST:
        record.tag = (uint32_t)field[0];
        record.request = field[1];
        break;
    case EVENT_TEAM_BEGIN: case EVENT_TEAM_END:
        record.comm = id_table_get(&fold->tables->ids[IDS_COMM], field[0]);
        break;
    case EVENT_MEASUREMENT_ON_OFF:
        record.operation = (uint8_t)field[0];
        break;
    case EVENT_TASK_SWITCH:
        record.operation = field[2] != 0;
        break;
    case EVENT_RMA_COLLECTIVE_END:
        record.operation = (uint8_t)field[0];
        record.request = field[2];
        break;
    case EVENT_RMA_GROUP_SYNC:
        record.request = field[1];
        record.tag = (uint32_t)field[2];
        break;
    case EVENT_RMA_REQUEST_LOCK: case EVENT_RMA_ACQUIRE_LOCK: case EVENT_RMA_RELEASE_LOCK:
        record.request = field[0];
        record.partner = plain_world_rank(fold->tables, defined(fold->tables, IDS_WINDOW, field[0]), field[1]);
        record.operation = row->kind == EVENT_RMA_RELEASE_LOCK ? 0 : (uint8_t)field[3];
        break;
    case EVENT_ACQUIRE_LOCK: case EVENT_RELEASE_LOCK:
        record.operation = (uint8_t)field[0];
        record.request = field[1];
        record.tag = (uint32_t)field[2];
        break;
    case EVENT_COLLECTIVE_BEGIN: case EVENT_THREAD_FORK: case EVENT_THREAD_JOIN:
        break;
    default:
        record.request = field[0];
    }
    return record;
}

static bool is_record_of_calls(const Fold *fold, uint32_t kind)
{
    switch (kind) {
    case EVENT_MEASUREMENT_ON_OFF: case EVENT_THREAD_FORK ... EVENT_TEAM_END:
        return true;
    case EVENT_TASK_SWITCH:
        return fold->tap.in_call;
    case EVENT_ACQUIRE_LOCK: case EVENT_RELEASE_LOCK:
        return !fold->mpi_depth;
    case EVENT_RMA_COLLECTIVE_END ... EVENT_RMA_ACQUIRE_LOCK: case EVENT_RMA_RELEASE_LOCK:
    case EVENT_IO_CREATE_HANDLE: case EVENT_IO_DESTROY_HANDLE: case EVENT_IO_BEGIN:
        return fold->mpi_depth;
    case EVENT_REQUEST_TEST: case EVENT_COMM_CREATE: case EVENT_COMM_DESTROY:
        return false;
    default:
        return is_mpi_record(kind);
    }
}

void tap_event(Fold *fold, const Event *row)
{
    Tap *tap = &fold->tap;
    if (row->kind < RECORD_KINDS && tap->wanted[row->kind])
        *APPEND(tap->rows) = *row;
    if (!tap->with_calls || !is_record_of_calls(fold, row->kind))
        return;
    RecordRow record = describe_record(fold, row);
    if (tap->in_call) {
        tap_record(tap, top_frame(fold), record);
        return;
    }
    const Frame *frame = top_frame(fold);
    if (row->kind == EVENT_ACQUIRE_LOCK && frame->region < FRAME_BASE && frame->entered == fold->charged) {
        /* The thread has waited for the lock since it entered this region. */
        tap_begin_call(tap, &fold->tree, frame->node, frame->region, frame->entered);
    } else {
        charge_time_early(fold);
        tap_begin_call(tap, &fold->tree, frame->node, NONE, row->time);
    }
    *APPEND(tap->records) = record;
    tap_end_call(tap, row->time);
}
