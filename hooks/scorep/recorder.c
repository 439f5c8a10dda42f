#include "recorder.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

enum { MAX_DEPTH = 10000, MAX_NESTED_FORKS = 32, MAX_TASKS = 1 << 20 };
enum { IS_MPI = 1, IS_POLLING = 2, IS_FLOOR = 4 };

typedef struct {
    Hash hash;
    uint32_t flags;
} Region;

/* A floor is the bottom of a thread, a team or a task. A leave never looks below one. */
typedef struct {
    Hash path;
    uint32_t handle; /* a region; of a floor, its team or NONE */
    uint32_t flags;
} Frame;

typedef ARRAY(Frame) Stack;

typedef struct {
    uint32_t number;
    Hash path;
} Fork;

struct Thread {
    Fault fault;
    Stack stack; /* of the running task */
    Map region_index;
    ARRAY(Region) regions;
    ThreadSigner signer;
    uint32_t channel; /* of the last transfer, or NONE */
    bool unresolved;

    Fork forks[MAX_NESTED_FORKS]; /* workers read these, so they never move */
    uint32_t open_forks;
    bool forked; /* the next team is this thread's own */
    const Thread *master;
    uint32_t master_fork;

    ARRAY(Stack) task_stacks; /* the stacks of suspended tasks, and spare ones */
    Indices spare_stacks;
    Map stack_of_task;
    uint64_t task[2]; /* the key of the running task; zero for the implicit one */

    const Host *host;
    Thread *next;
};

/* POLLING_CALLS in model/definitions.py. */
static const char *const polling_calls[] = {
    "MPI_Test", "MPI_Testall", "MPI_Testany", "MPI_Testsome", "MPI_Test_cancelled",
    "MPI_Iprobe", "MPI_Improbe", "MPI_Waitany", "MPI_Waitsome", "MPI_Win_test", "MPI_Parrived",
    "MPI_Request_get_status", "MPI_Request_get_status_all", "MPI_Request_get_status_any", "MPI_Request_get_status_some",
};

static bool is_polling(const char *name)
{
    for (size_t i = 0; name && i < sizeof polling_calls / sizeof *polling_calls; i++)
        if (!strcasecmp(name, polling_calls[i]))
            return true;
    return false;
}

static Hash absorb_text(Hash hash, const char *text)
{
    for (; text && *text; text++)
        hash = hash_absorb(hash, (unsigned char)*text);
    return hash_absorb(hash, 0);
}

/* Runs a step that may allocate, and returns false after a fault. Events need such a step only when they bring
 * something new, which keeps them cheap. */
static __attribute__((noinline)) bool guarded(Thread *thread, void (*step)(Thread *, const void *),
                                              const void *argument)
{
    const int application_errno = errno;
    Guard guard;
    if (FAILED(&guard))
        thread->fault = guard.kind == FAILURE_MEMORY ? FAULT_MEMORY : FAULT_LIMIT;
    else
        step(thread, argument);
    errno = application_errno;
    return !thread->fault;
}

ALWAYS_INLINE bool is_recording(const Thread *thread)
{
    return LIKELY(thread && !thread->fault);
}

ALWAYS_INLINE Frame *top_frame(const Thread *thread)
{
    return &thread->stack.items[thread->stack.count - 1];
}

static void grow_stack(Thread *thread, const void *unused)
{
    (void)unused;
    if (thread->stack.count > MAX_DEPTH)
        fail(FAILURE_LIMIT, "calls nest too deep");
    RESERVE(thread->stack, thread->stack.count + 1);
}

ALWAYS_INLINE void push_frame(Thread *thread, Frame frame)
{
    if (LIKELY(thread->stack.count < thread->stack.capacity) || guarded(thread, grow_stack, NULL))
        thread->stack.items[thread->stack.count++] = frame;
}

/* Returns the depth of the innermost floor. */
static size_t floor_of(const Thread *thread)
{
    size_t depth = thread->stack.count - 1;
    while (!(thread->stack.items[depth].flags & IS_FLOOR))
        depth--;
    return depth;
}

Thread *thread_create(Process *process)
{
    Thread *thread = calloc(1, sizeof *thread);
    if (!thread) {
        __atomic_store_n(&process->fault, FAULT_MEMORY, __ATOMIC_RELAXED);
        return NULL;
    }
    thread->host = &process->host;
    thread->channel = NONE;
    /* The rank is not known before MPI_Init, and neither sequence nor pattern depends on it. */
    thread_signer_begin(&thread->signer, 0, 0);
    push_frame(thread, (Frame){.handle = NONE, .flags = IS_FLOOR});
    /* Threads start at the same time, so link this one in without a lock. */
    thread->next = __atomic_load_n(&process->threads, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(&process->threads, &thread->next, thread, true, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED))
        ;
    return thread;
}

