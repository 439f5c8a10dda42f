#include "iterations/time_log.h"

#include <stdlib.h>

enum { MAX_ROWS_PER_TIME = 1 << 15 }; /* as in feed.c */

void time_log_learn(TimeLog *log, const uint32_t *parents, size_t count)
{
    /* With room for every path in each list, adding needs no checks. */
    RESERVE(log->paths, count + 1);
    RESERVE(log->stack, count + 1);
    RESERVE(log->pending, count + 1);
    if (!log->paths.count)
        log->paths.count = 1; /* OUTSIDE is always open */
    for (size_t path = log->paths.count; path < count; path++) {
        if (parents[path] >= path)
            damage("a call path comes before its caller");
        uint32_t depth = log->paths.items[parents[path]].depth + 1;
        log->paths.items[log->paths.count++] = (LoggedPath){.parent = parents[path], .depth = depth};
    }
}

/* Writes the ticks that each path has gained since the last mark. A long time takes several rows. */
static void write_pending(TimeLog *log)
{
    for (size_t i = 0; i < log->pending.count; i++) {
        uint32_t path = log->pending.items[i];
        uint64_t ticks = log->paths.items[path].pending;
        log->paths.items[path].pending = 0;
        for (size_t rows = 0; ticks && rows < MAX_ROWS_PER_TIME; rows++) {
            uint32_t part = ticks < UINT32_MAX ? (uint32_t)ticks : UINT32_MAX;
            *APPEND(log->rows) = (SpentRow){path, part};
            ticks -= part;
        }
    }
    log->pending.count = 0;
}

ALWAYS_INLINE void add_ticks(TimeLog *log, LoggedPath *own, uint32_t path, uint64_t ticks)
{
    if (UNLIKELY(!own->pending) && ticks)
        log->pending.items[log->pending.count++] = path;
    own->pending += ticks;
}

/* Begins a new row at an entry of this path, so that the log can be cut there. */
static void mark(TimeLog *log, LoggedPath *own, uint32_t path, uint32_t ticks)
{
    if (!own->next_mark)
        *APPEND(log->entered) = path;
    own->next_mark = next_marked_entry(own->next_mark);
    write_pending(log);
    *APPEND(log->rows) = (SpentRow){path | LOG_MARK, ticks};
}

/* What changes with every row. A copy in a local variable can stay in registers. */
typedef struct {
    LoggedPath *paths;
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
ALWAYS_INLINE void enter_callers(TimeLog *log, const Walk *walk, const LoggedPath *callee)
{
    uint32_t depth = callee->depth - 1;
    for (uint32_t path = callee->parent; !is_open(walk, path, depth); depth--) {
        walk->stack[depth] = path;
        path = walk->paths[path].parent;
    }
    while (++depth < callee->depth) {
        LoggedPath *own = &walk->paths[walk->stack[depth]];
        if (UNLIKELY(own->entries++ == own->next_mark))
            mark(log, own, walk->stack[depth], 0);
    }
}

/* Counts an entry of a path. Returns true if the entry is marked, and its row then has the ticks. */
ALWAYS_INLINE bool enter(TimeLog *log, const Walk *walk, LoggedPath *own, uint32_t path, uint32_t ticks)
{
    if (UNLIKELY(!is_open(walk, own->parent, own->depth - 1)))
        enter_callers(log, walk, own);
    walk->stack[own->depth] = path;
    if (LIKELY(own->entries++ != own->next_mark))
        return false;
    mark(log, own, path, ticks);
    return true;
}

ALWAYS_INLINE void add_spent(TimeLog *log, Walk *walk, SpentRow row)
{
    LoggedPath *own = &walk->paths[row.path];
    bool is_logged = false;
    if (!is_open(walk, row.path, own->depth))
        is_logged = enter(log, walk, own, row.path, row.ticks);
    if (!is_logged)
        add_ticks(log, own, row.path, row.ticks);
    walk->depth = own->depth;
    walk->clock += row.ticks;
}

/* Catches up with the time of a call: at the first one, or after time that no path has. */
static void set_clock(TimeLog *log, uint64_t clock, uint64_t time)
{
    if (log->has_called)
        add_ticks(log, &log->paths.items[OUTSIDE], OUTSIDE, time - clock);
    else
        log->threads.items[log->threads.count - 1].origin = time - clock;
    log->has_called = true;
}

ALWAYS_INLINE void add_call(TimeLog *log, Walk *walk, const CallRow *call)
{
    if (UNLIKELY(call->region == NONE || call->path == OUTSIDE))
        return;
    if (UNLIKELY(walk->clock < call->enter || !log->has_called)) {
        set_clock(log, walk->clock, call->enter);
        walk->clock = call->enter;
    }
    LoggedPath *own = &walk->paths[call->path];
    enter(log, walk, own, call->path, 0);
    walk->depth = own->depth;
}

bool time_log_add(TimeLog *log, const CallRow *calls, size_t call_count, const SpentRow *spent, size_t spent_count)
{
    if (!log->in_thread)
        damage("calls come before their thread");
    Walk walk = {log->paths.items, log->stack.items, log->paths.count, log->depth, log->clock};
    size_t call = log->calls_done;
    size_t row = log->rows_done;
    for (;; call++) {
        size_t gap_end = call < call_count ? calls[call].spent_end : spent_count;
        if (UNLIKELY(gap_end < row || gap_end > spent_count))
            damage("a call refers to time that its batch does not have");
        for (; row < gap_end && LIKELY(spent[row].path < walk.known); row++)
            add_spent(log, &walk, spent[row]);
        if (UNLIKELY(row < gap_end || call >= call_count || calls[call].path >= walk.known))
            break;
        add_call(log, &walk, &calls[call]);
    }
    bool is_done = call >= call_count && row == spent_count;
    log->calls_done = is_done ? 0 : call;
    log->rows_done = is_done ? 0 : row;
    log->depth = walk.depth;
    log->clock = walk.clock;
    return is_done;
}

void time_log_end(TimeLog *log)
{
    if (!log->in_thread)
        return;
    write_pending(log);
    LoggedThread *thread = &log->threads.items[log->threads.count - 1];
    thread->middle = log->taken + log->rows.count;
    for (size_t i = 0; i < log->entered.count; i++) {
        uint32_t path = log->entered.items[i];
        LoggedPath *own = &log->paths.items[path];
        if (own->entries > 1)
            *APPEND(log->rows) = (SpentRow){path, own->entries < UINT32_MAX ? (uint32_t)own->entries : UINT32_MAX};
        own->entries = 0;
        own->next_mark = 0;
    }
    thread->end = log->taken + log->rows.count;
    log->entered.count = 0;
    log->depth = 0;
    log->clock = 0;
    log->in_thread = false;
    log->has_called = false;
}

void time_log_begin(TimeLog *log, uint64_t rank, uint64_t location)
{
    time_log_end(log);
    *APPEND(log->threads) = (LoggedThread){.rank = rank, .location = location, .start = log->taken + log->rows.count};
    log->in_thread = true;
}

void time_log_free(TimeLog *log)
{
    free(log->paths.items);
    free(log->stack.items);
    free(log->pending.items);
    free(log->entered.items);
    free(log->rows.items);
    free(log->threads.items);
}
