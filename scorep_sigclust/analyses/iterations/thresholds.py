"""Every number on which the analysis of iterations decides, with its unit and origin.

The origin is one of:

- Defined: it follows from what the word means.
- Chosen: it was set by judgement, and has only been checked against the tests.
- Fitted: it makes the named kind of program come out right. Other programs may need another value.

Limits of memory and of screen space stand beside the code that they limit.
"""

# Whether repeated calls are a loop

FEWEST_ITERATIONS = 3
"""Rounds. Defined: with fewer, no two complete rounds can be compared."""
FEWEST_OF_BARE_CALLS = 5
"""Rounds that only MPI calls show. Fitted: test programs make a call three or four times by chance."""
MOST = 0.5
"""A share of the time, the work or the rounds. Defined: "most of it" is a majority."""
USUAL = 0.75
"""The share of the rounds in which a path of the loop's body runs, or of the work that repeats. Chosen."""
SUBSTANTIAL = 0.15
"""A share of a loop's work. Fitted: a report or a checksum has less, and an assembly before a solver more."""
LIKE_WORK = 4
"""The factor by which a round's work may exceed the next one's. Fitted: in a burst of calls it is larger."""
INTERRUPTED_ROUNDS = 2
"""Rounds whose work is capped, since the machine may have interrupted them. Chosen."""
ROUNDS_PER_INTERRUPTION = 5
"""Rounds. A shorter loop has none to spare for that. Chosen."""
PERIODIC = 0.9
"""The share of the rounds that have to follow a period. Chosen."""
PEAK = 2
"""The factor by which one round's work exceeds all others in a period, if only work shows it. Chosen."""
LEAST_LOOP_SHARE = 0.1
"""Of the recorded window, for one of several loops. Chosen."""

# Which of two nested loops is the time step

NESTED = 1.75
"""Inner rounds per outer one. Defined: it is 2, less room for a call that some steps skip."""
ROUND_NUMBER = 5
"""Steps. Chosen: people report every 5, 10, 20 or 100 steps, whereas a method has 2, 3 or 4 stages."""
MOST_STAGES = 9
"""Inner rounds of a step. Fitted: miniAMR has 6 or 8 stages, and CoMD reports every 10 steps."""

# Where an iteration begins

WHOLE_STEP = 0.9
"""Of a loop's time. A function that takes this much gives the step its name. Chosen."""
SEAMS = 5
"""Gaps between iterations, whose median is the time that usually lies there. Chosen."""
BOTH_ENDS = 1.5
"""Usual gaps. With more time before and after the loop together, some of it is set-up. Chosen."""

# What counts as a change

RISE = 0.15
"""Of the usual time: the least slowdown, and the least gap between two kinds of iteration. Chosen."""
DEVIATIONS = 4
"""Standard deviations between iterations, by which a slowdown stands out. Chosen."""
MEDIAN_STEP_TO_DEVIATION = 1.05
"""Defined: the deviation of normal noise over the median size of its steps, 1 / (0.6745 * sqrt(2))."""
NOTABLE = 0.02
"""Of a rank's time in the loop: the least that a change adds. Chosen."""
NOTABLE_SPIKE = 0.05
"""Likewise for one or two iterations, which the machine may have interrupted. Chosen."""
SHORTEST_EPISODE = 3
"""Iterations. A shorter slowdown is a spike. Chosen."""
FEWEST_FOR_CHANGES = 8
"""Iterations. Defined: the lower quartile, which is the usual time, needs two below it."""
FEWEST_FOR_GROWTH = 12
"""Iterations. Defined: each quarter needs three for its median."""
EPISODE_EDGE = 0.75
"""Of the least slowdown: an iteration above it is raised, since noise may lower single ones. Chosen."""
GAP_COST = 2.0
"""Raised iterations that make up for one ordinary iteration inside an episode. Chosen."""
EPISODE_SHARE = 0.4
"""Of all a path's excess. Chosen, so that two episodes count, but not what comes three times or more."""
SPIKE_SHARE = 0.8
"""Likewise for a spike, which counts only if it is the only one. Chosen."""
LEAST_GROWTH_STEP = 0.1
"""Of the whole rise, from each quarter to the next. Steady growth has a third, and one jump none. Chosen."""
SAME_STRETCH = 0.2
"""Of an episode's length. Changes whose ends differ by no more are one finding. Chosen."""
NEAR_USUAL = 0.1
"""Of the rise. If the other ranks are that close to the usual time, the remedy names that. Chosen."""

# Kinds of iteration

KIND_GAP = 3
"""Median steps between neighbours, by which a gap parts two kinds. Chosen."""
FEWEST_TO_DIVIDE = 6
"""Iterations. Fewer do not show their scatter. Chosen."""
VISIBLE = 0.01
"""Of an iteration. Whether a shorter call is made decides no kind. Chosen."""
LEAST_CAUSE = 0.05
"""Of the largest difference between two kinds. Work that differs so much is named before waiting. Chosen."""
