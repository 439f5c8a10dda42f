/* An array of rows that lies in scratch files, of which only a bounded number of pages is in memory. */
#ifndef SIGCLUST_PAGES_H
#define SIGCLUST_PAGES_H

#include "base/base.h"

typedef struct {
    char *path;
    uint64_t first_row, rows;
} PagedFile;

enum { MOST_OPEN_FILES = 16 };

typedef struct {
    size_t row_size;
    unsigned shift; /* a page has 1 << shift rows */
    bool writable;
    ARRAY(PagedFile) files;
    struct { size_t file; int descriptor; bool used; } open[MOST_OPEN_FILES];
    uint8_t **addresses; /* per page, if it is in memory */
    uint8_t *states;     /* per page */
    size_t page_count;
    uint8_t *frames;
    Words tenants; /* the page in each frame that is in use */
    size_t frame_count, next_frame;
} Pages;

enum { PAGE_CHANGED = 1, PAGE_STORED = 2 };

/* Sized for `cursors` readers, each at a place of its own. */
void pages_init(Pages *pages, size_t row_size, size_t cursors, bool writable);
/* Gives the number of the file's first row. A writable file is made anew. */
uint64_t pages_add_file(Pages *pages, const char *path, uint64_t rows);
/* Call once all files are added. */
void pages_start(Pages *pages);
uint8_t *pages_load(Pages *pages, uint64_t page);
void pages_flush(Pages *pages);
void pages_free(Pages *pages);
void read_fully(int descriptor, void *bytes, size_t size, uint64_t offset);
void write_fully(int descriptor, const void *bytes, size_t size, uint64_t offset);

/* The address holds until the next look at these pages. */
ALWAYS_INLINE void *pages_row(Pages *pages, uint64_t row, size_t row_size)
{
    uint8_t *page = pages->addresses[row >> pages->shift];
    if (UNLIKELY(!page))
        page = pages_load(pages, row >> pages->shift);
    return page + (row & ((1u << pages->shift) - 1)) * row_size;
}

ALWAYS_INLINE void *pages_changed_row(Pages *pages, uint64_t row, size_t row_size)
{
    void *address = pages_row(pages, row, row_size);
    pages->states[row >> pages->shift] |= PAGE_CHANGED;
    return address;
}

/* The first row of the next page. */
ALWAYS_INLINE uint64_t pages_end_of(const Pages *pages, uint64_t row)
{
    return ((row >> pages->shift) + 1) << pages->shift;
}

/* The processor does not foresee the rows of so many cursors by itself. */
ALWAYS_INLINE void pages_prefetch(const Pages *pages, uint64_t row, size_t row_size)
{
    if (row >> pages->shift < pages->page_count && pages->addresses[row >> pages->shift])
        __builtin_prefetch(pages->addresses[row >> pages->shift] + (row & ((1u << pages->shift) - 1)) * row_size);
}

#define READ_ROW(Row, pages, row) (*(const Row *)pages_row(pages, row, sizeof(Row)))
#define WRITE_ROW(Row, pages, row) (*(Row *)pages_changed_row(pages, row, sizeof(Row)))

#endif
