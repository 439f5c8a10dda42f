#include "messages/matching.h"

#include <stdlib.h>

/* A request that stays open for longer than this many postings takes its turn when it completes. */
enum { LONGEST_WAIT = 1 << 14 };
enum { NONBLOCKING, BLOCKING };
enum { CHANNEL_SEND = 1, CHANNEL_RECEIVE, CHANNEL_COLLECTIVE };

/* A channel's second word has the communicator, then the receiver's 24 bits, then CHANNEL_... in the low byte. */
enum { RECEIVER_SHIFT = 8 };

void matcher_begin_location(Matcher *matcher, FileSpan output)
{
    matcher->queue.count = 0;
    matcher->buffer.count = 0;
    matcher->passed = 0;
    matcher->output = output;
    map_clear(&matcher->requests);
}

/* Counts a posting on its channel, and names its meeting after the channel and that count. */
static void take_turn(Matcher *matcher, Posting *posting)
{
    const uint64_t *channel = posting->channel;
    uint32_t turn = map_get(&matcher->turns, channel[0], channel[1]) + 1; /* NONE wraps to 0 */
    map_set(&matcher->turns, channel[0], channel[1], turn);
    /* Sender and receiver count apart, since a rank may be both, but they agree on the name. */
    Hash without_side = {channel[0], channel[1] & ~(uint64_t)UINT8_MAX};
    posting->point.meeting = hash_finish(hash_absorb(hash_finish(without_side), turn)).low;
    if (posting->completion)
        posting[posting->completion].point.meeting = posting->point.meeting;
}

/* Takes the first `count` postings off the queue, and writes their points. */
static void pass_postings(Matcher *matcher, size_t count)
{
    Posting *queue = matcher->queue.items;
    for (Posting *posting = queue; count && posting < queue + count; posting++) {
        if (posting->takes_turn)
            take_turn(matcher, posting);
        if (!posting->is_point)
            continue;
        /* Points in different cells are in their true order already. */
        uint64_t cell = matcher->step ? posting->point.time / matcher->step : 0;
        posting->point.meeting += cell * GOLDEN_MULTIPLIER;
        span_put(&matcher->output, &matcher->buffer, &posting->point, sizeof(Point));
    }
    matcher->passed += count;
    DROP_FIRST(matcher->queue, count);
}

static Posting *last_posting(const Matcher *matcher)
{
    return &matcher->queue.items[matcher->queue.count - 1];
}

/* Notes that the last posting opened this request. */
static void open_request(Matcher *matcher, uint64_t request, int kind)
{
    map_set(&matcher->requests, request, (uint64_t)kind, (uint32_t)(matcher->passed + matcher->queue.count - 1));
}

/* Forgets a request, and returns the posting that opened it. Returns NULL if that is unknown, or has left the queue. */
static Posting *close_request(Matcher *matcher, uint64_t request, int kind)
{
    uint32_t number = map_get(&matcher->requests, request, (uint64_t)kind);
    uint32_t place = number - (uint32_t)matcher->passed;
    map_remove(&matcher->requests, request, (uint64_t)kind);
    return number != NONE && place < matcher->queue.count - 1 ? &matcher->queue.items[place] : NULL;
}

/* Sets the channel of the operation that the last posting completes. The operation takes its turn at `posted`, or at
 * the last posting if that is NULL. */
static void join_channel(Matcher *matcher, Posting *posted, uint64_t ends, uint32_t comm, int side)
{
    Posting *last = last_posting(matcher);
    Posting *first = posted ? posted : last;
    first->takes_turn = true;
    first->channel[0] = ends;
    first->channel[1] = (uint64_t)comm << 32 | (uint64_t)side;
    first->completion = (uint64_t)(last - first);
}

static void make_point(Posting *posting, uint32_t order, bool certain)
{
    posting->is_point = true;
    posting->point.order = order;
    posting->point.certain = certain;
}

/* Makes the last posting a send or a receive. `posted` opened its request, or is NULL. */
static void match_message(Matcher *matcher, const uint64_t *field, int side, Posting *posted)
{
    uint32_t comm = defined(matcher->tables, IDS_COMM, field[MESSAGE_COMM]);
    uint64_t partner = world_rank(matcher->tables, comm, matcher->rank, field[MESSAGE_PEER], &matcher->sides);
    if (partner == NONE)
        return;
    bool sends = side == CHANNEL_SEND;
    uint64_t sender = sends ? matcher->rank : partner;
    uint64_t receiver = sends ? partner : matcher->rank;
    join_channel(matcher, posted, sender << 32 | (uint32_t)field[MESSAGE_TAG], comm, side);
    Posting *first = posted ? posted : last_posting(matcher);
    first->channel[1] |= receiver << RECEIVER_SHIFT;
    make_point(last_posting(matcher), sends ? ORDER_CAUSE : ORDER_EFFECT, true);
}

/* Returns this rank's place in a communicator. */
static uint32_t position_in(Matcher *matcher, uint32_t comm)
{
    const CommRow *row = &matcher->tables->comms.items[comm];
    uint32_t position = row->kind == COMM_WORLD_RANKS ? matcher->rank : map_get(&matcher->positions, comm, 0);
    if (position == NONE) {
        position = 0;
        while (position < row->size[0] && plain_world_rank(matcher->tables, comm, position) != matcher->rank)
            position++;
        map_set(&matcher->positions, comm, 0, position);
    }
    return position;
}

