"""Read a CUBE profile into a Run."""

CLASSES_FILE = "sigclust-classes.json"  # as in hooks/scorep/classes.h
