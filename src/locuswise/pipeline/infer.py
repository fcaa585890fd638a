"""Write each trait's joint inference, and sum it up."""

from dataclasses import asdict, replace

import polars as pl

from locuswise.inference.methods import Method
from locuswise.inference.model import with_pcs_as_covariates
from locuswise.pipeline import steps
from locuswise.pipeline.folder import ResultFolder
from locuswise.pipeline.options import Model
from locuswise.reporting import wording
from locuswise.study import Study

_NAMES_TO_SAY = 10


def infer_study(folder: ResultFolder, study: Study, model: Model, name: str, method: Method) -> None:
    """Write coefficients.tsv, and for stability selection stability_paths.tsv."""
    folder.path("coefficients.tsv")
    adjustment = steps.correct(folder, study, replace(model, correction=method.correction(study, model.correction)))
    if model.correction == "auto" and adjustment.correction == "none":
        reason = "The variables are measurements, or too few to show population structure."
        folder.record["correction"]["reason"] = reason
    steps.count_untested(folder, adjustment)
    adjustment = with_pcs_as_covariates(adjustment)
    folder.record["inference"] = {"method": name, **asdict(method)}

    variants, findings = study.genotypes.variants, []
    with folder.timed("infer"):
        for trait, fit in zip(folder.record["traits"], method.fit_traits(adjustment), strict=True):
            folder.write_table("coefficients.tsv", table := fit.table(variants))
            if name == "stability":
                folder.write_table("stability_paths.tsv", fit.path_table(variants))
                found = table.filter("selected").sort("selection_frequency", descending=True, maintain_order=True)
            else:
                found = table.filter(pl.col("p_adjusted") <= method.alpha).sort("p_adjusted", maintain_order=True)
            trait["inference"] = {"tested": len(fit.model.design.variables), "significant": len(found), **fit.tuning}
            findings += [f"{variable} for {trait['name']}" for variable in found["variable"]]
            if "p_adjusted_together" in table:
                first = table[fit.model.design.variables].filter(pl.col("p_adjusted_together") <= method.alpha)
                findings += [f"{variable} or a copy of it for {trait['name']}" for variable in first["variable"]]

    verdict = "Selected as stable" if name == "stability" else "Significant given all the others"
    folder.say(f"{verdict}: {wording.listed(findings, _NAMES_TO_SAY) or f'no {wording.noun(folder.record)}'}.")
    steps.say_what_was_analysed(folder)
