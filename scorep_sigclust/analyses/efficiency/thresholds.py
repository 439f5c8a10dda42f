"""The numbers that decide which losses of efficiency are reported. All but the first are chosen."""

ACCEPTABLE = 0.8  # POP's threshold for an efficiency
GOOD = 0.9  # above this parallel efficiency, noise and transfers are what every run has
UNEVEN_GAPS = 0.05  # of the runtime: if gaps in recording differ by more, ranks recorded different parts

# Imbalance.
MAX_UNEVEN_FUNCTIONS = 6  # that get a remedy of their own
MAX_CODES = 4  # groups of ranks that run the same code
NEAR_THE_BUSIEST = 0.25  # of the way from the busiest rank down to the mean: ranks above it are named as late
MOVING_SHARE = 1 / 3  # of an imbalance: if the ranks' total times hide more than this, the delay moves

# What is shown.
MIN_NAMED_SHARE = 0.1  # of a loss: a call path with less is not where the loss lies
NEARLY_ALL = 0.95  # of a loss
NOTABLE_COMMUNICATION = 0.9  # below this communication efficiency, the terminal shows its factors
NOTABLE_STARTUP = 0.1  # of the runtime
ALL_COMPUTATION = 0.995  # of the window: a single rank with more gets no line on efficiency
MIN_HOT_SPOT_IN_LINE = 0.02  # of the window
MIN_HOT_SPOT_IN_REPORT = 0.001  # of the window
