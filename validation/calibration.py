"""What a study in this folder is, and what "calibrated" means.

A run is an error if anything in it was falsely rejected. A study passes when no row's error rate is above 5% by a
one-sided binomial test (Holm over the rows, at 0.05), and the rate pooled over the rows is at most 6%.
"""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from locuswise.stats.multiplicity import adjust_p_values

DATA = Path(__file__).resolve().parents[2] / "shared/data"


def seed_of(*names):
    """A seed of its own for each part of a study."""
    return zlib.crc32(repr(names).encode())


def as_it_is(rows):
    """The Markdown table of rows that are {heading: cell}, and whether none says that it fails."""
    headings = list(dict.fromkeys(heading for cells in rows.values() for heading in cells))
    lines = [["Setting", *headings], ["---"] * (len(headings) + 1)]
    lines += [[name, *(cells.get(heading, "") for heading in headings)] for name, cells in rows.items()]
    text = "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
    return text, not any(cells.get("Passes") == "NO" for cells in rows.values())


def error_rates(rows):
    """The same for rows that count `runs` and `errors`, with the verdict."""
    runs, errors = (np.array([cells.pop(key) for cells in rows.values()]) for key in ("runs", "errors"))
    too_high, pooled = adjust_p_values(bdtrc(errors - 1, runs, 0.05)) <= 0.05, errors.sum() / runs.sum()
    shown = {
        name: {"Runs": count, "Family-wise error": f"{wrong / count:.1%}" + " (too high)" * int(high)} | cells
        for (name, cells), count, wrong, high in zip(rows.items(), runs, errors, too_high, strict=True)
    }
    passed = bool(not too_high.any() and pooled <= 0.06)
    return f"{as_it_is(shown)[0]}\n\nPooled error {pooled:.1%}: {'' if passed else 'NOT '}calibrated.", passed


class Table(NamedTuple):
    """`rows` maps each row's name to a function from a seed to its cells."""

    rows: dict[str, Callable[[int], dict]]
    judge: Callable[[dict[str, dict]], tuple[str, bool]] = error_rates
