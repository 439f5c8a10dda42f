/* A chain of dependent loads, whose duration is the latency of the memory that holds it. */
#ifndef SIGCLUST_CHASE_H
#define SIGCLUST_CHASE_H

#include <stddef.h>
#include <stdint.h>

/* Follows `position = links[position]` from `start`, `loads` times, and returns the last position.
 * A position outside `links` ends the chase at once, so a result >= count means a broken chain. */
uint64_t chase_links(const uint64_t *links, size_t count, uint64_t start, uint64_t loads);

#endif
