/* Computes the signatures of a running process from its events. Nothing here knows Score-P.
 *
 * Call paths are formed as the trace reader forms them, and signed by the same code (fold/signature.h), so that both
 * give the same classes. Each thread has its own state, so an event takes no lock.
 *
 * The steps:
 * 1. thread_create() adds a thread to the process.
 * 2. The other thread_... functions follow its call stack, and sign its MPI calls and messages.
 * 3. process_verdict() adds up all threads.
 *
 * We must never harm the application, so no function fails. After a fault the thread ignores its events, and the
 * process's verdict says so. */
#ifndef SIGCLUST_RECORDER_H
#define SIGCLUST_RECORDER_H

#include "fold/signature.h"

typedef struct {
    const char *name, *file; /* may be NULL */
    uint32_t line;
    bool mpi;
} RegionFacts;

/* What the measurement system tells about its handles, which differ between processes. */
typedef struct {
    RegionFacts (*describe)(uint32_t region);
    uint32_t (*context_region)(uint32_t context);
    uint32_t (*context_parent)(uint32_t context); /* 0 above the outermost */
} Host;

typedef enum { FAULT_NONE, FAULT_MEMORY, FAULT_LIMIT } Fault;

/* All that one rank contributes. Ranks with equal bytes form a class. */
typedef struct {
    Hash sequence, pattern;
    uint64_t calls; /* MPI calls that do not poll */
    uint32_t fault;
    uint32_t unresolved; /* its partners are in several communicators, so it has no pattern */
} Verdict;

typedef struct Thread Thread;

typedef struct {
    Host host;
    Thread *threads; /* never freed: a detached thread may record until the process ends */
    Hash program;
    Fault fault;
} Process;

typedef enum { SEND, ISEND, RECV, IRECV, RMA_PUT, RMA_GET, RMA_ATOMIC } Transfer;

/* Notes the program's file name, since ranks of different programs are never alike. */
void process_name_program(Process *process, const char *command);
Verdict process_verdict(const Process *process);

/* Adds a thread. Any thread may call this. Returns NULL if there is no memory, and the functions below accept that. */
Thread *thread_create(Process *process);

void thread_enter(Thread *thread, uint32_t region);
void thread_leave(Thread *thread, uint32_t region);
/* Enters a call that comes with its whole stack, as calls do when Score-P unwinds. */
void thread_enter_context(Thread *thread, uint32_t context);
void thread_leave_context(Thread *thread);
/* Notes a message or a one-sided access. `peer` is a rank in `channel`, which is a communicator or a window. */
void thread_transfer(Thread *thread, Transfer transfer, uint32_t channel, uint32_t peer);

/* `fork` numbers the forks of the process. A worker is assigned to one before its team begins. */
void thread_fork(Thread *thread, uint32_t fork);
void thread_join(Thread *thread);
void thread_assign(Thread *worker, const Thread *master, uint32_t fork);
void thread_begin_team(Thread *thread, uint32_t team);
void thread_end_team(Thread *thread, uint32_t team);
/* Generation 0 is the thread's implicit task. */
void thread_switch_task(Thread *thread, uint32_t team, uint32_t creator, uint32_t generation);

#endif
