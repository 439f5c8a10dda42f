/* Offers the pace of threads to Python. Buffers are released at once: the arguments keep their memory, and no
 * Python code runs until we return. */
#include "python/binding.h"

#include "iterations/cutting.h"

OBJECT(Pace, Pace)

static PyObject *Pace_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    return type->tp_alloc(type, 0);
}

static PyObject *Pace_learn(PaceObject *self, PyObject *arguments)
{
    Py_buffer parents;
    if (!PyArg_ParseTuple(arguments, "y*", &parents))
        return NULL;
    PyBuffer_Release(&parents);
    GUARDED(pace_learn(&self->core, ITEMS_OF(parents, uint32_t)), );
    Py_RETURN_NONE;
}

static PyObject *Pace_begin(PaceObject *self, PyObject *arguments)
{
    unsigned long long rank, location;
    if (!PyArg_ParseTuple(arguments, "KK", &rank, &location))
        return NULL;
    GUARDED(pace_begin(&self->core, rank, location), );
    Py_RETURN_NONE;
}

static PyObject *Pace_add(PaceObject *self, PyObject *arguments)
{
    Py_buffer calls, spent;
    bool added;
    if (!PyArg_ParseTuple(arguments, "y*y*", &calls, &spent))
        return NULL;
    PyBuffer_Release(&calls);
    PyBuffer_Release(&spent);
    GUARDED(added = pace_add(&self->core, ITEMS_OF(calls, CallRow), ITEMS_OF(spent, SpentRow)), );
    if (!added)
        Py_RETURN_NONE;
    return PyLong_FromSize_t(self->core.rows.count);
}

static PyObject *Pace_take(PaceObject *self, PyObject *unused)
{
    PyObject *rows = BYTES_OF(self->core.rows);
    self->core.taken += self->core.rows.count;
    self->core.rows.count = 0;
    return rows;
}

static PyObject *Pace_end(PaceObject *self, PyObject *unused)
{
    GUARDED(pace_end(&self->core), );
    return BYTES_OF(self->core.threads);
}

TYPE(Pace, pace_free,
     METHOD(Pace, learn), METHOD(Pace, begin), METHOD(Pace, add), METHOD(Pace, take), METHOD(Pace, end), )

/* A converter for "O&", from a tuple of rows, threads and uses. */
static int parse_logs(PyObject *tuple, void *logs)
{
    Py_buffer rows, threads, uses;
    if (!PyArg_Parse(tuple, "(y*y*w*)", &rows, &threads, &uses))
        return 0;
    *(PaceLogs *)logs = (PaceLogs){ITEMS_OF(rows, SpentRow), ITEMS_OF(threads, PaceThread), ITEMS_OF(uses, PaceUse)};
    PyBuffer_Release(&rows);
    PyBuffer_Release(&threads);
    PyBuffer_Release(&uses);
    return 1;
}

static PyObject *core_pace_cut(PyObject *module, PyObject *arguments)
{
    PaceLogs logs;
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
    PaceLoop loop = {count, stride, is_named, bins, (size_t)ticks.len / sizeof(uint64_t) / threads / bins};
    GUARDED(pace_cut(logs, loop, looping.buf, edges.buf, ticks.buf), );
    Py_RETURN_NONE;
}

static PyObject *core_pace_over_time(PyObject *module, PyObject *arguments)
{
    PaceLogs logs;
    Py_buffer groups, ticks;
    unsigned long long start, width, bins;
    if (!PyArg_ParseTuple(arguments, "O&y*KKKw*", parse_logs, &logs, &groups, &start, &width, &bins, &ticks))
        return NULL;
    PyBuffer_Release(&groups);
    PyBuffer_Release(&ticks);
    if (!width || !bins || (size_t)groups.len != logs.thread_count * sizeof(int64_t))
        return PyErr_Format(PyExc_ValueError, "there must be bins with a width, and a group for each thread");
    PaceGrid grid = {start, width, bins, (size_t)ticks.len / sizeof(uint64_t) / PACE_BANDS / bins};
    GUARDED(pace_over_time(logs, groups.buf, grid, ticks.buf), );
    Py_RETURN_NONE;
}

static PyObject *core_pace_spread(PyObject *module, PyObject *arguments)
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
    pace_spread(ITEMS_OF(spans, PaceSpan), (size_t)owners, bins, edges.buf, ticks.buf);
    Py_RETURN_NONE;
}

static PyTypeObject *types[] = {&PaceType, NULL};
static PyMethodDef functions[] = {METHOD(core, pace_cut), METHOD(core, pace_over_time), METHOD(core, pace_spread), {0}};
static const SharedMember members[] = {
    MEMBER(PaceThread, rank), MEMBER(PaceThread, location), MEMBER(PaceThread, origin),
    MEMBER(PaceThread, start), MEMBER(PaceThread, middle), MEMBER(PaceThread, end),
    MEMBER(PaceUse, share), MEMBER(PaceUse, own_lead), MEMBER(PaceUse, caller_lead), MEMBER(PaceUse, caller),
    MEMBER(PaceUse, skipped), MEMBER(PaceUse, column), MEMBER(PaceUse, band), MEMBER(PaceUse, band_outside),
    MEMBER(PaceUse, edge), MEMBER(PaceUse, is_marker), MEMBER(PaceUse, is_call), MEMBER(PaceUse, around),
    MEMBER(PaceUse, closes), MEMBER(PaceUse, pauses), MEMBER(PaceUse, in_loop),
    MEMBER(PaceSpan, start), MEMBER(PaceSpan, end), MEMBER(PaceSpan, ticks), MEMBER(PaceSpan, owner),
    {0},
};

const Binding ITERATIONS_BINDING = {types, functions, members};
