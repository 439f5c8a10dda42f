#include "messages/schedule.h"

#include <stdlib.h>

/* Returns start + distance, but not more than `latest`. */
static uint64_t later_by(uint64_t start, double distance, uint64_t latest)
{
    return distance < (double)(latest - start) ? earlier_of(start + (uint64_t)distance, latest) : latest;
}

/* Returns how much of the gap to the neighbouring item on one side is likely to lie in this cell. */
static double margin(uint64_t borrowed_gap, bool cells_touch, double width)
{
    return cells_touch && (double)borrowed_gap < width ? (double)borrowed_gap / 2 : width / 2;
}

/* The borrowed times of the items in one cell, and of those next to them. */
typedef struct {
    uint64_t previous, first, last, following;
    bool touches_previous; /* the previous item is in the cell just before */
    bool touches_next;
} CellItems;

/* Returns where in a cell of this width its first item lies, and sets the factor for the gaps between its items. */
static double fit_items(CellItems items, double width, double *scale)
{
    double length = (double)(items.last - items.first);
    double before = margin(items.first - items.previous, items.touches_previous, width);
    double after = margin(items.following - items.last, items.touches_next, width);
    /* Items fill a cell only if they run on into both neighbours. Else stretching would lengthen short calls. */
    bool stretches = items.touches_previous && items.touches_next && length + before + after < width;
    *scale = 1;
    if (length > 0 && (length > width || stretches)) {
        double room_before = items.touches_previous ? before : 0;
        double room_after = items.touches_next ? after : 0;
        *scale = width / (length + room_before + room_after);
    }
    if (before + after > 0 && width > *scale * length)
        return (width - *scale * length) * before / (before + after);
    return 0;
}

/* Reads the borrowed times up to the first item of the next cell, whose stamp has just been read. */
static CellItems look_ahead(Schedule *schedule, uint64_t cell, uint64_t first_borrowed)
{
    CellItems items = {.previous = schedule->previous.borrowed, .first = first_borrowed, .last = first_borrowed};
    items.touches_previous = schedule->item && cell == schedule->run.cell + 1;
    for (uint64_t item = schedule->item + 1; item < schedule->stamps.item; item++)
        if (!span_take(&schedule->lookahead, &items.last, sizeof items.last))
            break;
    bool has_following = span_take(&schedule->lookahead, &items.following, sizeof items.following);
    items.touches_next = has_following && schedule->stamps.cell == cell + 1;
    return items;
}

/* Sets `run` for the cell that begins with the next item. */
static void begin_cell(Schedule *schedule, uint64_t first_borrowed)
{
    StampReader *stamps = &schedule->stamps;
    const Grid *grid = &schedule->grid;
    uint64_t cell = stamps->cell;
    uint64_t start;
    bool overflows = __builtin_mul_overflow(cell, grid->step, &start);
    if (stamps->item != schedule->item || overflows || start > grid->last)
        damage("the stored times do not fit the stored calls");
    uint64_t latest = start + earlier_of(grid->step - 1, grid->last - start);
    start = earlier_of(later_of(start, grid->first), latest);

    stamp_reader_advance(stamps);
    if (stamps->item <= schedule->item || (!stamps->ended && stamps->cell <= cell))
        damage("the stored times are out of order");
    CellItems items = look_ahead(schedule, cell, first_borrowed);
    double scale;
    double offset = fit_items(items, (double)(latest - start), &scale);
    schedule->run = (CellRun){cell, stamps->item, first_borrowed, later_by(start, offset, latest), latest, scale};
}

static void take_point(Schedule *schedule)
{
    if (!span_take(&schedule->points, &schedule->point, sizeof(Point)))
        schedule->point = (Point){.time = UINT64_MAX, .item = UINT64_MAX};
}

/* Reads the next item's borrowed time, and works out its final time. */
static void find_next(Schedule *schedule)
{
    Anchor *next = &schedule->next;
    schedule->ended = !span_take(&schedule->borrowed, &next->borrowed, sizeof next->borrowed);
    if (schedule->ended)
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
    next->time = later_of(earlier_of(next->time, schedule->point.time), schedule->previous.time);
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
    Anchor previous = schedule->previous;
    Anchor next = schedule->next;
    if (!schedule->ended && borrowed >= next.borrowed)
        return next.time;
    if (!schedule->item && schedule->ended)
        return borrowed;
    /* Before the first item and after the last, events keep their borrowed distance, as far as the run reaches. */
    if (!schedule->item)
        return next.time - earlier_of(next.borrowed - borrowed, beyond(next.time, schedule->grid.first));
    uint64_t elapsed = beyond(borrowed, previous.borrowed);
    if (schedule->ended)
        return previous.time + earlier_of(elapsed, beyond(schedule->grid.last, previous.time));
    uint64_t room = next.time - previous.time;
    uint64_t borrowed_room = next.borrowed - previous.borrowed;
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
