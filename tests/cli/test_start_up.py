"""A job imports only what it uses. Counting modules guards the time that it takes to start."""

import json
import subprocess
import sys

import pytest
from support import EXAMPLE, beyond_quick

MOST_OWN_MODULES = 325
REPORTER = """
import json, sys
from scorep_sigclust.cli import main
try:
    assert main(sys.argv[2:]) == 0
finally:
    with open(sys.argv[1], "w") as file:
        json.dump(list(sys.modules), file)
"""
DISABLED = {
    "accuracy": "analyses.accuracy",
    "compare": "comparison",
    "cubex": "outputs.cube",
    "efficiency": "analyses.efficiency",
    "io": "analyses.io",
    "iterations": "analyses.iterations",
    "latency": "analyses.latency",
    "messages": "outputs.messages",
    "overhead": "recording.overhead",
    "perfetto": "outputs.perfetto",
    "reduced-trace": "outputs.trace",
    "report": "outputs.report",
    "second-run": "recording.second_run",
    "substrate": "recording.substrate",
    "tables": "outputs.tables",
    "waits": "analyses.waits",
}


@pytest.fixture
def imported(tmp_path):
    beyond_quick("starts a process")

    def job(*flags):
        arguments = [tmp_path / "modules", EXAMPLE, "-o", tmp_path / "out", "--force", "--jobs", "1", *flags]
        subprocess.run([sys.executable, "-c", REPORTER, *arguments], check=True, capture_output=True)
        return set(json.loads((tmp_path / "modules").read_text()))

    return job


def below(modules, *packages):
    return {name for name in modules for package in packages if f"{name}.".startswith(f"{package}.")}


def test_the_default_job_imports_few_modules(imported):
    modules = imported() | imported()  # the second job replaces a result
    assert 0 < len(below(modules, "scorep_sigclust")) <= MOST_OWN_MODULES
    assert not below(modules, "otf2", "tqdm", "msgspec", "pandas", "mpi4py", "multiprocessing", "concurrent")
    assert not below(modules, "scorep_sigclust.message_commands")


def test_a_disabled_plugin_is_not_imported(imported):
    modules = imported("--disable", ",".join(DISABLED))
    assert not below(modules, *(f"scorep_sigclust.{package}" for package in DISABLED.values()))
    assert not below(modules, "lxml", "zstandard")
