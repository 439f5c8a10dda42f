/* Logs each wait, with the intervals since the waiter and its cause were last in step. */
#include "replay/replay.h"

enum { PAIRS_PER_LOCATION = 4 };

ALWAYS_INLINE bool is_later(const SyncPoint *one, const SyncPoint *other)
{
    return one->place.spent != other->place.spent ? one->place.spent > other->place.spent : one->cut > other->cut;
}

ALWAYS_INLINE void find_points(const Replay *replay, uint32_t waiter, uint32_t cause, SyncPoint points[2])
{
    const Location *one = &replay->locations.items[waiter], *other = &replay->locations.items[cause];
    points[0] = one->with_all;
    points[1] = other->with_all;
    uint32_t index = map_get(&replay->pair_index, earlier_of(waiter, cause), later_of(waiter, cause));
    if (index != NONE && is_later(&replay->pairs.items[index].points[waiter > cause], &points[0])) {
        points[0] = replay->pairs.items[index].points[waiter > cause];
        points[1] = replay->pairs.items[index].points[waiter < cause];
    }
    for (uint32_t i = 0; i < one->group_points && is_later(&one->with_groups[i].point, &points[0]); i++) {
        for (uint32_t k = 0; k < other->group_points; k++) {
            if (one->with_groups[i].group == other->with_groups[k].group
                && one->with_groups[i].number == other->with_groups[k].number) {
                points[0] = one->with_groups[i].point;
                points[1] = other->with_groups[k].point;
                return;
            }
        }
    }
}

/* A wrong clock can put the point after the call. */
ALWAYS_INLINE Interval interval_until(const SyncPoint *point, Place end, uint32_t location)
{
    if (point->place.spent >= end.spent || point->place.waits > end.waits)
        return (Interval){0, end, end, point->path, location};
    return (Interval){point->cut, point->place, end, point->path, location};
}

ALWAYS_INLINE void append_wait(Replay *replay, Location *waiter, const Arrival *cause, WaitRow wait)
{
    if (waiter->waits == waiter->row.stream.most_waits)
        damage("a scratch file has more operations than were counted");
    SyncPoint points[2];
    find_points(replay, waiter->call.location, cause->location, points);
    Place end = {wait.spent, waiter->call.place.waits};
    WRITE_ROW(LogRow, &replay->log, replay->logged++) = (LogRow){
        interval_until(&points[0], end, waiter->call.location), interval_until(&points[1], cause->place, cause->location)};
    wait.start -= waiter->shift;
    wait.end -= waiter->shift;
    wait.inside = (uint16_t)(WHOLLY_INSIDE * share_inside(waiter, path_of(replay, waiter, wait.path), wait.start, wait.end));
    wait.cause_rank = replay->locations.items[cause->location].row.rank;
    WRITE_ROW(WaitRow, &replay->waits, waiter->row.first_wait + waiter->waits++) = wait;
    pages_prefetch(&replay->waits, waiter->row.first_wait + waiter->waits + 2, sizeof(WaitRow));
}

void log_wait(Replay *replay, Location *waiter, const Arrival *cause, WaitKind kind, uint64_t start, uint64_t end,
              uint64_t ticks)
{
    append_wait(replay, waiter, cause, (WaitRow){start, end, ticks, waiter->call.path, waiter->call.place.spent, 0, kind});
}

void log_fork(Replay *replay, const Location *worker, const Arrival *master)
{
    WRITE_ROW(LogRow, &replay->log, replay->logged++) = (LogRow){
        {worker->operation.enter, .to = worker->call.place, .path = FORKED, .location = worker->call.location},
        {beyond(worker->call.enter, master->enter), .to = master->place, .location = master->location},
    };
}

