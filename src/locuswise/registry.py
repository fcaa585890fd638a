"""The tables of corrections, group tests and joint methods, which the options, the analyses and the report all read.

Code is named as `module:object` and loaded when it is used, so that `--help` stays quick.
"""

from importlib import import_module
from typing import Any, Literal, NamedTuple


class CorrectionKind(NamedTuple):
    """`title` and `sentence` are for the report. `nulls` makes a `structure.nulls.Nulls` from an adjustment.

    A `mixed` correction has a random effect, and so needs the kinship.
    """

    title: str
    sentence: str
    pcs: bool = True
    leaves_out: Literal["variant", "chromosome"] | None = None
    mixed: bool = False
    nulls: str = "structure.nulls:Nulls"


class MethodKind(NamedTuple):
    """`phrase` is how a paper's methods name it."""

    code: str
    phrase: str


CORRECTIONS = {
    "loco": CorrectionKind(
        "principal components without the tested chromosome",
        "We adjusted for {pcs} (Price et al. 2006), computed without the tested chromosome.",
        leaves_out="chromosome",
    ),
    "cpc": CorrectionKind(
        "principal components without the tested variant",
        "We adjusted for {pcs}, computed without the tested variant (Mai & Alquier 2021).",
        leaves_out="variant",
    ),
    "psc": CorrectionKind(
        "principal components of all variants", "We adjusted for {pcs} of all variants (Price et al. 2006)."
    ),
    "lmm": CorrectionKind(
        "the mixed model",
        "We adjusted for relatedness with a mixed model whose kinship matrix left out the tested {unit} "
        "(Listgarten et al. 2012), with {pcs} as fixed effects.",
        leaves_out="chromosome",
        mixed=True,
        nulls="structure.nulls:mixed_nulls",
    ),
    "none": CorrectionKind("none", "No correction for population structure was made.", pcs=False),
}

# Each is a subclass of `inference.methods.Method`.
JOINT_METHODS = {
    "desparsified": MethodKind("inference.methods:Desparsified", "the de-sparsified lasso (van de Geer et al. 2014)"),
    "ridge": MethodKind("inference.methods:Ridge", "the ridge projection (Bühlmann 2013)"),
    "multi-split": MethodKind("inference.methods:Splitting", "multi sample splitting (Meinshausen et al. 2009)"),
    "stability": MethodKind(
        "inference.methods:StabilitySelection", "stability selection (Meinshausen & Bühlmann 2010)"
    ),
    "bootstrap": MethodKind(
        "inference.methods:Bootstrapped",
        "the bootstrap of the de-sparsified lasso (van de Geer et al. 2014; Dezeure et al. 2017)",
    ),
}

# Each is a function from a `hierarchy.joint.Job` to a `hierarchy.walk.GroupTest` for each trait.
GROUP_TESTS = {
    "leave-out": MethodKind(
        "hierarchy.joint:leave_out_tests",
        "the leave-out test of locuswise, which conditions on associated and correlated variants outside the group and "
        "combines the tests inside it by Simes' rule",
    ),
    "multi-split": MethodKind(
        "hierarchy.multi_split:multi_split_tests",
        "multi sample splitting (Mandozzi & Bühlmann 2016; Buzdugan et al. 2016)",
    ),
    "desparsified": MethodKind(
        "hierarchy.maximum:desparsified_tests", f"the largest statistic of {JOINT_METHODS['desparsified'].phrase}"
    ),
    "ridge": MethodKind("hierarchy.maximum:ridge_tests", f"the largest statistic of {JOINT_METHODS['ridge'].phrase}"),
}


def load(code: str) -> Any:
    """The object that an entry names."""
    module, _, name = code.partition(":")
    return getattr(import_module(f"locuswise.{module}"), name)
