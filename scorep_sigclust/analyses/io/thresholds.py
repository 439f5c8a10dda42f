"""Every number on which the analysis of file I/O decides. All are chosen by judgement, unless it says so."""

WORTH_READING = 0.01
"""Of the window. If no thread spends more on I/O, the trace is not read again to name the files."""
NEARLY_ALL = 0.95
"""Of the time in file calls. Ranks or a call with this share are said to have "nearly all" of it."""
NOTABLY_UNSURE = 0.05
"""Of the time in file calls. If more is in collective calls whose waits are not known, the texts say so."""
BLOCK_BYTES = 4096
"""Bytes: the usual block of a file system. The finding advises to gather requests that are smaller."""
