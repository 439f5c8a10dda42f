"""The C core.

Rows are contiguous arrays of model.events.EVENT_ROW. File paths are bytes, as os.fsencode() gives them.
"""

from typing import Any, final

from numpy.typing import NDArray

_Span = tuple[int, int, int, int]  # descriptor, offset, size and rank

class DamageError(Exception):
    """The input is damaged. The message has the cause, but not the file."""

class LimitError(Exception):
    """The input is past one of the stated limits."""

@final
class Tables:
    """The global definitions, as the rows of native/otf2/tables.h."""

    def __new__(
        cls,
        regions: bytes,
        comms: bytes,
        members: bytes,
        contexts: bytes,
        metrics: bytes,
        slots: bytes,
        ids: bytes,
        ranks: int,
        columns: int,
        strict_peers: bool,
        /,
    ) -> Tables: ...

@final
class Reader:
    """Decodes one event file at a time. Load its local definitions first, each time."""

    def load_definitions(self, path: bytes, chunk_size: int, /) -> None:
        """Read a location's id mappings and clock offsets. An empty path means that it has none."""
    def open(self, path: bytes, chunk_size: int, limit: int = ..., /) -> None:
        """Open an event file. With a limit, it ends quietly after that many events."""
    def read(self, rows: NDArray[Any], /) -> int:
        """Fill the rows and return how many were filled, or 0 at the end."""
    def position(self) -> int:
        """Return how many bytes of the file have been loaded."""
    def skip_to_last(self, chunks: int, /) -> None:
        """Leave out all but the file's last `chunks` chunks. Call this before reading."""

@final
class Fold:
    """Adds up the events of consecutive ranks by call path. native/fold/fold.h describes the steps."""

    def __new__(cls, tables: Tables, time_step: int, /) -> Fold:
        """Start a fold. `time_step` is that of the stamps; with 0, no stamps or scripts are made."""
    def begin_rank(self, rank: int, trusts_nesting: bool = False, /) -> None:
        """Begin a rank. With `trusts_nesting`, a Leave of a region that is not open ends the innermost."""
    def begin_location(self, kind: int, /) -> None:
        """Begin the rank's next location, the master first. `kind` is a LocationKind."""
    def add_chunk(self, reader: Reader, /) -> bool:
        """Fold to the end of a chunk, or until the feed is full. Return False at the end of the file."""
    def add_rows(self, rows: NDArray[Any], /) -> None:
        """Fold rows that are already decoded, and fill in their `path` and `partner`."""
    def end_location(self) -> None:
        """Append the location's values to the output."""
    def end_rank(self) -> None:
        """Append the rank's signatures and partners to the output."""
    def feed(self, kinds: bytes, with_calls: bool, /) -> None:
        """Gather the rows of these kinds from now on, and perhaps the calls. Take them after each step."""
    def focus(self, start: int, end: int, /) -> None:
        """Narrow the windows of the ranks to come to these ticks."""
    def take_rows(self) -> bytes:
        """Return the rows that have been gathered, and forget them."""
    def take_calls(self) -> tuple[bytes, bytes, bytes]:
        """Return the three arrays of a CallBatch for the calls that have ended, and forget them."""
    def take_script(self) -> tuple[bytes, bytes]:
        """Return what the script and the stamps have gained since the last call."""
    def labels(self) -> bytes:
        """Return a NODE_ROW for each call path."""
    def falls(self) -> bytes:
        """Return a uint32 per column: the most times that its counter fell on one location."""
    def column(self, column: int, /) -> bytes:
        """Return a column's 64-bit values, one per row of the output. Zeros at its end may be missing."""
    def output(self) -> tuple[bytes, ...]:
        """Return nodes, rows and events per location, ranks, partners, spans and OUTSIDE_ROWs."""

@final
class Renumbering:
    """The ranks' numbers in the reduced trace. `kept` has a byte per rank, which is 0 if it is dropped."""

    def __new__(cls, tables: Tables, kept: bytes, /) -> Renumbering: ...

