/* Gives each send, receive and collective of one rank a name that its partners will give it too.
 *
 * Ranks are expanded apart from each other, so this matcher never sees both ends of a message. It relies on MPI's
 * rule that operations match in the order in which they are posted: the nth send on a channel (sender, receiver,
 * communicator and tag) meets the nth receive. The name is a hash of the channel and n, which is called the turn.
 *
 * The steps:
 * 1. Queue a posting for each MPI record.
 * 2. When a request completes, its channel becomes known. Write it into the posting that opened the request.
 * 3. As postings leave the queue in order, count the turns, and write a Point (causality.h) for each cause and
 *    effect. */
#ifndef SIGCLUST_MATCHING_H
#define SIGCLUST_MATCHING_H

#include "messages/causality.h"
#include "otf2/event.h"
#include "base/span.h"
#include "otf2/tables.h"

/* One MPI record in the queue. */
typedef struct {
    Point point;
    bool is_point;       /* it is a cause or an effect, so `point` is written */
    bool takes_turn;     /* it is the next operation of its channel */
    uint64_t channel[2];
    uint64_t completion; /* how far behind it is the posting that shares its turn */
} Posting;

typedef struct {
    const Tables *tables;
    uint32_t rank;
    bool kept;     /* the rank is in the reduced trace */
    uint64_t step; /* the width of a cell of time, or 0 */
    Map turns;     /* per channel: its last turn */
    Map sides;     /* for world_rank() */
    Map positions; /* per communicator: this rank's place in it */

    /* The location. */
    ARRAY(Posting) queue;
    uint64_t passed; /* postings that have left the queue */
    Map requests;    /* the number of each open request's posting */
    FileSpan output;
    Bytes buffer;
} Matcher;

void matcher_begin_location(Matcher *matcher, FileSpan output);
/* Takes the script's next item. `item` is its number. */
void match_record(Matcher *matcher, const Event *row, uint64_t item, uint64_t time);
/* Writes the points that are still queued. */
void matcher_end_location(Matcher *matcher);
void matcher_free(Matcher *matcher);

#endif
