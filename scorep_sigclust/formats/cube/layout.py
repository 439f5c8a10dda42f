"""Names and constants of the members of a .cubex archive."""

BLOCK = 512  # tar's unit
ANCHOR = "anchor.xml"

INDEX_MAGIC = b"CUBEX.INDEX"
DATA_MAGIC = b"CUBEX.DATA"
COMPRESSED_DATA_MAGIC = b"ZCUBEX.DATA"

SPARSE_INDEX = 1
DENSE_INDEX = 3


def member_stem(metric_id: int, ghost: bool) -> str:
    """Return the STEM of a metric's members, STEM.index and STEM.data."""
    return f"ghost_{metric_id}" if ghost else str(metric_id)


def padded(size: int) -> int:
    """Round a size up to whole tar blocks."""
    return size + -size % BLOCK
