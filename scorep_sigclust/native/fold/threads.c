/* Thread teams, created threads and tasks, placed in the call tree as Score-P places them. */
#include <stdlib.h>

#include "fold/steps.h"

enum { MAX_SUSPENDED_TASKS = 1 << 20 };

/* Returns the team with this communicator, and adds it if it is new. */
static Team *find_team(Threads *threads, uint64_t comm)
{
    uint32_t index = map_get(&threads->team_index, comm, 0);
    if (index == NONE) {
        index = (uint32_t)threads->teams.count;
        Team *team = APPEND(threads->teams); /* keeps the memory of an earlier rank's team */
        team->forks.count = 0;
        team->next = 0;
        map_set(&threads->team_index, comm, 0, index);
    }
    return &threads->teams.items[index];
}

/* Notes the master's fork, or puts a worker under it. Every member takes part in every run of a team, so a worker's
 * nth run belongs to the master's nth fork. */
static void begin_team(Fold *fold, uint64_t comm)
{
    Team *team = find_team(&fold->threads, comm);
    const Frame *frame = top_frame(fold);
    if (fold->threads.forked || frame->sink != OUTSIDE) {
        fold->threads.forked = false;
        *APPEND(team->forks) = frame->node;
        return;
    }
    bool known = team->next < team->forks.count;
    fold->rank.odd[ODD_NO_FORK] += !known && fold->kind != LOCATION_MASTER;
    uint32_t node = frame->node;
    if (known) {
        node = team->forks.items[team->next];
        team->next++;
    }
    push_frame(fold, (Frame){.node = node, .sink = OUTSIDE, .region = FRAME_TEAM, .entered = comm});
}

static void end_team(Fold *fold, uint64_t comm)
{
    size_t floor = stack_floor(fold);
    const Frame *frame = &fold->stack.items[floor];
    if (frame->region == FRAME_TEAM && frame->entered == comm)
        pop_to(fold, floor);
}

void begin_stub(Fold *fold)
{
    Threads *threads = &fold->threads;
    if (threads->stub != OUTSIDE)
        return;
    const Frame *floor = &fold->stack.items[threads->task_floor];
    if (floor[1].region >= FRAME_BASE) /* the task has no region, only a pause in recording or a team */
        return;
    threads->stub = child_node(fold, floor[-1].node, LABEL_REGION, floor[1].region);
    threads->stub_since = fold->now;
    fold->tree.nodes.items[threads->stub].visits++;
}

/* Returns a free place for the running task, filed under its key. */
static Task *new_suspended_task(Threads *threads)
{
    if (!threads->free_tasks.count) {
        if (threads->tasks.count == MAX_SUSPENDED_TASKS)
            fail(FAILURE_LIMIT, "more than the limit of %d tasks are suspended at once", MAX_SUSPENDED_TASKS);
        APPEND(threads->tasks);
        *APPEND(threads->free_tasks) = (uint32_t)threads->tasks.count - 1;
    }
    uint32_t index = POP(threads->free_tasks);
    map_set(&threads->task_index, threads->task[0], threads->task[1], index);
    return &threads->tasks.items[index];
}

/* Takes the running task's frames off the stack, and keeps them if it has open regions. */
static void suspend_task(Fold *fold)
{
    Threads *threads = &fold->threads;
    if (!threads->task_floor)
        return;
    charge_time(fold);
    Node *stub = &fold->tree.nodes.items[threads->stub];
    if (threads->stub != OUTSIDE) {
        stub->ticks += fold->now - threads->stub_since;
        note_duration(stub, fold->now - threads->stub_since);
    }
    if (fold->stack.count > threads->task_floor + 1) {
        Task *task = new_suspended_task(threads);
        task->since = fold->now;
        task->frames.count = 0;
        for (size_t depth = threads->task_floor + 1; depth < fold->stack.count; depth++) {
            end_call(fold, fold->stack.items[depth].flags, fold->now);
            fold->stack.items[depth].flags = 0;
            *APPEND(task->frames) = fold->stack.items[depth];
        }
    }
    fold->stack.count = threads->task_floor;
    threads->task_floor = 0;
    threads->stub = 0;
}

