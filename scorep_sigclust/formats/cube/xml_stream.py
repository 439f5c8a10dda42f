"""Parse a profile's XML, plain or gzipped, into small records.

This uses expat, because libxml2 refuses a call tree that is more than 2,048 deep.
"""

import gzip
import io
import re
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from xml.parsers import expat

from .archive import Damage, Member, is_tar_header
from .layout import BLOCK

MAX_GZIPPED_XML_BYTES = 1 << 30  # once unpacked; some 4 million locations
MAX_XML_DEPTH = 100_000

_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK = 1 << 20
# Score-P copies names byte for byte, and CubeLib takes them, but XML forbids these characters.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(slots=True)
class Record:
    """An element, with the text of its child elements by tag."""

    tag: str
    attributes: dict[str, str]
    fields: dict[str, str] = field(default_factory=dict)
    index: int = -1  # for the handlers: the place of what they make of it

    def integer(self, key: str, default: int | None = None) -> int:
        """Return the attribute or field `key` as a number. Raise Damage if it is none and has no default."""
        text = self.attributes.get(key) or self.fields.get(key)
        if not text and default is not None:
            return default
        try:
            return int(text or "")
        except ValueError:
            raise Damage(f"<{self.tag}> has no whole number as its {key}") from None


OnStart = Callable[[Record, Record], None]  # the element and its parent
OnEnd = Callable[[Record, Record, str], None]  # and its text


def parse_xml(source: Member, on_start: Mapping[str, OnStart], on_end: Mapping[str, OnEnd]) -> None:
    """Call the handlers by tag. The text of an element that has no `on_end` becomes a field of its parent."""
    parser = expat.ParserCreate()
    stack = [Record("", {})]
    pieces: list[str] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(stack) == 1 and tag != "cube":
            raise Damage("the outermost element is not <cube>, so this is not a CUBE profile")
        if len(stack) > MAX_XML_DEPTH:
            raise Damage(f"elements are nested deeper than the limit of {MAX_XML_DEPTH:,}")
        record = Record(tag, attributes)
        if tag in on_start:
            on_start[tag](record, stack[-1])
        stack.append(record)
        pieces.clear()

    def end(tag: str) -> None:
        record = stack.pop()
        text = "".join(pieces)
        pieces.clear()
        if tag in on_end:
            on_end[tag](record, stack[-1], text)
        else:
            stack[-1].fields[tag] = text

    def refuse_doctype(*_: object) -> None:
        raise Damage("a DOCTYPE is not allowed, as its entities could name other files")

    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = end
    parser.CharacterDataHandler = pieces.append
    parser.StartDoctypeDeclHandler = refuse_doctype
    with io.TextIOWrapper(_unpacked(source), "utf-8-sig", "backslashreplace") as stream:
        try:
            while chunk := stream.read(_CHUNK):
                parser.Parse(_FORBIDDEN.sub(_escape, chunk))
            parser.Parse("", True)
        except expat.ExpatError as error:
            raise Damage(f"{source.name} is cut short, damaged or not CUBE's XML ({error})") from None
        except Damage as error:
            raise Damage(f"line {parser.CurrentLineNumber} of {source.name}: {error}") from None


def _escape(character: re.Match[str]) -> str:
    """Spell a character as Python would in a string literal."""
    return ascii(character[0])[1:-1]


def _unpacked(source: Member) -> io.BufferedReader | gzip.GzipFile:
    """Open the source as a stream of bytes, through gzip if it is compressed."""
    if not source.starts_with(_GZIP_MAGIC):
        return source.open()
    # A dry run is far quicker than parsing, so too large a file is refused before it has cost any memory.
    try:
        with gzip.GzipFile(fileobj=source.open()) as stream:
            if is_tar_header(stream.read(BLOCK)):
                raise Damage("this is a gzipped tar archive; unpack it with gunzip first")
            while stream.read(_CHUNK):
                if stream.tell() > MAX_GZIPPED_XML_BYTES:
                    raise Damage(
                        f"{source.name} unpacks to more than the limit of {MAX_GZIPPED_XML_BYTES:,} bytes"
                    )
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise Damage(f"the gzip data of {source.name} is damaged ({error})") from None
    return gzip.GzipFile(fileobj=source.open())
