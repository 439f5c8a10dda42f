/* Turns the calls of consecutive locations into the tapes of stream.h, while the trace is read.
 *
 * The calls come from the fold's feed (fold/feed.h), with each rank's master first. The recorder sees one location
 * at a time, so it matches nothing. We do not assume that every call has its records: where they are missing, the
 * style of the call's region says what it may have done.
 *
 * The steps, for each call:
 * 1. Write the time since the last call to `spent`.
 * 2. Turn each of its records into an operation, and write those to `calls`. A call without operations is left out.
 * 3. When a request completes, amend its posting with the route that is now known.
 * 4. Count what the replay must know before it starts (survey.c).
 *
 * recorder.c has the course of a location and its tapes, record_mpi.c messages and collectives, record_inferred.c
 * MPI calls without records, record_windows.c one-sided MPI, and record_threads.c threads and GPUs. */
#ifndef SIGCLUST_RECORDER_H
#define SIGCLUST_RECORDER_H

#include "base/map.h"
#include "fold/feed.h"
#include "replay/stream.h"

/* STYLE_ROW in analyses/waits/styles.py. `kind` is that of the waits that only the region's name tells apart. */
typedef struct {
    uint8_t style, kind;
} StyleRow;

/* MEMBERSHIP_ROW in analyses/waits/recorder.py: how often a location took part in a group's meetings. */
typedef struct {
    uint32_t location, space, id, pauses;
    uint64_t count;
} MembershipRow;

/* BALANCE_ROW there: the sends to a rank, less its receives, in one bucket of channels. */
typedef struct {
    uint32_t rank, bucket;
    int64_t excess;
} BalanceRow;

typedef enum { SAMPLE_MEETING, SAMPLE_SEND, SAMPLE_RECEIVE } SampleRole;

/* SAMPLE_ROW there: a call from which clocks can be compared. The calls that belong together have the same id. */
typedef struct {
    uint64_t id, enter, leave;
    uint32_t location, role;
    uint32_t comm, bucket; /* of a meeting, and of a message */
} SampleRow;

/* Keeps the calls with the lowest ids, so that partners keep the same ones. */
typedef struct {
    ARRAY(SampleRow) rows;
    uint64_t limit;
} Samples;

/* A route that this location has used lately. */
typedef struct {
    Envelope envelope;
    uint32_t membership; /* of a meeting */
    uint64_t number;
    uint64_t uses;
    uint64_t hash;
} KnownRoute;

/* A request that has been posted. Its place in `requests` is called its slot. */
typedef struct {
    uint64_t id;
    uint64_t position; /* of its route among the location's words */
    uint64_t enter;
    uint32_t known;    /* of a send: its place in `routes`, while `generation` lasts */
    uint32_t generation;
    uint32_t receiver; /* of a send */
    uint8_t record;    /* the kind of record that posted it, or 0 if it is not under way */
    StyleRow style;    /* of the call that posted it */
} Request;

/* An epoch of one-sided MPI that is open. Any call in it may be the one that has to wait. */
typedef struct {
    uint32_t window, peer;
    SignalType signal; /* which is announced when it ends */
} Epoch;

enum { REQUEST_HINTS = 256, MOST_STARTED = 64 };

