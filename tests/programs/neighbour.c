/* Another job on the node: `neighbour flood|compute DELAY SECONDS`. Prints when it began and ended. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { FLOODED_BYTES = 256 << 20 };

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int count, char **arguments)
{
    if (count != 4)
        return 2;
    int floods = strcmp(arguments[1], "flood") == 0;
    char *volatile memory = malloc(FLOODED_BYTES);
    usleep(atof(arguments[2]) * 1e6);
    double start = now();
    volatile double value = 1;
    for (int round = 1; now() < start + atof(arguments[3]); round++) {
        if (floods)
            memset(memory, round, FLOODED_BYTES);
        else
            for (int i = 0; i < 1000000; i++)
                value = value * 0.999 + 1;
    }
    printf("%.3f %.3f\n", start, now());
    return 0;
}
