"""Find the members of a .cubex. `tarfile` will not do, as Score-P releases write wrong header checksums."""

import io
import os
import re
from dataclasses import dataclass
from typing import Any

from .layout import ANCHOR, BLOCK, padded

_PAX_SIZE = re.compile(rb"^\d+ size=(\d{1,20})$", re.MULTILINE)
_PAX_BYTES_READ = 1 << 16


class Damage(Exception):
    """What is wrong with a profile. The reader puts the path in front."""


@dataclass(frozen=True, slots=True)
class Member:
    """A range of bytes in an open file."""

    name: str
    file: int
    start: int
    size: int

    def read(self, offset: int, count: int) -> bytes:
        data = os.pread(self.file, count, self.start + offset) if offset + count <= self.size else b""
        if len(data) != count:
            raise Damage(f"{self.name} is cut short")
        return data

    def starts_with(self, magic: bytes) -> bool:
        return self.size >= len(magic) and self.read(0, len(magic)) == magic

    def open(self) -> io.BufferedReader:
        return io.BufferedReader(_MemberStream(self))


class _MemberStream(io.RawIOBase):
    def __init__(self, member: Member) -> None:
        self._member, self._offset = member, 0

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
    members: dict[str, Member] = {}
    offset, pax_size, name, has_end_mark = 0, None, "", False
    while offset + BLOCK <= archive.size:
        header = archive.read(offset, BLOCK)
        offset += BLOCK
        has_end_mark = header.count(0) == BLOCK
        if has_end_mark:
            continue  # CubeLib also leaves one between members
        name = header[:100].partition(b"\0")[0].decode(errors="backslashreplace").removeprefix("./")
        size = _size(header, offset - BLOCK)
        member = Member(name, archive.file, offset, size if pax_size is None else pax_size)
        if offset + member.size > archive.size:
            raise Damage(
                f"the file is cut short: {name!r} has {archive.size - offset} of {member.size} bytes"
            )
        offset += padded(member.size)
        pax_size = None
        if header[156:157] == b"x":
            if record := _PAX_SIZE.search(member.read(0, min(member.size, _PAX_BYTES_READ))):
                pax_size = int(record[1])
        elif header[156:157] in (b"0", b"\0"):
            members[name] = member
    if ANCHOR not in members:
        raise Damage(f"there is no {ANCHOR} in it; the file is cut short or is not a CUBE profile")
    # Lost members would pass for metrics that are zero. Nothing follows an anchor that follows the data.
    if not has_end_mark and not (name == ANCHOR and any(other.endswith(".data") for other in members)):
        raise Damage(f"the file is cut short after {name!r}")
    return members


def _size(header: bytes, offset: int) -> int:
    field = header[124:136]
    if is_tar_header(header):
        if field[0] == 0x80:  # GNU's base 256
            return int.from_bytes(field[1:], "big")
        if digits := re.fullmatch(rb" *([0-7]+)[ \0]*", field):
            return int(digits[1], 8)
    raise Damage(f"the tar header at byte {offset} is damaged")
