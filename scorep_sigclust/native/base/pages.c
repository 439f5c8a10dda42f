#include "base/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* The oldest page makes way, so a cursor keeps its page only if there are some frames to spare. */
enum { FRAMES_PER_CURSOR = 3, FEWEST_FRAMES = 16 };
enum { USUAL_BYTES = 24 << 20, SMALLEST_PAGE = 1 << 10, LARGEST_PAGE = 1 << 15 };
enum { CACHE_LINE = 64 }; /* between frames, so that the cursors do not all fall into one set of the cache */

void pages_init(Pages *pages, size_t row_size, size_t cursors, bool writable)
{
    *pages = (Pages){row_size, .writable = writable, .frame_count = FRAMES_PER_CURSOR * cursors + FEWEST_FRAMES};
    size_t bytes = USUAL_BYTES / pages->frame_count;
    bytes = bytes < SMALLEST_PAGE ? SMALLEST_PAGE : bytes > LARGEST_PAGE ? LARGEST_PAGE : bytes;
    while (row_size << (pages->shift + 1) <= bytes)
        pages->shift++;
}

static int descriptor_of(Pages *pages, size_t file, int flags)
{
    __typeof__(pages->open[0]) *place = &pages->open[file % MOST_OPEN_FILES];
    if (place->used && place->file == file)
        return place->descriptor;
    if (place->used)
        close(place->descriptor);
    place->file = file;
    place->descriptor = open(pages->files.items[file].path, flags | O_CLOEXEC, 0600);
    if (!(place->used = place->descriptor >= 0))
        fail(FAILURE_SYSTEM, "cannot open a scratch file");
    return place->descriptor;
}

uint64_t pages_add_file(Pages *pages, const char *path, uint64_t rows)
{
    PagedFile *file = APPEND(pages->files);
    *file = (PagedFile){NULL, (uint64_t)pages->page_count << pages->shift, rows};
    file->path = strcpy(allocate_zeroed(strlen(path) + 1, 1), path);
    pages->page_count += (rows >> pages->shift) + 1;
    if (pages->writable)
        descriptor_of(pages, pages->files.count - 1, O_RDWR | O_CREAT | O_TRUNC);
    return file->first_row;
}

void pages_start(Pages *pages)
{
    if (pages->frame_count > pages->page_count)
        pages->frame_count = pages->page_count;
    pages->addresses = allocate_zeroed(pages->page_count, sizeof *pages->addresses);
    pages->states = allocate_zeroed(pages->page_count, 1);
    pages->frames = allocate_zeroed(pages->frame_count, (pages->row_size << pages->shift) + CACHE_LINE);
}

void write_fully(int descriptor, const void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pwrite(descriptor, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (count < 0 && errno != EINTR)
            fail(FAILURE_SYSTEM, "cannot write a scratch file");
        done += count < 0 ? 0 : (size_t)count;
    }
}

void read_fully(int descriptor, void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(descriptor, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (!count)
            errno = EIO;
        if (count <= 0 && errno != EINTR)
            fail(FAILURE_SYSTEM, "cannot read a scratch file");
        done += count < 0 ? 0 : (size_t)count;
    }
}

static void transfer(Pages *pages, uint64_t page, uint8_t *frame, bool writing)
{
    uint64_t row = page << pages->shift;
    size_t low = 0;
    for (size_t high = pages->files.count; high - low > 1;)
        *(pages->files.items[(low + high) / 2].first_row <= row ? &low : &high) = (low + high) / 2;
    const PagedFile *file = &pages->files.items[low];
    row -= file->first_row;
    uint64_t rows = file->rows - row < 1u << pages->shift ? file->rows - row : 1u << pages->shift;
    int descriptor = descriptor_of(pages, low, pages->writable ? O_RDWR : O_RDONLY);
    if (writing)
        write_fully(descriptor, frame, rows * pages->row_size, row * pages->row_size);
    else
        read_fully(descriptor, frame, rows * pages->row_size, row * pages->row_size);
}

static void store(Pages *pages, uint64_t page)
{
    if (pages->states[page] & PAGE_CHANGED) {
        transfer(pages, page, pages->addresses[page], true);
        pages->states[page] = PAGE_STORED;
    }
}

uint8_t *pages_load(Pages *pages, uint64_t page)
{
    size_t place = pages->next_frame++ % pages->frame_count;
    uint8_t *frame = pages->frames + place * ((pages->row_size << pages->shift) + CACHE_LINE);
    if (place == pages->tenants.count) {
        APPEND(pages->tenants);
    } else {
        store(pages, pages->tenants.items[place]);
        pages->addresses[pages->tenants.items[place]] = NULL;
    }
    pages->tenants.items[place] = page;
    if (!pages->writable || pages->states[page] & PAGE_STORED)
        transfer(pages, page, frame, false);
    return pages->addresses[page] = frame;
}

void pages_flush(Pages *pages)
{
    for (size_t place = 0; place < pages->tenants.count; place++)
        store(pages, pages->tenants.items[place]);
}

void pages_free(Pages *pages)
{
    for (size_t i = 0; i < MOST_OPEN_FILES; i++)
        if (pages->open[i].used)
            close(pages->open[i].descriptor);
    for (size_t i = 0; i < pages->files.count; i++)
        free(pages->files.items[i].path);
    free(pages->files.items);
    free(pages->addresses);
    free(pages->states);
    free(pages->frames);
    free(pages->tenants.items);
    *pages = (Pages){0};
}
