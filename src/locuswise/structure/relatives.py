"""Close relatives, and how much more they resemble each other than the mixed model allows.

A kinship from markers is the pedigree's plus noise, so REML fits too little of what families share for other reasons,
such as a cage or a household. But given the trait, a variant that is not in the kinship has a score x'r, with r = Py,
whose variance is proportional to r'Φr for the pedigree's Φ, whatever the trait's true covariance. The model takes that
to be σ² tr(PΦ). Their ratio is the factor on the variance, and close pairs, which stand out of the noise, stand for Φ.
"""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.matrix import Matrix
from locuswise.parallel import map_blocks, slices
from locuswise.stats.linear import residualise
from locuswise.stats.null import NullModel
from locuswise.stats.whitening import Tile

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_VARIANTS = 2048  # enough to tell second-degree relatives from chance among a million samples
_ANCHORS = 4096  # samples whose relatives are sought, which gives the factor to about 1%
_MOST_RELATIVES = 256  # of a sample, on average
_PROBE_ENTRIES = 64_000  # samples × random vectors, which give a trace to about 0.5%
_PCS_ARE_KINSHIP = 0.1, 0.2  # over this range of `distant`, the last PCs turn from noise into distant kinship
# Penalised quasi-likelihood overstates the variance, so only a binary trait's is ever lowered.
SMALLEST_FACTOR = {"quantitative": 1.0, "binary": 0.8}


