"""One step of each kind of wait, for `Play.perform`. The tables say how many wait, and how."""

from contextlib import contextmanager
from itertools import count

from support.archives import OPENMP, PTHREAD, RANK_LOCATIONS, UNDEFINED
from support.meetings import (
    ALLREDUCE,
    ALLTOALL,
    ALLTOALLV,
    BARRIER,
    BCAST,
    CREATE_HANDLE,
    DELAY,
    DESTROY_HANDLE,
    GATHER,
    PARTIES,
    REDUCE,
    SCAN,
    Play,
)

EXCLUSIVE, SHARED = 0, 1
MPI_SCENES, THREAD_SCENES = {}, {}


def scene(table, **waiters):
    def register(function):
        table[function] = waiters
        return function

    return register


# Messages


@scene(MPI_SCENES, LATE_SENDER=3)
def late_sender(play):
    play.plant()
    for rank in play.others:
        play.receive(rank, play.leader, play.send(play.leader, rank))


@scene(MPI_SCENES, LATE_RECEIVER=3)
def late_receiver(play):
    play.plant()
    for rank in play.others:
        play.until(rank, "MPI_Ssend", play.now[play.leader], [("MpiSend", play.leader, play.world, 0, 8)])
        play.receive(play.leader, rank)


@scene(MPI_SCENES, LATE_PROGRESS=3)
def receives_that_stall(play):
    """The leader has posted its receives in time, but no message moves until it calls MPI again."""
    for rank in play.others:
        play.until(play.leader, "MPI_Irecv", early=[("MpiIrecvRequest", rank)])
    play.plant()
    for rank in play.others:
        play.until(rank, "MPI_Send", play.now[play.leader], [("MpiSend", play.leader, play.world, 0, 8)])
    completions = [("MpiIrecv", rank, play.world, 0, 8, rank) for rank in play.others]
    play.until(play.leader, "MPI_Waitall", late=completions)


@scene(MPI_SCENES, LATE_PROGRESS=3)
def sends_that_stall(play):
    for rank in play.others:
        play.until(play.leader, "MPI_Isend", early=[("MpiIsend", rank, play.world, 0, 8, rank)])
    play.plant()
    for rank in play.others:
        play.receive(rank, play.leader, play.now[play.leader])
    play.until(play.leader, "MPI_Waitall", late=[("MpiIsendComplete", rank) for rank in play.others])


@scene(MPI_SCENES, SENDRECV=1, LATE_SENDER=1, BARRIER=1)
def shift(play):
    play.plant()
    arrivals = dict(play.now)
    for rank in play.ranks:
        left, right = _neighbours(rank)
        records = [("MpiSend", right, play.world, 0, 8)], [("MpiRecv", left, play.world, 0, 8)]
        play.until(rank, "MPI_Sendrecv", max(arrivals[left], arrivals[right]), *records)


@scene(MPI_SCENES, PROBE=3)
def probe(play):
    play.plant()
    for rank in play.others:
        play.until(rank, "MPI_Probe", play.send(play.leader, rank))
        play.receive(rank, play.leader)


@scene(MPI_SCENES, POLLING=0.6, SLEEP=2.4)
def polling_with_sleep(play):
    play.plant()
    for rank in play.others:
        sent = play.send(play.leader, rank)
        while play.now[rank] + 2500 < sent:
            play.call(rank, "MPI_Iprobe", lasts=500)
            play.call(rank, "short_sleep", lasts=2000)
        play.until(rank, "MPI_Iprobe", sent)
        play.receive(rank, play.leader)


@scene(MPI_SCENES, POLLING=3)
def asking_for_a_status(play):
    play.plant()
    for rank in play.others:
        sent = play.send(play.leader, rank)
        play.until(rank, "MPI_Irecv", early=[("MpiIrecvRequest", 1)])
        while play.now[rank] <= sent:
            play.call(rank, "MPI_Request_get_status", lasts=min(5000, sent + 1 - play.now[rank]))
        play.until(rank, "MPI_Wait", late=[("MpiIrecv", play.leader, play.world, 0, 8, 1)])


