"""The options that commands share, with their defaults and help. Each group is a section of `--help`.

This module stays free of heavy imports, as every `--help` reads it.
"""

from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Final, Literal

from locuswise.errors import InputError, check_alpha
from locuswise.registry import CORRECTIONS, GROUP_TESTS, JOINT_METHODS

Names = tuple[str, ...]

GenotypeFiles = Annotated[
    Path,
    "Genotypes: PLINK .bed or .pgen, VCF, BCF, BGEN, HapMap, k-mers, Rtab or a table. Several files are one data set.",
]
Seed = Annotated[int, "Seed of the random numbers."]
Overwrite = Annotated[bool, "Replace an earlier result in --out."]
Threads = Annotated[int | None, "Threads to use. Default: all available."]
PcCount = Annotated[int, "Number of principal components (PCs)."]
Scale = Annotated[Literal["standardize", "center", "raw"], "How variants enter the PCA."]

PCS: Final = 10
SCALE: Final = "standardize"
SEED: Final = 0

_RENAMED = {"splits": "n_splits"}


@dataclass(frozen=True, kw_only=True)
class Output:
    """Output."""

    out: Annotated[Path, "Folder for the results."]
    overwrite: Overwrite = False
    threads: Threads = None

    def machine(self) -> dict[str, Any]:
        """The keywords of `parallel.machine`."""
        return {name: value for name, value in vars(self).items() if name not in ("out", "overwrite")}


@dataclass(frozen=True, kw_only=True)
class Job(Output):
    """Output and machine."""

    memory: Annotated[str | None, "Memory to use, such as 8G. Default: 80% of what the machine or the job allows."] = (
        None
    )
    scheduler: Annotated[str | None, "A Dask scheduler's address, or local for worker processes on this machine."] = (
        None
    )


