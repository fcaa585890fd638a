"""A methods paragraph for a paper, from what `run.json` says was done."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from locuswise.registry import CORRECTIONS, GROUP_TESTS, JOINT_METHODS, CorrectionKind
from locuswise.reporting.wording import counted, listed, noun

_REFERENCES = Path(__file__).with_name("templates") / "references.toml"

_JOINT_MIXED = CORRECTIONS["lmm"]._replace(
    sentence="We adjusted for relatedness with a mixed model, with {pcs} as fixed effects."
)

_ADJUSTMENTS = {
    "holm": "Holm's procedure controlled the family-wise error rate",
    "bonferroni": "Bonferroni's correction controlled the family-wise error rate",
    "covariance": "the simulated distribution of the largest statistic controlled the family-wise error rate",
    "bh": "Benjamini and Hochberg's procedure controlled the false discovery rate",
    "by": "Benjamini and Yekutieli's procedure controlled the false discovery rate",
    "bootstrap": "Westfall and Young's procedure controlled the family-wise error rate",
    "multi-split": "the family-wise error rate was controlled",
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
    return _correction(record).title if "correction" in record else None


def _correction(record: dict[str, Any]) -> CorrectionKind:
    """Only the scan and the leave-out test leave anything out; a joint model takes the structure of all variants."""
    kind = CORRECTIONS[record["correction"]["name"]]
    joint = "inference" in record or (record.get("command") == "hier" and record["hierarchy"]["test"] != "leave-out")
    return kind if not (joint and kind.leaves_out) else _JOINT_MIXED if kind.mixed else CORRECTIONS["psc"]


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
        yield _correction(record).sentence.format(pcs=counted(correction["pcs"], "principal component"), unit=unit)
        if correction.get("relatives") and _correction(record) is not _JOINT_MIXED:
            yield "The variance of each score was scaled to the residual resemblance of close relatives."
    traits = record.get("traits", [])
    if whole := [trait["name"] for trait in traits if trait.get("normalised_whole")]:
        yield f"We rank-normalised {listed(whole)}."
    if names := [trait["name"] for trait in traits if trait.get("rank_normalised") and trait["name"] not in whole]:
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
            f"Nested groups were tested from the top down by {GROUP_TESTS[hierarchy['test']].phrase}. The "
            f"family-wise error rate was controlled at {100 * options['alpha']:g}% {over} by "
            f"{_PROCEDURES[options['procedure']]}, and we report the smallest significant groups."
        )
        if hierarchy.get("nested"):
            yield "Each split also tested a group's first 1, 4, 16, ... variables to enter, by Bonferroni's rule."
    if inference := record.get("inference"):
        yield f"All variables were assessed jointly by {JOINT_METHODS[inference['method']].phrase}."
        if inference["method"] == "stability":
            yield (
                f"We selected those with a frequency of at least {inference['threshold']:g}, which bounds the expected "
                f"number of false selections by {inference['expected_false']:g}."
            )
        else:
            rule = _ADJUSTMENTS.get(inference["method"]) or _ADJUSTMENTS[inference["adjust"]]
            yield f"For each trait, {rule} at {100 * options['alpha']:g}%."
