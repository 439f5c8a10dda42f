"""The overhead finding, scorep.filter, and what `plan` makes of them."""

import ctypes
import json
import os
import re
import subprocess

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support import cli
from support.overhead import EVENT, FINE_GRAINED, recorded

from scorep_sigclust import analyze
from scorep_sigclust.model.definitions import Region
from scorep_sigclust.plugin import Source, hookimpl
from scorep_sigclust.recording.filter_file import extended_filter, literal_pattern, used_filter
from scorep_sigclust.recording.overhead.choice import choose_dropped
from scorep_sigclust.recording.second_run.drift import changes
from scorep_sigclust.recording.second_run.survey import Baseline

EARLIER = "# mine\nSCOREP_FILE_NAMES_BEGIN\n  EXCLUDE */vendor/*\nSCOREP_FILE_NAMES_END\n"
SOUND = {name: entry for name, entry in FINE_GRAINED.items() if "lookup" not in name}


def analyzed(directory, program=FINE_GRAINED, costs=(EVENT,) * 4, **options):
    """Return the result of a generated profile that lies in directory/run."""
    profile = directory / "run" / "generated"
    profile.parent.mkdir(exist_ok=True)
    profile.touch()

    class Generated:
        @hookimpl
        def sigclust_sources(self):
            def read(path, context):
                return recorded(program, costs, path=path)

            yield Source("generated", "", lambda path, settings: path, read, order=0)

    return analyze(profile, directory / "result", plugins=[Generated()], jobs=1, **options)


def dropped(program, **regions):
    run = recorded(program, regions=regions)
    return choose_dropped(run, run.window.any_overhead)


def launched(plan, rank, **variables):
    """Return the filter and the memory with which a rank starts."""
    environment = {"PATH": os.environ["PATH"], "PMI_RANK": str(rank), "PMI_SIZE": "4", **variables}
    show = ["sh", "-c", 'echo "$SCOREP_FILTERING_FILE|$SCOREP_TOTAL_MEMORY"']
    done = subprocess.run(
        [plan / "launch", *show], env=environment, capture_output=True, text=True, check=True
    )
    return tuple(done.stdout.strip().split("|"))


def test_heavy_overhead_is_the_first_finding_and_brings_a_filter(tmp_path):
    result = analyzed(tmp_path)
    finding = result.findings[0]
    assert (finding["kind"], finding["ranks"]) == ("overhead", [0, 1, 2, 3])
    assert finding["seconds"] == pytest.approx(2 * EVENT * 8e6, rel=0.05)
    assert len(result.kept) == 1
    assert re.findall(r"EXCLUDE (.*)", (result.output / "scorep.filter").read_text()) == ["lookup", "hash"]
    left = result.annotations["filter"]
    assert left["overhead"] == pytest.approx(2 * EVENT * 12_060, rel=0.05)
    assert left["forecast"]["full"] == analyzed(tmp_path, SOUND, force=True).annotations["forecast"]["full"]


@pytest.mark.parametrize(("polls", "is_promised"), [(1_000_000, True), (4_000_000, False)])
def test_a_filter_is_promised_the_saving_only_if_it_removes_most_of_the_overhead(
    tmp_path, polls, is_promised
):
    polling = {"main/poll": (polls, 0), "main/poll/MPI_Test": (polls, 1e-7)}
    result = analyzed(tmp_path, FINE_GRAINED | polling)
    assert "scorep.filter" in result.files
    assert ("with scorep.filter saves" in result.findings[0]["text"]) == is_promised


def test_a_sound_run_gets_no_finding_and_no_filter(tmp_path):
    result = analyzed(tmp_path, SOUND)
    assert not result.findings and not {"filter", "overhead"} & result.annotations.keys()
    assert not (result.output / "scorep.filter").exists()


def test_a_long_run_gets_a_filter_for_the_size_of_its_trace_alone(tmp_path):
    result = analyzed(tmp_path, FINE_GRAINED | {"main/step/force": (20, 10.0)})
    assert not result.findings and "scorep.filter" in result.files


def test_overhead_that_no_filter_can_remove_is_still_reported(tmp_path):
    polling = {"main": (1, 0.1), "main/poll": (1_000_000, 0), "main/poll/MPI_Test": (1_000_000, 1e-7)}
    result = analyzed(tmp_path, polling)
    assert "overhead" in [finding["kind"] for finding in result.findings]
    assert "scorep.filter" not in result.files


