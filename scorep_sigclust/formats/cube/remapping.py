"""Build remapping.spec, with which `cube_remap2` (and so Scalasca's `square`) splits time by kind.

The metrics have the unique names and nesting that Score-P's users know. A call path is classified by its own
region alone, and only its exclusive time counts, so each second falls to one leaf and that leaf's ancestors.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal

from scorep_sigclust.model.definitions import Region
from scorep_sigclust.model.metrics import Ratio as Ratio
from scorep_sigclust.model.waiting import WaitKind

from .anchor_writer import metric_element, mirrors_xml, nest
from .document import POSTDERIVED, PREDERIVED_EXCLUSIVE, Metric, walk_metrics

MEMBER_NAME = "remapping.spec"

_CUBEPL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_:]*")


def usable_in_cubepl(name: str) -> bool:
    """Tell whether CubePL can refer to a metric. It cannot quote names, and reads a bad one as 0."""
    return _CUBEPL_NAME.fullmatch(name) is not None


def ratio_metric(ratio: Ratio) -> Metric:
    """Return the derived metric that computes a ratio, for a spec or for a document."""
    for name in (ratio.numerator, ratio.denominator):
        if not usable_in_cubepl(name):
            raise ValueError(
                f"CubePL cannot refer to a metric named {name!r}; keep to letters, digits, _ and :"
            )
    numerator = f"metric::{ratio.numerator}()"
    denominator = f"metric::{ratio.denominator}()"
    if not 0 < ratio.scale < math.inf:
        raise ValueError(f"the scale of {ratio.name!r} must be a positive number")
    scale = format(Decimal(str(ratio.scale)), "f")  # CubePL cannot read 1e-05
    quotient = f"{scale} * {numerator} / {denominator}"
    divide = f"if ( {denominator} > 0 ) {{ ${{ratio}} = {quotient}; }};"
    return Metric(
        ratio.name,
        ratio.display_name,
        POSTDERIVED,
        unit=ratio.unit,
        description=ratio.description,
        expression="{ ${ratio} = 0; " + divide + " return ${ratio}; }",
        convertible=False,  # or `cube_remap2 -d` stores a ratio per cell, and those get summed
    )


# Each kind of time with its parent, label and description; parents come first.
TIME_KINDS = {
    "execution": ("time", "Execution", "Time in the application, without overhead and idle threads"),
    "comp": ("execution", "Computation", "Time outside MPI, OpenMP and thread calls"),
    "io_time": ("comp", "File I/O", "Time in POSIX and ISO C file calls"),
    "mpi": ("execution", "MPI", "Time in MPI calls"),
    "mpi_management": ("mpi", "Management", "MPI calls that neither move data nor synchronise"),
    "mpi_init_exit": ("mpi_management", "Init and finalize", "Starting and ending MPI"),
    "mpi_synchronization": ("mpi", "Synchronization", "Barriers and one-sided epochs"),
    "mpi_sync_collective": ("mpi_synchronization", "Collective", "MPI barriers"),
    "mpi_rma_synchronization": ("mpi_synchronization", "One-sided", "Fences, epochs, locks and flushes"),
    "mpi_communication": ("mpi", "Communication", "MPI calls that move data between ranks"),
    "mpi_point2point": (
        "mpi_communication",
        "Point-to-point",
        "Sends, receives, probes, and all waits and tests",
    ),
    "mpi_collective": ("mpi_communication", "Collective", "Collectives other than barriers"),
    "mpi_rma_communication": ("mpi_communication", "One-sided", "Puts, gets and atomics"),
    "mpi_io": ("mpi", "File I/O", "Reading and writing through MPI"),
    "omp_time": ("execution", "OpenMP", "Time in OpenMP's own constructs, not in the work inside them"),
    "omp_synchronization": ("omp_time", "Synchronization", "Waiting for other threads or for tasks"),
    "omp_barrier": ("omp_synchronization", "Barriers", "Explicit and implicit barriers"),
    "omp_ebarrier": ("omp_barrier", "Explicit", "Barriers written in the code"),
    "omp_ibarrier": ("omp_barrier", "Implicit", "Barriers at the end of a construct"),
    "omp_critical": ("omp_synchronization", "Critical", "Entering critical sections, and atomics"),
    "omp_lock_api": ("omp_synchronization", "Locks", "OpenMP's lock routines"),
    "omp_ordered": ("omp_synchronization", "Ordered", "Waiting for a turn in an ordered section"),
    "omp_taskwait": ("omp_synchronization", "Task wait", "Waiting for child tasks"),
    "omp_flush": ("omp_time", "Flush", "Flush directives"),
    "pthread_time": ("execution", "POSIX threads", "Time in pthread calls"),
    "shmem_time": ("execution", "SHMEM", "Time in SHMEM calls"),
    "device_calls": ("execution", "Device calls", "Time in which the host drives or awaits an accelerator"),
    "overhead": ("time", "Overhead", "Time in which the measurement wrote out its trace buffer"),
}

_DEVICES = "(cuda|hip|opencl|openacc|openmp target)"

# The first rule that fits wins: kind, then patterns for the paradigm, role and name. The rest is `comp`.
_RULES = (
    ("overhead", "", "", "TRACE BUFFER FLUSH"),
    (
        "mpi_init_exit",
        "mpi",
        "",
        "MPI_(Init|Init_thread|Initialized|Finalize|Finalized|Session_init|Session_finalize)",
    ),
    ("mpi_io", "mpi", "", "MPI_File_i?(read|write).*"),
    (
        "mpi_rma_synchronization",
        "mpi",
        "",
        "MPI_Win_(fence|post|start|complete|wait|test|sync|(un)?lock.*|flush.*)",
    ),
    ("mpi_sync_collective", "mpi", "barrier", ""),
    ("mpi_collective", "mpi", "one2all|all2one|all2all|other collective", ""),
    ("mpi_rma_communication", "mpi", "rma|atomic", ""),
    ("mpi_point2point", "mpi", "point2point", ""),
    ("mpi_point2point", "mpi", "", "MPI_(Wait|Test|Start)(all|any|some)?"),
    ("mpi_management", "mpi", "", ""),
    ("omp_taskwait", "openmp", "barrier", "..omp taskgroup.*"),  # OMPT gives it a barrier's role
    ("omp_ebarrier", "openmp", "barrier", ""),
    ("omp_ibarrier", "openmp", "implicit barrier", ""),
    ("omp_critical", "openmp", "critical|atomic", ""),
    ("omp_lock_api", "openmp", "", "omp_.*_lock.*"),
    ("omp_ordered", "openmp", "ordered", ""),
    ("omp_taskwait", "openmp", "taskwait", ""),
    ("omp_flush", "openmp", "flush", ""),
    ("pthread_time", "pthread", "", ""),
    ("io_time", "io", "", ""),
    ("comp", "shmem", "artificial", ""),
    ("shmem_time", "shmem", "", ""),
    ("comp", _DEVICES, "function|kernel|user|code", ""),  # kernels, and ranges that the program names
    ("device_calls", _DEVICES, "", ""),
)

# Subtrees that are hidden in a run without their paradigm. `-s` adds idle threads only if omp_time is shown.
_SHOWN_WITH = {
    "mpi": "mpi",
    "omp_time": "openmp",
    "pthread_time": "pthread",
    "io_time": "io",
    "shmem_time": "shmem",
    "device_calls": _DEVICES,
}


def time_kind(region: Region) -> str:
    """Return the kind in `TIME_KINDS` that the spec gives a region's time to."""
    paradigm = region.paradigm.partition(":")[0]
    texts = (paradigm, region.role, region.name)
    for kind, *patterns in _RULES:
        if all(map(_matches, patterns, texts)):
            return kind
    return "comp"


