/* Offers the recorder and the replay to Python. */
#include "python/binding.h"

#include "replay/log_reader.h"
#include "replay/recorder.h"
#include "replay/replay.h"

OBJECT(Recorder, Recorder)
OBJECT(Replay, Replay)

/* Recorder */

static PyObject *Recorder_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    int descriptor;
    const char *styles;
    Py_ssize_t size;
    unsigned chunk_words, most_samples;
    unsigned long long null_ticks;
    if (!PyArg_ParseTuple(arguments, "iy#IIK", &descriptor, &styles, &size, &chunk_words, &most_samples, &null_ticks))
        return NULL;
    RecorderObject *self = (RecorderObject *)type->tp_alloc(type, 0);
    if (self) {
        self->core = (Recorder){.file.descriptor = descriptor, .chunk_words = chunk_words, .most_samples = most_samples,
                                .null_ticks = null_ticks, .rank = NONE};
        GUARDED(COPY_ROWS(self->core.styles, styles, size), Py_DECREF(self));
    }
    return (PyObject *)self;
}

static PyObject *Recorder_begin_location(RecorderObject *self, PyObject *arguments)
{
    unsigned rank, location;
    int is_master, is_device;
    if (!PyArg_ParseTuple(arguments, "IIpp", &rank, &location, &is_master, &is_device))
        return NULL;
    GUARDED(recorder_begin_location(&self->core, rank, location, is_master, is_device), );
    Py_RETURN_NONE;
}

static PyObject *Recorder_add(RecorderObject *self, PyObject *arguments)
{
    Py_buffer calls, records, spent;
    if (!PyArg_ParseTuple(arguments, "y*y*y*", &calls, &records, &spent))
        return NULL;
    PyBuffer_Release(&calls); /* the arguments keep the memory, and no Python code runs until we return */
    PyBuffer_Release(&records);
    PyBuffer_Release(&spent);
    if (FAILED(&guard))
        return raise_failure();
    recorder_add(&self->core, ITEMS_OF(calls, CallRow), ITEMS_OF(records, RecordRow), ITEMS_OF(spent, SpentRow));
    Py_RETURN_NONE;
}

static PyObject *Recorder_end_location(RecorderObject *self, PyObject *unused)
{
    GUARDED(recorder_end_location(&self->core), );
    Py_RETURN_NONE;
}

static PyObject *Recorder_finish(RecorderObject *self, PyObject *unused)
{
    Recorder *recorder = &self->core;
    GUARDED(tape_file_flush(&recorder->file), );
    return Py_BuildValue("NNNN", BYTES_OF(recorder->streams), BYTES_OF(recorder->memberships),
                         BYTES_OF(recorder->balances), BYTES_OF(recorder->samples));
}

TYPE(Recorder, recorder_free,
     METHOD(Recorder, begin_location), METHOD(Recorder, add), METHOD(Recorder, end_location),
     METHOD(Recorder, finish), )

/* Replay */

enum { PLAN, LOCATIONS, PATHS, NODES, GAPS, BLOCKS, GROUPS, MEMBERS, PLACES, CHANGES, TABLE_COUNT };

#define BYTES_IN(tuple, index) PyBytes_AS_STRING(PyTuple_GET_ITEM(tuple, index))
#define SIZE_IN(tuple, index) PyBytes_GET_SIZE(PyTuple_GET_ITEM(tuple, index))
#define COPY_TABLE(array, index) COPY_ROWS(array, BYTES_IN(tables, index), SIZE_IN(tables, index))

static bool holds_only_bytes(PyObject *tuple)
{
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(tuple); i++)
        if (!PyBytes_Check(PyTuple_GET_ITEM(tuple, i)))
            return false;
    return true;
}

