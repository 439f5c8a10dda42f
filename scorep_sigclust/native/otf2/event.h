/* One decoded event, and the layout of every event record.
 *
 * The decoder turns each record into a row of one fixed size, an Event, with its fields in the order in which OTF2
 * stores them. A layout is a string with a letter per field, which says how the field is stored and what it refers
 * to. The decoder, the encoder and the scripts all read the same layouts, which event.c lists. */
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
    EVENT_OMP_FORK, EVENT_OMP_TASK_CREATE = 28, EVENT_OMP_TASK_SWITCH, EVENT_OMP_TASK_COMPLETE, /* of OTF2 1.0 */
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

/* The places in Event.field, for the records that have several fields. */
enum { MESSAGE_PEER, MESSAGE_COMM, MESSAGE_TAG, MESSAGE_BYTES, MESSAGE_REQUEST };
enum { PROBE_MESSAGE = MESSAGE_BYTES }; /* the id of the message that a probe takes, or UINT64_MAX */
enum { MRECV_ID, MRECV_BYTES };            /* of an Mrecv, with its message, or an Imrecv, with its request */
enum { MATCHED_MESSAGE, MATCHED_REQUEST }; /* of an ImrecvRequest */
enum {
    COLLECTIVE_OPERATION, COLLECTIVE_COMM, COLLECTIVE_ROOT, COLLECTIVE_SENT, COLLECTIVE_RECEIVED, COLLECTIVE_REQUEST,
};
enum { METRIC_ID, METRIC_INDEX, METRIC_COUNT, METRIC_TYPE, METRIC_VALUE };
enum { ATTRIBUTE_ID, ATTRIBUTE_TYPE, ATTRIBUTE_VALUE, ATTRIBUTE_FIELDS };
enum { PARAMETER_ID, PARAMETER_VALUE };
enum { CONTEXT_ID, CONTEXT_DISTANCE };
enum { TASK_TEAM, TASK_CREATOR, TASK_GENERATION };
enum { LOCK_PARADIGM, LOCK_ID, LOCK_ORDER };
enum { RMA_WINDOW, RMA_PEER, RMA_BYTES };
enum { RMA_SYNC_TYPE = 2 };
enum { RMA_LOCK_TYPE = 3 };
enum { ATOMIC_TYPE = 2, ATOMIC_SENT, ATOMIC_RECEIVED };
enum { GROUP_SYNC_LEVEL, GROUP_SYNC_WINDOW, GROUP_SYNC_GROUP };
enum {
    RMA_COLLECTIVE_OPERATION, RMA_COLLECTIVE_LEVEL, RMA_COLLECTIVE_WINDOW, RMA_COLLECTIVE_ROOT, RMA_COLLECTIVE_SENT,
    RMA_COLLECTIVE_RECEIVED,
};
enum { IO_HANDLE, IO_BEGIN_MODE, IO_BEGIN_OPERATION = 4 };
enum { IO_COMPLETE_BYTES = 1, IO_COMPLETE_OPERATION };
enum { IO_CANCELLED_OPERATION = 1 };

enum { LIST_LENGTH = 1 }; /* as Metric and ProgramBegin are stored: how many values or arguments follow */

/* The operation of a collective. */
enum {
    OTF2_BARRIER, OTF2_BCAST, OTF2_GATHER, OTF2_GATHERV, OTF2_SCATTER, OTF2_SCATTERV, OTF2_ALLGATHER, OTF2_ALLGATHERV,
    OTF2_ALLTOALL, OTF2_ALLTOALLV, OTF2_ALLTOALLW, OTF2_ALLREDUCE, OTF2_REDUCE, OTF2_REDUCE_SCATTER, OTF2_SCAN,
    OTF2_EXSCAN, OTF2_REDUCE_SCATTER_BLOCK, OTF2_CREATE_HANDLE, OTF2_DESTROY_HANDLE, OTF2_ALLOCATE, OTF2_DEALLOCATE,
    OTF2_CREATE_AND_ALLOCATE, OTF2_DESTROY_AND_DEALLOCATE,
};

enum { NO_PARTNER = -1 };

/* EVENT_ROW in model/events.py. A Metric record gives a row per value: metric, index, count, type, value. */
typedef struct {
    uint64_t time;
    uint64_t field[EVENT_FIELDS];
    uint32_t kind;
    uint32_t path;   /* the call path in which it happened; the fold fills this in */
    int64_t partner; /* the world rank at the other end of a message, or NO_PARTNER; the fold fills this in */
} Event;

/* Tells whether a row counts as an event. A Metric record counts once, with its first value. */
static inline bool starts_event(const Event *row)
{
    return row->kind != EVENT_ATTRIBUTE && row->kind != EVENT_ARGUMENT
           && !(row->kind == EVENT_METRIC && row->field[METRIC_INDEX]);
}

ALWAYS_INLINE bool is_enter_or_leave(uint32_t kind)
{
    return (kind | 1) == EVENT_LEAVE; /* the two types differ only in their lowest bit */
}

ALWAYS_INLINE bool is_context_event(uint32_t kind)
{
    return kind >= EVENT_CONTEXT_ENTER && kind <= EVENT_CONTEXT_SAMPLE;
}

/* Tells whether a row is an attribute or a program argument. Both belong to the event that follows. */
ALWAYS_INLINE bool belongs_to_next_event(uint32_t kind)
{
    return kind == EVENT_ATTRIBUTE || kind == EVENT_ARGUMENT;
}

/* The kinds of id that local definitions can map. */
enum {
    MAPPING_STRING, MAPPING_ATTRIBUTE, MAPPING_LOCATION, MAPPING_REGION, MAPPING_GROUP, MAPPING_METRIC,
    MAPPING_COMM, MAPPING_PARAMETER, MAPPING_WINDOW, MAPPING_SOURCE, MAPPING_CONTEXT, MAPPING_INTERRUPT,
    MAPPING_IO_FILE, MAPPING_IO_HANDLE, MAPPING_LOCATION_GROUP, MAPPING_COUNT,
};

/* Returns a letter per field of a record type, or NULL for a type that we do not know. */
const char *event_layout(uint32_t kind);
/* Returns the MAPPING_... that applies to a field with this letter, or -1 if the field is no reference. */
int field_mapping(char letter);
/* Returns the most bytes that a packed field with this letter can have: 4 or 8. */
ALWAYS_INLINE unsigned field_width(char letter)
{
    return letter == 'q' || letter == 'r' || letter == 'z' ? 8 : 4;
}

/* Tells whether a record is one packed number right after its type. All other records begin with their length. */
ALWAYS_INLINE bool has_no_length(uint32_t kind)
{
    const uint32_t kinds = 1u << EVENT_ENTER | 1u << EVENT_LEAVE | 1u << EVENT_ISEND_COMPLETE
                           | 1u << EVENT_IRECV_REQUEST | 1u << EVENT_REQUEST_TEST | 1u << EVENT_REQUEST_CANCELLED
                           | 1u << EVENT_OMP_FORK | 1u << EVENT_OMP_TASK_CREATE | 1u << EVENT_OMP_TASK_SWITCH
                           | 1u << EVENT_OMP_TASK_COMPLETE;
    return kind < 32 && kinds >> kind & 1;
}

ALWAYS_INLINE bool is_mpi_record(uint32_t kind)
{
    return (kind >= EVENT_SEND && kind <= EVENT_COLLECTIVE_END)
           || (kind >= EVENT_COLLECTIVE_REQUEST && kind <= EVENT_IMRECV);
}

#endif
