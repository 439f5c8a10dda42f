"""Which thread is followed, and what counts as its computation."""

import numpy as np
import pytest
from support.archives import Trace

from scorep_sigclust import analyze
from scorep_sigclust.analyses.iterations.product import Timeline
from scorep_sigclust.model.budget import time_budget


def test_the_thread_that_calls_mpi_init_is_followed(tmp_path):
    archive = Trace(2)
    for rank, master in enumerate(archive.masters):
        archive.call(master, "join", lasts=200)
        second, helper = (archive.location(archive.processes[rank]) for _ in range(2))
        archive.call(helper, "MPI_Test", after=5)
        archive.call(second, "MPI_Init")
        for _ in range(12):
            archive.call(second, "work", lasts=9)
            archive.call(second, "MPI_Allreduce")
        archive.call(second, "MPI_Finalize")
    found = analyze(archive.write(tmp_path), jobs=1).summary()["iterations"]
    assert (found["ranks"], found["seconds"]) == (2, [10] * 12)


def test_forks_and_joins_are_no_computation(trace):
    result = analyze(trace("lulesh-8x2"), jobs=1, disable="waits")
    budget, timeline = time_budget(result.run), result.products[Timeline]
    useful, forks = (part[budget.main_threads].mean() for part in (budget.useful, budget.fork_join))
    shares = [timeline.shares[cluster][:, 0].mean() for cluster in result.labels.tolist()]
    assert forks > useful
    assert np.mean(shares) * timeline.seconds == pytest.approx(useful, abs=0.1 * forks)