@scene(MPI_SCENES, LATE_SENDER=3)
def persistent_requests(play):
    """One id serves every round."""
    play.plant()
    for rank in play.others:
        play.until(rank, "MPI_Start", early=[("MpiIrecvRequest", 1)])
        sent = play.now[play.leader]
        play.until(play.leader, "MPI_Start", early=[("MpiIsend", rank, play.world, 0, 8, 1)])
        play.until(play.leader, "MPI_Wait", late=[("MpiIsendComplete", 1)])
        play.until(rank, "MPI_Wait", sent, late=[("MpiIrecv", play.leader, play.world, 0, 8, 1)])


# Collectives


def _neighbours(rank):
    return (rank - 1) % PARTIES, (rank + 1) % PARTIES


@scene(MPI_SCENES, ALL_TO_ALL=3)
def allreduce(play):
    play.plant()
    play.collective("MPI_Allreduce", ALLREDUCE)


@scene(MPI_SCENES, ALLTOALLV=3)
def alltoallv(play):
    play.plant()
    play.collective("MPI_Alltoallv", ALLTOALLV)


@scene(MPI_SCENES, LATE_BROADCAST=3)
def broadcast(play):
    play.plant()
    play.collective("MPI_Bcast", BCAST, lambda rank: (8 * (rank == play.leader), 8), play.leader)


@scene(MPI_SCENES, EARLY_REDUCE=1, BARRIER=2)
def reduction(play):
    play.plant()
    root = play.others[0]
    play.collective(
        "MPI_Reduce",
        REDUCE,
        lambda rank: (8, 8 * (rank == root)),
        root,
        needs=lambda rank: play.ranks if rank == root else [rank],
    )


@scene(MPI_SCENES, EARLY_SCAN=3)
def scan(play):
    play.plant()
    order = [play.leader, *play.others]
    play.collective("MPI_Scan", SCAN, comm=play.comm(order), needs=lambda r: order[: order.index(r) + 1])


@scene(MPI_SCENES, HELD_BACK=3)
def late_root_of_a_gather(play):
    play.plant()
    play.collective(
        "MPI_Gather", GATHER, lambda rank: (10**6, 4 * 10**6 * (rank == play.leader)), play.leader
    )


@scene(MPI_SCENES, NEIGHBOURS=2, BARRIER=1)
def neighbourhood(play):
    """Score-P 9 records it as an Alltoall of the whole communicator."""
    play.plant()
    play.collective("MPI_Neighbor_alltoall", ALLTOALL, needs=_neighbours)


@scene(MPI_SCENES, NEIGHBOURS=2, BARRIER=1)
def neighbourhood_alltoallv(play):
    play.plant()
    play.collective("MPI_Neighbor_alltoallv", ALLTOALLV, needs=_neighbours)


@scene(MPI_SCENES, NEIGHBOURS=2, BARRIER=1)
def unrecorded_neighbourhood(play):
    play.plant()
    play.meet("MPI_Neighbor_allgather", needs=_neighbours)


@scene(MPI_SCENES, NONBLOCKING_COLLECTIVE=3)
def nonblocking_collectives(play):
    """Two of them, which one call completes in the other order."""
    play.plant()
    for request, name in enumerate(("MPI_Comm_idup", "MPI_Iallreduce")):
        play.meet(name, [("NonBlockingCollectiveRequest", request)], needs=lambda rank: [rank])
    completions = [
        ("NonBlockingCollectiveComplete", operation, play.world, UNDEFINED, size, size, request)
        for request, operation, size in ((1, ALLREDUCE, 8), (0, CREATE_HANDLE, 0))
    ]
    play.meet("MPI_Waitall", late=lambda rank: completions)


def _start_and_wait(play, name):
    play.plant()
    play.meet(name, needs=lambda rank: [rank])
    play.meet("MPI_Wait")


@scene(MPI_SCENES, NONBLOCKING_COLLECTIVE=3)
def unrecorded_meeting(play):
    """A persistent collective."""
    _start_and_wait(play, "MPI_Start")


@scene(MPI_SCENES, NONBLOCKING_COLLECTIVE=3)
def nonblocking_file_write(play):
    _start_and_wait(play, "MPI_File_iwrite_at_all")


@scene(MPI_SCENES, FILE_COLLECTIVE=3)
def collective_write(play):
    play.plant()
    play.meet("MPI_File_write_at_all")


@scene(MPI_SCENES, COMMUNICATOR=3)
def waiting_in_comm_split(play):
    play.plant()
    play.collective("MPI_Comm_split", CREATE_HANDLE, lambda rank: (0, 0))