/* Starts a task under the TASKS node, with the frames that it had if it was suspended. */
static void resume_task(Fold *fold, uint64_t team_and_thread, uint64_t generation)
{
    Threads *threads = &fold->threads;
    uint32_t tasks = child_node(fold, fold->root, LABEL_TASKS, 0);
    push_frame(fold, (Frame){.node = tasks, .sink = OUTSIDE, .region = FRAME_TASK, .entered = fold->now});
    threads->task_floor = fold->stack.count - 1;
    threads->task[0] = team_and_thread;
    threads->task[1] = generation;
    uint32_t index = map_get(&threads->task_index, team_and_thread, generation);
    if (index == NONE)
        return;
    map_remove(&threads->task_index, team_and_thread, generation);
    *APPEND(threads->free_tasks) = index;
    const Task *task = &threads->tasks.items[index];
    for (size_t depth = 0; depth < task->frames.count; depth++) {
        Frame frame = task->frames.items[depth];
        frame.entered += fold->now - task->since; /* a visit does not last while it is suspended */
        push_frame(fold, frame);
    }
    begin_stub(fold);
}

/* Starts a thread that belongs to no team, such as a Pthread, under the THREADS node. */
static void begin_created_thread(Fold *fold)
{
    if (fold->kind != LOCATION_THREAD || fold->stack.count > 1)
        return;
    if (fold->root != OUTSIDE)
        visit_node(fold, fold->root, FRAME_THREAD, 0);
    visit_node(fold, child_node(fold, fold->root, LABEL_THREADS, 0), FRAME_THREAD, 0);
}

static void begin_fork(Fold *fold)
{
    Threads *threads = &fold->threads;
    threads->forked = true;
    if (threads->open_forks.count == MAX_CALL_DEPTH)
        threads->open_forks.count = 0; /* their joins were never recorded */
    charge_time(fold);
    uint32_t node = top_frame(fold)->sink;
    *APPEND(threads->open_forks) = (OpenFork){node, ticks_without_flushes(fold, node)};
}

/* Books the forking path's own time since the fork as the runtime's, around the parallel region. */
static void end_fork(Fold *fold)
{
    Threads *threads = &fold->threads;
    threads->forked = false;
    if (!threads->open_forks.count)
        return;
    charge_time(fold);
    OpenFork fork = POP(threads->open_forks);
    uint64_t ticks = ticks_without_flushes(fold, fork.node) - fork.ticks;
    *column_cell(fold, COLUMN_FORK_JOIN, fork.node) += ticks;
}

/* Returns the first half of a task's key. The second half is its generation. */
static uint64_t team_and_creator(const Event *row)
{
    return row->field[TASK_TEAM] << 32 | row->field[TASK_CREATOR];
}

static bool is_running_task(const Threads *threads, const Event *row)
{
    return threads->task[0] == team_and_creator(row) && threads->task[1] == row->field[TASK_GENERATION];
}

void fold_thread_event(Fold *fold, const Event *row)
{
    switch (row->kind) {
    case EVENT_THREAD_FORK:
        begin_fork(fold);
        break;
    case EVENT_THREAD_JOIN:
        end_fork(fold);
        break;
    case EVENT_TEAM_BEGIN:
        begin_team(fold, row->field[0]);
        break;
    case EVENT_TEAM_END:
        end_team(fold, row->field[0]);
        break;
    case EVENT_TASK_SWITCH:
        suspend_task(fold);
        if (row->field[TASK_GENERATION]) /* generation 0 is the thread's implicit task */
            resume_task(fold, team_and_creator(row), row->field[TASK_GENERATION]);
        break;
    case EVENT_TASK_COMPLETE: /* the wait for the next switch is not the task's time */
        if (is_running_task(&fold->threads, row) && fold->stack.count == fold->threads.task_floor + 1)
            suspend_task(fold);
        break;
    case EVENT_THREAD_BEGIN:
        begin_created_thread(fold);
        break;
    case EVENT_THREAD_END:
        if (fold->stack.count > 1 && fold->stack.items[1].region == FRAME_THREAD)
            pop_to(fold, 1);
        break;
    }
}

void threads_begin_rank(Threads *threads)
{
    map_clear(&threads->team_index);
    threads->teams.count = 0;
}

void threads_end_location(Fold *fold)
{
    Threads *threads = &fold->threads;
    suspend_task(fold);
    fold->rank.odd[ODD_LEFT_OPEN] += threads->task_index.count;
    map_clear(&threads->task_index);
    threads->free_tasks.count = 0;
    threads->tasks.count = 0;
    threads->open_forks.count = 0;
    threads->forked = false;
    for (size_t i = 0; i < threads->teams.count; i++)
        threads->teams.items[i].next = 0;
}

void threads_free(Threads *threads)
{
    for (size_t i = 0; i < threads->teams.capacity; i++)
        free(threads->teams.items[i].forks.items);
    for (size_t i = 0; i < threads->tasks.capacity; i++)
        free(threads->tasks.items[i].frames.items);
    free(threads->teams.items);
    free(threads->open_forks.items);
    free(threads->tasks.items);
    free(threads->free_tasks.items);
    map_free(&threads->team_index);
    map_free(&threads->task_index);
}
