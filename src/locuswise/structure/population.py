"""Principal components and kinship of all genotyped samples, with or without a block of variants."""

from copy import copy
from functools import cached_property
from typing import Literal, Self

import numpy as np

from locuswise import memory
from locuswise.arrays import BoolArray, FloatArray, IntArray
from locuswise.checkpoints import remembered, serial_number
from locuswise.errors import InputError
from locuswise.stats.linear import orthonormal_basis
from locuswise.structure.downdate import Downdate, exact_pairs
from locuswise.structure.eigen import Spectrum
from locuswise.structure.filters import TESTED, filter_variants
from locuswise.structure.genome import Block, split_genome
from locuswise.structure.grams import Grams
from locuswise.structure.local_ld import LocalLd
from locuswise.structure.relatives import Relatives
from locuswise.structure.stored_grams import StoredGrams
from locuswise.structure.streamed_grams import StreamedGrams
from locuswise.study import Study

Scale = Literal["standardize", "center", "raw"]

RELATED = 1.02  # the inflation left after PCs, above which they are not enough

_MOST_STORED = 10_000  # samples; with more, passes over the genotypes are quicker than n × n matrices
_FEWEST_STREAMED = 1000
_BYTES_PER_PAIR = 28  # of samples: the total, its half, and a mixed model's matrices, in single precision
_SHARE_FOR_PAIRS = 0.75  # of the budget


