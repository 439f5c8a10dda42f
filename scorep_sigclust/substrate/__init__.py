"""Builds the Score-P plugin that clusters during the run, and reads what it writes."""

CLASSES_FILE = "sigclust-classes.json"  # as in hooks/scorep/classes.h
