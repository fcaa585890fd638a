"""The largest inputs that are read. Each is well above real use, so passing one points to a wrong file."""

from typing import Literal

from locuswise.errors import InputError

Quantity = Literal["samples", "variants", "columns", "covariates", "characters in a line"]

LIMITS: dict[Quantity, int] = {
    "samples": 5_000_000,
    "variants": 500_000_000,
    "columns": 100_000,  # of a table of traits or covariates
    "covariates": 5_000,
    "characters in a line": 1 << 27,
}


def check_limit(quantity: Quantity, count: int, source: object) -> None:
    """Refuse `source` if it has more of `quantity` than the limit."""
    if count > LIMITS[quantity]:
        raise InputError(
            f"{source} has more than {LIMITS[quantity]:,} {quantity}, which is the limit. "
            "Check that it is the right file, or analyse a part of it."
        )
