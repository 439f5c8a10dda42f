"""The whole loop with a real Score-P: profile, analysis, plan, second run, analysis."""

import os
import subprocess

import pytest
from support import PROGRAMS, cli, need_tool

from scorep_sigclust import analyze

RANKS, STEPS = 6, 50
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


def build(directory, *options):
    source = PROGRAMS / "second_run_chain.c"
    command = [need_tool("scorep"), *options, need_tool("mpicc"), "-O2", "-no-pie", source, "-o", "chain"]
    subprocess.run(command, cwd=directory, check=True)
    return directory / "chain"


def measure(experiment, *command, ranks=RANKS, steps=STEPS, tracing=True, **variables):
    variables |= {
        "SCOREP_EXPERIMENT_DIRECTORY": str(experiment),
        "SCOREP_ENABLE_TRACING": str(tracing).lower(),
    }
    return subprocess.run(
        [need_tool("mpirun"), "-n", str(ranks), *command, str(steps)],
        env=os.environ | OPEN_MPI | variables,
        cwd=experiment.parent,
        capture_output=True,
        text=True,
        timeout=200,
    )


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("chain"), "--user")


@pytest.fixture(scope="module")
def first(program):
    assert measure(program.parent / "first", program, tracing=False).returncode == 0
    # Whether this small program gets a filter depends on timing. test_filter_scorep.py plans with one.
    result = analyze(program.parent / "first", program.parent / "result", split="none", disable=["overhead"])
    assert [cluster.ranks.tolist() for cluster in result.clusters] == [[0, 5], [1, 2, 3, 4]]
    return result


def plan(first, directory, *options):
    assert cli("plan", first.output, "-o", directory / "the plan's", *options).returncode == 0
    return directory / "the plan's" / "launch"


def visits(result):
    by_rank, tree = result.run.profile.by_rank("visits"), result.run.tree
    return {tuple(tree.path(n)): by_rank[:, n].tolist() for n in range(len(tree)) if by_rank[:, n].any()}


@pytest.mark.parametrize("how", ["filtered", "muted"])
def test_the_loop_rebuilds_the_whole_run_at_the_predicted_size(first, program, tmp_path, how):
    launch = plan(first, tmp_path, *["--mute"] * (how == "muted"))
    assert measure(tmp_path / "second", launch, program).returncode == 0
    size = sum(path.stat().st_size for path in tmp_path.glob("second/traces/*.evt"))
    assert size == pytest.approx(first.annotations["forecast"][how], rel=0.05)

    second = analyze(tmp_path / "second", tmp_path / "out", earlier=launch.parent)
    assert second.annotations["second_run"][how] == sorted(set(range(RANKS)) - set(first.kept))
    assert visits(second) == visits(first)
    assert not any("calls" in change["text"] for change in second.annotations["second_run"]["changes"])


def test_the_users_filter_holds_on_kept_ranks_and_a_longer_run_is_noticed(first, program, tmp_path):
    (tmp_path / "mine").write_text("SCOREP_REGION_NAMES_BEGIN\nEXCLUDE update\nSCOREP_REGION_NAMES_END\n")
    launch = plan(first, tmp_path)
    done = measure(tmp_path / "second", launch, program, steps=2 * STEPS, SCOREP_FILTERING_FILE="mine")
    assert done.returncode == 0
    second = analyze(tmp_path / "second", earlier=first.output)
    assert {path[-1] for path in visits(first)} - {path[-1] for path in visits(second)} == {"update"}
    assert sum("no longer behaves as planned: it calls" in warning for warning in second.warnings) == 2


def test_muting_without_the_user_adapter_still_filters(first, tmp_path):
    launch = plan(first, tmp_path, "--mute")
    assert measure(tmp_path / "second", launch, build(tmp_path)).returncode == 0
    details = analyze(tmp_path / "second", earlier=first.output).annotations["second_run"]
    dropped = sorted(set(range(RANKS)) - set(first.kept))
    assert (details["recorded"], details["muted"], details["filtered"]) == (first.kept, [], dropped)


def test_another_size_never_starts_the_program(first, program, tmp_path):
    done = measure(tmp_path / "second", plan(first, tmp_path), program, ranks=2)
    assert done.returncode and "the job has 2 ranks, but the plan is for 6" in done.stderr
    assert not (tmp_path / "second").exists()
