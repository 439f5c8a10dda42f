/* Offers the timed chase through memory to Python. */
#include "python/binding.h"

#include "latency/chase.h"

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

static PyTypeObject *types[] = {NULL};
static PyMethodDef functions[] = {METHOD(core, chase), {0}};
static const SharedMember members[] = {
    {0},
};

const Binding LATENCY_BINDING = {types, functions, members};