@scene(MPI_SCENES, COMMUNICATOR=3)
def making_an_intercommunicator(play):
    """The record names the caller's own side, but the call waits for the other too."""
    play.plant()
    sides = play.comm([0, 1]), play.comm([2, 3])
    play.meet(
        "MPI_Intercomm_create",
        [("MpiCollectiveBegin",)],
        lambda rank: [("MpiCollectiveEnd", CREATE_HANDLE, sides[rank // 2], UNDEFINED, 0, 0)],
    )


@scene(MPI_SCENES, MEETING=2, BARRIER=1)
def intercommunicator(play):
    """Each side needs only the other."""
    play.plant()
    sides = [0, 1], [2, 3]
    bridge = play.intercomm(*sides)
    play.collective("MPI_Allreduce", ALLREDUCE, comm=bridge, needs=lambda rank: sides[1 - rank // 2])


# One-sided MPI


def _window_collective(play, name, operation):
    play.plant()
    end = ("RmaCollectiveEnd", operation, 0, play.window, UNDEFINED, 0, 0)
    play.meet(name, [("RmaCollectiveBegin",)], lambda rank: [end])


@scene(MPI_SCENES, WINDOW_CREATE=3, WINDOW_FREE=3)
def making_a_window(play):
    _window_collective(play, "MPI_Win_create", CREATE_HANDLE)
    _window_collective(play, "MPI_Win_free", DESTROY_HANDLE)


@scene(MPI_SCENES, FENCE=3)
def fence(play):
    _window_collective(play, "MPI_Win_fence", BARRIER)


@scene(MPI_SCENES, FENCE=3)
def unrecorded_fence(play):
    play.plant()
    play.meet("MPI_Win_fence")


def _synchronise(play, rank, name, partners, time=0):
    """Gives the time at which it began."""
    start = play.now[rank]
    play.until(rank, name, time, late=[("RmaGroupSync", 1, play.window, play.partners(partners))])
    return start


def _put(play, rank, target, time=0):
    play.until(rank, "MPI_Put", time, [("RmaPut", play.window, target, 8, 0)])


def _expose_late(play, blocking_call):
    play.plant()
    target = play.leader
    posted = _synchronise(play, target, "MPI_Win_post", play.others)
    for rank in play.others:
        _synchronise(play, rank, "MPI_Win_start", [target], posted * (blocking_call == "start"))
        _put(play, rank, target, posted * (blocking_call == "put"))
        _synchronise(play, rank, "MPI_Win_complete", [target], posted)
    _synchronise(play, target, "MPI_Win_wait", play.others, max(play.now.values()))


@scene(MPI_SCENES, LATE_POST=3)
def late_post(play):
    _expose_late(play, "start")


@scene(MPI_SCENES, LATE_POST_IN_TRANSFER=3)
def late_post_in_a_put(play):
    _expose_late(play, "put")


@scene(MPI_SCENES, LATE_POST=3)
def late_post_in_complete(play):
    _expose_late(play, "complete")


@scene(MPI_SCENES, EARLY_WAIT=3)
def early_wait(play):
    for rank in play.others:
        _synchronise(play, rank, "MPI_Win_post", [play.leader])
    _synchronise(play, play.leader, "MPI_Win_start", play.others)
    play.plant()
    completed = _synchronise(play, play.leader, "MPI_Win_complete", play.others)
    for rank in play.others:
        _synchronise(play, rank, "MPI_Win_wait", [play.leader], completed)


def _lock(play, first, second, waits_in="lock"):
    """The leader holds the lock as `first` says, and the others ask for it as `second` says."""
    released = 0
    for rank in (play.leader, *play.others):
        sort, target = first if rank == play.leader else second
        suffix = "_all" * (target == UNDEFINED)
        request = ("RmaRequestLock", play.window, target, 0, sort)
        play.until(rank, f"MPI_Win_lock{suffix}", released * (waits_in == "lock"), [request])
        _put(play, rank, 0, released * (waits_in == "put"))
        if rank == play.leader:
            play.plant()
        released = play.now[rank] if sort == EXCLUSIVE or rank == play.leader else released
        play.until(rank, f"MPI_Win_unlock{suffix}", late=[("RmaReleaseLock", play.window, target, 0)])


@scene(MPI_SCENES, WINDOW_LOCK=3)
def exclusive_locks(play):
    _lock(play, (EXCLUSIVE, 0), (EXCLUSIVE, 0))


@scene(MPI_SCENES, WINDOW_LOCK_IN_TRANSFER=3)
def lock_that_a_put_waits_for(play):
    _lock(play, (EXCLUSIVE, 0), (EXCLUSIVE, 0), "put")


@scene(MPI_SCENES, WINDOW_LOCK=3)
def all_targets_behind_one(play):
    _lock(play, (EXCLUSIVE, 0), (SHARED, UNDEFINED))


@scene(MPI_SCENES, WINDOW_LOCK=3)
def one_target_behind_all(play):
    _lock(play, (SHARED, UNDEFINED), (EXCLUSIVE, 0))


@scene(MPI_SCENES, WINDOW_LOCK=3)
def exclusive_behind_shared(play):
    _lock(play, (SHARED, 0), (EXCLUSIVE, 0))


@scene(MPI_SCENES, BARRIER=3)
def shared_locks(play):
    _lock(play, (SHARED, 0), (SHARED, 0), "nothing")


# Threads


class ThreadPlay(Play):
    """Each rank has a team of threads. The scenes are those of rank 0."""

    def __init__(self, ranks=1, cause="fixed"):
        super().__init__(ranks, cause)
        self.teams = [
            [rank, *(self.location(self.processes[rank]) for _ in range(PARTIES - 1))] for rank in self.ranks
        ]
        self.threads, self.turns = self.teams[0], count(1)
        self.group(RANK_LOCATIONS, [thread for team in self.teams for thread in team], OPENMP)
        self.team_ids = [
            self.comm(range(rank * PARTIES, (rank + 1) * PARTIES), paradigm=OPENMP) for rank in self.ranks
        ]

    @property
    def queue(self):
        return [self.threads[party] for party in (self.leader, *self.others)]

    def construct(self, role):
        return self.named(f"!$omp {role}", "openmp", role)

    def thread_barrier(self, role, rank=0):
        last = max(self.now[thread] for thread in self.teams[rank])
        for thread in self.teams[rank]:
            self.until(thread, self.construct(role), last)

    @contextmanager
    def parallel(self, rank=0, has_barrier=True):
        threads, team = self.teams[rank], self.team_ids[rank]
        self.add(rank, "ThreadFork", OPENMP, PARTIES)
        for thread in threads:
            self.skip_to(thread, self.now[rank])
            self.add(thread, "ThreadTeamBegin", team)
        with self.inside(threads, self.construct("parallel")):
            yield
            if has_barrier:
                self.thread_barrier("implicit barrier", rank)
        for thread in threads:
            self.add(thread, "ThreadTeamEnd", team)
        self.add(rank, "ThreadJoin", OPENMP)

    def hold_in_turn(self, paradigm, taking, giving):
        released = 0
        for place, thread in enumerate(self.queue):
            turn = next(self.turns)
            self.until(thread, taking, released, late=[("ThreadAcquireLock", paradigm, 1, turn)])
            if not place:
                self.plant(thread)
            self.until(thread, giving, early=[("ThreadReleaseLock", paradigm, 1, turn)])
            released = self.now[thread]

    def enter_in_turn(self, role, has_records):
        released = 0
        for place, thread in enumerate(self.queue):
            turn = next(self.turns)
            with self.inside([thread], self.construct(role)):
                self.skip_to(thread, released)
                if has_records:
                    self.add(thread, "ThreadAcquireLock", OPENMP, 1, turn)
                with self.inside([thread], self.construct(f"{role} sblock")):
                    self.call(thread, "work") if place else self.plant(thread)
                if has_records:
                    self.add(thread, "ThreadReleaseLock", OPENMP, 1, turn)
            released = self.now[thread] + 1

    def perform(self, *scenes):
        for one in scenes:
            for _ in self.steps():
                with self.inside([0], one.__name__):
                    one(self)
        return self


@scene(THREAD_SCENES, IDLE_WORKER=3)
def serial_code(play):
    play.plant(0)
    with play.parallel():
        pass


@scene(THREAD_SCENES, IMPLICIT_THREAD_BARRIER=3, EXPLICIT_THREAD_BARRIER=3)
def thread_barriers(play):
    with play.parallel():
        play.plant(play.queue[0])
        play.thread_barrier("barrier")
        play.plant(play.queue[0])


@scene(THREAD_SCENES, CRITICAL=3)
def critical_section(play):
    with play.parallel():
        play.enter_in_turn("critical", True)


@scene(THREAD_SCENES, ORDERED=3)
def ordered_section(play):
    with play.parallel():
        play.enter_in_turn("ordered", True)


@scene(THREAD_SCENES, ORDERED=3)
def ordered_section_of_opari2(play):
    with play.parallel():
        play.enter_in_turn("ordered", False)


@scene(THREAD_SCENES, OPENMP_LOCK=3)
def openmp_lock(play):
    with play.parallel():
        play.hold_in_turn(OPENMP, *(play.named(f"omp_{verb}_lock", "openmp") for verb in ("set", "unset")))


def _mutex_calls(play):
    return [play.named(f"pthread_mutex_{verb}", "pthread", "wrapper") for verb in ("lock", "unlock")]


@scene(THREAD_SCENES, MUTEX=3)
def mutex(play):
    with play.parallel():
        play.hold_in_turn(PTHREAD, *_mutex_calls(play))


@scene(THREAD_SCENES, CONDITION=3)
def condition(play):
    """The wait gives the mutex away and takes it again."""
    (lock, unlock), wait = _mutex_calls(play), play.named("pthread_cond_wait", "pthread", "wrapper")
    with play.parallel():
        released = 0
        for thread in play.queue[1:]:
            turn = next(play.turns)
            play.until(thread, lock, released, late=[("ThreadAcquireLock", PTHREAD, 1, turn)])
            play.enter(thread, wait)
            play.add(thread, "ThreadReleaseLock", PTHREAD, 1, turn)
            released = play.now[thread]
        play.plant(play.queue[0])
        play.enter(play.queue[0], lock)
        for place, thread in enumerate(play.queue):
            turn = next(play.turns)
            play.skip_to(thread, released + 1)
            play.add(thread, "ThreadAcquireLock", PTHREAD, 1, turn)
            play.leave(thread, wait if place else lock)
            released = play.now[thread]
            play.until(thread, unlock, early=[("ThreadReleaseLock", PTHREAD, 1, turn)])


# Scenes that need further locations


def progress_thread(cause="fixed"):
    """The masters post receives and sleep, until another thread has completed them. That one never sleeps."""
    play = Play(cause=cause)
    helpers = [play.location(process) for process in play.processes]
    for helper in helpers:
        play.enter(helper, "spin")
    for step in play.steps():
        for rank in play.ranks:
            play.call(rank, "solve", lasts=DELAY)
        play.plant()
        for rank in play.others:
            play.until(rank, "MPI_Irecv", early=[("MpiIrecvRequest", step)])
            play.skip_to(helpers[rank], play.now[rank])
            completion = ("MpiIrecv", play.leader, play.world, 0, 8, step)
            play.until(helpers[rank], "MPI_Wait", play.send(play.leader, rank), late=[completion])
            play.until(rank, play.named("pthread_cond_wait", "pthread", "wrapper"), play.now[helpers[rank]])
        play.barrier()
    for helper in helpers:
        play.leave(helper, "spin")
    return play


def late_kernel(cause="fixed", waiting_call="cudaDeviceSynchronize", around=None):
    """Each rank runs `solve` on its GPU, and the leader `planted` too. Then all meet in an Allreduce."""
    play = Play(cause=cause)
    streams = [play.stream(rank) for rank in play.ranks]
    for _ in play.steps():
        for rank, stream in enumerate(streams):
            with play.inside([rank] * bool(around), around and play.named(around, "cuda", "code")):
                for name, ticks in (("planted", play.delay * (rank == play.leader)), ("solve", 10_000)):
                    play.until(rank, play.named("cudaLaunchKernel", "cuda", "wrapper"))
                    play.skip_to(stream, play.now[rank])
                    play.call(stream, play.named(name, "cuda", "kernel"), lasts=ticks or 1)
                play.until(rank, play.named(waiting_call, "cuda", "wrapper"), play.now[stream])
        play.collective("MPI_Allreduce", ALLREDUCE)
    return play
