/* Reads the calls of a window from their tapes into each location's queue, and posts what others may wait for.
 * Posting never waits. */
#include "replay/replay.h"

enum { MOST_KNOWN_ENVELOPES = 256 }; /* per location */
#define LATEST_TIME (INT64_MAX - 1)  /* in a Status, INT64_MAX stands for NEVER */
/* A window is cut short where a location has MOST_SHARES times its share of the calls. Together, the locations may
 * exceed that by SPARE_LOADS whole windows, so that a few busy ones do not make the windows narrow. */
enum { MOST_SHARES = 16, SPARE_LOADS = 4 };

/* Envelopes */

static Envelope read_envelope(Replay *replay, Location *location, uint64_t number)
{
    size_t chunk = tape_chunks_until(&location->route_tape, number);
    if (!chunk || chunk != location->route_chunk) {
        tape_read_chunk(&replay->scratch, &location->route_tape, chunk - 1, &location->route_words);
        location->route_chunk = chunk;
    }
    uint64_t place = number - location->route_tape.index.items[chunk - 1].key;
    if (place >= location->route_words.count / ROUTE_WORDS)
        damage("a scratch file names a route that does not exist");
    return envelope_of(location->route_words.items + place * ROUTE_WORDS);
}

/* Fills in a route's channel and audience. Its target stays NONE if the partner has recorded nothing. */
static void resolve_message(Replay *replay, const Location *location, KnownEnvelope *known)
{
    const Envelope *envelope = &known->envelope;
    uint32_t rank = location->row.rank;
    uint32_t peer = envelope->peer;
    if (peer >= replay->gaps.count || replay->gaps.items[peer].is_silent)
        return;
    const GapsRow *receiver = &replay->gaps.items[envelope->type == ROUTE_SEND ? peer : rank];
    known->is_doubtful = envelope->pauses || receiver->doubtful >> channel_bucket(envelope, rank) & 1;
    known->target = find_channel(replay, channel_ranks(envelope, rank), channel_label(envelope));
    uint32_t block = block_of_rank(replay, peer);
    known->audience = block == replay->plan.block ? NONE : block;
}

ALWAYS_INLINE bool has_channel(const KnownEnvelope *known)
{
    return known->target != NONE && known->envelope.type >= ROUTE_SEND && known->envelope.type <= ROUTE_ACQUIRE;
}

/* Replaces an entry of the location's cache of routes by the route with this number. */
static void learn_envelope(Replay *replay, Location *location, KnownEnvelope *known, uint64_t number)
{
    if (known->number != NEVER && has_channel(known)) {
        replay->channels.items[known->target].pins--;
        drop_channel_if_unused(replay, known->target);
    }
    *known = (KnownEnvelope){number, read_envelope(replay, location, number), .target = NONE, .audience = NONE};
    const Envelope *envelope = &known->envelope;
    if (envelope->type == ROUTE_SEND || envelope->type == ROUTE_RECEIVE) {
        resolve_message(replay, location, known);
    } else if (envelope->type == ROUTE_RELEASE || envelope->type == ROUTE_ACQUIRE) {
        uint64_t owner = LOCK_CHANNEL | (uint64_t)(uint8_t)envelope->peer << 32 | location->row.rank;
        known->target = find_channel(replay, owner, channel_label(envelope));
    } else if (envelope->type == ROUTE_MEETING) {
        resolve_meeting(replay, location, known);
    }
    if (has_channel(known))
        replay->channels.items[known->target].pins++;
}

ALWAYS_INLINE const KnownEnvelope *find_envelope(Replay *replay, Location *location, uint64_t number)
{
    KnownEnvelope *known = &location->known.items[number & (location->known.count - 1)];
    if (UNLIKELY(known->number != number || number == NEVER))
        learn_envelope(replay, location, known, number);
    return known;
}

/* Operations */

/* Tells whether a message follows a receive without a record. Nobody knows which send the later receives of that
 * channel have taken. */
static bool is_lost(const Replay *replay, const Location *location, const KnownEnvelope *known, uint64_t time)
{
    uint32_t receiver = known->envelope.type == ROUTE_SEND ? known->envelope.peer : location->row.rank;
    const GapsRow *gaps = &replay->gaps.items[receiver];
    return time >= gaps->lost_since && gaps->doubtful >> channel_bucket(&known->envelope, location->row.rank) & 1;
}

