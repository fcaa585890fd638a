"""The scan and its relatives, for data in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import polars as pl

from locuswise.association.bias_aware import BiasAware, BoundKind
from locuswise.association.comparison import correction_differences, estimate_paths
from locuswise.association.noise import NoiseMethod, estimate_noise
from locuswise.association.scanning import scan_stretches, trait_batches
from locuswise.association.stretches import Stretch, Tests
from locuswise.association.tables import TraitScan, count_statuses, genomic_inflation, scan_table, untested
from locuswise.display import Tables
from locuswise.errors import InputError
from locuswise.io import as_study
from locuswise.parallel import stream_blocks
from locuswise.stats.response import Response
from locuswise.structure import Adjustment, Scale, Transform, adjust
from locuswise.structure.preparation import StudyOptions, prepared
from locuswise.study import MAX_MISSING, Note


@dataclass(frozen=True)
class ScanResult(Tables):
    """Each trait's scan by name, the correction and why it was chosen, and what was dropped or transformed."""

    traits: dict[str, TraitScan]
    correction: str
    reason: str
    notes: tuple[Note, ...] = field(repr=False)

    @property
    def table(self) -> pl.DataFrame:
        """One row per variant. Several traits follow each other, with their name in a last column, `trait`."""
        return _stacked({name: scan.table for name, scan in self.traits.items()})

    @property
    def inflation(self) -> dict[str, float | None]:
        """Each trait's genomic inflation."""
        return {name: scan.inflation for name, scan in self.traits.items()}


def scan(
    genotypes: Any,
    y: Any,
    *,
    covariates: Any = None,
    correction: str = "auto",
    n_pcs: int = 10,
    scale: Scale = "standardize",
    transform: Transform = "auto",
    trait_type: str | None = None,
    maf: float | None = None,
    max_missing: float = MAX_MISSING,
    bias_bound: float | None = None,
    bias_form: BoundKind = "sharp",
    noise: NoiseMethod | float = "scaled-lasso",
    alpha: float = 0.05,
    threads: int | None = None,
) -> ScanResult:
    """Test each variant on its own against each trait in `y`, corrected for population structure.

    `genotypes` is `read_genotypes`' result or any n × p array, data frame or sparse matrix. Labelled inputs are joined
    on their labels, and NaN in a trait drops that sample from it. With `correction="cpc"`, `bias_bound` adds a test
    and an interval of level `alpha` that allow for bias; `noise` names the estimate of σ for them, or is σ itself.
    """
    bias = None if bias_bound is None else BiasAware(correction, bias_bound, bias_form, noise, alpha)
    filters = StudyOptions(trait_type=trait_type, maf=maf, max_missing=max_missing, threads=threads)
    model = StudyOptions(correction=correction, n_pcs=n_pcs, scale=scale, transform=transform)
    with prepared(genotypes, y, covariates, **filters | model) as adjustment:
        scans = list(scan_adjusted(adjustment, bias))
    notes = (*adjustment.study.notes, *adjustment.notes, *(note for one in scans for note in one.notes))
    return ScanResult({one.trait: one for one in scans}, adjustment.correction, adjustment.reason, notes)


def scan_adjusted(adjustment: Adjustment, bias: BiasAware | None = None) -> Iterator[TraitScan]:
    """`scan` for a prepared study. It yields one trait at a time, so that each can be let go."""
    variants = adjustment.study.genotypes.variants

    def tabulate(stretches: list[Stretch], responses: Sequence[Response], trait: int) -> TraitScan:
        name, tests = responses[trait].name, Tests.joined(stretch.tests(trait) for stretch in stretches)
        more, notes = bias.columns(adjustment, responses[trait]) if bias else ({}, ())
        notes = untested(name, count_statuses(tests.status)) + notes
        return TraitScan(name, scan_table(variants, tests, more), genomic_inflation(tests.log_p), notes)

    for responses in trait_batches(adjustment):
        work = partial(tabulate, list(scan_stretches(adjustment, responses)), responses)
        yield from stream_blocks(work, range(len(responses)), footprint=400 * len(variants))


def compare_corrections(
    genotypes: Any,
    y: Any,
    *,
    covariates: Any = None,
    n_pcs: int = 10,
    scale: Scale = "standardize",
    transform: Transform = "auto",
    threads: int | None = None,
) -> pl.DataFrame:
    """For each variant: the estimates of PSC and of CPC, and their absolute and relative difference."""
    options = StudyOptions(correction="cpc", n_pcs=n_pcs, scale=scale, transform=transform, threads=threads)
    with prepared(genotypes, y, covariates, **options) as adjustment:
        return _stacked({r.name: correction_differences(adjustment, r) for r in adjustment.responses})


def estimates_by_pcs(
    genotypes: Any,
    y: Any,
    variants: str | int | Sequence[str | int],
    *,
    covariates: Any = None,
    max_pcs: int = 30,
    scale: Scale = "standardize",
    transform: Transform = "auto",
    threads: int | None = None,
) -> pl.DataFrame:
    """The estimates of some variants, by name or index, under PSC and CPC with 1 to `max_pcs` PCs."""
    options = StudyOptions(correction="cpc", n_pcs=max_pcs, scale=scale, transform=transform, threads=threads)
    with prepared(genotypes, y, covariates, **options) as adjustment:
        names = adjustment.study.genotypes.variants["variant"]
        columns = [_index(names, variant) for variant in ([variants] if isinstance(variants, str | int) else variants)]
        return _stacked({r.name: estimate_paths(adjustment, r, columns) for r in adjustment.responses})


def noise_level(genotypes: Any, y: Any, *, covariates: Any = None, method: NoiseMethod = "scaled-lasso") -> float:
    """Estimate σ in y = Cδ + Xβ + ε for one quantitative trait: by `scaled-lasso`, `dicker` or `eigenprism`."""
    study = as_study(genotypes, y, covariates=covariates, trait_type="quantitative")
    if len(study.traits) != 1:
        raise InputError(f"y must be one trait, not {len(study.traits)}.")
    adjustment = adjust(study, correction="none", transform="none")
    return estimate_noise(adjustment, adjustment.responses[0], method)


def _index(names: pl.Series, variant: str | int) -> int:
    matches = (names == variant).arg_true().to_list() if isinstance(variant, str) else [variant]
    if len(matches) != 1 or not 0 <= matches[0] < len(names):
        raise InputError(f"{variant!r} is not the name or the index of exactly one variant.")
    return int(matches[0])


def _stacked(tables: dict[str, pl.DataFrame]) -> pl.DataFrame:
    if len(tables) == 1:
        return next(iter(tables.values()))
    stacked = pl.concat([table.with_columns(trait=pl.lit(name)) for name, table in tables.items()], how="diagonal")
    return stacked.select(pl.exclude("trait"), "trait")
