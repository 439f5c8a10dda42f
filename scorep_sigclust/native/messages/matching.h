/* Finds the points of one rank, and names each after its message or collective, as its partners will.
 *
 * MPI matches operations in the order in which they are posted. What a posting was for shows only when it
 * completes, so postings wait in a queue. */
#ifndef SIGCLUST_MATCHING_H
#define SIGCLUST_MATCHING_H

#include "messages/causality.h"
#include "otf2/event.h"
#include "base/span.h"
#include "otf2/tables.h"

typedef struct {
    Point point;
    bool is_point;
    bool takes_turn;     /* it is the next operation of its channel */
    uint64_t channel[2];
    uint64_t completion; /* how far behind it is the posting that shares its turn */
} Posting;

typedef struct {
    const Tables *tables;
    uint32_t rank;
    bool kept;
    uint64_t step;
    Map turns, sides, positions;

    /* The location. */
    ARRAY(Posting) queue;
    uint64_t passed; /* postings that have left the queue */
    Map requests;    /* the number of each open request's posting */
    FileSpan output;
    Bytes buffer;
} Matcher;

void matcher_begin_location(Matcher *matcher, FileSpan output);
/* `row` is an item of the script, and `item` its number. */
void match_record(Matcher *matcher, const Event *row, uint64_t item, uint64_t time);
void matcher_end_location(Matcher *matcher);
void matcher_free(Matcher *matcher);

#endif
