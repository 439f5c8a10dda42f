"""The `io` plugin. Most runs record no I/O, so its modules are imported only for those that do."""

from __future__ import annotations

from collections.abc import Iterator

from scorep_sigclust.analyses.io.product import FileIo
from scorep_sigclust.model.blocks import Block, Evidence
from scorep_sigclust.model.findings import Finding
from scorep_sigclust.model.result import Result, Summary
from scorep_sigclust.model.wait_sums import Waits
from scorep_sigclust.plugin import Analysis, Context, Offer, hookimpl


@hookimpl
def sigclust_analyses() -> Iterator[Analysis]:
    yield Analysis("io", "the time and bytes of file calls", _analyse, FileIo, after=(Waits,))


@hookimpl
def sigclust_findings() -> Iterator[Offer]:
    yield Offer("io", "file I/O that costs much wall time", _findings, (FileIo,))


@hookimpl
def sigclust_summaries() -> Iterator[Offer]:
    yield Offer("io", "the costliest file calls and files", _summary, order=76)


@hookimpl
def sigclust_sections() -> Iterator[Offer]:
    yield Offer("files", "File I/O", _section, (FileIo,), order=45)


def _analyse(result: Result, context: Context) -> FileIo | None:
    if not result.run.tree.io.any():
        return None
    from scorep_sigclust.analyses.io.analysis import analyse

    return analyse(result, context)


def _findings(result: Result, context: Context) -> list[Finding]:
    from scorep_sigclust.analyses.io.summary import io_findings

    return io_findings(result.products[FileIo], result.run)


def _summary(result: Result, context: Context) -> Summary:
    if FileIo not in result.products:
        return Summary(annotations={"io": None})
    from scorep_sigclust.analyses.io.summary import io_block

    return Summary(annotations={"io": io_block(result.products[FileIo], result.run)})


def _section(result: Result, context: Context) -> Iterator[Block]:
    from scorep_sigclust.analyses.io.section import io_section

    yield Evidence.for_kinds(result.findings, ["io"], "File I/O")
    yield from io_section(result.products[FileIo], result.run)
