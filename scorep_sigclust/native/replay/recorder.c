/* The course of a location in the recorder, and the writing of its tapes. */
#include "replay/recorder.h"

#include <stdlib.h>

enum { HELD_BACK_WORDS = 1 << 13 }; /* the latest words of `calls`, which stay in memory to be amended */
enum { WRITE_FACTOR = 4 };          /* `calls` is written when it has so many times that, so little has to be moved */
enum { ROUTE_CHUNK_DIVISOR = 4 };   /* chunks of routes are smaller than others, since they are read out of order */
enum { MOST_KNOWN_ROUTES = 1 << 14 };
enum { RECORDING_OFF = 2 }; /* OTF2's value in a MeasurementOnOff record */

/* Where the time went */

/* Writes the rows in chunks of the usual size. The replay keeps whole chunks in memory, for every location. */
static void write_spent(Recorder *recorder)
{
    const uint64_t *words = recorder->spent.items;
    size_t left = recorder->spent.count;
    size_t usual = recorder->chunk_words - recorder->chunk_words % SPENT_WORDS;
    uint64_t start = recorder->spent_start;
    while (usual && left >= 2 * usual) {
        tape_write_chunk(&recorder->file, &recorder->spent_index, start, words, usual);
        for (size_t word = SPENT_TICKS; word < usual; word += SPENT_WORDS)
            start += words[word];
        words += usual;
        left -= usual;
    }
    tape_write_chunk(&recorder->file, &recorder->spent_index, start, words, left);
    recorder->spent.count = 0;
    recorder->spent_start = recorder->spent_clock;
}

/* Adds the rows of the time until a call. Time that they lack belongs to no call path, as that of an idle worker. */
ALWAYS_INLINE void put_spent(Recorder *recorder, const SpentRow *row, const SpentRow *end, uint64_t until)
{
    RESERVE(recorder->spent, recorder->spent.count + SPENT_WORDS * ((size_t)(end - row) + 2));
    uint64_t *word = recorder->spent.items + recorder->spent.count;
    uint64_t left = beyond(until, recorder->spent_clock);
    const uint32_t forking_path = recorder->forking_path;
    recorder->spent_clock += left;
    for (; row < end; row++) {
        uint64_t ticks = earlier_of(row->ticks, left);
        left -= ticks;
        *word++ = UNLIKELY(row->path == forking_path) ? recorder->forking_owner : FIRST_PATH + (uint64_t)row->path;
        *word++ = ticks;
    }
    if (UNLIKELY(left)) {
        *word++ = SPENT_STARTING;
        *word++ = left;
    }
    recorder->spent.count = (size_t)(word - recorder->spent.items);
    if (UNLIKELY(recorder->spent.count >= recorder->chunk_words))
        write_spent(recorder);
}

/* Keeps rows until the next call says when they end. */
static void hold_gap(Recorder *recorder, const SpentRow *row, const SpentRow *end)
{
    for (; row < end; row++)
        *APPEND(recorder->gap) = *row;
}

static uint64_t gap_ticks(const Recorder *recorder)
{
    uint64_t ticks = 0;
    for (size_t i = 0; i < recorder->gap.count; i++)
        ticks += recorder->gap.items[i].ticks;
    return ticks;
}

static void put_gap(Recorder *recorder, uint64_t until)
{
    const SpentRow *rows = recorder->gap.items;
    put_spent(recorder, rows, rows ? rows + recorder->gap.count : NULL, until);
    recorder->gap.count = 0;
}

/* Starts the location's clocks. Batches say only how long things took, so its first call tells when it began. */
static void begin_tapes(Recorder *recorder, uint64_t first_enter)
{
    uint64_t start = beyond(first_enter, gap_ticks(recorder));
    recorder->stream.first_time = start;
    recorder->spent_start = start;
    recorder->spent_clock = start;
    if (recorder->is_master)
        recorder->master_start = start;
    /* A worker is idle from the start of its master's work. */
    recorder->last_leave = earlier_of(start, recorder->master_start);
    recorder->idle_since = recorder->master_start;
    *APPEND(recorder->cuts) = (TapeChunk){.offset = 0, .key = recorder->last_leave};
    recorder->has_begun = true;
}

/* The calls */

/* Writes all chunks but those that hold the latest `kept` words. */
static void write_calls(Recorder *recorder, size_t kept)
{
    TapeChunk *cuts = recorder->cuts.items;
    uint64_t end = recorder->written_words + recorder->calls.count;
    size_t done = 0;
    for (; done + 1 < recorder->cuts.count && cuts[done + 1].offset + kept <= end; done++)
        tape_write_chunk(&recorder->file, &recorder->call_index, cuts[done].key,
                         recorder->calls.items + (cuts[done].offset - recorder->written_words),
                         cuts[done + 1].offset - cuts[done].offset);
    size_t words = cuts[done].offset - recorder->written_words;
    recorder->written_words += words;
    recorder->calls.count -= words;
    recorder->cuts.count -= done;
    memmove(recorder->calls.items, recorder->calls.items + words, recorder->calls.count * sizeof(uint64_t));
    memmove(cuts, cuts + done, recorder->cuts.count * sizeof *cuts);
}

