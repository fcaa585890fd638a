"""Gram matrices that are never formed: each product with one is a pass over the genotypes."""

from functools import cached_property, partial, reduce

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.cluster import worker_count
from locuswise.memory import allowance
from locuswise.parallel import slices, stream_job
from locuswise.progress import stage
from locuswise.stats.linear import orthonormal_basis, residualise
from locuswise.structure.eigen import Spectrum, block_lanczos
from locuswise.structure.grams import Grams, Halves

_PANEL = 24  # the packed kernels multiply this many vectors for the price of one
_PROBES = 24
_MOST_PROBE_ROUNDS = 8


class StreamedGrams(Grams):
    """Time and memory grow linearly with the samples and with the variants."""

    def times(self, vectors: FloatArray, factors: FloatArray | None = None, *, rough: bool = False) -> FloatArray:
        """`Σ_part factors[part, c] · K_part · vectors[:, c]` for each column c. The factors are 1 by default.

        A `rough` product is good to about 10⁻⁴, which is far below the tolerance of the iterations that ask for one.
        """
        factors = np.ones((len(self.parts), vectors.shape[1])) if factors is None else factors
        vectors = np.ascontiguousarray(vectors, np.float32 if rough else np.float64)
        work = partial(self._times, vectors, factors, rough)
        columns = np.flatnonzero((self.weights != 0) & np.take(factors.any(axis=1), self.part_of))
        runs = [columns[run] for run in _runs(len(columns), vectors.shape[1])]
        return reduce(np.add, stream_job(work, runs, footprint=np.inf))

    def loadings(self, columns: IntArray, vectors: FloatArray) -> FloatArray:
        """The first half of a rough product: X'·vectors, for these columns."""
        work = partial(self._loadings_of_run, columns, np.ascontiguousarray(vectors, np.float32))
        return np.concatenate(list(stream_job(work, _runs(len(columns), vectors.shape[1]), footprint=np.inf)))

    def combined(self, columns: IntArray, effects: FloatArray) -> FloatArray:
        """And its second half: X·effects."""
        work = partial(self._combine_run, columns, np.ascontiguousarray(effects, np.float32))
        return reduce(np.add, stream_job(work, _runs(len(columns), effects.shape[1]), footprint=np.inf))

    def leading(self, count: int, width: int = 0) -> Spectrum:
        n = self.matrix.shape[0]
        size = min(-(-max(width, count + _PANEL // 2) // _PANEL) * _PANEL, n // 11)
        start: FloatArray = np.random.default_rng(0).standard_normal((n, size))
        start = start if self.raw else start.astype(np.float32)
        with stage("Principal components") as advance:

            def multiply(rows: FloatArray) -> FloatArray:
                advance()
                return self.times(rows.T, rough=not (width or self.raw)).T

            return block_lanczos(multiply, start, min(count, size), rough=not width)

    def leading_without(self, parts: list[int], count: int, start: Spectrum) -> list[FloatArray]:
        """The best vectors within the span of `start`, then one power step, so that they combine other parts only."""
        subspace = start.vectors.astype(np.float64)
        work = partial(self._part_images, subspace, start.values.astype(np.float64), count)
        whole = self.times(subspace)
        results = stream_job(work, parts, label="Components without each chromosome", footprint=np.inf)
        return [orthonormal_basis(whole @ mixing - own) for mixing, own in results]

    def halves(self, basis: FloatArray, threshold: float) -> Halves:
        """The overlap outside the basis is a mean over random vectors (Hutchinson 1989), plus one standard error."""
        (n, rank), rng = basis.shape, np.random.default_rng(0)
        alternate = np.arange(len(self.parts))[:, None] % 2

        def images(vectors: FloatArray, rough: bool = False) -> FloatArray:
            return np.array(
                [self.times(vectors, np.tile(alternate == half, vectors.shape[1]), rough=rough) for half in range(2)]
            )

        known = images(basis)
        inner = basis.T @ known
        left = [self.traces[half::2].sum() - np.trace(inner[half]) for half in range(2)]
        estimates: list[float] = []
        for _ in range(_MOST_PROBE_ROUNDS):
            first, second = images(residualise(rng.choice([-1.0, 1.0], (n, _PROBES)), basis), rough=True)
            estimates.extend(np.einsum("ij,ij->j", residualise(first, basis), second))
            mean, error = np.mean(estimates), np.std(estimates) / np.sqrt(len(estimates))
            if abs(mean - threshold * left[0] * left[1] / (n - rank)) > 4 * error:
                break
        return Halves(known, float(mean + error + 2 * np.sum(known[0] * known[1]) - np.sum(inner[0] * inner[1])))

    def mean_of_rest(self, leading: Spectrum) -> float:
        probes = np.random.default_rng(0).choice([-1.0, 1.0], (len(leading.vectors), _PROBES))
        probes = residualise(probes, leading.vectors)
        images = residualise(self.times(probes), leading.vectors)
        return float(np.sum(images**2) / np.sum(images * probes))

    @cached_property
    def part_of(self) -> IntArray:
        """Of each column."""
        part_of = np.zeros(len(self.weights), np.int16)
        for part, columns in enumerate(self.parts):
            part_of[columns] = part
        return part_of

    def _times(self, vectors: FloatArray, factors: FloatArray, rough: bool, columns: IntArray) -> FloatArray:
        scaled = self._loadings(columns, vectors, rough) * self.weights[columns, None] * factors[self.part_of[columns]]
        return self._combine(columns, scaled, rough).astype(vectors.dtype, copy=False)

    def _part_images(self, subspace: FloatArray, values: FloatArray, count: int, part: int) -> list[FloatArray]:
        columns = self.parts[part]
        loadings = self._loadings(columns, subspace)
        scaled = loadings * self.weights[columns, None]
        mixing = np.linalg.eigh(np.diag(values) - loadings.T @ scaled)[1][:, ::-1][:, :count]
        return [mixing, self._combine(columns, scaled @ mixing)]

    def _loadings(self, columns: IntArray, vectors: FloatArray, rough: bool = False) -> FloatArray:
        products = self.matrix.take(columns=columns).crossprod(vectors, rough=rough)
        return products + np.outer(self.matrix.moments.mean[columns], vectors.sum(axis=0)) if self.raw else products

    def _combine(self, columns: IntArray, effects: FloatArray, rough: bool = False) -> FloatArray:
        combined = self.matrix.take(columns=columns).product(effects, rough=rough)
        return combined + self.matrix.moments.mean[columns] @ effects if self.raw else combined

    def _loadings_of_run(self, columns: IntArray, vectors: FloatArray, run: slice) -> FloatArray:
        return self._loadings(columns[run], vectors, True).astype(np.float32)

    def _combine_run(self, columns: IntArray, effects: FloatArray, run: slice) -> FloatArray:
        return self._combine(columns[run], effects[run], True).astype(np.float32, copy=False)


def _runs(count: int, width: int) -> list[slice]:
    """Of `count` variants: one for each Dask worker, as each returns n numbers a vector; more if memory is short."""
    most = max(4096, int(allowance(0.1) / (40 * width)))
    return slices(max(count, 1), -(-max(count, 1) // max(worker_count(), -(-count // most), 1)))
