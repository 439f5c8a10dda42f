#include "iterations/cutting.h"

/* One thread's part of ThreadLogs. Its paths are known to have uses. */
typedef struct {
    const SpentRow *rows, *entries;
    size_t row_count, entry_count;
    uint64_t origin;
    PathUse *uses;
} Log;

static Log log_of(ThreadLogs logs, size_t number)
{
    LoggedThread thread = logs.threads[number];
    if (thread.start > thread.middle || thread.middle > thread.end || thread.end > logs.row_count)
        damage("a scratch file is shorter than what was written to it");
    /* A path beyond the last makes a difference negative. Without a branch, the loop is vectorised. */
    int64_t last = (int64_t)logs.path_count - 1;
    int64_t signs = 0;
    for (size_t row = thread.start; row < thread.end; row++)
        signs |= last - (logs.rows[row].path & ~LOG_MARK);
    if (signs < 0)
        damage("a scratch file names a call path that the run does not have");
    return (Log){
        .rows = logs.rows + thread.start,
        .entries = logs.rows + thread.middle,
        .row_count = thread.middle - thread.start,
        .entry_count = thread.end - thread.middle,
        .origin = thread.origin,
        .uses = logs.uses,
    };
}

ALWAYS_INLINE PathUse *use_of(const Log *log, SpentRow row)
{
    return &log->uses[row.path & ~LOG_MARK];
}

ALWAYS_INLINE uint64_t share_of(uint64_t ticks, float share)
{
    if (LIKELY(share >= 1))
        return ticks;
    return share > 0 ? (uint64_t)((double)ticks * share) : 0;
}

/* Finds the rows at which the bins begin, if the path is entered equally often in each iteration. */
static bool cut_at_path(const Log *log, LoopShape loop, SpentRow entries, uint64_t *cuts)
{
    uint64_t skipped = use_of(log, entries)->skipped;
    if (entries.ticks <= skipped || (entries.ticks - skipped) % loop.count)
        return false;
    uint64_t per_bin = (entries.ticks - skipped) / loop.count * loop.stride;
    uint64_t entry = 0;
    size_t found = 0;
    for (size_t row = 0; row < log->row_count && found < loop.bins; row++) {
        if (log->rows[row].path != (entries.path | LOG_MARK))
            continue;
        if (entry == skipped + found * per_bin)
            cuts[found++] = row;
        entry = next_marked_entry(entry);
    }
    return found == loop.bins;
}

/* Returns the entries of the path that closes each iteration of this thread, or NULL. Other ranks may have
 * another one, which this thread enters more often. */
static const SpentRow *closing_path(const Log *log, LoopShape loop)
{
    for (const SpentRow *path = log->entries; path < log->entries + log->entry_count; path++)
        if (use_of(log, *path)->closes && path->ticks == loop.count)
            return path;
    return NULL;
}

/* Like cut_at_path(), where the path has so many entries that those are not marked. Rows are in the order in which
 * their paths first gained time, so an iteration begins at the path's first row after a mark of the closing path. */
static bool cut_after_closing(const Log *log, LoopShape loop, SpentRow entries, uint64_t *cuts)
{
    const SpentRow *closing = closing_path(log, loop);
    if (!closing || loop.stride > 1 || entries.ticks % loop.count)
        return false;
    size_t found = 0, closed = 0;
    for (size_t row = 0; row < log->row_count; row++) {
        if (log->rows[row].path == (closing->path | LOG_MARK))
            closed++;
        if ((log->rows[row].path & ~LOG_MARK) == entries.path && found == closed && found < loop.bins)
            cuts[found++] = row;
    }
    return found == loop.bins && closed == loop.bins;
}

/* Finds the rows at which the bins begin, if each entry of each marker begins an iteration. All have to be marked. */
static bool cut_at_all_markers(const Log *log, LoopShape loop, uint64_t *cuts)
{
    uint64_t entry = 0;
    for (size_t row = 0; row < log->row_count; row++) {
        if (!(log->rows[row].path & LOG_MARK) || !use_of(log, log->rows[row])->is_marker)
            continue;
        if (entry < loop.count && entry % loop.stride == 0)
            cuts[entry / loop.stride] = row;
        entry++;
    }
    return entry == loop.count;
}

/* Cuts at the earliest marker that fits. A rank that runs other code, such as a server, may still have a
 * path with the same count, or a call that it makes once for each partner. */
static bool find_cuts(const Log *log, LoopShape loop, uint64_t *cuts)
{
    for (const SpentRow *path = log->entries; path < log->entries + log->entry_count; path++) {
        const PathUse *use = use_of(log, *path);
        bool may_fit = use->is_marker && (!loop.is_named || path->ticks == loop.count);
        if (may_fit && (cut_at_path(log, loop, *path, cuts) || cut_after_closing(log, loop, *path, cuts)))
            return true;
    }
    if (loop.is_named)
        return cut_at_all_markers(log, loop, cuts);
    for (const SpentRow *path = log->entries; path < log->entries + log->entry_count; path++)
        if (path->ticks == loop.count && cut_at_path(log, loop, *path, cuts))
            return true;
    for (const SpentRow *path = log->entries; path < log->entries + log->entry_count; path++)
        if (use_of(log, *path)->is_call && cut_at_path(log, loop, *path, cuts))
            return true;
    return false;
}

