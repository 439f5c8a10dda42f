/* A libFuzzer target for the C core. ci/fuzz/seeds.py describes an input, and writes the tables.
 *
 * Besides the sanitizers' findings, it aborts if two ways through the core disagree. */
#include "harness.h"
#include "otf2/rewrite.h"

enum { MODE_EVENTS, MODE_DEFINITIONS, MODE_SCRIPT, MODE_COUNT };
enum { HEADER_SIZE = 4 };

/* The state is static, because a failure jumps past the functions that use it. */
static MemoryFile local_file, main_file, copy_file;
static Reader reader;
static Fold fused, stepped;
static Writer writer;
static Renumbering renumbering;
static ScriptReader script_reader;
static Definitions definitions;

static void open_events(const MemoryFile *file, bool has_local, uint64_t limit)
{
    reader_load_definitions(&reader, has_local ? local_file.path : NULL, CHUNK_SIZE);
    reader_open(&reader, file->path, CHUNK_SIZE, limit);
}

/* Two locations of one rank, so that the second finds the first one's forks. False if there was damage. */
static bool fold_file(Fold *fold, const MemoryFile *file, bool has_local, unsigned rank, LocationKind second)
{
    static volatile bool whole;
    whole = true;
    assert(!FAILED(&guard));
    fold_init(fold, &tables, 1 + 500 * rank);
    bool wanted[RECORD_KINDS];
    for (int kind = 0; kind < RECORD_KINDS; kind++)
        wanted[kind] = rank % 4 == 1 && kind != EVENT_METRIC;
    fold_feed(fold, wanted, rank % 4);
    if (second % 2) { /* around the times of the seeds */
        fold->window.focus_start = 10000000 + 3000 * rank;
        fold->window.focus_end = 10015000;
    }
    fold_begin_rank(fold, rank, rank % 2);
    for (volatile int pass = 0; pass < 1 + (second != LOCATION_MASTER); pass++) {
        fold_begin_location(fold, pass ? second : LOCATION_MASTER);
        if (FAILED(&guard)) {
            whole = false;
        } else {
            open_events(file, has_local, UINT64_MAX);
            Event row;
            while (fold == &fused ? fold_chunk(fold, &reader) : reader_next(&reader, &row))
                if (fold != &fused)
                    fold_event(fold, &row);
        }
        assert(!FAILED(&guard)); /* --salvage relies on ending a damaged location */
        fold_end_location(fold);
    }
    fold_end_rank(fold);
    return whole;
}

#define SAME(a, b) ((a).count == (b).count && (!(a).count || !memcmp((a).items, (b).items, (a).count * sizeof *(a).items)))

static void compare_folds(void)
{
    const Output *a = &fused.output, *b = &stepped.output;
    assert(SAME(a->events_per_location, b->events_per_location));
    assert(SAME(fused.tree.labels, stepped.tree.labels));
    assert(SAME(a->nodes, b->nodes));
    for (uint32_t column = 0; column < tables.column_count; column++)
        assert(SAME(a->columns[column], b->columns[column]));
    assert(SAME(a->ranks, b->ranks));
    assert(SAME(a->partners, b->partners));
    assert(SAME(a->spans, b->spans));
    assert(SAME(a->outside, b->outside));
    assert(SAME(fused.script.bytes, stepped.script.bytes));
    assert(SAME(fused.script.stamps.bytes, stepped.script.stamps.bytes));
    assert(SAME(fused.feed.rows, stepped.feed.rows));
    assert(SAME(fused.feed.calls, stepped.feed.calls));
    assert(SAME(fused.feed.records, stepped.feed.records));
    assert(SAME(fused.feed.spent, stepped.feed.spent));
}

static bool read_script(const uint8_t *data, size_t size, unsigned rank)
{
    if (FAILED(&guard))
        return false;
    Cursor cursor = {data, data + size, false};
    Event row;
    script_reader_begin(&script_reader, rank);
    while (script_next(&script_reader, &cursor, false, &row) || script_next(&script_reader, &cursor, true, &row))
        continue;
    return true;
}

/* What was folded must be copied, and the copy must be whole. */
static void check_copy(bool has_local, unsigned rank, unsigned kept, uint64_t events)
{
    if (FAILED(&guard)) {
        if (guard.kind == FAILURE_LIMIT || strstr(guard.message, "byte order"))
            return;
        fprintf(stderr, "the copy failed: %s\n", guard.message);
        abort();
    }
    renumbering = (Renumbering){.tables = &tables, .kept = allocate_zeroed(tables.rank_count, 1), .rank = rank};
    for (uint32_t other = 0; other < tables.rank_count; other++)
        renumbering.kept[other] = other == rank || kept >> other & 1;
    writer_init(&writer, CHUNK_SIZE);
    open_events(&main_file, has_local, events);
    while (rewrite_chunk(&reader, &writer, &renumbering))
        continue;
    writer_finish(&writer);
    fill(&copy_file, writer.finished.items, writer.finished.count);
    open_events(&copy_file, has_local, UINT64_MAX);
    for (Event row; reader_next(&reader, &row);)
        continue;
    assert(reader.events == events);
}

static void fuzz_events(const uint8_t *header, const uint8_t *data, size_t size)
{
    unsigned rank = header[1] % tables.rank_count, kept = header[1] >> 4;
    LocationKind second = header[1] >> 2 & 3;
    size_t local_size = header[2] | header[3] << 8;
    if (local_size > size)
        return;
    tables.strict_peers = header[0] >> 7;
    fill(&local_file, data, local_size);
    fill(&main_file, data + local_size, size - local_size);
    assert(fold_file(&fused, &main_file, local_size, rank, second)
           == fold_file(&stepped, &main_file, local_size, rank, second));
    compare_folds();
    if (second == LOCATION_MASTER && fused.script.bytes.count)
        assert(read_script(fused.script.bytes.items, fused.script.bytes.count, rank));
    if (fused.output.events_per_location.items[0])
        check_copy(local_size, rank, kept, fused.output.events_per_location.items[0]);
    fold_free(&fused);
    fold_free(&stepped);
    writer_free(&writer);
    renumbering_free(&renumbering);
    fused = stepped = (Fold){0};
    writer = (Writer){0};
    renumbering = (Renumbering){0};
}

static void fuzz_definitions(const uint8_t *data, size_t size)
{
    fill(&main_file, data, size);
    definitions = (Definitions){0};
    if (!FAILED(&guard))
        definitions_read(&definitions, main_file.path, CHUNK_SIZE, layouts);
    definitions_free(&definitions);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < HEADER_SIZE)
        return 0;
    unsigned mode = (data[0] & 0x7f) % MODE_COUNT;
    if (mode == MODE_EVENTS)
        fuzz_events(data, data + HEADER_SIZE, size - HEADER_SIZE);
    else if (mode == MODE_DEFINITIONS)
        fuzz_definitions(data + HEADER_SIZE, size - HEADER_SIZE);
    else
        read_script(data + HEADER_SIZE, size - HEADER_SIZE, data[1]);
    return 0;
}
