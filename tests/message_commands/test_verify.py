"""`verify` passes what the main job wrote, and fails on every kind of difference."""

import json
import shutil
from itertools import combinations

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import EXAMPLE, SHARED, cli, need_shared
from support.archives import Trace, analyze, ring
from support.messages import edit_summary, move_rank

from scorep_sigclust.formats.messages.store import open_store
from scorep_sigclust.formats.stored import load_summary
from scorep_sigclust.message_commands.calls import CallPaths, Calls
from scorep_sigclust.message_commands.differences import first_difference
from scorep_sigclust.message_commands.verify.verification import verify
from scorep_sigclust.model.run import LEVELS
from scorep_sigclust.plugin import Signature, hookimpl

ARCHIVES = sorted(path.name.removesuffix(".tar.xz") for path in SHARED.glob("traces/*/*.tar.xz"))
CHECKS = ["MPI events", "times", "clusters", "kept ranks", "definitions", "errors"]


@pytest.fixture
def result(tmp_path):
    def make(source=EXAMPLE, **options):
        analyze(source, tmp_path / "result", **{"write": "trace,messages", "force": True, **options})
        return tmp_path / "result"

    return make


def not_ok(source, directory, outcome="MISMATCH"):
    """The text of each check with that outcome. All others must have passed."""
    checks = verify(source, directory, 1)
    assert [check.name for check in checks] == CHECKS
    assert {check.outcome for check in checks} <= {"ok", outcome}, checks
    return {check.name: "\n".join(check.lines) for check in checks if check.outcome == outcome}


@pytest.mark.parametrize("name", ARCHIVES or ["heat-noisy-36"])
def test_every_shared_trace_matches_its_result(trace, result, name):
    assert not not_ok(trace(name), result(trace(name), split="auto"))


@pytest.mark.parametrize(
    "options",
    [
        {"keep_numbering": True},
        {"keep": "0-34"},
        {"keep": "0-34", "keep_numbering": True},
        {"keep": "0-35"},
        {"max_clusters": 2},
    ],
)
@pytest.mark.slow
def test_options_that_change_the_reduced_trace(result, options):
    assert not not_ok(EXAMPLE, result(**options))


def test_the_command_prints_the_events_and_errors(result, tmp_path):
    ring(4, steps=5).write(tmp_path / "in")
    done = cli("verify", tmp_path / "in", result(tmp_path / "in"))
    assert (done.returncode, done.stderr) == (0, "")
    assert f"{4 * 5 * 6} events of 4 ranks" in done.stdout and "useful time 0.00%" in done.stdout


def test_one_changed_tag_of_a_dropped_rank_is_named(result, tmp_path):
    run = ring(4, steps=5)
    run.write(tmp_path / "in")
    directory = result(tmp_path / "in")
    rank = next(rank for rank in range(4) if rank not in load_summary(directory)["kept"])
    place = [n for n, event in enumerate(run.events[rank]) if event[1] == "MpiSend"][3]
    time, kind, (peer, comm, _, size), attributes = run.events[rank][place]
    run.events[rank][place] = time, kind, (peer, comm, 8, size), attributes
    run.write(tmp_path / "other")
    done = cli("verify", tmp_path / "other", directory)
    assert done.returncode == 1 and f"rank {rank}, MPI event 20" in done.stderr
    text = not_ok(tmp_path / "other", directory)["MPI events"]
    assert "input:  main > MPI_Send" in text and text.index("tag 8") < text.index("result:") < text.index(
        "tag 7"
    )


def test_another_run_of_the_same_program_fails(trace, result):
    found = not_ok(trace("heat-quiet-36"), result())
    assert found.keys() == {"times", "kept ranks", "definitions", "errors"}
    assert ", event 1\n" in found["kept ranks"]


def test_one_tick_of_a_kept_rank_is_noticed(result, tmp_path):
    run = ring(2)
    run.write(tmp_path / "in")
    directory = result(tmp_path / "in", keep="0,1")
    run.events[1][2] = (run.events[1][2][0] - 1, *run.events[1][2][1:])
    run.write(tmp_path / "other")
    assert not_ok(tmp_path / "other", directory)["kept ranks"].startswith("rank 1, event 3\n")


def test_a_run_of_another_size_fails(result, tmp_path):
    ring(4).write(tmp_path / "in")
    done = cli("verify", tmp_path / "in", result())
    assert done.returncode == 1 and "the input has 4 ranks, the result 36" in done.stderr


@pytest.mark.parametrize("harm", ["events", "clock offsets"])
def test_a_harmed_reduced_trace_fails(result, tmp_path, harm):
    run = ring(2)
    run.offsets[0] = [(0, 0), (100, 50)]
    run.write(tmp_path / "in")
    directory = result(tmp_path / "in", keep="0,1")
    suffix = ".evt" if harm == "events" else ".def"
    shutil.copy(directory / f"traces/1{suffix}", directory / f"traces/0{suffix}")
    assert not_ok(tmp_path / "in", directory)["kept ranks"].startswith("rank 0, event ")


