"""Read and write the anchor file, and find the other files of an archive."""

from __future__ import annotations

import math
import struct
from dataclasses import field
from pathlib import Path

from scorep_sigclust.errors import InputError
from scorep_sigclust.formats.otf2.failures import damaged, reading
from scorep_sigclust.records import dataclass

MAGIC = b"OTF2\0"
BYTE_ORDERS = {0x42: "<", 0x23: ">"}
SMALLEST_CHUNK = 1 << 18
LARGEST_CHUNK = 1 << 24
MAX_DEFINITIONS = 10_000_000
MAX_ANCHOR_BYTES = 1 << 24
# The properties that mark a reduced trace and an expansion.
ORIGINAL_RANKS = "SIGCLUST::ORIGINAL_RANKS"
KEEPS_NUMBERING = "SIGCLUST::KEEPS_NUMBERING"
EXPANDED = "SIGCLUST::EXPANDED"
TIME_ERROR = "SIGCLUST::TIME_ERROR"  # of an expansion, in seconds
_FIXED_PART = "BB3BQQBBQQ"
_END = b"\x02\x01\x00"
# OTF2's numbers for the file substrate and the compression.
_POSIX = 1
_SION = 2
_UNCOMPRESSED = 1


@dataclass(frozen=True)
class Anchor:
    """The content of an anchor file. Chunk sizes are in bytes."""

    version: tuple[int, int, int] = (3, 0, 0)
    event_chunk: int = 1 << 20
    definition_chunk: int = 1 << 22
    locations: int = 0
    definitions: int = 0
    machine: str = ""
    creator: str = ""
    description: str = ""
    properties: dict[str, str] = field(default_factory=dict)
    trace_id: int = 0

    @property
    def time_error(self) -> float:
        """Return how many seconds an MPI event may lie from its true time.

        That is 0 in a recorded trace, and infinite in an expansion that does not state it.
        """
        if EXPANDED not in self.properties:
            return 0.0
        try:
            seconds = float(self.properties[TIME_ERROR])
        except (KeyError, ValueError):
            return math.inf
        return seconds if seconds >= 0 else math.inf


@dataclass(frozen=True)
class ArchiveFiles:
    """The paths of an archive. Per-location paths are strings, because there may be millions."""

    anchor: Path
    folder: str

    @classmethod
    def beside(cls, anchor: Path) -> ArchiveFiles:
        """Return the paths around an anchor. Follow a symbolic link if the definitions are not beside it."""
        if anchor.is_symlink() and not anchor.with_suffix(".def").exists():
            anchor = anchor.resolve()
        return cls(anchor, str(anchor.with_suffix("")))

    @property
    def definitions(self) -> Path:
        return self.anchor.with_suffix(".def")

    def events(self, location: int) -> str:
        return f"{self.folder}/{location}.evt"

    def local_definitions(self, location: int) -> str:
        return f"{self.folder}/{location}.def"


def find_anchor(path: Path) -> Path | None:
    """Return the anchor that a user means by a file or directory, or None if it is no OTF2 archive."""
    if not path.is_dir():
        suffixes = (path.suffix.lower(), path.resolve().suffix.lower())
        return path if ".otf2" in suffixes else None
    # Hidden files include the resource forks that macOS adds to a copy.
    entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
    anchors = [entry for entry in entries if entry.suffix.lower() == ".otf2" and not entry.is_dir()]
    if len(anchors) > 1:
        names = ", ".join(anchor.name for anchor in anchors)
        raise InputError(f"{path}: holds several archives ({names}); name one")
    if anchors:
        return anchors[0]
    sibling = path.resolve().parent / f"{path.resolve().name}.otf2"
    if sibling.is_file() and any(entry.suffix == ".evt" for entry in entries):
        return sibling
    if (path / "traces").is_dir():
        raise InputError(
            f"{path}: has a traces folder but no anchor (*.otf2), so the measurement was aborted or the copy "
            "is incomplete; copy or record it again, or name its profile.cubex if there is one"
        )
    return None


