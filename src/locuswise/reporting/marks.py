"""A figure as data. The report draws it as SVG, and `axes.draw` with Matplotlib, so the two never disagree."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from locuswise.arrays import FloatArray

# Okabe and Ito's colours, which stay distinct under every common colour blindness.
BLUE, SKY, ORANGE, VERMILION = "#0072b2", "#56b4e9", "#e69f00", "#d55e00"
GREY, INK = "#b0b6bd", "#22272e"

CHARACTER_WIDTH = 7  # pixels

Tick = tuple[float, str]


@dataclass(frozen=True)
class Points:
    """Dots of diameter `size` in pixels. `names` label the first of them on hover, and `label` goes in the legend."""

    x: ArrayLike
    y: ArrayLike
    colour: str
    size: float = 5
    names: Sequence[str] = ()
    label: str | None = None


@dataclass(frozen=True)
class Lines:
    """One line for each row of `x` and `y`, which broadcast."""

    x: ArrayLike
    y: ArrayLike
    colour: str
    width: float = 1.5
    dashed: bool = False
    label: str | None = None


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    ticks: Sequence[Tick]

    @classmethod
    def over(cls, label: str, *values: ArrayLike, whole: bool = False) -> "Axis":
        """An axis that holds all finite `values`, with round ticks; `whole` keeps them at integers."""
        parts = [np.ravel(np.asarray(part, float)) for part in values]
        finite = [part if np.isfinite(part.sum()) else part[np.isfinite(part)] for part in parts]
        ends = [end for part in finite if len(part) for end in (part.min(), part.max())] or [0.0, 1.0]
        low, high = min(ends), max(ends)
        margin = 0.04 * (high - low) if high - low > 1e-12 * abs(high) else abs(high) / 2 or 1.0
        low, high = low - margin, high + margin
        steps = 10 ** np.floor(np.log10((high - low) / 6)) * np.array([1, 2, 5, 10])
        step = max(steps[(high - low) / steps <= 6][0], whole)
        places = np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0
        return cls(label, low, high, [(place, f"{place:,.12g}".replace("-", "−")) for place in places])

    def share(self, values: ArrayLike) -> FloatArray:
        """Positions from 0 at `low` to 1 at `high`."""
        return np.asarray((np.asarray(values, float) - self.low) / (self.high - self.low))

    def fitting(self, width: float) -> list[Tick]:
        """The ticks whose labels do not overlap the one kept before, on a horizontal axis of `width` pixels."""
        kept, free = [], -np.inf
        for place, text in self.ticks:
            centre, half = width * float(self.share(place)), CHARACTER_WIDTH * len(text) / 2 + 2
            if centre - half >= free:
                kept.append((place, text))
                free = centre + half
        return kept


@dataclass(frozen=True)
class Plot:
    """Layers are drawn in order. A `wide` plot spans the page; `height` is in pixels."""

    title: str
    x: Axis
    y: Axis
    layers: Sequence[Points | Lines]
    wide: bool = False
    height: int = 230
