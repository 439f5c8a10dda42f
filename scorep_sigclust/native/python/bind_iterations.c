/* Offers the time logs of threads to Python. Buffers are released at once: the arguments keep their memory, and no
 * Python code runs until we return. */
#include "python/binding.h"

#include "iterations/cutting.h"

OBJECT(TimeLog, TimeLog)

static PyObject *TimeLog_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    return type->tp_alloc(type, 0);
}

static PyObject *TimeLog_learn(TimeLogObject *self, PyObject *arguments)
{
    Py_buffer parents;
    if (!PyArg_ParseTuple(arguments, "y*", &parents))
        return NULL;
    PyBuffer_Release(&parents);
    GUARDED(time_log_learn(&self->core, ITEMS_OF(parents, uint32_t)), );
    Py_RETURN_NONE;
}

static PyObject *TimeLog_begin(TimeLogObject *self, PyObject *arguments)
{
    unsigned long long rank, location;
    if (!PyArg_ParseTuple(arguments, "KK", &rank, &location))
        return NULL;
    GUARDED(time_log_begin(&self->core, rank, location), );
    Py_RETURN_NONE;
}

static PyObject *TimeLog_add(TimeLogObject *self, PyObject *arguments)
{
    Py_buffer calls, spent;
    bool added;
    if (!PyArg_ParseTuple(arguments, "y*y*", &calls, &spent))
        return NULL;
    PyBuffer_Release(&calls);
    PyBuffer_Release(&spent);
    GUARDED(added = time_log_add(&self->core, ITEMS_OF(calls, CallRow), ITEMS_OF(spent, SpentRow)), );
    if (!added)
        Py_RETURN_NONE;
    return PyLong_FromSize_t(self->core.rows.count);
}

static PyObject *TimeLog_take(TimeLogObject *self, PyObject *unused)
{
    PyObject *rows = BYTES_OF(self->core.rows);
    self->core.taken += self->core.rows.count;
    self->core.rows.count = 0;
    return rows;
}

static PyObject *TimeLog_end(TimeLogObject *self, PyObject *unused)
{
    GUARDED(time_log_end(&self->core), );
    return BYTES_OF(self->core.threads);
}

TYPE(TimeLog, time_log_free,
     METHOD(TimeLog, learn), METHOD(TimeLog, begin), METHOD(TimeLog, add), METHOD(TimeLog, take), METHOD(TimeLog, end), )

/* A converter for "O&", from a tuple of rows, threads and uses. */
static int parse_logs(PyObject *tuple, void *logs)
{
    Py_buffer rows, threads, uses;
    if (!PyArg_Parse(tuple, "(y*y*w*)", &rows, &threads, &uses))
        return 0;
    *(ThreadLogs *)logs = (ThreadLogs){
        ITEMS_OF(rows, SpentRow), ITEMS_OF(threads, LoggedThread), ITEMS_OF(uses, PathUse),
    };
    PyBuffer_Release(&rows);
    PyBuffer_Release(&threads);
    PyBuffer_Release(&uses);
    return 1;
}

static PyObject *core_cut_iterations(PyObject *module, PyObject *arguments)
{
    ThreadLogs logs;
    Py_buffer looping, edges, ticks;
    unsigned long long count, stride;
    int is_named;
    if (!PyArg_ParseTuple(arguments, "O&KKpw*w*w*", parse_logs, &logs, &count, &stride, &is_named, &looping, &edges,
                          &ticks))
        return NULL;
    PyBuffer_Release(&looping);
    PyBuffer_Release(&edges);
    PyBuffer_Release(&ticks);
    size_t threads = logs.thread_count, bins = stride ? (count + stride - 1) / stride : 0;
    if (!bins || !threads || (size_t)looping.len != threads ||
        (size_t)edges.len / sizeof(uint64_t) / threads != bins + 1)
        return PyErr_Format(PyExc_ValueError, "each thread needs a bin, and one more edge than bins");
    LoopShape loop = {count, stride, is_named, bins, (size_t)ticks.len / sizeof(uint64_t) / threads / bins};
    GUARDED(cut_iterations(logs, loop, looping.buf, edges.buf, ticks.buf), );
    Py_RETURN_NONE;
}

static PyObject *core_sum_over_time(PyObject *module, PyObject *arguments)
{
    ThreadLogs logs;
    Py_buffer groups, ticks;
    unsigned long long start, width, bins;
    if (!PyArg_ParseTuple(arguments, "O&y*KKKw*", parse_logs, &logs, &groups, &start, &width, &bins, &ticks))
        return NULL;
    PyBuffer_Release(&groups);
    PyBuffer_Release(&ticks);
    if (!width || !bins || (size_t)groups.len != logs.thread_count * sizeof(int64_t))
        return PyErr_Format(PyExc_ValueError, "there must be bins with a width, and a group for each thread");
    TimeGrid grid = {start, width, bins, (size_t)ticks.len / sizeof(uint64_t) / BAND_COUNT / bins};
    GUARDED(sum_over_time(logs, groups.buf, grid, ticks.buf), );
    Py_RETURN_NONE;
}

static PyObject *core_spread_waits(PyObject *module, PyObject *arguments)
{
    Py_buffer spans, edges, ticks;
    Py_ssize_t owners;
    if (!PyArg_ParseTuple(arguments, "y*ny*w*", &spans, &owners, &edges, &ticks))
        return NULL;
    PyBuffer_Release(&spans);
    PyBuffer_Release(&edges);
    PyBuffer_Release(&ticks);
    size_t bins = owners > 0 ? (size_t)(ticks.len / owners) / sizeof(int64_t) : 0;
    if (!bins || (size_t)edges.len != (size_t)owners * (bins + 1) * sizeof(int64_t))
        return PyErr_Format(PyExc_ValueError, "each owner needs a bin, and one more edge than bins");
    spread_waits(ITEMS_OF(spans, WaitSpan), (size_t)owners, bins, edges.buf, ticks.buf);
    Py_RETURN_NONE;
}

static PyTypeObject *types[] = {&TimeLogType, NULL};
static PyMethodDef functions[] = {
    METHOD(core, cut_iterations), METHOD(core, sum_over_time), METHOD(core, spread_waits), {0},
};
static const SharedMember members[] = {
    MEMBER(LoggedThread, rank), MEMBER(LoggedThread, location), MEMBER(LoggedThread, origin),
    MEMBER(LoggedThread, start), MEMBER(LoggedThread, middle), MEMBER(LoggedThread, end),
    MEMBER(PathUse, share), MEMBER(PathUse, own_lead), MEMBER(PathUse, caller_lead), MEMBER(PathUse, caller),
    MEMBER(PathUse, skipped), MEMBER(PathUse, column), MEMBER(PathUse, band), MEMBER(PathUse, band_outside),
    MEMBER(PathUse, edge), MEMBER(PathUse, is_marker), MEMBER(PathUse, is_call), MEMBER(PathUse, around),
    MEMBER(PathUse, closes), MEMBER(PathUse, pauses), MEMBER(PathUse, in_loop),
    MEMBER(WaitSpan, start), MEMBER(WaitSpan, end), MEMBER(WaitSpan, ticks), MEMBER(WaitSpan, owner),
    {0},
};

const Binding ITERATIONS_BINDING = {types, functions, members};