void cut_chunk(Recorder *recorder)
{
    uint64_t position = recorder->written_words + recorder->calls.count;
    *APPEND(recorder->cuts) = (TapeChunk){.offset = position, .key = recorder->last_leave};
    if (recorder->calls.count >= WRITE_FACTOR * later_of(HELD_BACK_WORDS, recorder->chunk_words))
        write_calls(recorder, HELD_BACK_WORDS);
}

void amend_route(Recorder *recorder, uint64_t position, uint64_t route)
{
    if (position >= recorder->written_words) {
        recorder->calls.items[position - recorder->written_words] = route;
    } else {
        *APPEND(recorder->amendments) = position;
        *APPEND(recorder->amendments) = route;
    }
}

static void write_routes(Recorder *recorder)
{
    uint64_t first = recorder->stream.route_count - recorder->route_words.count / ROUTE_WORDS;
    tape_write_chunk(&recorder->file, &recorder->route_index, first, recorder->route_words.items,
                     recorder->route_words.count);
    recorder->route_words.count = 0;
}

uint64_t add_route(Recorder *recorder, Envelope envelope)
{
    *APPEND(recorder->route_words) = recorder->stream.pauses << PAUSES_SHIFT | envelope_head(&envelope);
    *APPEND(recorder->route_words) = envelope.peer;
    *APPEND(recorder->route_words) = envelope.id;
    *APPEND(recorder->route_words) = envelope.tag;
    uint64_t number = recorder->stream.route_count++;
    if (recorder->route_words.count >= recorder->chunk_words / ROUTE_CHUNK_DIVISOR)
        write_routes(recorder);
    return number;
}

KnownRoute *learn_route(Recorder *recorder, Envelope envelope, uint64_t first, uint64_t second)
{
    if (recorder->routes.count == MOST_KNOWN_ROUTES)
        forget_known_routes(recorder);
    envelope.pauses = (uint32_t)recorder->stream.pauses;
    KnownRoute route = {.envelope = envelope, .number = add_route(recorder, envelope)};
    if (envelope.type == ROUTE_MEETING) {
        route.membership = note_membership(recorder, envelope.tag, envelope.id);
        route.hash = scrambled(envelope.id, 0);
    } else {
        route.hash = scrambled(channel_ranks(&envelope, recorder->rank), second);
    }
    map_set(&recorder->route_places, first, second, (uint32_t)recorder->routes.count);
    KnownRoute *known = APPEND(recorder->routes);
    *known = route;
    return known;
}

void put_blocking(Recording *call, uint64_t route)
{
    put_operation(call, CODE_BLOCK, 0);
    put_word(call->recorder, route);
    call->recorder->stream.operations++;
}

void put_signal(Recording *call, RouteType type, SignalType signal, WaitKind kind, uint32_t window, uint32_t peer)
{
    Envelope envelope = {.type = type, .kind = kind, .peer = peer, .id = window, .tag = signal};
    put_blocking(call, find_route(call->recorder, envelope)->number);
}

/* Ends the call on the tape after its meeting, and begins another for the rest. A call can hold only one meeting. */
static void split_after_meeting(Recording *call)
{
    uint64_t leave = call->leave;
    uint64_t *words = call->recorder->calls.items;
    call->leave = earlier_of(later_of(call->collective_end, call->enter), leave);
    words[call->head + CALL_TICKS] = call->leave - call->enter;
    if ((words[call->last_operation] & CODE_MASK) == CODE_MEET)
        words[call->last_operation + 1 + MEET_TAIL] = 0;
    end_recording(call);
    call->enter = call->leave;
    call->leave = leave;
}

