/* Copies an event file, changing only peers and roots. Local ids and raw times stay as they are. */
#ifndef SIGCLUST_REWRITE_H
#define SIGCLUST_REWRITE_H

#include "otf2/decode.h"
#include "otf2/encode.h"
#include "otf2/tables.h"

/* In every group, the kept members close ranks in their order, and one place after them stands for the rest. */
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

/* Copies the next chunk; false at the end. Without a renumbering, nothing changes. */
bool rewrite_chunk(Reader *reader, Writer *writer, Renumbering *renumbering);

#endif
