"""A test of the joint model's coefficient from CPC, given a bound on what the omitted PCs can do.

Mai & Alquier, Remark 1 and section 3.2. With X₋₁ = UΣV' and γ = ΣV'β₋₁, the score's bias is Σ_{j>k} (Px)'u_j γ_j, which
is at most B·max_j |(Px)'u_j| for the user's B ≥ Σ_{j>k} |γ_j|. The paper bounds that maximum by ‖x‖.
"""

from typing import Literal

import numpy as np
import polars as pl

from locuswise.arrays import FloatArray, IntArray
from locuswise.association.cpc import CpcTile, map_cpc_tiles
from locuswise.association.noise import NoiseMethod, estimate_noise
from locuswise.errors import InputError
from locuswise.stats.response import Response
from locuswise.stats.tails import log_p_values, p_values
from locuswise.structure import Adjustment

BoundKind = Literal["sharp", "paper"]


def bias_aware_columns(
    adjustment: Adjustment,
    response: Response,
    bound: float,
    kind: BoundKind,
    noise: NoiseMethod | float,
    alpha: float,
    *,
    columns: IntArray | None = None,
) -> tuple[pl.DataFrame, float]:
    """For each variant, or for `columns`: the largest bias, and a p-value and interval that allow for it. Also σ."""
    from scipy.special import stdtrit

    known = not isinstance(noise, str)
    sigma = estimate_noise(adjustment, response, noise) if isinstance(noise, str) else noise
    dof = np.inf if known else len(response.rows) - 1
    score, information, reach = map_cpc_tiles(adjustment, response, lambda tile: _terms(tile, kind), (3,), columns).T
    beta, bias, error = score / information, bound * reach / information, sigma / np.sqrt(information)
    margin = bias + stdtrit(dof, 1 - alpha / 2) * error
    found = {
        "max_bias": bias,
        "bias_aware_p_value": p_values(log_p_values(np.maximum(np.abs(beta) - bias, 0) / error, dof)),
        "bias_aware_ci_low": beta - margin,
        "bias_aware_ci_high": beta + margin,
    }
    return pl.DataFrame(found, nan_to_null=True), sigma


def check_bias_options(
    correction: str, bound: float, kind: BoundKind, noise: NoiseMethod | float, alpha: float
) -> None:
    """Refuse before any work is done."""
    if correction != "cpc":
        raise InputError("--bias-bound is for CPC; add --correction cpc.")
    if not 0 <= bound < np.inf:
        raise InputError(f"--bias-bound must be a number from 0 up, not {bound}.")
    if kind not in ("sharp", "paper"):
        raise InputError(f"--bias-form must be sharp or paper, not {kind!r}.")
    if not isinstance(noise, str) and not 0 < noise < np.inf:
        raise InputError(f"the noise's standard deviation must be above 0, not {noise}.")
    if not 0 < alpha < 1:
        raise InputError(f"--alpha must lie between 0 and 1, not {alpha}.")


def _terms(tile: CpcTile, kind: BoundKind) -> FloatArray:
    """For each variant: its score, its information, and the bound on max_j |(Px)'u_j|."""
    nested = tile.regression.nested(tile.products, tile.pcs)
    score, information = nested.score[:, -1], nested.information[:, -1]
    if kind == "sharp" and tile.downdate.exact:
        reach = _largest_overlap(tile)
    else:  # by Cauchy–Schwarz; with part of the spectrum summarised, ‖Px‖ is the best that can be said
        roots = tile.regression.null.whitening.before
        reach = np.sqrt(information if kind == "sharp" else tile.products.total) * (1 if roots is None else roots.max())
    return np.column_stack([score, information, reach])


def _largest_overlap(tile: CpcTile) -> FloatArray:
    """max_{j>k} |(Px)'u_j| over every singular vector of X without x."""
    downdate, head = tile.downdate, tile.pcs.head
    along = tile.regression.orthonormalised(tile.products, tile.pcs, head)
    fitted = np.einsum("vk,vkm->vm", along[:, :, 0], along[:, :, 2:])  # x's fit on its own k PCs, as coordinates
    residual = tile.products.with_vectors - tile.regression.times_gram(fitted)
    largest = np.empty(len(head))
    for j in range(len(head)):
        vectors = downdate.all_left_out(tile.columns[j], tile.in_all_samples[j])
        largest[j] = np.abs(vectors[downdate.n_pcs :] @ residual[j]).max(initial=0)
    return largest
