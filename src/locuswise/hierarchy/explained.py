"""A group's lead variant, and the share of the trait's variance that it explains, less the winner's curse."""

from typing import NamedTuple

import numpy as np

from locuswise.arrays import IntArray
from locuswise.hierarchy.chromosome import Chromosome


class Explained(NamedTuple):
    """`chi_square` is the lead's. `significant` says whether that alone would have had the group reported."""

    chi_square: float
    lead: int
    r_squared: float
    significant: bool


def explain(chromosome: Chromosome, members: IntArray, level: float) -> Explained:
    """Add up what the group's lead explains, and each further member that is significant at `level` given those."""
    evidence, response = chromosome.evidence, chromosome.response
    inside = np.zeros(len(chromosome.columns), bool)
    inside[chromosome.places(members)] = True
    regression, critical = chromosome.search.start, evidence.critical(level)
    lead, strength = variant, chi_square = regression.strongest(inside)
    if strength == 0:
        return Explained(0.0, int(members[0]), 0.0, False)
    r_squared = 0.0
    while not regression.added or (chi_square > critical and not regression.saturated):
        share = regression.gain[variant] / len(response.values)
        if response.kind == "quantitative":  # from the whitened samples back to the trait's own variance
            share *= (
                chromosome.matrix.moments.sum_squares[variant] / evidence.information[variant] / response.values.var()
            )
        r_squared += share * non_centrality(chi_square, min(critical, chi_square)) / chi_square
        regression = regression.given(variant)
        variant, chi_square = regression.strongest(inside)
    return Explained(strength, int(chromosome.columns[lead]), float(r_squared), strength > critical)


def non_centrality(chi_square: float, critical: float) -> float:
    """Estimate μ² from z² ~ N(μ, 1)², which is only seen because it is above `critical`.

    With no selection, z² − 1 is unbiased. Selection at c adds (c + μ) times the density of z at c, so the same amount
    is taken from the estimates that lie just above c. That leaves a bias under 7% wherever μ > c − 0.5.
    """
    threshold = np.sqrt(critical)
    margin = max(np.sqrt(chi_square) - threshold, 0.1)
    return float(max(0, chi_square - 1 - (critical - 1) * np.exp(-0.4 * threshold * margin)))