typedef struct {
    /* The task. */
    TapeFile file;
    ARRAY(StyleRow) styles; /* per region */
    size_t chunk_words, most_samples;
    uint64_t null_ticks; /* a call that talks to nobody is shorter than this */
    bool has_conditions; /* only then may a thread sleep until another has completed its receive */
    ARRAY(StreamRow) streams;
    ARRAY(MembershipRow) memberships;
    ARRAY(BalanceRow) balances;
    Map balance_index;
    ARRAY(SampleRow) samples;

    /* The rank, whose master comes first. */
    uint32_t rank;
    uint64_t master_start, master_end;
    bool has_forked, has_sleepers;
    Words left_receives;     /* when its threads posted the receives that they did not complete themselves */
    Map left_receives_index; /* by the id of the request */

    /* The location. */
    uint32_t location;
    bool is_master, is_device, has_begun;
    StreamRow stream;

    Words spent;
    TapeIndex spent_index;
    uint64_t spent_start, spent_clock; /* the times at which the rows in `spent` begin and end */
    ARRAY(SpentRow) gap;               /* rows that wait for the next call */

    Words calls;            /* the latest are held back, so that most postings can be amended in place */
    uint64_t written_words; /* before those */
    TapeIndex cuts;         /* the chunks that `calls` will become; `offset` is a position */
    TapeIndex call_index;
    Words amendments;
    uint64_t last_leave, local_ticks;

    Words route_words;
    TapeIndex route_index;
    ARRAY(KnownRoute) routes;
    Map route_places, membership_index;
    uint32_t generation; /* how often `routes` was emptied */
    Samples meeting_samples, message_samples;

    ARRAY(Request) requests; /* per slot */
    Indices free_slots;
    uint32_t request_hints[REQUEST_HINTS]; /* by the low bits of an id: a slot that may hold it */
    Map displaced_requests;                /* the slots of those whose hint another has taken */
    size_t open_receives;
    uint64_t last_progress; /* when the last call ended in which MPI could move messages */
    Indices partners;       /* of the messages that the current call completes */
    Indices started; /* the slots of requests that have no records, oldest first; NONE for one rank's file operation */
    bool is_polling_blindly; /* its tests may be for a request that has no records */
    bool has_persistent_messages, has_persistent_collectives;
    uint32_t last_file;

    Style polling; /* that of the last call if it was a poll that has completed nothing, else STYLE_NONE */
    uint64_t polls_enter, polls_leave;

    ARRAY(Epoch) epochs;
    Indices teams; /* those that the thread is in, outermost first */
    bool is_forking, is_worker;
    uint64_t fork_time, idle_since;
    uint32_t idle_path;
    /* Between a fork and its join, the own time of the path that has forked is not its work, but that of this owner. */
    uint32_t forking_path, forking_owner;
    Map lock_depths;
} Recorder;

void recorder_begin_location(Recorder *recorder, uint32_t rank, uint32_t location, bool is_master, bool is_device);
void recorder_add(Recorder *recorder, const CallRow *calls, size_t call_count, const RecordRow *records,
                  size_t record_count, const SpentRow *spent, size_t spent_count);
void recorder_end_location(Recorder *recorder);
void recorder_free(Recorder *recorder);

/* The rest is shared between the recorder's own files. */

/* A call on its way to the tape. It gets there with its first operation. */
typedef struct {
    Recorder *recorder;
    uint64_t enter, leave;
    uint32_t path, region;
    StyleRow style;
    size_t head, last_operation; /* places in `calls`; the second is 0 until it has an operation */
    uint64_t collective_begin, collective_end;
    uint64_t task_since, task_ticks;
    uint32_t file;
    bool has_met, has_completed, has_lock;
    bool was_away; /* it follows a long time outside MPI */
    bool is_long;
} Recording;

enum { MOST_WORDS_AT_ONCE = 16 };

/* Appends a word to `calls`. put_operation() has left room for it. */
ALWAYS_INLINE void put_word(Recorder *recorder, uint64_t word)
{
    recorder->calls.items[recorder->calls.count++] = word;
}

/* Writes the failed polls that lead up to this call, if it is one that can end them. */
void put_polls(Recording *call);

/* Writes the words that come before a call's first operation. */
ALWAYS_INLINE void put_head(Recording *call)
{
    Recorder *recorder = call->recorder;
    call->enter = later_of(call->enter, recorder->last_leave);
    call->leave = later_of(call->leave, call->enter);
    call->head = recorder->calls.count;
    put_word(recorder, (uint64_t)call->path << 1 | (recorder->local_ticks != 0));
    put_word(recorder, call->enter - recorder->last_leave);
    put_word(recorder, call->leave - call->enter);
    if (UNLIKELY(recorder->local_ticks)) {
        put_word(recorder, recorder->local_ticks);
        recorder->local_ticks = 0;
    }
    if (UNLIKELY(recorder->polling != STYLE_NONE))
        put_polls(call);
}

/* Writes an operation's first word, and leaves room for those that follow it. */
ALWAYS_INLINE void put_operation(Recording *call, OperationCode code, uint64_t slot)
{
    Recorder *recorder = call->recorder;
    RESERVE(recorder->calls, recorder->calls.count + MOST_WORDS_AT_ONCE);
    if (!call->last_operation)
        put_head(call);
    call->last_operation = recorder->calls.count;
    put_word(recorder, slot << SLOT_SHIFT | code);
}

/* Ends the current chunk of `calls` here. Writes older chunks if many are held back. */
void cut_chunk(Recorder *recorder);