def test_a_rank_in_the_wrong_cluster_is_found_by_its_events(result):
    directory = result()
    rank = next(rank for rank in (0, 5) if rank not in load_summary(directory)["kept"])
    edit_summary(directory, lambda summary: move_rank(summary, rank, beside=14))
    text = not_ok(EXAMPLE, directory)["clusters"]
    assert (
        f"rank {rank} is not like rank" in text
        and f"rank {rank}, MPI event 23: calls main > timestep" in text
    )


def test_a_finer_level_than_the_clusters_have_fails(result):
    """As after a collision of hashes."""
    directory = result()
    edit_summary(directory, lambda summary: summary.update(signature="peers"))
    assert "at peers: different partner" in not_ok(EXAMPLE, directory)["clusters"]


def test_equal_scripts_are_not_trusted_where_communicators_renumber_ranks(result, tmp_path):
    """Both send to the next rank of the world and of a second communicator. For rank 0 those are one."""
    run = Trace(4)
    other = run.comm([0, 1, 3, 2])
    for rank in (0, 1):
        for comm in (run.world, other):
            run.call(rank, "MPI_Send", ("MpiSend", rank + 1, comm, 0, 8))
    directory = result(run.write(tmp_path / "in"), signature="sequence")
    edit_summary(directory, lambda summary: summary.update(signature="pattern"))
    assert "different partner" in not_ok(tmp_path / "in", directory)["clusters"]


@pytest.mark.slow
def test_workers_name_the_same_mismatch(result, tmp_path):
    run = ring(300)  # more than one task
    directory = result(run.write(tmp_path / "in"))
    for rank in (100, 290):
        run.call(rank, "MPI_Barrier")
    source = run.write(tmp_path / "other")
    assert verify(source, directory, 2) == verify(source, directory, 1)
    assert verify(source, directory, 2)[0].lines[0].startswith("rank 100, MPI event 13")


@pytest.mark.parametrize("block", [lambda s: s["error"], lambda s: s["clusters"][1]["error"]])
def test_an_edited_error_fails(result, block):
    directory = result()
    edit_summary(directory, lambda summary: block(summary).update(time=block(summary)["time"] * 0.999))
    assert not_ok(EXAMPLE, directory).keys() == {"errors"}


@pytest.mark.parametrize(
    ("source", "options", "given", "skipped"),
    [
        (EXAMPLE, {"write": "trace"}, EXAMPLE, {"MPI events", "times", "definitions"}),
        (EXAMPLE, {"write": "messages"}, EXAMPLE, {"kept ranks"}),
        (EXAMPLE, {"write": "json"}, EXAMPLE, {"MPI events", "times", "definitions", "kept ranks"}),
        (EXAMPLE, {"max_clusters": 1, "signature": "pattern"}, EXAMPLE, {"clusters"}),
        (EXAMPLE, {"disable": ["accuracy"]}, EXAMPLE, {"errors"}),
        (
            EXAMPLE / "profile.cubex",
            {"write": "json"},
            EXAMPLE,
            {"MPI events", "times", "definitions", "kept ranks"},
        ),
        (EXAMPLE, {}, EXAMPLE / "profile.cubex", set(CHECKS) - {"clusters"}),
    ],
)
@pytest.mark.slow
def test_what_cannot_be_checked_is_said(result, source, options, given, skipped):
    assert not_ok(given, result(source, **options), "not checked").keys() == skipped


def test_a_profile_of_another_run_fails(trace, result):
    checks = verify(trace("heat-quiet-36"), result(EXAMPLE / "profile.cubex", write="json"), 1)
    assert [check.name for check in checks if check.outcome == "MISMATCH"] == ["errors"]


def test_a_plugins_signature_is_not_checked(result):
    class Parity:
        @hookimpl
        def sigclust_signatures(self):
            yield Signature("parity", "", lambda run: [rank % 2 for rank in range(run.rank_count)])

    directory = result(signature="parity", plugins=[Parity()])
    assert not_ok(EXAMPLE, directory, "not checked") == {"clusters": "the signature parity is a plugin's"}


@pytest.mark.parametrize("harm", ["cut", "no events", "no definitions"])
def test_a_salvaged_result_matches_the_damaged_trace_only(result, tmp_path, harm):
    shutil.copytree(EXAMPLE, tmp_path / "in")
    path = tmp_path / "in/traces" / ("7.def" if harm == "no definitions" else "7.evt")
    path.write_bytes(path.read_bytes()[:9000]) if harm == "cut" else path.unlink()
    directory = result(tmp_path / "in", salvage=True)
    assert not not_ok(tmp_path / "in", directory)
    assert not_ok(EXAMPLE, directory)["MPI events"].startswith("rank 7, MPI event")