/* Makes `begin` a cause if others need this rank's data, and the last posting an effect if it needs theirs. */
static void match_collective(Matcher *matcher, const uint64_t *field, Posting *begin)
{
    uint32_t comm = defined(matcher->tables, IDS_COMM, field[COLLECTIVE_COMM]);
    uint32_t kind = matcher->tables->comms.items[comm].kind;
    uint64_t operation = field[COLLECTIVE_OPERATION];
    if (kind == COMM_SELF || kind == COMM_FOREIGN)
        return;
    join_channel(matcher, begin, UINT64_MAX, comm, CHANNEL_COLLECTIVE);
    if (operation == OTF2_DESTROY_HANDLE || operation == OTF2_DEALLOCATE || operation == OTF2_DESTROY_AND_DEALLOCATE)
        return;
    bool is_root = plain_world_rank(matcher->tables, comm, field[COLLECTIVE_ROOT]) == matcher->rank;
    bool from_root = operation == OTF2_BCAST || operation == OTF2_SCATTER || operation == OTF2_SCATTERV;
    bool to_root = operation == OTF2_GATHER || operation == OTF2_GATHERV || operation == OTF2_REDUCE;
    /* Of these, the records do not tell who has data for whom. */
    bool vague = operation == OTF2_ALLTOALLV || operation == OTF2_ALLTOALLW || operation >= OTF2_CREATE_HANDLE || kind == COMM_INTER;
    bool surely_sends = !vague && (operation == OTF2_BARRIER || field[COLLECTIVE_SENT]);
    bool surely_receives = !vague && (operation == OTF2_BARRIER || field[COLLECTIVE_RECEIVED]);
    /* In a scan, a rank waits for those up to itself. An exclusive scan leaves the rank itself out. */
    uint32_t effect_step = operation == OTF2_SCAN || operation == OTF2_EXSCAN ? position_in(matcher, comm) : 0;
    uint32_t cause_step = effect_step + (operation == OTF2_EXSCAN);
    if (begin && (is_root || !from_root))
        make_point(begin, cause_step * ORDERS_PER_STEP + ORDER_CAUSE, surely_sends);
    if (is_root || !to_root)
        make_point(last_posting(matcher), effect_step * ORDERS_PER_STEP + ORDER_EFFECT, surely_receives);
}

/* Returns REGION_INIT or REGION_FINALIZE if the row enters or leaves such a call, and 0 otherwise. Ranks meet in
 * these calls, although no record need say so. */
static uint32_t edge_of_mpi(const Tables *tables, const Event *row)
{
    if (row->kind != EVENT_ENTER && row->kind != EVENT_LEAVE)
        return 0;
    return tables->regions.items[defined(tables, IDS_REGION, row->field[0])].flags & (REGION_INIT | REGION_FINALIZE);
}

void match_record(Matcher *matcher, const Event *row, uint64_t item, uint64_t time)
{
    const uint64_t *field = row->field;
    uint32_t edge = edge_of_mpi(matcher->tables, row);
    if (!edge && (!is_mpi_record(row->kind) || row->kind == EVENT_REQUEST_TEST))
        return;
    if (matcher->queue.count == 2 * LONGEST_WAIT)
        pass_postings(matcher, LONGEST_WAIT);
    *APPEND(matcher->queue) = (Posting){{time, item, .kept = matcher->kept}};
    Posting *posted;
    switch (row->kind) {
    case EVENT_ENTER:
    case EVENT_LEAVE:
        join_channel(matcher, NULL, ~(uint64_t)edge, NONE, (int)row->kind);
        make_point(last_posting(matcher), row->kind == EVENT_ENTER ? ORDER_CAUSE : ORDER_EFFECT, false);
        break;
    case EVENT_ISEND:
        open_request(matcher, field[MESSAGE_REQUEST], NONBLOCKING);
        /* fall through */
    case EVENT_SEND:
        match_message(matcher, field, CHANNEL_SEND, NULL);
        break;
    case EVENT_RECV:
    case EVENT_IRECV:
        posted = row->kind == EVENT_IRECV ? close_request(matcher, field[MESSAGE_REQUEST], NONBLOCKING) : NULL;
        if (posted && posted->takes_turn) /* the id was that of a send */
            posted = NULL;
        match_message(matcher, field, CHANNEL_RECEIVE, posted);
        break;
    case EVENT_PROBE:
        if (field[PROBE_MESSAGE] != UINT64_MAX) /* a matched probe takes the message */
            match_message(matcher, field, CHANNEL_RECEIVE, NULL);
        break;
    case EVENT_IRECV_REQUEST:
    case EVENT_COLLECTIVE_REQUEST:
        open_request(matcher, field[0], NONBLOCKING);
        break;
    case EVENT_ISEND_COMPLETE:
    case EVENT_REQUEST_CANCELLED:
        posted = close_request(matcher, field[0], NONBLOCKING);
        if (posted && row->kind == EVENT_REQUEST_CANCELLED)
            *posted = (Posting){0};
        break;
    case EVENT_COLLECTIVE_BEGIN:
        open_request(matcher, 0, BLOCKING);
        break;
    case EVENT_COLLECTIVE_END:
        posted = close_request(matcher, 0, BLOCKING);
        match_collective(matcher, field, posted);
        break;
    case EVENT_COLLECTIVE_COMPLETE:
        posted = close_request(matcher, field[COLLECTIVE_REQUEST], NONBLOCKING);
        match_collective(matcher, field, posted);
        break;
    }
}

void matcher_end_location(Matcher *matcher)
{
    pass_postings(matcher, matcher->queue.count);
    span_append(&matcher->output, &matcher->buffer);
}

void matcher_free(Matcher *matcher)
{
    Map *maps[] = {&matcher->turns, &matcher->sides, &matcher->positions, &matcher->requests};
    for (size_t i = 0; i < sizeof maps / sizeof *maps; i++)
        map_free(maps[i]);
    free(matcher->queue.items);
    free(matcher->buffer.items);
}