ALWAYS_INLINE void post_in_channel(Replay *replay, const KnownEnvelope *known, Side side, const Arrival *posting,
                                   Operation *operation)
{
    uint32_t arrival = match_in_channel(replay, known->target, side);
    copy_posting(&replay->arrivals.items[arrival], posting);
    hold_arrival(replay, arrival, 2); /* until it has its lanes, and until it is completed */
    operation->arrival = arrival;
    operation->audience = known->audience;
    if (UNLIKELY(known->audience != NONE)) {
        const Channel *channel = &replay->channels.items[known->target];
        Letter letter = {channel->ranks, channel->label, arrival, .type = MAIL_POSTING, .flag = side};
        send_letter(replay, known->audience, letter, posting, sizeof *posting);
    }
}

/* Posts an operation and fills it in. Its action says what completing it takes. */
ALWAYS_INLINE void post(Replay *replay, Location *location, const KnownEnvelope *known, const Arrival *posting,
                        Operation *operation)
{
    RouteType type = known->envelope.type;
    operation->arrival = NONE;
    operation->flags = POSTS | known->is_doubtful * IS_DOUBTFUL | (operation->flags & IS_BLOCKING);
    if (LIKELY(type == ROUTE_SEND || type == ROUTE_RECEIVE)) {
        replay->totals.operations++;
        if (UNLIKELY(known->target == NONE
                     || (known->is_doubtful && is_lost(replay, location, known, posting->time)))) {
            replay->totals.unmatched++;
            operation->action = NOTE_UNFOLLOWED;
            return;
        }
        operation->action = type == ROUTE_SEND ? AWAIT_RECEIVER : AWAIT_SENDER;
        post_in_channel(replay, known, type == ROUTE_SEND ? SENDER : RECEIVER, posting, operation);
    } else if (type == ROUTE_MEETING) {
        post_meeting(replay, known, posting, operation);
    } else if (type == ROUTE_RELEASE || type == ROUTE_ACQUIRE) {
        operation->action = AWAIT_LOCK;
        operation->kind = known->envelope.kind;
        post_in_channel(replay, known, type == ROUTE_RELEASE ? SENDER : RECEIVER, posting, operation);
    } else {
        operation->action = AWAIT_NOTHING;
    }
}

/* Forgets a request that nothing has completed. */
static void abandon(Replay *replay, const Operation *request)
{
    if (request->action == AWAIT_MEETING)
        release_meeting(replay, request->target);
    else if (request->action >= AWAIT_SENDER && request->action <= AWAIT_LOCK)
        release_arrival(replay, request->arrival);
}

/* Returns the request in a slot, and adds the slot if it is new. */
ALWAYS_INLINE Operation *slot_of(Location *location, uint64_t slot)
{
    if (UNLIKELY(slot >= location->slots.count)) {
        if (slot > location->first_word + location->call_words.count)
            damage("a scratch file names a request that does not exist");
        RESERVE(location->slots, slot + 1);
        location->slots.count = slot + 1;
    }
    return &location->slots.items[slot];
}

/* Returns the route of the next amendment, and moves past it. */
static uint64_t take_amendment(Location *location)
{
    const uint64_t *amendment = location->amendments.items + location->amendment;
    location->amendment += AMENDMENT_WORDS;
    bool has_next = location->amendment + AMENDMENT_WORDS <= location->amendments.count;
    location->next_amended = has_next ? amendment[AMENDMENT_WORDS + AMENDMENT_POSITION] : NEVER;
    return amendment[AMENDMENT_ROUTE];
}

ALWAYS_INLINE void post_request(Replay *replay, Location *location, const uint64_t *word, uint64_t slot,
                                const Arrival *posting)
{
    uint64_t route = *word;
    if (UNLIKELY(location->first_word + (uint64_t)(word - location->call_words.items) == location->next_amended))
        route = take_amendment(location);
    Operation *request = slot_of(location, slot);
    if (UNLIKELY(request->action != AWAIT_NOTHING))
        abandon(replay, request);
    *request = (Operation){0};
    post(replay, location, find_envelope(replay, location, route), posting, request);
    *APPEND(location->operations) = *request;
}