class Structure:
    """Everything is computed on first use, from the autosomal variants that pass the filters in all samples.

    With many samples, or too little memory for n × n matrices, it is `streamed` and forms none.
    """

    def __init__(self, study: Study, *, n_pcs: int, scale: Scale, leave_out: bool) -> None:
        """`leave_out` says that blocks will be left out, which is quicker if it is known from the start."""
        self._study, self.n_pcs, self.scale, self._leave_out = study, n_pcs, scale, leave_out
        self._number = serial_number()
        self.blocks = split_genome(study.genotypes)
        self._autosomes = [block for block in self.blocks if block.kind == "autosome"]
        self.has_map = len(self._autosomes) > 1
        n = study.genotypes.matrix.shape[0]
        too_big = n >= _FEWEST_STREAMED and _BYTES_PER_PAIR * n * n > memory.allowance(_SHARE_FOR_PAIRS)
        self.streamed = n > _MOST_STORED or too_big

    @property
    def name(self) -> str:
        """What tells this structure's checkpoints from another's in the same run."""
        return f"{self._number} {self.n_pcs} {self.scale} streamed={self.streamed}"

    def with_pcs(self, n_pcs: int) -> Self:
        """Another number of PCs, from the same Gram matrices."""
        other = copy(self)
        other.n_pcs = n_pcs
        if n_pcs != self.n_pcs:
            for name in ("spectrum", "downdate", "relatives", "local_ld", "_eigenpairs", "_pcs_without"):
                vars(other).pop(name, None)
        return other

    @cached_property
    def used(self) -> BoolArray:
        """Marks the variants that enter. Sex chromosomes enter only if there is nothing else."""
        matrix = self._study.genotypes.matrix
        used = np.zeros(matrix.shape[1], bool)
        for block in self._autosomes or self.blocks:
            used[block.columns] = True
        used[filter_variants(matrix, self._study) != TESTED] = False
        if not used.any():
            raise InputError("no variant varies and passes the filters.\nLower --maf, or raise --max-missing.")
        return used

    @cached_property
    def n_used(self) -> int:
        return int(np.count_nonzero(self.used))

    @cached_property
    def grams(self) -> Grams:
        """XX' with the columns as they enter the PCA."""
        if self.scale == "standardize":
            return self.standardised
        return self._grams(self.used.astype(float), self.scale)

    @cached_property
    def standardised(self) -> Grams:
        """XX' of standardised columns, from which the kinship comes."""
        matrix, weights = self._study.genotypes.matrix, np.zeros(len(self.used))
        return self._grams(
            np.divide(matrix.shape[0] - 1, matrix.moments.sum_squares, weights, where=self.used), "standardize"
        )

    @cached_property
    def spectrum(self) -> Spectrum:
        """The leading `n_pcs` eigenpairs of XX', but fewer than its rank: with all, no variant is left to test."""
        pairs = self._eigenpairs.leading(self.n_pcs + 1)
        return pairs.leading(min(self.n_pcs, len(pairs.values) - 1))

    @cached_property
    def downdate(self) -> Downdate:
        """The PCs without each single variant."""
        n, pairs = self._study.genotypes.matrix.shape[0], self._eigenpairs
        count = exact_pairs(n, self.n_used, self.n_pcs, self.streamed)
        if len(pairs.values) < n:
            pairs = Spectrum(*remembered(f"downdate {self.name}", lambda: self.grams.leading(self.n_pcs + 1, count)))
        return Downdate(self.grams, pairs, min(count, len(pairs.values)), self.n_pcs)

    @cached_property
    def in_map_order(self) -> IntArray:
        """The variants that are `used`, so that the input's order changes nothing."""
        positions = self._study.genotypes.variants["base_pair_location"].fill_null(0).to_numpy()
        each = (block.columns[np.argsort(positions[block.columns], kind="stable")] for block in self.blocks)
        columns = np.concatenate(list(each))
        return np.asarray(columns[self.used[columns]])

    @cached_property
    def relatives(self) -> Relatives:
        """The close pairs of samples."""
        return Relatives.find(self._study.genotypes.matrix, self.in_map_order, self.pcs())

    @cached_property
    def local_ld(self) -> LocalLd:
        """Of the standardised variants `in_map_order`."""
        columns, grams = self.in_map_order, self.standardised
        return LocalLd(grams.matrix.take(columns=columns), np.sqrt(grams.weights[columns]), self.pcs())

    def pcs(self, without: Block | None = None) -> FloatArray:
        """Orthonormal columns, one row for each sample of the study."""
        if self.n_pcs == 0:
            return np.empty((self._study.genotypes.matrix.shape[0], 0))
        if without is None or not self.leaves_out(without):
            return self.spectrum.vectors
        return self._pcs_without[self._autosomes.index(without)]

    def prepare(self, *, kinship: bool = False) -> None:
        """Compute what leaving blocks out needs, on all threads, before those threads each ask for their own."""
        if self.n_pcs:
            _ = self.spectrum, self._pcs_without
        if isinstance(grams := self.standardised, StoredGrams):
            grams.travels = kinship
            if kinship:
                _ = grams.total
            else:
                grams.release_parts()

    def kinship(self, without: Block | None = None) -> FloatArray:
        """The mean of xx' over standardised variants, as a new matrix. A streamed study has one too, if it fits."""
        grams = self.standardised if isinstance(self.standardised, StoredGrams) else self._stored_after_all
        factors = self.kinship_factors(without)
        gram = grams.total.copy() if factors.all() else grams.without(int(np.argmin(factors)))
        gram *= factors.max()
        return gram

    def kinship_factors(self, without: Block | None = None) -> FloatArray:
        """The factor on each part's Gram matrix in `kinship`."""
        kept = np.ones(len(self.standardised.parts))
        if without is None or not self.leaves_out(without):
            return kept / self.n_used
        kept[self._autosomes.index(without)] = 0
        return kept / float(self.n_used - self.used[without.columns].sum())

    def kinship_shares(self, columns: IntArray) -> FloatArray:
        """For some variants, the factor on xx' in the whole kinship."""
        return self.standardised.weights[columns] / self.n_used

    def leaves_out(self, block: Block) -> bool:
        """Whether PCs and kinship without `block` differ from those of all variants."""
        in_parts = self._leave_out and self.has_map and block in self._autosomes
        return bool(in_parts and 0 < self.used[block.columns].sum() < self.n_used)

    def relatedness(self, covariates: FloatArray) -> FloatArray:
        """The inflation that a fully heritable trait would show, after the covariates and 0, 1, 2, ... PCs.

        It is (n − rank)·tr(K₁K₂) / (tr K₁·tr K₂), for the kinships of two halves of the genome with the adjustment
        projected out: families make the halves agree, where chance does not.
        """
        return remembered(f"relatedness {self.name} {covariates.shape}", lambda: [self._relatedness(covariates)])[0]

    def _relatedness(self, covariates: FloatArray) -> FloatArray:
        grams, design = self.standardised, np.column_stack([covariates, self.pcs()])
        basis = orthonormal_basis(design)
        widths = range(covariates.shape[1], design.shape[1] + 1)
        ranks = widths if basis.shape == design.shape else [orthonormal_basis(design[:, :w]).shape[1] for w in widths]
        images, overlap = grams.halves(basis, RELATED)
        inner, traces = basis.T @ images, np.array([grams.traces[half::2].sum() for half in range(2)])
        crossed = np.einsum("ij,ij->j", *images)
        inflation = np.ones(len(ranks))
        for k, r in enumerate(ranks):
            left = traces - np.trace(inner[:, :r, :r], axis1=1, axis2=2)
            shared = overlap - 2 * crossed[:r].sum() + np.sum(inner[0, :r, :r] * inner[1, :r, :r])
            if left.min() > 1e-5 * traces.sum():
                inflation[k] = (len(basis) - r) * shared / left.prod()
        return inflation

    @cached_property
    def _stored_after_all(self) -> StoredGrams:
        streamed, n = self.standardised, len(self._study.covariates)
        memory.require(_BYTES_PER_PAIR * n * n / _SHARE_FOR_PAIRS, f"the kinship of {n:,} samples, for this method,")
        name = f"{self._number} after all"
        return StoredGrams(streamed.matrix, streamed.weights, streamed.parts, raw=False, keep=False, name=name)

    @cached_property
    def _eigenpairs(self) -> Spectrum:
        return Spectrum(*remembered(f"components {self.name}", lambda: self.grams.leading(self.n_pcs)))

    @cached_property
    def _pcs_without(self) -> dict[int, FloatArray]:
        parts = [part for part, block in enumerate(self._autosomes) if self.leaves_out(block)]
        if not parts:
            return {}
        found = remembered(
            f"left out {self.name}", lambda: self.grams.leading_without(parts, self.n_pcs, self._eigenpairs)
        )
        return dict(zip(parts, found, strict=True))

    def _grams(self, weights: FloatArray, scale: Scale) -> Grams:
        matrix, parts = self._study.genotypes.matrix, [block.columns for block in self._autosomes]
        keep, raw = self.has_map and self._leave_out, scale == "raw"
        if not self.has_map:
            used = np.flatnonzero(weights)
            parts = [used[::2], used[1::2]]
        elif not keep:
            parts = [np.concatenate(parts[first::2]) for first in range(2)]
        if self.streamed:
            return StreamedGrams(matrix, weights, parts, raw=raw)
        return StoredGrams(matrix, weights, parts, raw=raw, keep=keep, name=f"{self._number} {scale}")
