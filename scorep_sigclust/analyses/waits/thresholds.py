"""Every number on which the analysis of waits decides. All are chosen by judgement, and none is measured.

Limits of memory and of screen space stand beside the code that they limit.
"""

# Recording (recorder.py)

NULL_CALL_SECONDS = 1e-4
"""A call without records that takes longer than this has done something, and may have blocked."""

# Clocks (clocks.py and clock_fit.py). A violation is a call that ends before its partner begins.

LONG_SECONDS = 0.001
"""A longer violation is fitted, and a larger correction gets a warning. A shorter one is tolerated."""
VERY_LONG_SECONDS = 0.1
"""A single violation that is longer proves that clocks differ, even within a host."""
MANY_VIOLATIONS = 8
"""Sampled calls. Fewer short violations than this prove nothing within a host."""
COMMON_SHARE = 0.02
"""Of the sampled calls. If this share has a violation, clocks differ, even within a host."""
CLEAR_GAIN = 4
"""The factor by which a correction must make the violations shorter or fewer."""
FEWEST_FOR_DRIFT = 6
"""Barriers of a rank. With fewer, only an offset is fitted."""
MOST_DRIFT = 0.01
"""Seconds per second. A larger drift is not believed."""
MOST_SPAN_ERROR = 0.01
"""Of the length of a `--focus` on a span. If clocks differ by more, the span is refused."""

# Trust (trust.py)

MOST_UNMATCHED = 0.01
"""Of the operations. If more lack a partner, waits give no findings."""
MOST_UNFOLLOWED = 0.01
"""Of the window. If a thread spends more in calls whose partners are not known, waits give no findings."""

# Causes (causes.py and chains.py)

NAMED_RANKS_SHARE = 0.8
"""Of a call path's cost. The fewest ranks that cause this much are named."""
LEAST_PASSED = 0.25
"""Of a delay. A shorter wait does not count as passing the delay on."""
MOST_PASSED = 4
"""A wait that is this many times as long as the wait before it in a chain mostly has other causes."""

# What is worth showing (summary.py, section.py, metrics.py and trust.py)

LEAST_WAITING = 0.01
"""Of the window. Less waiting gets no `Waits` line."""
NOTABLE_WAITING = 0.05
"""Of the window. Less waiting gets no `Cause` line."""
LEAST_NAMED_KIND = 0.05
"""Of all waiting. A smaller kind is left out of the `Waits` line."""
NEARLY_ALL = 0.95
"""Of a kind of wait. With this share it is "in" a function, and with less only "mostly in" it."""
LEAST_NAMED_CALL = 0.01
"""Of the time in calls whose partners are not known. The warning does not name a call with less."""
LEAST_LISTED = 0.005
"""Of all waiting, or of the critical path. The report leaves out what is smaller."""
LEAST_CHAINED = 0.05
"""Of all waiting. The report shows no chain for a smaller cause."""
LEAST_IMBALANCE = 0.001
"""Of the critical path. CUBE files omit a smaller imbalance, as all paths would double the metric's size."""
