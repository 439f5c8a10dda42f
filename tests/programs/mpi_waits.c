/* Four ranks meet in every way that MPI has, and one comes late because it is in `planted`.
 *
 * The argument says which: `fixed` is always rank 1, `moving` the next rank in each step, and `none` nobody.
 * The ranks sleep instead of computing, so that they need no cores of their own. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

enum { RANKS = 4, STEPS = 4, DELAY_MICROSECONDS = 50000, LARGE = 1 << 15, NOBODY = -1 };

static int rank, late, leader;
static double data[LARGE], gathered[RANKS * LARGE];
static MPI_Win window;
static MPI_Comm ring, bridge;
static MPI_File file;

void planted(void)
{
    usleep(DELAY_MICROSECONDS);
}

#define PERHAPS_LATE() (rank == late ? planted() : (void)0)

void fence(void)
{
    PERHAPS_LATE();
    MPI_Win_fence(0, window);
    MPI_Put(data, 1, MPI_DOUBLE, (rank + 1) % RANKS, 0, 1, MPI_DOUBLE, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
}

void making_a_window(void)
{
    MPI_Win own;
    double *base;
    PERHAPS_LATE();
    MPI_Win_allocate(8, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &own);
    PERHAPS_LATE();
    MPI_Win_free(&own);
}

/* Either the leader is the only target, or the only origin. */
void epoch(int is_target)
{
    MPI_Group world, partners;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    (rank == leader ? MPI_Group_excl : MPI_Group_incl)(world, 1, &leader, &partners);
    if (is_target) {
        PERHAPS_LATE();
        MPI_Win_post(partners, 0, window);
        MPI_Win_wait(window);
    } else {
        MPI_Win_start(partners, 0, window);
        MPI_Put(data, 1, MPI_DOUBLE, rank == leader ? (rank + 1) % RANKS : leader, rank, 1, MPI_DOUBLE, window);
        PERHAPS_LATE();
        MPI_Win_complete(window);
    }
    MPI_Group_free(&partners);
    MPI_Group_free(&world);
}

void late_post(void)
{
    epoch(rank == leader);
}

void early_wait(void)
{
    epoch(rank != leader);
}

/* The others ask for the lock only once the leader has it. */
void lock(int type)
{
    if (rank != leader)
        MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(type, 0, 0, window);
    MPI_Put(data, 1, MPI_DOUBLE, 0, rank, 1, MPI_DOUBLE, window);
    MPI_Win_flush(0, window);
    if (rank == leader)
        MPI_Barrier(MPI_COMM_WORLD);
    PERHAPS_LATE();
    MPI_Win_unlock(0, window);
}

void exclusive_locks(void)
{
    lock(MPI_LOCK_EXCLUSIVE);
}

void shared_behind_exclusive(void)
{
    lock(rank == leader ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED);
}

void exclusive_behind_shared(void)
{
    lock(rank == leader ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE);
}

void shared_locks(void)
{
    lock(MPI_LOCK_SHARED);
}

void neighbours(void)
{
    PERHAPS_LATE();
    MPI_Neighbor_alltoall(data, 1, MPI_DOUBLE, gathered, 1, MPI_DOUBLE, ring);
}

void nonblocking(void)
{
    MPI_Request request;
    PERHAPS_LATE();
    MPI_Iallreduce(data, gathered, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

void making_a_communicator(void)
{
    MPI_Comm half;
    PERHAPS_LATE();
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
    MPI_Comm_free(&half);
}

void intercommunicator(void)
{
    PERHAPS_LATE();
    MPI_Barrier(bridge);
}

void collective_write(void)
{
    PERHAPS_LATE();
    MPI_File_write_at_all(file, 8 * rank, data, 1, MPI_DOUBLE, MPI_STATUS_IGNORE);
}

void nonblocking_write(void)
{
    MPI_Request request;
    PERHAPS_LATE();
    MPI_File_iwrite_at_all(file, 8 * rank, data, 1, MPI_DOUBLE, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

void late_root(void)
{
    PERHAPS_LATE();
    MPI_Gather(data, LARGE, MPI_DOUBLE, gathered, LARGE, MPI_DOUBLE, leader, MPI_COMM_WORLD);
}

/* Score-P does not record usleep itself. */
void short_sleep(void)
{
    usleep(500);
}

void polling(void)
{
    PERHAPS_LATE();
    for (int other = 0; rank == leader && other < RANKS; other++)
        if (other != leader)
            MPI_Send(data, 1, MPI_DOUBLE, other, 0, MPI_COMM_WORLD);
    if (rank == leader)
        return;
    int has_come;
    while (MPI_Iprobe(leader, 0, MPI_COMM_WORLD, &has_come, MPI_STATUS_IGNORE), !has_come)
        short_sleep();
    MPI_Recv(data, 1, MPI_DOUBLE, leader, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void (*const MEETINGS[])(void) = {
    fence, making_a_window, late_post, early_wait, exclusive_locks, shared_behind_exclusive, exclusive_behind_shared,
    shared_locks, neighbours, nonblocking, making_a_communicator, intercommunicator, collective_write,
    nonblocking_write, late_root, polling,
};

int main(int count, char **arguments)
{
    int size = RANKS, is_periodic = 1;
    double *base;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_allocate(8 * RANKS, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &is_periodic, 0, &ring);
    /* Score-P 6 hangs in making an inter-communicator with more than one rank on a side. */
    MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, rank ^ 1, 0, &bridge);
    MPI_File_open(MPI_COMM_WORLD, "written", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);

    for (size_t meeting = 0; meeting < sizeof MEETINGS / sizeof *MEETINGS; meeting++) {
        for (int step = 0; step < STEPS; step++) {
            leader = strcmp(arguments[1], "moving") ? 1 : step % RANKS;
            late = strcmp(arguments[1], "none") ? leader : NOBODY;
            MPI_Barrier(MPI_COMM_WORLD);
            MEETINGS[meeting]();
        }
    }

    MPI_File_close(&file);
    MPI_Win_free(&window);
    MPI_Finalize();
}
