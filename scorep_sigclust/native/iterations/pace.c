#include "iterations/pace.h"

#include <stdlib.h>

enum { MOST_ROWS_PER_TIME = 1 << 15 }; /* as in tap.c */

void pace_learn(Pace *pace, const uint32_t *parents, size_t count)
{
    /* With room for every path in each list, adding needs no checks. */
    RESERVE(pace->paths, count + 1);
    RESERVE(pace->stack, count + 1);
    RESERVE(pace->unlogged, count + 1);
    if (!pace->paths.count)
        pace->paths.count = pace->stack.count = 1; /* OUTSIDE is always open */
    for (size_t path = pace->paths.count; path < count; path++) {
        if (parents[path] >= path)
            damage("a call path comes before its caller");
        uint32_t depth = pace->paths.items[parents[path]].depth + 1;
        pace->paths.items[pace->paths.count++] = (PacePath){.parent = parents[path], .depth = depth};
    }
}

static void log_unlogged(Pace *pace)
{
    for (size_t i = 0; i < pace->unlogged.count; i++) {
        uint32_t path = pace->unlogged.items[i];
        uint64_t ticks = pace->paths.items[path].unlogged;
        pace->paths.items[path].unlogged = 0;
        for (size_t rows = 0; ticks && rows < MOST_ROWS_PER_TIME; rows++) {
            uint32_t part = ticks < UINT32_MAX ? (uint32_t)ticks : UINT32_MAX;
            *APPEND(pace->rows) = (SpentRow){path, part};
            ticks -= part;
        }
    }
    pace->unlogged.count = 0;
}

ALWAYS_INLINE void gain(Pace *pace, PacePath *own, uint32_t path, uint64_t ticks)
{
    if (UNLIKELY(!own->unlogged) && ticks)
        pace->unlogged.items[pace->unlogged.count++] = path;
    own->unlogged += ticks;
}

static void mark(Pace *pace, PacePath *own, uint32_t path, uint32_t ticks)
{
    if (!own->next_mark)
        *APPEND(pace->entered) = path;
    own->next_mark = pace_mark_after(own->next_mark);
    log_unlogged(pace);
    *APPEND(pace->rows) = (SpentRow){path | PACE_MARK, ticks};
}

/* `height` is the number of open paths. */
ALWAYS_INLINE bool is_open(const Pace *pace, size_t height, uint32_t path, uint32_t depth)
{
    return depth < height && pace->stack.items[depth] == path;
}

/* Enters those callers of a path that are not open, from the outermost down. */
static void enter_callers(Pace *pace, size_t height, const PacePath *callee)
{
    uint32_t depth = callee->depth - 1;
    for (uint32_t path = callee->parent; !is_open(pace, height, path, depth); depth--) {
        pace->stack.items[depth] = path;
        path = pace->paths.items[path].parent;
    }
    while (++depth < callee->depth) {
        uint32_t path = pace->stack.items[depth];
        PacePath *own = &pace->paths.items[path];
        if (own->entries++ == own->next_mark)
            mark(pace, own, path, 0);
    }
}

/* Returns true if the entry is marked. Its row then has the ticks. */
ALWAYS_INLINE bool enter(Pace *pace, size_t height, PacePath *own, uint32_t path, uint32_t ticks)
{
    if (UNLIKELY(!is_open(pace, height, own->parent, own->depth - 1)))
        enter_callers(pace, height, own);
    pace->stack.items[own->depth] = path;
    if (LIKELY(own->entries++ != own->next_mark))
        return false;
    mark(pace, own, path, ticks);
    return true;
}

static bool knows_paths(const Pace *pace, const CallRow *calls, size_t call_count, const SpentRow *spent,
                        size_t spent_count)
{
    /* The sign of a difference is quicker to gather than a maximum. */
    int64_t last = (int64_t)pace->paths.count - 1, signs = last;
    for (size_t i = 0; i < call_count; i++)
        signs |= last - calls[i].path;
    for (size_t i = 0; i < spent_count; i++)
        signs |= last - spent[i].path;
    return signs >= 0;
}

bool pace_add(Pace *pace, const CallRow *calls, size_t call_count, const SpentRow *spent, size_t spent_count)
{
    if (!pace->in_thread)
        damage("calls come before their thread");
    if (!knows_paths(pace, calls, call_count, spent, spent_count))
        return false;
    PacePath *paths = pace->paths.items;
    size_t height = pace->stack.count, row = 0;
    uint64_t clock = pace->clock;
    for (size_t number = 0; number <= call_count; number++) {
        size_t gap_end = number < call_count ? calls[number].spent_end : spent_count;
        if (UNLIKELY(gap_end < row || gap_end > spent_count))
            damage("a call refers to time that its batch does not have");
        for (; row < gap_end; row++) {
            uint32_t path = spent[row].path, ticks = spent[row].ticks;
            PacePath *own = &paths[path];
            if (is_open(pace, height, path, own->depth) || !enter(pace, height, own, path, ticks))
                gain(pace, own, path, ticks);
            height = own->depth + 1;
            clock += ticks;
        }
        if (number == call_count || calls[number].region == NONE || calls[number].path == OUTSIDE)
            continue;

        const CallRow *call = &calls[number];
        if (UNLIKELY(!pace->has_called)) {
            pace->has_called = true;
            pace->threads.items[pace->threads.count - 1].origin = call->enter - clock;
            clock = call->enter;
        }
        if (UNLIKELY(clock < call->enter)) { /* time that no path has */
            gain(pace, &paths[OUTSIDE], OUTSIDE, call->enter - clock);
            clock = call->enter;
        }
        enter(pace, height, &paths[call->path], call->path, 0);
        height = paths[call->path].depth + 1;
    }
    pace->stack.count = height;
    pace->clock = clock;
    return true;
}

void pace_end(Pace *pace)
{
    if (!pace->in_thread)
        return;
    log_unlogged(pace);
    PaceThread *thread = &pace->threads.items[pace->threads.count - 1];
    thread->middle = pace->taken + pace->rows.count;
    for (size_t i = 0; i < pace->entered.count; i++) {
        uint32_t path = pace->entered.items[i];
        PacePath *own = &pace->paths.items[path];
        if (own->entries > 1)
            *APPEND(pace->rows) = (SpentRow){path, own->entries < UINT32_MAX ? (uint32_t)own->entries : UINT32_MAX};
        own->entries = own->next_mark = 0;
    }
    thread->end = pace->taken + pace->rows.count;
    pace->entered.count = pace->clock = 0;
    pace->stack.count = 1;
    pace->in_thread = pace->has_called = false;
}

void pace_begin(Pace *pace, uint64_t rank, uint64_t location)
{
    pace_end(pace);
    *APPEND(pace->threads) = (PaceThread){.rank = rank, .location = location, .start = pace->taken + pace->rows.count};
    pace->in_thread = true;
}

void pace_free(Pace *pace)
{
    free(pace->paths.items);
    free(pace->stack.items);
    free(pace->unlogged.items);
    free(pace->entered.items);
    free(pace->rows.items);
    free(pace->threads.items);
}
