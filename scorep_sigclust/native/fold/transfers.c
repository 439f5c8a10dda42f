/* Messages, collectives, one-sided communication and I/O. */
#include "fold/steps.h"

enum { IO_READ, IO_WRITE, MAX_PENDING_IO = 1 << 20 };
enum { PROBED_MESSAGE, PROBED_REQUEST };

static void add_to_column(Fold *fold, uint32_t column, uint64_t bytes)
{
    if (known_size(bytes))
        *column_cell(fold, column, top_frame(fold)->sink) += bytes;
}

/* Counts a matched probe as a message. It names the partner, and the receive that follows has the size. */
static void count_probe(Fold *fold, Event *row)
{
    const uint64_t field[] = {row->field[MESSAGE_PEER], row->field[MESSAGE_COMM], row->field[MESSAGE_TAG],
                              [MESSAGE_BYTES] = 0};
    if (row->field[PROBE_MESSAGE] == UINT64_MAX) { /* a plain probe receives nothing */
        defined(fold->tables, IDS_COMM, field[MESSAGE_COMM]);
        return;
    }
    row->partner = (int32_t)count_message(fold, top_frame(fold), row->kind, field);
    map_set(&fold->probed, row->field[PROBE_MESSAGE], PROBED_MESSAGE, (uint32_t)row->partner);
}

static uint32_t take_probed_sender(Fold *fold, uint64_t id, int what)
{
    uint32_t sender = map_get(&fold->probed, id, what);
    map_remove(&fold->probed, id, what);
    return sender;
}

/* Adds the size of a message that a probe has matched before. */
static void count_matched_receive(Fold *fold, Event *row)
{
    uint64_t bytes = row->field[MRECV_BYTES];
    int what = row->kind == EVENT_MRECV ? PROBED_MESSAGE : PROBED_REQUEST;
    uint32_t sender = take_probed_sender(fold, row->field[MRECV_ID], what);
    if (sender != NONE)
        find_partner(&fold->signer.partners, sender)->bytes[RECEIVED] += known_size(bytes);
    fold->tree.nodes.items[top_frame(fold)->sink].bytes[RECEIVED] += known_size(bytes);
    sign_bytes(&fold->signer, bytes);
}

/* Counts a put, a get or an atomic operation. Devices use these records too, and their copies are no messages. */
static void count_one_sided(Fold *fold, Event *row, uint64_t put, uint64_t got)
{
    uint32_t comm = defined(fold->tables, IDS_WINDOW, row->field[RMA_WINDOW]);
    add_to_column(fold, COLUMN_PUT, put);
    add_to_column(fold, COLUMN_GET, got);
    if (fold->tables->comms.items[comm].kind == COMM_FOREIGN)
        return;
    bool received = row->kind == EVENT_RMA_GET;
    uint32_t partner = world_rank(fold->tables, comm, fold->rank_number, row->field[RMA_PEER], &fold->comm_sides);
    Message message = {
        .kind = (uint8_t)row->kind,
        .received = received,
        .polled = top_frame(fold)->flags & REGION_POLLING,
        .partner = partner,
        .comm = comm,
        .bytes = known_size(received ? got : put),
    };
    sign_message(&fold->signer, message);
    row->partner = (int32_t)partner;
}

static void count_one_sided_collective(Fold *fold, const uint64_t *field)
{
    uint32_t comm = defined(fold->tables, IDS_WINDOW, field[RMA_COLLECTIVE_WINDOW]);
    uint32_t root = (uint32_t)field[RMA_COLLECTIVE_ROOT];
    uint64_t sent = field[RMA_COLLECTIVE_SENT];
    uint64_t received = field[RMA_COLLECTIVE_RECEIVED];
    fold_parameter(fold, EVENT_RMA_COLLECTIVE_END, 0, field[RMA_COLLECTIVE_LEVEL]);
    add_to_column(fold, COLUMN_PUT, sent);
    add_to_column(fold, COLUMN_GET, received);
    if (fold->tables->comms.items[comm].kind != COMM_FOREIGN)
        sign_collective(&fold->signer, (unsigned)field[RMA_COLLECTIVE_OPERATION], comm, root, sent, received);
}

/* Counts the bytes of an I/O operation. Its direction is known when it begins, and its size when it completes. */
static void count_io(Fold *fold, const Event *row)
{
    uint64_t handle = row->field[IO_HANDLE];
    uint32_t paradigm_columns = defined(fold->tables, IDS_IO_HANDLE, handle);
    if (row->kind == EVENT_IO_BEGIN) {
        if (fold->io_modes.count == MAX_PENDING_IO)
            fail(FAILURE_LIMIT, "more than the limit of %d I/O operations are pending", MAX_PENDING_IO);
        map_set(&fold->io_modes, handle, row->field[IO_BEGIN_OPERATION], (uint32_t)row->field[IO_BEGIN_MODE]);
        return;
    }
    uint64_t operation = row->field[row->kind == EVENT_IO_COMPLETE ? IO_COMPLETE_OPERATION : IO_CANCELLED_OPERATION];
    uint32_t mode = map_get(&fold->io_modes, handle, operation);
    map_remove(&fold->io_modes, handle, operation);
    if (row->kind == EVENT_IO_COMPLETE && mode <= IO_WRITE) {
        add_to_column(fold, COLUMN_IO_READ + mode, row->field[IO_COMPLETE_BYTES]);
        add_to_column(fold, paradigm_columns + mode, row->field[IO_COMPLETE_BYTES]);
    }
}

