"""Every number on which the analysis of iterations decides, with its unit and origin.

The origin is one of:

- Defined: it follows from what the word means.
- Chosen: it was set by judgement, and has only been checked against the tests.
- Fitted: it makes the named kind of program come out right. Other programs may need another value.

Limits of memory and of screen space stand beside the code that they limit.
"""

# Whether repeated calls are a loop

MIN_ITERATIONS = 3
"""Rounds. Defined: with fewer, no two complete rounds can be compared."""
MIN_MPI_ONLY_ROUNDS = 5
"""Rounds that only MPI calls show. Fitted: test programs make a call three or four times by chance."""
MAJORITY = 0.5
"""A share of the time, the work or the rounds. Defined: "most of it" is a majority."""
USUAL_SHARE = 0.75
"""The share of the rounds in which a path of the loop's body runs, or of the work that repeats. Chosen."""
SUBSTANTIAL_SHARE = 0.15
"""A share of a loop's work. Fitted: a report or a checksum has less, and an assembly before a solver more."""
MAX_WORK_RATIO = 4
"""The factor by which a round's work may exceed the next one's. Fitted: in a burst of calls it is larger."""
INTERRUPTED_ROUNDS = 2
"""Rounds whose work is capped, since the machine may have interrupted them. Chosen."""
ROUNDS_PER_INTERRUPTION = 5
"""Rounds. A shorter loop has none to spare for that. Chosen."""
MIN_PERIODIC_SHARE = 0.9
"""The share of the rounds that have to follow a period. Chosen."""
MIN_PEAK_RATIO = 2
"""The factor by which one round's work exceeds all others in a period, if only work shows it. Chosen."""
MIN_LOOP_SHARE = 0.1
"""Of the recorded window, for one of several loops. Chosen."""

# Which of two nested loops is the time step

MIN_NESTING_RATIO = 1.75
"""Inner rounds per outer one. Defined: it is 2, less room for a call that some steps skip."""
ROUND_NUMBER = 5
"""Steps. Chosen: people report every 5, 10, 20 or 100 steps, whereas a method has 2, 3 or 4 stages."""
MAX_STAGES = 9
"""Inner rounds of a step whose other part could be a report. Fitted: miniAMR has 6 or 8 stages."""

# Where an iteration begins

MIN_STEP_FUNCTION_SHARE = 0.9
"""Of a loop's time. A function that takes this much gives the step its name. Chosen."""
SAMPLED_GAPS = 5
"""Gaps between iterations, whose median is the time that usually lies there. Chosen."""
MAX_END_GAPS = 1.5
"""Usual gaps. With more time before and after the loop together, some of it is set-up. Chosen."""

# What counts as a change

MIN_RISE = 0.15
"""Of the usual time: the least slowdown, and the least gap between two kinds of iteration. Chosen."""
MIN_DEVIATIONS = 4
"""Standard deviations between iterations, by which a slowdown stands out. Chosen."""
MEDIAN_STEP_TO_DEVIATION = 1.05
"""Defined: the deviation of normal noise over the median size of its steps, 1 / (0.6745 * sqrt(2))."""
MIN_CHANGE_SHARE = 0.02
"""Of a rank's time in the loop: the least that a change adds. Chosen."""
MIN_SPIKE_SHARE = 0.05
"""The same share for one or two iterations, which the machine may have interrupted. Chosen."""
MIN_EPISODE_LENGTH = 3
"""Iterations. A shorter slowdown is a spike. Chosen."""
MIN_BINS_FOR_CHANGES = 8
"""Iterations. Defined: the lower quartile, which is the usual time, needs two below it."""
MIN_BINS_FOR_GROWTH = 12
"""Iterations. Defined: each quarter needs three for its median."""
EPISODE_EDGE = 0.75
"""Of the least slowdown: an iteration above it is raised, since noise may lower single ones. Chosen."""
GAP_COST = 2.0
"""Raised iterations that make up for one ordinary iteration inside an episode. Chosen."""
EPISODE_EXCESS_SHARE = 0.4
"""Of all a path's excess. Chosen, so that two episodes count, but not what comes three times or more."""
SPIKE_EXCESS_SHARE = 0.8
"""The same share for a spike, which counts only if it is the only one. Chosen."""
MIN_GROWTH_STEP = 0.1
"""Of the whole rise, from each quarter to the next. Steady growth has a third, and one jump none. Chosen."""
SAME_STRETCH = 0.2
"""Of an episode's length. Changes whose ends differ by no more are one finding. Chosen."""
NEAR_USUAL = 0.1
"""Of the rise. If the other ranks are that close to the usual time, the remedy names that. Chosen."""

# Kinds of iteration

MIN_KIND_GAP = 3
"""Median steps between neighbours, by which a gap parts two kinds. Chosen."""
MIN_BINS_TO_DIVIDE = 6
"""Iterations. Fewer do not show their scatter. Chosen."""
MIN_VISIBLE_SHARE = 0.01
"""Of an iteration. Whether a shorter call is made decides no kind. Chosen."""
MIN_CAUSE_SHARE = 0.05
"""Of the largest difference between two kinds. Work that differs so much is named before waiting. Chosen."""