/* Copies the tables into the replay and starts it. The last two files are the block's own and its log. */
static void start_replay(Replay *replay, PyObject *tables, PyObject *files)
{
    memcpy(&replay->plan, BYTES_IN(tables, PLAN), sizeof replay->plan);
    COPY_TABLE(replay->paths, PATHS);
    COPY_TABLE(replay->nodes, NODES);
    COPY_TABLE(replay->gaps, GAPS);
    COPY_TABLE(replay->blocks, BLOCKS);
    COPY_TABLE(replay->members, MEMBERS);
    COPY_TABLE(replay->places, PLACES);
    COPY_TABLE(replay->changes, CHANGES);
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(files); i++)
        replay->log_number = scratch_add(&replay->scratch, BYTES_IN(files, i));
    replay->own_number = replay->log_number - 1;
    replay_start(replay, (const LocationRow *)BYTES_IN(tables, LOCATIONS),
                 SIZE_IN(tables, LOCATIONS) / sizeof(LocationRow), (const GroupRow *)BYTES_IN(tables, GROUPS),
                 SIZE_IN(tables, GROUPS) / sizeof(GroupRow));
    replay_measure_steps(replay);
}

static PyObject *Replay_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    PyObject *tables, *files;
    int own_descriptor, log_descriptor;
    if (!PyArg_ParseTuple(arguments, "O!O!ii", &PyTuple_Type, &tables, &PyTuple_Type, &files, &own_descriptor,
                          &log_descriptor))
        return NULL;
    if (PyTuple_GET_SIZE(tables) != TABLE_COUNT || !holds_only_bytes(tables) || !holds_only_bytes(files)
        || SIZE_IN(tables, PLAN) != sizeof(PlanRow))
        return PyErr_Format(PyExc_ValueError, "a replay needs its tables and the paths of its files, as bytes");
    ReplayObject *self = (ReplayObject *)type->tp_alloc(type, 0);
    if (self) {
        self->core.own_file.descriptor = own_descriptor;
        self->core.log_file.descriptor = log_descriptor;
        GUARDED(start_replay(&self->core, tables, files), Py_DECREF(self));
    }
    return (PyObject *)self;
}

static PyObject *Replay_step_ticks(ReplayObject *self, PyObject *unused)
{
    return BYTES_OF(self->core.step_ticks);
}

static PyObject *Replay_set_step_means(ReplayObject *self, PyObject *arguments)
{
    const char *means;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "y#", &means, &size))
        return NULL;
    GUARDED(COPY_ROWS(self->core.step_means, means, size), );
    Py_RETURN_NONE;
}

/* Returns a dict with the letters for each block that has any, and empties the outboxes. */
static PyObject *take_mail(Replay *replay)
{
    PyObject *mail = PyDict_New();
    for (size_t block = 0; mail && block < replay->outboxes.count; block++) {
        if (!replay->outboxes.items[block].count)
            continue;
        PyObject *number = PyLong_FromSize_t(block);
        PyObject *letters = take_all(&replay->outboxes.items[block]);
        if (!number || !letters || PyDict_SetItem(mail, number, letters))
            Py_CLEAR(mail);
        Py_XDECREF(number);
        Py_XDECREF(letters);
    }
    return mail;
}

static bool deliver_and_turn(Replay *replay, PyObject *mail, const Status *agreed)
{
    if (replay->step_means.count != replay->step_ticks.count)
        damage("a replay lacks the mean times of its steps");
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(mail); i++)
        replay_deliver(replay, (const uint8_t *)BYTES_IN(mail, i), (size_t)SIZE_IN(mail, i));
    return replay_turn(replay, agreed);
}

static PyObject *Replay_turn(ReplayObject *self, PyObject *arguments)
{
    PyObject *mail;
    Status agreed;
    Status *own = &self->core.status;
    if (!PyArg_ParseTuple(arguments, "O!(LLLL)", &PyTuple_Type, &mail, &agreed.is_quiet, &agreed.edge, &agreed.earliest,
                          &agreed.width))
        return NULL;
    if (!holds_only_bytes(mail))
        return PyErr_Format(PyExc_TypeError, "mail must be bytes");
    static bool goes_on;
    GUARDED(goes_on = deliver_and_turn(&self->core, mail, &agreed), );
    if (!goes_on)
        Py_RETURN_NONE;
    return Py_BuildValue("N(LLLL)", take_mail(&self->core), own->is_quiet, own->edge, own->earliest, own->width);
}

