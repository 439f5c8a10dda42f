/* The times of a location in an expansion.
 *
 * Each item has a borrowed time: where the merge put it among the model's events. The items of a cell keep
 * their borrowed rhythm, fitted into the cell, unless a settled point holds them back or hurries them. The
 * model's other events are stretched to fit between the items. */
#ifndef SIGCLUST_SCHEDULE_H
#define SIGCLUST_SCHEDULE_H

#include "messages/causality.h"
#include "messages/stamps.h"

/* The run's first and last tick, and the step of the stamps: 0 if the result has none. */
typedef struct {
    unsigned long long first, last, step;
} Grid;

typedef struct {
    FileSpan stamps, borrowed, points; /* `borrowed` has a word per item */
} TimeSpans;

typedef struct {
    uint64_t borrowed, time;
} Anchor;

/* The items of one cell: time = start + scale * (borrowed - first_borrowed), up to `latest`. */
typedef struct {
    uint64_t cell, end; /* `end` is the first item of the next cell */
    uint64_t first_borrowed, start, latest;
    double scale;
} CellRun;

typedef struct {
    Grid grid;
    bool has_stamps;
    SpanReader borrowed, lookahead, points;
    StampReader stamps;
    CellRun run;
    Point point;     /* the next one; its item is UINT64_MAX at the end */
    uint64_t item;   /* the number of `next` */
    bool ended;      /* there is no `next` */
    Anchor previous, next;
} Schedule;

/* A kept rank's borrowed times are its true ones. */
void schedule_open(Schedule *schedule, Grid grid, TimeSpans spans, bool kept);
/* Makes `next` the previous item. */
void schedule_advance(Schedule *schedule);
/* The time of an event between the previous item and the next. */
uint64_t schedule_between(const Schedule *schedule, uint64_t borrowed);
/* The same for an event anywhere from the previous item on. */
uint64_t schedule_follow(Schedule *schedule, uint64_t borrowed);
void schedule_free(Schedule *schedule);

#endif
