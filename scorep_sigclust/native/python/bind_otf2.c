/* Offers the reading and writing of OTF2 files to Python. */
#include "python/binding.h"

#include "otf2/definitions.h"
#include "otf2/rewrite.h"

OBJECT(Renumbering, Renumbering)
OBJECT(Writer, Writer)

/* Tables */

typedef struct {
    Blob regions, comms, members, contexts, metrics, slots, ids;
} TableRows;

static void fill_tables(Tables *tables, const TableRows *rows)
{
    COPY_ROWS(tables->regions, rows->regions.data, rows->regions.size);
    COPY_ROWS(tables->comms, rows->comms.data, rows->comms.size);
    COPY_ROWS(tables->members, rows->members.data, rows->members.size);
    COPY_ROWS(tables->contexts, rows->contexts.data, rows->contexts.size);
    COPY_ROWS(tables->metrics, rows->metrics.data, rows->metrics.size);
    COPY_ROWS(tables->slots, rows->slots.data, rows->slots.size);
    for (size_t i = 0; i < count_packed_entries(rows->ids); i++) {
        PackedEntry entry = packed_entry(rows->ids, i); /* its keys are IDS_... and a global id */
        id_table_set(&tables->ids[entry.first % IDS_COUNT], entry.second, entry.value);
    }
    tables_check(tables);
}

static PyObject *Tables_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    TableRows rows;
    unsigned ranks, columns;
    int strict;
    if (!PyArg_ParseTuple(arguments, "y#y#y#y#y#y#y#IIp", &rows.regions.data, &rows.regions.size, &rows.comms.data,
                          &rows.comms.size, &rows.members.data, &rows.members.size, &rows.contexts.data,
                          &rows.contexts.size, &rows.metrics.data, &rows.metrics.size, &rows.slots.data,
                          &rows.slots.size, &rows.ids.data, &rows.ids.size,
                          &ranks, &columns, &strict))
        return NULL;
    TablesObject *self = (TablesObject *)type->tp_alloc(type, 0);
    if (self) {
        self->core = (Tables){.rank_count = ranks, .column_count = columns, .strict_peers = strict};
        GUARDED(fill_tables(&self->core, &rows), Py_DECREF(self));
    }
    return (PyObject *)self;
}

TYPE(Tables, tables_free, )

/* Reader */

static PyObject *Reader_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    ReaderObject *self = (ReaderObject *)type->tp_alloc(type, 0);
    if (self)
        local_reset(&self->core.local);
    return (PyObject *)self;
}

static PyObject *Reader_load_definitions(ReaderObject *self, PyObject *arguments)
{
    const char *path;
    unsigned long long chunk_size;
    if (!PyArg_ParseTuple(arguments, "yK", &path, &chunk_size))
        return NULL;
    GUARDED(reader_load_definitions(&self->core, *path ? path : NULL, chunk_size), local_reset(&self->core.local));
    Py_RETURN_NONE;
}

static PyObject *Reader_open(ReaderObject *self, PyObject *arguments)
{
    const char *path;
    unsigned long long chunk_size;
    unsigned long long limit = UINT64_MAX;
    if (!PyArg_ParseTuple(arguments, "yK|K", &path, &chunk_size, &limit))
        return NULL;
    Py_CLEAR(self->owner);
    GUARDED(reader_open(&self->core, path, chunk_size, limit), );
    Py_RETURN_NONE;
}

/* Rows that came before a failure are delivered. The failure waits in `owner` for the next call. */
static PyObject *Reader_read(ReaderObject *self, PyObject *arguments)
{
    Py_buffer rows;
    static size_t count;
    if (self->owner) {
        PyErr_SetObject((PyObject *)Py_TYPE(self->owner), self->owner);
        Py_CLEAR(self->owner);
        return NULL;
    }
    if (!PyArg_ParseTuple(arguments, "w*", &rows))
        return NULL;
    count = 0;
    if (FAILED(&guard)) {
        PyBuffer_Release(&rows);
        if (!count || guard.kind != FAILURE_DAMAGE)
            return raise_failure();
        self->owner = PyObject_CallFunction(DamageError, "s", guard.message);
        return self->owner ? PyLong_FromSize_t(count) : NULL;
    }
    while (count < (size_t)rows.len / sizeof(Event) && reader_next(&self->core, (Event *)rows.buf + count))
        count++;
    PyBuffer_Release(&rows);
    return PyLong_FromSize_t(count);
}

static PyObject *Reader_position(ReaderObject *self, PyObject *unused)
{
    return PyLong_FromUnsignedLongLong(self->core.file.offset);
}

static PyObject *Reader_skip_to_last(ReaderObject *self, PyObject *arguments)
{
    unsigned long long chunks;
    if (!PyArg_ParseTuple(arguments, "K", &chunks))
        return NULL;
    GUARDED(reader_skip_to_last(&self->core, chunks), );
    Py_RETURN_NONE;
}

TYPE(Reader, reader_free,
     METHOD(Reader, load_definitions), METHOD(Reader, open), METHOD(Reader, read), METHOD(Reader, position),
     METHOD(Reader, skip_to_last), )

