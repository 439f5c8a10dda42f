/* A libFuzzer target for the expander: a model's events, merged with any script.
 *
 * Besides the sanitizers' findings, it aborts if an expansion cannot be read or lacks a record of the script, or
 * if settling leaves a certain cause behind its effect or moves a point out of its cell. */
#include "harness.h"

#include "messages/expand.h"

/* An input is this, the model's local definitions, the model's events, the stamps, and the script. */
typedef struct {
    uint8_t flags, ranks; /* two bits each: the model's rank, the script's, and a second location's kind */
    uint16_t local_size, events_size, stamps_size, step;
} Header;

enum { IN_STEP = 1, TRUSTS_NESTING = 2, NO_MODEL = 4, WRONG_MODEL_SCRIPT = 8, TRANSLATES = 16, STRICT_METRIC = 32 };
enum { MOST_POINTS = 4096 };

/* The state is static, because a failure jumps past the functions that use it. */
static MemoryFile local_file, events_file, script_file, model_file, output_file, stamps_file;
static MemoryFile borrowed_files[2], point_files[2]; /* the master's, and the second location's */
static Reader reader;
static Fold fold;
static Expander expander;
static ScriptReader script_reader;
static Settler settler;
static ScriptOutline outline;
static StampComparison comparison;

static void open_model(const Header *header)
{
    reader_load_definitions(&reader, header->local_size ? local_file.path : NULL, CHUNK_SIZE);
    reader_open(&reader, events_file.path, CHUNK_SIZE, UINT64_MAX);
}

/* The script that the job would have stored for the model, as far as its events are whole. */
static FileSpan store_model_script(const Header *header, unsigned rank)
{
    if (!FAILED(&guard)) {
        fold_init(&fold, &tables, 1);
        fold_begin_rank(&fold, rank, header->flags & TRUSTS_NESTING);
        fold_begin_location(&fold, LOCATION_MASTER);
        open_model(header);
        while (fold_chunk(&fold, &reader))
            continue;
        fold_end_location(&fold);
    }
    fill(&model_file, fold.script.bytes.items, fold.script.bytes.count);
    FileSpan span = {model_file.descriptor, 0, fold.script.bytes.count};
    fold_free(&fold);
    fold = (Fold){0};
    return span;
}

static bool next_record(Cursor *script, Event *item)
{
    while (script_next(&script_reader, script, true, item))
        if (item->kind != EVENT_ENTER && item->kind != EVENT_LEAVE)
            return true;
    return false;
}

static void check_expansion(const ExpandJob *job, Cursor script)
{
    if (FAILED(&guard)) {
        fprintf(stderr, "the expansion cannot be read: %s\n", guard.message);
        abort();
    }
    Event row, wanted;
    script_reader_begin(&script_reader, expander.matcher.rank);
    bool waiting = !expander.matcher.kept && next_record(&script, &wanted);
    reader_load_definitions(&reader, NULL, CHUNK_SIZE);
    reader_open(&reader, output_file.path, CHUNK_SIZE, UINT64_MAX);
    while (reader_next(&reader, &row))
        if (waiting && row.kind == wanted.kind)
            waiting = next_record(&script, &wanted);
    assert(!waiting && reader.events == expander.counts.events);
}

/* Settles the points against a copy of themselves in a few meetings, so that there are chains and cycles. */
static void settle_points(const MemoryFile *file, size_t count, uint64_t step)
{
    static Point points[2 * MOST_POINTS], before[2 * MOST_POINTS];
    assert(count <= MOST_POINTS && pread(file->descriptor, points, count * sizeof(Point), 0) >= 0);
    for (size_t i = 0; i < count; i++) {
        points[i].first = !i;
        points[i].meeting = points[i].meeting % 3 + 3 * (step ? points[i].time / step % (1ull << 60) : 0);
        points[count + i] = points[i];
        points[count + i].order ^= 1;
        points[count + i].kept = false;
    }
    memcpy(before, points, 2 * count * sizeof(Point));
    settle(&settler, points, 2 * count);
    for (size_t i = 0; i < 2 * count; i++) {
        const Point *effect = &points[i];
        assert(effect->first || effect[-1].time <= effect->time);
        assert(step < 2 || effect->time / step == before[i].time / step);
        for (const Point *cause = points; effect->order % 2 && !effect->kept && cause < points + 2 * count; cause++)
            if (cause->meeting == effect->meeting && cause->order % 2 == 0 && cause->order < effect->order)
                assert(!cause->certain || !effect->certain || cause->time <= effect->time);
    }
    assert(pwrite(file->descriptor, points, count * sizeof(Point), 0) >= 0);
}

