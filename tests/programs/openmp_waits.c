/* Three threads wait for one that is in `planted`. The argument is as for mpi_waits.c. */
#include <omp.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum { THREADS = 4, STEPS = 4, DELAY_MICROSECONDS = 50000 };

static int leader, is_planted;
static atomic_int is_held;
static omp_lock_t lock;
static omp_nest_lock_t nested_lock;

void planted(void)
{
    usleep(is_planted * DELAY_MICROSECONDS);
}

void let_the_leader_go_first(void)
{
    while (omp_get_thread_num() != leader && !is_held)
        usleep(100);
}

void hold(void)
{
    is_held = 1;
    if (omp_get_thread_num() == leader)
        planted();
}

void critical_section(void)
{
#pragma omp parallel num_threads(THREADS)
    {
        let_the_leader_go_first();
#pragma omp critical
        hold();
    }
}

void simple_lock(void)
{
#pragma omp parallel num_threads(THREADS)
    {
        let_the_leader_go_first();
        omp_set_lock(&lock);
        hold();
        omp_unset_lock(&lock);
    }
}

void lock_taken_twice(void)
{
#pragma omp parallel num_threads(THREADS)
    {
        let_the_leader_go_first();
        omp_set_nest_lock(&nested_lock);
        omp_set_nest_lock(&nested_lock);
        omp_unset_nest_lock(&nested_lock);
        hold();
        omp_unset_nest_lock(&nested_lock);
    }
}

void ordered_section(void)
{
#pragma omp parallel for ordered schedule(static, 1) num_threads(THREADS)
    for (int turn = 0; turn < THREADS; turn++) {
#pragma omp ordered
        if (!turn)
            planted();
    }
}

void serial_code(void)
{
    planted();
#pragma omp parallel num_threads(THREADS)
    is_held = 1;
}

static void (*const MEETINGS[])(void) = {critical_section, simple_lock, lock_taken_twice, ordered_section, serial_code};

int main(int count, char **arguments)
{
    omp_init_lock(&lock);
    omp_init_nest_lock(&nested_lock);
    is_planted = strcmp(arguments[count - 1], "none") != 0;
    for (size_t meeting = 0; meeting < sizeof MEETINGS / sizeof *MEETINGS; meeting++) {
        for (int step = 0; step < STEPS; step++) {
            leader = strcmp(arguments[count - 1], "moving") ? 1 : step % THREADS;
            is_held = 0;
            MEETINGS[meeting]();
        }
    }
}
