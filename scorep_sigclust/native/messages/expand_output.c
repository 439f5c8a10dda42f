/* Writes the events of an expansion, and keeps their Enters and Leaves properly nested. */
#include "messages/expand_steps.h"

enum { MAX_ROWS_PER_EVENT = 1 << 20 };
enum { ONE_NEW_FRAME = 2 }; /* the unwind distance of a call whose callers are all known */

void put_between_items(Expander *expander, const Event *row)
{
    const Schedule *own = &expander->schedule;
    if (expander->borrowing)
        return;
    if (expander->fold.kind == LOCATION_MASTER || (!own->ended && expander->now >= own->next.borrowed)) {
        put_at(expander, row, schedule_between(own, expander->now));
        return;
    }
    /* A thread or device follows its master's times, but must not overtake its own next item. */
    uint64_t time = schedule_follow(&expander->master, expander->now);
    if (!own->ended)
        time = earlier_of(time, own->next.time);
    put_at(expander, row, time);
}

void put_own(Expander *expander, const Event *row)
{
    StampReader *attributes = &expander->own_attributes;
    for (; attributes->item <= expander->items; stamp_reader_advance(attributes))
        put_at(expander, &attributes->attribute, 0);
    uint64_t time = pass_item(expander);
    put_at(expander, row, time);
}

/* Tells whether a reading is an amount of its own, and not a running total or a level. */
static bool is_amount(const Tables *tables, const Event *reading)
{
    const MetricRow *metric = &tables->metrics.items[defined(tables, IDS_METRIC, reading->field[METRIC_ID])];
    if (reading->field[METRIC_INDEX] >= metric->size)
        return false;
    unsigned rule = tables->slots.items[metric->first_slot + reading->field[METRIC_INDEX]].rule;
    return rule == COUNT_SUM || rule == COUNT_SUM_NEXT;
}

void put_readings(Expander *expander)
{
    for (size_t i = 0; i < expander->readings.count; i++) {
        Event *reading = &expander->readings.items[i];
        put_between_items(expander, reading);
        if (is_amount(expander->fold.tables, reading))
            reading->field[METRIC_VALUE] = 0; /* or a repeat would count it again */
    }
    expander->readings_due = false;
}

/* Writes an Enter or Leave that is no item. */
static void put_step(Expander *expander, uint32_t kind, uint64_t id, uint64_t distance)
{
    put_readings(expander);
    put_between_items(expander, &(Event){.kind = kind, .field = {id, distance}});
}

/* Writes the Enter or Leave of an MPI call. */
static void put_own_step(Expander *expander, uint32_t kind, uint64_t id, uint64_t distance)
{
    put_readings(expander);
    put_own(expander, &(Event){.kind = kind, .field = {id, distance}});
}

void move_to(Expander *expander, uint32_t target)
{
    if (target == expander->here || expander->unwinding)
        return;
    uint32_t common = common_path(expander, expander->here, target);
    while (expander->here != common && expander->here != expander->floor) {
        put_step(expander, EVENT_LEAVE, region_of(expander, expander->here)->id, 0);
        expander->here = path_of(expander, expander->here)->parent;
    }
    expander->chain.count = 0;
    for (; target != common; target = path_of(expander, target)->parent)
        *APPEND(expander->chain) = path_of(expander, target)->region;
    while (expander->chain.count) {
        uint32_t region = POP(expander->chain);
        expander->here = child_path(expander, expander->here, region);
        put_step(expander, EVENT_ENTER, region_of(expander, expander->here)->id, 0);
    }
}

uint64_t unwind_distance(const Expander *expander, uint32_t path, uint64_t distance)
{
    uint32_t known = common_path(expander, expander->here, path);
    uint64_t fresh = path_of(expander, path)->depth - path_of(expander, known)->depth;
    return fresh && fresh >= distance ? fresh + 1 : distance;
}

void enter_call(Expander *expander, uint32_t path, uint32_t context, uint64_t distance)
{
    if (context != NONE) {
        expander->unwinding = true;
        put_own_step(expander, EVENT_CONTEXT_ENTER, context, unwind_distance(expander, path, distance));
    } else {
        move_to(expander, path_of(expander, path)->parent);
        put_own_step(expander, EVENT_ENTER, region_of(expander, path)->id, 0);
        path = child_path(expander, expander->here, path_of(expander, path)->region);
    }
    expander->here = path;
    *APPEND(expander->open) = (OpenCall){path, context};
}

/* Writes the Leave of the innermost open MPI call. */
static void leave_call(Expander *expander)
{
    OpenCall call = POP(expander->open);
    move_to(expander, call.path);
    if (call.context != NONE)
        put_own_step(expander, EVENT_CONTEXT_LEAVE, call.context, 0);
    else
        put_own_step(expander, EVENT_LEAVE, region_of(expander, call.path)->id, 0);
    expander->here = path_of(expander, call.path)->parent;
}

void put_item(Expander *expander)
{
    const Event *item = &expander->script.next;
    if (item->kind == EVENT_ENTER) {
        path_of(expander, item->path)->surplus++;
        expander->counts.inserted++;
        enter_call(expander, item->path, (uint32_t)item->field[CALL_CONTEXT], ONE_NEW_FRAME);
    } else if (item->kind == EVENT_LEAVE) {
        leave_call(expander);
    } else if (item->kind) {
        put_own(expander, item);
    } else {
        damage("a stored script ends inside a call");
    }
    advance_script(expander, &expander->script);
}

bool translate_ids(const Expander *expander, Event *row)
{
    const char *layout = event_layout(row->kind);
    for (int i = 0; layout && layout[i]; i++) {
        int mapping = field_mapping(layout[i]);
        if (mapping < 0)
            continue;
        uint32_t id = map_get(&expander->translations, (uint64_t)mapping, row->field[i]);
        if (id == DROPPED_ID)
            return false;
        if (id != NONE)
            row->field[i] = id;
    }
    return true;
}

void hold_row(Events *rows, const Event *row)
{
    if (rows->count == MAX_ROWS_PER_EVENT)
        fail(FAILURE_LIMIT, "an event has more than the limit of %d values", MAX_ROWS_PER_EVENT);
    *APPEND(*rows) = *row;
}

void hold_reading(Expander *expander, const Event *row)
{
    expander->readings_due = true;
    for (size_t i = 0; i < expander->readings.count; i++) {
        Event *reading = &expander->readings.items[i];
        if (reading->field[METRIC_ID] == row->field[METRIC_ID]
            && reading->field[METRIC_INDEX] == row->field[METRIC_INDEX]) {
            *reading = *row;
            return;
        }
    }
    hold_row(&expander->readings, row);
}
