"""Figures of single-variant tests. Each takes a table with the columns of its file, and returns a `Plot`."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from locuswise.arrays import BoolArray, FloatArray, IntArray
from locuswise.errors import InputError
from locuswise.reporting.kernels import highest_in_cells
from locuswise.reporting.marks import BLUE, GREY, INK, ORANGE, SKY, VERMILION, Axis, Lines, Plot, Points, Tick
from locuswise.reporting.wording import clipped, p_value
from locuswise.structure.genome import natural_key

MANHATTAN_COLUMNS = ("variant", "chromosome", "base_pair_location", "neg_log_10_p_value")
_LOG_P = "−log₁₀ p"
_CELLS = 330, 75  # of a grid about as fine as the dots are large
_NAMED_RANKS = 10_000
_LD_COLOURS = "#c5cad0", "#f0a830", "#e4603f", "#b12a90", "#5302a3"  # each darker than the last, for any colour vision


def manhattan(scan: pl.DataFrame, *, alpha: float = 0.05, leads: Sequence[int] = (), named: int | None = None) -> Plot:
    """Every tested variant along the genome, less those that a stronger one hides.

    `leads` are rows to highlight. Only the strongest `named` dots of each colour carry their variant's name.
    """
    strength = scan["neg_log_10_p_value"].to_numpy()
    tested = np.flatnonzero(np.isfinite(strength))
    (x, band, ticks), y = _genome_places(scan, tested), strength[tested]
    threshold = np.log10(max(len(y), 1) / alpha)
    x_axis = Axis("Chromosome", -0.01 * x.max(), 1.01 * x.max(), ticks) if ticks else Axis.over("Order in the input", x)
    y_axis = Axis.over(_LOG_P, 0, y, threshold)
    shown = _unhidden(x, y, x_axis, y_axis)

    def dots(rows: IntArray, colour: str, size: float = 4.5, label: str | None = None) -> Points:
        return Points(x[rows], y[rows], colour, size, _names(scan, tested[rows[:named]]), label)

    layers: list[Points | Lines] = [dots(shown[band[shown] == 0], BLUE), dots(shown[band[shown] == 1], SKY)]
    limits = x_axis.low, x_axis.high
    layers.append(Lines(limits, threshold, INK, 1, dashed=True, label=f"Bonferroni, p = {p_value(10**-threshold)}"))
    if len(leads):
        rows = np.flatnonzero(np.isin(tested, leads, kind="table"))
        layers.append(dots(rows, VERMILION, 8, "lead of a significant group"))
    return Plot("Manhattan plot", x_axis, y_axis, layers, wide=True)


def qq(scan: pl.DataFrame, *, inflation: float | None = None) -> Plot:
    """Observed against uniform p-values."""
    values = scan["neg_log_10_p_value"].to_numpy()
    ordered = np.sort(values[np.isfinite(values)])[::-1]
    ranks = np.unique(np.geomspace(1, max(len(ordered), 1), 400).astype(int))[: len(ordered)]
    observed, expected = ordered[ranks - 1], -np.log10((ranks - 0.5) / len(ordered))
    named = ranks[ranks <= _NAMED_RANKS]
    strongest = np.flatnonzero(values >= observed[: len(named)].min(initial=np.inf))
    rows = strongest[np.argsort(-values[strongest], kind="stable")][named - 1]
    diagonal = 0, expected.max(initial=1)
    label = None if inflation is None else f"genomic inflation λ = {inflation:.2f}"
    layers: list[Points | Lines] = [
        Lines(diagonal, diagonal, INK, 1, dashed=True, label="no association"),
        Points(expected, observed, BLUE, 4.5, _names(scan, rows), label),
    ]
    y_axis = Axis.over(f"Observed {_LOG_P}", diagonal, observed)
    return Plot("QQ plot", Axis.over(f"Expected {_LOG_P}", diagonal), y_axis, layers)


def locus(variants: pl.DataFrame) -> Plot:
    """The variants around one group's lead, coloured by r² with it. With no positions, r² is the horizontal axis."""
    variants = variants.filter(pl.col("neg_log_10_p_value").is_finite())
    y, r_squared = variants["neg_log_10_p_value"].to_numpy(), variants["r_squared"].to_numpy()
    position, is_lead = variants["base_pair_location"], variants["lead"].to_numpy()
    placed = not position.has_nulls() and position.n_unique() > 1
    x = position.to_numpy() / 1e6 if placed else r_squared
    y_axis, names = Axis.over(_LOG_P, 0, y), np.array(_names(variants, np.arange(len(variants))))

    def dots(rows: BoolArray, colour: str, size: float, label: str) -> Points:
        return Points(x[rows], y[rows], colour, size, names[rows].tolist(), label)

    step = np.minimum(5 * r_squared, 4).astype(int)
    layers: list[Points | Lines] = [
        dots((step == level) & ~is_lead, colour, 5 + level / 2, f"{level / 5}+" if level else "r² < 0.2")
        for level, colour in enumerate(_LD_COLOURS)
    ]
    layers.append(dots(is_lead, INK, 9, "lead"))
    members = variants["in_group"].to_numpy()
    top = np.full(members.sum(), 1.04 * y_axis.high)
    layers.append(Points(x[members], top, SKY, 5, names[members].tolist(), "in the group"))
    y_axis = Axis.over(_LOG_P, 0, top)
    return Plot("Locus", Axis.over("Position (Mb)" if placed else "r² with the lead", x), y_axis, layers)


