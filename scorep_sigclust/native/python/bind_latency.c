/* Offers the timed chase through memory, and the probe, to Python. */
#include "python/binding.h"

#include "latency/chase.h"
#include "latency/probe.h"

static PyObject *core_chase(PyObject *module, PyObject *arguments)
{
    Py_buffer links;
    unsigned long long start, loads;
    if (!PyArg_ParseTuple(arguments, "y*KK", &links, &start, &loads))
        return NULL;
    uint64_t end = chase_links(links.buf, (size_t)links.len / sizeof(uint64_t), start, loads);
    PyBuffer_Release(&links);
    return PyLong_FromUnsignedLongLong(end);
}

static PyObject *core_probe_buffer_size(PyObject *module, PyObject *unused)
{
    return PyLong_FromSize_t(probe_buffer_size());
}

OBJECT(Probe, Probe)

static PyObject *Probe_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    Probe probe;
    if (!probe_open(&probe, probe_buffer_size()))
        return PyErr_SetFromErrno(PyExc_OSError);
    ProbeObject *self = (ProbeObject *)type->tp_alloc(type, 0);
    if (self)
        self->core = probe;
    else
        probe_close(&probe);
    return (PyObject *)self;
}

static PyObject *Probe_sample(ProbeObject *self, PyObject *unused)
{
    unsigned long long nanoseconds;
    Py_BEGIN_ALLOW_THREADS /* it may wait for another CPU, and needs no guard */
    nanoseconds = probe_sample(&self->core);
    Py_END_ALLOW_THREADS
    return Py_BuildValue("Ki", nanoseconds, nanoseconds ? PROBE_LOADS : 0);
}

static PyObject *Probe_pause(ProbeObject *self, PyObject *unused)
{
    return PyFloat_FromDouble(probe_pause(&self->core) / 1000.0);
}

TYPE(Probe, probe_close, METHOD(Probe, sample), METHOD(Probe, pause), )

static PyTypeObject *types[] = {&ProbeType, NULL};
static PyMethodDef functions[] = {METHOD(core, chase), METHOD(core, probe_buffer_size), {0}};
static const SharedMember members[] = {
    {0},
};

const Binding LATENCY_BINDING = {types, functions, members};
