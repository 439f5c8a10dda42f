"""Ranks that are kept beside the representatives."""

from types import SimpleNamespace

import numpy as np
import otf2
import pytest
from support import EXAMPLE
from support.archives import Trace
from support.waits import Program

from scorep_sigclust import analyze
from scorep_sigclust.errors import InputError
from scorep_sigclust.plugin import Annotator, Offer, hookimpl


def test_the_rank_that_sets_the_run_time_is_kept_within_a_smooth_spread(tmp_path):
    archive = Trace(64)
    for rank, master in enumerate(archive.masters):
        busy = 64 + (rank * 13) % 64
        archive.call(master, "compute", lasts=busy)
        archive.call(master, "MPI_Barrier", lasts=128 - busy)
    result = analyze(archive.write(tmp_path), disable="efficiency")
    assert len(result.clusters) == 1 and 59 in result.kept


@pytest.mark.parametrize("name", ["npb-lu-256", "npb-ft-W-16", "eztrace-lammps-8"])
def test_a_blamed_rank_is_in_the_reduced_trace(name, trace, tmp_path):
    result = analyze(trace(name), tmp_path / "result", jobs=1, write="trace", keep_numbering=True)
    blamed = [finding["ranks"] for finding in result.findings if finding["ranks"]]
    with otf2.reader.open(str(result.output / "traces.otf2")) as reduced:
        recorded = {
            rank
            for rank, process in enumerate(reduced.definitions.location_groups)
            if any(one.number_of_events for one in reduced.definitions.locations if one.group is process)
        }
    assert blamed and all(recorded.intersection(ranks) for ranks in blamed)


@pytest.mark.parametrize("root", [0, 5, 11])
def test_the_main_cause_of_waiting_is_kept_without_a_finding(root, tmp_path):
    """The root does the same work and calls as all others, but leaves one of these calls late."""
    program = Program(tmp_path, 16)
    for _ in range(10):
        for rank in program.ranks:
            program.call(rank, "MPI_Pack", program.now[rank] + (900 if rank == root else 100))
            program.work(rank, 1000 + rank)
        program.collective("Barrier")
    result = program.analyse()
    assert result.annotations["waits"]["causes"][0]["ranks"] == [root]
    assert root not in result.representatives and not any(one["ranks"] == [root] for one in result.findings)
    assert root in result.kept


def findings():
    return [{"kind": "odd", "ranks": ranks, "text": "odd"} for ranks in ([1, 2], [7, 8, 9, 10], [])]


@pytest.mark.parametrize(
    "hook",
    [
        {"sigclust_findings": lambda: [Offer("odd", "odd", lambda *_: findings())]},
        {
            "sigclust_annotators": lambda: [
                Annotator("odd", "odd", lambda own, _: own.findings.extend(findings()))
            ]
        },
    ],
)
def test_a_plugins_findings_keep_a_few_ranks_or_one_of_many(hook):
    plugin = SimpleNamespace(__name__="odd", **{name: hookimpl(make) for name, make in hook.items()})
    result = analyze(EXAMPLE, jobs=1, plugins=[plugin])
    first, second, third = sorted(set(result.kept) - set(analyze(EXAMPLE, jobs=1).kept))
    assert (first, second) == (1, 2) and 7 <= third <= 10
    assert [sorted(series.points) for series in result.series] == [result.kept]


def test_neighbours_keeps_the_other_end_of_each_representatives_messages(trace):
    result = analyze(trace("sweep3d-256"), jobs=1, select="neighbours")
    rows, columns = np.divmod(np.arange(256), 16)
    for rank in result.representatives:
        beside = np.flatnonzero(abs(rows - rows[rank]) + abs(columns - columns[rank]) == 1)
        assert set(beside) <= set(result.kept)
    assert len(result.kept) < 40


def test_a_profile_has_no_neighbours():
    with pytest.raises(InputError, match="'neighbours' needs a trace"):
        analyze(EXAMPLE / "profile.cubex", select="neighbours")
