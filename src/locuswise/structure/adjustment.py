"""What every test of a study adjusts for: the chosen correction, each trait as it is tested, and its null models."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self, TypeVar, get_args

import numpy as np

from locuswise import memory
from locuswise.arrays import BoolArray, FloatArray, IntArray
from locuswise.errors import InputError, check_choice
from locuswise.parallel import stream_job
from locuswise.registry import CORRECTIONS, CorrectionKind, load
from locuswise.stats.linear import orthonormal_basis, residualise
from locuswise.stats.logistic import fit_logistic
from locuswise.stats.null import NullModel
from locuswise.stats.response import Response, stabilise
from locuswise.structure.filters import TESTED, filter_variants
from locuswise.structure.genome import Block, merge
from locuswise.structure.nulls import Nulls
from locuswise.structure.population import RELATED, Scale, Structure
from locuswise.structure.sex import FEMALE, MALE, UNKNOWN, has_sex_covariate, sample_sex
from locuswise.study import Note, Study, Trait

Transform = Literal["auto", "none"]

Task = TypeVar("Task")
Result = TypeVar("Result")

_FEWEST_DOF = 3


def adjust(
    study: Study,
    *,
    correction: str = "auto",
    n_pcs: int = 10,
    scale: Scale = "standardize",
    transform: Transform = "auto",
) -> "Adjustment":
    """Choose the correction for population structure, and prepare each trait for testing."""
    check_choice("correction", correction, ("auto", *CORRECTIONS))
    check_choice("scale", scale, get_args(Scale))
    check_choice("transform", transform, get_args(Transform))
    if n_pcs < 0:
        raise InputError(f"--pcs must be at least 0, not {n_pcs}.")
    kind = CORRECTIONS["lmm" if correction == "auto" else correction]  # which needs all that any choice would
    leave_out = kind.leaves_out == "chromosome"
    structure = Structure(study, n_pcs=n_pcs * kind.pcs, scale=scale, leave_out=leave_out)
    _require_memory(study, structure, leave_out)
    if leave_out and not kind.mixed and not structure.has_map:
        raise InputError(
            f"--correction {correction} needs variants on at least two autosomes.\n"
            "Give a --map, or use --correction auto."
        )
    if correction != "auto":
        return Adjustment(study, structure, correction, "It was asked for.", None, transform)
    inflation = structure.relatedness(study.covariates)
    left = (
        f"After {len(inflation) - 1} principal components, relatedness would inflate the statistics of a fully "
        f"heritable trait {inflation[-1]:.3f}-fold, "
    )
    if inflation[-1] > RELATED:
        correction, reason = "lmm", left + f"which is above {RELATED}, so the mixed model is needed."
    elif structure.has_map:
        correction, reason = "loco", left + f"which is at most {RELATED}, so they are enough."
    else:
        correction, reason = "cpc", left + "so they are enough; with no map, each variant is left out of them in turn."
    return Adjustment(study, structure, correction, reason, inflation, transform)


def _require_memory(study: Study, structure: Structure, leave_out: bool) -> None:
    """From the largest arrays that are alive together: labels and results, Krylov vectors, and each block's design."""
    n, p = study.genotypes.matrix.shape
    k, q = structure.n_pcs, study.covariates.shape[1]
    numbers = len(study.traits) * 4 + 8 * (q + k)
    if structure.streamed and (k or leave_out):
        numbers += max(16 * (k + 24), leave_out * len(structure.blocks) * (3 * k + 2 * q + 14))
    memory.require(300 * p + 8 * n * numbers, f"a study of {n:,} samples and {p:,} variants")