@dataclass(frozen=True, kw_only=True)
class Traits:
    """Traits and covariates."""

    pheno: Annotated[Path | None, "Table of sample IDs and traits. Default: the trait in the .fam or .psam."] = None
    trait: Annotated[Names, "A trait to analyse, instead of all."] = ()
    trait_type: Annotated[Literal["quantitative", "binary"] | None, "Default: told from the values."] = None
    id_column: Annotated[str | None, "The column of sample IDs, if it is not found unaided."] = None
    missing: Annotated[Names, "A code for missing values, such as -9."] = ()
    covar: Annotated[Path | None, "Table of sample IDs and covariates."] = None
    covar_name: Annotated[Names, "A covariate to use, instead of all. Without --covar, a column of --pheno."] = ()
    categorical: Annotated[Names, "A covariate whose numbers are codes of categories."] = ()


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Genotypes."""

    sample: Annotated[Path | None, "The .sample file of a BGEN file."] = None
    map: Annotated[Path | None, "Table of variant, chromosome and position."] = None
    keep: Annotated[Path | None, "List of the samples to keep."] = None
    extract: Annotated[Path | None, "List of the variants to keep."] = None
    chr: Annotated[Names, "A chromosome to keep."] = ()
    dosage: Annotated[bool, "Read a VCF's dosages (DS) in place of its calls (GT)."] = False


@dataclass(frozen=True, kw_only=True)
class Filters:
    """Variant filters."""

    maf: Annotated[float | None, "Least minor allele frequency. Default: 0.01, but 0 for numeric tables."] = None
    max_missing: Annotated[float, "Largest share of missing calls."] = 0.1


@dataclass(frozen=True, kw_only=True)
class Model:
    """Model."""

    correction: Annotated[
        str,
        "Correction for structure: PCs without the tested chromosome (loco), without the tested variant (cpc) or of "
        "all variants (psc), or the mixed model (lmm). auto chooses by relatedness.",
        ("auto", *CORRECTIONS),
    ] = "auto"
    pcs: PcCount = PCS
    scale: Scale = SCALE
    transform: Annotated[
        Literal["auto", "none"], "auto guards against skew, unequal variances and shared environments."
    ] = "auto"


@dataclass(frozen=True, kw_only=True)
class Testing:
    """Testing."""

    alpha: Annotated[float, "Family-wise error rate."] = 0.05
    seed: Seed = SEED

    def __post_init__(self) -> None:
        check_alpha(self.alpha)


@dataclass(frozen=True, kw_only=True)
class Scan:
    """Scan."""

    compare: Annotated[bool, "Also write each variant's estimates under psc and cpc, side by side."] = False
    bias_bound: Annotated[
        float | None, "With cpc: add a test and an interval that allow for bias, given this bound."
    ] = None
    bias_form: Annotated[Literal["sharp", "paper"], "How --bias-bound limits the bias."] = "sharp"
    noise: Annotated[Literal["scaled-lasso", "dicker", "eigenprism"], "How --bias-bound estimates the noise."] = (
        "scaled-lasso"
    )
    sigma: Annotated[float | None, "The noise's standard deviation for --bias-bound, if it is known."] = None


@dataclass(frozen=True, kw_only=True)
class Hierarchy:
    """Hierarchical test."""

    test: Annotated[
        str,
        "Test of each group. auto is leave-out for genotypes with a map, else multi-split.",
        ("auto", *GROUP_TESTS),
    ] = "auto"
    adjust_over: Annotated[Literal["study", "trait"], "Control errors over all traits, or for each."] = "study"
    procedure: Annotated[Literal["inheritance", "shaffer", "meinshausen"], "How groups share the level."] = (
        "inheritance"
    )
    tree: Annotated[str, "What groups the variants: ld, position, or a table of variants and their nested labels."] = (
        "ld"
    )
    splits: Annotated[int, "Number of sample splits of multi-split."] = 50
    genes: Annotated[Path | None, "GFF3, GTF or BED file that names each group's genes."] = None

    def keywords(self) -> dict[str, Any]:
        """As `hierarchical_test` names them."""
        return _renamed(vars(self))


@dataclass(frozen=True, kw_only=True)
class Joint:
    """Joint inference."""

    method: Annotated[str, "Method.", tuple(JOINT_METHODS)] = "desparsified"
    adjust: Annotated[
        Literal["holm", "bonferroni", "bh", "by", "covariance"] | None,
        "For desparsified and ridge: the adjustment for multiple tests. Default: holm.",
    ] = None
    robust: Annotated[bool, "For desparsified, ridge and bootstrap: allow for unequal variances."] = False
    resampling: Annotated[
        Literal["residual", "wild"] | None, "For bootstrap; wild implies --robust. Default: residual."
    ] = None
    splits: Annotated[int | None, "For multi-split and stability: the number of splits. Default: 100."] = None
    expected_false: Annotated[
        float | None, "For stability: a bound on the expected false selections. Default: 1.0."
    ] = None
    threshold: Annotated[float | None, "For stability: the least selection frequency. Default: 0.75."] = None

    def keywords(self, accepted: Container[str]) -> dict[str, Any]:
        """The options that were given, as the method names them. It must take them all."""
        given = {
            name: value
            for name, value in vars(self).items()
            if name != "method" and value is not None and value is not False
        }
        for name in given:
            if _RENAMED.get(name, name) not in accepted:
                raise InputError(f"--{name.replace('_', '-')} does not apply to --method {self.method}. Leave it out.")
        return _renamed(given) | ({"robust": True} if self.resampling == "wild" else {})


@dataclass(frozen=True, kw_only=True)
class Dimensions:
    """Size."""

    samples: Annotated[int, "Number of samples."] = 1000
    variants: Annotated[int | None, "Number of variants. Default: 20,000 for a genome, else 100."] = None
    causal: Annotated[int, "Number of causal variants of each trait."] = 20
    seed: Seed = SEED


@dataclass(frozen=True, kw_only=True)
class Genome:
    """Genotypes of a genome."""

    chromosomes: Annotated[int, "Number of autosomes."] = 22
    x_chromosome: Annotated[bool, "Add an X chromosome."] = False
    populations: Annotated[int, "Number of populations."] = 3
    fst: Annotated[float, "Drift of each population."] = 0.05
    admixed: Annotated[float, "Share of families with mixed ancestry."] = 0.0
    siblings: Annotated[float, "Share of samples in sibships."] = 0.0
    sibship_size: Annotated[int, "Children in each sibship."] = 2
    missing_calls: Annotated[float, "Share of calls that are missing."] = 0.0


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """Traits of a genome."""

    traits: Annotated[int, "Number of traits."] = 1
    heritability: Annotated[float, "Share of variance that the causal variants explain."] = 0.3
    distribution: Annotated[Literal["normal", "log-normal", "binary"], "Distribution of the traits."] = "normal"
    prevalence: Annotated[float, "Share of cases in a binary trait."] = 0.5
    alternate_chromosomes: Annotated[bool, "Leave every second chromosome with no causal variant."] = False
    covariates: Annotated[int, "Number of covariates."] = 0
    gaps: Annotated[float, "Share of trait values that are missing."] = 0.0


def _renamed(options: dict[str, Any]) -> dict[str, Any]:
    return {_RENAMED.get(name, name): value for name, value in options.items()}
