/* Offers the replay to Python. */
#include "python/binding.h"

#include "replay/replay.h"

OBJECT(OperationWriter, OperationWriter)
OBJECT(Replay, Replay)

/* OperationWriter */

static PyObject *OperationWriter_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    int descriptor;
    const char *styles;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "iy#", &descriptor, &styles, &size))
        return NULL;
    OperationWriterObject *self = (OperationWriterObject *)type->tp_alloc(type, 0);
    if (self) {
        self->core.descriptor = descriptor;
        GUARDED(COPY_ROWS(self->core.styles, styles, size), Py_DECREF(self));
    }
    return (PyObject *)self;
}

static PyObject *OperationWriter_add(OperationWriterObject *self, PyObject *arguments)
{
    Py_buffer calls, records;
    unsigned long long spent;
    if (!PyArg_ParseTuple(arguments, "y*y*K", &calls, &records, &spent))
        return NULL;
    bool failed = FAILED(&guard);
    if (!failed)
        operations_add(&self->core, calls.buf, (size_t)calls.len / sizeof(CallRow), records.buf,
                       (size_t)records.len / sizeof(RecordRow), spent);
    PyBuffer_Release(&calls);
    PyBuffer_Release(&records);
    return failed ? raise_failure() : Py_NewRef(Py_None);
}

static PyObject *OperationWriter_end_location(OperationWriterObject *self, PyObject *unused)
{
    PyObject *ended = Py_BuildValue("y#N", &self->core.stream, (Py_ssize_t)sizeof(StreamRow), BYTES_OF(self->core.groups));
    operations_begin_location(&self->core);
    return ended;
}

static PyObject *OperationWriter_flush(OperationWriterObject *self, PyObject *unused)
{
    GUARDED(operations_flush(&self->core), );
    Py_RETURN_NONE;
}

TYPE(OperationWriter, operations_free,
     METHOD(OperationWriter, add), METHOD(OperationWriter, end_location), METHOD(OperationWriter, flush), )

/* Replay */

static void fill_replay(Replay *replay, const char *const rows[3], const Py_ssize_t sizes[3])
{
    COPY_ROWS(replay->paths, rows[1], sizes[1]);
    COPY_ROWS(replay->members, rows[2], sizes[2]);
    replay_init(replay, (const LocationRow *)rows[0], (size_t)sizes[0] / sizeof(LocationRow));
}

static PyObject *Replay_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    const char *rows[3];
    Py_ssize_t sizes[3];
    unsigned ranks, nodes, last;
    int strict;
    if (!PyArg_ParseTuple(arguments, "y#y#y#IIIp", rows, sizes, rows + 1, sizes + 1, rows + 2, sizes + 2, &ranks, &nodes,
                          &last, &strict))
        return NULL;
    ReplayObject *self = (ReplayObject *)type->tp_alloc(type, 0);
    if (self) {
        self->core = (Replay){.rank_count = ranks, .node_count = nodes, .critical = last, .strict = strict};
        GUARDED(fill_replay(&self->core, rows, sizes), Py_DECREF(self));
    }
    return (PyObject *)self;
}

static PyObject *Replay_add_files(ReplayObject *self, PyObject *arguments)
{
    const char *operations, *spent;
    unsigned long long operation_count, spent_count;
    if (!PyArg_ParseTuple(arguments, "yKyK", &operations, &operation_count, &spent, &spent_count))
        return NULL;
    GUARDED(replay_add_files(&self->core, operations, operation_count, spent, spent_count), );
    Py_RETURN_NONE;
}

static PyObject *Replay_forward(ReplayObject *self, PyObject *arguments)
{
    const char *groups, *waits, *log;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "y#yy", &groups, &size, &waits, &log))
        return NULL;
    Replay *replay = &self->core;
    GUARDED(replay_start(replay, (const GroupRow *)groups, (size_t)size / sizeof(GroupRow), waits, log), );
    for (bool more = true; more;) {
        GUARDED(more = replay_forward(replay), );
        if (PyErr_CheckSignals())
            return NULL;
    }
    PyObject *counts = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)(replay->locations.count * sizeof(uint32_t)));
    for (size_t i = 0; counts && i < replay->locations.count; i++)
        ((uint32_t *)PyBytes_AS_STRING(counts))[i] = replay->locations.items[i].waits;
    return Py_BuildValue("y#N", &replay->totals, (Py_ssize_t)sizeof replay->totals, counts);
}