/* Adds the hash and the flags of a region that this thread has not met yet. */
static void learn_region(Thread *thread, const void *argument)
{
    uint32_t handle = *(const uint32_t *)argument;
    RegionFacts facts = thread->host->describe(handle);
    Hash hash = absorb_text((Hash){0, 0}, facts.name);
    hash = absorb_text(hash, facts.file);
    hash = hash_absorb(hash, facts.line);
    uint32_t flags = 0;
    if (facts.mpi)
        flags = is_polling(facts.name) ? IS_MPI | IS_POLLING : IS_MPI;
    *APPEND(thread->regions) = (Region){hash_finish(hash), flags};
    map_set(&thread->region_index, handle, 0, (uint32_t)thread->regions.count - 1);
}

/* Pushes a region's frame. A region that was not `called`, but only found on the stack, is part of the path and is
 * not signed. */
ALWAYS_INLINE void enter_region(Thread *thread, uint32_t handle, bool called)
{
    uint32_t index = map_get(&thread->region_index, handle, 0);
    if (UNLIKELY(index == NONE)) {
        if (!guarded(thread, learn_region, &handle))
            return;
        index = (uint32_t)thread->regions.count - 1;
    }
    const Region *region = &thread->regions.items[index];
    Frame frame = {hash_path(top_frame(thread)->path, region->hash), handle, called ? region->flags : 0};
    push_frame(thread, frame);
    if (frame.flags & IS_MPI)
        sign_call(&thread->signer, frame.path, frame.flags & IS_POLLING);
}

void thread_enter(Thread *thread, uint32_t region)
{
    if (is_recording(thread))
        enter_region(thread, region, true);
}

/* The region may be missing, or not on top, if recording was off for a while. */
void thread_leave(Thread *thread, uint32_t region)
{
    if (!is_recording(thread))
        return;
    for (size_t depth = thread->stack.count - 1; !(thread->stack.items[depth].flags & IS_FLOOR); depth--) {
        if (LIKELY(thread->stack.items[depth].handle == region)) {
            thread->stack.count = depth;
            return;
        }
    }
}

void thread_leave_context(Thread *thread)
{
    if (is_recording(thread))
        thread->stack.count = floor_of(thread) + 1;
}

static void reverse_frames(Frame *frames, size_t count)
{
    for (size_t low = 0; low < count / 2; low++) {
        size_t high = count - 1 - low;
        Frame swapped = frames[low];
        frames[low] = frames[high];
        frames[high] = swapped;
    }
}

void thread_enter_context(Thread *thread, uint32_t context)
{
    if (!is_recording(thread))
        return;
    /* Contexts link outwards, so the stack first holds the bare chain, innermost lowest. */
    size_t first = floor_of(thread) + 1;
    thread->stack.count = first;
    for (; context && !thread->fault; context = thread->host->context_parent(context))
        push_frame(thread, (Frame){.handle = thread->host->context_region(context)});
    size_t end = thread->stack.count;
    reverse_frames(&thread->stack.items[first], end - first);
    thread->stack.count = first;
    for (size_t depth = first; depth < end && !thread->fault; depth++)
        enter_region(thread, thread->stack.items[depth].handle, depth == end - 1);
}

static void learn_partner(Thread *thread, const void *peer)
{
    find_partner(&thread->signer.partners, *(const uint32_t *)peer);
}

/* Within one channel, distinct peers are distinct ranks, which is all that a pattern needs. Whether peers of
 * two channels are the same rank is not told to us. */
void thread_transfer(Thread *thread, Transfer transfer, uint32_t channel, uint32_t peer)
{
    if (!is_recording(thread))
        return;
    uint32_t flags = top_frame(thread)->flags;
    if (transfer >= RMA_PUT && !(flags & IS_MPI))
        return; /* a copy to or from a device */
    if (UNLIKELY(channel != thread->channel)) {
        thread->unresolved |= thread->channel != NONE;
        thread->channel = channel;
    }
    bool is_new = map_get(&thread->signer.partners.index, peer, 0) == NONE;
    if (UNLIKELY(is_new) && !guarded(thread, learn_partner, &peer))
        return;
    bool received = transfer == RECV || transfer == IRECV || transfer == RMA_GET;
    Message message = {.kind = (uint8_t)transfer, .received = received, .polled = flags & IS_POLLING, .partner = peer};
    sign_message(&thread->signer, message);
}

void thread_fork(Thread *thread, uint32_t fork)
{
    if (!is_recording(thread))
        return;
    if (thread->open_forks == MAX_NESTED_FORKS) {
        thread->fault = FAULT_LIMIT;
        return;
    }
    thread->forks[thread->open_forks] = (Fork){fork, top_frame(thread)->path};
    thread->open_forks++;
    thread->forked = true;
}

