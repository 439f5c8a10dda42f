/* Messages, collectives, one-sided communication and I/O. */
#include "fold/fold.h"

enum { IO_READ, IO_WRITE, MAX_PENDING_IO = 1 << 20 };
enum { PROBED_MESSAGE, PROBED_REQUEST };

static void add_to_column(Fold *fold, uint32_t column, uint64_t bytes)
{
    if (known_size(bytes))
        *column_cell(fold, column, top_frame(fold)->sink) += bytes;
}

/* A matched probe names the partner, and the receive that follows has the size. */
static void count_probe(Fold *fold, Event *row)
{
    const uint64_t field[] = {row->field[0], row->field[1], row->field[2], 0};
    if (row->field[3] == UINT64_MAX) { /* a plain probe receives nothing */
        defined(fold->tables, IDS_COMM, field[1]);
        return;
    }
    row->partner = (int32_t)count_message(fold, top_frame(fold), row->kind, field);
    map_set(&fold->probed, row->field[3], PROBED_MESSAGE, (uint32_t)row->partner);
}

static uint32_t take_probed_sender(Fold *fold, uint64_t id, int what)
{
    uint32_t sender = map_get(&fold->probed, id, what);
    map_remove(&fold->probed, id, what);
    return sender;
}

static void count_matched_receive(Fold *fold, Event *row)
{
    uint64_t bytes = row->field[1];
    uint32_t sender = take_probed_sender(fold, row->field[0], row->kind == EVENT_MRECV ? PROBED_MESSAGE : PROBED_REQUEST);
    if (sender != NONE)
        find_partner(&fold->signer.partners, sender)->bytes[1] += known_size(bytes);
    fold->tree.nodes.items[top_frame(fold)->sink].bytes[1] += known_size(bytes);
    sign_bytes(&fold->signer, bytes);
}

/* Window and peer come first. Devices use these records too, and their copies are no messages. */
static void count_one_sided(Fold *fold, Event *row, uint64_t put, uint64_t got)
{
    uint32_t comm = defined(fold->tables, IDS_WINDOW, row->field[0]);
    add_to_column(fold, COLUMN_PUT, put);
    add_to_column(fold, COLUMN_GET, got);
    if (fold->tables->comms.items[comm].kind == COMM_FOREIGN)
        return;
    bool received = row->kind == EVENT_RMA_GET;
    uint32_t partner = world_rank(fold->tables, comm, fold->rank_number, row->field[1], &fold->comm_sides);
    sign_message(&fold->signer, (Message){(uint8_t)row->kind, received, top_frame(fold)->flags & REGION_POLLING,
                                          partner, comm, 0, known_size(received ? got : put)});
    row->partner = (int32_t)partner;
}

static void count_one_sided_collective(Fold *fold, const uint64_t *field)
{
    uint32_t comm = defined(fold->tables, IDS_WINDOW, field[2]);
    fold_parameter(fold, EVENT_RMA_COLLECTIVE_END, 0, field[1]);
    add_to_column(fold, COLUMN_PUT, field[4]);
    add_to_column(fold, COLUMN_GET, field[5]);
    if (fold->tables->comms.items[comm].kind != COMM_FOREIGN)
        sign_collective(&fold->signer, (unsigned)field[0], comm, (uint32_t)field[3], field[4], field[5]);
}

/* The direction is known when an operation begins, and the size when it completes. */
static void count_io(Fold *fold, const Event *row)
{
    uint64_t handle = row->field[0];
    uint32_t paradigm_columns = defined(fold->tables, IDS_IO_HANDLE, handle);
    if (row->kind == EVENT_IO_BEGIN) {
        if (fold->io_modes.count == MAX_PENDING_IO)
            fail(FAILURE_LIMIT, "more than the limit of %d I/O operations are pending", MAX_PENDING_IO);
        map_set(&fold->io_modes, handle, row->field[4], (uint32_t)row->field[1]);
        return;
    }
    uint64_t operation = row->field[row->kind == EVENT_IO_COMPLETE ? 2 : 1];
    uint32_t mode = map_get(&fold->io_modes, handle, operation);
    map_remove(&fold->io_modes, handle, operation);
    if (row->kind == EVENT_IO_COMPLETE && mode <= IO_WRITE) {
        add_to_column(fold, COLUMN_IO_READ + mode, row->field[1]);
        add_to_column(fold, paradigm_columns + mode, row->field[1]);
    }
}

/* The reduced trace renumbers the peers of such a window, be it MPI's or SHMEM's. A device's has none. */
static bool window_has_ranks(const Tables *tables, const Event *row)
{
    const char *layout = event_layout(row->kind), *window = strchr(layout, 'W');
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
    case EVENT_SEND: case EVENT_ISEND: case EVENT_RECV: case EVENT_IRECV:
        row->partner = (int32_t)count_message(fold, top_frame(fold), row->kind, field);
        break;
    case EVENT_COLLECTIVE_END: case EVENT_COLLECTIVE_COMPLETE:
        count_collective(fold, top_frame(fold), field);
        break;
    case EVENT_PROBE:
        count_probe(fold, row);
        break;
    case EVENT_MRECV: case EVENT_IMRECV:
        count_matched_receive(fold, row);
        break;
    case EVENT_IMRECV_REQUEST:
        map_set(&fold->probed, field[1], PROBED_REQUEST, take_probed_sender(fold, field[0], PROBED_MESSAGE));
        break;
    case EVENT_RMA_PUT:
        count_one_sided(fold, row, field[2], 0);
        break;
    case EVENT_RMA_GET:
        count_one_sided(fold, row, 0, field[2]);
        break;
    case EVENT_RMA_ATOMIC:
        fold_parameter(fold, row->kind, 0, field[2]);
        count_one_sided(fold, row, field[3], field[4]);
        break;
    case EVENT_RMA_COLLECTIVE_END:
        count_one_sided_collective(fold, field);
        break;
    case EVENT_RMA_GROUP_SYNC:
        fold_parameter(fold, EVENT_RMA_COLLECTIVE_END, 0, field[0]);
        break;
    case EVENT_RMA_GROUP_SYNC + 1 ... EVENT_RMA_SYNC: /* locks too name a peer, which needs their window */
        defined(fold->tables, IDS_WINDOW, field[0]);
        if (row->kind == EVENT_RMA_SYNC)
            fold_parameter(fold, row->kind, 0, field[2]);
        break;
    case EVENT_IO_BEGIN: case EVENT_IO_COMPLETE: case EVENT_IO_CANCELLED:
        count_io(fold, row);
        break;
    }
    if (is_scripted(fold, row))
        script_record(&fold->script, row->kind, event_layout(row->kind), field, fold->now);
}