/* Marks the call's last operation. Does nothing if the call has none. */
ALWAYS_INLINE void end_recording(Recording *call)
{
    Recorder *recorder = call->recorder;
    if (!call->last_operation)
        return;
    recorder->calls.items[call->last_operation] |= LAST_OPERATION;
    recorder->last_leave = call->leave;
    call->last_operation = 0;
    uint64_t chunk_start = recorder->cuts.items[recorder->cuts.count - 1].offset;
    if (UNLIKELY(recorder->written_words + recorder->calls.count - chunk_start >= recorder->chunk_words))
        cut_chunk(recorder);
}

/* Writes a route and returns its number, but does not remember it for find_route(). */
uint64_t add_route(Recorder *recorder, Envelope envelope);
KnownRoute *learn_route(Recorder *recorder, Envelope envelope, uint64_t first, uint64_t second);
/* Replaces the route at a position in `calls`. */
void amend_route(Recorder *recorder, uint64_t position, uint64_t route);

/* Finds or adds the route of an envelope. The address holds until the next route is looked for. */
ALWAYS_INLINE KnownRoute *find_route(Recorder *recorder, Envelope envelope)
{
    uint64_t first = (uint64_t)envelope.peer << 32 | envelope_head(&envelope);
    uint64_t second = channel_label(&envelope);
    uint32_t place = map_get(&recorder->route_places, first, second);
    return LIKELY(place != NONE) ? &recorder->routes.items[place] : learn_route(recorder, envelope, first, second);
}

/* Writes an operation that is posted and completed at once. */
void put_blocking(Recording *call, uint64_t route);
/* Writes an operation that announces or awaits a signal. */
void put_signal(Recording *call, RouteType type, SignalType signal, WaitKind kind, uint32_t window, uint32_t peer);
/* Writes the call's part in a meeting, from `begin` to `end`. */
void put_meeting(Recording *call, Envelope envelope, uint64_t begin, uint64_t end);

/* Returns a slot that no request uses. */
ALWAYS_INLINE uint32_t take_slot(Recorder *recorder)
{
    if (LIKELY(recorder->free_slots.count))
        return POP(recorder->free_slots);
    APPEND(recorder->requests)->record = 0;
    return (uint32_t)recorder->requests.count - 1;
}

void record_mpi_call(Recording *call, const RecordRow *records, const RecordRow *end);
/* Writes an operation that others may wait for, but that waits for nobody. */
void put_unawaited(Recording *call, uint64_t route);
/* Counts a meeting that does not block, and returns its route. */
uint64_t count_started_meeting(Recorder *recorder, Envelope envelope);
/* Gives up the requests that are still open at the end of a location. */
void end_requests(Recorder *recorder);
/* Returns the envelope of a collective without a record. We assume that each rank's kth such call belongs to the
 * same meeting, counting the calls on one file, or else those with one name. */
Envelope infer_meeting(const Recording *call);
/* Gives up the oldest requests without records. The replay forgets each when its slot is used again. */
void abandon_started(Recorder *recorder, size_t count);
/* Records a call without records, from the style of its region. */
void infer_from_name(Recording *call);
void record_window_record(Recording *call, const RecordRow *record);
/* Makes the call await whatever its open epochs need. */
void await_epochs(Recording *call);
void record_thread_record(Recording *call, const RecordRow *record);
void record_thread_call(Recording *call);
void record_kernel(Recording *call);
/* Keeps a receive that its thread has not completed, since a progress thread may do that. */
void leave_receive_open(Recorder *recorder, const Request *request);
/* Makes a progress thread idle until another thread has posted the receive that it completes. Call this before
 * recording that completion. */
void idle_until_posted(const Recording *call, uint64_t id);
/* Tells the rank's sleeping threads that this one has got what they may be waiting for. */
void wake_sleepers(Recorder *recorder, uint64_t time, uint32_t path);
/* Notes when the master's work ends, so that its workers can be idle until then. */
void end_master(Recorder *recorder, uint64_t time, uint32_t path);
void end_threads(Recorder *recorder, uint64_t time);

/* Returns the place of the location's MembershipRow for that group, and adds the row if it is new. */
uint32_t note_membership(Recorder *recorder, Space space, uint32_t id);
/* Adds a sample. If there are too many, halves the limit and drops those above it. */
void add_sample(Recorder *recorder, Samples *samples, SampleRow row);
/* Adds the messages of the known routes to the balances, and forgets the routes. */
void forget_known_routes(Recorder *recorder);
void begin_survey(Recorder *recorder);
void end_survey(Recorder *recorder);

#endif
