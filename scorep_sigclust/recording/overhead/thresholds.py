"""The numbers that decide what a filter drops, and when it is offered. All are chosen."""

# Lengths of a visit, in costs of recording one. A function that is kept is slowed by at most their inverse.
MIN_OWN_LENGTH = 20  # in the function itself, and in what it calls that is dropped
MIN_HOT_SPOT_LENGTH = 10  # the same for a hot spot, which is worth more
MIN_WRAPPER_LENGTH = 100  # with all that it calls, if it has less than that of its own

MIN_HOT_SPOT_SHARE = 0.1  # of the useful time
ESTIMATE_MARGIN = 4 / 3  # times the estimate: what an underestimate leaves must not pass for work

MIN_BYTES_SAVED = 8 << 20  # on one rank, for a filter that only shrinks the trace: half the default buffer
MIN_REMOVED_SHARE = 0.8  # of the overhead: a filter that removes less is not credited with the whole saving
