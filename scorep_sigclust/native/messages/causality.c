#include "messages/causality.h"

#include <stdlib.h>

enum { BACKWARD = -1, FORWARD = 1 };

enum { BYTE_OF_NONE = 0xff };

/* Gives an array this length, and sets all its bytes. */
#define REFILL(array, length, byte)                                    \
    do {                                                               \
        RESERVE(array, (length) + 1);                                  \
        (array).count = (length);                                      \
        memset((array).items, byte, (length) * sizeof *(array).items); \
    } while (0)

static bool is_effect(const Point *point)
{
    return point->order % ORDERS_PER_STEP == ORDER_EFFECT;
}

static int by_key(const void *first, const void *second)
{
    const Ranked *a = first;
    const Ranked *b = second;
    if (a->key != b->key)
        return compare_words(a->key, b->key);
    return compare_words(a->point, b->point);
}

static void sort_ranked(Settler *settler)
{
    if (settler->ranked.count)
        qsort(settler->ranked.items, settler->ranked.count, sizeof(Ranked), by_key);
}

/* Meetings */

/* Fills `meeting_of`, and leaves in `starts` where each meeting's members will end. */
static void number_meetings(Settler *settler, bool only_certain)
{
    map_clear(&settler->meetings);
    REFILL(settler->meeting_of, settler->count, BYTE_OF_NONE);
    settler->starts.count = 0;
    for (uint32_t index = 0; index < settler->count; index++) {
        const Point *point = &settler->points[index];
        if (only_certain && !point->certain)
            continue;
        uint32_t meeting = map_get(&settler->meetings, point->meeting, 0);
        if (meeting == NONE) {
            meeting = (uint32_t)settler->starts.count;
            map_set(&settler->meetings, point->meeting, 0, meeting);
            *APPEND(settler->starts) = 0;
        }
        settler->meeting_of.items[index] = meeting;
        settler->starts.items[meeting]++;
    }
    *APPEND(settler->starts) = 0;
    for (size_t meeting = 1; meeting < settler->starts.count; meeting++)
        settler->starts.items[meeting] += settler->starts.items[meeting - 1];
}

/* Sorts a meeting's members by their order. Causes already come before effects, so only a scan needs this. */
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

/* Lists either the causes or the effects in `members`. Each meeting fills from its end. */
static void list_members(Settler *settler, bool effects)
{
    for (uint32_t index = 0; index < settler->count; index++) {
        uint32_t meeting = settler->meeting_of.items[index];
        if (meeting == NONE || is_effect(&settler->points[index]) != effects)
            continue;
        settler->starts.items[meeting]--;
        settler->members.items[settler->starts.items[meeting]] = index;
    }
}

/* Fills `place_of` for one meeting. An effect takes no part if the input itself has it before its cause. */
static void place_members(Settler *settler, uint32_t start, uint32_t end)
{
    uint64_t latest_kept_cause = 0;
    for (uint32_t place = start; place < end; place++) {
        uint32_t member = settler->members.items[place];
        const Point *point = &settler->points[member];
        if (point->kept && !is_effect(point))
            latest_kept_cause = later_of(latest_kept_cause, point->time);
        bool is_early_in_input = point->kept && is_effect(point) && point->time < latest_kept_cause;
        if (!is_early_in_input)
            settler->place_of.items[member] = place;
    }
}

static void gather_meetings(Settler *settler, bool only_certain)
{
    number_meetings(settler, only_certain);
    REFILL(settler->members, settler->count, 0);
    REFILL(settler->place_of, settler->count, BYTE_OF_NONE);
    list_members(settler, true);
    list_members(settler, false);
    for (size_t meeting = 0; meeting + 1 < settler->starts.count; meeting++) {
        uint32_t start = settler->starts.items[meeting];
        uint32_t end = settler->starts.items[meeting + 1];
        sort_members(settler, &settler->members.items[start], end - start);
        place_members(settler, start, end);
    }
}

/* Spreading a time to all that depends on a point, or that it depends on */

/* Moves a point to `time` if it is on the wrong side of it, and queues it so that its neighbours follow. */
static void reach(Settler *settler, uint32_t index, uint64_t time, int direction)
{
    Point *point = &settler->points[index];
    bool moves = direction == FORWARD ? point->time < time : point->time > time;
    /* Going back, a point that stays may still have causes that must move. */
    bool stops_here = direction == FORWARD ? !moves : point->kept;
    if (settler->reached.items[index] || stops_here)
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

/* Reaches the effects of a cause, or the causes of an effect. */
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

/* Spreads the time of one point along its location and across meetings, as far as it moves anything. */
static void spread_from(Settler *settler, uint32_t seed, int direction)
{
    const Point *points = settler->points;
    *APPEND(settler->stack) = seed;
    while (settler->stack.count) {
        uint32_t index = POP(settler->stack);
        uint32_t later = direction == FORWARD ? index + 1 : index; /* of the point and its neighbour */
        bool has_neighbour = later && later < settler->count && !points[later].first;
        if (has_neighbour)
            reach(settler, index + (uint32_t)direction, points[seed].time, direction);
        if (settler->place_of.items[index] != NONE && is_effect(&points[index]) == (direction == BACKWARD))
            cross_meeting(settler, index, points[seed].time, direction);
    }
}

/* Spreads the times of all points in `ranked`. The time that moves others furthest comes first, so no point is
 * reached twice, and cycles do no harm. */
static void spread_from_ranked(Settler *settler, int direction)
{
    sort_ranked(settler);
    REFILL(settler->reached, settler->count, false);
    REFILL(settler->passed, settler->count, false);
    for (size_t i = 0; i < settler->ranked.count; i++) {
        uint32_t seed = settler->ranked.items[i].point;
        if (!settler->reached.items[seed])
            spread_from(settler, seed, direction);
    }
}

/* Moves earlier whatever has to precede an effect on a kept rank. */
static void hasten_causes_of_kept(Settler *settler)
{
    settler->ranked.count = 0;
    for (uint32_t index = 0; index < settler->count; index++)
        if (settler->points[index].kept && is_effect(&settler->points[index]))
            *APPEND(settler->ranked) = (Ranked){settler->points[index].time, index};
    spread_from_ranked(settler, BACKWARD);
}

/* Finds the causes that are later than one of their effects, and moves what depends on them, latest first. */
static void delay_effects(Settler *settler)
{
    const uint32_t *starts = settler->starts.items;
    settler->ranked.count = 0;
    for (size_t meeting = 0; meeting + 1 < settler->starts.count; meeting++) {
        uint64_t first_effect = UINT64_MAX;
        for (uint32_t end = starts[meeting + 1]; end > starts[meeting]; end--) {
            uint32_t member = settler->members.items[end - 1];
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
