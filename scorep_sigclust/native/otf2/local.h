/* A location's own definitions: its id mappings and clock offsets.
 *
 * Each process numbers regions, communicators and the like in its own way, and reads its own clock. Its definition
 * file maps those ids to the global ones, and gives the clock's offset at a few times. Between two such times the
 * offset is interpolated, and beyond the first and the last it is extrapolated. */
#ifndef SIGCLUST_LOCAL_H
#define SIGCLUST_LOCAL_H

#include "otf2/chunks.h"
#include "otf2/event.h"
#include "base/map.h"

/* The time between two clock offsets. The offset is `offset` at `start`, and changes by `slope` per tick. */
typedef struct {
    uint64_t start, end; /* a time equal to `end` still belongs to this segment */
    int64_t offset;
    double slope;
} ClockSegment;

typedef struct {
    IdTable mappings[MAPPING_COUNT];
    Words locations; /* their ids need 64 bits, so their mapping gives a place in here */
    ARRAY(ClockSegment) points;
    size_t next_point;
    ClockSegment segment; /* the one in use */
} Local;

/* Forgets all definitions, so that ids and times stay as they are. */
void local_reset(Local *local);
void local_read(Local *local, ChunkFile *file);
void local_free(Local *local);

/* Returns the global id for a local one. An id that no mapping lists is global already. */
ALWAYS_INLINE uint64_t global_id(const Local *local, int mapping, uint64_t id)
{
    uint32_t mapped = id_table_get(&local->mappings[mapping], id);
    if (mapped == NONE)
        return id;
    return mapping == MAPPING_LOCATION ? local->locations.items[mapped] : mapped;
}

/* Corrects a time within one segment, with the same rounding as the OTF2 library. Adding 1.5 * 2^52 rounds ties to
 * even and leaves the integer in the low bits. */
ALWAYS_INLINE uint64_t clock_correct(const ClockSegment *segment, uint64_t time)
{
    const double rounder = 0x1.8p52;
    double drift = segment->slope * (double)(int64_t)(time - segment->start);
    return time + (uint64_t)segment->offset + (bits_of_double(drift + rounder) - bits_of_double(rounder));
}

/* Corrects a raw time. Times must come in order. */
uint64_t local_time(Local *local, uint64_t time);

#endif
