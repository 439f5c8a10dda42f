"""Find the members of a .cubex archive.

`tarfile` cannot be used, because Score-P releases write wrong header checksums.
"""

import io
import os
import re
from dataclasses import dataclass
from typing import Any

from .layout import ANCHOR, BLOCK, padded

_PAX_SIZE = re.compile(rb"^\d+ size=(\d{1,20})$", re.MULTILINE)
_PAX_BYTES_READ = 1 << 16


class Damage(Exception):
    """A fault in a profile. The reader adds the path to the message."""


@dataclass(frozen=True, slots=True)
class Member:
    """A range of bytes in an open file."""

    name: str
    file: int
    start: int
    size: int

    def read(self, offset: int, count: int) -> bytes:
        """Return exactly `count` bytes from `offset` in the member, or raise Damage."""
        data = b""
        if offset + count <= self.size:
            data = os.pread(self.file, count, self.start + offset)
        if len(data) != count:
            raise Damage(f"{self.name} is cut short")
        return data

    def starts_with(self, magic: bytes) -> bool:
        return self.size >= len(magic) and self.read(0, len(magic)) == magic

    def open(self) -> io.BufferedReader:
        return io.BufferedReader(_MemberStream(self))


class _MemberStream(io.RawIOBase):
    """Reads a member from start to end, without moving the position of the shared file."""

    def __init__(self, member: Member) -> None:
        self._member = member
        self._offset = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = min(len(buffer), self._member.size - self._offset)
        buffer[:count] = self._member.read(self._offset, count)
        self._offset += count
        return count


def is_tar_header(block: bytes) -> bool:
    return block[257:262] == b"ustar"


def list_members(archive: Member) -> dict[str, Member]:
    """Return the archive's regular files by name. Raise Damage if the archive is cut short."""
    members: dict[str, Member] = {}
    offset = 0
    pax_size = None  # set by a pax record, for the member that follows it
    name = ""
    has_end_mark = False
    while offset + BLOCK <= archive.size:
        header = archive.read(offset, BLOCK)
        offset += BLOCK
        has_end_mark = header.count(0) == BLOCK
        if has_end_mark:
            continue  # CubeLib also leaves one between members
        name = header[:100].partition(b"\0")[0].decode(errors="backslashreplace").removeprefix("./")
        size = _size(header, offset - BLOCK)
        if pax_size is not None:
            size = pax_size
        member = Member(name, archive.file, offset, size)
        if offset + member.size > archive.size:
            raise Damage(
                f"the file is cut short: {name!r} has {archive.size - offset} of {member.size} bytes"
            )
        offset += padded(member.size)
        pax_size = None
        type_flag = header[156:157]
        if type_flag == b"x":
            record = _PAX_SIZE.search(member.read(0, min(member.size, _PAX_BYTES_READ)))
            if record:
                pax_size = int(record[1])
        elif type_flag in (b"0", b"\0"):
            members[name] = member
    if ANCHOR not in members:
        raise Damage(f"there is no {ANCHOR} in it; the file is cut short or is not a CUBE profile")
    # Lost members would pass for metrics that are zero, so the archive must be known to be whole.
    # It is whole without an end mark if the anchor comes after the data, because nothing follows it then.
    anchor_follows_data = name == ANCHOR and any(other.endswith(".data") for other in members)
    if not has_end_mark and not anchor_follows_data:
        raise Damage(f"the file is cut short after {name!r}")
    return members


def _size(header: bytes, offset: int) -> int:
    """Return the size in a tar header. `offset` only serves the error message."""
    field = header[124:136]
    if is_tar_header(header):
        if field[0] == 0x80:  # GNU's base 256
            return int.from_bytes(field[1:], "big")
        digits = re.fullmatch(rb" *([0-7]+)[ \0]*", field)
        if digits:
            return int(digits[1], 8)
    raise Damage(f"the tar header at byte {offset} is damaged")
