/* Thread teams, created threads and tasks, placed in the call tree as Score-P places them. */
#include <stdlib.h>

#include "fold/fold.h"

enum { MAX_SUSPENDED_TASKS = 1 << 20 };

static Team *find_team(Threads *threads, uint64_t comm)
{
    uint32_t index = map_get(&threads->team_index, comm, 0);
    if (index == NONE) {
        index = (uint32_t)threads->teams.count;
        Team *team = APPEND(threads->teams); /* keeps the memory of an earlier rank's team */
        team->forks.count = team->next = 0;
        map_set(&threads->team_index, comm, 0, index);
    }
    return &threads->teams.items[index];
}

/* Every member takes part in every run of a team, so a worker's nth run belongs to the master's nth fork. */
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
    uint32_t node = known ? team->forks.items[team->next++] : frame->node;
    push_frame(fold, (Frame){node, OUTSIDE, FRAME_TEAM, 0, comm});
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

static Task *new_suspended_task(Threads *threads)
{
    if (!threads->free_tasks.count) {
        if (threads->tasks.count == MAX_SUSPENDED_TASKS)
            fail(FAILURE_LIMIT, "more than the limit of %d tasks are suspended at once", MAX_SUSPENDED_TASKS);
        APPEND(threads->tasks);
        *APPEND(threads->free_tasks) = (uint32_t)threads->tasks.count - 1;
    }
    uint32_t index = threads->free_tasks.items[--threads->free_tasks.count];
    map_set(&threads->task_index, threads->task[0], threads->task[1], index);
    return &threads->tasks.items[index];
}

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
    threads->task_floor = threads->stub = 0;
}

static void resume_task(Fold *fold, uint64_t team_and_thread, uint64_t generation)
{
    Threads *threads = &fold->threads;
    push_frame(fold, (Frame){child_node(fold, fold->root, LABEL_TASKS, 0), OUTSIDE, FRAME_TASK, 0, fold->now});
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

/* The forking path's own time since the fork is the runtime's, around the parallel region. */
static void end_fork(Fold *fold)
{
    Threads *threads = &fold->threads;
    threads->forked = false;
    if (!threads->open_forks.count)
        return;
    charge_time(fold);
    OpenFork fork = threads->open_forks.items[--threads->open_forks.count];
    uint64_t ticks = ticks_without_flushes(fold, fork.node) - fork.ticks;
    *column_cell(fold, COLUMN_FORK_JOIN, fork.node) += ticks;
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
        if (row->field[2]) /* generation 0 is the thread's implicit task */
            resume_task(fold, row->field[0] << 32 | row->field[1], row->field[2]);
        break;
    case EVENT_TASK_COMPLETE: /* the wait for the next switch is not the task's time */
        if (fold->threads.task[0] == (row->field[0] << 32 | row->field[1]) && fold->threads.task[1] == row->field[2]
            && fold->stack.count == fold->threads.task_floor + 1)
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
    threads->free_tasks.count = threads->tasks.count = threads->open_forks.count = 0;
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