def _matches(pattern: str, text: str) -> bool:
    return not pattern or re.fullmatch(pattern, text) is not None


def remapping_spec(stored: Iterable[Metric], ratios: Sequence[Ratio] = ()) -> bytes:
    """Return the spec for a profile with these metrics, such as `document.all_metrics()`.

    Stored metrics that the spec does not mention are carried over by `cube_remap2`.
    """
    metrics = {metric.name: metric for metric in stored if not metric.derived}
    roots = []
    if "time" in metrics:
        below_time = {part.name for _, part in walk_metrics(metrics["time"].children)}
        waits = {kind: metrics[kind.metric] for kind in WaitKind if kind.parent and kind.metric in below_time}
        roots.append(_time_tree(waits))
        # The spec derives these anew, so their names are free.
        for name in below_time & TIME_KINDS.keys():
            metrics.pop(name, None)
    for ratio in ratios:
        for name in (ratio.numerator, ratio.denominator):
            if name not in metrics:
                raise ValueError(f"a ratio needs the metric {name!r}, which is not stored")
    if "visits" in metrics:
        roots.append(replace(metrics["visits"], children=[]))
    roots += map(ratio_metric, ratios)
    _check_derived_names(roots, metrics)
    elements = []
    for depth, metric in walk_metrics(roots):
        # A metric without a type is filled from the profile.
        leading = {"type": metric.kind} if metric.derived else {}
        elements.append((depth, metric_element(metric, leading)))
    return b"".join([mirrors_xml([]), b"<metrics>\n", *nest(elements), b"</metrics>\n"])


