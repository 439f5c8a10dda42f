/* Turns a location's calls into the operations that the replay follows, and writes them to a scratch file.
 *
 * A request is posted by one operation and completed by another, and both name the same slot. A posting
 * learns from its completion what it was for, so that the replay can match in the order of posting. */
#ifndef SIGCLUST_OPERATIONS_H
#define SIGCLUST_OPERATIONS_H

#include "base/map.h"
#include "fold/tap.h"

typedef enum {
    OP_NOTHING, /* a request that was cancelled, or never came to anything */
    OP_SEND, OP_RECEIVE, OP_COLLECTIVE,
    OP_POLLS, /* the probes or failed tests that lead up to this call */
    OP_PAUSE, /* recording was switched off */
} OperationKind;

enum { POSTS = 1, COMPLETES = 2, ENDS_CALL = 4, SENDS_BYTES = 8, RECEIVES_BYTES = 16 };

/* Style in analyses/waits/operations.py: how a region waits. */
typedef enum {
    STYLE_OTHER, STYLE_WAITS_FOR_RECEIVER, STYLE_SENDRECV, STYLE_TEST, STYLE_IPROBE, STYLE_PROBE, STYLE_FILE,
    STYLE_INIT, STYLE_FINALIZE, STYLE_IMPLICIT_BARRIER, STYLE_EXPLICIT_BARRIER,
} CallStyle;

/* Who needs whom in a collective. Pattern in analyses/waits/operations.py has those that the clocks use. */
typedef enum {
    PATTERN_NONE, PATTERN_BARRIER, PATTERN_ALL_TO_ALL, PATTERN_ALLTOALLV, PATTERN_BROADCAST, PATTERN_REDUCE,
    PATTERN_SCAN,
    PATTERN_FORK, PATTERN_IMPLICIT_BARRIER, PATTERN_EXPLICIT_BARRIER, /* among threads */
} Pattern;

/* OPERATION_ROW in analyses/waits/operations.py. */
typedef struct {
    uint64_t enter, leave; /* of the call */
    uint64_t aside;        /* ticks in MPI calls without operations, since the last; of a thread barrier, in tasks */
    uint32_t spent, path;  /* how many of the location's SpentRows come before the call */
    uint32_t peer, comm;
    uint32_t tag;          /* of a collective: the ticks from its end to the Leave */
    uint32_t slot;
    uint32_t lag;          /* ticks from the Enter to a send or the begin of a collective; from a receive to the Leave */
    uint8_t kind, flags, style, pattern;
} Operation;

/* STREAM_ROW in analyses/waits/operations.py: what a location has written. */
typedef struct {
    uint64_t operations, spent;
    uint64_t most_waits;
    uint64_t mpi_operations;
    uint64_t aside;                  /* after the last operation */
    uint64_t init_enter, init_leave; /* 0 without MPI_Init */
    uint64_t init_spent, init_path;
    uint64_t final_enter;            /* 0 without MPI_Finalize */
    uint64_t final_spent;
} StreamRow;

enum { MOST_POLLING_PATHS = 4 };

typedef struct {
    uint64_t posting; /* its row in the file */
    OperationKind kind;
} Request;

typedef struct {
    int descriptor;
    Bytes styles; /* per region */
    ARRAY(Operation) buffer;
    uint64_t written;

    /* The location. */
    StreamRow stream;
    Map request_slots;
    ARRAY(Request) requests; /* per slot */
    Indices free_slots;
    Operation polls; /* OP_NOTHING unless the last call was one */
    Indices teams;   /* those that the thread is in, outermost first */
    Operation fork;  /* OP_NOTHING unless the next team is its own */
    Map known_groups;
    Indices groups; /* pairs of a communicator of collectives, and whether it is a team */
} OperationWriter;

void operations_add(OperationWriter *writer, const CallRow *calls, size_t call_count, const RecordRow *records,
                    size_t record_count, size_t spent_count);
/* Take `stream` and `groups` first. */
void operations_begin_location(OperationWriter *writer);
void operations_flush(OperationWriter *writer);
void operations_free(OperationWriter *writer);

ALWAYS_INLINE uint64_t beyond(uint64_t later, uint64_t earlier)
{
    return later > earlier ? later - earlier : 0;
}

#endif
