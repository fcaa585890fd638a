"""A methods paragraph for a paper, from what `run.json` says was done."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from locuswise.reporting.wording import counted, listed, noun

_REFERENCES = Path(__file__).with_name("templates") / "references.toml"

_CORRECTIONS = {
    "none": ("none", "No correction for population structure was made."),
    "psc": ("principal components of all variants", "We adjusted for {pcs} of all variants (Price et al. 2006)."),
    "cpc": (
        "principal components without the tested variant",
        "We adjusted for {pcs}, computed without the tested variant (Mai & Alquier 2021).",
    ),
    "loco": (
        "principal components without the tested chromosome",
        "We adjusted for {pcs} (Price et al. 2006), computed without the tested chromosome.",
    ),
    "lmm": (
        "the mixed model",
        "We adjusted for relatedness with a mixed model whose kinship matrix left out the tested {unit} "
        "(Listgarten et al. 2012), with {pcs} as fixed effects.",
    ),
    "joint lmm": ("the mixed model", "We adjusted for relatedness with a mixed model, with {pcs} as fixed effects."),
}

_JOINT_METHODS = {
    "desparsified": "the de-sparsified lasso (van de Geer et al. 2014)",
    "bootstrap": "the bootstrap of the de-sparsified lasso (van de Geer et al. 2014; Dezeure et al. 2017)",
    "ridge": "the ridge projection (Bühlmann 2013)",
    "multi-split": "multi sample splitting (Meinshausen et al. 2009)",
    "stability": "stability selection (Meinshausen & Bühlmann 2010)",
}

_ADJUSTMENTS = {
    "holm": "Holm's procedure controlled the family-wise error rate",
    "bonferroni": "Bonferroni's correction controlled the family-wise error rate",
    "covariance": "the simulated distribution of the largest statistic controlled the family-wise error rate",
    "bh": "Benjamini and Hochberg's procedure controlled the false discovery rate",
    "by": "Benjamini and Yekutieli's procedure controlled the false discovery rate",
    "bootstrap": "Westfall and Young's procedure controlled the family-wise error rate",
    "multi-split": "the family-wise error rate was controlled",
}

_GROUP_TESTS = {
    "leave-out": "the leave-out test of locuswise, which conditions on associated and correlated variants outside the "
    "group and combines the tests inside it by Simes' rule",
    "multi-split": "multi sample splitting (Mandozzi & Bühlmann 2016; Buzdugan et al. 2016)",
    **{name: f"the largest statistic of {_JOINT_METHODS[name]}" for name in ("desparsified", "ridge")},
}

_PROCEDURES = {
    "inheritance": "the inheritance procedure (Meinshausen 2008; Goeman & Finos 2012)",
    "shaffer": "Meinshausen's procedure with Shaffer's improvement (Meinshausen 2008)",
    "meinshausen": "Meinshausen's procedure (Meinshausen 2008)",
}


@dataclass(frozen=True)
class Methods:
    paragraph: str
    references: list[str]
    correction: str | None


def describe(record: dict[str, Any]) -> Methods:
    """The paragraph, the works that it cites, and the correction in a few words."""
    paragraph = " ".join([*_data(record), *_model(record), *_tests(record)])
    known = tomllib.loads(_REFERENCES.read_text(encoding="utf-8"))
    references = [reference for citation, reference in known.items() if citation in paragraph]
    return Methods(paragraph, references, correction_in_words(record))


def correction_in_words(record: dict[str, Any]) -> str | None:
    """What the chosen correction is called."""
    return _correction(record)[0] if "correction" in record else None


def _correction(record: dict[str, Any]) -> tuple[str, str]:
    """Only the scan and the leave-out test leave anything out; a joint model takes the structure of all variants."""
    name = record["correction"]["name"]
    if "inference" in record or (record.get("command") == "hier" and record["hierarchy"]["test"] != "leave-out"):
        name = {"loco": "psc", "cpc": "psc", "lmm": "joint lmm"}.get(name, name)
    return _CORRECTIONS[name]


def groups_went_uncorrected(record: dict[str, Any]) -> bool:
    """Whether the chosen correction served only the scan."""
    return "correction" in record and record["correction"]["name"] != "none" == record.get("hierarchy", {}).get(
        "correction"
    )


def _data(record: dict[str, Any]) -> Iterator[str]:
    software, study = f"locuswise {record['version']}", record.get("study")
    if study is None:
        studies = [
            f"{each['name']} ({counted(each['samples'], 'sample')}; correction: {correction_in_words(each)})"
            for each in record["studies"]
        ]
        yield (
            f"We analysed {listed(studies, 20)} with {software}, on one tree, and combined each group's p-values by "
            f"{record['options']['combine'].capitalize()}'s rule (Renaux et al. 2020)."
        )
        return
    size = f"{counted(study['variants'], noun(record))} in {counted(study['samples'], 'sample')}"
    yield f"We analysed {size} with {software}."
    if study["genotypes"]:
        rare = f"a minor allele frequency below {100 * study['maf']:g}% or " if study["maf"] else ""
        yield (
            f"Variants with {rare}more than {100 * study['max_missing']:g}% missing calls were left out, and other "
            "missing calls took the variant's mean."
        )
    if study["covariates"]:
        yield f"The covariates were {listed(study['covariates'], 20)}."


def _model(record: dict[str, Any]) -> Iterator[str]:
    if record["command"] == "pca":
        yield f"We computed {counted(record['options']['pcs'], 'principal component')} (Price et al. 2006)."
    if correction := record.get("correction"):
        unit = "chromosome" if record.get("study", {}).get("has_map") else "variant"
        yield _correction(record)[1].format(pcs=counted(correction["pcs"], "principal component"), unit=unit)
        if correction.get("relatives") and _correction(record) is _CORRECTIONS["lmm"]:
            yield "The variance of each score was scaled to the residual resemblance of close relatives."
    traits = record.get("traits", [])
    if names := [trait["name"] for trait in traits if trait.get("rank_normalised")]:
        yield f"Residuals were rank-normalised and adjusted again for {listed(names)}."
    if names := [trait["name"] for trait in traits if trait.get("weighted")]:
        yield f"Samples were weighted by their estimated inverse variance for {listed(names)}."


def _tests(record: dict[str, Any]) -> Iterator[str]:
    options = record["options"]
    scanned = {trait["kind"] for trait in record.get("traits", []) if "scan" in trait}
    if "quantitative" in scanned:
        yield f"Each {noun(record)} was tested for an additive effect on quantitative traits by a t-test."
    if "binary" in scanned:
        yield (
            "Binary traits had a logistic score test, with a saddlepoint approximation (Dey et al. 2017) where cases "
            "or alleles were few, and effects by maximum likelihood or its penalised form (Firth 1993)."
        )
    if hierarchy := record.get("hierarchy"):
        if groups_went_uncorrected(record):
            yield "The tests of groups took no correction for structure, as their model holds all the variables."
        elif hierarchy["test"] != "leave-out" and scanned and record["correction"]["name"] != "none":
            yield "For the tests of groups, the correction was estimated from all variants."
        over = "for each trait" if options["adjust_over"] == "trait" else "over all traits and groups"
        yield (
            f"Nested groups were tested from the top down by {_GROUP_TESTS[hierarchy['test']]}. The "
            f"family-wise error rate was controlled at {100 * options['alpha']:g}% {over} by "
            f"{_PROCEDURES[options['procedure']]}, and we report the smallest significant groups."
        )
    if inference := record.get("inference"):
        yield f"All variables were assessed jointly by {_JOINT_METHODS[inference['method']]}."
        if inference["method"] == "stability":
            yield (
                f"We selected those with a frequency of at least {inference['threshold']:g}, which bounds the expected "
                f"number of false selections by {inference['expected_false']:g}."
            )
        else:
            rule = _ADJUSTMENTS.get(inference["method"]) or _ADJUSTMENTS[inference["adjust"]]
            yield f"For each trait, {rule} at {100 * options['alpha']:g}%."
