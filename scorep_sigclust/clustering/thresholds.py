"""Every number on which the clustering decides, with its unit and origin.

The origin is one of:

- Defined: it follows from what the word means, or from statistics.
- Chosen: it was set by judgement, and has only been checked against the tests and some real runs.
- Fitted: it was set with the generated runs of ci/split_study.py. Other noise may need another value.

Times are compared as logarithms, so a "log step" of 0.01 is about one per cent. A "deviation" is a standard
deviation of such logarithms. Limits of memory and of effort stand beside the code that they limit.
"""

# Which signature level the default takes (choice.py)

STENCIL_CLASSES = 9
"""Exact classes that are kept in a run of any size. Defined: a two-dimensional stencil has nine."""
MOST_CLUSTERS = 12
"""Clusters that the default aims not to exceed. Chosen."""
MOST_FINE_CLUSTERS = 8
"""Clusters that the levels `calls` and `partners` may give. Chosen."""
RANKS_PER_EXACT_CLASS = 2
"""Ranks, on average, for more than STENCIL_CLASSES exact classes to be kept. Chosen."""
CLUSTERS_PER_EXACT_CLASS = 2
"""Clusters, on average. With more, and over MOST_CLUSTERS, a looser level is tried as well. Chosen."""
RANKS_PER_SPREAD_CLUSTER = 4
"""Ranks, on average, that the clusters keep when a smooth spread is divided. Chosen."""
GRID_PLACES = 4
"""Partner counts per role. Defined: a grid has corners, edges, faces and an interior."""
GOOD_ERROR = 0.03
"""Of the useful time: the error down to which smooth spreads are divided. Chosen."""
FAIR_ERROR = 0.04
"""Of the useful time: an error that is still accepted. Chosen."""
FINER_LEVEL_ERROR = 1.2
"""The factor by which a finer level's error may exceed that of grouping by time alone. Chosen."""
LEAST_GAIN = 0.001
"""Of the useful time: what another cluster in a smooth spread takes off the error. Chosen."""
WORTHWHILE_ERROR = 0.75
"""Of the error before: the most that a division may leave if it misses FAIR_ERROR. Chosen."""
MANY_CLUSTERS_ERROR = 0.5
"""Of the error with MOST_CLUSTERS: the most that more clusters may leave. Chosen."""
MERGING_POWER = 8
"""The power of the distances when classes are merged. Chosen, so that one far class outweighs a crowd."""

# How large a difference has to be (quantities.py, split.py)

LEAST_STEP = 0.06
"""Log step between the medians of neighbouring groups. Chosen."""
LEAST_SHARE = 0.01
"""Of a rank's total: the "least difference". Anything smaller is not worth a cluster. Chosen."""
NOTABLE_DIFFERENCES = 3
"""Least differences that are worth a place in a reason, or a cluster within a loose class. Chosen."""
MINOR_PATH_DIFFERENCES = 5
"""Least differences that a call path needs if it takes less than one on the faster ranks. Chosen."""
MINOR_PATH_SECONDS = 0.25
"""Seconds that suffice there. Chosen as the longest that the system holds a rank on its own core."""
IDLE_RUN_SHARE = 0.25
"""Of the run. If ranks work for less, and mostly less than IDLE_RUN_SECONDS, they barely work. Chosen."""
IDLE_RUN_SECONDS = 0.5
"""Seconds. With more work, interruptions hit every rank and show in the scatter. Chosen."""
FLOOR_SECONDS = 2.0
"""Seconds that suffice where ranks barely work. Chosen as the longest hold-up on shared cores."""
FLOOR_RUN_SHARE = 0.05
"""Of the whole run, which suffices there too. Chosen."""
FLOOR_WINDOW_SHARE = 0.15
"""Of the window, which suffices there too. Chosen."""
AGREEING_RANKS = 3
"""Ranks of each group that have to agree for a difference below that floor to count. Chosen."""
AGREEING_DEVIATION = 0.04
"""The deviation within which they agree. Chosen."""
AGREEING_RANGE = 3 * AGREEING_DEVIATION
"""Log step. Defined: AGREEING_RANKS values with that deviation lie closer than this."""
AGREED_FLOOR_SHARE = 0.001
"""Of the floor: what is left of it then. Chosen, since ranks also agree in the cost of a page fault."""

# Interruptions (interruptions.py)

MANY_VISITS = 32
"""Visits. Among fewer, one long visit may well be a phase of the program. Chosen."""
INTERRUPTION_FACTOR = 2
"""The factor by which it exceeds what the longest visit adds on other ranks. Chosen."""
FEW_RANKS = 2
"""Ranks that chance may hold up alike. Chosen."""
RANKS_PER_CHANCE_DELAY = 10
"""In a larger group, chance may hold up one in so many ranks. Chosen."""
SHARED_DELAY_DEVIATION = 0.1
"""Of their mean: the standard deviation within which delays are equally long. Chosen."""

# Noise, as the visits of a call path show it (visits.py)

