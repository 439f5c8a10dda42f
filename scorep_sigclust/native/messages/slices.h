/* Turns a rank's events into well-nested slices and messages, for timeline viewers that know nothing else.
 *
 * A slice is one visit of a region. Slices follow the fold's call stack, so crossed Leave events, unwinding and task
 * switches need no rules here.
 *
 * A location's rows come twice:
 * 1. match_rows() names its messages (matching.h), so that the caller can pair them with those of other ranks.
 * 2. slice_rows() lists where slices begin and end, and where messages are sent and received.
 *
 * Each pass ends with a call that has no rows. */
#ifndef SIGCLUST_SLICES_H
#define SIGCLUST_SLICES_H

#include "fold/fold.h"
#include "messages/matching.h"

/* STEP_ROW in formats/otf2/tables.py. */
typedef struct {
    uint64_t time;
    uint64_t row, bytes; /* of a message; `row` counts the location's rows */
    uint32_t kind;       /* EVENT_ENTER, EVENT_LEAVE, EVENT_SEND or EVENT_RECV */
    uint32_t region;     /* of an Enter: an index of Tables.regions */
    int32_t partner;
    uint32_t tag;
} SliceStep;

typedef struct {
    Fold fold;
    Matcher matcher;
    uint64_t start, end; /* the ticks that are shown */
    uint64_t matched, sliced; /* rows of the location */
    Frames shown;             /* the slices that are open */
    ARRAY(SliceStep) steps;
} Slicer;

void slicer_init(Slicer *slicer, const Tables *tables, uint32_t rank, bool trusts_nesting, uint64_t start,
                 uint64_t end);
/* `points` is the descriptor of the file to which match_rows() writes. */
void slicer_begin_location(Slicer *slicer, LocationKind kind, int points);
void match_rows(Slicer *slicer, const Event *rows, size_t count);
void slice_rows(Slicer *slicer, const Event *rows, size_t count);
void slicer_free(Slicer *slicer);

#endif
