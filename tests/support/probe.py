"""Generated runs with a simulated probe, in which causes are planted."""

import numpy as np

import scorep_sigclust
from scorep_sigclust.model.events import Kind
from scorep_sigclust.testing import ArchiveBuilder, event_rows, with_counters

IDLE_NS, LOADS = 100.0, 256
KERNELS = {"stream": 0.06, "in_cache": 0.04}


class ProbedRun:
    """Steps of two kernels and a barrier. Change the factors of [nodes, steps, kernels], then analyse."""

    def __init__(self, nodes=1, per_node=2, steps=100, seed=0):
        self.nodes, self.per_node, self.steps = nodes, per_node, steps
        self.random = np.random.default_rng(seed)
        self.latency, self.time = np.ones((2, nodes, steps, len(KERNELS)))
        self.loads = LOADS
        self.with_counters = False

    def write(self, directory):
        seconds = self.time * list(KERNELS.values()) * self.random.lognormal(0, 0.02, self.time.shape)
        lengths = seconds.sum(2).max(0) + 1e-4
        self.starts = np.cumsum(lengths) - lengths  # of each step
        builder = ArchiveBuilder(directory, self.nodes * self.per_node, self.per_node)
        names = ["probe_ns", "probe_loads"]
        if self.with_counters:
            names += ["L1_MISS_WAIT", "L1D_CACHE_REFILL"]
        metric = builder.counters(*names)
        main, *regions = map(builder.region, ("main", *KERNELS, "MPI_Barrier"))
        for node in range(self.nodes):
            ends = (self.starts[:, None] + np.column_stack([seconds[node].cumsum(1), lengths])).ravel()
            ticks = np.round(np.append(0, ends) * 1e9).astype(np.int64).tolist()
            events = [(0, Kind.ENTER, main)]
            for call, region in enumerate(regions * self.steps):
                events += [(ticks[call], Kind.ENTER, region), (ticks[call + 1], Kind.LEAVE, region)]
            rows = event_rows([*events, (ticks[-1], Kind.LEAVE, main)])
            readings = [*self._probe(node, ends, rows["time"] / 1e9), rows["time"] // 10, rows["time"] // 500]
            values = np.column_stack(readings[: len(names)]).astype(np.uint64)
            for rank in range(node * self.per_node, (node + 1) * self.per_node):
                builder.add_rank(rank, [with_counters(rows, metric, values)])
        return builder.close()

    def _probe(self, node, call_ends, event_times):
        """The totals of nanoseconds and loads at each event."""
        times = np.cumsum(self.random.uniform(0.04, 0.06, int(call_ends[-1] / 0.04)))
        times = times[times < call_ends[-1]]
        factors = np.pad(self.latency[node], ((0, 0), (0, 1)), constant_values=1).ravel()
        samples = (
            IDLE_NS * factors[call_ends.searchsorted(times)] * self.random.lognormal(0, 0.03, len(times))
        )
        taken = times.searchsorted(event_times)
        return np.append(0, np.cumsum(samples * self.loads))[taken], taken * self.loads

    def analyse(self, directory, **options):
        return scorep_sigclust.analyze(self.write(directory / "run"), jobs=1, **options)


def memory_findings(result):
    return [one for one in result.findings if one["kind"].startswith("memory-")]