@pytest.mark.parametrize(
    "callee",
    [
        Region("hash", paradigm="mpi"),
        Region("hash", paradigm="openmp", role="parallel"),
        Region("hash", paradigm="cuda", role="wrapper"),
        Region("hash", role="phase"),
    ],
)
def test_callers_of_parallel_runtimes_and_phases_stay(callee):
    assert dropped(FINE_GRAINED, hash=callee).names == []


def test_a_function_is_judged_by_all_its_call_paths():
    assert dropped(FINE_GRAINED | {"main/lookup": (1, 0), "main/lookup/MPI_Bcast": (1, 0)}).names == ["hash"]


def test_of_a_chain_of_wrappers_only_the_one_that_works_stays():
    chain = {"main": (1, 0), "main/outer": (10**5, 0), "main/outer/inner": (10**5, 0)}
    assert dropped(chain | {"main/outer/inner/kernel": (10**5, 5e-6)}).names == ["outer", "inner"]


@pytest.mark.parametrize(("other_work", "stays"), [(0.01, True), (10.0, False)])
def test_a_hot_spot_stays_at_a_length_at_which_others_go(other_work, stays):
    program = FINE_GRAINED | {"main": (1, other_work), "main/step/kernel": (200_000, 15 * 2 * EVENT)}
    assert ("kernel" not in dropped(program).names) == stays


def test_a_recursive_function_counts_its_time_once():
    descent = {"main": (1, 0)} | {"main" + "/walk" * depth: (10**4, 1e-7) for depth in range(1, 300)}
    assert dropped(descent).names == ["walk"]


@pytest.mark.parametrize(("mangled", "expected"), [("_Z6kerneli", ["_Z6kerneli"]), ("kernel", [])])
def test_a_rule_never_drops_a_namesake_that_should_stay(mangled, expected):
    choice = dropped(FINE_GRAINED, hash=Region("kernel", mangled, "other.c", paradigm="compiler"))
    assert (choice.names, choice.mangled_names) == (["lookup"], expected)


def matches(pattern, name):
    return ctypes.CDLL(None).fnmatch(pattern.encode(), name.encode(), 0) == 0


@given(st.text(" \t#*?[]\\!^-ab:", min_size=1, max_size=6), st.text(" #*[]\\ab", max_size=6))
@example("EXCLUDE", "E")
@example("SCOREP_REGION_NAMES_END", "S")
@example("operator*", "operator*=")
@example("operator[]", "operator")
@example("a\\", "a")
def test_a_rule_is_one_word_that_matches_only_its_name(name, other):
    pattern = literal_pattern(name)
    assert matches(pattern, name) and matches(pattern, other) == (other == name)
    assert not re.search(r"(?<!\\)[ \t#]|[\\ ]$|^[A-Z_]+$", pattern)