/* No mark shows the end of the loop. Returns the row up to which the paths of the loop go on. */
static size_t find_end(const Log *log, size_t first_cut, size_t last_cut)
{
    for (size_t row = first_cut; row <= last_cut; row++)
        use_of(log, log->rows[row])->in_loop = true;
    size_t end = last_cut + 1;
    for (size_t row = end; row < log->row_count; row++) {
        const PathUse *use = use_of(log, log->rows[row]);
        if (use->around)
            continue;
        if (!use->in_loop || use->pauses)
            break;
        end = row + 1;
    }
    for (size_t row = first_cut; row <= last_cut; row++)
        use_of(log, log->rows[row])->in_loop = false;
    return end;
}

/* The own time of a marker and of its caller, between the last call and a cut. */
typedef struct {
    uint32_t marker, caller, last_call;
    uint64_t marker_ticks, caller_ticks;
} Boundary;

/* Sums the own time of a marker and of its caller before a cut, back to the last call or to the row `previous_cut`. */
static Boundary boundary_before(const Log *log, size_t previous_cut, size_t cut)
{
    Boundary boundary = {.marker = log->rows[cut].path & ~LOG_MARK};
    uint32_t caller = log->uses[boundary.marker].caller;
    boundary.caller = boundary.marker;
    for (size_t row = cut; row-- > previous_cut;) {
        uint32_t path = log->rows[row].path & ~LOG_MARK;
        if (log->uses[path].is_call) {
            boundary.last_call = path;
            break;
        }
        if (path == boundary.marker && log->rows[row].path & LOG_MARK)
            break;
        if (path == boundary.marker) {
            boundary.marker_ticks += log->rows[row].ticks;
        } else if (path == caller) {
            boundary.caller = caller;
            boundary.caller_ticks += log->rows[row].ticks;
        }
    }
    return boundary;
}

/* The sums of one thread. */
typedef struct {
    const Log *log;
    size_t columns;
    uint64_t *edges, *ticks;
} Bins;

/* Gives the last ticks before a bin's edge to that bin. */
static void begin_earlier(Bins bins, size_t bin, uint32_t path, uint64_t ticks)
{
    const PathUse *use = &bins.log->uses[path];
    bins.edges[bin] -= ticks;
    if (use->column >= bins.columns)
        return;
    uint64_t moved = share_of(ticks, use->share);
    if (bin) {
        uint64_t *before = &bins.ticks[(bin - 1) * bins.columns + use->column];
        moved = moved < *before ? moved : *before;
        *before -= moved;
    }
    bins.ticks[bin * bins.columns + use->column] += moved;
}

/* Gives the last bin its share of the time that follows it, in the function around the loop. */
static void end_later(Bins bins, size_t bin_count, size_t end, uint32_t caller, uint64_t max_ticks)
{
    const Log *log = bins.log;
    uint64_t ticks = 0;
    for (size_t row = end; row < log->row_count && use_of(log, log->rows[row])->around; row++)
        if ((log->rows[row].path & ~LOG_MARK) == caller)
            ticks += log->rows[row].ticks;
    ticks = ticks < max_ticks ? ticks : max_ticks;
    bins.edges[bin_count] += ticks;
    if (log->uses[caller].column < bins.columns)
        bins.ticks[(bin_count - 1) * bins.columns + log->uses[caller].column] += share_of(ticks, log->uses[caller].share);
}

