"""The scores of ridge projection (Bühlmann 2013): the rows of H = (X'X + λI)⁻¹X'."""

from dataclasses import dataclass

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.inference.nodewise import MOST_WORK, require_pairwise
from locuswise.inference.scores import NEIGHBOURS
from locuswise.lasso import Design
from locuswise.parallel import map_blocks, slices

_BLOCK = 512


@dataclass(frozen=True, eq=False)
class RidgeScores:
    """With X = UDV', z_j = U diag(1 / (d² + λ)) U'x_j, and R = VV' projects on the row space of X.

    `alignments` are R_jj. `overlaps` are max |R_jk| over k ≠ j, and `likeness` is that entry as a correlation.
    """

    design: Design
    penalty: float
    eigenvalues: FloatArray
    eigenvectors: FloatArray
    norms: FloatArray
    alignments: FloatArray
    overlaps: FloatArray
    likeness: FloatArray

    def dot(self, tile: FloatArray) -> FloatArray:
        return self.design.crossprod(self._filter(tile, 1 / (self.eigenvalues + self.penalty)))

    def vectors(self, variables: IntArray) -> FloatArray:
        return self._filter(self.design.columns(variables), 1 / (self.eigenvalues + self.penalty))

    def shrinkage(self, signal: FloatArray) -> FloatArray:
        """(HX − R)β for the `signal` Xβ: what the ridge penalty takes from each estimate."""
        factors = 1 / (self.eigenvalues + self.penalty) - 1 / self.eigenvalues
        return np.asarray(self.design.crossprod(self._filter(signal[None], factors))[0])

    def _filter(self, tile: FloatArray, factors: FloatArray) -> FloatArray:
        return (tile @ self.eigenvectors * factors) @ self.eigenvectors.T


def ridge_scores(design: Design, segments: tuple[IntArray, ...] | None, penalty: float) -> RidgeScores:
    """On a genome that is too large to compare all pairs, a variant's overlaps are sought in its LD window."""
    (n, p), variables = design.shape, design.variables
    windowed = segments is not None and n * len(variables) ** 2 > MOST_WORK / 10
    if not windowed:
        require_pairwise(design, "Ridge projection")
    eigenvalues, eigenvectors = _spectrum(design)
    basis = eigenvectors / np.sqrt(eigenvalues)
    norms, diagonal, overlaps, likeness = np.full((4, p), np.nan)

    def coordinates(members: IntArray) -> FloatArray:
        """Rows of V."""
        return np.vstack([design.columns(members[part]) @ basis for part in slices(len(members), _BLOCK)])

    def measure(members: IntArray, rows: FloatArray, part: slice) -> None:
        """Compare the members in `part` with all of them. Maxima need no more than single precision."""
        own, targets = rows[part], members[part]
        diagonal[targets] = np.einsum("ij,ij->i", own, own)
        norms[targets] = np.sqrt(np.square(own) @ (eigenvalues / np.square(eigenvalues + penalty)))
        single = rows.astype(np.float32) if windowed else everything
        products = np.abs(single[part] @ single.T)
        products[np.arange(len(own)), np.arange(part.start, part.stop)] = 0
        nearest = rows[products.argmax(axis=1)]
        overlaps[targets] = np.abs(np.einsum("ij,ij->i", own, nearest)) * (len(members) > 1)
        likeness[targets] = overlaps[targets] / np.sqrt(diagonal[targets]) / np.linalg.norm(nearest, axis=1)

    def measure_window(chunk: tuple[IntArray, slice]) -> None:
        segment, part = chunk
        first = max(0, part.start - NEIGHBOURS)
        members = segment[first : part.stop + NEIGHBOURS]
        measure(members, coordinates(members), slice(part.start - first, part.stop - first))

    if windowed and segments:
        chunks = [(segment, part) for segment in segments for part in slices(len(segment), 4 * _BLOCK)]
        map_blocks(measure_window, chunks, label="Ridge projection")
        # Variants outside the window overlap by chance, as those of an independent design do.
        chance = np.sqrt(2 * np.log(len(variables)) * max(0, 1 / len(eigenvalues) - 1 / len(variables)))
        overlaps = np.maximum(overlaps, chance * diagonal)
    else:
        rows = coordinates(variables)
        everything = rows.astype(np.float32)
        parts = slices(len(variables), 64 if len(eigenvalues) < _BLOCK else _BLOCK)
        map_blocks(lambda part: measure(variables, rows, part), parts, label="Ridge projection")
    if len(variables) < design.dof:  # there are samples enough, so a variable outside the row space is a combination
        norms[diagonal < 0.95] = np.nan
    return RidgeScores(design, penalty, eigenvalues, eigenvectors, norms, diagonal + 0 * norms, overlaps, likeness)


def _spectrum(design: Design) -> tuple[FloatArray, FloatArray]:
    """The positive eigenvalues of XX', and their eigenvectors, with the covariates projected out."""
    n, variables = design.shape[0], design.variables
    if len(variables) < n:
        _, values, vectors = np.linalg.svd(design.adjusted(design.columns(variables)), full_matrices=False)
        values, vectors = values**2, vectors.T
    else:
        gram = design.matrix.gram(design.scale**2)
        for _ in range(2):
            gram = design.adjusted(design.whiten(gram)).T
        values, vectors = np.linalg.eigh(gram)
    kept = values > 1e-11 * values.max()
    kept[np.argsort(-values)[design.dof :]] = False
    return values[kept], vectors[:, kept]
