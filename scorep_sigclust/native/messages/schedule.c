#include "messages/schedule.h"

#include <stdlib.h>

static uint64_t smaller(uint64_t first, uint64_t second)
{
    return first < second ? first : second;
}

static uint64_t larger(uint64_t first, uint64_t second)
{
    return first > second ? first : second;
}

/* start + distance, but not past `latest`. */
static uint64_t later_by(uint64_t start, double distance, uint64_t latest)
{
    return distance < (double)(latest - start) ? smaller(start + (uint64_t)distance, latest) : latest;
}

/* How much of the gap to the next item on one side is likely to lie in this cell. */
static double margin(uint64_t borrowed_gap, bool cells_touch, double width)
{
    return cells_touch && (double)borrowed_gap < width ? (double)borrowed_gap / 2 : width / 2;
}

static void begin_cell(Schedule *schedule, uint64_t first_borrowed)
{
    StampReader *stamps = &schedule->stamps;
    uint64_t cell = stamps->cell, step = schedule->grid.step, start, last_borrowed = first_borrowed, following = 0;
    bool touches_previous = schedule->item && cell == schedule->run.cell + 1;
    if (stamps->item != schedule->item || __builtin_mul_overflow(cell, step, &start) || start > schedule->grid.last)
        damage("the stored times do not fit the stored calls");
    uint64_t latest = start + smaller(step - 1, schedule->grid.last - start);
    start = smaller(larger(start, schedule->grid.first), latest);
    stamp_reader_advance(stamps);
    if (stamps->item <= schedule->item || (!stamps->ended && stamps->cell <= cell))
        damage("the stored times are out of order");
    for (uint64_t item = schedule->item + 1; item < stamps->item;)
        item = span_take(&schedule->lookahead, &last_borrowed, sizeof last_borrowed) ? item + 1 : stamps->item;
    bool touches_next = span_take(&schedule->lookahead, &following, sizeof following) && stamps->cell == cell + 1;

    double width = (double)(latest - start), length = (double)(last_borrowed - first_borrowed), scale = 1;
    double before = margin(first_borrowed - schedule->previous.borrowed, touches_previous, width);
    double after = margin(following - last_borrowed, touches_next, width), offset = 0;
    /* Items fill a cell only if they run on into both neighbours. Else stretching would lengthen short calls. */
    if (length > 0 && (length > width || (touches_previous && touches_next && length + before + after < width)))
        scale = width / (length + (touches_previous ? before : 0) + (touches_next ? after : 0));
    if (before + after > 0 && width > scale * length)
        offset = (width - scale * length) * before / (before + after);
    schedule->run = (CellRun){cell, stamps->item, first_borrowed, later_by(start, offset, latest), latest, scale};
}

static void take_point(Schedule *schedule)
{
    if (!span_take(&schedule->points, &schedule->point, sizeof(Point)))
        schedule->point = (Point){UINT64_MAX, UINT64_MAX};
}

static void find_next(Schedule *schedule)
{
    Anchor *next = &schedule->next;
    if ((schedule->ended = !span_take(&schedule->borrowed, &next->borrowed, sizeof next->borrowed)))
        return;
    next->time = next->borrowed;
    if (schedule->has_stamps) {
        const CellRun *run = &schedule->run;
        if (schedule->item == run->end)
            begin_cell(schedule, next->borrowed);
        next->time = later_by(run->start, run->scale * (double)(next->borrowed - run->first_borrowed), run->latest);
    }
    if (schedule->item == schedule->point.item) {
        next->time = schedule->point.time;
        take_point(schedule);
    }
    next->time = larger(smaller(next->time, schedule->point.time), schedule->previous.time);
}

void schedule_open(Schedule *schedule, Grid grid, TimeSpans spans, bool kept)
{
    schedule->grid = grid;
    schedule->has_stamps = !kept && grid.step && spans.stamps.size;
    schedule->item = 0;
    schedule->run = (CellRun){0};
    schedule->previous = (Anchor){0};
    span_open(&schedule->borrowed, spans.borrowed);
    span_open(&schedule->points, spans.points);
    if (schedule->has_stamps) {
        uint64_t first;
        stamp_reader_open(&schedule->stamps, spans.stamps, false);
        span_open(&schedule->lookahead, spans.borrowed);
        span_take(&schedule->lookahead, &first, sizeof first);
    }
    take_point(schedule);
    find_next(schedule);
}

void schedule_advance(Schedule *schedule)
{
    if (schedule->ended)
        damage("the stored calls changed while they were read");
    schedule->previous = schedule->next;
    schedule->item++;
    find_next(schedule);
}

uint64_t schedule_between(const Schedule *schedule, uint64_t borrowed)
{
    Anchor previous = schedule->previous, next = schedule->next;
    if (!schedule->ended && borrowed >= next.borrowed)
        return next.time;
    if (!schedule->item && schedule->ended)
        return borrowed;
    if (!schedule->item)
        return next.time - smaller(next.borrowed - borrowed, next.time - smaller(next.time, schedule->grid.first));
    uint64_t elapsed = borrowed - smaller(borrowed, previous.borrowed);
    if (schedule->ended)
        return previous.time + smaller(elapsed, larger(schedule->grid.last, previous.time) - previous.time);
    uint64_t room = next.time - previous.time, borrowed_room = next.borrowed - previous.borrowed;
    if (room == borrowed_room || !elapsed)
        return previous.time + elapsed;
    return later_by(previous.time, (double)elapsed * (double)room / (double)borrowed_room, next.time);
}

uint64_t schedule_follow(Schedule *schedule, uint64_t borrowed)
{
    while (!schedule->ended && schedule->next.borrowed < borrowed)
        schedule_advance(schedule);
    return schedule_between(schedule, borrowed);
}

void schedule_free(Schedule *schedule)
{
    SpanReader *readers[] = {&schedule->borrowed, &schedule->lookahead, &schedule->points, &schedule->stamps.source};
    for (size_t i = 0; i < sizeof readers / sizeof *readers; i++)
        free(readers[i]->buffer.items);
}
