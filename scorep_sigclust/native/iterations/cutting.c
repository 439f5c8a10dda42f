#include "iterations/cutting.h"

/* One thread's part of PaceLogs. Its paths are known to have uses. */
typedef struct {
    const SpentRow *rows, *entries;
    size_t row_count, entry_count;
    uint64_t origin;
    PaceUse *uses;
} Log;

static Log log_of(PaceLogs logs, size_t number)
{
    PaceThread thread = logs.threads[number];
    if (thread.start > thread.middle || thread.middle > thread.end || thread.end > logs.row_count)
        damage("a scratch file is shorter than what was written to it");
    int64_t last = (int64_t)logs.path_count - 1, signs = 0;
    for (size_t row = thread.start; row < thread.end; row++)
        signs |= last - (logs.rows[row].path & ~PACE_MARK);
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

ALWAYS_INLINE PaceUse *use_of(const Log *log, SpentRow row)
{
    return &log->uses[row.path & ~PACE_MARK];
}

ALWAYS_INLINE uint64_t share_of(uint64_t ticks, float share)
{
    if (LIKELY(share >= 1))
        return ticks;
    return share > 0 ? (uint64_t)((double)ticks * share) : 0;
}

/* Finds the rows at which the bins begin, if the path is entered equally often in each iteration. */
static bool cut_at_path(const Log *log, PaceLoop loop, SpentRow entries, uint64_t *cuts)
{
    uint64_t skipped = use_of(log, entries)->skipped;
    if (entries.ticks <= skipped || (entries.ticks - skipped) % loop.count)
        return false;
    uint64_t per_bin = (entries.ticks - skipped) / loop.count * loop.stride, entry = 0;
    size_t found = 0;
    for (size_t row = 0; row < log->row_count && found < loop.bins; row++) {
        if (log->rows[row].path != (entries.path | PACE_MARK))
            continue;
        if (entry == skipped + found * per_bin)
            cuts[found++] = row;
        entry = pace_mark_after(entry);
    }
    return found == loop.bins;
}

/* Returns the entries of the path that closes each iteration of this thread, or NULL. Other ranks may have
 * another one, which this thread enters more often. */
static const SpentRow *closing_path(const Log *log, PaceLoop loop)
{
    for (const SpentRow *path = log->entries; path < log->entries + log->entry_count; path++)
        if (use_of(log, *path)->closes && path->ticks == loop.count)
            return path;
    return NULL;
}

/* Like cut_at_path(), where the path has so many entries that those are not marked. Rows are in the order in which
 * their paths first gained time, so an iteration begins at the path's first row after a mark of the closing path. */
static bool cut_after_closing(const Log *log, PaceLoop loop, SpentRow entries, uint64_t *cuts)
{
    const SpentRow *closing = closing_path(log, loop);
    if (!closing || loop.stride > 1 || entries.ticks % loop.count)
        return false;
    size_t found = 0, closed = 0;
    for (size_t row = 0; row < log->row_count; row++) {
        if (log->rows[row].path == (closing->path | PACE_MARK))
            closed++;
        if ((log->rows[row].path & ~PACE_MARK) == entries.path && found == closed && found < loop.bins)
            cuts[found++] = row;
    }
    return found == loop.bins && closed == loop.bins;
}

/* Likewise for the entries of several markers together. All of these have to be marked. */
static bool cut_at_all_markers(const Log *log, PaceLoop loop, uint64_t *cuts)
{
    uint64_t entry = 0;
    for (size_t row = 0; row < log->row_count; row++) {
        if (!(log->rows[row].path & PACE_MARK) || !use_of(log, log->rows[row])->is_marker)
            continue;
        if (entry < loop.count && entry % loop.stride == 0)
            cuts[entry / loop.stride] = row;
        entry++;
    }
    return entry == loop.count;
}

/* Cuts at the earliest marker that fits. A rank that runs other code, such as a server, may still have a
 * path with the same count, or a call that it makes once for each partner. */
static bool find_cuts(const Log *log, PaceLoop loop, uint64_t *cuts)
{
    for (const SpentRow *path = log->entries; path < log->entries + log->entry_count; path++) {
        const PaceUse *use = use_of(log, *path);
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
        const PaceUse *use = use_of(log, log->rows[row]);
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
} Seam;

static Seam seam_before(const Log *log, size_t limit, size_t cut)
{
    Seam seam = {.marker = log->rows[cut].path & ~PACE_MARK};
    uint32_t caller = log->uses[seam.marker].caller;
    seam.caller = seam.marker;
    for (size_t row = cut; row-- > limit;) {
        uint32_t path = log->rows[row].path & ~PACE_MARK;
        if (log->uses[path].is_call) {
            seam.last_call = path;
            break;
        }
        if (path == seam.marker && log->rows[row].path & PACE_MARK)
            break;
        if (path == seam.marker) {
            seam.marker_ticks += log->rows[row].ticks;
        } else if (path == caller) {
            seam.caller = caller;
            seam.caller_ticks += log->rows[row].ticks;
        }
    }
    return seam;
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
    const PaceUse *use = &bins.log->uses[path];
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
static void end_later(Bins bins, size_t bin_count, size_t end, uint32_t caller, uint64_t most)
{
    const Log *log = bins.log;
    uint64_t ticks = 0;
    for (size_t row = end; row < log->row_count && use_of(log, log->rows[row])->around; row++)
        if ((log->rows[row].path & ~PACE_MARK) == caller)
            ticks += log->rows[row].ticks;
    ticks = ticks < most ? ticks : most;
    bins.edges[bin_count] += ticks;
    if (log->uses[caller].column < bins.columns)
        bins.ticks[(bin_count - 1) * bins.columns + log->uses[caller].column] += share_of(ticks, log->uses[caller].share);
}

/* Turns the cuts in `edges` into times, and adds up what lies between them. */
static void fill_bins(Bins bins, PaceLoop loop)
{
    const Log *log = bins.log;
    size_t end = find_end(log, bins.edges[0], bins.edges[loop.bins - 1]), row = 0, limit = 0;
    bins.edges[loop.bins] = end;
    Seam first = {0}, seam = {0};
    uint64_t now = log->origin, caller_head = 0, iteration = 0, unmarked = 1;
    for (size_t edge = 0; edge <= loop.bins; edge++) {
        size_t cut = bins.edges[edge];
        for (; row < cut; row++) {
            const PaceUse *use = use_of(log, log->rows[row]);
            if (edge && use->column < loop.columns)
                bins.ticks[(edge - 1) * loop.columns + use->column] += share_of(log->rows[row].ticks, use->share);
            now += log->rows[row].ticks;
        }
        bins.edges[edge] = now;
        if (edge == loop.bins)
            break;
        Seam previous = seam;
        seam = seam_before(log, limit, cut);
        limit = cut;
        if (!edge) {
            first = seam;
            continue;
        }
        /* Where marks are sparse, a row holds the time of several iterations. */
        for (; iteration < edge * loop.stride; iteration += unmarked)
            unmarked = pace_mark_after(iteration) - iteration;
        const PaceUse *marker = &log->uses[seam.marker];
        uint64_t caller_ticks = seam.caller_ticks / unmarked;
        /* After an extra call, such as a report, the earlier iteration has had its part already. */
        if (edge > 1 && seam.last_call != previous.last_call && seam.caller_ticks < previous.caller_ticks)
            caller_head = caller_head < caller_ticks ? caller_head : caller_ticks;
        else
            caller_head = share_of(caller_ticks, marker->caller_lead);
        begin_earlier(bins, edge, seam.marker, share_of(seam.marker_ticks / unmarked, marker->own_lead));
        begin_earlier(bins, edge, seam.caller, caller_head);
        /* Before the first iteration, the caller also sets up. That iteration gets no more than the next. */
        if (edge == 1)
            begin_earlier(bins, 0, first.caller, caller_head < first.caller_ticks ? caller_head : first.caller_ticks);
    }
    end_later(bins, loop.bins, end, seam.caller, seam.caller_ticks - caller_head);
}

void pace_cut(PaceLogs logs, PaceLoop loop, bool *looping, uint64_t *edges, uint64_t *ticks)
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
    while (row < log->row_count && use_of(log, log->rows[row])->edge != PACE_INIT)
        row++;
    *first = row < log->row_count ? row : 0;
    row = log->row_count;
    while (row > 0 && use_of(log, log->rows[row - 1])->edge != PACE_FINALIZE)
        row--;
    *stop = row ? row : log->row_count;
}

static void add_over_time(const Log *log, PaceGrid grid, uint64_t *ticks)
{
    size_t first, stop;
    find_window(log, &first, &stop);
    uint64_t now = log->origin > grid.start ? log->origin - grid.start : 0;
    uint64_t before_grid = grid.start > log->origin ? grid.start - log->origin : 0;
    size_t bin = now / grid.width;
    uint64_t room = grid.width - now % grid.width;
    for (size_t row = 0; row < log->row_count && bin < grid.bins; row++) {
        const PaceUse *use = use_of(log, log->rows[row]);
        size_t band = row >= first && row < stop ? use->band : use->band_outside;
        uint64_t skipped = log->rows[row].ticks < before_grid ? log->rows[row].ticks : before_grid;
        before_grid -= skipped;
        for (uint64_t left = log->rows[row].ticks - skipped; left && bin < grid.bins;) {
            uint64_t part = left < room ? left : room;
            if (band < PACE_BANDS)
                ticks[bin * PACE_BANDS + band] += share_of(part, use->share);
            left -= part;
            room -= part;
            if (!room) {
                bin++;
                room = grid.width;
            }
        }
    }
}

void pace_over_time(PaceLogs logs, const int64_t *groups, PaceGrid grid, uint64_t *ticks)
{
    for (size_t thread = 0; thread < logs.thread_count; thread++) {
        Log log = log_of(logs, thread);
        if ((uint64_t)groups[thread] < grid.groups)
            add_over_time(&log, grid, ticks + (size_t)groups[thread] * grid.bins * PACE_BANDS);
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