def read_anchor(path: Path) -> Anchor:
    """Read an anchor file. Raise InputError if it is damaged or describes an unsupported archive."""
    if path.exists() and not path.is_file():
        raise damaged(path, "this is not a regular file")
    with reading(path), path.open("rb") as file:
        data = file.read(MAX_ANCHOR_BYTES)
    if not data:
        raise damaged(path, "the file is empty")
    if data[2:7] != MAGIC or data[1] not in BYTE_ORDERS:
        raise InputError(f"{path}: is not an OTF2 anchor file; name the *.otf2 file of an archive")
    try:
        return _parse(path, data, BYTE_ORDERS[data[1]])
    except (struct.error, ValueError):
        raise damaged(path, "the file is cut short") from None


def _parse(path: Path, data: bytes, order: str) -> Anchor:
    """Parse an anchor in the byte order `order`. Raise ValueError or struct.error if it is cut short."""
    layout, trace_format, *numbers = struct.unpack_from(order + _FIXED_PART, data, 7)
    *version, event_chunk, definition_chunk, substrate, compression, locations, definitions = numbers
    if trace_format > 2:
        raise InputError(f"{path}: has the unknown trace format {trace_format}; upgrade scorep-sigclust")
    if substrate == _SION:
        raise InputError(f"{path}: is stored with SIONlib; record it with SCOREP_TRACING_USE_SION=false")
    if substrate != _POSIX:
        raise InputError(f"{path}: was written without event files (substrate {substrate}); record it again")
    if compression != _UNCOMPRESSED:
        raise InputError(f"{path}: is compressed with zlib; record it again without compression")
    for size in (event_chunk, definition_chunk):
        if not SMALLEST_CHUNK <= size <= LARGEST_CHUNK:
            raise damaged(path, f"its chunk size of {size} bytes is outside the limits of 256 KiB to 16 MiB")
    if definitions > MAX_DEFINITIONS:
        raise damaged(path, f"it declares {definitions} definitions, past the limit of {MAX_DEFINITIONS}")

    *about, rest = data[46:].split(b"\0", 3)
    machine, creator, description = (text.decode(errors="backslashreplace") for text in about)
    properties = {}
    trace_id = 0
    if layout >= 2:
        (property_count,) = struct.unpack_from(order + "I", rest)
        *parts, rest = rest[4:].split(b"\0", 2 * property_count)
        texts = [part.decode(errors="backslashreplace") for part in parts]
        properties = dict(zip(texts[::2], texts[1::2], strict=True))
        (trace_id,) = struct.unpack_from(order + "Q", rest)
    if layout == 3 and not rest[16:].startswith(_END):  # behind the id and two counts
        raise ValueError("no end mark")
    return Anchor(
        version=tuple(version),
        event_chunk=event_chunk,
        definition_chunk=definition_chunk,
        locations=locations,
        definitions=definitions,
        machine=machine,
        creator=creator,
        description=description,
        properties=properties,
        trace_id=trace_id,
    )


def write_anchor(path: Path, anchor: Anchor) -> None:
    """Write a little-endian anchor file in layout 3 and trace format 2."""
    chunks = (anchor.event_chunk, anchor.definition_chunk)
    counts = (anchor.locations, anchor.definitions)
    parts = [
        b"\x03\x42",
        MAGIC,
        struct.pack("<" + _FIXED_PART, 3, 2, *anchor.version, *chunks, _POSIX, _UNCOMPRESSED, *counts),
        _terminated(anchor.machine, anchor.creator, anchor.description),
        struct.pack("<I", len(anchor.properties)),
    ]
    for name, value in anchor.properties.items():
        parts.append(_terminated(name, value))
    parts.append(struct.pack("<QII", anchor.trace_id, 0, 0))  # no snapshots or thumbnails
    parts.append(_END)
    path.write_bytes(b"".join(parts))


def _terminated(*texts: str) -> bytes:
    return b"".join(text.encode() + b"\0" for text in texts)
