/* Offers the folding of events into call paths and values to Python. */
#include "python/binding.h"

#include "fold/innermost.h"

OBJECT(Fold, Fold)
OBJECT(Innermost, Innermost)

/* Fold */

static PyObject *Fold_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    TablesObject *tables;
    unsigned long long time_step;
    if (!PyArg_ParseTuple(arguments, "O!K", &TablesType, &tables, &time_step))
        return NULL;
    FoldObject *self = (FoldObject *)type->tp_alloc(type, 0);
    if (self) {
        self->owner = Py_NewRef(tables);
        GUARDED(fold_init(&self->core, &tables->core, time_step), Py_DECREF(self));
    }
    return (PyObject *)self;
}

/* Tells whether a location has begun, and sets an exception if none has. */
static bool in_location(const FoldObject *self)
{
    if (!self->core.stack.count)
        PyErr_SetString(PyExc_RuntimeError, "no location has begun");
    return self->core.stack.count;
}

static PyObject *Fold_feed(FoldObject *self, PyObject *arguments)
{
    const unsigned char *kinds;
    Py_ssize_t count;
    int with_calls;
    if (!PyArg_ParseTuple(arguments, "y#p", &kinds, &count, &with_calls))
        return NULL;
    bool wanted[RECORD_KINDS] = {false};
    for (Py_ssize_t i = 0; i < count; i++)
        wanted[kinds[i]] = true;
    fold_feed(&self->core, wanted, with_calls);
    Py_RETURN_NONE;
}

static PyObject *Fold_focus(FoldObject *self, PyObject *arguments)
{
    unsigned long long start, end;
    if (!PyArg_ParseTuple(arguments, "KK", &start, &end))
        return NULL;
    self->core.window.focus_start = start;
    self->core.window.focus_end = end;
    Py_RETURN_NONE;
}

static PyObject *Fold_take_rows(FoldObject *self, PyObject *unused)
{
    PyObject *taken = BYTES_OF(self->core.feed.rows);
    self->core.feed.rows.count = 0;
    return taken;
}

static PyObject *Fold_take_calls(FoldObject *self, PyObject *unused)
{
    Feed *feed = &self->core.feed;
    FeedExtent whole = feed_whole_calls(feed);
    PyObject *taken =
        Py_BuildValue("NNN", BYTES_OF_FIRST(feed->calls, whole.calls), BYTES_OF_FIRST(feed->records, whole.records),
                      BYTES_OF_FIRST(feed->spent, whole.spent));
    feed_drop_calls(feed, whole);
    return taken;
}

static PyObject *Fold_begin_rank(FoldObject *self, PyObject *arguments)
{
    unsigned rank;
    int trusts_nesting = false;
    if (!PyArg_ParseTuple(arguments, "I|p", &rank, &trusts_nesting))
        return NULL;
    GUARDED(fold_begin_rank(&self->core, rank, trusts_nesting), );
    Py_RETURN_NONE;
}

static PyObject *Fold_begin_location(FoldObject *self, PyObject *arguments)
{
    unsigned kind;
    if (!PyArg_ParseTuple(arguments, "I", &kind))
        return NULL;
    GUARDED(fold_begin_location(&self->core, kind), );
    Py_RETURN_NONE;
}

static PyObject *Fold_add_chunk(FoldObject *self, PyObject *arguments)
{
    ReaderObject *reader;
    if (!PyArg_ParseTuple(arguments, "O!", &ReaderType, &reader) || !in_location(self))
        return NULL;
    if (FAILED(&guard))
        return raise_failure();
    bool has_more = fold_chunk(&self->core, &reader->core);
    return PyBool_FromLong(has_more);
}

static void fold_rows(Fold *fold, Event *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        fold_event(fold, &rows[i]);
}

static PyObject *Fold_add_rows(FoldObject *self, PyObject *arguments)
{
    Py_buffer rows;
    if (!in_location(self) || !PyArg_ParseTuple(arguments, "w*", &rows))
        return NULL;
    GUARDED(fold_rows(&self->core, ITEMS_OF(rows, Event)), PyBuffer_Release(&rows));
    PyBuffer_Release(&rows);
    Py_RETURN_NONE;
}

static PyObject *Fold_end_location(FoldObject *self, PyObject *unused)
{
    if (!in_location(self))
        return NULL;
    GUARDED(fold_end_location(&self->core), );
    Py_RETURN_NONE;
}

static PyObject *Fold_end_rank(FoldObject *self, PyObject *unused)
{
    GUARDED(fold_end_rank(&self->core), );
    Py_RETURN_NONE;
}

static PyObject *Fold_take_script(FoldObject *self, PyObject *unused)
{
    PyObject *script = take_all(&self->core.script.bytes);
    PyObject *stamps = take_all(&self->core.script.stamps.bytes);
    return Py_BuildValue("NN", script, stamps);
}

static PyObject *Fold_labels(FoldObject *self, PyObject *unused)
{
    return BYTES_OF(self->core.tree.labels);
}

static PyObject *Fold_falls(FoldObject *self, PyObject *unused)
{
    return BYTES_OF(self->core.output.falls);
}

