"""Errors that the command line shows as one line. Anything else is a bug and keeps its traceback."""


class SigclustError(Exception):
    """The job cannot be done; the message names the cause and what to do."""

    exit_status = 1


class InputError(SigclustError):
    """A file is missing, damaged or past a limit; the message starts with its path."""


class UsageError(SigclustError):
    """An option has a value that makes no sense."""

    exit_status = 2


class Interrupted(SigclustError):
    """A signal or the death of a worker ended the job. Finished work is kept for --resume."""