FEWEST_VISITS = 5
"""Visits whose shortest and longest show the noise. Chosen."""
VISIT_SLACK = 1.02
"""The factor by which callees may blur the shortest and longest visit. Chosen."""
LEAST_NOISE = 0.003
"""Deviation. No two cores are taken to be more alike. Chosen."""
ONE_SIDED_RATIO = 2
"""In one-sided noise, the longest visit is so many times further from the mean than the shortest. Fitted."""
ONE_SIDED_DELAY = 0.25
"""Of the mean visit: the most by which the shortest may lie below it then. Fitted."""
SHORTEST_VISIT_MARGIN = 1.5
"""The factor on the noise that is expected in the shortest visit. Fitted."""
LARGEST_JITTER = 1.2
"""The factor on a rank's time up to which long visits may be jitter. Chosen."""
JITTER_SHARE = 0.25
"""Of a rank's extra time: what its longest visit has to explain for that. Fitted."""

# Noise, as other ranks and call paths show it (noise.py)

LARGE_GROUP = 48
"""Ranks that show their own noise and density. Fewer also look at their other call paths. Fitted."""
SMALL_GROUP = 10
"""Ranks. Fewer also look at the same call path in other groups. Fitted."""
TINY_GROUP = 6
"""Ranks. Fewer show no noise, so they are divided last. Fitted."""
COMPARABLE_FACTOR = 4
"""Another group with so many times less time in a call path says nothing about its noise. Chosen."""
HEAVY_PATHS = 4
"""Other call paths that are looked at. Chosen."""
HEAVY_PATH_DIFFERENCES = 5
"""Least differences that each of them takes. Chosen."""
MOST_OUTSIDE_FREEDOM = 8
"""Degrees of freedom that noise from elsewhere is worth. Fitted."""
OUTSIDE_NOISE_MARGIN = 1.2
"""The factor on that noise, since some of many call paths show too little by luck. Fitted."""
FEWEST_SPACINGS = 6
"""Spacings between sorted values, whose median shows the noise. Chosen."""
SPACINGS_PER_FREEDOM = 3
"""Spacings that are worth one degree of freedom. Chosen."""
SPACING_PER_DEVIATION = 2.2
"""Deviations. Defined: about the median spacing of n normal values, times n."""

# Whether a gap parts two groups (gaps.py)

LEAST_GAP = 0.015
"""Log step between neighbouring values, at which a cut is tried. Fitted."""
LEAST_DEVIATIONS = 3.8
"""Deviations between two groups. Fitted: the halves of an even spread are 3.5 apart."""
DOUBTFUL_DEVIATIONS = 5.0
"""Deviations between two groups, up to which they need DOUBTFUL_LOG_ODDS. Fitted."""
DOUBTFUL_LOG_ODDS = 1.2
"""The logarithm of a Bayes factor. Fitted."""
CLEAN_DEVIATIONS = 8.0
"""Deviations from which no rank lands on the wrong side, and CLEAN_LOG_ODDS suffice. Fitted."""
CLEAN_LOG_ODDS = -1.5
"""The logarithm of a Bayes factor. Fitted."""
CUT_PENALTY = 8
"""Log odds per cut, divided by the degrees of freedom to the power of CUT_PENALTY_POWER. Fitted."""
CUT_PENALTY_POWER = 1.5
"""Fitted."""
MOST_CUT_PENALTY = 2.5
"""Log odds per cut. Fitted."""
PAIR_STEP = 0.35
"""Log step that is more than noise between just two values, which do not show theirs. Chosen."""
CROWD_RANKS = 8
"""Ranks that are no tail of their neighbours, if they are also CROWD_SHARE of them. Fitted."""
CROWD_SHARE = 0.25
"""Of the neighbouring group. Fitted."""
TAIL_SHARE = 0.25
"""Of a group: the values next to a gap that show how its tail thins out. Fitted."""
FEWEST_TAIL_VALUES = 5
"""Values. Fewer show no tail. Fitted."""
MOST_TAIL_VALUES = 32
"""Values. Fitted."""
TAIL_SPACINGS = 0.5
"""Usual spacings of the tail that a gap spans, plus TAIL_SPACINGS_PER_LOG times ln(ranks). Fitted."""
TAIL_SPACINGS_PER_LOG = 0.8
"""Fitted."""
KNOWN_LOG_ODDS = 3.5
"""Log odds per cut, where the visits show the noise. Fitted."""
KNOWN_FREEDOM = 100
"""Degrees of freedom that such noise is worth. Chosen."""
KNOWN_VARIANCE_MARGIN = 1.2
"""The factor by which the variance within the groups may exceed that of such noise. Fitted."""
KNOWN_VARIANCE_CHANCE = 3.5
"""Roots of the degrees of freedom, by which their sum of squares may exceed that by chance. Fitted."""

# Whether a thin stretch parts two crowds (valleys.py)

