/* Offers the stored messages, their expansion and their slices to Python. */
#include "python/binding.h"

#include "messages/expand.h"
#include "messages/slices.h"

OBJECT(ScriptReader, ScriptReader)
OBJECT(Expander, Expander)
OBJECT(Slicer, Slicer)

/* ScriptReader */

static PyObject *ScriptReader_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    unsigned rank;
    if (!PyArg_ParseTuple(arguments, "I", &rank))
        return NULL;
    ScriptReaderObject *self = (ScriptReaderObject *)type->tp_alloc(type, 0);
    if (self)
        script_reader_begin(&self->core, rank);
    return (PyObject *)self;
}

/* Fills rows with items, and returns how many. Sets `*used` to the bytes that they took. */
static size_t read_items(ScriptReader *reader, const Py_buffer *data, bool whole, Event *rows, size_t room,
                         size_t *used)
{
    const uint8_t *start = data->buf;
    Cursor cursor = {start, start + data->len, false};
    size_t count = 0;
    while (count < room && script_next(reader, &cursor, whole, &rows[count]))
        count++;
    *used = (size_t)(cursor.at - start);
    return count;
}

static PyObject *ScriptReader_read(ScriptReaderObject *self, PyObject *arguments)
{
    Py_buffer data, rows;
    int whole;
    if (!PyArg_ParseTuple(arguments, "y*pw*", &data, &whole, &rows))
        return NULL;
    if (FAILED(&guard)) {
        PyBuffer_Release(&data);
        PyBuffer_Release(&rows);
        return raise_failure();
    }
    size_t used;
    size_t count = read_items(&self->core, &data, whole, ITEMS_OF(rows, Event), &used);
    PyBuffer_Release(&data);
    PyBuffer_Release(&rows);
    return Py_BuildValue("nn", (Py_ssize_t)count, (Py_ssize_t)used);
}

static PyObject *ScriptReader_paths(ScriptReaderObject *self, PyObject *arguments)
{
    Py_ssize_t first;
    Py_ssize_t count = (Py_ssize_t)self->core.paths.count;
    if (!PyArg_ParseTuple(arguments, "n", &first))
        return NULL;
    if (first < 0 || first >= count)
        return PyBytes_FromString("");
    const ScriptPath *paths = self->core.paths.items + first;
    return PyBytes_FromStringAndSize((const char *)paths, (count - first) * (Py_ssize_t)sizeof *paths);
}

TYPE(ScriptReader, script_reader_free,
     METHOD(ScriptReader, read), METHOD(ScriptReader, paths), )

/* Expander */

static void fill_map(Map *map, Blob entries)
{
    for (size_t i = 0; i < count_packed_entries(entries); i++) {
        PackedEntry entry = packed_entry(entries, i);
        map_set(map, entry.first, entry.second, entry.value);
    }
}

static PyObject *Expander_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    TablesObject *tables;
    Grid grid;
    unsigned rank, model_rank;
    Blob translations, strict;
    int trusts_nesting;
    if (!PyArg_ParseTuple(arguments, "O!(KKK)IIy#y#p", &TablesType, &tables, &grid.first, &grid.last, &grid.step, &rank,
                          &model_rank, &translations.data, &translations.size, &strict.data, &strict.size,
                          &trusts_nesting))
        return NULL;
    ExpanderObject *self = (ExpanderObject *)type->tp_alloc(type, 0);
    if (self) {
        self->owner = Py_NewRef(tables);
        GUARDED(expander_init(&self->core, &tables->core, grid, rank, model_rank, trusts_nesting), Py_DECREF(self));
        GUARDED(fill_map(&self->core.translations, translations), Py_DECREF(self));
        GUARDED(fill_map(&self->core.strict_metrics, strict), Py_DECREF(self));
    }
    return (PyObject *)self;
}

/* Converts a Span of formats/messages/scripts.py, for the format "O&". */
static int to_span(PyObject *object, FileSpan *span)
{
    unsigned rank;
    return PyArg_Parse(object, "(iKKI)", &span->file, &span->offset, &span->size, &rank);
}

/* Converts a job, as _core.pyi describes it, for the format "O&". */
static int to_job(PyObject *object, ExpandJob *job)
{
    ReaderObject *reader = NULL;
    unsigned kind = 0;
    int in_step = false;
    *job = (ExpandJob){0};
    int parsed = PyArg_ParseTuple(object, "IO&O&O&O&p|O!O&", &kind, to_span, &job->script, to_span, &job->times.stamps,
                                  to_span, &job->times.borrowed, to_span, &job->times.points, &in_step, &ReaderType,
                                  &reader, to_span, &job->model);
    job->in_step = in_step;
    job->kind = kind;
    job->events = reader ? &reader->core : NULL;
    return parsed;
}

static PyObject *Expander_borrow(ExpanderObject *self, PyObject *arguments)
{
    ExpandJob job;
    if (!PyArg_ParseTuple(arguments, "O&", to_job, &job))
        return NULL;
    GUARDED(borrow_times(&self->core, &job), );
    return Py_BuildValue("KN", job.times.borrowed.size, PyBool_FromLong(!self->core.counts.irregular));
}

static PyObject *Expander_find_points(ExpanderObject *self, PyObject *arguments)
{
    ExpandJob job;
    if (!PyArg_ParseTuple(arguments, "O&", to_job, &job))
        return NULL;
    GUARDED(find_points(&self->core, &job), );
    return PyLong_FromUnsignedLongLong(job.times.points.size);
}

