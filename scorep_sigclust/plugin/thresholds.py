"""The numbers that shape the to-do list. LEAST_SAVING and LEAST_NOTABLE are in model/thresholds.py."""

# Chosen.
NEGLIGIBLE_SAVING = 0.001  # of the window: a smaller saving counts as none
EXPLAINED_SHARE = 0.75  # of what an imbalance costs: diagnoses that save this much of it are its cause
MAX_REMEDIES = 16  # that are replayed
OVERHEAD_GROUPS = 6  # call paths with a similar share of overhead are replayed as one change

# Set by the size of one replay, which holds 64 changes and 64 versions of the run.
MAX_CHANGES = 60
CHANGES_PER_EVENING = 3  # work is evened out apart among ranks, threads and GPU streams
FEW_REMEDIES = 6  # all subsets of this many fit into one replay, which is cheaper than several replays
