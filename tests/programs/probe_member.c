/* Stands in for a rank under the probe plugin. For each line of input, it prints its domain's totals. */
#include <inttypes.h>
#include <stdio.h>

#include "domain.h"

int main(void)
{
    int domain = domain_join();
    while (getchar() != EOF) {
        Totals totals = domain_totals(domain);
        printf("%" PRIu64 " %" PRIu64 "\n", totals.nanoseconds, totals.loads);
        fflush(stdout);
    }
    domains_leave();
    return 0;
}
