"""Figures of population structure."""

import polars as pl

from locuswise.reporting.marks import BLUE, Axis, Lines, Plot, Points
from locuswise.reporting.wording import clipped

_MOST_SAMPLES = 5000


def pcs(scores: pl.DataFrame) -> Plot:
    """The samples on the first two PCs. Of a large study, the outermost samples and an even selection of the rest."""
    first, second = pl.col("PC1"), pl.col("PC2")
    outermost = (first**2 + second**2).rank("ordinal", descending=True) <= _MOST_SAMPLES // 10
    scores = scores.filter(outermost | (pl.int_range(pl.len()) % (1 + len(scores) // _MOST_SAMPLES) == 0))
    x, y = scores["PC1"].to_numpy(), scores["PC2"].to_numpy()
    dots = Points(x, y, BLUE, 3.5, clipped(scores["sample"]))
    return Plot("Principal components", Axis.over("PC1", x), Axis.over("PC2", y), [dots])


def scree(eigenvalues: pl.DataFrame) -> Plot:
    """Each PC's share of the variance."""
    k, percent = eigenvalues["pc"].to_numpy(), 100 * eigenvalues["variance_explained"].to_numpy()
    names = [f"PC{number}: {share:.3g}%" for number, share in zip(k, percent, strict=True)]
    layers: list[Points | Lines] = [Lines(k, percent, BLUE, 1), Points(k, percent, BLUE, 6, names)]
    return Plot("Scree plot", Axis.over("PC", k, whole=True), Axis.over("Variance explained (%)", 0, percent), layers)
