"""Testing each variant against the PCs of all the others."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from locuswise.arrays import BoolArray, FloatArray, IntArray
from locuswise.association.common_null import CommonNullTest
from locuswise.association.effects import Effects, full_fits, linear_effects
from locuswise.association.pc_regression import Nested, PcRegression, Products
from locuswise.matrix import Matrix
from locuswise.parallel import map_blocks, slices, thread_count
from locuswise.stats.null import NullModel, fit_null
from locuswise.stats.response import Response
from locuswise.stats.tails import log_p_values
from locuswise.structure import Adjustment, Block
from locuswise.structure.downdate import Downdate, LeftOut
from locuswise.structure.filters import TESTED, filter_variants

_LINEAR_ENOUGH = 0.03  # standard errors between PSC and CPC, below which a binary trait needs no fit of its own


class CpcTile(NamedTuple):
    """A few variants for one trait: their `place` among those asked for, their input `columns`, and X'·vectors."""

    downdate: Downdate
    regression: PcRegression
    place: IntArray
    columns: IntArray
    in_all_samples: FloatArray
    pcs: LeftOut
    products: Products


class CpcTest:
    """Like `CommonNullTest`.

    A binary trait is fitted under PSC, and moved by the difference that CPC makes to the working response of that
    fit. A variant for which the difference is large gets a null model of its own.
    """

    def __init__(self, adjustment: Adjustment, responses: Sequence[Response], block: Block) -> None:
        self._matrix, self._downdate = adjustment.study.genotypes.matrix, adjustment.structure.downdate
        self._rows = responses[0].rows
        self._covariates = adjustment.design(self._rows, block, pcs=False)
        self._nulls = adjustment.nulls(responses, block)
        self._binary = CommonNullTest(adjustment, [r for r in responses if r.kind == "binary"], block)
        self._regressions = [self._regression(*pair) for pair in zip(responses, self._nulls, strict=True)]

    def tiles(self, columns: IntArray, view: Matrix, passed: BoolArray) -> Iterator[list[CpcTile]]:
        """The variants that `passed`, a few at a time, for each trait."""
        in_all_samples = self._matrix.take(columns=columns).crossprod(self._downdate.vectors)
        products = [regression.products(view, in_all_samples) for regression in self._regressions]
        places = np.flatnonzero(passed)
        for place in (places[tile] for tile in self._downdate.tiles(len(places))):
            shared = (place, columns[place], in_all_samples[place])
            pcs = self._downdate.left_out(*shared[1:])
            pairs = zip(self._regressions, products, strict=True)
            yield [CpcTile(self._downdate, regression, *shared, pcs, own.take(place)) for regression, own in pairs]

    def __call__(self, columns: IntArray, view: Matrix, passed: BoolArray) -> list[Effects]:
        binary = iter(self._binary(columns, view, passed))
        results = [next(binary) if null.kind == "binary" else Effects.empty(len(columns)) for null in self._nulls]
        for tiles in self.tiles(columns, view, passed):
            for null, tile, result in zip(self._nulls, tiles, results, strict=True):
                cpc = tile.regression.nested(tile.products, tile.pcs)
                if null.kind == "quantitative":
                    score, information, squares = (field[:, -1] for field in cpc)
                    result.put(tile.place, linear_effects(score, information, squares, null.dof))
                    continue
                psc = tile.regression.nested(tile.products, self._downdate.common(len(tile.place)))
                for j in np.flatnonzero(_move(result, tile.place, psc, cpc)):
                    one, pcs = tile.place[j : j + 1], LeftOut(tile.pcs.head[j], tile.pcs.own[j])
                    result.put(one, self._own_fit(null, view.take(columns=one), pcs))
        return results

    def _regression(self, response: Response, null: NullModel) -> PcRegression:
        """The same weights and (working) response, on the covariates alone."""
        values = response.values
        if null.predictor is not None and null.whitening.before is not None:
            values = null.predictor + null.residual / null.whitening.before
        return PcRegression(self._downdate, self._rows, NullModel.whitened(values, self._covariates, null.whitening))

    def _own_fit(self, null: NullModel, view: Matrix, pcs: LeftOut) -> Effects:
        assert null.cases is not None
        variant = view.centred(slice(None))
        components = (self._downdate.vectors @ pcs.head.T)[self._rows] + variant.T * pcs.own
        own = fit_null(null.cases, np.column_stack([self._covariates, components]), kind="binary")
        whitened = own.whiten(variant)
        return full_fits(own, view, whitened @ own.residual, np.sum(whitened**2, axis=1))


def map_cpc_tiles(
    adjustment: Adjustment,
    response: Response,
    function: Callable[[CpcTile], FloatArray],
    shape: tuple[int, ...],
    columns: IntArray | None = None,
) -> FloatArray:
    """Gather an array of `shape` for each of `columns` (default: all); NaN for variants that are not tested."""
    matrix = adjustment.study.genotypes.matrix
    wanted, back = np.unique(np.arange(matrix.shape[1]) if columns is None else columns, return_inverse=True)
    result = np.full((len(wanted), *shape), np.nan)

    def fill(test: CpcTest, rows: IntArray, chunk: IntArray) -> None:
        view = matrix.take(rows=rows, columns=chunk)
        for (tile,) in test.tiles(chunk, view, filter_variants(view, adjustment.study) == TESTED):
            result[np.searchsorted(wanted, tile.columns)] = function(tile)

    for block in adjustment.merged_blocks:
        inside = np.intersect1d(block.columns, wanted, assume_unique=True)
        if len(inside) and (subset := adjustment.restricted(response, block)):
            chunks = [inside[part] for part in slices(len(inside), min(8192, -(-len(inside) // thread_count())))]
            map_blocks(partial(fill, CpcTest(adjustment, [subset], block), subset.rows), chunks)
    return result[back]


def _move(effects: Effects, tile: IntArray, psc: Nested, cpc: Nested) -> BoolArray:
    """Move PSC's effects to CPC's to first order, and say for which variants that is not enough."""
    (old_z, old_error), (z, error) = (
        (n.score[:, -1] * n.information[:, -1] ** -0.5, n.information[:, -1] ** -0.5) for n in (psc, cpc)
    )
    shift, widening = z * error - old_z * old_error, error / old_error
    effects.beta[tile] += shift
    effects.standard_error[tile] *= widening
    effects.log_p[tile] = np.minimum(effects.log_p[tile] + log_p_values(z) - log_p_values(old_z), 0)
    distance = np.abs(shift / error) + np.abs(widening - 1) * np.maximum(np.abs(z), 1)
    return np.asarray(~(distance < _LINEAR_ENOUGH) & np.isfinite(error))