@dataclass(frozen=True)
class Relatives:
    """`kinship` has each sample with itself and its close pairs, beyond the PCs. With many samples, only some rows have
    pairs, which are scaled up to stand for all.

    `distant` is the share of the other pairs' variance that is kinship and not noise. That share of the marker kinship
    belongs in Φ too, and as REML has fitted it, it takes that share off the correction.
    """

    kinship: "csr_array"
    distant: float

    @classmethod
    def find(cls, matrix: Matrix, variants: IntArray, pcs: FloatArray) -> "Relatives":
        """From the more common of `variants`, as a rare one makes its carriers look related. They go by chromosome."""
        from scipy.sparse import csr_array

        n, squares = matrix.shape[0], matrix.moments.sum_squares
        if len(variants) > _VARIANTS:
            variants = variants[squares[variants] >= np.quantile(squares[variants], 0.3)]
            variants = variants[np.linspace(0, len(variants) - 1, min(len(variants), _VARIANTS)).astype(int)]
        sketch = matrix.take(columns=variants)
        loadings = sketch.crossprod(pcs) if pcs.size else np.empty((len(variants), 0))
        profiles = partial(_profiles, sketch, pcs, loadings)
        anchors = np.sort(np.random.default_rng(0).permutation(n)[:_ANCHORS])
        left = profiles(anchors)
        threshold = _threshold(left[:: -(-len(left) // 256)] @ left.T, n)

        def pairs(part: slice) -> tuple[FloatArray, IntArray, IntArray]:
            others = np.arange(part.start, part.stop)
            right = left[part] if len(anchors) == n else profiles(others)
            products = left @ right.T
            i, j = np.divmod(np.flatnonzero(products > threshold), len(others))
            i, j = i[anchors[i] != others[j]], j[anchors[i] != others[j]]
            values = np.r_[products[i, j] * (n / len(anchors)), np.einsum("ij,ij->i", right, right)]
            return values, np.r_[anchors[i], others], np.r_[others[j], others]

        values, rows, columns = map(np.concatenate, zip(*map_blocks(pairs, slices(n, 512)), strict=True))
        distant = _distant_share(csr_array((values, (rows, columns)), shape=(n, n)), pcs, anchors, left)
        # PCs that are mostly noise take a part of each family with them, so as much as the last one holds is put back.
        last = min(n * np.mean(loadings**2 / squares[variants, None], axis=0), default=0)
        taken = last * np.einsum("ij,ij->i", pcs[rows], pcs[columns]) * np.where(rows == columns, 1, n / len(anchors))
        values = values + taken * np.interp(distant, _PCS_ARE_KINSHIP, (1, 0))
        return cls(csr_array((values, (rows, columns)), shape=(n, n)), distant)

    @classmethod
    def none(cls, n: int) -> "Relatives":
        from scipy.sparse import eye_array

        return cls(eye_array(n, format="csr"), 0.0)

    def times(self, rows: IntArray, vectors: FloatArray) -> FloatArray:
        """Φv for each row v of `vectors`, which are over the samples `rows`."""
        spread = np.zeros((self.kinship.shape[0], len(vectors)))
        spread[rows] = vectors.T
        return np.asarray((self.kinship @ spread)[rows].T)

    def variance_factor(self, observed: float, expected: float, independent: float) -> float:
        """From r'Φr / σ², tr(PΦ) and tr(P), for the close pairs.

        Among clones, tr(PΦ) is nearly 0 and its estimate is mostly error, which must not be divided by.
        """
        excess = (observed - expected) / max(expected, independent / 4)
        return 1 + (1 - self.distant) * excess


def _profiles(sketch: Matrix, pcs: FloatArray, loadings: FloatArray, samples: IntArray) -> FloatArray:
    """A row for each sample, such that the rows' inner products are the kinship beyond the PCs."""
    (n, p), (_, mean, squares) = sketch.shape, sketch.moments
    tile = sketch.take(rows=samples).values(slice(None), np.float32) - mean[:, None].astype(np.float32)
    np.copyto(tile, 0, where=np.isnan(tile))
    tile -= loadings.astype(np.float32) @ pcs[samples].T.astype(np.float32)
    tile *= np.sqrt(n / p / squares[:, None], dtype=np.float32)
    return np.ascontiguousarray(tile.T)


def _threshold(kinships: FloatArray, n: int) -> float:
    """Above which hardly any pair lies by chance, from some pairs of n samples."""
    noise = 1.483 * np.median(np.abs(kinships))
    return float(max((np.sqrt(2 * np.log(n)) + 0.3) * noise, np.quantile(kinships, max(0, 1 - _MOST_RELATIVES / n))))


def _distant_share(kinship: "csr_array", pcs: FloatArray, anchors: IntArray, profiles: FloatArray) -> float:
    """How far two halves of the genome agree on pairs that are not close, beyond the echo of the close ones that taking
    the PCs out leaves on them.
    """
    some, middle = slice(None, None, -(-len(anchors) // 512)), profiles.shape[1] // 2
    if not middle:
        return 0.0
    rows, images = anchors[some], kinship @ pcs
    echo = -residualise(images, pcs)[rows] @ pcs[anchors].T - pcs[rows] @ images[anchors].T
    apart = kinship[rows][:, anchors].toarray() == 0
    first, second = ((2 * half[some] @ half.T - echo)[apart] for half in np.hsplit(profiles, [middle]))
    return float(np.clip(4 * first @ second / max(np.square(first + second).sum(), 1e-30), 0, 1))


def random_signs(n: int) -> FloatArray:
    """Rows z, such that the mean of z'Az is close to the trace of a matrix like PΦ (Hutchinson 1989)."""
    return np.random.default_rng(0).choice([-1.0, 1.0], (int(np.clip(_PROBE_ENTRIES / n, 12, 256)), n))


class FactorOfModels:
    """The `variance_factor` of null models on the samples `rows` whose whitening is exact."""

    def __init__(self, relatives: Relatives, rows: IntArray) -> None:
        self._times, signs = partial(relatives.times, rows), random_signs(len(rows))
        self._factor = relatives.variance_factor
        self._probes = Tile(np.vstack([signs, self._times(signs)], dtype=np.float32))

    def __call__(self, null: NullModel) -> float:
        signs, images = np.split(residualise(self._probes.whitened(null.whitening).T, null.basis).T, 2)
        pulled = null.whitening.transpose(null.residual)
        observed = pulled @ self._times(pulled[None])[0] / null.dispersion
        traces = (float(np.einsum("ij,ij->", signs, other)) / len(signs) for other in (images, signs))
        return max(self._factor(observed, next(traces), next(traces)), SMALLEST_FACTOR[null.kind])
