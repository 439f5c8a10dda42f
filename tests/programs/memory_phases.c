/* Alternates between a function that streams through memory and one that works in cache.
 * `memory_phases STEPS [MEBIBYTES]`. Rank 0 prints when its loop began and ended. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define UNRECORDED __attribute__((no_instrument_function))

UNRECORDED static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

__attribute__((noinline)) void stream(double *restrict to, const double *restrict from, size_t count)
{
    for (int sweep = 0; sweep < 4; sweep++) {
        for (size_t i = 0; i < count; i++)
            to[i] += 0.5 * from[i];
        __asm__ volatile("" : : : "memory");
    }
}

__attribute__((noinline)) void in_cache(void)
{
    volatile double value = 1;
    for (int i = 0; i < 6000000; i++)
        value = value * 0.999 + 1;
}

int main(int count, char **arguments)
{
    MPI_Init(&count, &arguments);
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    size_t length = ((size_t)(count > 2 ? atoi(arguments[2]) : 256) << 20) / sizeof(double) / 2;
    double *values = malloc(2 * length * sizeof(double));
    for (size_t i = 0; i < 2 * length; i++)
        values[i] = 1;
    double start = now();
    for (int step = 0; step < atoi(arguments[1]); step++) {
        stream(values, values + length, length);
        MPI_Barrier(MPI_COMM_WORLD);
        in_cache();
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (rank == 0)
        printf("%.3f %.3f\n", start, now());
    MPI_Finalize();
    return 0;
}