static PyObject *Replay_write_costs(ReplayObject *self, PyObject *arguments)
{
    static TapeFile file;
    file = (TapeFile){0};
    if (!PyArg_ParseTuple(arguments, "i", &file.descriptor))
        return NULL;
    GUARDED(replay_write_costs(&self->core, &file), free(file.buffer.items));
    free(file.buffer.items);
    Py_RETURN_NONE;
}

static PyObject *Replay_results(ReplayObject *self, PyObject *unused)
{
    const Replay *replay = &self->core;
    return Py_BuildValue("y#y#NN", &replay->totals, (Py_ssize_t)sizeof replay->totals, replay->longest,
                         (Py_ssize_t)(replay->plan.lanes * sizeof(double)), BYTES_OF(replay->wait_cells),
                         BYTES_OF(replay->logs));
}

TYPE(Replay, replay_free,
     METHOD(Replay, step_ticks), METHOD(Replay, set_step_means), METHOD(Replay, turn), METHOD(Replay, write_costs),
     METHOD(Replay, results), )

/* Reading the logs */

static PyObject *core_read_waits(PyObject *module, PyObject *arguments)
{
    const char *path, *requests;
    Py_ssize_t size;
    static LogReader reader;
    reader = (LogReader){0};
    if (!PyArg_ParseTuple(arguments, "yy#Id", &path, &requests, &size, &reader.log_rows, &reader.tick))
        return NULL;
    GUARDED(read_logs(&reader, path, (const LogRequest *)requests, (size_t)size / sizeof(LogRequest)),
            log_reader_free(&reader));
    size_t bytes = reader.rows.count * sizeof(WaitRow);
    PyObject *rows = PyByteArray_FromStringAndSize((const char *)reader.rows.items, (Py_ssize_t)bytes);
    log_reader_free(&reader);
    return rows;
}

enum { TEXTS_PER_KIND = 6 };

#define KIND_TEXTS(name, ...) {#name, __VA_ARGS__},

static PyObject *core_wait_kinds(PyObject *module, PyObject *unused)
{
    static const char *const KINDS[][TEXTS_PER_KIND] = {WAIT_KINDS(KIND_TEXTS)};
    PyObject *kinds = PyList_New(0);
    for (size_t i = 0; kinds && i < WAIT_KIND_COUNT; i++) {
        const char *const *texts = KINDS[i];
        PyObject *kind = Py_BuildValue("ssssss", texts[0], texts[1], texts[2], texts[3], texts[4], texts[5]);
        if (!kind || PyList_Append(kinds, kind))
            Py_CLEAR(kinds);
        Py_XDECREF(kind);
    }
    return kinds;
}

