#include "messages/matching.h"

#include <stdlib.h>

/* A request that stays open for longer than this many postings takes its turn when it completes. */
enum { LONGEST_WAIT = 1 << 14 };
enum { NONBLOCKING, BLOCKING };
enum { CHANNEL_SEND = 1, CHANNEL_RECEIVE, CHANNEL_COLLECTIVE };

/* OTF2's collective operations. */
enum {
    BARRIER, BCAST, GATHER, GATHERV, SCATTER, SCATTERV, ALLTOALLV = 9, ALLTOALLW, REDUCE = 12, SCAN = 14, EXSCAN,
    CREATE_HANDLE = 17, DESTROY_HANDLE, DEALLOCATE = 20, DESTROY_AND_DEALLOCATE = 22,
};

void matcher_begin_location(Matcher *matcher, FileSpan output)
{
    matcher->queue.count = matcher->buffer.count = matcher->passed = 0;
    matcher->output = output;
    map_clear(&matcher->requests);
}

static void take_turn(Matcher *matcher, Posting *posting)
{
    uint64_t key[2] = {posting->channel[0], posting->channel[1]};
    uint32_t turn = map_get(&matcher->turns, key[0], key[1]) + 1;
    map_set(&matcher->turns, key[0], key[1], turn);
    /* Sender and receiver count apart, since a rank may be both, but they agree on the name. */
    key[1] &= ~(uint64_t)UINT8_MAX;
    posting->point.meeting = hash_finish(hash_absorb(hash_finish((Hash){key[0], key[1]}), turn)).low;
    if (posting->completion)
        posting[posting->completion].point.meeting = posting->point.meeting;
}

static void pass_postings(Matcher *matcher, size_t count)
{
    Posting *queue = matcher->queue.items;
    for (Posting *posting = queue; count && posting < queue + count; posting++) {
        if (posting->takes_turn)
            take_turn(matcher, posting);
        if (!posting->is_point)
            continue;
        /* Points in different cells are in their true order already. */
        posting->point.meeting += (matcher->step ? posting->point.time / matcher->step : 0) * 0x9e3779b97f4a7c15u;
        span_put(&matcher->output, &matcher->buffer, &posting->point, sizeof(Point));
    }
    matcher->passed += count;
    if (matcher->queue.count -= count)
        memmove(queue, queue + count, matcher->queue.count * sizeof *queue);
}

static Posting *last_posting(const Matcher *matcher)
{
    return &matcher->queue.items[matcher->queue.count - 1];
}

static void open_request(Matcher *matcher, uint64_t request, int kind)
{
    map_set(&matcher->requests, request, (uint64_t)kind, (uint32_t)(matcher->passed + matcher->queue.count - 1));
}

/* NULL if its posting is unknown, or has left the queue. */
static Posting *close_request(Matcher *matcher, uint64_t request, int kind)
{
    uint32_t number = map_get(&matcher->requests, request, (uint64_t)kind), place = number - (uint32_t)matcher->passed;
    map_remove(&matcher->requests, request, (uint64_t)kind);
    return number != NONE && place < matcher->queue.count - 1 ? &matcher->queue.items[place] : NULL;
}

