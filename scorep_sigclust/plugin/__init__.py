"""The public plugin API. Importing it loads neither numpy nor the C core."""

from scorep_sigclust.plugin.descriptors import (
    Annotator,
    Clusterer,
    Collector,
    Context,
    Option,
    Selector,
    Settings,
    Signature,
    Source,
    Writer,
)
from scorep_sigclust.plugin.hookspecs import hookimpl
from scorep_sigclust.plugin.registry import Registry
from scorep_sigclust.plugin.sources import find_input

__all__ = [
    "Annotator",
    "Clusterer",
    "Collector",
    "Context",
    "Option",
    "Registry",
    "Selector",
    "Settings",
    "Signature",
    "Source",
    "Writer",
    "find_input",
    "hookimpl",
]
