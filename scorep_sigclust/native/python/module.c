/* Puts the module `_core` together from the bindings of the core's folders. */
#include "python/binding.h"

PyObject *DamageError, *LimitError;
Guard guard;

static const Binding *const BINDINGS[] = {
    &OTF2_BINDING, &FOLD_BINDING, &MESSAGES_BINDING, &REPLAY_BINDING, &ITERATIONS_BINDING, &LATENCY_BINDING, NULL,
};

PyObject *raise_failure(void)
{
    errno = guard.error_number;
    if (guard.kind == FAILURE_SYSTEM)
        return PyErr_SetFromErrno(PyExc_OSError);
    if (guard.kind == FAILURE_MEMORY)
        return PyErr_NoMemory();
    PyErr_SetString(guard.kind == FAILURE_LIMIT ? LimitError : DamageError, guard.message);
    return NULL;
}

static PyObject *core_shared_members(PyObject *module, PyObject *unused)
{
    PyObject *list = PyList_New(0);
    for (const Binding *const *binding = BINDINGS; *binding; binding++) {
        for (const SharedMember *member = (*binding)->members; list && member->structure; member++) {
            PyObject *entry = Py_BuildValue("snnn", member->structure, (Py_ssize_t)member->structure_size,
                                            (Py_ssize_t)member->offset, (Py_ssize_t)member->size);
            if (!entry || PyList_Append(list, entry))
                Py_CLEAR(list);
            Py_XDECREF(entry);
        }
    }
    return list;
}

static PyModuleDef core_module = {
    PyModuleDef_HEAD_INIT,
    .m_name = "scorep_sigclust.native._core",
    .m_size = -1,
    .m_methods = (PyMethodDef[]){METHOD(core, shared_members), {0}},
};

static bool add_binding(PyObject *module, const Binding *binding)
{
    for (PyTypeObject **type = binding->types; *type; type++)
        if (PyModule_AddType(module, *type))
            return false;
    return !PyModule_AddFunctions(module, binding->functions);
}

/* Adds the exceptions and all bindings. Returns false, with an exception set, if that fails. */
static bool fill_module(PyObject *module)
{
    if (PyModule_AddObjectRef(module, "DamageError", DamageError))
        return false;
    if (PyModule_AddObjectRef(module, "LimitError", LimitError))
        return false;
    for (const Binding *const *binding = BINDINGS; *binding; binding++)
        if (!add_binding(module, *binding))
            return false;
    return true;
}

PyMODINIT_FUNC PyInit__core(void)
{
    PyObject *module = PyModule_Create(&core_module);
    DamageError = PyErr_NewException("scorep_sigclust.native._core.DamageError", NULL, NULL);
    LimitError = PyErr_NewException("scorep_sigclust.native._core.LimitError", NULL, NULL);
    if (module && !fill_module(module))
        Py_CLEAR(module);
    return module;
}