/* The last posting completes `posted`, or stands alone. */
static void join_channel(Matcher *matcher, Posting *posted, uint64_t ends, uint32_t comm, int side)
{
    Posting *last = last_posting(matcher), *first = posted ? posted : last;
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

/* Peer, communicator, tag. */
static void match_message(Matcher *matcher, const uint64_t *field, int side, Posting *posted)
{
    uint32_t comm = defined(matcher->tables, IDS_COMM, field[1]);
    uint64_t partner = world_rank(matcher->tables, comm, matcher->rank, field[0], &matcher->sides);
    if (partner == NONE)
        return;
    uint64_t sender = side == CHANNEL_SEND ? matcher->rank : partner, receiver = sender ^ partner ^ matcher->rank;
    join_channel(matcher, posted, sender << 32 | (uint32_t)field[2], comm, side);
    (posted ? posted : last_posting(matcher))->channel[1] |= receiver << 8; /* ranks fit in 24 bits */
    make_point(last_posting(matcher), side == CHANNEL_SEND ? ORDER_CAUSE : ORDER_EFFECT, true);
}

static uint32_t position_in(Matcher *matcher, uint32_t comm)
{
    const CommRow *row = &matcher->tables->comms.items[comm];
    uint32_t position = row->kind == COMM_WORLD_RANKS ? matcher->rank : map_get(&matcher->positions, comm, 0);
    if (position == NONE) {
        for (position = 0; position < row->size[0] && plain_world_rank(matcher->tables, comm, position) != matcher->rank;)
            position++;
        map_set(&matcher->positions, comm, 0, position);
    }
    return position;
}

/* Operation, communicator, root, bytes sent, bytes received. */
static void match_collective(Matcher *matcher, const uint64_t *field, Posting *begin)
{
    uint32_t comm = defined(matcher->tables, IDS_COMM, field[1]), kind = matcher->tables->comms.items[comm].kind;
    uint64_t operation = field[0];
    if (kind == COMM_SELF || kind == COMM_FOREIGN)
        return;
    join_channel(matcher, begin, UINT64_MAX, comm, CHANNEL_COLLECTIVE);
    if (operation == DESTROY_HANDLE || operation == DEALLOCATE || operation == DESTROY_AND_DEALLOCATE)
        return;
    bool is_root = plain_world_rank(matcher->tables, comm, field[2]) == matcher->rank;
    bool from_root = operation == BCAST || operation == SCATTER || operation == SCATTERV;
    bool to_root = operation == GATHER || operation == GATHERV || operation == REDUCE;
    /* Of these, the records do not tell who has data for whom. */
    bool vague = operation == ALLTOALLV || operation == ALLTOALLW || operation >= CREATE_HANDLE || kind == COMM_INTER;
    uint32_t turn = operation == SCAN || operation == EXSCAN ? 2 * position_in(matcher, comm) : 0;
    if (begin && (is_root || !from_root))
        make_point(begin, turn + 2 * (operation == EXSCAN), !vague && (operation == BARRIER || field[3]));
    if (is_root || !to_root)
        make_point(last_posting(matcher), turn + ORDER_EFFECT, !vague && (operation == BARRIER || field[4]));
}

/* Ranks meet in MPI_Init and MPI_Finalize, although no record need say so. */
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
    case EVENT_ENTER: case EVENT_LEAVE:
        join_channel(matcher, NULL, ~(uint64_t)edge, NONE, (int)row->kind);
        make_point(last_posting(matcher), row->kind == EVENT_ENTER ? ORDER_CAUSE : ORDER_EFFECT, false);
        break;
    case EVENT_ISEND:
        open_request(matcher, field[4], NONBLOCKING);
        /* fall through */
    case EVENT_SEND:
        match_message(matcher, field, CHANNEL_SEND, NULL);
        break;
    case EVENT_RECV: case EVENT_IRECV:
        posted = row->kind == EVENT_IRECV ? close_request(matcher, field[4], NONBLOCKING) : NULL;
        match_message(matcher, field, CHANNEL_RECEIVE, posted && !posted->takes_turn ? posted : NULL);
        break;
    case EVENT_PROBE:
        if (field[3] != UINT64_MAX) /* a matched probe takes the message */
            match_message(matcher, field, CHANNEL_RECEIVE, NULL);
        break;
    case EVENT_IRECV_REQUEST: case EVENT_COLLECTIVE_REQUEST:
        open_request(matcher, field[0], NONBLOCKING);
        break;
    case EVENT_ISEND_COMPLETE: case EVENT_REQUEST_CANCELLED:
        if ((posted = close_request(matcher, field[0], NONBLOCKING)) && row->kind == EVENT_REQUEST_CANCELLED)
            *posted = (Posting){0};
        break;
    case EVENT_COLLECTIVE_BEGIN:
        open_request(matcher, 0, BLOCKING);
        break;
    case EVENT_COLLECTIVE_END:
        match_collective(matcher, field, close_request(matcher, 0, BLOCKING));
        break;
    case EVENT_COLLECTIVE_COMPLETE:
        match_collective(matcher, field, close_request(matcher, field[5], NONBLOCKING));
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
