#include "iterations/pace.h"

#include <stdlib.h>

enum { MOST_ROWS_PER_TIME = 1 << 15 }; /* as in feed.c */

void pace_learn(Pace *pace, const uint32_t *parents, size_t count)
{
    /* With room for every path in each list, adding needs no checks. */
    RESERVE(pace->paths, count + 1);
    RESERVE(pace->stack, count + 1);
    RESERVE(pace->unlogged, count + 1);
    if (!pace->paths.count)
        pace->paths.count = 1; /* OUTSIDE is always open */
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

/* What changes with every row. A copy in a local variable can stay in registers. */
typedef struct {
    PacePath *paths;
    uint32_t *stack;
    size_t known; /* paths */
    size_t depth; /* of the innermost open path */
    uint64_t clock;
} Walk;

ALWAYS_INLINE bool is_open(const Walk *walk, uint32_t path, size_t depth)
{
    return depth <= walk->depth && walk->stack[depth] == path;
}

/* Enters those callers of a path that are not open, from the outermost down. */
ALWAYS_INLINE void enter_callers(Pace *pace, const Walk *walk, const PacePath *callee)
{
    uint32_t depth = callee->depth - 1;
    for (uint32_t path = callee->parent; !is_open(walk, path, depth); depth--) {
        walk->stack[depth] = path;
        path = walk->paths[path].parent;
    }
    while (++depth < callee->depth) {
        PacePath *own = &walk->paths[walk->stack[depth]];
        if (UNLIKELY(own->entries++ == own->next_mark))
            mark(pace, own, walk->stack[depth], 0);
    }
}

/* Returns true if the entry is marked. Its row then has the ticks. */
ALWAYS_INLINE bool enter(Pace *pace, const Walk *walk, PacePath *own, uint32_t path, uint32_t ticks)
{
    if (UNLIKELY(!is_open(walk, own->parent, own->depth - 1)))
        enter_callers(pace, walk, own);
    walk->stack[own->depth] = path;
    if (LIKELY(own->entries++ != own->next_mark))
        return false;
    mark(pace, own, path, ticks);
    return true;
}

ALWAYS_INLINE void add_spent(Pace *pace, Walk *walk, SpentRow row)
{
    PacePath *own = &walk->paths[row.path];
    if (is_open(walk, row.path, own->depth) || !enter(pace, walk, own, row.path, row.ticks))
        gain(pace, own, row.path, row.ticks);
    walk->depth = own->depth;
    walk->clock += row.ticks;
}

/* Catches up with the time of a call: at the first one, or after time that no path has. */
static void set_clock(Pace *pace, uint64_t clock, uint64_t time)
{
    if (pace->has_called)
        gain(pace, &pace->paths.items[OUTSIDE], OUTSIDE, time - clock);
    else
        pace->threads.items[pace->threads.count - 1].origin = time - clock;
    pace->has_called = true;
}

ALWAYS_INLINE void add_call(Pace *pace, Walk *walk, const CallRow *call)
{
    if (UNLIKELY(call->region == NONE || call->path == OUTSIDE))
        return;
    if (UNLIKELY(walk->clock < call->enter || !pace->has_called)) {
        set_clock(pace, walk->clock, call->enter);
        walk->clock = call->enter;
    }
    PacePath *own = &walk->paths[call->path];
    enter(pace, walk, own, call->path, 0);
    walk->depth = own->depth;
}

bool pace_add(Pace *pace, const CallRow *calls, size_t call_count, const SpentRow *spent, size_t spent_count)
{
    if (!pace->in_thread)
        damage("calls come before their thread");
    Walk walk = {pace->paths.items, pace->stack.items, pace->paths.count, pace->depth, pace->clock};
    size_t call = pace->calls_done, row = pace->rows_done;
    for (;; call++) {
        size_t gap_end = call < call_count ? calls[call].spent_end : spent_count;
        if (UNLIKELY(gap_end < row || gap_end > spent_count))
            damage("a call refers to time that its batch does not have");
        for (; row < gap_end && LIKELY(spent[row].path < walk.known); row++)
            add_spent(pace, &walk, spent[row]);
        if (UNLIKELY(row < gap_end || call >= call_count || calls[call].path >= walk.known))
            break;
        add_call(pace, &walk, &calls[call]);
    }
    bool is_done = call >= call_count && row == spent_count;
    pace->calls_done = is_done ? 0 : call;
    pace->rows_done = is_done ? 0 : row;
    pace->depth = walk.depth;
    pace->clock = walk.clock;
    return is_done;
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
    pace->entered.count = pace->depth = pace->clock = 0;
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
