/* What the files that know Python share. Each binds one folder of the core, and _core.pyi describes what it offers.
 *
 * A binding only converts arguments and results. Arrays cross as bytes, whose rows Python reads with numpy.
 *
 * To offer a structure of the core as a class:
 * 1. Declare its object with OBJECT.
 * 2. Write Name_new and a function Name_method for each method. Wrap each call of the core in GUARDED.
 * 3. Define the type with TYPE, and list it in the file's Binding.
 *
 * A failure returns through longjmp, after which a local variable that has changed has no defined value. That is why
 * some bindings keep their state in `static` variables. */
#ifndef SIGCLUST_BINDING_H
#define SIGCLUST_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "otf2/decode.h"
#include "otf2/tables.h"

extern PyObject *DamageError, *LimitError;
extern Guard guard; /* the GIL is never released, so one will do */

/* Turns the failure in `guard` into a Python exception, and returns NULL. */
PyObject *raise_failure(void);

/* Runs a statement. If the core fails in it, runs `cleanup` and returns with an exception. */
#define GUARDED(statement, cleanup) \
    do {                            \
        if (FAILED(&guard)) {       \
            cleanup;                \
            return raise_failure(); \
        }                           \
        statement;                  \
    } while (0)

/* Copies the first items of an array, or all of them, into a bytes object. */
#define BYTES_OF_FIRST(array, count) \
    PyBytes_FromStringAndSize((const char *)(array).items, (Py_ssize_t)((count) * sizeof *(array).items))
#define BYTES_OF(array) BYTES_OF_FIRST(array, (array).count)

/* Returns the bytes as a Python object, and empties the array. */
static inline PyObject *take_all(Bytes *bytes)
{
    PyObject *taken = BYTES_OF(*bytes);
    bytes->count = 0;
    return taken;
}

/* Fills an array from `size` bytes. */
#define COPY_ROWS(array, source, size)                          \
    do {                                                        \
        (array).count = (size_t)(size) / sizeof *(array).items; \
        RESERVE(array, (array).count + 1);                      \
        memcpy((array).items, source, (array).count * sizeof *(array).items); \
    } while (0)

/* Gives two arguments for a Py_buffer: its rows, and their number. */
#define ITEMS_OF(buffer, Row) (Row *)(buffer).buf, (size_t)(buffer).len / sizeof(Row)

/* A bytes argument, as the format "y#" gives it. */
typedef struct {
    const char *data;
    Py_ssize_t size;
} Blob;

/* An entry of a map as Python passes it. */
typedef struct {
    uint32_t first, second, value;
} PackedEntry;

static inline size_t count_packed_entries(Blob entries)
{
    return (size_t)entries.size / sizeof(PackedEntry);
}

static inline PackedEntry packed_entry(Blob entries, size_t index)
{
    PackedEntry entry;
    memcpy(&entry, entries.data + index * sizeof entry, sizeof entry);
    return entry;
}

/* An object is a core structure and, if that points into another object, a reference to its owner. */
#define OBJECT(Name, Core) \
    typedef struct {       \
        PyObject_HEAD      \
        Core core;         \
        PyObject *owner;   \
    } Name##Object;        \
    extern PyTypeObject Name##Type;

#define METHOD(Name, method) {#method, (PyCFunction)Name##_##method, METH_VARARGS, NULL}

/* Defines an object's type from the function that frees its core structure, and from its methods. */
#define TYPE(Name, release, ...)                                                        \
    static void Name##_dealloc(Name##Object *self)                                      \
    {                                                                                   \
        release(&self->core);                                                           \
        Py_XDECREF(self->owner);                                                        \
        PyObject_Free(self);                                                            \
    }                                                                                   \
    PyTypeObject Name##Type = {                                                         \
        PyVarObject_HEAD_INIT(NULL, 0).tp_name = "scorep_sigclust.native._core." #Name, \
        .tp_basicsize = sizeof(Name##Object),                                           \
        .tp_new = Name##_new,                                                           \
        .tp_dealloc = (destructor)Name##_dealloc,                                       \
        .tp_methods = (PyMethodDef[]){__VA_ARGS__{0}},                                  \
    };

/* The objects that several files take as arguments. */
OBJECT(Tables, Tables)
OBJECT(Reader, Reader)

/* A member of a structure that Python reads or writes as a row of an array. native/rows.py checks them all. */
typedef struct {
    const char *structure;
    size_t structure_size, offset, size;
} SharedMember;

#define MEMBER(Row, member) {#Row, sizeof(Row), offsetof(Row, member), sizeof(((Row *)0)->member)}

/* What one file adds to the module. Each list ends with an entry of zeros. */
typedef struct {
    PyTypeObject **types;
    PyMethodDef *functions;
    const SharedMember *members;
} Binding;

extern const Binding OTF2_BINDING, FOLD_BINDING, MESSAGES_BINDING, REPLAY_BINDING, ITERATIONS_BINDING, LATENCY_BINDING;

#endif