ALWAYS_INLINE void post_blocking(Replay *replay, Location *location, uint64_t route, uint64_t lag, uint64_t tail,
                                 const Arrival *posting)
{
    const KnownEnvelope *known = find_envelope(replay, location, route);
    if (UNLIKELY(known->envelope.type >= ROUTE_ANNOUNCE)) {
        post_signal(replay, location, known, posting);
        return;
    }
    uint64_t length = earlier_of(posting->leave - posting->time, UINT32_MAX);
    Operation *operation = APPEND(location->operations);
    *operation = (Operation){.flags = IS_BLOCKING, .lag = (uint32_t)earlier_of(lag, length),
                             .tail = (uint32_t)earlier_of(tail, length)};
    post(replay, location, known, posting, operation);
    operation->flags |= COMPLETES;
}

static Operation *add_note(Location *location, Action action)
{
    Operation *note = APPEND(location->operations);
    *note = (Operation){.arrival = NONE, .action = action, .flags = COMPLETES};
    return note;
}

/* Tells whether a short call without records has had nothing to do. That holds unless some of its location's
 * requests or messages are unaccounted for. */
static bool trusts_silence(const Replay *replay, const Location *location)
{
    const GapsRow *gaps = &replay->gaps.items[location->row.rank];
    return !location->row.stream.lost_requests && !gaps->doubtful && !gaps->is_silent;
}

/* Posts an operation that meets nobody. Returns the word after those that it has taken. */
static const uint64_t *post_note(Replay *replay, Location *location, uint64_t head, const uint64_t *word,
                                 const Call *call)
{
    switch (head & CODE_MASK) {
    case CODE_POLLS: {
        Operation *polls = add_note(location, NOTE_POLLS);
        bool goes_on = is_polling_style(replay->nodes.items[call->node].style);
        polls->style = (uint8_t)(head >> SLOT_SHIFT);
        polls->polls_enter = beyond(call->enter, word[0]);
        polls->polls_leave = goes_on ? call->leave : beyond(call->enter, word[1]);
        return word + 2;
    }
    case CODE_TASKS:
        add_note(location, NOTE_TASKS)->task_ticks = word[0];
        return word + 1;
    case CODE_PERHAPS_NULL:
        if (!trusts_silence(replay, location))
            add_note(location, NOTE_UNFOLLOWED);
        return word;
    case CODE_UNFOLLOWED:
        add_note(location, NOTE_UNFOLLOWED);
        return word;
    case CODE_FOR_FILES:
        add_note(location, NOTE_FOR_FILES);
        return word;
    default:
        return word;
    }
}

/* Calls */

/* Sets when the location's next call begins. `head` is that call's first word. */
ALWAYS_INLINE void note_next_enter(Location *location, const uint64_t *head)
{
    uint64_t enter = common_time(&location->row, location->own_leave + head[CALL_GAP]);
    location->next_enter = earlier_of(enter, LATEST_TIME);
}

static void read_next_chunk(Replay *replay, Location *location)
{
    if (location->call_chunk == location->call_tape.index.count) {
        location->next_enter = NEVER;
        return;
    }
    location->first_word += location->call_words.count;
    tape_read_chunk(&replay->scratch, &location->call_tape, location->call_chunk, &location->call_words);
    location->own_leave = location->call_tape.index.items[location->call_chunk].key;
    location->call_chunk++;
    location->word = location->call_words.items;
    location->words_end = location->word + location->call_words.count;
    note_next_enter(location, location->word);
}

void open_calls(Replay *replay, Location *location)
{
    const LocationRow *row = &location->row;
    location->next_amended = NEVER;
    tape_open(&replay->scratch, &location->call_tape, row->file, row->stream.amendments);
    if (location->call_tape.index.count) {
        tape_read_chunk(&replay->scratch, &location->call_tape, 0, &location->amendments);
        location->next_amended = location->amendments.items[0];
    }
    tape_open(&replay->scratch, &location->call_tape, row->file, row->stream.calls);
    tape_open(&replay->scratch, &location->route_tape, row->file, row->stream.routes);
    size_t size = 1;
    while (size < earlier_of(row->stream.route_count, MOST_KNOWN_ENVELOPES))
        size *= 2;
    RESERVE_EXACTLY(location->known, size);
    for (location->known.count = 0; location->known.count < size; location->known.count++)
        location->known.items[location->known.count].number = NEVER;
    read_next_chunk(replay, location);
}

