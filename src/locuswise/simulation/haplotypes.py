"""Haplotypes with blocks of linkage disequilibrium, drifted apart between populations.

Each block has a coalescent tree on 256 founder haplotypes, and each variant is a mutation on one of its branches. That
gives the neutral frequency spectrum and nested LD. Populations weight the founders by Dirichlet draws, which gives
every variant Balding and Nichols' (1995) distribution of frequencies. A sampled haplotype is a mosaic of founders.
"""

import numpy as np
from numpy.random import Generator

from locuswise.arrays import ByteArray, FloatArray, IntArray

_FOUNDERS = 256  # so that a founder is a byte, and a clade is a range of bytes
_QUANTILES = 4096
_RUN = 4  # variants between the places where a mosaic may change founder
_SWITCH_IN_BLOCK = 0.04
_SWITCH_AT_HOTSPOT = (0.3, 1.0)


class HaplotypePool:
    """Unrelated haplotypes, generated from left to right along one chromosome.

    Each holds a quantile, which picks its founder under its population's weights. Recombination redraws the quantile;
    a haplotype that keeps it past a hotspot carries some LD into the next block.
    """

    def __init__(self, size: int, *, shares: FloatArray, fst: float, min_frequency: float, rng: Generator) -> None:
        self._shares, self._fst, self._min_frequency, self._rng = shares, fst, min_frequency, rng
        self._quantile = rng.integers(_QUANTILES, size=size)

    def next_block(self, n_variants: int, population: IntArray, copied: IntArray) -> ByteArray:
        """Alleles, n_variants × len(copied), of the haplotypes `copied`. `population` is each one's local ancestry."""
        rng = self._rng
        weights = rng.dirichlet(np.full(_FOUNDERS, (1 / self._fst - 1) / _FOUNDERS), len(self._shares))
        first, size = self._clades(n_variants, self._shares @ weights)
        counts = np.diff(np.rint(weights.cumsum(axis=1) * _QUANTILES).astype(int), prepend=0)
        founder_at = np.concatenate([np.arange(_FOUNDERS, dtype=np.uint8).repeat(row) for row in counts])
        offset = population * _QUANTILES
        self._recombine(rng.uniform(*_SWITCH_AT_HOTSPOT))
        founder = founder_at[offset + self._quantile]
        alleles = np.empty((n_variants, len(copied)), np.bool_)
        for start in range(0, n_variants, _RUN):
            run = slice(start, start + _RUN)
            # Bytes wrap around, so one comparison tests both ends of the clade.
            np.less(founder.take(copied) - first[run, None], size[run, None], out=alleles[run])
            moved = self._recombine(_SWITCH_IN_BLOCK)
            founder[moved] = founder_at[offset[moved] + self._quantile[moved]]
        return alleles.view(np.uint8)

    def _recombine(self, rate: float) -> IntArray:
        """Redraw quantiles at `rate` events per haplotype, and return whose."""
        total = len(self._quantile)
        moved, quantile = np.divmod(
            self._rng.integers(total * _QUANTILES, size=self._rng.poisson(rate * total)), _QUANTILES
        )
        self._quantile[moved] = quantile
        return moved

    def _clades(self, count: int, weights: FloatArray) -> tuple[ByteArray, ByteArray]:
        """The first founder and the number of founders below each of `count` mutations that are common enough."""
        rng = self._rng
        # With its leaves in order, a coalescent tree opens the gaps between neighbours in a random order. The branches
        # have a total length of about 1/j while j gaps are open.
        opens_at = np.r_[0, 1 + rng.permutation(_FOUNDERS - 1)].astype(np.uint8)
        depth = np.cumsum(1 / np.arange(1, _FOUNDERS))
        clades = np.empty(0, int)
        threshold = self._min_frequency
        while len(clades) < count:
            opened = 1 + np.searchsorted(depth, rng.uniform(0, depth[-1], 2 * count))
            lineage = np.cumsum(opens_at <= opened[:, None], axis=1, dtype=np.int16)
            carriers = lineage == rng.integers(1, opened + 2)[:, None]
            frequency = carriers @ weights
            carriers = carriers[np.minimum(frequency, 1 - frequency) >= threshold]
            if not len(carriers):
                threshold *= 0.9  # drift may have left this tree with no branch that common
            # As on a genotyping array, mutations on one branch are mostly thinned to one.
            found = np.unique(_FOUNDERS * carriers.argmax(axis=1) + carriers.sum(axis=1))
            clades = np.concatenate([clades, rng.permutation(found)])
        first, size = np.divmod(clades[:count], _FOUNDERS)
        return first.astype(np.uint8), size.astype(np.uint8)
