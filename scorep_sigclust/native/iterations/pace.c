#include "iterations/pace.h"

#include <stdlib.h>

enum { MOST_ROWS_PER_TIME = 1 << 15 }; /* as in tap.c */
#define IS_CALL UINT64_MAX

static uint64_t mark_after(uint64_t occurrence)
{
    return occurrence + (occurrence < PACE_DETAIL ? 1 : (1ull << (63 - __builtin_clzll(occurrence))) / (PACE_DETAIL / 2));
}

ALWAYS_INLINE PacePath *path_of(Pace *pace, uint32_t path)
{
    RESERVE(pace->paths, (size_t)path + 1);
    return &pace->paths.items[path];
}

static void log_unlogged(Pace *pace)
{
    for (size_t i = 0; i < pace->unlogged.count; i++) {
        uint32_t path = pace->unlogged.items[i];
        uint64_t ticks = pace->paths.items[path].unlogged;
        pace->paths.items[path].unlogged = 0;
        for (size_t rows = 0; ticks && rows < MOST_ROWS_PER_TIME; rows++) {
            uint32_t part = ticks < UINT32_MAX ? (uint32_t)ticks : UINT32_MAX;
            *APPEND(pace->log) = (SpentRow){path, part};
            ticks -= part;
        }
    }
    pace->unlogged.count = 0;
}

ALWAYS_INLINE void gain(Pace *pace, PacePath *own, uint32_t path, uint64_t ticks)
{
    if (!own->unlogged && ticks)
        *APPEND(pace->unlogged) = path;
    own->unlogged += ticks;
}

/* True if this occurrence is marked. */
ALWAYS_INLINE bool occur(Pace *pace, PacePath *own, uint32_t path, uint32_t ticks)
{
    if (own->occurrences++ != own->next_mark)
        return false;
    if (!own->next_mark)
        *APPEND(pace->occurred) = path;
    own->next_mark = mark_after(own->next_mark);
    log_unlogged(pace);
    *APPEND(pace->log) = (SpentRow){path | PACE_MARK, ticks};
    return true;
}

ALWAYS_INLINE void add_spent(Pace *pace, const SpentRow *row, const SpentRow *end)
{
    uint64_t gap = pace->calls + 1, clock = pace->clock;
    for (; row < end; row++) {
        PacePath *own = path_of(pace, row->path);
        clock += row->ticks;
        if (own->last_gap < gap) {
            own->last_gap = gap;
            if (occur(pace, own, row->path, row->ticks))
                continue;
        }
        gain(pace, own, row->path, row->ticks);
    }
    pace->clock = clock;
}

void pace_add(Pace *pace, const CallRow *calls, size_t call_count, const SpentRow *spent, size_t spent_count)
{
    size_t done = 0;
    for (const CallRow *call = calls; call < calls + call_count; call++) {
        if (UNLIKELY(call->spent_end < done || call->spent_end > spent_count))
            damage("a call refers to time that its batch does not have");
        add_spent(pace, spent + done, spent + call->spent_end);
        done = call->spent_end;
        if (call->region == NONE)
            continue;
        if (UNLIKELY(!pace->calls++)) {
            pace->origin = call->enter - pace->clock;
            pace->clock = call->enter;
        }
        if (UNLIKELY(pace->clock < call->enter)) { /* time that no path has, such as a buffer flush */
            gain(pace, path_of(pace, OUTSIDE), OUTSIDE, call->enter - pace->clock);
            pace->clock = call->enter;
        }
        PacePath *own = path_of(pace, call->path);
        own->last_gap = IS_CALL;
        occur(pace, own, call->path, 0);
    }
    add_spent(pace, spent + done, spent + spent_count);
}

void pace_end(Pace *pace)
{
    log_unlogged(pace);
    pace->counts.count = 0;
    for (size_t i = 0; i < pace->occurred.count; i++) {
        PacePath *own = &pace->paths.items[pace->occurred.items[i]];
        *APPEND(pace->counts) = pace->occurred.items[i];
        *APPEND(pace->counts) = own->occurrences;
        *own = (PacePath){0};
    }
    pace->occurred.count = pace->calls = pace->clock = pace->origin = 0;
}

void pace_free(Pace *pace)
{
    free(pace->paths.items);
    free(pace->unlogged.items);
    free(pace->occurred.items);
    free(pace->log.items);
    free(pace->counts.items);
}

ALWAYS_INLINE uint32_t path_at(PaceLog log, size_t row, size_t path_count)
{
    uint32_t path = log.rows[row].path & ~PACE_MARK;
    if (UNLIKELY(path >= path_count))
        damage("a scratch file names a call path that the run does not have");
    return path;
}

/* The rows at which the marker cuts. Gives their number. */
static size_t find_cuts(PaceLog log, PaceCut cut, uint64_t *rows)
{
    size_t found = 0;
    uint64_t occurrence = 0;
    for (size_t row = 0; row < log.count && found < cut.bins; row++) {
        if (log.rows[row].path != (cut.marker | PACE_MARK))
            continue;
        if (occurrence == found * cut.every + (cut.ends_iteration ? cut.every - 1 : 0)) {
            size_t place = row + cut.ends_iteration;
            while (cut.ends_iteration && place < log.count && log.rows[place].path == cut.marker)
                place++;
            rows[found++] = place;
        }
        occurrence = mark_after(occurrence);
    }
    return found;
}

