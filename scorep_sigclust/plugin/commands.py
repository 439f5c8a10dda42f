"""The commands of the built-in plugins.

They are listed here, since a plugin that is disabled keeps its commands and yet is not imported.
"""

from scorep_sigclust.plugin.descriptors import Command, lazy_command


def _command(name: str, summary: str, module: str) -> Command:
    return lazy_command(name, summary, f"scorep_sigclust.{module}")


BUILTIN_COMMANDS = {
    "compare": [
        _command("compare", "what changed between runs, and what stops scaling", "comparison.command")
    ],
    "latency": [
        _command(
            "latency",
            "counters or a probe to record, a live estimate, and a timed check",
            "analyses.latency.live.command",
        )
    ],
    "messages": [
        _command("explain", "why ranks fall into different classes", "message_commands.explain.command"),
        _command("expand", "rebuild a trace of all ranks from a result", "message_commands.expand.command"),
        _command("verify", "hold a result against the full trace", "message_commands.verify.command"),
    ],
    "second-run": [
        _command(
            "plan", "set up a second run that records only the kept ranks", "recording.second_run.command"
        )
    ],
    "substrate": [
        _command(
            "substrate",
            "build the Score-P plugin that clusters during the run",
            "recording.substrate.command",
        )
    ],
}
