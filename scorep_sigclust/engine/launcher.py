"""Tells from the environment whether a launcher such as srun or mpirun started this process, without MPI."""

from __future__ import annotations

from collections.abc import Mapping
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


class Launch(NamedTuple):
    rank: int
    size: int | None  # None if only MPI can tell


def detect_launch(environment: Mapping[str, str]) -> Launch | None:
    for rank_name, size_name in _VARIABLES:
        rank, size = environment.get(rank_name, ""), environment.get(size_name, "")
        if rank_name == "SLURM_PROCID" and "SLURM_PTY_PORT" in environment:
            return None  # a shell from `srun --pty`, whose commands run once
        if rank.isdecimal() and (size.isdecimal() or not size_name):
            return Launch(int(rank), int(size) if size_name else None)
    return None
