"""The numbers that decide results in this package. Each is chosen, unless its comment gives an origin."""

# Findings (findings.py), as shares of the window.
LEAST_SAVING = 0.05  # a cause that costs less is not worth a finding
LEAST_NOTABLE = 0.01  # the same, for what is only mentioned beside the causes

# Threads (budget.py). One that does at most this share of the work of its rank's busiest holds no core.
HELPER_SHARE = 0.05

# Typed changes (what_if.py). One may differ from the change that it stands for by this share of its time.
SAME_TIME = 0.01

# The inferred window of a profile (edges.py). The shares are of the shortest rank's window.
LITTLE_TIME = 0.01  # a path whose time varies by less cannot explain why a rank takes longer
NOISE_TIME = 0.05  # less than this, left over in a set-up function, counts as outside the window
MAX_SUSPECT_PATHS = 32

# Score-P's overhead (overhead.py).
NEGLIGIBLE_SHARE = 0.02  # of the window: a run with less overhead on every location counts as having none
MANY_VISITS = 1000  # on one location; fewer give no reliable mean, and cost next to nothing
# An event takes fewer seconds than this on any machine. A longer gap is the program's work.
MAX_EVENT_SECONDS = 0.9e-6
MAX_EVENT_SECONDS_WITH_COUNTERS = 10e-6
# In real runs, the mean gap of a function that does nothing is 1.3 to 1.9 times the shortest visit.
USUAL_MEAN_OVER_SHORTEST = 1.5
MAX_MEAN_OVER_SHORTEST = 2.0
MAX_SPREAD_OF_EMPTY_GAPS = 1.5  # the longest mean gap of such functions, over the shortest
# A function with more work than this in its mean visit can be timed, however short some visits are.
MAX_WORK_OVER_OVERHEAD = 4  # in overheads of that visit, with its callees
MAX_WORK_OVER_VISIT_COST = 50  # in costs of recording one visit
