#include "messages/causality.h"

#include <stdlib.h>

enum { BACKWARD = -1, FORWARD = 1 };

#define REFILL(array, length, byte) \
    (RESERVE(array, (length) + 1), (array).count = (length), memset((array).items, byte, (length) * sizeof *(array).items))

static bool is_effect(const Point *point)
{
    return point->order % 2;
}

static int by_key(const void *first, const void *second)
{
    const Ranked *a = first, *b = second;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : (a->point > b->point) - (a->point < b->point);
}

static void sort_ranked(Settler *settler)
{
    if (settler->ranked.count)
        qsort(settler->ranked.items, settler->ranked.count, sizeof(Ranked), by_key);
}

/* Meetings */

static void number_meetings(Settler *settler, bool only_certain)
{
    map_clear(&settler->meetings);
    REFILL(settler->meeting_of, settler->count, 0xff);
    settler->starts.count = 0;
    for (uint32_t index = 0; index < settler->count; index++) {
        const Point *point = &settler->points[index];
        if (only_certain && !point->certain)
            continue;
        uint32_t meeting = map_get(&settler->meetings, point->meeting, 0);
        if (meeting == NONE) {
            map_set(&settler->meetings, point->meeting, 0, meeting = (uint32_t)settler->starts.count);
            *APPEND(settler->starts) = 0;
        }
        settler->starts.items[settler->meeting_of.items[index] = meeting]++;
    }
    *APPEND(settler->starts) = 0;
    for (size_t meeting = 1; meeting < settler->starts.count; meeting++)
        settler->starts.items[meeting] += settler->starts.items[meeting - 1];
}

/* Only a scan has more than two orders. */
static void sort_members(Settler *settler, uint32_t *members, uint32_t count)
{
    bool sorted = true;
    for (uint32_t i = 1; i < count; i++)
        sorted &= settler->points[members[i - 1]].order <= settler->points[members[i]].order;
    if (sorted)
        return;
    settler->ranked.count = 0;
    for (uint32_t i = 0; i < count; i++)
        *APPEND(settler->ranked) = (Ranked){settler->points[members[i]].order, members[i]};
    sort_ranked(settler);
    for (uint32_t i = 0; i < count; i++)
        members[i] = settler->ranked.items[i].point;
}

static void gather_meetings(Settler *settler, bool only_certain)
{
    number_meetings(settler, only_certain);
    REFILL(settler->members, settler->count, 0);
    REFILL(settler->place_of, settler->count, 0xff);
    uint32_t *starts = settler->starts.items, *members = settler->members.items;
    for (int effects = 1; effects >= 0; effects--) /* each meeting fills from its end */
        for (uint32_t index = 0; index < settler->count; index++)
            if (settler->meeting_of.items[index] != NONE && is_effect(&settler->points[index]) == effects)
                members[--starts[settler->meeting_of.items[index]]] = index;

    for (size_t meeting = 0; meeting + 1 < settler->starts.count; meeting++) {
        sort_members(settler, &members[starts[meeting]], starts[meeting + 1] - starts[meeting]);
        uint64_t kept_cause = 0;
        for (uint32_t place = starts[meeting]; place < starts[meeting + 1]; place++) {
            const Point *point = &settler->points[members[place]];
            if (point->kept && !is_effect(point) && point->time > kept_cause)
                kept_cause = point->time;
            if (!point->kept || !is_effect(point) || point->time >= kept_cause) /* else the input has it so */
                settler->place_of.items[members[place]] = place;
        }
    }
}

/* Spreading a time to all that depends on a point, or that it depends on */

static void reach(Settler *settler, uint32_t index, uint64_t time, int direction)
{
    Point *point = &settler->points[index];
    bool moves = direction == FORWARD ? point->time < time : point->time > time;
    /* Going back, a point that stays may still have causes that must move. */
    if (settler->reached.items[index] || (direction == FORWARD ? !moves : point->kept))
        return;
    if (point->kept && !settler->moves_kept) {
        settler->blocked = true;
        return;
    }
    if (moves)
        point->time = time;
    settler->reached.items[index] = true;
    *APPEND(settler->stack) = index;
}

static void cross_meeting(Settler *settler, uint32_t index, uint64_t time, int direction)
{
    const uint32_t *bounds = &settler->starts.items[settler->meeting_of.items[index]];
    for (int64_t place = settler->place_of.items[index];
         place >= bounds[0] && place < bounds[1] && !settler->passed.items[place]; place += direction) {
        uint32_t member = settler->members.items[place];
        settler->passed.items[place] = true;
        if (is_effect(&settler->points[member]) == (direction == FORWARD) && settler->place_of.items[member] != NONE)
            reach(settler, member, time, direction);
    }
}

/* The strongest demand comes first, so no point is reached twice, and cycles do no harm. */
static void spread_from_ranked(Settler *settler, int direction)
{
    const Point *points = settler->points;
    sort_ranked(settler);
    REFILL(settler->reached, settler->count, false);
    REFILL(settler->passed, settler->count, false);
    for (size_t i = 0; i < settler->ranked.count; i++) {
        uint32_t seed = settler->ranked.items[i].point;
        if (settler->reached.items[seed])
            continue;
        for (*APPEND(settler->stack) = seed; settler->stack.count;) {
            uint32_t index = settler->stack.items[--settler->stack.count], later = index + (direction == FORWARD);
            if (later && later < settler->count && !points[later].first)
                reach(settler, index + (uint32_t)direction, points[seed].time, direction);
            if (settler->place_of.items[index] != NONE && is_effect(&points[index]) == (direction == BACKWARD))
                cross_meeting(settler, index, points[seed].time, direction);
        }
    }
}

static void hasten_causes_of_kept(Settler *settler)
{
    settler->ranked.count = 0;
    for (uint32_t index = 0; index < settler->count; index++)
        if (settler->points[index].kept && is_effect(&settler->points[index]))
            *APPEND(settler->ranked) = (Ranked){settler->points[index].time, index};
    spread_from_ranked(settler, BACKWARD);
}

static void delay_effects(Settler *settler)
{
    const uint32_t *starts = settler->starts.items;
    settler->ranked.count = 0;
    for (size_t meeting = 0; meeting + 1 < settler->starts.count; meeting++) {
        uint64_t first_effect = UINT64_MAX;
        for (uint32_t place = starts[meeting + 1]; place-- > starts[meeting];) {
            uint32_t member = settler->members.items[place];
            const Point *point = &settler->points[member];
            if (is_effect(point) && point->time < first_effect)
                first_effect = point->time;
            else if (!is_effect(point) && point->time > first_effect)
                *APPEND(settler->ranked) = (Ranked){~point->time, member};
        }
    }
    spread_from_ranked(settler, FORWARD);
}

static void settle_once(Settler *settler, bool only_certain)
{
    settler->moves_kept = only_certain;
    gather_meetings(settler, only_certain);
    hasten_causes_of_kept(settler);
    delay_effects(settler);
}

void settle(Settler *settler, Point *points, size_t count)
{
    if (count >= NONE)
        fail(FAILURE_LIMIT, "more than the limit of %u messages have to be ordered at once", NONE - 1);
    settler->points = points;
    settler->count = (uint32_t)count;
    settler->blocked = false;
    settle_once(settler, false);
    if (settler->blocked)
        settle_once(settler, true);
}

void settler_free(Settler *settler)
{
    void *arrays[] = {
        settler->meeting_of.items, settler->place_of.items, settler->starts.items, settler->members.items,
        settler->reached.items, settler->passed.items, settler->ranked.items, settler->stack.items,
    };
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        free(arrays[i]);
    map_free(&settler->meetings);
}
