/* Gives each event of an expanded location its time.
 *
 * Each item has a borrowed time, which is where the merge put it among the model's events (expand.h), and a cell of
 * time in which it truly lay (stamps.h). We assume that the gaps between the items of one cell are like the model's.
 *
 * The steps, for items in their order:
 * 1. Shift the items of a cell into that cell, and scale their gaps if they do not fit.
 * 2. Move an item to its settled time if it is a point (causality.h), and keep the others in order around it.
 * 3. Stretch the model's other events to fit between the items. */
#ifndef SIGCLUST_SCHEDULE_H
#define SIGCLUST_SCHEDULE_H

#include "messages/causality.h"
#include "messages/stamps.h"

/* The run's first and last tick, and the step of the stamps: 0 if the result has none. */
typedef struct {
    unsigned long long first, last, step;
} Grid;

/* Where a location's times are in the scratch files. */
typedef struct {
    FileSpan stamps, borrowed, points; /* `borrowed` has a word per item */
} TimeSpans;

/* An item's borrowed time and its final time. */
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

/* Starts before the first item. A kept rank's borrowed times are its true ones. */
void schedule_open(Schedule *schedule, Grid grid, TimeSpans spans, bool kept);
/* Makes `next` the previous item. */
void schedule_advance(Schedule *schedule);
/* Returns the final time of an event between the previous item and the next. */
uint64_t schedule_between(const Schedule *schedule, uint64_t borrowed);
/* Advances to the items around a borrowed time, and returns its final time. */
uint64_t schedule_follow(Schedule *schedule, uint64_t borrowed);
void schedule_free(Schedule *schedule);

#endif
