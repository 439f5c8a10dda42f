/* Three threads wait for one that is in `planted`. The argument is as for mpi_waits.c. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

enum { THREADS = 4, STEPS = 4, DELAY_MICROSECONDS = 50000 };

static int is_moving, is_planted, finished_steps;
static atomic_int held_steps;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_finished = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;

void planted(void)
{
    usleep(is_planted * DELAY_MICROSECONDS);
}

void queue_for_a_mutex(int step, int leads)
{
    while (!leads && held_steps <= step)
        usleep(100);
    pthread_mutex_lock(&mutex);
    held_steps = step + 1;
    if (leads)
        planted();
    pthread_mutex_unlock(&mutex);
}

void await_a_condition(int step, int leads)
{
    if (leads)
        planted();
    pthread_mutex_lock(&mutex);
    if (leads) {
        finished_steps++;
        pthread_cond_broadcast(&has_finished);
    }
    while (finished_steps <= step)
        pthread_cond_wait(&has_finished, &mutex);
    pthread_mutex_unlock(&mutex);
}

void *work(void *number)
{
    for (int step = 0; step < 2 * STEPS; step++) {
        int leads = (intptr_t)number == (is_moving ? step % THREADS : 1);
        pthread_barrier_wait(&barrier);
        (step < STEPS ? queue_for_a_mutex : await_a_condition)(step % STEPS, leads);
    }
    return NULL;
}

int main(int count, char **arguments)
{
    pthread_t threads[THREADS];
    is_moving = !strcmp(arguments[count - 1], "moving");
    is_planted = strcmp(arguments[count - 1], "none") != 0;
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (intptr_t number = 0; number < THREADS; number++)
        pthread_create(&threads[number], NULL, work, (void *)number);
    for (int number = 0; number < THREADS; number++)
        pthread_join(threads[number], NULL);
}