static PyObject *Fold_column(FoldObject *self, PyObject *arguments)
{
    unsigned column;
    if (!PyArg_ParseTuple(arguments, "I", &column))
        return NULL;
    if (column >= self->core.tables->column_count)
        return PyErr_Format(PyExc_IndexError, "there is no column %u", column);
    return BYTES_OF(self->core.output.columns[column]);
}

static PyObject *Fold_output(FoldObject *self, PyObject *unused)
{
    const Output *output = &self->core.output;
    return Py_BuildValue("NNNNNNN", BYTES_OF(output->nodes), BYTES_OF(output->rows_per_location),
                         BYTES_OF(output->events_per_location), BYTES_OF(output->ranks), BYTES_OF(output->partners),
                         BYTES_OF(output->spans), BYTES_OF(output->outside));
}

TYPE(Fold, fold_free,
     METHOD(Fold, begin_rank), METHOD(Fold, begin_location), METHOD(Fold, add_chunk), METHOD(Fold, add_rows),
     METHOD(Fold, end_location), METHOD(Fold, end_rank), METHOD(Fold, take_script), METHOD(Fold, labels),
     METHOD(Fold, falls), METHOD(Fold, column), METHOD(Fold, output), METHOD(Fold, feed), METHOD(Fold, focus),
     METHOD(Fold, take_rows), METHOD(Fold, take_calls), )

/* Innermost */

static PyObject *Innermost_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    TablesObject *tables;
    unsigned rank;
    int trusts_nesting;
    Blob edges;
    if (!PyArg_ParseTuple(arguments, "O!Ipy#", &TablesType, &tables, &rank, &trusts_nesting, &edges.data, &edges.size))
        return NULL;
    InnermostObject *self = (InnermostObject *)type->tp_alloc(type, 0);
    if (self) {
        self->owner = Py_NewRef(tables);
        GUARDED(COPY_ROWS(self->core.edges, edges.data, edges.size), Py_DECREF(self));
        GUARDED(innermost_init(&self->core, &tables->core, rank, trusts_nesting), Py_DECREF(self));
    }
    return (PyObject *)self;
}

static PyObject *Innermost_follow(InnermostObject *self, PyObject *arguments)
{
    Py_buffer rows;
    if (!PyArg_ParseTuple(arguments, "y*", &rows))
        return NULL;
    self->core.switches.count = 0;
    GUARDED(innermost_follow(&self->core, ITEMS_OF(rows, Event)), PyBuffer_Release(&rows));
    PyBuffer_Release(&rows);
    return BYTES_OF(self->core.switches);
}

TYPE(Innermost, innermost_free, METHOD(Innermost, follow), )

static PyTypeObject *types[] = {&FoldType, &InnermostType, NULL};
static PyMethodDef functions[] = {{0}};
static const SharedMember members[] = {
    MEMBER(CallRow, enter), MEMBER(CallRow, leave), MEMBER(CallRow, path), MEMBER(CallRow, region),
    MEMBER(CallRow, spent_end), MEMBER(CallRow, records_end),
    MEMBER(RecordRow, time), MEMBER(RecordRow, request), MEMBER(RecordRow, partner), MEMBER(RecordRow, comm),
    MEMBER(RecordRow, tag), MEMBER(RecordRow, kind), MEMBER(RecordRow, operation), MEMBER(RecordRow, sends),
    MEMBER(RecordRow, receives),
    MEMBER(Switch, time), MEMBER(Switch, region),
    MEMBER(SpentRow, path), MEMBER(SpentRow, ticks),
    MEMBER(Label, parent), MEMBER(Label, kind), MEMBER(Label, base), MEMBER(Label, key), MEMBER(Label, event),
    MEMBER(Label, region), MEMBER(Label, value),
    MEMBER(Span, location), MEMBER(Span, node), MEMBER(Span, start), MEMBER(Span, end), MEMBER(Span, busy),
    MEMBER(Span, occupancy), MEMBER(Span, requests), MEMBER(Span, intervals),
    MEMBER(OutsideRow, location), MEMBER(OutsideRow, node), MEMBER(OutsideRow, column), MEMBER(OutsideRow, unused),
    MEMBER(OutsideRow, before), MEMBER(OutsideRow, after),
    MEMBER(RankRow, levels), MEMBER(RankRow, exchanges), MEMBER(RankRow, varies), MEMBER(RankRow, first_time),
    MEMBER(RankRow, last_time), MEMBER(RankRow, window_start), MEMBER(RankRow, window_end), MEMBER(RankRow, calls),
    MEMBER(RankRow, init_leave), MEMBER(RankRow, finalize_enter), MEMBER(RankRow, last_mpi_leave),
    MEMBER(RankRow, odd), MEMBER(RankRow, program),
    MEMBER(PartnerRow, rank), MEMBER(PartnerRow, partner), MEMBER(PartnerRow, messages_sent),
    MEMBER(PartnerRow, bytes_sent), MEMBER(PartnerRow, messages_received), MEMBER(PartnerRow, bytes_received),
    {0},
};

const Binding FOLD_BINDING = {types, functions, members};
