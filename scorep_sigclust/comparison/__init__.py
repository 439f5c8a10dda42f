"""`compare`: say what changed between runs, and what stops scaling.

job.py has the order of the steps:

1. Read each input (inputs.py), and lay the call trees over each other (matching.py).
2. Read every run's times on the shared tree (alignment.py), and put repeats into groups (groups.py).
3. If the sizes differ, find the call paths that scale poorly (scaling.py).
   Otherwise find the work that changed (changes.py), and what that does to the run time (effects.py).
4. Put that into words (findings.py, headlines.py), and write the files (figures.py, report.py, cube_file.py).
"""
