/* Copies an event file for the reduced trace, changing only peers and roots.
 *
 * The reduced trace has fewer ranks, so the ranks that records name need new numbers. Local ids and raw times stay
 * as they are, so the location's definition file still fits.
 *
 * Most records name no rank, so nothing is decoded that need not be:
 * 1. Walk over the records, and copy the unchanged ones in long runs.
 * 2. Where a record names a rank whose number changes, write it again with the new number.
 * 3. A record may grow by that, so begin a new chunk wherever the next event might not fit. */
#ifndef SIGCLUST_REWRITE_H
#define SIGCLUST_REWRITE_H

#include "otf2/decode.h"
#include "otf2/encode.h"
#include "otf2/tables.h"

/* The new numbers. In every group, the kept members are numbered from 0 in their order, and the next number stands
 * for all the others. */
typedef struct {
    const Tables *tables;
    uint8_t *kept; /* per world rank */
    uint32_t rank; /* whose file is being copied */
    Map sides;
    Map starts;     /* per group: where its part of `places` begins */
    Indices places; /* the new place of each member */
} Renumbering;

void renumbering_set_rank(Renumbering *renumbering, uint32_t rank);
void renumbering_free(Renumbering *renumbering);

/* Copies the next chunk. Returns false at the end. Without a renumbering, nothing changes. */
bool rewrite_chunk(Reader *reader, Writer *writer, Renumbering *renumbering);

#endif
