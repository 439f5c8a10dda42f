"""Programs with planted waits, recorded with Score-P.

They sleep instead of computing. The margins are wide, since other processes may hold them up.
"""

import os
import subprocess

import pytest
from support import PROGRAMS, need_tool
from support.meetings import CAUSES, costs_in, waits_in

from scorep_sigclust import analyze

PLANTED_SECONDS, MARGIN = 0.2, 0.15
# Per function of a program: the kinds of its waits, and how many wait in that way.
SCENES = {
    "mpi_waits": {
        "fence": (["FENCE"], 3),
        "making_a_window": (["WINDOW_CREATE", "WINDOW_FREE"], 6),
        "late_post": (["LATE_POST", "LATE_POST_IN_TRANSFER"], 3),
        "early_wait": (["EARLY_WAIT"], 3),
        "exclusive_locks": (["WINDOW_LOCK"], 3),
        "shared_behind_exclusive": (["WINDOW_LOCK"], 3),
        "exclusive_behind_shared": (["WINDOW_LOCK"], 3),
        "shared_locks": (["WINDOW_LOCK"], 0),
        "neighbours": (["NEIGHBOURS"], 2),
        "nonblocking": (["NONBLOCKING_COLLECTIVE"], 3),
        "making_a_communicator": (["COMMUNICATOR"], 3),
        "collective_write": (["FILE_COLLECTIVE"], 3),
        "late_root": (["HELD_BACK"], 3),
        "polling": (["POLLING", "SLEEP"], 3),
    },
    "openmp_waits": {
        "critical_section": (["CRITICAL"], 3),
        "simple_lock": (["OPENMP_LOCK"], 3),
        "lock_taken_twice": (["OPENMP_LOCK"], 3),
        "ordered_section": (["ORDERED"], 3),
        "serial_code": (["IDLE_WORKER"], 3),
    },
    "pthread_waits": {"queue_for_a_mutex": (["MUTEX"], 3), "await_a_condition": (["CONDITION"], 3)},
    "progress_waits": {"await_the_receive": (["CONDITION"], 3), "complete_receives": (["LATE_SENDER"], 3)},
}
COMPILERS = {
    "mpi_waits": ["mpicc"],
    "openmp_waits": ["gcc", "-fopenmp"],
    "pthread_waits": ["--thread=pthread", "gcc", "-pthread"],
    "progress_waits": ["--thread=pthread", "mpicc", "-pthread"],
}
SETTINGS = {"SCOREP_ENABLE_TRACING": "1", "OMP_WAIT_POLICY": "passive", "OMPI_MCA_mpi_yield_when_idle": "1"}


@pytest.fixture(scope="module", params=SCENES)
def program(request, tmp_path_factory):
    name = request.param
    path = tmp_path_factory.mktemp(name) / name
    build = [need_tool("scorep"), *COMPILERS[name], "-O1", "-no-pie", PROGRAMS / f"{name}.c", "-o", path]
    subprocess.run(build, cwd=path.parent, check=True, timeout=300)
    return path


@pytest.mark.parametrize("cause", CAUSES)
def test_the_waits_are_as_planted_and_charged_to_their_cause(program, cause, tmp_path):
    has_ranks = "mpicc" in COMPILERS[program.name]
    launch = [need_tool("mpirun"), "--allow-run-as-root", "--oversubscribe", "-n", "4"] if has_ranks else []
    settings = os.environ | SETTINGS | {"SCOREP_EXPERIMENT_DIRECTORY": "run"}
    subprocess.run([*launch, program, cause], cwd=tmp_path, env=settings, check=True, timeout=300)
    result = analyze(tmp_path / "run", jobs=1, disable=["iterations"])

    scenes, planted = SCENES[program.name], PLANTED_SECONDS * (cause != "none")
    found = {name: sum(waits_in(result, name)[kind] for kind in kinds) for name, (kinds, _) in scenes.items()}
    expected = {name: waiters * planted for name, (_, waiters) in scenes.items()}
    assert found == pytest.approx(expected, rel=MARGIN, abs=MARGIN * 3 * PLANTED_SECONDS)
    if planted:
        assert costs_in(result)["planted"] > (1 - MARGIN) * waits_in(result).total()