/* Turns the cuts in `edges` into times, and adds up what lies between them. */
static void fill_bins(Bins bins, LoopShape loop)
{
    const Log *log = bins.log;
    size_t end = find_end(log, bins.edges[0], bins.edges[loop.bins - 1]);
    bins.edges[loop.bins] = end;
    size_t row = 0;
    size_t previous_cut = 0;
    Boundary first = {0};
    Boundary boundary = {0};
    uint64_t now = log->origin;
    uint64_t caller_head = 0; /* the caller's ticks before a cut that belong to the later iteration */
    uint64_t iteration = 0;
    uint64_t unmarked = 1; /* iterations from one mark to the next */
    for (size_t edge = 0; edge <= loop.bins; edge++) {
        size_t cut = bins.edges[edge];
        for (; row < cut; row++) {
            const PathUse *use = use_of(log, log->rows[row]);
            if (edge && use->column < loop.columns)
                bins.ticks[(edge - 1) * loop.columns + use->column] += share_of(log->rows[row].ticks, use->share);
            now += log->rows[row].ticks;
        }
        bins.edges[edge] = now;
        if (edge == loop.bins)
            break;
        Boundary previous = boundary;
        boundary = boundary_before(log, previous_cut, cut);
        previous_cut = cut;
        if (!edge) {
            first = boundary;
            continue;
        }
        /* Where marks are sparse, a row holds the time of several iterations. */
        for (; iteration < edge * loop.stride; iteration += unmarked)
            unmarked = next_marked_entry(iteration) - iteration;
        const PathUse *marker = &log->uses[boundary.marker];
        uint64_t caller_ticks = boundary.caller_ticks / unmarked;
        /* After an extra call, such as a report, the earlier iteration has had its part already. */
        if (edge > 1 && boundary.last_call != previous.last_call && boundary.caller_ticks < previous.caller_ticks)
            caller_head = caller_head < caller_ticks ? caller_head : caller_ticks;
        else
            caller_head = share_of(caller_ticks, marker->caller_lead);
        begin_earlier(bins, edge, boundary.marker, share_of(boundary.marker_ticks / unmarked, marker->own_lead));
        begin_earlier(bins, edge, boundary.caller, caller_head);
        /* Before the first iteration, the caller also sets up. That iteration gets no more than the next. */
        if (edge == 1)
            begin_earlier(bins, 0, first.caller, caller_head < first.caller_ticks ? caller_head : first.caller_ticks);
    }
    end_later(bins, loop.bins, end, boundary.caller, boundary.caller_ticks - caller_head);
}

void cut_iterations(ThreadLogs logs, LoopShape loop, bool *looping, uint64_t *edges, uint64_t *ticks)
{
    for (size_t thread = 0; thread < logs.thread_count; thread++) {
        Log log = log_of(logs, thread);
        Bins bins = {&log, loop.columns, edges + thread * (loop.bins + 1), ticks + thread * loop.bins * loop.columns};
        looping[thread] = find_cuts(&log, loop, bins.edges);
        if (looping[thread])
            fill_bins(bins, loop);
    }
}

/* Finds the rows between MPI_Init and MPI_Finalize. Both are near the ends, unless the log lacks them. */
static void find_window(const Log *log, size_t *first, size_t *stop)
{
    size_t row = 0;
    while (row < log->row_count && use_of(log, log->rows[row])->edge != EDGE_INIT)
        row++;
    *first = row < log->row_count ? row : 0;
    row = log->row_count;
    while (row > 0 && use_of(log, log->rows[row - 1])->edge != EDGE_FINALIZE)
        row--;
    *stop = row ? row : log->row_count;
}

/* Adds one thread's time to ticks[bins][BAND_COUNT]. A row that crosses the end of a bin is divided. */
static void add_over_time(const Log *log, TimeGrid grid, uint64_t *ticks)
{
    size_t first, stop;
    find_window(log, &first, &stop);
    uint64_t now = log->origin > grid.start ? log->origin - grid.start : 0;
    uint64_t before_grid = grid.start > log->origin ? grid.start - log->origin : 0;
    size_t bin = now / grid.width;
    uint64_t room = grid.width - now % grid.width;
    for (size_t row = 0; row < log->row_count && bin < grid.bins; row++) {
        const PathUse *use = use_of(log, log->rows[row]);
        size_t band = row >= first && row < stop ? use->band : use->band_outside;
        uint64_t skipped = log->rows[row].ticks < before_grid ? log->rows[row].ticks : before_grid;
        before_grid -= skipped;
        for (uint64_t left = log->rows[row].ticks - skipped; left && bin < grid.bins;) {
            uint64_t part = left < room ? left : room;
            if (band < BAND_COUNT)
                ticks[bin * BAND_COUNT + band] += share_of(part, use->share);
            left -= part;
            room -= part;
            if (!room) {
                bin++;
                room = grid.width;
            }
        }
    }
}

void sum_over_time(ThreadLogs logs, const int64_t *groups, TimeGrid grid, uint64_t *ticks)
{
    for (size_t thread = 0; thread < logs.thread_count; thread++) {
        Log log = log_of(logs, thread);
        if ((uint64_t)groups[thread] < grid.groups)
            add_over_time(&log, grid, ticks + (size_t)groups[thread] * grid.bins * BAND_COUNT);
    }
}

static int64_t ticks_before(const WaitSpan *span, int64_t time)
{
    if (time <= span->start)
        return 0;
    if (time >= span->end)
        return span->ticks;
    double passed = (double)((uint64_t)time - (uint64_t)span->start);
    double length = (double)((uint64_t)span->end - (uint64_t)span->start);
    return (int64_t)((double)span->ticks * passed / length + 0.5);
}

void spread_waits(const WaitSpan *spans, size_t count, size_t owners, size_t bins, const int64_t *edges, int64_t *ticks)
{
    size_t first = 0; /* the bin in which the last span began, which is near that of the next */
    for (const WaitSpan *span = spans; span < spans + count; span++) {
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
