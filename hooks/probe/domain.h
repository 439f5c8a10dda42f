/* One probe for each NUMA domain, whose totals all processes of a user there can read.
 *
 * Each process has a background thread for each domain that it runs in. The thread that can bind the domain's
 * socket is the leader: it does the timing, and hands the others a page of memory with its totals. If its process
 * ends, another takes over. Neither socket nor page is a file, so nothing outlasts the processes, however they end. */
#ifndef SIGCLUST_DOMAIN_H
#define SIGCLUST_DOMAIN_H

#include <stdint.h>

typedef struct {
    uint64_t nanoseconds, loads;
} Totals;

/* Returns the number of the calling thread's domain, and starts following that if the process does not yet. */
int domain_join(void);

/* Returns what has been timed in a domain since this process joined it. Never waits, and never decreases. */
Totals domain_totals(int number);

/* Tells the background threads to end, without waiting for them. */
void domains_leave(void);

#endif
