"""The C core. Rows are contiguous arrays of model.events.EVENT_ROW, and paths are os.fsencode()d."""

from typing import Any, final

from numpy.typing import NDArray

_Span = tuple[int, int, int, int]

class DamageError(Exception):
    """The input is damaged. The message has the cause, but not the file."""

class LimitError(Exception):
    """The input is past one of the stated limits."""

@final
class Tables:
    """Global definitions, as the rows of native/otf2/tables.h."""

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
        """An empty path means that there are none."""
    def open(self, path: bytes, chunk_size: int, limit: int = ..., /) -> None:
        """With a limit, the file ends quietly after that many events."""
    def read(self, rows: NDArray[Any], /) -> int:
        """Fill the rows and count them; 0 at the end."""
    def position(self) -> int:
        """The bytes that have been loaded."""
    def skip_to_last(self, chunks: int, /) -> None:
        """Before reading: leave out all but so many of the file's last chunks."""

@final
class Fold:
    """Call paths, values, signatures and scripts of consecutive ranks."""

    def __new__(cls, tables: Tables, time_step: int, /) -> Fold:
        """`time_step` is that of the stamps. With 0, neither they nor scripts are made."""
    def begin_rank(self, rank: int, trusts_nesting: bool = False, /) -> None: ...
    def begin_location(self, kind: int, /) -> None: ...
    def add_chunk(self, reader: Reader, /) -> bool:
        """Decode and fold to the end of a chunk, or until the feed is full; False at the end."""
    def add_rows(self, rows: NDArray[Any], /) -> None:
        """Also fills in their `path` and `partner`."""
    def end_location(self) -> None: ...
    def end_rank(self) -> None: ...
    def feed(self, kinds: bytes, with_calls: bool, /) -> None:
        """From now on, note the rows of these kinds, and perhaps the calls. Take them after each step."""
    def focus(self, start: int, end: int, /) -> None:
        """Narrow the windows of the ranks to come to these ticks."""
    def take_rows(self) -> bytes: ...
    def take_calls(self) -> tuple[bytes, bytes, bytes]:
        """The arrays of a CallBatch."""
    def take_script(self) -> tuple[bytes, bytes]:
        """What the script and the stamps have gained."""
    def labels(self) -> bytes: ...
    def falls(self) -> bytes:
        """A uint32 per column: the most times that its counter fell on one location."""
    def column(self, column: int, /) -> bytes: ...
    def output(self) -> tuple[bytes, ...]:
        """Nodes, rows and events per location, ranks, partners, spans, and values outside the window."""

@final
class Renumbering:
    def __new__(cls, tables: Tables, kept: bytes, /) -> Renumbering: ...

@final
class Writer:
    """Encodes one event file."""

    def __new__(cls, chunk_size: int, big_endian: bool = False, /) -> Writer: ...
    def add_rows(self, rows: NDArray[Any], /) -> None: ...
    def copy_chunk(self, reader: Reader, renumbering: Renumbering = ..., rank: int = ..., /) -> bool:
        """Copy the next chunk of `rank`'s file; False at the end."""
    def finish(self) -> int:
        """Close the last chunk, and count the events."""
    def take(self) -> bytes:
        """The chunks finished since the last call."""

@final
class ScriptReader:
    """Decodes one location's script."""

    def __new__(cls, rank: int, /) -> ScriptReader: ...
    def read(self, data: bytes | memoryview, whole: bool, rows: NDArray[Any], /) -> tuple[int, int]:
        """Rows filled and bytes used. `whole` says that no more data will follow."""
    def paths(self, known: int, /) -> bytes:
        """Three uint32 per further path: parent, region, context. Paths count from 1."""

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
        """Both hold three uint32 per entry: kind of mapping, the model's id, the rank's; and metric, 0, 0."""
    def borrow(self, job: tuple[Any, ...], /) -> tuple[int, bool]:
        """Writes the borrowed times and counts their bytes. Also says if others can keep in step with it."""
    def find_points(self, job: tuple[Any, ...], /) -> int:
        """Writes the points, and counts their bytes."""
    def expand(self, job: tuple[Any, ...], output: int, chunk_size: int, /) -> tuple[int, int, int, int]:
        """Counts events written, calls inserted, calls skipped, and records of unknown types left out."""

