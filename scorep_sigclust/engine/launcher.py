"""Tells from the environment whether a launcher such as srun or mpirun started this process, without MPI."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

# The innermost launcher first: under mpirun in a SLURM job, SLURM's variables describe mpirun's daemons.
# SLURM_NTASKS is no sign, since a batch script has it too.
_VARIABLES = (
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("PALS_RANKID", ""),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
    ("PMIX_RANK", ""),
)
# Of Open MPI and of Hydra (MPICH, Intel MPI). srun sets neither, though it may set any other of the above.
_MPIRUN_SIGNS = ("OMPI_COMM_WORLD_RANK", "MPI_LOCALRANKID")
_INTERACTIVE_STEP = ("4294967290", "-6")  # salloc's shell; SLURM prints the id with and without a sign


class Launch(NamedTuple):
    """This process's place among those that a launcher has started."""

    rank: int
    size: int | None  # None if only MPI can tell


def detect_launch(environment: Mapping[str, str]) -> Launch | None:
    """Return how a launcher has started this process, or None if none has."""
    for rank_name, size_name in _VARIABLES:
        rank = environment.get(rank_name, "")
        size = environment.get(size_name, "")
        if rank.isdecimal() and (size.isdecimal() or not size_name):
            launch = Launch(int(rank), int(size) if size_name else None)
            return None if _is_inherited(launch, environment) else launch
    return None


def _is_inherited(launch: Launch, environment: Mapping[str, str]) -> bool:
    """Tell whether the variables describe a shell, which is task 0 of a step but runs its commands once."""
    if launch.rank or environment.get("SLURM_PROCID") != "0":
        return False
    step_size = environment.get("SLURM_STEP_NUM_TASKS", "")
    if any(sign in environment for sign in _MPIRUN_SIGNS) or str(launch.size or step_size) != step_size:
        return False
    if environment.get("SLURM_STEP_ID") in _INTERACTIVE_STEP:
        return True
    # A step that is started from such a shell inherits SLURM_PTY_PORT, but has its own SLURM_TASK_PID.
    task = environment.get("SLURM_TASK_PID", "")
    return "SLURM_PTY_PORT" in environment and (not task.isdecimal() or _is_shell(int(task)))


def _is_shell(task: int) -> bool:
    """Tell whether a SLURM task is a shell from which this command was started.

    SLURM makes a session leader only of the task with the terminal.
    An interactive shell gives each command a process group; a wrapper script keeps it in its own.
    """
    try:
        if b"/slurm_script\0" in Path(f"/proc/{task}/cmdline").read_bytes():
            return True  # a batch script that was submitted from the shell
        return os.getsid(task) == task and task != os.getpgrp()
    except OSError:
        return os.isatty(0)  # in a container with process ids of its own
