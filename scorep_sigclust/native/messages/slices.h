/* Turns a rank's events into well-nested slices and messages, for viewers that know nothing else.
 *
 * Slices follow the fold's call stack, so crossed Leave events, unwinding and task switches need no rules here. */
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
    Frames shown;
    ARRAY(SliceStep) steps;
} Slicer;

void slicer_init(Slicer *slicer, const Tables *tables, uint32_t rank, bool trusts_nesting, uint64_t start, uint64_t end);
/* A location's rows come twice: first to be matched, which writes their points, and then to be sliced.
 * Each pass ends with a call that has no rows. */
void slicer_begin_location(Slicer *slicer, LocationKind kind, int points);
void match_rows(Slicer *slicer, const Event *rows, size_t count);
void slice_rows(Slicer *slicer, const Event *rows, size_t count);
void slicer_free(Slicer *slicer);

#endif
