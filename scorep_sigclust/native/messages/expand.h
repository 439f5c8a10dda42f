/* Writes a location's events from its script and the events of a model: the same location of a kept rank.
 *
 * Each MPI call of the model is a slot for the script's next call. A slot that the script has no call for is
 * skipped, and a call without a slot is inserted with no borrowed duration. docs/messages.md has the rules.
 *
 * A location is merged twice: to note its borrowed times, and, once the points of all ranks are settled, to
 * write its events. Most ranks have a script of the model's shape. They share its borrowed times, and their
 * items simply take the places of its own. */
#ifndef SIGCLUST_EXPAND_H
#define SIGCLUST_EXPAND_H

#include "otf2/encode.h"
#include "fold/fold.h"
#include "messages/matching.h"
#include "messages/schedule.h"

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

typedef struct {
    uint32_t path, context; /* the context is NONE for a plain Enter */
} OpenCall;

typedef ARRAY(Event) Events;

typedef struct {
    uint64_t events, inserted, skipped, unknown;
    uint64_t irregular; /* events of a kept rank that are not the one item, or none, that they seem */
} ExpandCounts;

/* For one rank, whose master comes first. */
typedef struct {
    Fold fold;            /* follows the model */
    Grid grid;
    Matcher matcher;      /* has the rank's number, and whether it is the model itself */
    TimeSpans master_times;
    Map translations;     /* (kind of mapping, the model's id) to the rank's id, or DROPPED_ID */
    Map strict_metrics;   /* those that come with every Enter and Leave */
    Map path_index;
    ARRAY(SharedPath) paths;
    Indices node_paths, chain;

    /* The location. */
    ScriptStream script, model;
    bool borrowing;
    Writer writer;        /* while borrowing, `finished` is the buffer of the borrowed times */
    FileSpan output;
    Schedule schedule;
    Schedule master;      /* threads and devices keep in step with it */
    StampReader own_attributes;
    uint64_t items;       /* that have been passed */
    uint64_t now;         /* the model's time */
    uint32_t here;        /* the call path that the written events have reached */
    uint32_t floor;       /* no Leave may go below it */
    uint32_t last_slot;
    uint32_t skipping;    /* open calls of the model that are not written */
    bool unwinding;
    ARRAY(OpenCall) open;
    Events attributes;    /* and program arguments: they belong to the model's next event */
    Events readings;      /* the latest value of each strict metric */
    bool readings_due;
    ExpandCounts counts;
} Expander;

enum { DROPPED_ID = NONE - 1 };

typedef struct {
    LocationKind kind;
    Reader *events; /* the model's, opened; NULL if there is no model */
    FileSpan script, model;
    TimeSpans times;
    bool in_step; /* the script has the shape of the model's, which is not irregular */
} ExpandJob;

void expander_init(Expander *expander, const Tables *tables, Grid grid, uint32_t rank, uint32_t model_rank,
                   bool trusts_nesting);
/* Each fills one of the job's spans, which begins empty. */
void borrow_times(Expander *expander, ExpandJob *job);
void find_points(Expander *expander, ExpandJob *job);
void expand_location(Expander *expander, const ExpandJob *job, int output, uint64_t chunk_size);
void expander_free(Expander *expander);

#endif