def test_the_new_filter_adds_to_that_of_the_run(tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/scorep.filter").write_text(EARLIER)
    text = (analyzed(tmp_path).output / "scorep.filter").read_text()
    assert text.index(EARLIER) < text.index("EXCLUDE lookup")


def test_an_earlier_block_that_is_left_open_gets_closed():
    text = extended_filter("SCOREP_FILE_NAMES_BEGIN EXCLUDE a # SCOREP_FILE_NAMES_END", ["f"], [])
    assert "\nSCOREP_FILE_NAMES_END\n" in text


def test_a_filter_that_the_run_only_names_is_looked_for_and_missed_aloud(tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/scorep.cfg").write_text("SCOREP_FILTERING_FILE='mine.filter'\n")
    assert any("mine.filter" in warning for warning in analyzed(tmp_path).warnings)
    (tmp_path / "mine.filter").write_text("no filter")
    assert used_filter(tmp_path / "run").text is None
    (tmp_path / "mine.filter").write_text(EARLIER)
    assert used_filter(tmp_path / "run").text == EARLIER


def test_a_plan_gives_the_kept_ranks_the_filter_and_all_ranks_the_memory(tmp_path):
    result, plan = analyzed(tmp_path), tmp_path / "plan"
    with (result.output / "scorep.filter").open("a") as edited:
        edited.write("# edited\n")
    done = cli("plan", result.output, "-o", plan)
    assert (done.returncode, done.stderr) == (0, "")
    assert (plan / "scorep.filter").read_bytes() == (result.output / "scorep.filter").read_bytes()
    kept, other = result.kept[0], (result.kept[0] + 1) % 4
    assert launched(plan, kept, SCOREP_FILTERING_FILE="old") == (f"{plan}/scorep.filter", "19M")
    assert launched(plan, other) == (f"{plan}/others.filter", "19M")
    for mine, expected in {"1G": "1G", "20MB": "20MB", "16000k": "19M", "1000": "19M", "x": "19M"}.items():
        assert launched(plan, kept, SCOREP_TOTAL_MEMORY=mine)[1] == expected
    assert cli("plan", result.output, "-o", plan, "--force").returncode == 0


def test_without_a_new_filter_a_plan_repeats_that_of_the_first_run(tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/scorep.filter").write_text(EARLIER)
    result, plan = analyzed(tmp_path, SOUND), tmp_path / "plan"
    assert cli("plan", result.output, "-o", plan).returncode == 0
    assert (plan / "scorep.filter").read_text() == EARLIER
    assert launched(plan, result.kept[0])[0] == f"{plan}/scorep.filter"
    assert launched(plan, result.kept[0], SCOREP_FILTERING_FILE="mine")[0] == "mine"


def test_a_plan_without_the_filter_warns_and_has_room_for_all_events(tmp_path):
    result = analyzed(tmp_path, write="json")
    assert "scorep.filter" in cli("plan", result.output, "-o", tmp_path / "plan").stderr
    rules, memory = launched(tmp_path / "plan", result.kept[0])
    assert not rules and int(memory.removesuffix("M")) << 20 > 24 * 8e6


def test_a_plan_asks_for_no_more_memory_than_scorep_takes(tmp_path):
    result = analyzed(tmp_path, {"main": (1, 0), "main/MPI_Send": (10**9, 1e-6)})
    assert "flush" in cli("plan", result.output, "-o", tmp_path / "plan").stderr
    assert launched(tmp_path / "plan", 0)[1] == "4095M"


@pytest.mark.parametrize("options", [{"costs": [EVENT]}, {"keep": "0-3"}])
def test_one_cluster_gets_no_advice_to_have_fewer(tmp_path, options):
    done = cli("plan", analyzed(tmp_path, SOUND, **options).output, "-o", tmp_path / "plan")
    assert (done.returncode, done.stderr) == (0, "")


def test_the_error_of_the_estimate_is_no_change_of_the_program():
    def noticed(overhead):
        return list(changes(Baseline({}, 0, 0.8, True, overhead), Baseline({}, 0, 0.45, True), 0.5))

    assert noticed(overhead=0) and not noticed(overhead=1.5)


@pytest.mark.parametrize(
    ("name", "hot_spot"), [("comd-2-unfiltered", "eamForce"), ("hpcg-2-unfiltered", "ComputeSYMGS_ref")]
)
def test_real_unfiltered_runs_lead_with_the_overhead_and_the_true_hot_spot(trace, tmp_path, name, hot_spot):
    result = analyze(trace(name), tmp_path / "out", write="filter", jobs=1)
    assert result.findings[0]["kind"] == "overhead"
    assert result.annotations["hot_spots"][0]["function"] == hot_spot
    assert len(result.kept) == 1  # the ranks differ by less than the estimate can tell
    assert hot_spot not in (tmp_path / "out/scorep.filter").read_text()
    summary = json.loads((tmp_path / "out/clusters.json").read_text())
    assert summary["filter"]["forecast"]["full"] < summary["forecast"]["full"] / 100


@pytest.mark.parametrize(("length", "stays"), [(15, False), (30, True)])
def test_a_function_stays_if_it_lasts_twenty_times_its_recording(length, stays):
    program = FINE_GRAINED | {"main": (1, 10.0), "main/step/kernel": (10_000, length * 2 * EVENT)}
    assert ("kernel" not in dropped(program).names) == stays


@pytest.mark.parametrize(("length", "stays"), [(70, False), (140, True)])
def test_a_wrapper_stays_if_it_lasts_a_hundred_times_its_recording(length, stays):
    program = {"main": (1, 0), "main/outer": (10**5, 0), "main/outer/kernel": (10**5, length * 2 * EVENT)}
    assert ("outer" not in dropped(program).names) == stays


@pytest.mark.parametrize(("factor", "is_noticed"), [(1.2, False), (1.3, True)])
def test_a_representative_has_changed_if_it_sends_a_quarter_more(factor, is_noticed):
    found = changes(Baseline({}, 1000, 1.0, True), Baseline({}, round(1000 * factor), 1.0, True), 1.0, True)
    assert bool(list(found)) == is_noticed


@pytest.mark.parametrize(("duration", "is_noticed"), [(25, False), (15, True)])
def test_a_change_of_useful_time_must_be_five_per_cent_of_the_run(duration, is_noticed):
    found = changes(Baseline({}, 0, 1.0, True), Baseline({}, 0, 2.0, True), duration, True)
    assert bool(list(found)) == is_noticed