@final
class Writer:
    """Encodes one event file."""

    def __new__(cls, chunk_size: int, big_endian: bool = False, /) -> Writer: ...
    def add_rows(self, rows: NDArray[Any], /) -> None:
        """Encode rows, which must be in time order."""
    def copy_chunk(self, reader: Reader, renumbering: Renumbering = ..., rank: int = ..., /) -> bool:
        """Copy the next chunk of `rank`'s file. Return False at the end."""
    def finish(self) -> int:
        """Close the last chunk, and return the number of events."""
    def take(self) -> bytes:
        """Return the chunks that were finished since the last call."""

@final
class ScriptReader:
    """Decodes one location's script."""

    def __new__(cls, rank: int, /) -> ScriptReader: ...
    def read(self, data: bytes | memoryview, whole: bool, rows: NDArray[Any], /) -> tuple[int, int]:
        """Decode items, and return the rows filled and the bytes used. `whole` says that no data follows."""
    def paths(self, known: int, /) -> bytes:
        """Return parent, region and context as uint32 for each path after the first `known`."""

@final
class Expander:
    """Places or writes one rank's locations, the master first, from its scripts and a model's events.

    A job is a location's kind; the spans of its script, stamps, borrowed times and points; whether it is
    in step with its model; and, if it has a model, that one's opened Reader and script.
    """

    def __new__(
        cls,
        tables: Tables,
        grid: tuple[int, int, int],
        rank: int,
        model_rank: int,
        translations: bytes,
        strict: bytes,
        trusts_nesting: bool,
        /,
    ) -> Expander:
        """Start a rank's expansion.

        `translations` and `strict` have three uint32 per entry. In the first they are the kind of
        mapping, the model's id and the rank's id. In the second they are a metric and two zeros.
        """
    def borrow(self, job: tuple[Any, ...], /) -> tuple[int, bool]:
        """Write the borrowed times. Return their bytes, and whether other ranks can be in step with these."""
    def find_points(self, job: tuple[Any, ...], /) -> int:
        """Write the points at which ranks meet, and return their bytes."""
    def expand(self, job: tuple[Any, ...], output: int, chunk_size: int, /) -> tuple[int, int, int, int]:
        """Write the event file. Count events written, calls inserted, calls skipped and unknown records."""

@final
class TimeLog:
    """Builds the time logs of threads, one after the other; see native/iterations/time_log.h."""

    def learn(self, parents: bytes | NDArray[Any], /) -> None: ...
    def begin(self, rank: int, location: int, /) -> None: ...
    def add(self, calls: NDArray[Any], spent: NDArray[Any], /) -> int | None:
        """Return the number of rows held, or None at a path that has yet to be learnt."""

    def take(self) -> bytes:
        """Return the rows held, and forget them."""

    def end(self) -> bytes:
        """End the last log, and return a row for each thread."""

def cut_iterations(
    logs: tuple[NDArray[Any], NDArray[Any], NDArray[Any]],
    count: int,
    stride: int,
    is_named: bool,
    looping: NDArray[Any],
    edges: NDArray[Any],
    ticks: NDArray[Any],
    /,
) -> None: ...
def sum_over_time(
    logs: tuple[NDArray[Any], NDArray[Any], NDArray[Any]],
    groups: NDArray[Any],
    start: int,
    width: int,
    bins: int,
    ticks: NDArray[Any],
    /,
) -> None: ...
def spread_waits(spans: NDArray[Any], owners: int, edges: NDArray[Any], ticks: NDArray[Any], /) -> None: ...

@final
class Innermost:
    """Lists a master's innermost regions in some spans of time; see native/fold/innermost.h."""

    def __new__(cls, tables: Tables, rank: int, trusts_nesting: bool, edges: bytes, /) -> Innermost: ...
    def follow(self, rows: NDArray[Any], /) -> bytes:
        """Return the SWITCH_ROWs of these rows. End with an empty array."""

