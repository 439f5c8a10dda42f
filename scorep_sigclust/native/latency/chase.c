#include "latency/chase.h"

uint64_t chase_links(const uint64_t *links, size_t count, uint64_t start, uint64_t loads)
{
    uint64_t position = start;
    /* The bounds check is a predicted branch: it adds nothing to the chain of loads. */
    for (; loads > 0 && position < count; loads--)
        position = links[position];
    return position;
}
