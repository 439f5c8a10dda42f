"""Small pictures inside the page. A rank of a large map is one pixel, and so costs less than a byte."""

from __future__ import annotations

import base64
import struct
import zlib
from collections.abc import Sequence

import numpy as np

from scorep_sigclust.model.arrays import Ints

CLEAR = "#00000000"


def png_address(pixels: Ints, palette: Sequence[str]) -> str:
    """Return a data: address. `pixels` has places in the palette, whose colours are #rrggbb or #rrggbbaa."""
    colours = [bytes.fromhex(colour[1:].ljust(8, "f")) for colour in palette]
    height, width = pixels.shape
    rows = np.pad(pixels.astype(np.uint8), ((0, 0), (1, 0)))  # each row begins with the filter type, 0
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", width, height, 8, 3, 0, 0, 0),  # 8 bits, with a palette
        b"PLTE": b"".join(colour[:3] for colour in colours),
        b"tRNS": bytes(colour[3] for colour in colours),
        b"IDAT": zlib.compress(rows.tobytes()),
        b"IEND": b"",
    }
    content = b"\x89PNG\r\n\x1a\n"
    for name, body in chunks.items():
        content += struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))
    return f"data:image/png;base64,{base64.b64encode(content).decode()}"
