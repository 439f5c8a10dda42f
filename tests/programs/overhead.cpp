// Short functions whose names are shell patterns, beside long ones that those patterns would match.
#include <mpi.h>

volatile double sink;

template <typename T, int N> struct Vector {
    T values[N];
    Vector() : values() {}
    T &operator[](int index) { return values[index]; }
    T operator*(const Vector &other) const { return values[0] * other.values[0]; }
    void operator*=(const Vector &other) const {
        for (int index = 0; index < 1000000; index++)
            sink = sink + other.values[0];
    }
};

static void exchange() { MPI_Barrier(MPI_COMM_WORLD); }

static void step() {
    for (int index = 0; index < 50000; index++) {
        Vector<long double, 3> vector;
        vector[index % 3] = index;
        sink = vector * vector;
    }
    Vector<long double, 3> vector;
    vector *= vector;
    exchange();
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int index = 0; index < 10; index++)
        step();
    return MPI_Finalize();
}
