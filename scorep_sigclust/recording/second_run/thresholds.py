"""The numbers that decide the advice of `plan`, and the warnings on a second run. All are chosen."""

# When a representative no longer behaves as planned.
NOTABLE_CHANGE = 0.25  # of the smaller value
NOTABLE_TIME = 0.05  # of the run's duration
OVERHEAD_ERROR = 1 / 3  # of the estimated overhead: the error that the estimate may have

# When `plan` gives advice.
SMALL_SAVING = 0.5  # of the trace's size
SMALL_TRACE = 100e6  # bytes: below this, muting is not worth the waits that it loses
FEW_RANKS = 2  # with no more than this, fewer clusters are not suggested
