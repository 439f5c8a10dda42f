/* Records how the locations of one rank meet: teams, barriers, locks, sleeping threads, and hosts and their GPUs. */
#include "replay/recorder.h"

/* Announces one of the rank's signals, in a call of no length. */
static void announce_at(Recorder *recorder, SignalType signal, uint64_t time, uint32_t path)
{
    Recording moment = {recorder, time, time, path};
    put_signal(&moment, ROUTE_ANNOUNCE, signal, 0, 0, 0);
    end_recording(&moment);
}

/* Turns the time in which a location had nothing to do into a call that awaits a signal. */
static void idle_until(Recorder *recorder, SignalType signal, WaitKind kind, uint64_t time, uint32_t path)
{
    Recording idle = {recorder, recorder->idle_since, time, path};
    put_signal(&idle, ROUTE_AWAIT, signal, kind, 0, 0);
    end_recording(&idle);
}

/* Teams */

/* Records the start of a team as a meeting, whose root is the thread that has forked. */
static void begin_team(Recording *call, uint32_t team)
{
    Recorder *recorder = call->recorder;
    Envelope envelope = {.kind = WAIT_IDLE_WORKER,
                         .pattern = PATTERN_FORK,
                         .peer = NONE,
                         .id = team,
                         .tag = SPACE_TEAM};
    end_recording(call);
    Recording start = {recorder, call->enter, call->enter, call->path};
    if (recorder->is_forking) {
        envelope.flags = IS_ROOT;
        start.enter = recorder->fork_time;
        start.leave = recorder->fork_time;
        recorder->has_forked = true;
    } else if (!recorder->teams.count && !recorder->is_master) {
        start.enter = earlier_of(recorder->idle_since, start.enter);
        recorder->idle_path = call->path;
        recorder->is_worker = true;
    }
    put_meeting(&start, envelope, start.enter, start.leave);
    end_recording(&start);
    recorder->is_forking = false;
    *APPEND(recorder->teams) = team;
}

static void record_barrier(Recording *call)
{
    Recorder *recorder = call->recorder;
    if (!recorder->teams.count)
        return;
    recorder->forking_owner = SPENT_JOINING;
    Envelope envelope = {.type = ROUTE_MEETING, .kind = call->style.kind, .pattern = PATTERN_BARRIER, .peer = NONE,
                         .id = LAST(recorder->teams), .tag = SPACE_TEAM};
    if (call->task_since) {
        /* A task has made a call of its own, which ends this one early. Other threads may not have come yet. */
        if (!call->last_operation)
            call->leave = call->enter;
        put_unawaited(call, count_started_meeting(recorder, envelope));
        return;
    }
    if (call->task_ticks) {
        put_operation(call, CODE_TASKS, 0);
        put_word(recorder, call->task_ticks);
    }
    put_meeting(call, envelope, call->enter, call->leave);
}

/* Locks */

/* Records a lock as a message from the holder of turn n to that of turn n + 1. A nested lock repeats its turn. */
static void record_lock(Recording *call, const RecordRow *record)
{
    Recorder *recorder = call->recorder;
    bool acquires = record->kind == EVENT_ACQUIRE_LOCK;
    uint32_t depth = map_get(&recorder->lock_depths, record->operation, record->request);
    depth = depth == NONE ? 0 : depth;
    bool is_outermost = acquires ? depth == 0 : depth <= 1;
    if (acquires || !is_outermost)
        map_set(&recorder->lock_depths, record->operation, record->request, acquires ? depth + 1 : depth - 1);
    else
        map_remove(&recorder->lock_depths, record->operation, record->request);
    call->has_lock = true;
    if (!is_outermost)
        return;
    bool is_named = call->style.style == STYLE_THREAD_LOCK || call->style.kind == WAIT_CONDITION;
    Envelope envelope = {
        .type = acquires ? ROUTE_ACQUIRE : ROUTE_RELEASE,
        .kind = is_named ? call->style.kind : WAIT_MUTEX,
        .peer = record->operation,
        .id = (uint32_t)record->request,
        .tag = acquires ? record->tag : record->tag + 1,
    };
    /* Where a task in a barrier takes a lock, say, the call's times are not those of the wait for the lock. */
    if (is_named || (call->style.style == STYLE_NONE && record->time == call->leave))
        put_blocking(call, add_route(recorder, envelope));
    else
        put_unawaited(call, add_route(recorder, envelope));
}

void record_thread_record(Recording *call, const RecordRow *record)
{
    Recorder *recorder = call->recorder;
    switch (record->kind) {
    case EVENT_THREAD_FORK:
        recorder->is_forking = true;
        recorder->fork_time = record->time;
        if (!recorder->teams.count) {
            recorder->forking_path = call->path;
            recorder->forking_owner = SPENT_STARTING;
        }
        break;
    case EVENT_THREAD_JOIN:
        if (!recorder->teams.count)
            recorder->forking_path = NONE;
        break;
    case EVENT_TEAM_BEGIN:
        begin_team(call, record->comm);
        break;
    case EVENT_TEAM_END:
        recorder->teams.count -= recorder->teams.count > 0;
        recorder->idle_since = record->time;
        recorder->forking_owner = SPENT_JOINING;
        break;
    case EVENT_TASK_SWITCH:
        if (call->task_since)
            call->task_ticks += beyond(record->time, call->task_since);
        call->task_since = record->operation ? record->time : 0;
        break;
    case EVENT_ACQUIRE_LOCK:
    case EVENT_RELEASE_LOCK:
        record_lock(call, record);
        break;
    }
}

