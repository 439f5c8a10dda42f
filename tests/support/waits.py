"""Plays MPI programs, and notes how long each rank truly waited. A tick is a millisecond."""

from collections import Counter

import numpy as np

from scorep_sigclust import analyze
from scorep_sigclust.model.events import Kind
from scorep_sigclust.model.wait_sums import Waits, caused_by
from scorep_sigclust.model.waiting import WaitKind
from scorep_sigclust.testing import WORLD, ArchiveBuilder, event_rows

TICK, NO_ROOT = 10**6, 2**32 - 1
OPERATIONS = {"Barrier": 0, "Bcast": 1, "Alltoallv": 9, "Allreduce": 11, "Reduce": 12, "Scan": 14}
COLLECTIVE_WAITS = {
    "Barrier": WaitKind.BARRIER,
    "Bcast": WaitKind.LATE_BROADCAST,
    "Alltoallv": WaitKind.ALLTOALLV,
    "Allreduce": WaitKind.ALL_TO_ALL,
    "Reduce": WaitKind.EARLY_REDUCE,
    "Scan": WaitKind.EARLY_SCAN,
}


class Program:
    """Each method plays one exchange to its end. A transfer takes one tick, and ideally none."""

    def __init__(self, directory, ranks, ranks_per_node=64):
        self.builder, self.ranks = ArchiveBuilder(directory, ranks, ranks_per_node), range(ranks)
        self.events = [[(0, Kind.ENTER, self.builder.region("main"))] for _ in self.ranks]
        self.now, self.ideal = [0] * ranks, [0] * ranks
        self.waits = Counter()  # by rank and kind
        self._comms, self._requests = {tuple(self.ranks): WORLD}, 0

    def call(self, rank, name, until, early=(), late=()):
        region, start = self.builder.region(name), self.now[rank]
        self.events[rank] += [(start, Kind.ENTER, region), *((start, *record) for record in early)]
        self.events[rank] += [*((until, *record) for record in late), (until, Kind.LEAVE, region)]
        self.now[rank] = until

    def work(self, rank, ticks, name="work"):
        self.call(rank, name, self.now[rank] + ticks)
        self.ideal[rank] += ticks

    def _wait(self, rank, kind, until, since=None):
        self.waits[rank, kind] += max(until - (self.now[rank] if since is None else since), 0)

    def request(self):
        self._requests += 1
        return self._requests

    def send(self, sender, receiver, tag=0):
        """Buffered. Gives what `receive` takes."""
        sent = sender, receiver, tag, self.now[sender], self.ideal[sender]
        self.call(sender, "MPI_Send", self.now[sender] + 1, [(Kind.SEND, receiver, WORLD, tag, 8)])
        return sent

    def receive(self, sent, name="MPI_Recv", kind=WaitKind.LATE_SENDER, request=None):
        sender, receiver, tag, time, ideal = sent
        self._wait(receiver, kind, time)
        record = (Kind.RECV if request is None else Kind.IRECV, sender, WORLD, tag, 8, request or 0)
        self.call(receiver, name, max(self.now[receiver], time) + 1, late=[record])
        self.ideal[receiver] = max(self.ideal[receiver], ideal)

    def post(self, receiver):
        request = self.request()
        self.call(receiver, "MPI_Irecv", self.now[receiver] + 1, [(Kind.IRECV_REQUEST, request)])
        return request

    def message(self, sender, receiver):
        self.receive(self.send(sender, receiver))

    def synchronous(self, sender, receiver):
        sent = sender, receiver, 0, self.now[sender], self.ideal[sender]
        self._wait(sender, WaitKind.LATE_RECEIVER, self.now[receiver])
        end = max(self.now[sender], self.now[receiver]) + 1
        self.call(sender, "MPI_Ssend", end, [(Kind.SEND, receiver, WORLD, 0, 8)])
        self.receive(sent)

    def probed(self, sender, receiver):
        sent = self.send(sender, receiver)
        self._wait(receiver, WaitKind.PROBE, sent[3])
        self.call(receiver, "MPI_Probe", max(self.now[receiver], sent[3]) + 1)
        self.receive(sent)

    def _poll(self, rank, name, until):
        """Two ticks in each call, and one of work after it."""
        while self.now[rank] + 2 <= until:
            self.waits[rank, WaitKind.POLLING] += 2
            self.call(rank, name, self.now[rank] + 2)
            self.work(rank, 1, "between")

    def tested(self, sender, receiver):
        sent, request = self.send(sender, receiver), self.post(receiver)
        if self.now[receiver] + 2 > sent[3]:
            self.receive(sent, "MPI_Wait", request=request)
        else:
            self._poll(receiver, "MPI_Test", sent[3])
            self.receive(sent, "MPI_Test", WaitKind.POLLING, request)

    def iprobed(self, sender, receiver):
        sent = self.send(sender, receiver)
        self._poll(receiver, "MPI_Iprobe", sent[3])
        self._wait(receiver, WaitKind.POLLING, sent[3])
        self.call(receiver, "MPI_Iprobe", max(self.now[receiver], sent[3]) + 1)
        self.receive(sent)

    def shift(self, members):
        """Around a ring with MPI_Sendrecv, whose sends are not buffered."""
        now, ideal = list(self.now), list(self.ideal)
        for place, rank in enumerate(members):
            left, right = members[place - 1], members[(place + 1) % len(members)]
            self._wait(rank, WaitKind.LATE_SENDER, now[left])
            self._wait(rank, WaitKind.SENDRECV, now[right], max(now[rank], now[left]))
            records = [(Kind.SEND, right, WORLD, 0, 8)], [(Kind.RECV, left, WORLD, 0, 8)]
            self.call(rank, "MPI_Sendrecv", max(now[left], now[rank], now[right]) + 1, *records)
            self.ideal[rank] = max(ideal[rank], ideal[left])

    def collective(self, name, members=None, blocking=True):
        """The first member is the root."""
        members = tuple(members or self.ranks)
        if members not in self._comms:
            self._comms[members] = self.builder.communicator("", members)
        now, ideal = list(self.now), list(self.ideal)
        for place, rank in enumerate(members):
            needs = {"Bcast": members[:1], "Reduce": members * (not place), "Scan": members[: place + 1]}
            needed = [rank, *needs.get(name, members)]
            last, rooted = max(now[other] for other in needed), name in ("Bcast", "Reduce")
            sizes = {"Barrier": (0, 0), "Bcast": (8 * (not place), 8), "Reduce": (8, 8 * (not place))}
            end = OPERATIONS[name], self._comms[members], 0 if rooted else NO_ROOT, *sizes.get(name, (8, 8))
            if blocking:
                self._wait(rank, COLLECTIVE_WAITS[name], last)
                self.call(
                    rank, f"MPI_{name}", last + 1, [(Kind.COLLECTIVE_BEGIN,)], [(Kind.COLLECTIVE_END, *end)]
                )
            else:
                request = self.request()
                self.call(rank, f"MPI_I{name.lower()}", now[rank] + 1, [(Kind.COLLECTIVE_REQUEST, request)])
                self.work(rank, 3, "overlap")
                self._wait(rank, WaitKind.NONBLOCKING_COLLECTIVE, last)
                completion = [(Kind.COLLECTIVE_COMPLETE, *end, request)]
                self.call(rank, "MPI_Wait", max(self.now[rank], last) + 1, late=completion)
            self.ideal[rank] = max(self.ideal[rank], *(ideal[other] for other in needed))

    def play_at_random(self, random, steps):
        pairs = (self.message, self.synchronous, self.probed, self.tested, self.iprobed)
        for _ in range(steps):
            for rank in self.ranks:
                self.work(rank, random.randint(1, 20), random.choice(("solve", "pack")))
            members = random.sample(self.ranks, random.randint(2, len(self.ranks)))
            sort = random.randrange(8)
            if sort < len(pairs):
                pairs[sort](*members[:2])
            elif sort == len(pairs):
                self.shift(members)
            else:
                self.collective(random.choice(list(OPERATIONS)), members, random.random() < 0.7)

    def write(self, clock=lambda rank, time: time, keeps=lambda rank, event: True):
        for rank, events in enumerate(self.events):
            events = [*events, (self.now[rank], Kind.LEAVE, self.builder.region("main"))]
            own = [(clock(rank, event[0] * TICK), *event[1:]) for event in events if keeps(rank, event)]
            self.builder.add_rank(rank, [event_rows(own)])
        return self.builder.close()

    def analyse(self, **changes):
        return analyze(self.write(**changes), jobs=1, disable=["iterations"])


def waits_of(result):
    """Milliseconds by rank and kind, as in `Program.waits`."""
    found = Counter()
    for location, _, kind, seconds, _ in result.products[Waits].cells.tolist():
        found[int(result.run.system.location_ranks[location]), WaitKind(kind)] += round(seconds * 1000)
    return +found


def cost_cells(result):
    return np.concatenate(list(result.products[Waits].costs))


def costs_of(result):
    """Milliseconds of delay cost by rank and region."""
    cells, found = cost_cells(result), Counter()
    for cell, seconds in zip(cells, caused_by(cells), strict=True):
        rank = int(result.run.system.location_ranks[cell["location"]])
        found[rank, result.run.tree.regions[cell["path"]].name] += float(np.round(seconds * 1000, 6))
    return +found
