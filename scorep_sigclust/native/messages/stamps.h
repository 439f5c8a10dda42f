/* A location's stamps: the times and attributes of its script's items. docs/formats.md has the encoding.
 *
 * Time is cut into cells of `step` ticks, the same for all ranks, and only the first item in a cell gets a
 * stamp. So stamps do not grow with the trace, and items in different cells keep their true order.
 * A master's first and last event count as items too. */
#ifndef SIGCLUST_STAMPS_H
#define SIGCLUST_STAMPS_H

#include "otf2/event.h"
#include "base/span.h"

/* The stamps that are being written. */
typedef struct {
    uint64_t step;          /* 0 only counts the items */
    uint64_t items;
    uint64_t edge;          /* where the next cell begins */
    uint64_t cell, stamped; /* the last stamp's cell and item */
    Bytes bytes;
    ARRAY(Event) attributes; /* of the event that comes next */
} Stamps;

void stamps_begin(Stamps *stamps);
/* Writes a stamp for the next item, which is the first in its cell. */
void stamp_time(Stamps *stamps, uint64_t now);
/* Keeps an attribute until it is known whether its event is an item. */
void stamps_hold_attribute(Stamps *stamps, const Event *row);
/* Gives the attributes that are held to the last item. */
void stamp_attributes(Stamps *stamps);
void stamps_free(Stamps *stamps);

/* Counts an item, and stamps it if it is the first in its cell. */
ALWAYS_INLINE void stamp_item(Stamps *stamps, uint64_t now)
{
    if (UNLIKELY(now >= stamps->edge))
        stamp_time(stamps, now);
    stamps->items++;
}

/* Reads either the times or the attributes. */
typedef struct {
    SpanReader source;
    bool of_attributes;
    bool ended;
    uint64_t item, cell;
    Event attribute;
} StampReader;

void stamp_reader_open(StampReader *reader, FileSpan span, bool of_attributes);
/* Moves to the next stamp of the reader's sort. At the end, `item` is UINT64_MAX. */
void stamp_reader_advance(StampReader *reader);

typedef enum { STAMPS_AGREE, TIME_DIFFERS, ATTRIBUTE_DIFFERS } StampVerdict;

typedef struct {
    StampReader exact, stored;
} StampComparison;

/* Compares stored stamps with exact ones, which have a step of 1. If they differ, sets `item` to the first that
 * does. */
StampVerdict compare_stamps(StampComparison *comparison, FileSpan exact, FileSpan stored, uint64_t step,
                            uint64_t *item);
void stamp_comparison_free(StampComparison *comparison);

#endif