/* Renumbering and Writer */

static PyObject *Renumbering_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    TablesObject *tables;
    const char *kept;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "O!y#", &TablesType, &tables, &kept, &size))
        return NULL;
    if (size != tables->core.rank_count)
        return PyErr_Format(PyExc_ValueError, "one byte per rank is needed");
    RenumberingObject *self = (RenumberingObject *)type->tp_alloc(type, 0);
    if (self) {
        self->owner = Py_NewRef(tables);
        self->core.tables = &tables->core;
        GUARDED(self->core.kept = allocate_zeroed((size_t)size, 1), Py_DECREF(self));
        memcpy(self->core.kept, kept, (size_t)size);
    }
    return (PyObject *)self;
}

TYPE(Renumbering, renumbering_free, )

static PyObject *Writer_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    unsigned long long chunk_size;
    int big_endian = false;
    if (!PyArg_ParseTuple(arguments, "K|p", &chunk_size, &big_endian))
        return NULL;
    WriterObject *self = (WriterObject *)type->tp_alloc(type, 0);
    if (self) {
        self->core.big_endian = big_endian;
        GUARDED(writer_init(&self->core, chunk_size), Py_DECREF(self));
    }
    return (PyObject *)self;
}

static void write_rows(Writer *writer, const Event *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        writer_put_row(writer, &rows[i]);
}

static PyObject *Writer_add_rows(WriterObject *self, PyObject *arguments)
{
    Py_buffer rows;
    if (!PyArg_ParseTuple(arguments, "y*", &rows))
        return NULL;
    GUARDED(write_rows(&self->core, ITEMS_OF(rows, Event)), PyBuffer_Release(&rows));
    PyBuffer_Release(&rows);
    Py_RETURN_NONE;
}

static PyObject *Writer_copy_chunk(WriterObject *self, PyObject *arguments)
{
    ReaderObject *reader;
    RenumberingObject *renumbering = NULL;
    unsigned rank = 0;
    if (!PyArg_ParseTuple(arguments, "O!|O!I", &ReaderType, &reader, &RenumberingType, &renumbering, &rank))
        return NULL;
    if (renumbering)
        renumbering_set_rank(&renumbering->core, rank);
    if (FAILED(&guard))
        return raise_failure();
    bool has_more = rewrite_chunk(&reader->core, &self->core, renumbering ? &renumbering->core : NULL);
    return PyBool_FromLong(has_more);
}

static PyObject *Writer_finish(WriterObject *self, PyObject *unused)
{
    GUARDED(writer_finish(&self->core), );
    return PyLong_FromUnsignedLongLong(self->core.events);
}

static PyObject *Writer_take(WriterObject *self, PyObject *unused)
{
    return take_all(&self->core.finished);
}

TYPE(Writer, writer_free,
     METHOD(Writer, add_rows), METHOD(Writer, copy_chunk), METHOD(Writer, finish), METHOD(Writer, take), )

static PyObject *core_read_definitions(PyObject *module, PyObject *arguments)
{
    const char *path, *layouts[RECORD_TYPES];
    unsigned long long chunk_size;
    PyObject *table;
    if (!PyArg_ParseTuple(arguments, "yKO!", &path, &chunk_size, &PyTuple_Type, &table))
        return NULL;
    for (Py_ssize_t type = 0; type < RECORD_TYPES; type++) {
        layouts[type] = type < PyTuple_GET_SIZE(table) ? PyUnicode_AsUTF8(PyTuple_GET_ITEM(table, type)) : "";
        if (!layouts[type])
            return NULL;
    }
    static Definitions read;
    read = (Definitions){0};
    GUARDED(definitions_read(&read, path, chunk_size, layouts), definitions_free(&read));
    PyObject *result = Py_BuildValue("NNNN", BYTES_OF(read.types), BYTES_OF(read.ends), BYTES_OF(read.values),
                                     BYTES_OF(read.strings));
    definitions_free(&read);
    return result;
}

static PyObject *core_event_layout(PyObject *module, PyObject *arguments)
{
    unsigned kind;
    if (!PyArg_ParseTuple(arguments, "I", &kind))
        return NULL;
    return Py_BuildValue("z", event_layout(kind));
}

static PyTypeObject *types[] = {&TablesType, &ReaderType, &RenumberingType, &WriterType, NULL};
static PyMethodDef functions[] = {METHOD(core, read_definitions), METHOD(core, event_layout), {0}};
static const SharedMember members[] = {
    MEMBER(Event, time), MEMBER(Event, field), MEMBER(Event, kind), MEMBER(Event, path), MEMBER(Event, partner),
    MEMBER(RegionRow, hash), MEMBER(RegionRow, id), MEMBER(RegionRow, flags),
    MEMBER(CommRow, kind), MEMBER(CommRow, first), MEMBER(CommRow, size),
    MEMBER(SlotRow, column), MEMBER(SlotRow, rule), MEMBER(SlotRow, type), MEMBER(SlotRow, occupancy_weight),
    MEMBER(SlotRow, request_weight),
    {0},
};

const Binding OTF2_BINDING = {types, functions, members};
