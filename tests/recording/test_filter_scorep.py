"""A real Score-P drops exactly what the filter names, in C, C++ and Fortran."""

import os
import subprocess

import pytest
from support import PROGRAMS, cli, need_tool

from scorep_sigclust import analyze

VECTOR = "Vector<long double, 3>::"
CASES = {
    "odd_region_names.c": ("mpicc", ["a*", "[bc]", "d #e", "f?", "EXCLUDE", "g\\", "h#", "i ", "j\\ k"]),
    "overhead.cpp": ("mpicxx", [f"{VECTOR}Vector(", f"{VECTOR}operator[](", f"{VECTOR}operator*("]),
    "overhead.f90": ("mpif90", ["cells"]),
}


def measure(directory, name, *launch, **variables):
    variables |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    environment = os.environ | variables | {"SCOREP_EXPERIMENT_DIRECTORY": name}
    command = [need_tool("mpirun"), "-n", "1", *launch, "./app"]
    subprocess.run(command, cwd=directory, env=environment, check=True, timeout=200)
    return analyze(directory / name, directory / f"{name}-result", jobs=1)


def visited(result):
    visits = result.run.profile.by_rank("visits").sum(axis=0)
    return {region.name for region, count in zip(result.run.tree.regions, visits, strict=True) if count}


@pytest.mark.parametrize("source", CASES)
def test_one_round_drops_the_short_functions_and_nothing_else(tmp_path, source):
    compiler, short = CASES[source]
    build = [need_tool("scorep"), "--user", need_tool(compiler), "-O1", "-no-pie", PROGRAMS / source]
    subprocess.run([*build, "-o", "app"], cwd=tmp_path, check=True)
    first = measure(tmp_path, "first")
    assert cli("plan", first.output, "-o", tmp_path / "plan").returncode == 0
    second = measure(tmp_path, "second", "plan/launch", SCOREP_ENABLE_TRACING="true")

    lost = visited(first) - visited(second)
    assert len(lost) == len(short)
    assert all(any(part.strip() in name for name in lost) for part in short)
    assert not second.run.tree.flushes.any() and "filter" not in second.annotations
    size = (tmp_path / "second/traces/0.evt").stat().st_size
    assert size == pytest.approx(first.annotations["filter"]["forecast"]["full"], abs=300)