def _check_derived_names(roots: list[Metric], stored: Mapping[str, Metric]) -> None:
    """Raise ValueError if a derived metric has the name of any other metric."""
    names = [metric.name for _, metric in walk_metrics(roots)]
    for _, metric in walk_metrics(roots):
        if metric.derived and (metric.name in stored or names.count(metric.name) > 1):
            raise ValueError(
                f"the name {metric.name!r} is taken, so the spec cannot derive a metric of that name"
            )


def _time_tree(waits: Mapping[WaitKind, Metric]) -> Metric:
    """Return the metric `time`, with the kinds of time and the stored waits below it."""
    tree = {"time": Metric("time", "Time", unit="sec", description="Time of all locations together")}
    for name, (parent, label, description) in TIME_KINDS.items():
        mask = f"${{is_{name}}}[${{calculation::callpath::id}}]"
        expression = f"{mask} * ( metric::time(e) - metric::omp_idle_threads(e) )"
        tree[name] = Metric(
            name, label, PREDERIVED_EXCLUSIVE, "DOUBLE", "sec", description, expression=expression
        )
        tree[parent].children.append(tree[name])
    for kind, metric in waits.items():
        tree[kind.parent].children.append(metric)
    # `cube_remap2 -s` fills these two by name, and adds them to time.
    limited = Metric(
        "omp_limited_parallelism",
        "Limited parallelism",
        unit="sec",
        description="Idle threads within parallel regions",
    )
    idle = Metric(
        "omp_idle_threads",
        "Idle threads",
        unit="sec",
        description="Time in which OpenMP workers had no work",
        children=[limited],
    )
    tree["time"].children.append(idle)
    tree["execution"].init_expression = " ".join(_classification())
    for top in _SHOWN_WITH:
        tree[top].init_expression = _hide_unless_used(tree[top])
    return tree["time"]


def _hide_unless_used(top: Metric) -> str:
    """Return CubePL that hides `top` and its subtree in a run without their paradigm.

    The code goes into `top` itself. CubeLib drops a hidden metric, and warns of code that still names it.
    """
    names = [metric.name for _, metric in walk_metrics([top])]
    hide = " ".join(f'cube::metric::set::{name}("value", "VOID");' for name in names)
    return f"{{ if ( ${{uses_{top.name}}} == 0 ) {{ {hide} }}; return 0; }}"


def _classification() -> Iterator[str]:
    """Yield CubePL that sets is_KIND[call path] to 1 for the kinds that a call path belongs to."""
    yield "{"
    for kind in TIME_KINDS:
        yield f"global(is_{kind});"
    for top in _SHOWN_WITH:
        yield f"global(uses_{top}); ${{uses_{top}}} = 0;"
    yield "${path} = 0; while ( ${path} < ${cube::#callpaths} ) {"
    yield "${callee} = ${cube::callpath::calleeid}[${path}];"
    for part in ("paradigm", "role", "name"):
        yield f"${{{part}}} = ${{cube::region::{part}}}[${{callee}}];"
    for top, paradigm in _SHOWN_WITH.items():
        yield f"if ( {_fits(paradigm, '', '')} ) {{ ${{uses_{top}}} = 1; }};"
    keyword = "if"
    for kind, *patterns in _RULES:
        yield f"{keyword} ( {_fits(*patterns)} ) {{ {_mark(kind)} }}"
        keyword = "elseif"
    yield f"else {{ {_mark('comp')} }};"
    yield "${path} = ${path} + 1; };"
    yield "return 0; }"


def _fits(paradigm: str, role: str, name: str) -> str:
    """Return the CubePL condition that a region matches these patterns. An empty one matches all."""
    patterns = {"paradigm": paradigm and f"{paradigm}(:.*)?", "role": role, "name": name}
    return " and ".join(
        f"( ${{{part}}} =~ /^({pattern})$/ )" for part, pattern in patterns.items() if pattern
    )


def _mark(kind: str) -> str:
    """Return CubePL that marks the current call path as this kind and all kinds above it."""
    statements = []
    while kind in TIME_KINDS:
        statements.append(f"${{is_{kind}}}[${{path}}] = 1;")
        kind = TIME_KINDS[kind][0]
    return " ".join(statements)
