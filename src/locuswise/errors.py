"""Exceptions that the command line shows as one message, with no traceback."""


class LocuswiseError(Exception):
    """A failure that the message explains in full."""


class InputError(LocuswiseError, ValueError):
    """A file or an option can't be used. The message names the cause and the remedy."""


class ConvergenceError(LocuswiseError, ArithmeticError):
    """A solver did not reach its tolerance."""
