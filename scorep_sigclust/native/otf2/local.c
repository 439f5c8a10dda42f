#include "otf2/local.h"

#include <inttypes.h>
#include <stdlib.h>

enum { LOCAL_MAPPING_TABLE = 5, LOCAL_CLOCK_OFFSET = 6, MAPPING_SPARSE = 1, MAX_LOCAL_ENTRIES = 1 << 22 };

void local_reset(Local *local)
{
    for (int kind = 0; kind < MAPPING_COUNT; kind++)
        id_table_clear(&local->mappings[kind]);
    local->locations.count = 0;
    local->points.count = 0;
    local->next_point = 0;
    local->segment = (ClockSegment){.end = UINT64_MAX};
}

/* Reads one mapping table, and returns how many entries it added. */
static size_t read_mapping(Local *local, Cursor *record)
{
    unsigned kind = take_byte(record);
    uint64_t count = take_packed(record, WIDTH_64);
    unsigned mode = take_byte(record);
    if (kind >= MAPPING_COUNT)
        return 0;
    if (mode > MAPPING_SPARSE)
        damage("a mapping table has the unknown mode %u", mode);
    if (count > MAX_LOCAL_ENTRIES)
        fail(FAILURE_LIMIT, "a mapping table has %" PRIu64 " entries; the limit is %d", count, MAX_LOCAL_ENTRIES);
    for (uint64_t entry = 0; entry < count; entry++) {
        uint64_t id = mode == MAPPING_SPARSE ? take_packed(record, WIDTH_64) : entry;
        uint64_t mapped = take_packed(record, WIDTH_64);
        if (kind == MAPPING_LOCATION) {
            *APPEND(local->locations) = mapped;
            mapped = local->locations.count - 1;
        }
        /* An id that is mapped to nothing must not fall back to itself. */
        id_table_set(&local->mappings[kind], id, mapped < NONE ? (uint32_t)mapped : NONE - 1);
    }
    return count;
}

static void read_clock_offset(Local *local, Cursor *record)
{
    uint64_t time = take_full(record, WIDTH_64);
    int64_t offset = (int64_t)take_packed(record, WIDTH_64);
    if (local->points.count) {
        ClockSegment *before = &local->points.items[local->points.count - 1];
        if (time <= before->start)
            damage("its clock offsets are not in time order");
        before->end = time;
        before->slope = (double)(int64_t)((uint64_t)offset - (uint64_t)before->offset)
                        / (double)(time - before->start);
    }
    *APPEND(local->points) = (ClockSegment){.start = time, .offset = offset};
}

static void begin_next_segment(Local *local)
{
    local->segment = local->points.items[local->next_point];
    local->next_point++;
}

void local_read(Local *local, ChunkFile *file)
{
    unsigned type;
    Cursor record;
    size_t entries = 0;
    while (chunks_next_record(file, &type, &record)) {
        if (type == LOCAL_MAPPING_TABLE)
            entries += read_mapping(local, &record);
        else if (type == LOCAL_CLOCK_OFFSET)
            read_clock_offset(local, &record);
        if (entries + local->points.count > MAX_LOCAL_ENTRIES)
            fail(FAILURE_LIMIT, "it has more than the limit of %d local definitions", MAX_LOCAL_ENTRIES);
    }
    /* One point alone corrects nothing, and the last segment goes on for ever. */
    if (local->points.count > 1) {
        local->points.items[local->points.count - 2].end = UINT64_MAX;
        begin_next_segment(local);
    }
}

uint64_t local_time(Local *local, uint64_t time)
{
    while (time > local->segment.end)
        begin_next_segment(local);
    return clock_correct(&local->segment, time);
}

void local_free(Local *local)
{
    for (int kind = 0; kind < MAPPING_COUNT; kind++)
        id_table_free(&local->mappings[kind]);
    free(local->locations.items);
    free(local->points.items);
}