void thread_join(Thread *thread)
{
    if (is_recording(thread) && thread->open_forks) {
        thread->open_forks--;
        thread->forked = false;
    }
}

void thread_assign(Thread *worker, const Thread *master, uint32_t fork)
{
    if (is_recording(worker)) {
        worker->master = master;
        worker->master_fork = fork;
    }
}

/* Returns the master's call path at a fork. The master runs on meanwhile, but it only changes later forks. */
static Hash path_at_fork(const Thread *master, uint32_t fork)
{
    for (size_t depth = 0; master && depth < MAX_NESTED_FORKS; depth++)
        if (master->forks[depth].number == fork)
            return master->forks[depth].path;
    return (Hash){0, 0};
}

void thread_begin_team(Thread *thread, uint32_t team)
{
    if (!is_recording(thread))
        return;
    if (!thread->forked)
        push_frame(thread, (Frame){path_at_fork(thread->master, thread->master_fork), team, IS_FLOOR});
    thread->forked = false;
}

void thread_end_team(Thread *thread, uint32_t team)
{
    if (!is_recording(thread))
        return;
    size_t floor = floor_of(thread);
    if (floor && thread->stack.items[floor].handle == team)
        thread->stack.count = floor;
}

static void swap_stack(Thread *thread, uint32_t place)
{
    Stack running = thread->stack;
    thread->stack = thread->task_stacks.items[place];
    thread->task_stacks.items[place] = running;
}

static void suspend_task(Thread *thread)
{
    if (!thread->spare_stacks.count) {
        if (thread->task_stacks.count == MAX_TASKS)
            fail(FAILURE_LIMIT, "too many tasks are suspended");
        APPEND(thread->task_stacks);
        *APPEND(thread->spare_stacks) = (uint32_t)thread->task_stacks.count - 1;
    }
    uint32_t place = POP(thread->spare_stacks);
    map_set(&thread->stack_of_task, thread->task[0], thread->task[1], place);
    swap_stack(thread, place);
}

/* Suspends the running task and resumes another. A task's paths start at the root, wherever it runs. A task that has
 * left all its regions is forgotten. */
static void switch_task(Thread *thread, const void *argument)
{
    const uint64_t *task = argument;
    if (thread->stack.count > 1)
        suspend_task(thread);
    thread->task[0] = task[0];
    thread->task[1] = task[1];
    uint32_t place = map_get(&thread->stack_of_task, task[0], task[1]);
    if (place == NONE) {
        thread->stack.count = 0;
        *APPEND(thread->stack) = (Frame){.handle = NONE, .flags = IS_FLOOR};
        return;
    }
    map_remove(&thread->stack_of_task, task[0], task[1]);
    swap_stack(thread, place);
    *APPEND(thread->spare_stacks) = place;
}

void thread_switch_task(Thread *thread, uint32_t team, uint32_t creator, uint32_t generation)
{
    const uint64_t task[] = {generation ? (uint64_t)team << 32 | creator : 0, generation};
    if (is_recording(thread))
        guarded(thread, switch_task, task);
}

void process_name_program(Process *process, const char *command)
{
    const char *slash = command ? strrchr(command, '/') : NULL;
    process->program = absorb_text((Hash){0, 0}, slash ? slash + 1 : command);
}

static Verdict add_threads(const Process *process, RankSigner *signer)
{
    Verdict verdict = {0};
    uint32_t channel = NONE;
    for (const Thread *thread = process->threads; thread; thread = thread->next) {
        if (thread->fault)
            return (Verdict){.fault = thread->fault};
        if (thread->channel != NONE) {
            verdict.unresolved |= thread->unresolved || (channel != NONE && channel != thread->channel);
            channel = thread->channel;
        }
        verdict.calls += thread->signer.calls;
        rank_signer_add_thread(signer, &thread->signer);
    }
    rank_signer_end(signer);
    /* Ranks of different programs are never alike. */
    verdict.sequence = hash_finish(hash_join(signer->levels[LEVEL_SEQUENCE], process->program));
    if (!verdict.unresolved)
        verdict.pattern = hash_finish(hash_join(signer->levels[LEVEL_PATTERN], process->program));
    return verdict;
}

static __attribute__((noinline)) Verdict guarded_verdict(const Process *process, RankSigner *signer)
{
    Guard guard;
    if (FAILED(&guard))
        return (Verdict){.fault = FAULT_MEMORY};
    return add_threads(process, signer);
}

Verdict process_verdict(const Process *process)
{
    if (process->fault)
        return (Verdict){.fault = process->fault};
    RankSigner signer = {0};
    Verdict verdict = guarded_verdict(process, &signer);
    rank_signer_free(&signer);
    return verdict;
}
