"""Exceptions that the command line shows as one message, with no traceback."""

from collections.abc import Sequence


class LocuswiseError(Exception):
    """A failure that the message explains in full."""


class InputError(LocuswiseError, ValueError):
    """A file or an option can't be used. The message names the cause and the remedy."""


class ConvergenceError(LocuswiseError, ArithmeticError):
    """A solver did not reach its tolerance."""


def check_alpha(alpha: float) -> None:
    """Refuse an error rate that is none."""
    if not 0 < alpha < 1:
        raise InputError(f"--alpha must lie between 0 and 1, not {alpha}.")


def check_choice(option: str, value: object, choices: Sequence[str]) -> None:
    """Refuse a value that an option does not take."""
    if value not in choices:
        raise InputError(f"--{option} must be one of {', '.join(choices)}, not {value!r}.")