void put_meeting(Recording *call, Envelope envelope, uint64_t begin, uint64_t end)
{
    Recorder *recorder = call->recorder;
    if (call->has_met)
        split_after_meeting(call);
    envelope.type = ROUTE_MEETING;
    const KnownRoute *route = find_route(recorder, envelope);
    put_operation(call, CODE_MEET, 0);
    put_word(recorder, route->number);
    put_word(recorder, beyond(begin, call->enter));
    put_word(recorder, beyond(call->leave, end));
    call->has_met = true;
    call->collective_end = end;
    recorder->stream.operations++;
    recorder->stream.mpi_operations += envelope.tag != SPACE_TEAM;

    uint64_t number = recorder->memberships.items[route->membership].count++;
    /* A meeting that nobody can leave before all have come says something about the clocks. */
    bool moves_bytes = (envelope.flags & (SENDS_BYTES | RECEIVES_BYTES)) == (SENDS_BYTES | RECEIVES_BYTES);
    bool holds_all = envelope.pattern == PATTERN_BARRIER || (envelope.pattern == PATTERN_ALL_TO_ALL && moves_bytes);
    if (holds_all && envelope.tag == SPACE_COMMUNICATOR) {
        SampleRow sample = {scrambled(route->hash, number), call->enter, call->leave, .role = SAMPLE_MEETING,
                            .comm = envelope.id};
        if (sample.id < recorder->meeting_samples.limit)
            add_sample(recorder, &recorder->meeting_samples, sample);
    }
}

/* Tests lead up to a test that succeeds, and probes to whatever receives. Any other call ends them in vain. */
void put_polls(Recording *call)
{
    Recorder *recorder = call->recorder;
    bool is_poll = is_polling_style(call->style.style);
    if (is_poll || (recorder->polling != STYLE_TEST && is_mpi_style(call->style.style))) {
        put_word(recorder, (uint64_t)recorder->polling << SLOT_SHIFT | CODE_POLLS);
        put_word(recorder, beyond(call->enter, recorder->polls_enter));
        put_word(recorder, beyond(call->enter, is_poll ? call->enter : recorder->polls_leave));
    }
    recorder->polling = STYLE_NONE;
}

/* Records MPI_Init or MPI_Finalize. */
static void record_edge(Recording *call)
{
    Recorder *recorder = call->recorder;
    if (call->style.style == STYLE_INIT) {
        recorder->stream.init_enter = call->enter;
        recorder->stream.init_leave = call->leave;
        recorder->local_ticks = 0;
        if (recorder->is_master && !recorder->has_forked)
            recorder->master_start = call->leave;
    } else if (!recorder->stream.final_enter) {
        recorder->stream.final_enter = call->enter;
        call->leave = call->enter;
        put_operation(call, CODE_NOTHING, 0);
        end_recording(call);
        end_master(recorder, call->enter, call->path);
    }
}

/* Records a call that is not MPI's, or a record outside all calls. */
static void record_other_call(Recording *call, const RecordRow *record, const RecordRow *end)
{
    for (; record < end; record++) {
        if (record->kind != EVENT_MEASUREMENT_ON_OFF) {
            record_thread_record(call, record);
        } else if (record->operation == RECORDING_OFF) {
            call->recorder->stream.pauses++;
            forget_known_routes(call->recorder);
        }
    }
    record_thread_call(call);
}

ALWAYS_INLINE void record_call(Recorder *recorder, const CallRow *row, const RecordRow *records, const RecordRow *end)
{
    Recording call = {recorder, row->enter, row->leave, row->path, row->region, .file = NONE};
    if (row->region < recorder->styles.count)
        call.style = recorder->styles.items[row->region];
    Style style = call.style.style;
    if (UNLIKELY(recorder->is_device))
        record_kernel(&call);
    else if (UNLIKELY(style == STYLE_INIT || style == STYLE_FINALIZE))
        record_edge(&call);
    else if (LIKELY(is_mpi_style(style)) || (records < end && is_mpi_record(records->kind)))
        record_mpi_call(&call, records, end);
    else
        record_other_call(&call, records, end);
    end_recording(&call);
    if (UNLIKELY(recorder->has_sleepers) && call.has_completed)
        wake_sleepers(recorder, call.leave, call.path);
}

void recorder_add(Recorder *recorder, const CallRow *calls, size_t call_count, const RecordRow *records,
                  size_t record_count, const SpentRow *spent, size_t spent_count)
{
    size_t first_record = 0;
    size_t first_spent = 0;
    for (const CallRow *call = calls; call < calls + call_count; call++) {
        if (call->records_end < first_record || call->records_end > record_count || call->spent_end < first_spent
            || call->spent_end > spent_count)
            damage("a batch of calls is inconsistent");
        if (UNLIKELY(recorder->gap.count || !recorder->has_begun)) {
            hold_gap(recorder, spent + first_spent, spent + call->spent_end);
            if (!recorder->has_begun)
                begin_tapes(recorder, call->enter);
            put_gap(recorder, call->enter);
        } else {
            put_spent(recorder, spent + first_spent, spent + call->spent_end, call->enter);
        }
        /* Each call has a row, so that rows can be counted in place of calls. */
        if (UNLIKELY(call->leave == call->enter) && call->region != NONE) {
            const SpentRow empty = {call->path, 0};
            put_spent(recorder, &empty, &empty + 1, call->enter);
        }
        record_call(recorder, call, records + first_record, records + call->records_end);
        first_record = call->records_end;
        first_spent = call->spent_end;
    }
    hold_gap(recorder, spent + first_spent, spent + spent_count);
}

