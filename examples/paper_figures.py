"""Redraw the six figures of Mai & Alquier, "Understanding the population structure correction regression".

Figure 3 needs the wheat data of the R package BGLR, as two tables with the lines' IDs in their first column.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure

import locuswise as lw

SHAPES = (1000, 100), (600, 1000)
SPARSITIES = 20, 100
FIGURE_OF_DESIGN = {"structured": 2, "independent": 4, "toeplitz": 5, "binary": 6}
STYLES = {"psc": ("#e69f00", "--"), "cpc": ("#0072b2", "-")}


def structure_figure():
    """Figure 1: taking the first column out of the structured design takes a principal component with it."""
    X = lw.simulate_design("structured", *SHAPES[0]).X
    figure = Figure(figsize=(9, 6.5), layout="constrained")
    figure.suptitle("Figure 1: the structured design")
    for (title, columns), (left, right) in zip(
        {"All of X": X, "X without its first column": X[:, 1:]}.items(), figure.subplots(2, 2), strict=True
    ):
        components = lw.pca(columns, scale="center")
        left.scatter(*components.table["PC1", "PC2"], s=6, c=np.repeat(["#e69f00", "#0072b2"], len(X) // 2))
        left.set(title=f"{title}, coloured by cluster", xlabel="PC1", ylabel="PC2")
        right.bar(components.eigenvalues["pc"], 100 * components.eigenvalues["variance_explained"], color="#0072b2")
        right.set(title=title, xlabel="PC", ylabel="Variance explained (%)", ylim=(0, 5))
    return figure


def estimates(design, n, p, seed):
    """One replicate's estimates of the first coefficient, for each sparsity, correction and number of PCs."""
    data = {str(size): lw.simulate_design(design, n, p, n_causal=size, seed=seed) for size in SPARSITIES}
    X = next(iter(data.values())).X  # the same for every sparsity, so one decomposition serves them all
    traits = pl.DataFrame({size: one.y for size, one in data.items()})
    return lw.estimates_by_pcs(X, traits, 0, scale="center", transform="none")


def design_figure(design, replicates):
    """Figures 2 and 4 to 6: the mean and standard deviation of the estimate, as PCs are added."""
    figure = Figure(figsize=(9, 6.5), layout="constrained")
    figure.suptitle(f"Figure {FIGURE_OF_DESIGN[design]}: {design} X, mean ± standard deviation of {replicates} runs")
    for (n, p), axes in zip(SHAPES, figure.subplots(2, 2), strict=True):
        runs = pl.concat(estimates(design, n, p, seed) for seed in range(replicates))
        for (size, ax), correction in product(zip(SPARSITIES, axes, strict=True), STYLES):
            curve = runs.filter(trait=str(size), correction=correction).group_by("n_pcs")
            k, mean, spread = curve.agg(mean=pl.mean("beta"), spread=pl.std("beta")).sort("n_pcs")
            colour, line = STYLES[correction]
            ax.fill_between(k, mean - spread, mean + spread, color=colour, alpha=0.2, linewidth=0)
            ax.plot(k, mean, line, color=colour, label=correction.upper())
            ax.axhline(1, color="grey", linewidth=0.5)
            ax.set(title=f"n = {n}, p = {p}, {size} effects", xlabel="Number of PCs", ylabel="Estimate of β₁ = 1")
    figure.axes[0].legend()
    return figure


def wheat_figure(markers, yields):
    """Figure 3: how far PSC and CPC differ on real markers."""
    trait = pl.read_csv(yields, infer_schema=False).select(pl.first(), pl.col("yield_env1").cast(float))
    table = lw.compare_corrections(lw.read_genotypes(markers), trait, scale="raw", transform="none")
    relative = table["relative_difference"]
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    figure.suptitle(
        f"Figure 3: wheat, 10 PCs\nOf {len(table):,} markers, {(relative > 0.5).sum()} differ by over half of PSC's "
        f"estimate, and {(relative > 1).sum()} by over all of it"
    )
    for ax, kind in zip(figure.subplots(1, 2), ("absolute", "relative"), strict=True):
        ax.hist(table[f"{kind}_difference"].drop_nulls(), bins=60, log=True, color="#0072b2")
        ax.set(xlabel=f"{kind.capitalize()} difference of CPC and PSC", ylabel="Markers")
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="folder for figure1.png to figure6.png")
    parser.add_argument("--wheat", nargs=2, type=Path, metavar=("MARKERS", "YIELDS"))
    parser.add_argument("--replicates", type=int, default=100)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    figures = {1: structure_figure()}
    if options.wheat:
        figures[3] = wheat_figure(*options.wheat)
    figures |= {number: design_figure(design, options.replicates) for design, number in FIGURE_OF_DESIGN.items()}
    for number, figure in figures.items():
        figure.savefig(options.out / f"figure{number}.png", dpi=100)


if __name__ == "__main__":
    main()