@dataclass(frozen=True, eq=False)
class Adjustment:
    """`relatedness` is `Structure.relatedness` for 0, 1, 2, ... PCs, if `auto` chose the correction."""

    study: Study
    structure: Structure
    correction: str
    reason: str
    relatedness: FloatArray | None
    transform: Transform

    @property
    def kind(self) -> CorrectionKind:
        return CORRECTIONS[self.correction]

    @property
    def has_map(self) -> bool:
        return self.structure.has_map

    @property
    def allows_for_relatives(self) -> bool:
        """Whether null models have an `inflation`. With no map the tested variants are the kinship's, and need none."""
        guarded = self.transform == "auto" and self.study.genotypes.ploidy is not None
        return guarded and self.kind.mixed and self.has_map

    @property
    def blocks(self) -> tuple[Block, ...]:
        return self.structure.blocks

    @property
    def merged_blocks(self) -> list[Block]:
        """For corrections that leave no block out, under which all but the sex chromosomes share a null model."""
        common = [block for block in self.blocks if not block.sexed]
        return ([merge(common)] if common else []) + [block for block in self.blocks if block.sexed]

    @property
    def responses(self) -> tuple[Response, ...]:
        """The traits that can be tested."""
        return self._prepared[0]

    @property
    def notes(self) -> tuple[Note, ...]:
        """What was done to each trait, and why any was skipped."""
        return self._prepared[1]

    def with_traits(self, traits: Iterable[Trait]) -> Self:
        """The same genotypes, covariates and structure, for other traits."""
        return replace(self, study=replace(self.study, traits=tuple(traits)))

    def with_responses(self, responses: Iterable[Response]) -> Self:
        """The same study, with its traits prepared in another way."""
        other = replace(self)
        vars(other)["_prepared"] = tuple(responses), self.notes
        return other

    def as_cpc(self, n_pcs: int) -> Self:
        """The same study under CPC, with no new pass over the genotypes."""
        return replace(self, structure=self.structure.with_pcs(n_pcs), correction="cpc", relatedness=None)

    def restricted(self, response: Response, block: Block | None) -> Response | None:
        """The trait in the samples in which `block` is tested, or None if it can't be.

        That is every sample, except on a sex chromosome: X needs a known sex, Y males and W females.
        """
        only = {"Y": MALE, "W": FEMALE}.get(block.kind) if block else None
        if block is None or not block.sexed or (not only and has_sex_covariate(self.study)):
            return response
        sex = self.sex[response.rows]
        kept = sex == only if only else sex != UNKNOWN
        weights = None if response.weights is None else response.weights[kept]
        subset = replace(response, rows=response.rows[kept], values=response.values[kept], weights=weights)
        return None if _obstacle(subset, self.design(subset.rows, block)) else subset

    def testable(self, response: Response) -> BoolArray:
        """Which variants pass the filters in the samples in which this trait is tested on them."""
        matrix = self.study.genotypes.matrix
        _ = matrix.moments
        passed = np.zeros(matrix.shape[1], bool)
        for block in self.blocks:
            if subset := self.restricted(response, block):
                view = matrix.take(rows=subset.rows, columns=block.columns)
                passed[block.columns] = filter_variants(view, self.study) == TESTED
        return passed

    def design(self, rows: IntArray, block: Block | None = None, *, pcs: bool = True) -> FloatArray:
        """Covariates, sex on X, and PCs: without `block` under `loco` and `lmm`, else of all variants."""
        columns = [self.study.covariates]
        if block is not None and block.sexed and not has_sex_covariate(self.study):
            columns.append((self.sex == MALE)[:, None].astype(float))
        if pcs:
            columns.append(self.structure.pcs(block if self.kind.leaves_out == "chromosome" else None))
        return np.column_stack([part[rows] for part in columns])

    def stream_job(
        self, function: Callable[[Task], Result], tasks: Sequence[Task], *, label: str, name: str | None = None
    ) -> Iterator[Result]:
        """`parallel.stream_job` for work that fits null models, with what the blocks share computed first.

        A `Block` does not keep its identity when pickled, so pass its index.
        """
        name = name and f"{name} {self.correction} {self.structure.name}"
        return stream_job(function, tasks, name=name, label=label, footprint=self._prepare())

    def _prepare(self) -> float:
        """Returns the bytes that a block's work needs."""
        _ = self.responses
        if self.kind.leaves_out == "variant" and self.structure.n_pcs:
            _ = self.structure.downdate
        if self.kind.leaves_out == "chromosome":
            self.structure.prepare(kinship=self.kind.mixed)
        return self._nulls.prepare()

    def null(self, response: Response, block: Block | None = None, extra: FloatArray | None = None) -> NullModel:
        """The null model of a trait, as `restricted` gives it for `block`. `extra` covariates have its rows."""
        return self.nulls([response], block, [extra])[0]

    def nulls(
        self,
        responses: Sequence[Response],
        block: Block | None = None,
        extras: Sequence[FloatArray | None] | None = None,
    ) -> list[NullModel]:
        """`null` for several traits. Those with the same samples share what they can, so this is quicker."""
        return self._nulls.fit(responses, block, extras or [None] * len(responses))

    def joint_null(self, response: Response, extra: FloatArray | None) -> NullModel:
        """`null` with no block left out, for a model of all variants together. Its whitened rows are like samples.

        So the trait is fitted alone. Several are rotated to the kinship's eigenvectors, where each PC is a single row,
        and no fold or half that lacks it could be fitted.
        """
        return self.with_responses([response])._nulls.exact().fit([response], None, [extra])[0]

    @cached_property
    def sex(self) -> IntArray:
        """`sex.MALE`, `FEMALE` or `UNKNOWN` for each sample."""
        return sample_sex(self.study, {block.kind: block.columns for block in self.blocks})

    @cached_property
    def _nulls(self) -> Nulls:
        nulls: Nulls = load(self.kind.nulls)(self)
        return nulls

    @cached_property
    def _prepared(self) -> tuple[tuple[Response, ...], tuple[Note, ...]]:
        responses, notes = [], []
        for trait in self.study.traits:
            response = Response(trait.name, trait.kind, trait.rows, trait.values[trait.rows])
            design = self.design(response.rows)
            if obstacle := _obstacle(response, design):
                notes.append(Note("traits", f"{trait.name} was skipped: {obstacle}."))
                continue
            if self.transform == "auto" and trait.kind == "quantitative" and self.study.genotypes.ploidy:
                response = stabilise(response, design)
            if response.rank_normalised:
                what = "it was" if response.rank_normalised == "trait" else "were"
                notes.append(
                    Note("traits", f"{trait.name}: its residuals were not normal, and {what} rank-normalised.")
                )
            if response.weights is not None:
                notes.append(Note("traits", f"{trait.name}: samples differ in variance, and were weighted."))
            responses.append(response)
        if notes and not responses:
            raise InputError("\n  ".join(["no trait can be tested.", *(note.message for note in notes)]))
        return tuple(responses), tuple(notes)


def _obstacle(response: Response, design: FloatArray) -> str | None:
    """Why no variant can be tested."""
    n, values = len(response.rows), response.values
    if n < design.shape[1] + _FEWEST_DOF:
        return f"{n} samples are too few for {design.shape[1]} covariates and principal components; lower --pcs"
    if np.ptp(values) == 0:
        return "it does not vary"
    basis = orthonormal_basis(design)
    if response.kind == "binary":
        explained = np.all(fit_logistic(values, basis).predictor * (2 * values - 1) > 0)
    else:
        explained = np.std(residualise(values - values.mean(), basis)) < 1e-7 * np.std(values)
    return "the covariates and principal components explain it entirely" if explained else None