void join_pair(Replay *replay, const Arrival *one, const Arrival *other, uint64_t time)
{
    uint64_t low = earlier_of(one->location, other->location), high = later_of(one->location, other->location);
    uint32_t index = map_get(&replay->pair_index, low, high);
    if (index == NONE) {
        map_set(&replay->pair_index, low, high, index = (uint32_t)replay->pairs.count);
        APPEND(replay->pairs);
    }
    time = later_of(time, earlier_of(one->leave, other->leave));
    replay->pairs.items[index].points[one->location == high] = point_in(one, time);
    replay->pairs.items[index].points[other->location == high] = point_in(other, time);
}

void join_group(Replay *replay, Location *location, const Instance *instance, bool with_all, uint64_t time)
{
    SyncPoint point = point_in(&location->call, time);
    if (with_all) {
        location->with_all = point;
        location->group_points = 0;
        if (replay->pairs.count > PAIRS_PER_LOCATION * replay->locations.count) {
            map_clear(&replay->pair_index);
            replay->pairs.count = 0;
        }
        return;
    }
    uint32_t old = 0;
    while (old < location->group_points && old < RECENT_GROUPS - 1 && location->with_groups[old].group != instance->group)
        old++;
    location->group_points += old == location->group_points;
    memmove(location->with_groups + 1, location->with_groups, old * sizeof(GroupPoint));
    location->with_groups[0] = (GroupPoint){instance->group, instance->number, point};
}

/* Only the time in the polling calls is waiting: between them the program may have worked. */
static void log_polls(Replay *replay, Location *location, const Arrival *cause)
{
    const Operation *polls = &location->polls;
    WaitKind kind = polls->style == STYLE_PROBE ? WAIT_PROBE : WAIT_POLLING;
    uint64_t start = polls->enter + location->shift, time = start;
    WaitRow waits[MOST_POLLING_PATHS];
    size_t count = 0;
    for (uint64_t row = polls->spent; time < cause->time && row < location->row.stream.spent; row++) {
        SpentRow spent = READ_ROW(SpentRow, &replay->spent, location->row.first_spent + row);
        uint64_t ticks = earlier_of(spent.ticks, cause->time - time);
        time += ticks;
        size_t place = 0;
        while (place < count && waits[place].path != spent.path)
            place++;
        if (place == count && count < MOST_POLLING_PATHS && path_of(replay, location, spent.path)->polls)
            waits[count++] = (WaitRow){start, cause->time, 0, spent.path, polls->spent, 0, kind};
        if (place < count)
            waits[place].ticks += ticks;
    }
    for (size_t i = 0; i < count; i++)
        append_wait(replay, location, cause, waits[i]);
}

/* A call waits until the last of what it needs is there. Each sort counts for what it adds to those before. */
void log_awaited(Replay *replay, Location *location)
{
    CallStyle style = location->operation.style;
    const WaitKind kinds[] = {
        [FOR_SENDER] = style == STYLE_PROBE ? WAIT_PROBE : WAIT_LATE_SENDER,
        [FOR_RECEIVER] = style == STYLE_SENDRECV ? WAIT_SENDRECV : WAIT_LATE_RECEIVER,
        [FOR_COLLECTIVE] = WAIT_NONBLOCKING,
    };
    /* Scalasca's late receiver: there is none in a call that has a late sender. */
    if (location->reasons & 1u << FOR_SENDER && style != STYLE_SENDRECV)
        location->reasons &= ~(1u << FOR_RECEIVER);
    if (location->reasons & 1u << FOR_POLLS)
        log_polls(replay, location, &location->awaited[FOR_POLLS]);
    uint64_t start = location->call.enter;
    for (Reason reason = 0; reason < FOR_POLLS; reason++) {
        uint64_t end = earlier_of(location->awaited[reason].time, location->call.leave);
        if (location->reasons & 1u << reason && end > start) {
            log_wait(replay, location, &location->awaited[reason], kinds[reason], start, end, end - start);
            start = end;
        } else {
            location->reasons &= ~(1u << reason);
        }
    }
    for (Reason reason = 0; reason < REASON_COUNT; reason++)
        if (location->reasons & 1u << reason)
            join_pair(replay, &location->call, &location->awaited[reason], location->awaited[reason].time);
}