/* Reads the location's next call, posts its operations, and adds it to the location's queue. */
ALWAYS_INLINE void post_call(Replay *replay, Location *location)
{
    const uint64_t *word = location->word;
    location->own_leave += word[CALL_GAP] + word[CALL_TICKS];
    uint32_t first_operation = (uint32_t)location->operations.count;
    Call call = {
        .enter = location->next_enter,
        .leave = common_time(&location->row, location->own_leave),
        .node = node_of(replay, location, word[CALL_PATH] >> 1),
    };
    call.leave = earlier_of(later_of(call.leave, call.enter), LATEST_TIME);
    bool has_local_ticks = word[CALL_PATH] & 1;
    word += CALL_WORDS;
    if (UNLIKELY(has_local_ticks))
        call.local_ticks = *word++;

    const Arrival posting = {call.enter, call.leave, .location = location->number, .rank = location->row.rank};
    for (uint64_t head = 0; !(head & LAST_OPERATION);) {
        if (UNLIKELY(word >= location->words_end))
            damage("a scratch file ends in the middle of a call");
        head = *word++;
        OperationCode code = head & CODE_MASK;
        if (code == CODE_POST) {
            post_request(replay, location, word, head >> SLOT_SHIFT, &posting);
            word++;
        } else if (code == CODE_COMPLETE) {
            Operation *request = slot_of(location, head >> SLOT_SHIFT);
            Operation *completion = APPEND(location->operations);
            *completion = *request;
            completion->flags = (request->flags & ~POSTS) | COMPLETES;
            request->action = AWAIT_NOTHING;
        } else if (code == CODE_BLOCK) {
            uint64_t route = *word++;
            post_blocking(replay, location, route, 0, 0, &posting);
        } else if (code == CODE_MEET) {
            post_blocking(replay, location, word[MEET_ROUTE], word[MEET_LAG], word[MEET_TAIL], &posting);
            word += MEET_WORDS;
        } else {
            word = post_note(replay, location, head, word, &call);
        }
    }
    call.operations = (uint32_t)location->operations.count - first_operation;
    *APPEND(location->calls) = call;

    location->word = word;
    if (UNLIKELY(word >= location->words_end))
        read_next_chunk(replay, location);
    else
        note_next_enter(location, word);
}

/* Posts at most `most` calls that begin before `until`, and returns their number. */
static __attribute__((noinline)) size_t post_location(Replay *replay, Location *location, uint64_t until, size_t most)
{
    /* Drop the finished calls once they are half of the queue. */
    if (2 * location->call >= location->calls.count) {
        DROP_FIRST(location->calls, location->call);
        DROP_FIRST(location->operations, location->operation);
        location->call = 0;
        location->operation = 0;
    }
    size_t count = 0;
    for (; count < most && location->next_enter < until; count++)
        post_call(replay, location);
    return count;
}

/* Posts the calls of a rank's threads that call MPI. They share the rank's channels and groups, so they must post in
 * the order of time. */
static size_t post_mpi_threads(Replay *replay, const Indices *mpi_threads, uint64_t until, size_t most)
{
    size_t count = 0;
    for (; count < most; count++) {
        Location *first = NULL;
        for (size_t i = 0; i < mpi_threads->count; i++) {
            Location *thread = &replay->locations.items[mpi_threads->items[i]];
            if (!first || thread->next_enter < first->next_enter)
                first = thread;
        }
        if (!post_location(replay, first, until, 1))
            break;
    }
    return count;
}

size_t post_until(Replay *replay, uint64_t until)
{
    size_t share = MOST_SHARES * window_load(replay) / later_of(replay->locations.count, 1);
    size_t spare = SPARE_LOADS * window_load(replay);
    size_t load = 0;
    Indices *mpi_threads = &replay->spare_indices;
    mpi_threads->count = 0;
    for (size_t i = 0; i < replay->locations.count; i++) {
        Location *location = &replay->locations.items[i];
        size_t count = 0;
        if (location->row.stream.mpi_operations)
            *APPEND(*mpi_threads) = (uint32_t)i;
        else if (location->next_enter < until)
            count = post_location(replay, location, until, share + spare);
        bool ends_rank = i + 1 == replay->locations.count || location[1].row.rank != location->row.rank;
        if (ends_rank && mpi_threads->count == 1)
            count += post_location(replay, &replay->locations.items[mpi_threads->items[0]], until, share + spare);
        else if (ends_rank && mpi_threads->count)
            count += post_mpi_threads(replay, mpi_threads, until, share * mpi_threads->count + spare);
        if (ends_rank)
            mpi_threads->count = 0;
        spare = beyond(spare, beyond(count, share));
        load += count;
    }
    return load;
}