/* False if the input was refused. */
static bool expand_once(const Header *header, ExpandJob *job)
{
    MemoryFile *borrowed = &borrowed_files[job->kind != LOCATION_MASTER], *points = &point_files[job->kind != LOCATION_MASTER];
    fill(&output_file, NULL, 0);
    fill(borrowed, NULL, 0);
    fill(points, NULL, 0);
    job->times.borrowed = (FileSpan){borrowed->descriptor};
    job->times.points = (FileSpan){points->descriptor};
    if (FAILED(&guard))
        return false;
    if (job->events)
        open_model(header);
    borrow_times(&expander, job);
    find_points(&expander, job);
    settle_points(points, job->times.points.size / sizeof(Point), header->step);
    if (job->events)
        open_model(header);
    expand_location(&expander, job, output_file.descriptor, CHUNK_SIZE);
    return true;
}

static void begin_rank(const Header *header, unsigned model_rank)
{
    assert(!FAILED(&guard));
    Grid grid = {0, UINT64_MAX, header->step};
    expander_init(&expander, &tables, grid, header->ranks >> 2 & 3, model_rank, header->flags & TRUSTS_NESTING);
    if (header->flags & STRICT_METRIC)
        map_set(&expander.strict_metrics, 0, 0, 1);
    if (header->flags & TRANSLATES) {
        map_set(&expander.translations, (uint64_t)field_mapping('C'), 4, 0);
        map_set(&expander.translations, (uint64_t)field_mapping('C'), 5, DROPPED_ID);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Header header;
    if (size < sizeof header)
        return 0;
    memcpy(&header, data, sizeof header);
    size_t before_script = sizeof header + header.local_size + header.events_size + header.stamps_size;
    if (before_script > size)
        return 0;
    Cursor script = {data + before_script, data + size, false};
    fill(&local_file, data + sizeof header, header.local_size);
    fill(&events_file, data + sizeof header + header.local_size, header.events_size);
    fill(&stamps_file, script.at - header.stamps_size, header.stamps_size);
    fill(&script_file, script.at, size - before_script);
    fill(&output_file, NULL, 0);

    unsigned model_rank = header.ranks & 3;
    ExpandJob job = {
        .kind = LOCATION_MASTER,
        .script = {script_file.descriptor, 0, size - before_script},
        .times.stamps = {stamps_file.descriptor, 0, header.stamps_size},
    };
    if (!(header.flags & NO_MODEL)) {
        job.events = &reader;
        job.in_step = header.flags & IN_STEP;
        job.model = header.flags & WRONG_MODEL_SCRIPT ? job.script : store_model_script(&header, model_rank);
    }
    begin_rank(&header, model_rank);
    if (expand_once(&header, &job)) {
        check_expansion(&job, script);
        job.kind = header.ranks >> 4 & 3;
        if (job.kind != LOCATION_MASTER && expand_once(&header, &job))
            check_expansion(&job, script);
    }
    uint64_t item;
    if (header.step && !FAILED(&guard))
        compare_stamps(&comparison, job.times.stamps, job.times.stamps, header.step, &item);
    if (!FAILED(&guard))
        outline_script(&outline, job.script);
    expander_free(&expander);
    expander = (Expander){0};
    return 0;
}
