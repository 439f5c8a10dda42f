/* Nested parallel regions, reached over several call paths and with changing team sizes. */
#include <mpi.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

__attribute__((noinline)) static void work(void)
{
    char *volatile block = malloc(1 << 20);
    memset(block, 1, 1 << 20);
    free(block);
}

__attribute__((noinline)) static void inner(int threads)
{
#pragma omp parallel num_threads(threads)
    work();
}

__attribute__((noinline)) static void other(void)
{
    inner(2);
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    omp_set_max_active_levels(2);
    for (int step = 0; step < 3; step++) {
#pragma omp parallel num_threads(2)
        {
            inner(2 + step % 2);
            if (omp_get_thread_num() == 1)
                other();
        }
        other();
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
