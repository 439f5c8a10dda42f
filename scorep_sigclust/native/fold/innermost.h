/* Lists which region is the innermost one at each moment, for some spans of a master's time.
 *
 * The regions come from the fold's call stack, so crossed Leave events and task switches need no rules here. The
 * events between the spans only keep that stack up to date. */
#ifndef SIGCLUST_INNERMOST_H
#define SIGCLUST_INNERMOST_H

#include "fold/fold.h"

enum { NO_REGION = -1 };

/* SWITCH_ROW in formats/otf2/tables.py. From `time` on, this region is the innermost one. */
typedef struct {
    uint64_t time;
    int64_t region; /* an index of Tables.regions; NO_REGION between the spans, and outside all regions */
} Switch;

typedef struct {
    Fold fold;
    Words edges;    /* ascending ticks: the start and the end of each span */
    size_t passed;  /* edges; an odd number means that a span is open */
    uint64_t now;   /* of the last row */
    int64_t region; /* of the last switch */
    ARRAY(Switch) switches;
} Innermost;

/* The caller fills `edges` first. */
void innermost_init(Innermost *innermost, const Tables *tables, uint32_t rank, bool trusts_nesting);
/* Adds the switches of the master's next rows. A call without rows says that the master has ended. */
void innermost_follow(Innermost *innermost, const Event *rows, size_t count);
void innermost_free(Innermost *innermost);

#endif