static PyObject *Expander_expand(ExpanderObject *self, PyObject *arguments)
{
    ExpandJob job;
    int output;
    unsigned long long chunk_size;
    if (!PyArg_ParseTuple(arguments, "O&iK", to_job, &job, &output, &chunk_size))
        return NULL;
    GUARDED(expand_location(&self->core, &job, output, chunk_size), );
    const ExpandCounts *counts = &self->core.counts;
    return Py_BuildValue("KKKK", counts->events, counts->inserted, counts->skipped, counts->unknown);
}

TYPE(Expander, expander_free,
     METHOD(Expander, borrow), METHOD(Expander, find_points), METHOD(Expander, expand), )

/* Slicer */

static PyObject *Slicer_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    TablesObject *tables;
    unsigned rank;
    int trusts_nesting;
    unsigned long long start, end;
    if (!PyArg_ParseTuple(arguments, "O!IpKK", &TablesType, &tables, &rank, &trusts_nesting, &start, &end))
        return NULL;
    SlicerObject *self = (SlicerObject *)type->tp_alloc(type, 0);
    if (self) {
        self->owner = Py_NewRef(tables);
        GUARDED(slicer_init(&self->core, &tables->core, rank, trusts_nesting, start, end), Py_DECREF(self));
    }
    return (PyObject *)self;
}

static PyObject *Slicer_begin_location(SlicerObject *self, PyObject *arguments)
{
    unsigned kind;
    int points;
    if (!PyArg_ParseTuple(arguments, "Ii", &kind, &points))
        return NULL;
    GUARDED(slicer_begin_location(&self->core, kind, points), );
    Py_RETURN_NONE;
}

/* Runs one of the slicer's two passes over some rows, and returns the steps that it gave. */
static PyObject *pass_rows(SlicerObject *self, PyObject *arguments, void (*pass)(Slicer *, const Event *, size_t))
{
    Py_buffer rows;
    if (!self->core.fold.stack.count)
        return PyErr_Format(PyExc_RuntimeError, "no location has begun");
    if (!PyArg_ParseTuple(arguments, "y*", &rows))
        return NULL;
    self->core.steps.count = 0;
    GUARDED(pass(&self->core, rows.buf, (size_t)rows.len / sizeof(Event)), PyBuffer_Release(&rows));
    PyBuffer_Release(&rows);
    return BYTES_OF(self->core.steps);
}

static PyObject *Slicer_match(SlicerObject *self, PyObject *arguments)
{
    return pass_rows(self, arguments, match_rows);
}

static PyObject *Slicer_slice(SlicerObject *self, PyObject *arguments)
{
    return pass_rows(self, arguments, slice_rows);
}

TYPE(Slicer, slicer_free,
     METHOD(Slicer, begin_location), METHOD(Slicer, match), METHOD(Slicer, slice), )

static PyObject *core_settle(PyObject *module, PyObject *arguments)
{
    Py_buffer points;
    if (!PyArg_ParseTuple(arguments, "w*", &points))
        return NULL;
    static Settler settler;
    settler = (Settler){0};
    GUARDED(settle(&settler, points.buf, (size_t)points.len / sizeof(Point)),
            (settler_free(&settler), PyBuffer_Release(&points)));
    settler_free(&settler);
    PyBuffer_Release(&points);
    Py_RETURN_NONE;
}

static PyObject *core_outline(PyObject *module, PyObject *arguments)
{
    FileSpan script;
    if (!PyArg_ParseTuple(arguments, "O&", to_span, &script))
        return NULL;
    static ScriptOutline outline; /* its small buffer stays */
    GUARDED(outline_script(&outline, script), );
    return Py_BuildValue("Ky#", (unsigned long long)outline.items, &outline.shape, (Py_ssize_t)sizeof outline.shape);
}

static PyObject *core_compare_stamps(PyObject *module, PyObject *arguments)
{
    FileSpan exact, stored;
    unsigned long long step;
    if (!PyArg_ParseTuple(arguments, "O&O&K", to_span, &exact, to_span, &stored, &step))
        return NULL;
    if (!step)
        return PyErr_Format(PyExc_ValueError, "a step is at least one tick");
    static StampComparison comparison;
    uint64_t item = 0;
    StampVerdict verdict;
    comparison = (StampComparison){0};
    GUARDED(verdict = compare_stamps(&comparison, exact, stored, step, &item), stamp_comparison_free(&comparison));
    stamp_comparison_free(&comparison);
    return Py_BuildValue("iK", verdict, (unsigned long long)item);
}

static PyTypeObject *types[] = {&ScriptReaderType, &ExpanderType, &SlicerType, NULL};
static PyMethodDef functions[] = {METHOD(core, settle), METHOD(core, outline), METHOD(core, compare_stamps), {0}};
static const SharedMember members[] = {
    MEMBER(Point, time), MEMBER(Point, item), MEMBER(Point, meeting), MEMBER(Point, order), MEMBER(Point, kept),
    MEMBER(Point, certain), MEMBER(Point, first), MEMBER(Point, unused),
    MEMBER(SliceStep, time), MEMBER(SliceStep, row), MEMBER(SliceStep, bytes), MEMBER(SliceStep, kind),
    MEMBER(SliceStep, region), MEMBER(SliceStep, partner), MEMBER(SliceStep, tag),
    {0},
};

const Binding MESSAGES_BINDING = {types, functions, members};
