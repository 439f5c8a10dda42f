"""Every number on which a comparison decides, with its unit and origin.

"Defined" means that it follows from what the word means. "Chosen" means that it was set by judgement, and has
only been checked against the tests and some real runs. Limits of memory and of screen space stand beside the
code that they limit.
"""

# Whether runs can be compared

MOST_FUNCTIONS = 0.5
"""Of the functions of the run that has fewer. Runs that share more are of one program. Defined: most."""
SOME_FUNCTIONS = 0.25
"""Likewise, if the shared ones hold SHARED_TIME of each run. Chosen."""
SHARED_TIME = 0.5
"""Of the useful time. Chosen."""
SHARED_MPI_CALLS = 0.75
"""Of the MPI calls of both: what runs with next to no functions share, if their names differ. Chosen."""
LEAST_REPLAYED = 0.99
"""Of the communication: what the replay has to cover for its waits to be used. Chosen."""
EXTRA_WORK_FACTOR = 1.5
"""The factor on the median rank's time in a call path that gives a cluster a role. Chosen."""
EXTRA_WORK_SHARE = 0.02
"""Of the window: the least extra work that does. Chosen."""
LEAST_PATH_SHARE = 0.001
"""Of the window. A smaller call path is not compared on its own. Chosen."""

# What counts as a change

LEAST_FACTOR = 1.03
"""The factor on a call path's time. Chosen."""
LEAST_SHARE = 0.01
"""Of the window. Chosen."""
LEAST_CALL_SHARE = 0.02
"""Of the window, for MPI and runtime calls, whose waiting scatters more than work does. Chosen."""
MOST_HIDDEN_SHARE = 0.1
"""Of the time: the largest change that noise between iterations may hide. Chosen."""

# Noise between single runs

DEVIATIONS = 4.0
"""Standard deviations of the noise, by which a change stands out. Chosen."""
FEW_RANKS_PENALTY = 2
"""The noise is raised by this over the degrees of freedom, since few ranks may show too little. Chosen."""
FEWEST_RANKS_FOR_SPREAD = 4
"""Ranks that show how even a run is. Chosen."""
VISITS_PER_ITERATION = 0.5
"""Visits. A call path with so many is taken to be in the loop. Chosen."""
SPIKE_QUANTILE = 0.6
"""The quantile of the steps between iterations that is taken as usual. Chosen."""
SPIKE_FACTOR = 4
"""Usual steps. A larger step is a spike. Chosen."""

# Noise between repeats

FALSE_ALARMS = 0.01
"""The level of the t-test, for both directions together. Chosen."""
FEWEST_FOR_OWN_SCATTER = 3
"""Repeats. Fewer say too little about their own scatter. Chosen."""

# Which ranks and which cause are named

AFFECTED_SHARE = 0.5
"""Of the largest change on any rank. Ranks with this much are named. Chosen."""
LIKE_SIZE = 3
"""Ranks are named apart if their changes differ by more than this factor. Chosen."""
CAUSE_SHARE = 0.5
"""Of a change: what visits, latency or slower calls account for to be its cause. Defined: most of it."""
UNREPLAYED_CAUSE_SHARE = 0.8
"""Likewise for slower MPI calls without a replay, when only the last rank to arrive shows them. Chosen."""
FUNCTION_FIT = (0.7, 1.4)
"""Of a change. If functions that only one run has take between these shares, they are its cause. Chosen."""
REPLACED_SHARE = 0.3
"""Of a change. If the other run's own functions take this much, they were replaced. Chosen."""
CALLER_SHARE = 0.25
"""Of the most that any rank spends in such a function. Ranks with this much are named. Chosen."""
MAIN_CALLEE_SHARE = 0.8
"""Of such a function's inclusive time. A callee with this much is named in its place. Chosen."""
LARGEST_FACTOR = 30
"""The largest factor that is given. A larger one says less than the two times do. Chosen."""
HIDDEN_EFFECT = 0.5
"""Of a change. One with less effect on the run time, and under LEAST_SHARE, is called hidden. Chosen."""
SAME_EFFECT = 0.1
"""Of a change. Its effect on the run time is stated if the two differ by more. Chosen."""
LEAST_LEADER = 0.01
"""Of a change that is spread over many call paths. A function with less is not named. Chosen."""

# Scaling

FEWEST_SIZES_FOR_EXPONENT = 3
"""Sizes. Defined: a line fits any two points."""
SHRINKING_EXPONENT = -0.25
"""Of the size. Work that falls faster is taken to be shared out. Chosen."""
STRONG_SHARE = 0.2
"""Of the smallest run's work. If this much shrinks, the scaling is strong. Chosen."""
WEAK_SAVING = 0.02
"""Of the smallest run's work. If shrinking saves less, the scaling is weak. Chosen."""
LEAST_LOSS = 0.02
"""Of the largest run's window: what a call path that scales poorly loses. Chosen."""
POOR_FACTOR = 1.15
"""The factor on its ideal time that it takes, and on its visits for those to be named. Chosen."""
SERIAL_FACTOR = 1.2
"""A call path is serial if all ranks, or threads, together take less than this times the slowest. Chosen."""
