"""Register the `compare` command."""

from __future__ import annotations

from scorep_sigclust.plugin import Command, hookimpl
from scorep_sigclust.plugin.commands import BUILTIN_COMMANDS


@hookimpl
def sigclust_commands() -> list[Command]:
    return BUILTIN_COMMANDS["compare"]
