/* The masters of three ranks post a receive, and sleep until a progress thread has completed it. The sender is late
 * because it is in `planted`. The argument is as for mpi_waits.c. */
#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum { RANKS = 4, STEPS = 4, DELAY_MICROSECONDS = 50000 };

static int message;
static MPI_Request request;
static atomic_int is_posted, is_over;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_arrived = PTHREAD_COND_INITIALIZER;

void solve(void)
{
    usleep(DELAY_MICROSECONDS);
}

void planted(void)
{
    usleep(DELAY_MICROSECONDS);
}

/* Score-P does not record usleep, so the idle time of this thread looks like work. */
void *complete_receives(void *unused)
{
    while (!is_over) {
        if (!is_posted) {
            usleep(200);
            continue;
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        pthread_mutex_lock(&mutex);
        is_posted = 0;
        pthread_cond_signal(&has_arrived);
        pthread_mutex_unlock(&mutex);
    }
    return NULL;
}

void await_the_receive(int sender)
{
    MPI_Irecv(&message, 1, MPI_INT, sender, 0, MPI_COMM_WORLD, &request);
    pthread_mutex_lock(&mutex);
    is_posted = 1;
    while (is_posted)
        pthread_cond_wait(&has_arrived, &mutex);
    pthread_mutex_unlock(&mutex);
}

void send_to_the_others(int rank)
{
    for (int other = 0; other < RANKS; other++)
        if (other != rank)
            MPI_Send(&message, 1, MPI_INT, other, 0, MPI_COMM_WORLD);
}

int main(int count, char **arguments)
{
    int rank, level;
    pthread_t progress;
    MPI_Init_thread(&count, &arguments, MPI_THREAD_SERIALIZED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    pthread_create(&progress, NULL, complete_receives, NULL);

    for (int step = 0; step < STEPS; step++) {
        int sender = strcmp(arguments[1], "moving") ? 1 : step % RANKS;
        MPI_Barrier(MPI_COMM_WORLD);
        solve();
        if (rank != sender) {
            await_the_receive(sender);
            continue;
        }
        if (strcmp(arguments[1], "none"))
            planted();
        send_to_the_others(rank);
    }

    is_over = 1;
    pthread_join(progress, NULL);
    MPI_Finalize();
}
