"""The command line of the main job: its flags, and the choice between one machine and MPI."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import Any

from scorep_sigclust import __version__
from scorep_sigclust.cli import plugins
from scorep_sigclust.engine import Engine
from scorep_sigclust.engine.launcher import Launch, detect_launch
from scorep_sigclust.errors import SigclustError
from scorep_sigclust.paths import typed_path
from scorep_sigclust.plugin import Option, Registry
from scorep_sigclust.plugin.settings import flag, names
from scorep_sigclust.text import warn


def main(arguments: list[str], registry: Registry) -> int:
    """Run the main job. It uses MPI if `--engine mpi` is given, or a launcher started several processes."""
    chooser = argparse.ArgumentParser(prog="scorep-sigclust", add_help=False, allow_abbrev=False)
    chooser.add_argument("--engine", default="")
    known, _ = chooser.parse_known_args(arguments)
    engine = known.engine.strip().lower()
    launch = detect_launch(os.environ)
    if engine == "mpi" or (not engine and launch and launch.size != 1):
        return _run_under_mpi(arguments, registry, launch, asked=bool(engine))
    return _run(arguments, registry, None)


def _run_under_mpi(arguments: list[str], registry: Registry, launch: Launch | None, asked: bool) -> int:
    """Run the job on process 0, and let the others serve it. If MPI is unusable, only process 0 says so."""
    launched = launch.size if launch else None
    try:
        from scorep_sigclust.engine import mpi
    except (ImportError, RuntimeError) as error:
        if launch and launch.rank:
            return 0
        if not asked and launched is None:
            return _run(arguments, registry, None)  # perhaps the only process; any others have left
        cause = str(error).partition("\n")[0]
        raise SigclustError(
            f"the mpi engine needs mpi4py and MPI ({cause}); install the extra [mpi]"
        ) from None
    if launch and mpi.world_size() == 1 and (launch.rank or (launched or 1) > 1):
        if launch.rank:
            return 0
        raise SigclustError(
            f"{launched} processes were started, but MPI sees only one; "
            "use the launcher of mpi4py's MPI library, or srun's --mpi option"
        )
    with mpi.mpi_engine(progress=True) as engine:
        if engine.is_root:
            return _run(arguments, registry, engine)
        engine.serve()
    return 0


def _run(arguments: list[str], registry: Registry, engine: Engine | None) -> int:
    """Parse the flags, run the job and print its screen."""
    given = parse(arguments, registry)
    from scorep_sigclust.api import run_job
    from scorep_sigclust.cli.screen import screen

    path = given.pop("input")
    output = given.pop("output") or default_output(path)
    result = run_job(path, output, registry, given, progress=True, engine=engine)
    warn(result.warnings)
    print("\n".join(screen(result)))
    return 0


def default_output(path: Path) -> Path:
    """Return a directory in the current one that is named after the experiment."""
    place = Path(os.path.realpath(path))
    experiment = place if place.is_dir() else place.parent
    return Path(f"{experiment.name}-sigclust")


def parse(arguments: list[str], registry: Registry) -> dict[str, Any]:
    """Return the value of each flag, or None for one that was not given."""
    commands = {command.name: command.summary for command in registry.commands}
    commands[plugins.NAME] = plugins.SUMMARY
    parser = argparse.ArgumentParser(
        prog="scorep-sigclust",
        usage="%(prog)s INPUT [-o DIR] [options]\n       %(prog)s COMMAND ...",
        description="Cluster the MPI ranks of a Score-P run, keep representatives, and write CUBE4 profiles.",
        epilog="commands:\n" + "\n".join(f"  {name:<11}{summary}" for name, summary in commands.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        parents=[plugins.plugin_parser()],
        allow_abbrev=False,
    )
    parser.add_argument(
        "input", type=typed_path, metavar="INPUT", help="experiment directory, OTF2 anchor or .cubex"
    )
    parser.add_argument(
        "-o", "--output", type=typed_path, metavar="DIR", help="the result (EXPERIMENT-sigclust)"
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    for option in registry.options:
        _add_flag(parser, option)
    _, unknown = parser.parse_known_args(arguments)
    if unknown:
        warn(registry.warnings)  # the unknown flag may be that of a broken plugin
    given = vars(parser.parse_args(arguments))
    del given["disable"]
    return given


def _add_flag(parser: argparse.ArgumentParser, option: Option) -> None:
    """Add the flag of a plugin's option. Its value stays text, which the settings convert later."""
    summary = option.summary.replace("%", "%%")
    if option.convert is None and not option.choices:
        switch = argparse.BooleanOptionalAction if option.default else "store_true"
        parser.add_argument(flag(option.name), action=switch, default=None, help=summary)
        return
    if isinstance(option.default, str | int | float):
        summary += f" ({option.default})".replace("%", "%%")
    metavar = option.metavar or "|".join(option.choices) or None
    # Lists add up when their flag is repeated; of other flags the last one counts.
    is_list = isinstance(option.default, tuple) or option.convert is names
    action = _Join if is_list else "store"
    parser.add_argument(flag(option.name), action=action, metavar=metavar, help=summary)


class _Join(argparse.Action):
    """Joins the values of a repeated flag with commas."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        earlier = getattr(namespace, self.dest)
        setattr(namespace, self.dest, values if earlier is None else f"{earlier},{values}")
