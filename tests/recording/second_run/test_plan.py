"""`plan`, and the script that it writes."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from support import EXAMPLE, cli, need_tool

from scorep_sigclust import analyze
from scorep_sigclust.cli import main

SHOW = [sys.executable, "-c", "import json, os, sys; print(json.dumps([dict(os.environ), sys.argv[1:]]))"]
STALE_SLURM = {"SLURM_PROCID": "14", "SLURM_NTASKS": "4", "SLURM_STEP_NUM_TASKS": "4"}
LAUNCHERS = {
    "srun": {"SLURM_PROCID": "RANK", "SLURM_STEP_NUM_TASKS": "SIZE", "SLURM_NTASKS": "72"},
    "srun without a step size": {"SLURM_PROCID": "RANK", "SLURM_NTASKS": "SIZE"},
    "srun with PMIx": {
        "PMIX_RANK": "RANK",
        "PMIX_NAMESPACE": "slurm.pmix.81.0",
        "SLURM_PROCID": "RANK",
        "SLURM_STEP_NUM_TASKS": "SIZE",
    },
    "Open MPI in an allocation": {
        "OMPI_COMM_WORLD_RANK": "RANK",
        "OMPI_COMM_WORLD_SIZE": "SIZE",
        **STALE_SLURM,
    },
    "Hydra in an allocation": {"PMI_RANK": "RANK", "PMI_SIZE": "SIZE", **STALE_SLURM},
    "PALS with PMI": {"PALS_RANKID": "RANK", "PMI_SIZE": "SIZE"},
    "PALS": {"PALS_RANKID": "RANK"},
    "PMIx in an allocation": {"PMIX_RANK": "RANK", "PMIX_NAMESPACE": "prterun-n1-77@1", **STALE_SLURM},
}
KEPT, OTHER = 14, 13
MEMORY = {"SCOREP_TOTAL_MEMORY": "19M"}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    result = analyze(EXAMPLE, tmp_path_factory.mktemp("first") / "result", write="json", jobs=1)
    assert KEPT in result.kept and OTHER not in result.kept
    return result


@pytest.fixture
def plan(first, tmp_path):
    assert main(["plan", str(first.output), "-o", str(tmp_path / "plan")]) == 0
    return tmp_path / "plan"


def launch(script, rank, size=36, launcher="srun", command=SHOW, cwd=None, **variables):
    filled = {
        k: v.replace("RANK", str(rank)).replace("SIZE", str(size)) for k, v in LAUNCHERS[launcher].items()
    }
    environment = {"PATH": os.environ["PATH"], **filled, **variables}
    return subprocess.run([script, *command], env=environment, cwd=cwd, capture_output=True, text=True)


def scorep_settings(done):
    assert done.returncode == 0, done.stderr
    return {name: value for name, value in json.loads(done.stdout)[0].items() if name.startswith("SCOREP")}


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_only_other_ranks_get_the_filter(plan, launcher):
    assert scorep_settings(launch(plan / "launch", KEPT, launcher=launcher)) == MEMORY
    others = scorep_settings(launch(plan / "launch", OTHER, launcher=launcher))
    assert others == {"SCOREP_FILTERING_FILE": str(plan / "others.filter"), **MEMORY}


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_another_size_stops_the_job(plan, launcher):
    tells_size = "SIZE" in LAUNCHERS[launcher].values()
    done = launch(plan / "launch", 0 if tells_size else 36, 48, launcher)
    assert (done.returncode, done.stdout) == (1, "")
    assert "the plan is for 36" in done.stderr
    if not tells_size:
        assert "does not tell the job's size" in launch(plan / "launch", 0, 36, launcher).stderr


def test_exactly_the_kept_ranks_record_with_the_users_own_settings(first, plan):
    mine = {"SCOREP_FILTERING_FILE": "my.filter", "SCOREP_ENABLE_TRACING": "true"}
    show = ["sh", "-c", 'echo "$SCOREP_FILTERING_FILE $SCOREP_ENABLE_TRACING"']
    shown = [launch(plan / "launch", rank, command=show, **mine).stdout for rank in range(36)]
    assert [rank for rank, line in enumerate(shown) if line == "my.filter true\n"] == first.kept
    assert shown.count(f"{plan}/others.filter true\n") == 36 - len(first.kept)


def test_mute_warns_and_selects_a_region_that_never_occurs(first, tmp_path):
    done = cli("plan", first.output, "-o", tmp_path / "plan", "--mute")
    assert "scorep --user" in done.stderr and "scout" in done.stderr
    assert scorep_settings(launch(tmp_path / "plan/launch", KEPT)) == MEMORY
    others = scorep_settings(launch(tmp_path / "plan/launch", OTHER))
    assert others["SCOREP_SELECTIVE_CONFIG_FILE"] == str(tmp_path / "plan/others.selective")
    kept_bytes = sum((EXAMPLE / f"traces/{rank}.evt").stat().st_size for rank in first.kept)
    assert f"Predicted  {(kept_bytes + 30 * 80) / 1000:.0f} kB of events instead of 991 kB" in done.stdout


def test_a_plan_can_be_moved_anywhere_and_linked_to(plan, tmp_path):
    moved = plan.rename(tmp_path / "-a b'\"$(c)`d`*\\é\n;")
    (tmp_path / "link").symlink_to(moved / "launch")
    for script in (moved / "launch", f"./{moved.name}/launch", "./link"):
        named = scorep_settings(launch(script, OTHER, cwd=tmp_path))["SCOREP_FILTERING_FILE"]
        assert os.path.isabs(named) and os.path.samefile(named, moved / "others.filter")


def test_arguments_environment_and_status_pass_through(plan):
    arguments = ["", "a b", "*", "$HOME", "-n"]
    done = launch(plan / "launch", OTHER, command=[*SHOW, *arguments], mode="z")
    environment, seen = json.loads(done.stdout)
    assert (seen, environment["mode"]) == (arguments, "z")
    assert launch(plan / "launch", OTHER, command=["sh", "-c", "exit 7"]).returncode == 7


@pytest.mark.parametrize(
    ("rank", "command", "status", "message"),
    [
        ("", SHOW, 1, "no rank in the environment"),
        ("1 2", SHOW, 1, "not a rank number"),
        (0, [], 2, "usage"),
        (0, ["/usr/bin/srun", "./app"], 2, "put the launcher first"),
    ],
)
def test_wrong_use_of_the_script(plan, rank, command, status, message):
    done = launch(plan / "launch", rank, command=command)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr


def test_a_script_without_its_filter_stops_every_rank(plan, tmp_path):
    shutil.copy(plan / "launch", tmp_path)
    for rank in (KEPT, OTHER):
        assert "others.filter: cannot be read" in launch(tmp_path / "launch", rank).stderr


def test_the_script_passes_shellcheck(plan):
    done = subprocess.run([need_tool("shellcheck"), plan / "launch"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_force_replaces_only_a_plan(first, plan, capsys):
    (plan / "notes.txt").write_text("mine")
    command = ["plan", str(first.output), "--mute", "-o"]
    assert main([*command, str(plan)]) == 1
    assert not (plan / "others.selective").exists()
    assert main([*command, str(plan), "--force"]) == 0
    assert (plan / "others.selective").exists() and (plan / "notes.txt").read_text() == "mine"
    assert main([*command, str(first.output), "--force"]) == 1
    assert "holds the input" in capsys.readouterr().err


@pytest.mark.parametrize(
    "change",
    [
        {"kept": [99]},
        {"kept": "0; ls"},
        {"ranks": 36.0},
        {"forecast": []},
        {"forecast": {"full": 10**400, "filtered": 1, "muted": 1, "basis": "trace"}},
        {"error": {"useful_time": 10**400}},
        {"muted": [3]},
    ],
)
def test_an_unfit_result_gives_one_line_and_no_plan(first, tmp_path, capsys, change):
    summary = json.loads((first.output / "clusters.json").read_text())
    (tmp_path / "clusters.json").write_text(json.dumps(summary | change))
    assert main(["plan", str(tmp_path), "-o", str(tmp_path / "plan")]) == 1
    assert capsys.readouterr().err.startswith(f"scorep-sigclust: error: {tmp_path}/clusters.json: ")
    assert not (tmp_path / "plan").exists()


@pytest.mark.parametrize(
    "name", ["heat-noisy-36", "lulesh-8x2", "npb-cg-S-16", "npb-lu-W-16", "npb-mg-W-64", "sweep3d-16"]
)
def test_a_profile_predicts_the_size_of_its_trace(trace, name):
    result = analyze(trace(name) / "profile.cubex", split="none")
    real = sum(path.stat().st_size for path in trace(name).glob("traces/*.evt"))
    assert result.annotations["forecast"]["full"] == pytest.approx(real, rel=0.1)


@pytest.mark.parametrize("name", ["npb-bt-W-16-unwind", "tiny-sampling-4"])
def test_unwound_frames_add_nothing_to_the_predicted_size(trace, name):
    result = analyze(trace(name) / "profile.cubex", split="none")
    real = sum(path.stat().st_size for path in trace(name).glob("traces/*.evt"))
    assert result.annotations["forecast"]["full"] == pytest.approx(real, rel=0.2)
