"""A test of the joint model's coefficient from CPC, given a bound on what the omitted PCs can do.

Mai & Alquier, Remark 1 and section 3.2. With X₋₁ = UΣV' and γ = ΣV'β₋₁, the score's bias is Σ_{j>k} (Px)'u_j γ_j, which
is at most B·max_j |(Px)'u_j| for the user's B ≥ Σ_{j>k} |γ_j|. The paper bounds that maximum by ‖x‖.
"""

from dataclasses import InitVar, dataclass
from functools import partial
from typing import Literal, get_args

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.association.cpc import CpcTile, map_cpc_tiles
from locuswise.association.noise import NoiseMethod, estimate_noise
from locuswise.errors import InputError, check_alpha, check_choice
from locuswise.stats.response import Response
from locuswise.stats.tails import log_p_values, p_values
from locuswise.structure import Adjustment
from locuswise.study import Note

BoundKind = Literal["sharp", "paper"]


@dataclass(frozen=True)
class BiasAware:
    """The test's options. `noise` names the estimate of σ, or is σ itself."""

    correction: InitVar[str]
    bound: float
    form: BoundKind = "sharp"
    noise: NoiseMethod | float = "scaled-lasso"
    alpha: float = 0.05

    def __post_init__(self, correction: str) -> None:
        if correction != "cpc":
            raise InputError("--bias-bound is for CPC. Add --correction cpc.")
        if not 0 <= self.bound < np.inf:
            raise InputError(f"--bias-bound must be a number from 0 up, not {self.bound}.")
        check_choice("bias-form", self.form, get_args(BoundKind))
        if not isinstance(self.noise, str) and not 0 < self.noise < np.inf:
            raise InputError(f"the noise's standard deviation must be above 0, not {self.noise}.")
        check_alpha(self.alpha)

    def columns(
        self, adjustment: Adjustment, response: Response, variants: IntArray | None = None
    ) -> tuple[dict[str, FloatArray], tuple[Note, ...]]:
        """For all or some variants: the largest bias, and a p-value and interval that allow for it. Also a note."""
        from scipy.special import stdtrit

        if response.kind == "binary":
            return {}, (
                Note("model", f"{response.name} is binary, and the bias-aware test is for quantitative traits."),
            )
        sigma = estimate_noise(adjustment, response, self.noise) if isinstance(self.noise, str) else self.noise
        dof = len(response.rows) - 1 if isinstance(self.noise, str) else np.inf
        score, information, reach = map_cpc_tiles(adjustment, response, partial(_terms, self.form), (3,), variants).T
        beta, bias, error = score / information, self.bound * reach / information, sigma / np.sqrt(information)
        margin = bias + stdtrit(dof, 1 - self.alpha / 2) * error
        columns = {
            "max_bias": bias,
            "bias_aware_p_value": p_values(log_p_values(np.maximum(np.abs(beta) - bias, 0) / error, dof)),
            "bias_aware_ci_low": beta - margin,
            "bias_aware_ci_high": beta + margin,
        }
        return columns, (Note("model", f"{response.name}: the bias-aware test took the noise's σ as {sigma:.4g}."),)


def _terms(kind: BoundKind, tile: CpcTile) -> FloatArray:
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
