"""A kept rank that recording slows is no imbalance of the program, and a real one stays."""

import numpy as np
import pytest

from scorep_sigclust import analyze
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.definitions import Region
from scorep_sigclust.model.profile import Profile
from scorep_sigclust.model.run import Run
from scorep_sigclust.plugin import Source, hookimpl
from scorep_sigclust.testing.runs import system_of

BARRIER = Region("MPI_Barrier", paradigm="mpi")
REGIONS = [Region("app", role="artificial"), Region("work", paradigm="compiler"), BARRIER, BARRIER]
TREE = CallTree(np.array([-1, 0, 1, 0]), REGIONS, [()] * 4)


def result_of(directory, work, filtered=()):
    """Return the result of a profile in which the ranks work, and then wait for the slowest."""
    time, visits = np.zeros((len(work), 4)), np.zeros((len(work), 4), np.uint64)
    visits[:, 0] = 1
    for rank, seconds in enumerate(work):
        paths = [0, 3] if rank in filtered else [1, 2]
        time[rank, paths] = seconds, max(work) - seconds
        visits[rank, paths] = 1
    system = system_of(len(work))
    profile = Profile.of_arrays(system, {"time": time, "visits": visits}, {})

    class Generated:
        @hookimpl
        def sigclust_sources(self):
            def read(path, context):
                return Run(path, "profile", system, TREE, profile, {"visits": np.zeros(len(work), np.int64)})

            yield Source("generated", "", lambda path, settings: path, read, order=0)

    source = directory.with_suffix(".generated")
    source.touch()
    return analyze(source, directory, plugins=[Generated()], jobs=1, split="none", write="profile")


@pytest.mark.parametrize(
    ("before", "after", "is_slowed", "balance"),
    [
        ((1.0, 1.0), (1.2, 1.0), True, 1.0),
        ((1.0, 1.0), (1.01, 1.0), False, 1.005 / 1.01),
        ((1.0, 1.0), (1.0, 1.2), False, 1.1 / 1.2),
        ((1.2, 1.0), (1.2, 1.0), False, 1.1 / 1.2),
    ],
)
def test_only_a_new_lead_of_the_kept_rank_is_put_down_to_recording(
    tmp_path, before, after, is_slowed, balance
):
    first = result_of(tmp_path / "first", before)
    assert first.representatives.tolist() == [0]
    profile = result_of(tmp_path / "second", after, filtered=[1]).output / "profile.cubex"
    second = analyze(profile, earlier=first.output, jobs=1)
    assert second.annotations["second_run"]["slowed"] == ([0] if is_slowed else [])
    assert second.annotations["efficiency"]["load_balance"] == pytest.approx(balance)
    assert second.annotations["efficiency"]["estimated"] == is_slowed