/* No mark shows one end of the loop. It lies as far out as the paths of the loop go on. */
static size_t find_open_end(PaceLog log, PaceUse *uses, size_t path_count, size_t first, size_t last, bool backwards)
{
    for (size_t row = first; row < last; row++)
        uses[path_at(log, row, path_count)].in_loop = true;
    size_t end = backwards ? first : last;
    for (size_t row = end; backwards ? row > 0 : row < log.count;) {
        PaceUse use = uses[path_at(log, backwards ? --row : row++, path_count)];
        if (use.around)
            continue;
        if (!use.in_loop)
            break;
        end = row;
    }
    for (size_t row = first; row < last; row++)
        uses[path_at(log, row, path_count)].in_loop = false;
    return end;
}

/* The own time of the function around the loop, in the rows that follow or precede a place. */
static uint64_t time_around(PaceLog log, const PaceUse *uses, size_t path_count, size_t row, bool backwards,
                            size_t *column)
{
    uint64_t ticks = 0;
    while (backwards ? row > 0 : row < log.count) {
        size_t next = backwards ? --row : row++;
        PaceUse use = uses[path_at(log, next, path_count)];
        if (!use.around)
            break;
        ticks += log.rows[next].ticks;
        *column = use.column;
    }
    return ticks;
}

bool pace_split(PaceLog log, PaceUse *uses, size_t path_count, PaceCut cut, uint64_t *edges, uint64_t *ticks)
{
    bool open_start = cut.ends_iteration;
    uint64_t *rows = edges + open_start; /* the edges are rows first, and become times */
    if (find_cuts(log, cut, rows) < cut.bins)
        return false;
    size_t open = open_start ? 0 : cut.bins, next = open_start ? 1 : cut.bins - 1, own_column = 0;
    edges[open] = find_open_end(log, uses, path_count, rows[0], rows[cut.bins - 1], open_start);
    /* Work outside all functions does not show where the loop begins or ends. Take as much as the next has. */
    uint64_t usual = time_around(log, uses, path_count, edges[next], !open_start, &own_column);
    uint64_t beyond = time_around(log, uses, path_count, edges[open], open_start, &own_column);
    uint64_t extension = usual < beyond ? usual : beyond;

    uint64_t now = log.origin;
    size_t row = 0;
    for (size_t edge = 0; edge <= cut.bins; edge++) {
        for (; row < edges[edge]; row++) {
            size_t column = uses[path_at(log, row, path_count)].column;
            if (edge && column < cut.columns)
                ticks[(edge - 1) * cut.columns + column] += log.rows[row].ticks;
            now += log.rows[row].ticks;
        }
        edges[edge] = now;
    }
    edges[open] += open_start ? -extension : extension;
    if (own_column < cut.columns)
        ticks[(open_start ? 0 : cut.bins - 1) * cut.columns + own_column] += extension;
    return true;
}

void pace_over_time(PaceLog log, const PaceUse *uses, size_t path_count, uint64_t start, uint64_t width, size_t bins,
                    size_t bands, uint64_t *ticks)
{
    uint64_t now = log.origin > start ? log.origin - start : 0;
    size_t bin = now / width;
    uint64_t room = width - now % width;
    for (size_t row = 0; row < log.count && bin < bins; row++) {
        size_t band = uses[path_at(log, row, path_count)].band;
        for (uint64_t left = log.rows[row].ticks; left && bin < bins;) {
            uint64_t part = left < room ? left : room;
            if (band < bands)
                ticks[bin * bands + band] += part;
            left -= part;
            if (!(room -= part)) {
                bin++;
                room = width;
            }
        }
    }
}

static int64_t ticks_before(const PaceSpan *span, int64_t time)
{
    if (time <= span->start || time >= span->end)
        return time <= span->start ? 0 : span->ticks;
    double passed = (double)((uint64_t)time - (uint64_t)span->start);
    double length = (double)((uint64_t)span->end - (uint64_t)span->start);
    return (int64_t)((double)span->ticks * passed / length + 0.5);
}

void pace_spread(const PaceSpan *spans, size_t count, size_t owners, size_t bins, const int64_t *edges, int64_t *ticks)
{
    size_t first = 0; /* the bin in which the last span began, which is near that of the next */
    for (const PaceSpan *span = spans; span < spans + count; span++) {
        if ((uint64_t)span->owner >= owners)
            continue;
        const int64_t *edge = edges + (size_t)span->owner * (bins + 1);
        if (edge[first] > span->start)
            first = 0;
        while (first < bins && edge[first + 1] <= span->start)
            first++;
        for (size_t bin = first; bin < bins && edge[bin] < span->end; bin++)
            ticks[(size_t)span->owner * bins + bin] += ticks_before(span, edge[bin + 1]) - ticks_before(span, edge[bin]);
    }
}
