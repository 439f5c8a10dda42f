"""What can be told from a trace whose times are known only to within a bound, as an expansion's are."""

from __future__ import annotations

import math

from scorep_sigclust.text import seconds


def shortest_wait(time_error: float) -> float:
    """Return the shortest wait that cannot be all error. A wait is the difference of two times."""
    return 2 * time_error


def supports_waits(time_error: float, typical_seconds: float) -> bool:
    """Tell whether the times are exact enough to show waits of this typical length."""
    return typical_seconds >= shortest_wait(time_error)


def why_no_waits(time_error: float, typical_seconds: float) -> str:
    """Return the cause and the remedy, where `supports_waits` is false."""
    if math.isinf(time_error):
        cause = "the error of its times is not known"
    else:
        cause = f"its times may be off by {seconds(time_error)}"
        if typical_seconds:
            cause += f", and the mean wait takes {seconds(typical_seconds)}"
    return (
        f"the expansion cannot show who waits for whom: {cause}; "
        "for that, expand a result that was written with --time-error 0"
    )
