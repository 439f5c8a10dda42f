"""Every number that decides a result of the latency analysis.

A number is chosen by judgement unless its comment gives an origin. What hardware can count at all is in
`counters/limits.py`.
"""

import math

# Estimates

# Requests. Waits spread about as widely as their mean, so fewer leave the mean uncertain by over 3%.
MIN_REQUESTS = 1000
# Factor. A clock rate this far from that of the run was measured against time that includes sleep.
MAX_CLOCK_RATIO = 1.25
# Cycles or instructions. No process runs so many without a miss or a stall, so a count of 0 is a fault.
MAX_COUNT_WITHOUT_MISS = 10**6

# Which ranks and paths are compared

MAX_CLASSES = 256
MAX_PATHS = 64
MAX_FINDINGS = 64  # about nodes, and as many about paths
# Ranks that are read to learn what is usual: in all classes together, and in each one.
SAMPLED_RANKS = 2048
MIN_CLASS_SAMPLE = 16
MAX_CLASS_SAMPLE = 64
# Share of the ranks on the fullest node. A node with no more is sparse, and has a lower latency for that.
SPARSE_NODE_SHARE = 0.75
# The usual latency is that of the fastest group with one in this many members of the class.
UNDISTURBED_ONE_IN = 10
# Members. In a smaller class, the fastest member alone sets the usual latency.
MIN_CLASS_FOR_GROUP = 5

# Noise

# Logarithm of a factor. Latencies closer than this are the same.
SAME_LATENCY = math.log(1.08)
# Standard deviations within which values form one group: at one point of a path, and over a whole path.
GROUP_DEVIATIONS = 3
WHOLE_PATH_GROUP_DEVIATIONS = 3.5
# With fewer differences between ranks than this, the standard deviation of a logarithm is assumed.
MIN_DIFFERENCES = 6
ASSUMED_DEVIATION = 0.04
# Standard deviations beyond which a difference is an outlier, in each round of the noise estimate.
OUTLIER_DEVIATIONS = (3.0, 4.0, 4.5, 4.5)

# The usual latency along a path

PROGRESS_POINTS = 256
MAX_PHASE_SHIFT = 5  # points by which a phase of the program may come early or late
MAX_SMOOTHING_REACH = PROGRESS_POINTS // 8  # points to either side
MAX_CURVES = 2048  # one for each class and path
# Share of a class's occupancy. If its light paths have less together, they are not compared.
MIN_LIGHT_PATHS_SHARE = 0.1
# Standard deviations of the usual curve by which a peak may fall below it.
CURVE_DEVIATIONS = 2

# Findings from counters

# Factor by which latency, requests or instructions must exceed the usual.
MIN_RISE = 1.15
# Standard deviations of a rise. A clear one counts alone, a likely one if half a node shows it, and
# a possible one only joins what other ranks have shown.
CLEAR_DEVIATIONS = 5.0
LIKELY_DEVIATIONS = 3.0
POSSIBLE_DEVIATIONS = 2.0
# Standard deviations above the usual that suffice for the first and last segment of an episode.
EDGE_DEVIATIONS = 4
# Segments are averaged until the deviation of their logarithm is this low, over at most so many each side.
SMOOTHED_DEVIATION = 0.04
MAX_SEGMENT_REACH = 15
# Gaps that do not divide an episode: in segments of one path, and as a share of the run between paths.
BRIDGED_SEGMENTS = 2
BRIDGED_RUN_SHARE = 0.02
# Share of the run by which ranks may reach the same step at different times.
RANK_SKEW_SHARE = 0.025
# Share that an episode must add to a rank's occupancy: on one rank, or on MIN_JOINT_RANKS at once.
MIN_EXCESS_SHARE = 0.01
MIN_JOINT_EXCESS_SHARE = 0.002
MIN_JOINT_RANKS = 3
# More disturbances of the same ranks than this become one finding.
MAX_SEPARATE_DISTURBANCES = 3
# Factor by which a disturbed node's excess must exceed that of calm nodes at the same time.
MIN_EXCESS_RATIO = 2
# Share of its occupancy. If the only full node is raised in this much, its fullness is the cause.
FULL_NODE_RAISED_SHARE = 0.8
# Share that extra work or extra misses must add to a rank's useful time, or to its occupancy.
MIN_EXTRA_WORK_SHARE = 0.02

# Findings from the probe

# Factors. The probe reacts less than the work does: 15% more latency can come with 60% more time.
MIN_PROBE_RISE = 1.05
MIN_SLOWDOWN = 1.05
MIN_STRETCH_SECONDS = 0.5  # ten samples
MIN_GAP_SECONDS = 1.0  # a shorter calm does not divide a stretch
# Standard errors by which the rise and the slowdown of a stretch must exceed the noise.
MIN_STANDARD_ERRORS = 5.0
# Saturation: the factor over the idle latency, and the path's share of a rank's time.
MIN_SATURATION_RISE = 1.25
MIN_SATURATION_SHARE = 0.05
# Loads that one thread saw in the path: 20 samples, or about a second. Real runs have single samples of
# 3.5 times the idle latency, and two of those among 20 do not exceed MIN_SATURATION_RISE.
MIN_SATURATION_LOADS = 20 * 256

# Timelines

# Share of a row's fullest bin. A bin with fewer requests would show mostly noise, and stays empty.
MIN_BIN_FILL = 1e-3

# `latency watch` and `latency check`

BASELINE_INTERVALS = 5
SUSTAINED_INTERVALS = 3  # the default of --sustain
# Percent of the time. An event that had a counter for less was multiplexed.
MIN_COUNTED_PERCENT = 99.5
# Timed and counted latency mean the same only if about every load is one request of the pair.
MIN_REQUESTS_PER_LOAD = 0.8
MAX_REQUESTS_PER_LOAD = 1.25
