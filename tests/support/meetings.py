"""Made-up runs in which ranks, threads and GPUs meet, and what the replay finds in them.

A tick is a microsecond. In each step of a scene, one party comes DELAY late because it is in `planted`.
"""

from collections import Counter
from contextlib import contextmanager
from types import ModuleType

import numpy as np

from scorep_sigclust import analyze
from scorep_sigclust.formats.otf2.schema import PARADIGMS, ROLES
from scorep_sigclust.model.changes import Predictor
from scorep_sigclust.model.wait_sums import Waits, caused_by
from scorep_sigclust.model.waiting import WaitKind
from scorep_sigclust.plugin import Offer, hookimpl
from support.archives import RANK_GROUP, STREAM, UNDEFINED, Trace

PARTIES, STEPS, DELAY, TRANSFER = 4, 4, 50_000, 2
PLANTED_SECONDS = STEPS * DELAY / 1e6
CAUSES = ("fixed", "moving", "none")
BARRIER, BCAST, GATHER, ALLTOALL, ALLTOALLV, ALLREDUCE, REDUCE, SCAN = 0, 1, 2, 8, 9, 11, 12, 14
CREATE_HANDLE, DESTROY_HANDLE = 17, 18
BEGIN = ("MpiCollectiveBegin",)


class Play(Trace):
    def __init__(self, ranks=PARTIES, cause="fixed"):
        super().__init__(ranks)
        self.resolution, self.ranks, self.cause = 10**6, range(ranks), cause
        self.leader, self.delay = 1, DELAY * (cause != "none")
        self.others = [rank for rank in self.ranks if rank != self.leader]
        self.window = self.define("RmaWin", self.string("window"), self.world, 0)
        for rank in self.ranks:
            self.enter(rank, "main", after=1)

    def named(self, name, paradigm, role="function"):
        return self.region(name, PARADIGMS.index(paradigm), ROLES.index(role))

    def partners(self, ranks):
        return self.group(RANK_GROUP, ranks)

    def stream(self, rank):
        return self.location(self.processes[rank], STREAM)

    def skip_to(self, location, time):
        self.now[location] = max(self.now[location], time)

    @contextmanager
    def inside(self, locations, region):
        for location in locations:
            self.enter(location, region)
        yield
        for location in locations:
            self.leave(location, region)

    def until(self, location, region, time=0, early=(), late=()):
        """A call that ends TRANSFER after `time`, with records at its start and at its end."""
        with self.inside([location], region):
            for record in early:
                self.add(location, *record)
            self.now[location] = max(self.now[location], time) + TRANSFER
            for record in late:
                self.add(location, *record)

    def plant(self, location=None):
        self.call(self.leader if location is None else location, "planted", lasts=self.delay)

    def meet(self, region, early=(), late=lambda rank: (), needs=None):
        """Each rank leaves once those that it needs have come, which are by default all."""
        arrivals = dict(self.now)
        for rank in self.ranks:
            last = max(arrivals[other] for other in (needs(rank) if needs else self.ranks))
            self.until(rank, region, last, early, late(rank))

    def collective(self, region, operation, sizes=lambda rank: (8, 8), root=UNDEFINED, comm=None, needs=None):
        comm = self.world if comm is None else comm
        self.meet(region, [BEGIN], lambda r: [("MpiCollectiveEnd", operation, comm, root, *sizes(r))], needs)

    def barrier(self):
        self.collective("MPI_Barrier", BARRIER, lambda rank: (0, 0))

    def send(self, sender, receiver):
        """Gives the time at which it began."""
        start = self.now[sender]
        self.until(sender, "MPI_Send", early=[("MpiSend", receiver, self.world, 0, 8)])
        return start

    def receive(self, receiver, sender, sent=0):
        self.until(receiver, "MPI_Recv", sent, late=[("MpiRecv", sender, self.world, 0, 8)])

    def steps(self):
        for step in range(STEPS):
            self.leader = step % PARTIES if self.cause == "moving" else 1
            self.others = [party for party in range(PARTIES) if party != self.leader]
            yield step

    def perform(self, *scenes):
        """Each scene is a region of its name, and the ranks are in step at its start and its end."""
        for scene in scenes:
            for _ in self.steps():
                self.barrier()
                with self.inside(self.ranks, scene.__name__):
                    scene(self)
                    self.barrier()
        return self

    def finish(self, directory):
        for rank in self.ranks:
            self.leave(rank, "main")
        return self.write(directory)

    def analyse(self, directory, **options):
        return analyze(self.finish(directory / "trace"), jobs=1, disable=["iterations"], **options)


def _below(result, cells, scene):
    tree = result.run.tree
    return (
        cells[tree.below(tree.where(lambda region: region.name == scene))[cells["path"]]] if scene else cells
    )


def waits_in(result, scene=None):
    """Seconds by the kind's name."""
    found = Counter()
    for cell in _below(result, result.products[Waits].cells, scene):
        found[WaitKind(cell["kind"]).name] += float(cell["inside"])
    return found


def costs_in(result, scene=None, seconds=caused_by):
    """Seconds of delay cost by region."""
    cells, found = _below(result, np.concatenate(list(result.products[Waits].costs)), scene), Counter()
    for path, own in zip(cells["path"].tolist(), seconds(cells).tolist(), strict=True):
        found[result.run.tree.regions[path].name] += own
    return found


def critical_in(result, scene=None):
    return costs_in(result, scene, lambda cells: cells["critical_inside"])


def savings(source, **versions):
    """Seconds by which each version would be shorter. Each is a function of `paths(name)`."""
    found = {}

    def predict(result, context):
        def paths(name):
            return result.run.tree.where(lambda region: region.name.startswith(name))

        predictor = result.products[Predictor]
        windows = predictor.predict([[version(paths)] for version in versions.values()])
        found.update((name, predictor.window - own) for name, own in zip(versions, windows, strict=True))

    plugin = ModuleType("predicting")
    plugin.sigclust_findings = hookimpl(lambda: [Offer("predicting", "asks the replay", predict)])
    analyze(source, jobs=1, plugins=[plugin], disable=["iterations"])
    return found
