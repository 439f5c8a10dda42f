/* Rebuilds the events of a rank that the reduced trace dropped.
 *
 * The message store has every rank's MPI calls (its script, script.h) and their rough times (its stamps, stamps.h).
 * All else comes from a model: the same location of the kept rank that represents this one. An item is one entry of
 * a script: the Enter or Leave of an MPI call, or a record inside the call.
 *
 * We assume that a rank does much the same as its model. Each MPI call of the model is a slot for the script's next
 * call. A slot that the script has no call for is skipped, and a call without a slot is inserted with no duration.
 *
 * The steps:
 * 1. borrow_times() merges script and model, and notes the model's time at each item: its borrowed time.
 * 2. find_points() lists the items at which ranks meet (matching.h).
 * 3. The points of all ranks are put in causal order (causality.h).
 * 4. expand_location() merges again, and writes the events at their final times (schedule.h).
 *
 * Most ranks have a script of the same shape as their model's. They are "in step": they share its borrowed times,
 * and their items simply take the places of its own. A kept rank is its own model, and only gets its peers and roots
 * back.
 *
 * expand.c runs these steps. expand_paths.c reads the scripts, expand_merge.c pairs calls with slots, and
 * expand_output.c writes the events. */
#ifndef SIGCLUST_EXPAND_H
#define SIGCLUST_EXPAND_H

#include "otf2/encode.h"
#include "fold/fold.h"
#include "messages/matching.h"
#include "messages/schedule.h"

/* A script that is being read, one item ahead. */
typedef struct {
    SpanReader source;
    ScriptReader reader;
    Indices paths; /* the script's path numbers as indices of Expander.paths */
    Event next;    /* its kind is 0 at the end */
} ScriptStream;

/* A call path, whether the script or the model has it. Path 0 is empty. */
typedef struct {
    uint32_t parent, region, depth;
    int64_t surplus; /* how many more calls of it the model has left than the script */
} SharedPath;

/* An MPI call whose Enter has been written, and whose Leave has not. */
typedef struct {
    uint32_t path, context; /* the context is NONE for a plain Enter */
} OpenCall;

typedef ARRAY(Event) Events;

typedef struct {
    uint64_t events, inserted, skipped, unknown;
    uint64_t irregular; /* events of a kept rank that are not the one item, or none, that they seem */
} ExpandCounts;

/* The state of one rank's expansion. The rank's master must be expanded first. */
typedef struct {
    Fold fold;            /* follows the model */
    Grid grid;
    Matcher matcher;      /* has the rank's number, and whether it is the model itself */
    TimeSpans master_times;
    Map translations;     /* (kind of mapping, the model's id) to the rank's id, or DROPPED_ID */
    Map strict_metrics;   /* those that come with every Enter and Leave */
    Map path_index;
    ARRAY(SharedPath) paths;
    Indices node_paths;   /* per node of the fold: its index in `paths` */
    Indices chain;        /* scratch: the regions that are about to be entered */

    /* The location. */
    ScriptStream script, model;
    bool borrowing;       /* this is step 1, so no events are written */
    Writer writer;        /* while borrowing, `finished` is the buffer of the borrowed times */
    FileSpan output;
    Schedule schedule;
    Schedule master;      /* threads and devices keep in step with it */
    StampReader own_attributes;
    uint64_t items;       /* that have been passed */
    uint64_t now;         /* the model's time */
    uint32_t here;        /* the call path that the written events have reached */
    uint32_t floor;       /* no Leave may go below it */
    uint32_t last_slot;   /* the path of the model's latest MPI call */
    uint32_t skipping;    /* open calls of the model that are not written */
    bool unwinding;       /* the location has calling contexts, which say the whole path themselves */
    ARRAY(OpenCall) open;
    Events attributes;    /* and program arguments: they belong to the model's next event */
    Events readings;      /* the latest value of each strict metric */
    bool readings_due;    /* the model has new readings, which have not been written */
    ExpandCounts counts;
} Expander;

enum { DROPPED_ID = NONE - 1 }; /* as a translation: the rank has no such thing, so the event is left out */

/* The inputs for one location. */
typedef struct {
    LocationKind kind;
    Reader *events; /* the model's, opened; NULL if there is no model */
    FileSpan script, model;
    TimeSpans times;
    bool in_step; /* the script has the shape of the model's, which is not irregular */
} ExpandJob;

void expander_init(Expander *expander, const Tables *tables, Grid grid, uint32_t rank, uint32_t model_rank,
                   bool trusts_nesting);
/* Writes the borrowed times to job->times.borrowed, which begins empty. */
void borrow_times(Expander *expander, ExpandJob *job);
/* Writes the points to job->times.points, which begins empty. */
void find_points(Expander *expander, ExpandJob *job);
/* Writes the location's event file to the descriptor `output`. */
void expand_location(Expander *expander, const ExpandJob *job, int output, uint64_t chunk_size);
void expander_free(Expander *expander);

#endif