static PyObject *Replay_backward(ReplayObject *self, PyObject *arguments)
{
    Replay *replay = &self->core;
    unsigned most_costs;
    if (!PyArg_ParseTuple(arguments, "I", &most_costs))
        return NULL;
    static bool more;
    do {
        GUARDED(more = replay_backward(replay, most_costs), );
        if (PyErr_CheckSignals())
            return NULL;
    } while (more && replay->cost_cells.count < most_costs);
    PyObject *costs = BYTES_OF(replay->cost_cells);
    replay->cost_cells.count = 0;
    map_clear(&replay->cost_cell_index);
    return Py_BuildValue("NN", costs, more ? Py_NewRef(Py_None) : BYTES_OF(replay->wait_cells));
}

TYPE(Replay, replay_free,
     METHOD(Replay, add_files), METHOD(Replay, forward), METHOD(Replay, backward), )

static PyTypeObject *types[] = {&OperationWriterType, &ReplayType, NULL};
static PyMethodDef functions[] = {{0}};
static const SharedMember members[] = {
    MEMBER(Operation, enter), MEMBER(Operation, leave), MEMBER(Operation, aside), MEMBER(Operation, spent),
    MEMBER(Operation, path), MEMBER(Operation, peer), MEMBER(Operation, comm), MEMBER(Operation, tag),
    MEMBER(Operation, slot), MEMBER(Operation, lag), MEMBER(Operation, kind), MEMBER(Operation, flags),
    MEMBER(Operation, style), MEMBER(Operation, pattern),
    MEMBER(StreamRow, operations), MEMBER(StreamRow, spent), MEMBER(StreamRow, most_waits),
    MEMBER(StreamRow, mpi_operations), MEMBER(StreamRow, aside), MEMBER(StreamRow, init_enter),
    MEMBER(StreamRow, init_leave), MEMBER(StreamRow, init_spent), MEMBER(StreamRow, init_path),
    MEMBER(StreamRow, final_enter), MEMBER(StreamRow, final_spent),
    MEMBER(LocationRow, stream), MEMBER(LocationRow, first_operation), MEMBER(LocationRow, first_spent),
    MEMBER(LocationRow, first_wait), MEMBER(LocationRow, first_time), MEMBER(LocationRow, window_start),
    MEMBER(LocationRow, window_end), MEMBER(LocationRow, offset), MEMBER(LocationRow, drift),
    MEMBER(LocationRow, init_cut), MEMBER(LocationRow, rank), MEMBER(LocationRow, file),
    MEMBER(LocationRow, first_path), MEMBER(LocationRow, path_count),
    MEMBER(PathRow, node), MEMBER(PathRow, variant), MEMBER(PathRow, inside), MEMBER(PathRow, polls),
    MEMBER(GroupRow, comm), MEMBER(GroupRow, team_rank), MEMBER(GroupRow, first_member), MEMBER(GroupRow, size),
    MEMBER(WaitRow, start), MEMBER(WaitRow, end), MEMBER(WaitRow, ticks), MEMBER(WaitRow, path),
    MEMBER(WaitRow, spent), MEMBER(WaitRow, cause_rank), MEMBER(WaitRow, kind), MEMBER(WaitRow, inside),
    MEMBER(WaitCell, location), MEMBER(WaitCell, node), MEMBER(WaitCell, kind), MEMBER(WaitCell, whole),
    MEMBER(WaitCell, inside),
    MEMBER(CostCell, location), MEMBER(CostCell, node), MEMBER(CostCell, direct), MEMBER(CostCell, of_threads),
    MEMBER(CostCell, indirect), MEMBER(CostCell, critical), MEMBER(CostCell, critical_inside),
    MEMBER(ReplayTotals, operations), MEMBER(ReplayTotals, unmatched), MEMBER(ReplayTotals, lone_sends),
    MEMBER(ReplayTotals, violations), MEMBER(ReplayTotals, worst_violation), MEMBER(ReplayTotals, meetings),
    MEMBER(ReplayTotals, violated_meetings), MEMBER(ReplayTotals, pauses), MEMBER(ReplayTotals, ideal),
    {0},
};

const Binding REPLAY_BINDING = {types, functions, members};
