"""The data that all other packages share. It depends on numpy, and knows no file format.

Start with these:
- `run.Run` is one measured run. It has `definitions` (regions, metrics and the machine), a `calltree` and a
  `profile`, which holds the values per location and call path. A location is a thread or a GPU stream.
- `window` narrows a profile to the part of the run that is analysed.
- `budget` and `breakdown` say where the time of that window went.
- `events` has the batches in which collectors read a trace.
- `result.Result` is what a job makes of a run: clusters, `findings` and a `table` per subject.
"""