@final
class Pace:
    """native/iterations/pace.h. Both methods give the rows that they add to the log."""

    def add(self, calls: NDArray[Any], spent: NDArray[Any], /) -> bytes: ...
    def end(self) -> tuple[bytes, bytes, int]:
        """Also gives the counts and the origin."""

def pace_split(
    rows: NDArray[Any],
    origin: int,
    uses: NDArray[Any],
    marker: int,
    ends: bool,
    every: int,
    edges: NDArray[Any],
    ticks: NDArray[Any],
    /,
) -> bool: ...
def pace_spread(spans: NDArray[Any], owners: int, edges: NDArray[Any], ticks: NDArray[Any], /) -> None: ...
def pace_over_time(
    rows: NDArray[Any],
    origin: int,
    uses: NDArray[Any],
    start: int,
    width: int,
    bands: int,
    ticks: NDArray[Any],
    /,
) -> None: ...

@final
class Slicer:
    """One rank's events between two ticks as slices and messages; see native/messages/slices.h."""

    def __new__(cls, tables: Tables, rank: int, trusts_nesting: bool, start: int, end: int, /) -> Slicer: ...
    def begin_location(self, kind: int, points: int, /) -> None: ...
    def match(self, rows: NDArray[Any], /) -> object: ...
    def slice(self, rows: NDArray[Any], /) -> bytes: ...

def read_definitions(
    path: bytes, chunk_size: int, layouts: tuple[str, ...], /
) -> tuple[bytes, bytes, bytes, bytes]:
    """Types, ends, values and strings, as in native/otf2/definitions.h."""

def settle(points: NDArray[Any], /) -> None:
    """Put causes before effects, as native/messages/causality.h describes."""

def outline(script: _Span, /) -> tuple[int, bytes]:
    """Its number of items, and a hash of their call paths and kinds."""

def compare_stamps(exact: _Span, stored: _Span, step: int, /) -> tuple[int, int]:
    """0 if they agree, 1 if a time differs, or 2 if an attribute does; and at which item."""

def event_layout(kind: int, /) -> str | None:
    """A letter per field, as in native/otf2/event.c."""

def shared_members() -> list[tuple[str, int, int, int]]:
    """For each member of a shared structure: that structure's name and size, and its own offset and size."""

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
    def add(self, calls: NDArray[Any], records: NDArray[Any], spent: NDArray[Any], /) -> None: ...
    def end_location(self) -> None: ...
    def finish(self) -> tuple[bytes, bytes, bytes, bytes]:
        """The StreamRows, MembershipRows, BalanceRows and SampleRows of all its locations."""

@final
class Replay:
    """The replay of one block of ranks. Call the methods in this order."""

    def __new__(
        cls, tables: tuple[bytes, ...], files: tuple[bytes, ...], own_descriptor: int, log_descriptor: int, /
    ) -> Replay:
        """The last two files are those of the two descriptors."""
    def step_ticks(self) -> bytes: ...
    def set_step_means(self, means: bytes, /) -> None: ...
    def turn(
        self, mail: tuple[bytes, ...], agreed: tuple[int, ...], /
    ) -> tuple[dict[int, bytes], tuple[int, ...]] | None:
        """Gives the mail for other blocks and this block's status, or None when the replay is over."""
    def write_costs(self, descriptor: int, /) -> None: ...
    def results(self) -> tuple[bytes, bytes, bytes, bytes]:
        """The ReplayTotals, each lane's longest window as a double, the WaitCells and the LogRows."""

def read_waits(path: bytes, requests: bytes, log_rows: int, tick: float, /) -> bytearray:
    """The WaitRows that the LogRequests ask for."""

def wait_kinds() -> list[tuple[str, str, str, str, str, str]]:
    """The table of native/replay/kinds.h."""