def estimates_by_pcs(estimates: pl.DataFrame) -> Plot:
    """One variant's estimate under PSC and CPC as more PCs are removed, with CPC's 95% interval."""
    if estimates["index"].n_unique() > 1:
        raise InputError("this figure shows one variant. Filter the table to one.")
    psc = estimates.filter(correction="psc")["beta"].to_numpy()
    k, cpc, error = estimates.filter(correction="cpc").select("n_pcs", "beta", "standard_error").to_numpy().T
    interval = cpc + 1.96 * np.outer([-1, 1], error)
    layers = [
        Lines(k, interval, GREY, 1, label="95% interval of CPC"),
        Lines(k, cpc, BLUE, 2.5, label="CPC"),
        Lines(k, psc, ORANGE, 2, dashed=True, label="PSC"),
    ]
    x_axis = Axis.over("Number of PCs, k", k, whole=True)
    return Plot("Estimate by number of PCs", x_axis, Axis.over("Effect of the lead", 0, psc, interval), layers)


def _names(variants: pl.DataFrame, rows: IntArray) -> list[str]:
    """A variant with no ID goes by its position."""
    pairs = zip(variants["variant"].gather(rows), variants["base_pair_location"].gather(rows), strict=True)
    return clipped(f"position {position:,}" if name == "." and position else name for name, position in pairs)


def _genome_places(scan: pl.DataFrame, rows: IntArray) -> tuple[FloatArray, IntArray, list[Tick]]:
    """The place of `rows` with the chromosomes end to end, their alternating band, and a tick for each chromosome."""
    runs = scan["chromosome"].rle().struct.unnest()
    runs = runs.with_columns(len=np.diff(np.searchsorted(rows, runs["len"].cum_sum().to_numpy()), prepend=0))
    runs = runs.filter(runs["len"] > 0)
    if runs["value"].null_count() == len(runs):
        return rows + 1.0, np.zeros(len(rows), int), []
    names, counts = runs["value"].fill_null("unplaced"), runs["len"].to_numpy()
    labels = sorted(names.unique(), key=natural_key)
    number, first = names.cast(pl.Enum(labels)).to_physical().to_numpy(), counts.cumsum() - counts
    position = scan["base_pair_location"].fill_null(0).to_numpy()[rows]
    position = position if np.ptp(position) else rows
    low, high = np.full(len(labels), np.inf), np.full(len(labels), -np.inf)
    np.minimum.at(low, number, np.minimum.reduceat(position, first))
    np.maximum.at(high, number, np.maximum.reduceat(position, first))
    length = high - low + 1
    room = length + length.mean() / 12
    start = room.cumsum() - room
    ticks = list(zip(start + length / 2, clipped(labels, 12), strict=True))
    return position + (start - low + 1)[number].repeat(counts), (number % 2).repeat(counts), ticks


def _unhidden(x: FloatArray, y: FloatArray, x_axis: Axis, y_axis: Axis) -> IntArray:
    """The highest point in each cell of a grid on the plot, highest first."""
    tops = highest_in_cells(x, y, (x_axis.low, x_axis.high, _CELLS[0]), (y_axis.low, y_axis.high, _CELLS[1]))
    return tops[np.argsort(-y[tops], kind="stable")]