FINEST_BLUR = 0.0075
"""The deviation of the finest smoothing. Fitted."""
BLURS_PER_RANGE = 5
"""Deviations of the coarsest smoothing that fit into the range of the values. Fitted."""
VALLEY_DENSITY = 0.6
"""Of the lower peak beside it: the most that a valley holds. Fitted."""
VALLEY_DEPTH = 2.6
"""The least difference between the roots of their smoothed counts. Fitted."""
PEAK_DENSITY = 0.8
"""Of that peak: the height from which a nearer one counts as the level of the crowd. Fitted."""

# The priors of the Bayes factor (bayes_factor.py). A width is the standard deviation of ln(deviation).

LEAST_DEVIATION = 0.0005
"""The least deviation that is considered. Chosen."""
LARGEST_DEVIATION = 2
"""The largest deviation that is considered. Chosen."""
USUAL_NOISE = 0.015
"""The deviation of ranks that do the same work. Fitted."""
USUAL_NOISE_WIDTH = 0.8
"""Fitted."""
ANY_NOISE_CHANCE = 0.15
"""The probability that noise has just any deviation instead. Fitted."""
USUAL_SPREAD = 0.12
"""The deviation of ranks whose work varies smoothly. Fitted."""
USUAL_SPREAD_WIDTH = 1.0
"""Fitted."""
SPREAD_CHANCE = 0.3
"""The probability that one group has such a spread, and not only noise. Fitted."""
USUAL_JITTER = 0.03
"""Log step: the mean of delays that only ever add time. Fitted."""
USUAL_JITTER_WIDTH = 0.35
"""Fitted."""
WIDE_JITTER_CHANCE = 0.03
"""The probability that delays are as wide as a spread instead. Fitted."""
JITTER_SKEWS = (0.03, 0.15)
"""The lengths of the tail below the peak, as shares of the tail above. Fitted."""
JITTER_CHANCES = (0.6, 0.82)
"""The probability that one group's scatter is jitter, at the two QUIET_AND_NOISY. Fitted."""
QUIET_AND_NOISY = (0.011, 0.017)
"""Deviations of the other call paths. Each noisy path is another chance for a long delay. Fitted."""
EVEN_CHANCE = 0.37
"""The probability that one group is spread evenly, and not as a bell. Fitted."""
EVEN_GROUPS_CHANCE = 0.3
"""Likewise for each of several groups. Fitted."""
SAME_PATH_TRUST = 0.98
"""The probability that the noise of the same path in other groups holds here. Fitted."""
SAME_PATH_WIDTH = 0.15
"""Fitted."""
OTHER_PATH_TRUST = 0.7
"""The probability that the noise of other paths holds here. Fitted."""
OTHER_PATH_WIDTH = 0.2
"""Fitted."""
STEP_RANGE = 4.0
"""Factors of e that the steps between groups may span. Chosen."""
OWN_FREEDOM = 6
"""Degrees of freedom from which a group's own scatter limits the noise that it takes from others. Fitted."""
OWN_NOISE_FACTOR = 1.5
"""That limit, as a factor on its own deviation. Fitted."""

# Reasons (codes.py, contrasts.py)

IDLE_FACTOR = 4
"""A cluster with so many times less work than the median rank is idle. Chosen."""
FASTER_WEIGHT = 1.1
"""The weight of ranks that are faster than usual, so that the faster of two equals is usual. Chosen."""
LARGEST_USUAL = 1.25
"""The factor from the usual total beyond which a cluster's times are not called usual. Chosen."""
LARGEST_FACTOR = 30
"""The largest factor that is given. Beyond it, it only says how small the other figure is. Chosen."""
CLEAR_STANDARD_ERRORS = 3
"""Standard errors of a cluster's mean, by which it differs clearly. Chosen."""
MAIN_PATH_SHARE = 2 / 3
"""Of the difference in the total. A call path that holds this much is named in its place. Chosen."""
SECOND_PATH_SHARE = 1 / 3
"""Of the first path's difference: what a second one needs to be named. Chosen."""
STEEP_PATH_FACTOR = 2
"""A path is named beside the total if its log step is so many times larger. Chosen."""

# Which ranks are kept (kept.py, selectors.py)

ALL_KEPT_RANKS = 3
"""Ranks of a finding that are all kept. Of more, one is. Chosen."""
SLOWEST_MARGIN = 0.01
"""Of the busiest kept rank's time. The slowest rank is kept if it has this much more. Chosen."""
OVERHEAD_DOUBT = 0.1
"""Of that rank's estimated overhead. A smaller lead may be the estimate's error. Chosen."""
LEAST_WAITING = 0.01
"""Of the useful time. The cause of less waiting is not worth a rank in the reduced trace. Chosen."""
MAIN_TRAFFIC = 0.95
"""Of a representative's traffic: what its kept neighbours share. Chosen."""
MOST_NEIGHBOURS = 26
"""Ranks. Defined: the neighbours in a cube. A rank that talks to all does not bring them all along."""
