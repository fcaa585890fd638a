"""Genomes of samples with known populations and families."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.random import Generator

from locuswise import io
from locuswise.arrays import ByteArray, FloatArray, IntArray
from locuswise.errors import InputError
from locuswise.matrix.packed import PackedMatrix, pack
from locuswise.progress import stage
from locuswise.simulation.haplotypes import HaplotypePool
from locuswise.study import Genotypes

_HUMAN_MEGABASES = [249, 242, 198, 190, 182, 171, 159, 145, 138, 134, 135]
_HUMAN_MEGABASES += [133, 114, 107, 102, 90, 83, 80, 59, 64, 47, 51]
_MEAN_SPACING = 7500
_MORGANS = 1.5  # per chromosome however few its variants, so that siblings share as much as real ones
_GENERATIONS_SINCE_ADMIXTURE = 8
_MISSING = 3


@dataclass(frozen=True)
class SimulatedGenome:
    """Genotypes and the truth about each sample.

    `ancestry` is n × populations, the expected shares; `population` is the largest share's index. Siblings have the
    same number in `family`, and everyone else a number of their own.
    """

    genotypes: Genotypes
    population: IntArray
    ancestry: FloatArray
    family: IntArray


def simulate_genome(
    n_samples: int,
    n_variants: int,
    *,
    chromosomes: int = 22,
    populations: int = 3,
    fst: float = 0.05,
    admixed: float = 0.0,
    siblings: float = 0.0,
    sibship_size: int = 2,
    missing: float = 0.0,
    x_chromosome: bool = False,
    block_size: float = 20,
    min_frequency: float = 0.02,
    seed: int = 0,
    prefix: str | Path | None = None,
) -> SimulatedGenome:
    """Simulate diploid genotypes with human-like LD, on chromosomes in human proportions.

    `fst` is each population's drift from their ancestor. `admixed`, `siblings` and `missing` are the shares of families
    with mixed ancestry, of samples in sibships, and of calls that are missing. `x_chromosome` adds X, where males are
    coded 0/2. `block_size` is the mean number of variants between hotspots. Variants are ascertained at an expected
    minor allele frequency of `min_frequency`. With a `prefix`, PLINK files are written in bounded memory and mapped.
    """
    labels = [str(number + 1) for number in range(chromosomes)] + ["X"] * x_chromosome
    if min(n_samples, chromosomes, populations, sibship_size, block_size) < 1 or n_variants < len(labels):
        raise InputError("a simulated genome needs a sample, a population, and a variant on each chromosome.")
    if not (0 < fst < 0.9 and all(0 <= share <= 1 for share in (admixed, siblings, missing, 2 * min_frequency))):
        raise InputError("Fst must lie between 0 and 0.9, shares between 0 and 1, and the frequency below 0.5.")
    rng = np.random.default_rng(seed)
    pedigree = _Pedigree.draw(n_samples, populations, admixed, siblings, sibship_size, rng)
    lengths = np.r_[np.resize(_HUMAN_MEGABASES, chromosomes), [156] * x_chromosome]
    sizes = 1 + np.diff(np.rint(lengths.cumsum() / lengths.sum() * (n_variants - len(labels))).astype(int), prepend=0)
    samples, variants = _samples(pedigree), _variants(labels, sizes, rng)

    def packed_blocks() -> Iterator[ByteArray]:
        with stage("Simulating genotypes", len(labels)) as advance:
            for label, size in zip(labels, sizes, strict=True):
                pool = HaplotypePool(
                    2 * len(pedigree.founder_ancestry),
                    shares=pedigree.founder_ancestry.mean(axis=0),
                    fst=fst,
                    min_frequency=min_frequency,
                    rng=rng,
                )
                for calls in pedigree.chromosome(pool, size, block_size, label == "X", rng):
                    lost = rng.choice(calls.size, rng.binomial(calls.size, missing), replace=False)
                    calls.reshape(-1)[lost] = _MISSING
                    yield pack(calls)
                advance()

    if prefix is None:
        genotypes = Genotypes(PackedMatrix(np.concatenate(list(packed_blocks())), n_samples), samples, variants, 2)
    else:
        io.write_plink(prefix, samples, variants, packed_blocks())
        genotypes = io.read_genotypes(f"{prefix}.bed")
    ancestry = pedigree.founder_ancestry[pedigree.father]
    return SimulatedGenome(genotypes, ancestry.argmax(axis=1), ancestry, pedigree.family)


@dataclass(frozen=True)
class _Pedigree:
    """Who descends from which founders. A sample with no sibling is a founder, and so its own father and mother."""

    family: IntArray
    sex: IntArray
    father: IntArray
    mother: IntArray
    founder_ancestry: FloatArray

    @classmethod
    def draw(
        cls, n: int, populations: int, admixed: float, siblings: float, sibship_size: int, rng: Generator
    ) -> "_Pedigree":
        sibships = int(siblings * n) // sibship_size
        families = n - sibships * (sibship_size - 1)
        family = rng.permutation(np.r_[np.arange(sibships).repeat(sibship_size), np.arange(sibships, families)])
        ancestry = np.eye(populations)[np.arange(families) % populations]
        mixed = rng.random(families) < admixed
        ancestry[mixed] = rng.dirichlet(np.ones(populations), mixed.sum())
        mother = np.where(family < sibships, families + family, family)
        return cls(family, rng.integers(1, 3, n), family, mother, np.r_[ancestry, ancestry[:sibships]])

    def chromosome(
        self, pool: HaplotypePool, n_variants: int, block_size: float, is_x: bool, rng: Generator
    ) -> Iterator[ByteArray]:
        """Calls, variants × samples, one LD block at a time. Crossovers and changes of ancestry fall between blocks."""
        n = len(self.family)
        parent = np.r_[self.father, self.mother]
        strand = np.arange(2).repeat(n)
        meioses = np.flatnonzero(np.r_[(self.father != self.mother) & (not is_x), self.father != self.mother])
        thresholds = self.founder_ancestry.cumsum(axis=1)[:, :-1].repeat(2, axis=0)
        population = self.founder_ancestry.argmax(axis=1).repeat(2)
        mixed = np.flatnonzero(self.founder_ancestry.max(axis=1).repeat(2) < 1)
        done, morgans = 0, np.inf
        while done < n_variants:
            size = min(int(rng.geometric(1 / block_size)), n_variants - done)
            strand[meioses] ^= rng.random(len(meioses)) < -np.expm1(-2 * morgans) / 2  # Haldane's map function
            moved = mixed[rng.random(len(mixed)) < -np.expm1(-_GENERATIONS_SINCE_ADMIXTURE * morgans)]
            population[moved] = (thresholds[moved] < rng.random((len(moved), 1))).sum(axis=1)
            copied = 2 * parent + strand
            if is_x:
                copied[:n] = np.where(self.sex == 1, copied[n:], copied[:n])
            alleles = pool.next_block(size, population, copied)
            yield alleles[:, :n] + alleles[:, n:]
            done, morgans = done + size, _MORGANS * size / n_variants


def _samples(pedigree: _Pedigree) -> pl.DataFrame:
    return pl.DataFrame({"family": pedigree.family + 1, "sex": pedigree.sex}).select(
        family=pl.format("F{}", "family"),
        sample=pl.format("S{}", pl.int_range(1, pl.len() + 1)),
        sex=pl.col("sex").cast(pl.Int8),
    )


def _variants(labels: list[str], sizes: IntArray, rng: Generator) -> pl.DataFrame:
    total = int(sizes.sum())
    base, bases = rng.integers(4, size=total), pl.Series(list("ACGT"))
    return pl.DataFrame(
        {
            "variant": "snp" + pl.int_range(1, total + 1, eager=True).cast(pl.String),
            "chromosome": pl.Series(labels).gather(np.arange(len(labels)).repeat(sizes)),
            "base_pair_location": np.concatenate([rng.geometric(1 / _MEAN_SPACING, size).cumsum() for size in sizes]),
            "effect_allele": bases.gather(base),
            "other_allele": bases.gather(base ^ 2),  # transitions, so that the strand is never ambiguous
        }
    ).with_columns(note=pl.lit(None, pl.String))
