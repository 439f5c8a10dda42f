/* Offers the pace of threads to Python. */
#include "python/binding.h"

#include "iterations/pace.h"

OBJECT(Pace, Pace)

static PyObject *Pace_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    return type->tp_alloc(type, 0);
}

static PyObject *Pace_add(PaceObject *self, PyObject *arguments)
{
    Py_buffer calls, spent;
    if (!PyArg_ParseTuple(arguments, "y*y*", &calls, &spent))
        return NULL;
    PyBuffer_Release(&calls); /* the arguments keep the memory, and no Python code runs until we return */
    PyBuffer_Release(&spent);
    self->core.log.count = 0;
    GUARDED(pace_add(&self->core, ITEMS_OF(calls, CallRow), ITEMS_OF(spent, SpentRow)), );
    return BYTES_OF(self->core.log);
}

static PyObject *Pace_end(PaceObject *self, PyObject *unused)
{
    unsigned long long origin = self->core.origin;
    self->core.log.count = 0;
    GUARDED(pace_end(&self->core), );
    return Py_BuildValue("NNK", BYTES_OF(self->core.log), BYTES_OF(self->core.counts), origin);
}

TYPE(Pace, pace_free,
     METHOD(Pace, add), METHOD(Pace, end), )

static PyObject *core_pace_split(PyObject *module, PyObject *arguments)
{
    Py_buffer rows, uses, edges, ticks;
    unsigned long long origin, every;
    unsigned marker;
    int ends;
    bool fits;
    if (!PyArg_ParseTuple(arguments, "y*Kw*IpKw*w*", &rows, &origin, &uses, &marker, &ends, &every, &edges, &ticks))
        return NULL;
    PyBuffer_Release(&rows);
    PyBuffer_Release(&uses);
    PyBuffer_Release(&edges);
    PyBuffer_Release(&ticks);
    if ((size_t)edges.len < 2 * sizeof(uint64_t))
        return PyErr_Format(PyExc_ValueError, "there must be a bin");
    size_t bins = (size_t)edges.len / sizeof(uint64_t) - 1;
    PaceCut cut = {marker, ends, every, bins, (size_t)ticks.len / sizeof(uint64_t) / bins};
    PaceLog log = {ITEMS_OF(rows, SpentRow), origin};
    GUARDED(fits = pace_split(log, ITEMS_OF(uses, PaceUse), cut, edges.buf, ticks.buf), );
    return PyBool_FromLong(fits);
}

static PyObject *core_pace_over_time(PyObject *module, PyObject *arguments)
{
    Py_buffer rows, uses, ticks;
    unsigned long long origin, start, width, bands;
    if (!PyArg_ParseTuple(arguments, "y*Ky*KKKw*", &rows, &origin, &uses, &start, &width, &bands, &ticks))
        return NULL;
    PyBuffer_Release(&rows);
    PyBuffer_Release(&uses);
    PyBuffer_Release(&ticks);
    if (!width || !bands)
        return PyErr_Format(PyExc_ValueError, "a bin needs a width and a band");
    PaceLog log = {ITEMS_OF(rows, SpentRow), origin};
    size_t bins = (size_t)ticks.len / sizeof(uint64_t) / bands;
    GUARDED(pace_over_time(log, ITEMS_OF(uses, PaceUse), start, width, bins, bands, ticks.buf), );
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
static PyMethodDef functions[] = {METHOD(core, pace_split), METHOD(core, pace_over_time), METHOD(core, pace_spread), {0}};
static const SharedMember members[] = {
    MEMBER(PaceUse, column), MEMBER(PaceUse, band), MEMBER(PaceUse, around), MEMBER(PaceUse, in_loop),
    MEMBER(PaceSpan, start), MEMBER(PaceSpan, end), MEMBER(PaceSpan, ticks), MEMBER(PaceSpan, owner),
    {0},
};

const Binding ITERATIONS_BINDING = {types, functions, members};