/* The location */

static bool knows_condition_waits(const Recorder *recorder)
{
    for (size_t region = 0; region < recorder->styles.count; region++)
        if (recorder->styles.items[region].kind == WAIT_CONDITION)
            return true;
    return false;
}

void recorder_begin_location(Recorder *recorder, uint32_t rank, uint32_t location, bool is_master, bool is_device)
{
    if (recorder->rank == NONE)
        recorder->has_conditions = knows_condition_waits(recorder);
    if (is_master || rank != recorder->rank) {
        recorder->master_start = UINT64_MAX;
        recorder->master_end = UINT64_MAX;
        recorder->has_forked = false;
        recorder->has_sleepers = false;
        recorder->left_receives.count = 0;
        map_clear(&recorder->left_receives_index);
    }
    recorder->rank = rank;
    recorder->location = location;
    recorder->is_master = is_master;
    recorder->is_device = is_device;
    recorder->has_begun = false;
    recorder->is_forking = false;
    recorder->is_worker = false;
    recorder->has_persistent_messages = false;
    recorder->has_persistent_collectives = false;
    recorder->stream = (StreamRow){.first_lost_receive = UINT64_MAX};
    recorder->written_words = 0;
    recorder->local_ticks = 0;
    recorder->last_progress = 0;
    recorder->polling = STYLE_NONE;
    recorder->last_file = NONE;
    recorder->forking_path = NONE;
    recorder->gap.count = 0;
    recorder->cuts.count = 0;
    recorder->epochs.count = 0;
    recorder->teams.count = 0;
    map_clear(&recorder->lock_depths);
    begin_survey(recorder);
    add_route(recorder, (Envelope){.type = ROUTE_NOTHING});
}

static int compare_positions(const void *one, const void *other)
{
    uint64_t first = *(const uint64_t *)one;
    uint64_t second = *(const uint64_t *)other;
    return compare_words(first, second);
}

static TapePlace write_amendments(Recorder *recorder)
{
    Words *amendments = &recorder->amendments;
    if (amendments->count)
        qsort(amendments->items, amendments->count / AMENDMENT_WORDS, AMENDMENT_WORDS * sizeof(uint64_t),
              compare_positions);
    tape_write_chunk(&recorder->file, &recorder->call_index, 0, amendments->items, amendments->count);
    amendments->count = 0;
    return tape_finish(&recorder->file, &recorder->call_index);
}

/* Writes the rest of `spent` and `calls`. A last call of no length takes the replay to the location's end. */
static void end_tapes(Recorder *recorder)
{
    uint64_t end = recorder->spent_clock + gap_ticks(recorder);
    put_gap(recorder, end);
    write_spent(recorder);
    recorder->stream.last_time = end;
    end_threads(recorder, end);
    Recording last = {recorder, end, end, OUTSIDE};
    put_operation(&last, CODE_NOTHING, 0);
    end_recording(&last);
    cut_chunk(recorder);
    write_calls(recorder, 0);
}

void recorder_end_location(Recorder *recorder)
{
    if (recorder->has_begun)
        end_tapes(recorder);
    end_requests(recorder);
    end_survey(recorder);
    write_routes(recorder);
    StreamRow *stream = &recorder->stream;
    stream->spent = tape_finish(&recorder->file, &recorder->spent_index);
    stream->calls = tape_finish(&recorder->file, &recorder->call_index);
    stream->routes = tape_finish(&recorder->file, &recorder->route_index);
    stream->amendments = write_amendments(recorder);
    *APPEND(recorder->streams) = *stream;
}

void recorder_free(Recorder *recorder)
{
    void *arrays[] = {
        recorder->file.buffer.items, recorder->styles.items, recorder->streams.items, recorder->memberships.items,
        recorder->balances.items, recorder->samples.items, recorder->spent.items, recorder->spent_index.items,
        recorder->gap.items, recorder->calls.items, recorder->cuts.items, recorder->call_index.items,
        recorder->amendments.items, recorder->route_words.items, recorder->route_index.items, recorder->routes.items,
        recorder->meeting_samples.rows.items, recorder->message_samples.rows.items, recorder->requests.items,
        recorder->free_slots.items, recorder->started.items, recorder->epochs.items, recorder->teams.items,
        recorder->left_receives.items, recorder->partners.items,
    };
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        free(arrays[i]);
    Map *maps[] = {
        &recorder->balance_index, &recorder->route_places, &recorder->membership_index,
        &recorder->displaced_requests, &recorder->lock_depths, &recorder->left_receives_index,
    };
    for (size_t i = 0; i < sizeof maps / sizeof *maps; i++)
        map_free(maps[i]);
}
