/* A small particle code for the tutorial. Each rank has its own particles, which feel those of the next. */
#include <math.h>
#include <mpi.h>

enum { PARTICLES = 300, STEPS = 20, CELLS = 600000 };

static double position[PARTICLES], velocity[PARTICLES], neighbour[PARTICLES], field[CELLS];

static double distance(double from, double to)
{
    return to - from;
}

static double pull(double gap)
{
    return gap / (1 + gap * gap);
}

static void exchange(int rank, int ranks)
{
    MPI_Sendrecv(position, PARTICLES, MPI_DOUBLE, (rank + ranks - 1) % ranks, 0, neighbour, PARTICLES,
                 MPI_DOUBLE, (rank + 1) % ranks, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void forces(void)
{
    for (int own = 0; own < PARTICLES; own++)
        for (int other = 0; other < PARTICLES; other++)
            velocity[own] += 1e-3 * pull(distance(position[own], neighbour[other]));
}

static void solve_field(void)
{
    for (int cell = 1; cell < CELLS; cell++)
        field[cell] = sqrt(1 + field[cell - 1] * field[cell]) / 2;
}

static void move(void)
{
    for (int own = 0; own < PARTICLES; own++)
        position[own] += 1e-3 * (velocity[own] + field[own]);
}

static void timestep(int rank, int ranks)
{
    exchange(rank, ranks);
    forces();
    solve_field();
    move();
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int own = 0; own < PARTICLES; own++)
        position[own] = rank + (double)own / PARTICLES;
    for (int step = 0; step < STEPS; step++)
        timestep(rank, ranks);
    return MPI_Finalize();
}
