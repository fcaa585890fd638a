"""Prepare a trait again where one locus explains much of it.

Such a locus skews the trait, so that the transform, which knows nothing of it, distorts the spread within each genotype
and bends the locus's effect. Given the locus, other variants would then pick up those distortions.
"""

from dataclasses import replace

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.stats.linear import orthonormal_basis, residualise
from locuswise.stats.response import Response, stabilise
from locuswise.structure import Adjustment


def given_major_loci(adjustment: Adjustment, response: Response, variants: IntArray) -> Response:
    """Stabilise the trait within the variants' genotypes, and take out their dominance, which proxies would tag."""
    study, rows = adjustment.study, response.rows
    if not len(variants) or adjustment.transform != "auto" or response.kind == "binary" or not study.genotypes.ploidy:
        return response
    if adjustment.kind.mixed and adjustment.structure.streamed:  # its saved fits go by the trait's name
        return response
    raw = next(trait for trait in study.traits if trait.name == response.name).values[rows]
    matrix = study.genotypes.matrix.take(columns=variants).take(rows=rows)
    additive = np.column_stack([adjustment.design(rows), matrix.centred(slice(None)).T])
    full = np.column_stack([additive, *(np.square(x) for x in matrix.centred(slice(None)))])
    if np.std(residualise(raw, orthonormal_basis(full))) < 1e-7 * np.std(raw):
        return response
    stable = stabilise(Response(response.name, response.kind, rows, raw), full)
    roots = np.ones(len(rows)) if stable.weights is None else np.sqrt(stable.weights)

    def left(design: FloatArray) -> FloatArray:
        return residualise(stable.values * roots, orthonormal_basis(design * roots[:, None])) / roots

    return replace(stable, values=stable.values - left(additive) + left(full))
