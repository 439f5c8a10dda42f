/* The kinds of wait. model/waiting.py makes `WaitKind` from this table, and every output draws on that. */
#ifndef SIGCLUST_KINDS_H
#define SIGCLUST_KINDS_H

/* A row has the kind's name in code; its metric, which is Scalasca's unless it starts with sigclust_; the metric above
 * it in CUBE files; the part of the breakdown that it belongs to; its title; and what it means.
 * Stored results hold the metric, but programs may hold the number, so new rows go to the end. */
#define WAIT_KINDS(ROW)                                                                                                \
    ROW(LATE_SENDER, "mpi_latesender", "mpi_point2point", "waiting",                                                   \
        "Late sender", "A receive waits for its send to begin")                                                        \
    ROW(LATE_RECEIVER, "mpi_latereceiver", "mpi_point2point", "waiting",                                               \
        "Late receiver", "A send waits for its receive to be posted")                                                  \
    ROW(BARRIER, "mpi_barrier_wait", "mpi_sync_collective", "waiting",                                                 \
        "Wait at barrier", "Waiting for the last rank to reach a barrier")                                             \
    ROW(ALL_TO_ALL, "mpi_wait_nxn", "mpi_collective", "waiting",                                                       \
        "Wait at N x N", "Waiting for the last rank in Allreduce, Alltoall and the like")                              \
    ROW(LATE_BROADCAST, "mpi_latebroadcast", "mpi_collective", "waiting",                                              \
        "Late broadcast", "Waiting for the root of a broadcast or scatter")                                            \
    ROW(EARLY_REDUCE, "mpi_earlyreduce", "mpi_collective", "waiting",                                                  \
        "Early reduce", "The root of a reduction or gather waits for the last sender")                                 \
    ROW(EARLY_SCAN, "mpi_earlyscan", "mpi_collective", "waiting",                                                      \
        "Early scan", "Waiting for the last of the ranks before")                                                      \
    ROW(IMPLICIT_THREAD_BARRIER, "omp_ibarrier_wait", "omp_ibarrier", "waiting",                                       \
        "Wait at implicit OpenMP barrier", "Waiting for the last thread")                                              \
    ROW(EXPLICIT_THREAD_BARRIER, "omp_ebarrier_wait", "omp_ebarrier", "waiting",                                       \
        "Wait at explicit OpenMP barrier", "Waiting for the last thread")                                              \
    ROW(SENDRECV, "sigclust_sendrecv_wait", "mpi_point2point", "waiting",                                              \
        "Late receiver in Sendrecv", "Its send waits for longer than its receive")                                     \
    ROW(PROBE, "sigclust_probe_wait", "mpi_point2point", "waiting",                                                    \
        "Wait in probe", "A blocking probe waits for the send to begin")                                               \
    ROW(POLLING, "sigclust_polling_wait", "mpi_point2point", "waiting",                                                \
        "Wait in polling loop", "Time in tests and probes until the partner comes")                                    \
    ROW(ALLTOALLV, "sigclust_alltoallv_wait", "mpi_collective", "waiting",                                             \
        "Wait at Alltoallv", "Waiting for the last rank in Alltoallv or Alltoallw")                                    \
    ROW(NONBLOCKING_COLLECTIVE, "sigclust_nonblocking_wait", "mpi_point2point", "waiting",                             \
        "Wait for non-blocking collective", "Waiting for others to start a non-blocking or persistent collective")     \
    ROW(HELD_BACK, "sigclust_held_back_wait", "mpi_collective", "waiting",                                             \
        "Held back in a rooted collective",                                                                            \
        "A member of a gather, reduction or broadcast waits for the root, or for the last rank")                       \
    ROW(NEIGHBOURS, "sigclust_neighbor_wait", "mpi_collective", "waiting",                                             \
        "Wait for neighbours", "Waiting for the last neighbour in a neighbourhood collective")                         \
    ROW(MEETING, "sigclust_collective_wait", "mpi_collective", "waiting",                                              \
        "Wait at other collective", "Waiting in a collective on an inter-communicator, or in one that has no record")  \
    ROW(COMMUNICATOR, "sigclust_communicator_wait", "mpi_management", "waiting",                                       \
        "Wait at making a communicator", "Waiting for the last rank in MPI_Comm_split, MPI_Comm_dup and the like")     \
    ROW(FILE_COLLECTIVE, "sigclust_file_wait", "mpi_io", "waiting",                                                    \
        "Wait at collective file call", "Waiting for the last rank to open, read, write or close a file")              \
    ROW(WINDOW_CREATE, "mpi_rma_wait_at_create", "mpi_management", "waiting",                                          \
        "Wait at making a window", "Waiting for the last rank")                                                        \
    ROW(WINDOW_FREE, "mpi_rma_wait_at_free", "mpi_management", "waiting",                                              \
        "Wait at freeing a window", "Waiting for the last rank")                                                       \
    ROW(FENCE, "mpi_rma_wait_at_fence", "mpi_rma_synchronization", "waiting",                                          \
        "Wait at fence", "Waiting for the last rank in MPI_Win_fence")                                                 \
    ROW(LATE_POST, "mpi_rma_sync_late_post", "mpi_rma_synchronization", "waiting",                                     \
        "Late post", "MPI_Win_start or MPI_Win_complete waits for a target to post")                                   \
    ROW(LATE_POST_IN_TRANSFER, "mpi_rma_comm_late_post", "mpi_rma_communication", "waiting",                           \
        "Late post in a transfer", "A put or get waits for its target to post")                                        \
    ROW(EARLY_WAIT, "mpi_rma_early_wait", "mpi_rma_synchronization", "waiting",                                        \
        "Early wait", "MPI_Win_wait waits for the last origin to complete")                                            \
    ROW(WINDOW_LOCK, "mpi_rma_sync_lock_competition", "mpi_rma_synchronization", "waiting",                            \
        "Wait for a window's lock", "Locking, flushing or unlocking waits for the rank that holds the lock")           \
    ROW(WINDOW_LOCK_IN_TRANSFER, "mpi_rma_comm_lock_competition", "mpi_rma_communication", "waiting",                  \
        "Wait for a window's lock in a transfer", "A put or get waits for the rank that holds the lock")               \
    ROW(CRITICAL, "omp_lock_contention_critical", "omp_critical", "waiting",                                           \
        "Wait at critical section", "Waiting for the thread that is in it")                                            \
    ROW(OPENMP_LOCK, "omp_lock_contention_api", "omp_lock_api", "waiting",                                             \
        "Wait for an OpenMP lock", "Waiting for the thread that holds it")                                             \
    ROW(ORDERED, "sigclust_ordered_wait", "omp_ordered", "waiting",                                                    \
        "Wait at ordered section", "Waiting for the thread whose turn is before")                                      \
    ROW(MUTEX, "pthread_lock_contention_mutex_lock", "pthread_time", "waiting",                                        \
        "Wait for a mutex", "Waiting for the thread that holds it")                                                    \
    ROW(CONDITION, "pthread_lock_contention_conditional", "pthread_time", "waiting",                                   \
        "Wait for a condition", "Waiting for the thread that last holds its mutex")                                    \
    ROW(PROGRESS_THREAD, "sigclust_progress_wait", "pthread_time", "waiting",                                          \
        "Wait for a progress thread", "Waiting for another thread to complete a receive that this one has posted")     \
    ROW(SLEEP, "sigclust_sleep_wait", "comp", "waiting",                                                               \
        "Sleep in polling loop", "Sleeping between failed tests or probes, until the partner comes")                   \
    ROW(IDLE_WORKER, "omp_idle_threads", "", "threads",                                                                \
        "Idle OpenMP workers", "A worker waits for its master to begin the next parallel region")                      \
    ROW(DEVICE, "sigclust_device_wait", "device_calls", "devices",                                                     \
        "Wait for a GPU", "A host waits for the kernels that run meanwhile")                                           \
    ROW(LATE_PROGRESS, "sigclust_late_progress_wait", "mpi_point2point", "waiting",                                    \
        "Late progress", "A message that both sides have posted stalls until the partner calls MPI again")

#define WAIT_KIND_NAME(name, ...) WAIT_##name,

typedef enum {
    WAIT_KINDS(WAIT_KIND_NAME)
    WAIT_KIND_COUNT,
    /* These three are no waits. model/waiting.py numbers them likewise. */
    WAIT_UNCOUNTED = WAIT_KIND_COUNT, /* only the critical path follows it, as from a kernel to its launch */
    TIME_UNFOLLOWED,                  /* time in a call that may have blocked, for nobody whom the replay knows */
    TIME_FOR_FILES,                   /* time in which a call such as MPI_Wait completes a file operation */
} WaitKind;

_Static_assert(TIME_FOR_FILES < 64, "a kind is stored in six bits");

#endif
