"""Every number on which the trace reader decides a result. All are chosen by judgement.

Limits of memory, and the sizes of tasks, stand beside the code that they limit.
"""

MOST_MUTED_EVENTS = 4
"""Events of a muted rank's master: the program begins, recording goes off and on, and the program ends."""
MOST_RESETS = 2
"""Falls on one location. A sampled counter that falls more often is a level, and its maximum is shown."""
MOST_PRIVATE_VALUES = 64
"""Parameter values of one call path. With no more than these, each keeps a path of its own."""
SHARED_BY = 0.25
"""Of the ranks. More values are added up if the mean one occurs on fewer, as most cells would be 0."""
CELLS_PER_WINDOW = 1000
"""Without `--time-error`, messages.zip stores times in steps of which the window has at least so many."""