/* A thread that sleeps while its own receive is under way waits for the thread that completes it. Any other sleep may
 * be that of a thread without work, so it is no wait. */
static void record_sleep(Recording *call)
{
    Recorder *recorder = call->recorder;
    bool awaits_receive = recorder->open_receives && call->style.kind == WAIT_CONDITION;
    put_signal(call, ROUTE_AWAIT, SIGNAL_THREAD_DONE, awaits_receive ? WAIT_PROGRESS_THREAD : WAIT_UNCOUNTED, 0, 0);
    recorder->has_sleepers = true;
}

void wake_sleepers(Recorder *recorder, uint64_t time, uint32_t path)
{
    if (!recorder->is_master)
        announce_at(recorder, SIGNAL_THREAD_DONE, time, path);
}

void leave_receive_open(Recorder *recorder, const Request *request)
{
    map_set(&recorder->left_receives_index, request->id, 0, (uint32_t)recorder->left_receives.count);
    *APPEND(recorder->left_receives) = request->enter;
}

/* A progress thread cannot complete a receive before it is posted. Its time until then is no work that holds anybody
 * up, even if it spins. One that polls needs nothing of this, as its polls are a wait for the sender. */
void idle_until_posted(const Recording *call, uint64_t id)
{
    Recorder *recorder = call->recorder;
    uint32_t place = map_get(&recorder->left_receives_index, id, 0);
    if (place == NONE || call->last_operation || recorder->polling != STYLE_NONE)
        return;
    uint64_t posted = recorder->left_receives.items[place];
    if (posted <= recorder->last_leave || posted > call->enter)
        return;
    Recording idle = {recorder, recorder->last_leave, posted, OUTSIDE};
    put_signal(&idle, ROUTE_AWAIT, SIGNAL_RECEIVE_POSTED, WAIT_UNCOUNTED, 0, 0);
    end_recording(&idle);
}

/* Records a call that need not wait for kernels, but may. One that returns at once has waited for nothing, whichever
 * kernel has happened to end meanwhile. */
static void perhaps_wait_for_device(Recording *call)
{
    if (call->leave - call->enter < call->recorder->null_ticks)
        return;
    Envelope envelope = {.type = ROUTE_AWAIT, .kind = WAIT_DEVICE, .flags = NEED_NOT_BLOCK, .tag = SIGNAL_KERNEL_DONE};
    put_blocking(call, find_route(call->recorder, envelope)->number);
}

void record_thread_call(Recording *call)
{
    Recorder *recorder = call->recorder;
    switch (call->style.style) {
    case STYLE_THREAD_BARRIER:
        record_barrier(call);
        break;
    case STYLE_THREAD_SLEEP:
        if (!call->has_lock)
            record_sleep(call);
        break;
    case STYLE_THREAD_LOCK:
        if (call->style.kind == WAIT_ORDERED && !call->has_lock)
            put_signal(call, ROUTE_AWAIT, SIGNAL_TURN_DONE, WAIT_ORDERED, 0, 0);
        break;
    case STYLE_TURN:
        end_recording(call);
        announce_at(recorder, SIGNAL_TURN_DONE, call->leave, call->path);
        break;
    case STYLE_LAUNCH: /* it blocks if the stream's queue is full */
        end_recording(call);
        announce_at(recorder, SIGNAL_LAUNCHED, call->enter, call->path);
        perhaps_wait_for_device(call);
        break;
    case STYLE_DEVICE_MEMORY:
        perhaps_wait_for_device(call);
        break;
    case STYLE_DEVICE_WAIT: /* a call such as `omp target` also launches what it waits for */
        if (call->style.kind == WAIT_DEVICE)
            put_signal(call, ROUTE_ANNOUNCE, SIGNAL_LAUNCHED, 0, 0, 0);
        put_signal(call, ROUTE_AWAIT, SIGNAL_KERNEL_DONE, WAIT_DEVICE, 0, 0);
        break;
    }
}

void record_kernel(Recording *call)
{
    Recorder *recorder = call->recorder;
    if (call->region == NONE)
        return;
    idle_until(recorder, SIGNAL_LAUNCHED, WAIT_UNCOUNTED, call->enter, call->path);
    announce_at(recorder, SIGNAL_KERNEL_DONE, call->leave, call->path);
    recorder->idle_since = call->leave;
}

void end_master(Recorder *recorder, uint64_t time, uint32_t path)
{
    if (!recorder->is_master || recorder->master_end != UINT64_MAX)
        return;
    recorder->master_end = later_of(time, recorder->last_leave);
    if (recorder->has_forked)
        announce_at(recorder, SIGNAL_MASTER_DONE, time, path);
}

void end_threads(Recorder *recorder, uint64_t time)
{
    end_master(recorder, time, OUTSIDE);
    if (recorder->is_worker && recorder->has_forked && recorder->idle_since < recorder->master_end)
        idle_until(recorder, SIGNAL_MASTER_DONE, WAIT_IDLE_WORKER, recorder->master_end, recorder->idle_path);
    else if (recorder->has_sleepers && !recorder->is_worker && !recorder->is_device)
        wake_sleepers(recorder, time, OUTSIDE);
}
