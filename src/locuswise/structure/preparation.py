"""From arrays to an adjustment, by the options that every function on arrays shares."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypedDict

from locuswise.io import as_study
from locuswise.parallel import using_threads
from locuswise.structure.adjustment import Adjustment, Transform, adjust
from locuswise.structure.population import Scale
from locuswise.study import MAX_MISSING, Study


class StudyOptions(TypedDict, total=False):
    """The options of `scan` that every analysis takes, with the same defaults."""

    correction: str
    n_pcs: int
    scale: Scale
    transform: Transform
    trait_type: str | None
    maf: float | None
    max_missing: float
    threads: int | None


@contextmanager
def prepared(
    X: Any,
    y: Any,
    covariates: Any,
    choose: Callable[[Study, str], str] = lambda study, correction: correction,
    /,
    *,
    correction: str = "auto",
    trait_type: str | None = None,
    maf: float | None = None,
    max_missing: float = MAX_MISSING,
    threads: int | None = None,
    **model: Any,
) -> Iterator[Adjustment]:
    """Yield the adjusted study, with its threads. `choose` may change the correction once the study is known."""
    with using_threads(threads):
        study = as_study(X, y, covariates=covariates, trait_type=trait_type, maf=maf, max_missing=max_missing)
        yield adjust(study, correction=choose(study, correction), **model)
