"""PSC beside CPC, for every variant or for every number of PCs. Each costs about one scan."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from locuswise.arrays import FloatArray, IntArray
from locuswise.association.cpc import CpcTile, map_cpc_tiles
from locuswise.association.effects import linear_effects
from locuswise.stats.response import Response
from locuswise.stats.tails import p_values
from locuswise.structure import Adjustment

_CORRECTIONS = ("psc", "cpc")
_STATISTICS = ("beta", "standard_error", "p_value")


def correction_differences(adjustment: Adjustment, response: Response) -> pl.DataFrame:
    """For each variant: both estimates, |CPC − PSC|, and that over |PSC|."""
    estimates = map_cpc_tiles(adjustment, response, lambda tile: _estimates(tile)[:, -1], (2, 3))
    columns = {f"{c}_{s}": estimates[:, i, j] for i, c in enumerate(_CORRECTIONS) for j, s in enumerate(_STATISTICS)}
    difference = (pl.col("cpc_beta") - pl.col("psc_beta")).abs()
    return pl.DataFrame(
        {"variant": adjustment.study.genotypes.variants["variant"], **columns}, nan_to_null=True
    ).with_columns(absolute_difference=difference, relative_difference=difference / pl.col("psc_beta").abs())


def estimate_paths(adjustment: Adjustment, response: Response, columns: IntArray | Sequence[int]) -> pl.DataFrame:
    """For some variants by `index`: both corrections' estimates with 1, 2, ... up to the adjustment's number of PCs."""
    columns, k = np.asarray(columns, np.intp), adjustment.structure.downdate.n_pcs
    estimates = map_cpc_tiles(adjustment, response, lambda tile: _estimates(tile)[:, 1:], (k, 2, 3), columns)
    place, n_pcs, correction = np.indices(estimates.shape[:3]).reshape(3, -1)
    labels = {
        "variant": adjustment.study.genotypes.variants["variant"].gather(columns[place]),
        "index": columns[place],
        "correction": pl.Series(_CORRECTIONS).gather(correction),
        "n_pcs": n_pcs + 1,
    }
    return pl.DataFrame(labels | dict(zip(_STATISTICS, estimates.reshape(-1, 3).T, strict=True)), nan_to_null=True)


def _estimates(tile: CpcTile) -> FloatArray:
    """[variant, number of PCs, correction, statistic]. A binary trait has one-step estimates from the fit under PSC."""
    result = np.empty((len(tile.columns), tile.pcs.own.shape[1] + 1, 2, 3))
    for correction, pcs in enumerate((tile.downdate.common(len(tile.columns)), tile.pcs)):
        nested = tile.regression.nested(tile.products, pcs)
        for k, (score, information, squares) in enumerate(zip(*(field.T for field in nested), strict=True)):
            effects = linear_effects(score, information, squares, tile.regression.null.dof - k)
            result[:, k, correction] = np.transpose([effects.beta, effects.standard_error, p_values(effects.log_p)])
    return result