static PyTypeObject *types[] = {&RecorderType, &ReplayType, NULL};
static PyMethodDef functions[] = {METHOD(core, read_waits), METHOD(core, wait_kinds), {0}};
static const SharedMember members[] = {
    MEMBER(StyleRow, style), MEMBER(StyleRow, kind),
    MEMBER(StreamRow, spent), MEMBER(StreamRow, calls), MEMBER(StreamRow, routes), MEMBER(StreamRow, amendments),
    MEMBER(StreamRow, route_count), MEMBER(StreamRow, operations), MEMBER(StreamRow, mpi_operations),
    MEMBER(StreamRow, first_time), MEMBER(StreamRow, last_time), MEMBER(StreamRow, init_enter),
    MEMBER(StreamRow, init_leave), MEMBER(StreamRow, final_enter), MEMBER(StreamRow, first_lost_receive),
    MEMBER(StreamRow, lost_requests), MEMBER(StreamRow, pauses),
    MEMBER(MembershipRow, location), MEMBER(MembershipRow, space), MEMBER(MembershipRow, id),
    MEMBER(MembershipRow, pauses), MEMBER(MembershipRow, count),
    MEMBER(BalanceRow, rank), MEMBER(BalanceRow, bucket), MEMBER(BalanceRow, excess),
    MEMBER(SampleRow, id), MEMBER(SampleRow, enter), MEMBER(SampleRow, leave), MEMBER(SampleRow, location),
    MEMBER(SampleRow, role), MEMBER(SampleRow, comm), MEMBER(SampleRow, bucket),
    MEMBER(PlanRow, tolerance), MEMBER(PlanRow, free_lanes), MEMBER(PlanRow, lockless_lanes),
    MEMBER(PlanRow, critical_end), MEMBER(PlanRow, critical_location), MEMBER(PlanRow, block),
    MEMBER(PlanRow, lanes), MEMBER(PlanRow, log_rows),
    MEMBER(LocationRow, stream), MEMBER(LocationRow, window_start), MEMBER(LocationRow, window_end),
    MEMBER(LocationRow, in_step), MEMBER(LocationRow, origin), MEMBER(LocationRow, offset),
    MEMBER(LocationRow, drift), MEMBER(LocationRow, changes), MEMBER(LocationRow, rank), MEMBER(LocationRow, file),
    MEMBER(LocationRow, first_path), MEMBER(LocationRow, path_count), MEMBER(LocationRow, is_master),
    MEMBER(LocationRow, unused),
    MEMBER(NodeRow, changes), MEMBER(NodeRow, marks), MEMBER(NodeRow, variant), MEMBER(NodeRow, style),
    MEMBER(NodeRow, inside), MEMBER(NodeRow, transfers), MEMBER(NodeRow, unused),
    MEMBER(GapsRow, lost_since), MEMBER(GapsRow, doubtful), MEMBER(GapsRow, is_silent),
    MEMBER(BlockRow, first_rank), MEMBER(BlockRow, first_location),
    MEMBER(GroupRow, meetings), MEMBER(GroupRow, space), MEMBER(GroupRow, id), MEMBER(GroupRow, pauses),
    MEMBER(GroupRow, team_rank), MEMBER(GroupRow, first_member), MEMBER(GroupRow, size), MEMBER(GroupRow, flags),
    MEMBER(GroupRow, unused),
    MEMBER(ChangeRow, lanes), MEMBER(ChangeRow, from), MEMBER(ChangeRow, until), MEMBER(ChangeRow, factor),
    MEMBER(ChangeRow, last_factor), MEMBER(ChangeRow, stride), MEMBER(ChangeRow, steps),
    MEMBER(ChangeRow, first_step), MEMBER(ChangeRow, unused),
    MEMBER(WaitCell, location), MEMBER(WaitCell, node), MEMBER(WaitCell, kind), MEMBER(WaitCell, whole),
    MEMBER(WaitCell, inside),
    MEMBER(CostCell, location), MEMBER(CostCell, node), MEMBER(CostCell, direct), MEMBER(CostCell, of_threads),
    MEMBER(CostCell, indirect), MEMBER(CostCell, critical), MEMBER(CostCell, critical_inside),
    MEMBER(ReplayTotals, operations), MEMBER(ReplayTotals, unmatched), MEMBER(ReplayTotals, violations),
    MEMBER(ReplayTotals, turns), MEMBER(ReplayTotals, mail_bytes), MEMBER(ReplayTotals, reads),
    MEMBER(ReplayTotals, bytes_read),
    MEMBER(LogRow, place), MEMBER(LogRow, waits), MEMBER(LogRow, costs),
    MEMBER(LogRequest, place), MEMBER(LogRequest, first), MEMBER(LogRequest, count), MEMBER(LogRequest, location),
    MEMBER(LogRequest, shift),
    MEMBER(WaitRow, start), MEMBER(WaitRow, end), MEMBER(WaitRow, seconds), MEMBER(WaitRow, inside),
    MEMBER(WaitRow, node), MEMBER(WaitRow, cause), MEMBER(WaitRow, kind),
    {0},
};

const Binding REPLAY_BINDING = {types, functions, members};
