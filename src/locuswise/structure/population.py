"""Principal components and kinship of all genotyped samples, with or without a block of variants."""

from copy import copy
from functools import cached_property
from typing import Literal, Self

import numpy as np

from locuswise.arrays import FloatArray
from locuswise.errors import InputError
from locuswise.parallel import map_blocks
from locuswise.progress import stage
from locuswise.stats.linear import orthonormal_basis
from locuswise.structure.downdate import Downdate, exact_pairs
from locuswise.structure.eigen import Spectrum, leading_eigenpairs
from locuswise.structure.filters import TESTED, filter_variants
from locuswise.structure.genome import Block, split_genome
from locuswise.structure.grams import Grams
from locuswise.study import Study

Scale = Literal["standardize", "center", "raw"]

MOST_SAMPLES = 30_000


class Structure:
    """Everything is computed on first use, from the autosomal variants that pass the filters in all samples."""

    def __init__(self, study: Study, *, n_pcs: int, scale: Scale, leave_out: bool) -> None:
        """`leave_out` says that blocks will be left out, which is quicker if it is known from the start."""
        self._study, self.n_pcs, self.scale, self._leave_out = study, n_pcs, scale, leave_out
        self.blocks = split_genome(study.genotypes)
        self._autosomes = [block for block in self.blocks if block.kind == "autosome"]
        self.has_map = len(self._autosomes) > 1

    def with_pcs(self, n_pcs: int) -> Self:
        """Another number of PCs, from the same Gram matrices."""
        other = copy(self)
        other.n_pcs = n_pcs
        if n_pcs != self.n_pcs:
            for name in ("spectrum", "downdate", "_eigenpairs", "_pcs_without"):
                vars(other).pop(name, None)
        return other

    @cached_property
    def used(self) -> FloatArray:
        """1 for each variant that enters, else 0. Sex chromosomes enter only if there is nothing else."""
        study = self._study
        if study.genotypes.matrix.shape[0] > MOST_SAMPLES:
            raise InputError(
                f"principal components and kinship take at most {MOST_SAMPLES:,} samples, and there are "
                f"{study.genotypes.matrix.shape[0]:,}.\nPass your own in --covar, with --correction none."
            )
        used = np.zeros(study.genotypes.matrix.shape[1])
        for block in self._autosomes or self.blocks:
            used[block.columns] = 1
        used[filter_variants(study.genotypes.matrix, study) != TESTED] = 0
        if not used.any():
            raise InputError("no variant varies and passes the filters.\nLower --maf, or raise --max-missing.")
        return used

    @cached_property
    def grams(self) -> Grams:
        """XX' with the columns as they enter the PCA."""
        return self._standardised if self.scale == "standardize" else self._grams(self.used, raw=self.scale == "raw")

    @cached_property
    def downdate(self) -> Downdate:
        """The PCs without each single variant."""
        total = self.grams.total
        count = exact_pairs(len(total), int(self.used.sum()), self.n_pcs)
        complete = len(self._eigenpairs.values) == len(total)
        pairs = self._eigenpairs if complete else leading_eigenpairs(total, self.n_pcs + 1, width=count)
        return Downdate(self.grams, pairs, count, self.n_pcs)

    @cached_property
    def spectrum(self) -> Spectrum:
        """The leading `n_pcs` eigenpairs of XX', but fewer than its rank: with all of them, no variant is left to test."""
        pairs = self._eigenpairs.leading(self.n_pcs + 1)
        return pairs.leading(min(self.n_pcs, len(pairs.values) - 1))

    def pcs(self, without: Block | None = None) -> FloatArray:
        """Orthonormal columns, one row for each sample of the study."""
        if self.n_pcs == 0:
            return np.empty((self._study.genotypes.matrix.shape[0], 0))
        if without is None or not self.leaves_out(without):
            return self.spectrum.vectors
        return self._pcs_without[self._autosomes.index(without)]

    def prepare(self) -> None:
        """Compute what leaving blocks out needs, on all threads, before those threads each ask for their own."""
        _ = self._standardised.total
        if self.n_pcs and self.has_map:
            _ = self._pcs_without

    def kinship(self, without: Block | None = None) -> FloatArray:
        """The mean of xx' over standardised variants, as a new matrix."""
        grams = self._standardised
        if without is None or not self.leaves_out(without):
            return grams.total / grams.total.dtype.type(self.used.sum())
        rest = grams.without(self._autosomes.index(without))
        rest /= self.used.sum() - self.used[without.columns].sum()
        return rest

    def kinship_shares(self) -> FloatArray:
        """For each variant, the factor on xx' in the whole kinship."""
        return self._standardised.weights / self.used.sum()

    def relatedness(self, covariates: FloatArray, pcs: FloatArray | None = None) -> FloatArray:
        """The inflation that a fully heritable trait would show, after the covariates and 0, 1, 2, ... PCs.

        It is (n − rank)·tr(K₁K₂) / (tr K₁·tr K₂), for the kinships of two halves of the genome with the adjustment
        projected out: families make the halves agree, where chance does not.
        """
        total, second = self._standardised.total, self._standardised.half
        pcs = self.pcs() if pcs is None else pcs
        basis = orthonormal_basis(np.column_stack([covariates, pcs]))
        ranks = [orthonormal_basis(np.column_stack([covariates, pcs[:, :k]])).shape[1] for k in range(pcs.shape[1] + 1)]
        overlap = sum(float(np.dot(a - b, b)) for a, b in zip(total, second, strict=True))
        narrow = basis.astype(total.dtype)
        image_2 = (second @ narrow).astype(np.float64)
        image_1 = total @ narrow - image_2
        inner_1, inner_2 = basis.T @ image_1, basis.T @ image_2
        trace_2 = np.trace(second, dtype=np.float64)
        trace_1 = np.trace(total, dtype=np.float64) - trace_2
        inflation = np.ones(len(ranks))
        for k, r in enumerate(ranks):
            left_1, left_2 = trace_1 - np.trace(inner_1[:r, :r]), trace_2 - np.trace(inner_2[:r, :r])
            shared = overlap - 2 * np.sum(image_1[:, :r] * image_2[:, :r]) + np.sum(inner_1[:r, :r] * inner_2[:r, :r])
            if min(left_1, left_2) > 1e-5 * (trace_1 + trace_2):
                inflation[k] = (len(basis) - r) * shared / (left_1 * left_2)
        return inflation

    def leaves_out(self, block: Block) -> bool:
        """Whether PCs and kinship without `block` differ from those of all variants."""
        return self.has_map and block in self._autosomes and 0 < self.used[block.columns].sum() < self.used.sum()

    @cached_property
    def _eigenpairs(self) -> Spectrum:
        total = self.grams.total
        with stage("Principal components"):
            return leading_eigenpairs(total, self.n_pcs)

    @cached_property
    def _pcs_without(self) -> list[FloatArray]:
        grams, start = self.grams, self._eigenpairs.vectors

        def solve(part: int) -> FloatArray:
            if not self.leaves_out(self._autosomes[part]):
                return self.spectrum.vectors
            return leading_eigenpairs(grams.without(part), self.n_pcs, start).leading(self.n_pcs).vectors

        parts = range(len(self._autosomes))
        return map_blocks(solve, parts, label="Components without each chromosome", footprint=2 * grams.total.nbytes)

    @cached_property
    def _standardised(self) -> Grams:
        matrix = self._study.genotypes.matrix
        return self._grams(self.used * (matrix.shape[0] - 1) / np.where(self.used, matrix.moments.sum_squares, 1))

    def _grams(self, weights: FloatArray, *, raw: bool = False) -> Grams:
        parts = [block.columns for block in self._autosomes]
        keep = self.has_map and self._leave_out
        if not self.has_map:
            parts = [np.flatnonzero(weights)[first::2] for first in range(2)]
        elif not keep:
            parts = [np.concatenate(parts[first::2]) for first in range(2)]
        return Grams(self._study.genotypes.matrix, weights, parts, raw=raw, keep=keep)
