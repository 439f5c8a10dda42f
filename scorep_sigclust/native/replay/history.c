/* Looks up where a location's time went, and when it waited. A few decoded chunks of each tape stay in memory. */
#include "replay/replay.h"

enum { SEEK_STRIDE = 8 }; /* the rows by which a search jumps */

/* Moves the page with that chunk to the front. If there is none, it moves the oldest there and returns false. */
static bool bring_to_front(Page pages[CACHED_PAGES], size_t chunk)
{
    size_t place = 0;
    while (place < CACHED_PAGES - 1 && pages[place].chunk && pages[place].chunk != chunk + 1)
        place++;
    if (place) {
        Page page = pages[place];
        memmove(pages + 1, pages, place * sizeof page);
        pages[0] = page;
    }
    return pages[0].chunk == chunk + 1;
}

/* Replaces each row's owner by its node and variant, and its ticks by the time at which it ends. */
ALWAYS_INLINE void resolve_rows(const Replay *replay, const Location *location, Words *words, uint64_t time,
                                bool drifts)
{
    const uint64_t *owners = replay->owners.items + location->row.first_path;
    const uint64_t path_count = location->row.path_count;
    const LocationRow row = location->row;
    time += drifts ? 0 : row.offset;
    const uint64_t *end = words->items + words->count;
    for (uint64_t *word = words->items; word < end; word += SPENT_WORDS) {
        if (LIKELY(word[SPENT_OWNER] - FIRST_PATH < path_count))
            word[SPENT_OWNER] = owners[word[SPENT_OWNER] - FIRST_PATH];
        else if (word[SPENT_OWNER] < FIRST_PATH)
            word[SPENT_OWNER] = word[SPENT_OWNER] << 32 | NONE;
        else
            damage("a scratch file names a call path that does not exist");
        time += word[SPENT_TICKS];
        word[SPENT_END] = drifts ? common_time(&row, time) : time;
    }
}

const Page *spent_page(Replay *replay, Location *location, size_t chunk)
{
    Page *page = location->spent_pages;
    if (bring_to_front(page, chunk))
        return page;
    page->chunk = 0;
    page->hint = 0;
    tape_read_chunk(&replay->scratch, &location->spent_tape, chunk, &page->words);
    page->words.count -= page->words.count % SPENT_WORDS;
    uint64_t start = location->spent_tape.index.items[chunk].key;
    if (location->row.drift == 0)
        resolve_rows(replay, location, &page->words, start, false);
    else
        resolve_rows(replay, location, &page->words, start, true);
    page->words.items[page->words.count + SPENT_END] = NEVER; /* so a loop over the rows needs no other check */
    page->chunk = chunk + 1;
    return page;
}

ALWAYS_INLINE uint64_t chunk_start(const Location *location, size_t chunk)
{
    return common_time(&location->row, location->spent_tape.index.items[chunk].key);
}

/* Returns the last chunk that does not begin after this time, or else the first. */
static size_t find_spent_chunk(const Location *location, uint64_t time)
{
    size_t count = location->spent_tape.index.count;
    size_t last = location->spent_pages[0].chunk;
    if (LIKELY(last && chunk_start(location, last - 1) <= time
               && (last == count || time < chunk_start(location, last))))
        return last - 1;
    size_t low = 0;
    size_t high = count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (chunk_start(location, middle) <= time)
            low = middle;
        else
            high = middle;
    }
    return low;
}

SpentCursor seek_spent(Replay *replay, Location *location, uint64_t time)
{
    if (!location->spent_tape.index.count)
        return (SpentCursor){NULL, NULL, 0};
    size_t chunk = find_spent_chunk(location, time);
    Page *page = location->spent_pages;
    if (UNLIKELY(page->chunk != chunk + 1))
        spent_page(replay, location, chunk);
    const uint64_t *ends = page->words.items + SPENT_END;
    size_t row = page->hint;
    size_t count = page->words.count / SPENT_WORDS;
    while (row && ends[SPENT_WORDS * (row - 1)] > time)
        row = beyond(row, SEEK_STRIDE);
    while (row + SEEK_STRIDE < count && ends[SPENT_WORDS * (row + SEEK_STRIDE - 1)] <= time)
        row += SEEK_STRIDE;
    size_t passed = 0;
    for (size_t i = row; i < earlier_of(row + SEEK_STRIDE, count); i++)
        passed += ends[SPENT_WORDS * i] <= time;
    page->hint = row + passed;
    return (SpentCursor){page->words.items + SPENT_WORDS * page->hint, page->words.items + SPENT_WORDS * count, chunk};
}

bool next_spent_page(Replay *replay, Location *location, SpentCursor *cursor)
{
    while (cursor->row == cursor->end) {
        if (cursor->chunk + 1 >= location->spent_tape.index.count)
            return false;
        cursor->chunk++;
        const Page *page = spent_page(replay, location, cursor->chunk);
        cursor->row = page->words.items;
        cursor->end = page->words.items + page->words.count;
    }
    return true;
}

const Page *log_page(Replay *replay, Location *location, size_t chunk)
{
    Page *page = location->log_pages;
    if (bring_to_front(page, chunk))
        return page;
    page->chunk = 0;
    tape_read_chunk(&replay->scratch, &location->log_tape, chunk, &replay->spare_words);
    decode_waits(&replay->spare_words, location->log_tape.index.items[chunk].key, location->number, &page->waits);
    bool fits = page->waits.count == earlier_of(replay->plan.log_rows, location->waits - chunk * replay->plan.log_rows);
    for (const Wait *wait = page->waits.items; wait < page->waits.items + page->waits.count; wait++)
        fits &= wait->node < replay->nodes.count && wait->cause < LAST(replay->blocks).first_location;
    if (!fits)
        damage("a scratch file has waits that the replay has not logged");
    page->chunk = chunk + 1;
    return page;
}

size_t seek_wait(Replay *replay, Location *location, uint64_t time)
{
    size_t rows = replay->plan.log_rows;
    size_t index = location->wait_hint;
    const TapeIndex *chunks = &location->log_tape.index;
    size_t chunk = index >> __builtin_ctzll(rows);
    /* Walk from the wait that was last looked for, unless that is chunks away. */
    bool is_far = (chunk > 1 && time < chunks->items[chunk - 1].key)
                  || (chunk + 2 < chunks->count && time > chunks->items[chunk + 2].key);
    if (UNLIKELY(is_far))
        index = beyond(tape_chunks_until(&location->log_tape, time), 1) * rows;
    while (index && wait_at(replay, location, index - 1)->end > time)
        index--;
    while (index < location->waits && wait_at(replay, location, index)->end <= time)
        index++;
    location->wait_hint = index;
    return index;
}