@final
class Slicer:
    """Turns one rank's events between two ticks into slices and messages; see native/messages/slices.h."""

    def __new__(cls, tables: Tables, rank: int, trusts_nesting: bool, start: int, end: int, /) -> Slicer: ...
    def begin_location(self, kind: int, points: int, /) -> None:
        """Begin a location. `points` is the descriptor of the file to which `match` writes."""
    def match(self, rows: NDArray[Any], /) -> object:
        """Name the messages in these rows. End the pass with an empty array."""
    def slice(self, rows: NDArray[Any], /) -> bytes:
        """Return the STEP_ROWs of these rows. End the pass with an empty array."""

def read_definitions(
    path: bytes, chunk_size: int, layouts: tuple[str, ...], /
) -> tuple[bytes, bytes, bytes, bytes]:
    """Return a definition file's types, ends, values and strings, as in native/otf2/definitions.h."""

def settle(points: NDArray[Any], /) -> None:
    """Put causes before effects, as native/messages/causality.h describes."""

def outline(script: _Span, /) -> tuple[int, bytes]:
    """Return a script's number of items, and a hash of their call paths and kinds."""

def compare_stamps(exact: _Span, stored: _Span, step: int, /) -> tuple[int, int]:
    """Return 0 if the stamps agree, 1 if a time differs or 2 if an attribute does, and at which item."""

def event_layout(kind: int, /) -> str | None:
    """Return a letter per field, as in native/otf2/event.c, or None for an unknown record type."""

def shared_members() -> list[tuple[str, int, int, int]]:
    """List each member of a shared structure: the structure's name and size, and its offset and size."""

def chase(links: NDArray[Any], start: int, loads: int, /) -> int: ...
def probe_buffer_size() -> int: ...

@final
class Probe:
    """A buffer in the NUMA domain of the thread that makes it."""

    def sample(self) -> tuple[int, int]:
        """The nanoseconds that some loads took, and their number. Both are 0 if it was interrupted."""

    def pause(self) -> float:
        """The seconds to wait for the next sample."""

@final
class Recorder:
    """Writes the tapes of locations to an open file. The rows are those of native/replay/stream.h."""

    def __new__(
        cls, descriptor: int, styles: bytes, chunk_words: int, most_samples: int, null_ticks: int, /
    ) -> Recorder: ...
    def begin_location(self, rank: int, location: int, is_master: bool, is_device: bool, /) -> None: ...
    def add(self, calls: NDArray[Any], records: NDArray[Any], spent: NDArray[Any], /) -> None:
        """Record the three arrays of a CallBatch."""
    def end_location(self) -> None: ...
    def finish(self) -> tuple[bytes, bytes, bytes, bytes]:
        """Flush the file, and return the StreamRows, MembershipRows, BalanceRows and SampleRows."""

@final
class Replay:
    """The replay of one block of ranks. Call the methods in this order."""

    def __new__(
        cls, tables: tuple[bytes, ...], files: tuple[bytes, ...], own_descriptor: int, log_descriptor: int, /
    ) -> Replay:
        """Start a block's replay. The last two of `files` are those of the two descriptors."""
    def step_ticks(self) -> bytes:
        """Return the block's ticks in each step of the changes that even out, as uint64."""
    def set_step_means(self, means: bytes, /) -> None:
        """Give the mean ticks of each step over all blocks, as doubles."""
    def turn(
        self, mail: tuple[bytes, ...], agreed: tuple[int, ...], /
    ) -> tuple[dict[int, bytes], tuple[int, ...]] | None:
        """Take one turn. Return the mail for other blocks and this block's status, or None at the end."""
    def write_costs(self, descriptor: int, /) -> None:
        """Write the block's CostCells to a file."""
    def results(self) -> tuple[bytes, bytes, bytes, bytes]:
        """Return the ReplayTotals, each lane's longest window as a double, the WaitCells and the LogRows."""

def read_waits(path: bytes, requests: bytes, log_rows: int, tick: float, /) -> bytearray:
    """Return the WaitRows that the LogRequests ask for."""

def wait_kinds() -> list[tuple[str, str, str, str, str, str]]:
    """Return the table of native/replay/kinds.h."""
