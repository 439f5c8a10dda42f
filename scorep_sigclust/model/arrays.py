"""Names for arrays by their dtype."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Rows = NDArray[np.void]  # structured: a constant named like WAIT_ROW has the fields
Numbers = NDArray[Any]  # whole or floating, as the metric decides at run time
Array = NDArray[Any]  # only where any dtype may pass, as in a table's column


def sums_by(groups: Ints, values: Array, count: int) -> Floats:
    """Return the sum of the values in each of `count` groups."""
    return np.bincount(groups, values, count).astype(np.float64, copy=False)
