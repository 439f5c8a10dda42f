/* One decoded event, and the layout of every event record. */
#ifndef SIGCLUST_EVENT_H
#define SIGCLUST_EVENT_H

#include "base/base.h"

enum {
    RECORD_PADDING = 0, RECORD_END_OF_BUFFER, RECORD_END_OF_FILE, RECORD_CHUNK_HEADER, RECORD_TIMESTAMP = 5,
    /* Rows that are not events: they belong to the event that follows. */
    EVENT_ATTRIBUTE = 6, EVENT_ARGUMENT,
    EVENT_BUFFER_FLUSH = 10, EVENT_MEASUREMENT_ON_OFF, EVENT_ENTER, EVENT_LEAVE,
    EVENT_SEND, EVENT_ISEND, EVENT_ISEND_COMPLETE, EVENT_IRECV_REQUEST, EVENT_RECV, EVENT_IRECV,
    EVENT_REQUEST_TEST, EVENT_REQUEST_CANCELLED, EVENT_COLLECTIVE_BEGIN, EVENT_COLLECTIVE_END,
    EVENT_METRIC = 31, EVENT_PARAMETER_STRING, EVENT_PARAMETER_INT, EVENT_PARAMETER_UNSIGNED,
    EVENT_RMA_WIN_CREATE, EVENT_RMA_COLLECTIVE_END = 38, EVENT_RMA_GROUP_SYNC,
    EVENT_RMA_REQUEST_LOCK, EVENT_RMA_ACQUIRE_LOCK, EVENT_RMA_RELEASE_LOCK = 43, EVENT_RMA_SYNC,
    EVENT_RMA_PUT = 46, EVENT_RMA_GET, EVENT_RMA_ATOMIC, EVENT_RMA_OP_COMPLETE_REMOTE = 52,
    EVENT_THREAD_FORK, EVENT_THREAD_JOIN, EVENT_TEAM_BEGIN, EVENT_TEAM_END, EVENT_ACQUIRE_LOCK, EVENT_RELEASE_LOCK,
    EVENT_TASK_CREATE, EVENT_TASK_SWITCH, EVENT_TASK_COMPLETE,
    EVENT_THREAD_CREATE, EVENT_THREAD_BEGIN, EVENT_THREAD_WAIT, EVENT_THREAD_END,
    EVENT_CONTEXT_ENTER, EVENT_CONTEXT_LEAVE, EVENT_CONTEXT_SAMPLE,
    EVENT_IO_CREATE_HANDLE, EVENT_IO_DESTROY_HANDLE, EVENT_IO_BEGIN = 75, EVENT_IO_COMPLETE = 78, EVENT_IO_CANCELLED,
    EVENT_IO_TRY_LOCK = 82, EVENT_PROGRAM_BEGIN, EVENT_PROGRAM_END,
    EVENT_COLLECTIVE_REQUEST, EVENT_COLLECTIVE_COMPLETE, EVENT_COMM_CREATE, EVENT_COMM_DESTROY,
    EVENT_PROBE, EVENT_MRECV, EVENT_IMRECV_REQUEST, EVENT_IMRECV,
    EVENT_KIND_COUNT,
};

enum { EVENT_FIELDS = 6 };

/* EVENT_ROW in model/events.py. A Metric record gives a row per value: metric, index, count, type, value. */
typedef struct {
    uint64_t time;
    uint64_t field[EVENT_FIELDS];
    uint32_t kind;
    uint32_t path;
    int64_t partner;
} Event;

static inline bool starts_event(const Event *row)
{
    return row->kind != EVENT_ATTRIBUTE && row->kind != EVENT_ARGUMENT
           && !(row->kind == EVENT_METRIC && row->field[1]);
}

/* The kinds of id that local definitions can map. */
enum {
    MAPPING_STRING, MAPPING_ATTRIBUTE, MAPPING_LOCATION, MAPPING_REGION, MAPPING_GROUP, MAPPING_METRIC,
    MAPPING_COMM, MAPPING_PARAMETER, MAPPING_WINDOW, MAPPING_SOURCE, MAPPING_CONTEXT, MAPPING_INTERRUPT,
    MAPPING_IO_FILE, MAPPING_IO_HANDLE, MAPPING_LOCATION_GROUP, MAPPING_COUNT,
};

/* A letter per field; see event.c. NULL for a type that we do not know. */
const char *event_layout(uint32_t kind);
/* The mapping that a field's letter stands for, or -1. */
int field_mapping(char letter);
/* 4 or 8 for a packed field. */
ALWAYS_INLINE unsigned field_width(char letter)
{
    return letter == 'q' || letter == 'r' || letter == 'z' ? 8 : 4;
}

ALWAYS_INLINE bool has_no_length(uint32_t kind)
{
    const uint32_t kinds = 3u << EVENT_ENTER | 3u << EVENT_ISEND_COMPLETE | 3u << EVENT_REQUEST_TEST
                           | 1u << 24 | 7u << 28; /* the OpenMP events of OTF2 1.0 */
    return kind < 32 && kinds >> kind & 1;
}

ALWAYS_INLINE bool is_mpi_record(uint32_t kind)
{
    return (kind >= EVENT_SEND && kind <= EVENT_COLLECTIVE_END)
           || (kind >= EVENT_COLLECTIVE_REQUEST && kind <= EVENT_IMRECV);
}

#endif
