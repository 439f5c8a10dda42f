"""Shared helpers: real traces, system tools and the command line."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parent.parent
SHARED = REPOSITORY.parent / "shared"
EXAMPLE = REPOSITORY / "examples" / "heat-noisy-36"

# No registry has these, so they alone may be missing in CI.
UNPACKAGED_TOOLS = ("cube", "scorep", "otf-profiler")


def missing(reason):
    """Skip the test, or fail it in CI, where everything that a registry has must be installed."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def need_tool(name):
    path = shutil.which(name)
    if path is None:
        if name.startswith(UNPACKAGED_TOOLS):
            pytest.skip(f"{name} (Score-P or CubeLib) is not on PATH")
        missing(f"{name} is not on PATH")
    return path


def need_shared(relative):
    path = SHARED / relative
    if not path.exists():
        missing(f"../shared/{relative} is not there")
    return path


def cli(*arguments, **options):
    """Run scorep-sigclust in a process of its own."""
    command = [sys.executable, "-m", "scorep_sigclust", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
