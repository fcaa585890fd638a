"""What "calibrated" means, for every study in this folder.

A run is an error if anything in it was falsely rejected. A study passes when no cell's error rate is above the level by
a one-sided binomial test (Holm over the cells, at 0.05), and the rate pooled over the cells is at most 1.2 times the
level: 6% for the usual 5%.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import bdtrc


@dataclass(frozen=True)
class Cell:
    """One setting of a study. `extra` holds further columns of its row, such as power, by heading."""

    name: str
    runs: int
    errors: int
    extra: Mapping[str, object] = field(default_factory=dict)


def inflated(cells: Sequence[Cell], level: float = 0.05) -> list[bool]:
    """For each cell, whether it has significantly more errors than the level allows."""
    tails = np.array([bdtrc(cell.errors - 1, cell.runs, level) for cell in cells])
    order = np.argsort(tails)
    adjusted = np.empty(len(cells))
    adjusted[order] = np.maximum.accumulate(tails[order] * np.arange(len(cells), 0, -1))
    return (adjusted <= 0.05).tolist()


def pooled(cells: Sequence[Cell]) -> float:
    return sum(cell.errors for cell in cells) / sum(cell.runs for cell in cells)


def passes(cells: Sequence[Cell], level: float = 0.05) -> bool:
    return not any(inflated(cells, level)) and pooled(cells) <= 1.2 * level


def markdown(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def report(cells: Sequence[Cell], level: float = 0.05) -> bool:
    """Print the study as a Markdown table with its verdict, and return whether it passes."""
    extras = list(dict.fromkeys(heading for cell in cells for heading in cell.extra))
    rows = [
        [cell.name, cell.runs, f"{cell.errors / cell.runs:.1%}" + " (too high)" * high]
        + [cell.extra.get(heading, "") for heading in extras]
        for cell, high in zip(cells, inflated(cells, level), strict=True)
    ]
    print(markdown(["Setting", "Runs", "Family-wise error", *extras], rows))
    verdict = passes(cells, level)
    print(f"\nPooled error {pooled(cells):.1%}: {'calibrated' if verdict else 'NOT calibrated'}.\n")
    return verdict