def alike_pairs(directory, level, ranks):
    with open_store(directory, load_summary(directory)) as store:
        store.scripts.pin(ranks)
        calls = Calls(store.archive, store.scripts, CallPaths())
        return {pair for pair in combinations(ranks, 2) if first_difference(calls, level, *pair) is None}


@pytest.mark.parametrize(
    "name", ["heat-noisy-36", "npb-is-W-16", "sweep3d-16", "tiny-master-worker-6", "npb-bt-W-16-unwind"]
)
def test_comparing_events_gives_the_independently_computed_classes(trace, result, name):
    known = json.loads(need_shared("traces/classes.json").read_text())[name]
    directory, ranks = result(trace(name)), range(6 if name.startswith("tiny") else 12)
    for level in LEVELS:
        pairs = {
            pair for members in known[level] for pair in combinations([r for r in members if r in ranks], 2)
        }
        assert alike_pairs(directory, level, ranks) == pairs, level


KNOBS = ("swap", "polls", "polled", "second", "size", "root", "calls", "put", "path")


@settings(max_examples=6)
@example(changes=list(KNOBS))
@given(changes=st.lists(st.sampled_from(KNOBS), max_size=12))
@pytest.mark.slow
def test_events_and_hashes_agree_on_threads_polling_and_windows(tmp_path_factory, changes):
    """Each rank changes one thing in a common program, but the last four: each level has alike pairs."""
    tmp_path, changes = tmp_path_factory.mktemp("knobs"), [*changes, *[None] * 4]
    ranks = len(changes)
    run = Trace(ranks)
    window = run.define("RmaWin", run.string(""), run.world, 0)
    for rank in range(ranks):
        knobs = {knob: int(knob == changes[rank]) for knob in KNOBS}
        threads = [run.location(run.processes[rank]) for _ in range(2)][:: -1 if knobs["swap"] else 1]
        one, two = (rank + 1) % ranks, (rank + 2) % ranks
        run.call(threads[0], "MPI_Send", ("MpiSend", one, run.world, 0, 8 + knobs["size"]))
        for _ in range(1 + knobs["calls"]):
            run.call(threads[1], "MPI_Recv", ("MpiRecv", two if knobs["second"] else one, run.world, 0, 8))
        for _ in range(knobs["polls"]):
            run.call(rank, "MPI_Test", ("MpiRequestTest", 1))
        run.call(rank, "MPI_Test", ("MpiIrecv", two if knobs["polled"] else one, run.world, 0, 8, 1))
        run.call(rank, "MPI_Put", ("RmaPut", window, (rank + 3 + knobs["put"]) % ranks, 8, rank))
        call = "MPI_Reduce" if knobs["path"] else "MPI_Bcast"
        run.call(rank, call, ("MpiCollectiveBegin",), ("MpiCollectiveEnd", 1, run.world, knobs["root"], 8, 8))
    run.write(tmp_path / "in")
    classes = analyze(tmp_path / "in", tmp_path / "result", write="messages").run.classes
    for level, labels in classes.items():
        expected = {(a, b) for a, b in combinations(range(ranks), 2) if labels[a] == labels[b]}
        assert expected and alike_pairs(tmp_path / "result", level, range(ranks)) == expected, level


def test_a_second_run_is_checked_for_what_it_recorded(trace, tmp_path):
    groups = [0, 3, 12, 15], [1, 2, 4, 7, 8, 11, 13, 14], [5, 6, 9, 10]
    clusters = [{"ranks": ranks, "representative": ranks[0], "exact": True} for ranks in groups]
    earlier = {"format": 1, "ranks": 16, "signature": "pattern", "kept": [0, 1, 5], "clusters": clusters}
    (tmp_path / "clusters.json").write_text(json.dumps(earlier))
    source, result = trace("heat-muted-16"), tmp_path / "result"
    assert cli(source, "--earlier", tmp_path, "-o", result).returncode == 0
    checks = verify(source, result, 1)
    assert {c.name: c.outcome for c in checks if c.outcome != "not checked"} == {"kept ranks": "ok"}
    assert "%" not in checks[-1].lines[0]
    assert cli("verify", trace("heat-filtered-16"), result).returncode == 1
    unchecked = cli("verify", source / "profile.cubex", result)
    assert unchecked.returncode == 1 and "nothing in it can be checked" in unchecked.stderr
    refused = cli("expand", result, "-o", tmp_path / "full")
    assert refused.returncode == 1 and "second run" in refused.stderr and "--write" not in refused.stderr


def test_a_renamed_region_in_the_reduced_trace_fails(tmp_path):
    definitions = analyze(EXAMPLE, tmp_path / "out", jobs=1).output / "traces.def"
    definitions.write_bytes(definitions.read_bytes().replace(b"stencil\0", b"xxxxxxx\0"))
    assert "xxxxxxx" in not_ok(EXAMPLE, tmp_path / "out")["kept ranks"]
