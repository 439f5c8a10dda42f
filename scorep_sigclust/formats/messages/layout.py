"""The names and types of the members of messages.zip. docs/formats.md describes them."""

STORE_NAME = "messages.zip"
STORE_FORMAT = 1

MANIFEST = "manifest.json"
EVENTS = "events"
CLASSES = "classes"
ORIGINAL = "original"  # the name of the archive that holds the input's definitions

COUNT_DTYPE = "<u8"
LABEL_DTYPE = "<u4"


def sizes_member(stream: str) -> str:
    """Return the member with each location's unpacked size. A `stream` is "script" or "stamp"."""
    return f"{stream}_sizes"


def frame_member(stream: str, number: int) -> str:
    return f"{stream}s/{number}.zst"