/* Tells whether a record's window spans ranks, as those of MPI and SHMEM do and a device's does not. The reduced
 * trace renumbers the peers of such a window. */
static bool window_has_ranks(const Tables *tables, const Event *row)
{
    const char *layout = event_layout(row->kind);
    const char *window = strchr(layout, 'W');
    uint32_t comm = window ? id_table_get(&tables->ids[IDS_WINDOW], row->field[window - layout]) : NONE;
    if (comm == NONE || tables->comms.items[comm].kind != COMM_FOREIGN)
        return comm != NONE;
    const CommRow *group = &tables->comms.items[comm];
    for (uint32_t i = 1; i < group->size[0]; i++)
        if (tables->members.items[group->first[0] + i] != tables->members.items[group->first[0]])
            return true;
    return false;
}

bool is_scripted(const Fold *fold, const Event *row)
{
    switch (row->kind) {
    case EVENT_RMA_WIN_CREATE ... EVENT_RMA_OP_COMPLETE_REMOTE:
        return fold->mpi_depth || window_has_ranks(fold->tables, row);
    case EVENT_PARAMETER_STRING ... EVENT_PARAMETER_UNSIGNED:
    case EVENT_IO_CREATE_HANDLE ... EVENT_IO_TRY_LOCK:
        return fold->mpi_depth;
    default:
        return is_mpi_record(row->kind);
    }
}

bool names_mpi_call(const Tables *tables, const Event *row)
{
    if (row->kind == EVENT_ENTER || row->kind == EVENT_LEAVE)
        return tables->regions.items[defined(tables, IDS_REGION, row->field[0])].flags & REGION_MPI;
    if (row->kind != EVENT_CONTEXT_ENTER && row->kind != EVENT_CONTEXT_LEAVE)
        return false;
    uint32_t region = tables->contexts.items[defined(tables, IDS_CONTEXT, row->field[0])].region;
    return tables->regions.items[region].flags & REGION_MPI;
}

void fold_transfer(Fold *fold, Event *row)
{
    const uint64_t *field = row->field;
    switch (row->kind) {
    case EVENT_SEND:
    case EVENT_ISEND:
    case EVENT_RECV:
    case EVENT_IRECV:
        row->partner = (int32_t)count_message(fold, top_frame(fold), row->kind, field);
        break;
    case EVENT_COLLECTIVE_END:
    case EVENT_COLLECTIVE_COMPLETE:
        count_collective(fold, top_frame(fold), field);
        break;
    case EVENT_PROBE:
        count_probe(fold, row);
        break;
    case EVENT_MRECV:
    case EVENT_IMRECV:
        count_matched_receive(fold, row);
        break;
    case EVENT_IMRECV_REQUEST: {
        uint32_t sender = take_probed_sender(fold, field[MATCHED_MESSAGE], PROBED_MESSAGE);
        map_set(&fold->probed, field[MATCHED_REQUEST], PROBED_REQUEST, sender);
        break;
    }
    case EVENT_RMA_PUT:
        count_one_sided(fold, row, field[RMA_BYTES], 0);
        break;
    case EVENT_RMA_GET:
        count_one_sided(fold, row, 0, field[RMA_BYTES]);
        break;
    case EVENT_RMA_ATOMIC:
        fold_parameter(fold, row->kind, 0, field[ATOMIC_TYPE]);
        count_one_sided(fold, row, field[ATOMIC_SENT], field[ATOMIC_RECEIVED]);
        break;
    case EVENT_RMA_COLLECTIVE_END:
        count_one_sided_collective(fold, field);
        break;
    case EVENT_RMA_GROUP_SYNC:
        fold_parameter(fold, EVENT_RMA_COLLECTIVE_END, 0, field[GROUP_SYNC_LEVEL]);
        break;
    case EVENT_RMA_REQUEST_LOCK ... EVENT_RMA_SYNC: /* locks too name a peer, which needs their window */
        defined(fold->tables, IDS_WINDOW, field[RMA_WINDOW]);
        if (row->kind == EVENT_RMA_SYNC)
            fold_parameter(fold, row->kind, 0, field[RMA_SYNC_TYPE]);
        break;
    case EVENT_IO_BEGIN:
    case EVENT_IO_COMPLETE:
    case EVENT_IO_CANCELLED:
        count_io(fold, row);
        break;
    }
    if (is_scripted(fold, row))
        script_record(&fold->script, row->kind, event_layout(row->kind), field, fold->now);
}
