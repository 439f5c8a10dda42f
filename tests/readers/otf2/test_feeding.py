"""What collectors get: chosen kinds of event, calls, scratch and a finishing step."""

from dataclasses import replace

import numpy as np
import pytest
from support import EXAMPLE
from support.archives import RandomTrace, Trace
from support.plugins import crash, plugin

from scorep_sigclust import SigclustError, analyze
from scorep_sigclust.formats.otf2.archive import Archive
from scorep_sigclust.formats.otf2.events import EventFiles
from scorep_sigclust.formats.otf2.library import LibraryReader
from scorep_sigclust.model.events import SPENT_ROW, Kind
from scorep_sigclust.native.rows import shared_row
from scorep_sigclust.plugin import Annotator, Collector
from scorep_sigclust.testing import ContractError, check_plugin, ring

MESSAGES = (Kind.SEND, Kind.ISEND, Kind.RECV, Kind.IRECV)


def keep_rows(state, batch):
    names = [hash(batch.regions_of(path)) for path in batch.path.tolist()]
    columns = batch.time, batch.kind, batch.fields, batch.partner, np.array(names)
    state += [[batch.location, *row] for row in zip(*(column.tolist() for column in columns), strict=True)]


def keep_calls(state, batch):
    for call, first in zip(batch.calls, [0, *batch.calls["records_end"]], strict=False):
        name = batch.regions[call["region"]].name if call["region"] >= 0 else None
        records = batch.records[first : call["records_end"]][["kind", "partner", "tag", "request"]]
        state.append((batch.rank, name, int(call["enter"]), int(call["leave"]), records.tolist()))


def collected(path, *collectors, **options):
    names = [collector.name for collector in collectors]
    return analyze(path, plugins=[plugin(*collectors)], collect=names, **{"jobs": 1, **options}).run


def rows_of(name, kinds):
    return Collector(name, "", list, keep_rows, list.__add__, kinds=kinds)


def spill(files, batch):
    with (batch.scratch / str(batch.location)).open("ab") as file:
        batch.spent.tofile(file)
    files[batch.rank, batch.location] = batch.scratch / str(batch.location)


def seconds_per_path(files, reading, context):
    ticks = np.zeros((reading.run.system.location_count, len(reading.run.tree)))
    for (rank, location), path in files.items():
        spent = np.fromfile(path, SPENT_ROW)
        np.add.at(ticks[location], reading.paths_of(rank)[spent["path"]], spent["ticks"])
    return ticks / reading.ticks_per_second


SPILLING = Collector("spent", "", dict, spill, dict.__or__, calls=True, finish=seconds_per_path)


@pytest.mark.parametrize("name", ["tiny-comms-8", "tiny-perf-8", "tiny-omp-tasks-4x3"])
def test_chosen_kinds_are_those_of_the_otf2_package(trace, name):
    archive = Archive(trace(name) / "traces.otf2")
    library = LibraryReader(EventFiles(archive.files, archive.anchor))
    expected = [
        [location, int(row["time"]), int(row["kind"]), row["fields"].tolist()]
        for location, files in enumerate(files for own in archive.location_files for files in own)
        for rows in library.batches(files)
        for row in rows
    ]
    both = collected(trace(name), rows_of("all", None), rows_of("some", MESSAGES)).collected
    assert [row[:4] for row in both["all"]] == expected
    alone = collected(trace(name), rows_of("some", MESSAGES)).collected["some"]
    assert alone == both["some"] == [row for row in both["all"] if row[2] in MESSAGES]
    assert collected(trace(name), rows_of("all", None), reader="otf2").collected["all"] == both["all"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_spilled_time_adds_up_to_the_profile(tmp_path, jobs):
    for path in (EXAMPLE, ring(tmp_path / "run", 300, steps=2).anchor):
        run = collected(path, SPILLING, jobs=jobs)
        times = np.concatenate([slab.values("time") for slab in run.profile.slabs()])
        np.testing.assert_allclose(run.collected["spent"], times, atol=1e-12)


def test_calls_have_their_records(tmp_path):
    run = Trace(2)
    for rank in range(2):
        run.enter(rank, "main")
        run.call(rank, "MPI_Irecv", ("MpiIrecvRequest", 9), after=2)
        run.add(rank, "MpiSend", 1 - rank, run.world, 5, 8, after=1)
        run.enter(rank, "MPI_Wait")
        run.call(rank, "MPI_Test", ("MpiIrecv", 1 - rank, run.world, 5, 8, 9))
        run.leave(rank, "MPI_Wait", 3)
        run.leave(rank, "main")
    calls = Collector("calls", "", list, keep_calls, list.__add__, calls=True)
    assert collected(run.write(tmp_path), calls).collected["calls"][:3] == [
        (0, "MPI_Irecv", 2, 3, [(Kind.IRECV_REQUEST, -1, 0, 9)]),
        (0, None, 4, 4, [(Kind.SEND, 1, 5, 0)]),
        (0, "MPI_Wait", 4, 8, [(Kind.IRECV, 1, 5, 9)]),
    ]


def test_calls_do_not_depend_on_batches_or_the_reader(tmp_path):
    anchor = ring(tmp_path / "run", 3, steps=1500).anchor
    calls = Collector("calls", "", list, keep_calls, list.__add__, calls=True)
    fast, slow = (collected(anchor, calls, reader=reader).collected["calls"] for reader in ("native", "otf2"))
    assert len(fast) > 4500 and fast == slow


@pytest.mark.parametrize("step", ["close", "finish"])
def test_a_failing_last_step_names_its_plugin(step):
    broken = replace(SPILLING, **{step: crash})
    with pytest.raises(SigclustError, match=r"plugin theirs.* failed in its collector spent: KeyError"):
        collected(EXAMPLE, broken)
    result = analyze(EXAMPLE, plugins=[plugin(broken, Annotator("a", "", crash, collectors=("spent",)))])
    assert ["collector spent" in warning for warning in result.warnings if "theirs" in warning] == [True]


@pytest.mark.slow
def test_the_contract_check_compares_finished_results():
    check_plugin(plugin(SPILLING))
    unmapped = replace(SPILLING, finish=worker_numbers)
    with pytest.raises(ContractError, match="depends on the numbers of call paths"):
        check_plugin(plugin(unmapped))


def worker_numbers(files, reading, context):
    return [np.fromfile(path, SPENT_ROW)["path"].tolist() for path in files.values()]


def test_a_row_with_another_layout_than_its_structure_is_refused():
    with pytest.raises(ImportError, match="Event has another layout"):
        shared_row("Event", [("time", "u8")])
    with pytest.raises(ImportError, match="SpentRow"):  # of the right size
        shared_row("SpentRow", [("path", "u2"), ("ticks", "V6")])


@pytest.mark.parametrize("seed", [0, 2, 13])
def test_collectors_of_calls_do_not_change_the_profile(tmp_path, seed):
    """These have records outside all calls: before a parameter, and after the last region."""
    source = RandomTrace(seed, 400).write(tmp_path / "in")
    runs = [analyze(source, disable=["iterations", *others]).run for others in ([], ["waits"])]
    assert runs[0].profile.by_rank("time").tolist() == runs[1].profile.by_rank("time").tolist()
