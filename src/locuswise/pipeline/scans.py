"""Write each trait's scan, and sum it up."""

from collections.abc import Callable
from typing import Any

import polars as pl

from locuswise import io
from locuswise.association import TraitScan, correction_differences, scan_adjusted
from locuswise.errors import InputError
from locuswise.pipeline.folder import ResultFolder
from locuswise.pipeline.options import Scan, Testing
from locuswise.reporting import wording
from locuswise.structure import Adjustment

_MOST_PEAKS = 25
_TRAITS_TO_NAME = 10
_CLEAR_INFLATION, _FEWEST_FOR_INFLATION = 1.1, 100


def write_scans(
    folder: ResultFolder,
    adjustment: Adjustment,
    testing: Testing,
    options: Scan,
    each: Callable[[TraitScan], None] = lambda scan: None,
) -> None:
    """Write scan.<trait>.tsv and peaks.tsv. A few scans are in memory at a time, and `each` sees them then."""
    traits, peaks = folder.record["traits"], []
    stems = io.file_stems(trait["name"] for trait in traits)
    files = [f"scan.{stem}.tsv" for stem in stems]
    for file in files:
        folder.path(file)
    noise = options.noise if options.sigma is None else options.sigma
    file_of = {trait["name"]: file for trait, file in zip(traits, files, strict=True)}
    scans = scan_adjusted(
        adjustment,
        bias_bound=options.bias_bound,
        bias_form=options.bias_form,
        noise=noise,
        alpha=testing.alpha,
        each=lambda scan: folder.write_table(file_of[scan.trait], scan.table),
    )
    with folder.timed("scan"):
        for trait, file, scan in zip(traits, files, scans, strict=True):
            folder.note(scan.notes)
            tested = scan.table["p_value"].count()
            threshold = testing.alpha / max(tested, 1)
            significant = (scan.table["p_value"] <= threshold).arg_true()
            trait["scan"] = {
                "file": file,
                "tested": tested,
                "threshold": threshold,
                "significant": len(significant),
                "inflation": scan.inflation,
            }
            peaks.append(
                _peaks(scan.table, significant, adjustment.has_map).select(pl.lit(scan.trait).alias("trait"), pl.all())
            )
            each(scan)
        folder.write_table("peaks.tsv", pl.concat(peaks))
    _sum_up(folder, traits)
    if options.compare:
        with folder.timed("compare"):
            cpc = adjustment.as_cpc(adjustment.structure.n_pcs)
            for response, stem in zip(adjustment.responses, stems, strict=True):
                folder.write_table(f"comparison.{stem}.tsv", correction_differences(cpc, response))


def _peaks(scan: pl.DataFrame, significant: pl.Series, has_map: bool) -> pl.DataFrame:
    """The strongest `significant` row of each chromosome, or with no map the strongest few; at least the best one."""
    strength = pl.col("neg_log_10_p_value")
    if significant.is_empty():
        best = scan["neg_log_10_p_value"].arg_max()
        return scan.clear() if best is None else scan[best]
    rows = scan.select("chromosome", strength)[significant].with_columns(row=significant)
    if has_map:
        rows = rows.group_by("chromosome").agg(pl.all().get(strength.arg_max()))
    return scan[rows.sort(-strength, "row")["row"].head(_MOST_PEAKS)]


def _sum_up(folder: ResultFolder, traits: list[dict[str, Any]]) -> None:
    noun = wording.noun(folder.record)
    hits = [trait for trait in traits if trait["scan"]["significant"]]
    counts = [f"{wording.counted(trait['scan']['significant'], noun)} for {trait['name']}" for trait in hits]
    if not any(trait["scan"]["tested"] for trait in traits):
        raise InputError(f"no {noun} varies and passes the filters.\nLower --maf, or raise --max-missing.")
    finding = wording.listed(counts, _TRAITS_TO_NAME) or f"no {noun}"
    if len(hits) > _TRAITS_TO_NAME:
        finding = f"{noun}s for {len(hits)} of {len(traits)} traits"
    folder.say(f"Tested one at a time, {finding} passed Bonferroni's threshold.{_on_inflation(folder.record)}")


def _on_inflation(record: dict[str, Any]) -> str:
    scans = [trait["scan"] for trait in record["traits"]]
    inflations = [scan["inflation"] for scan in scans if scan["tested"] >= _FEWEST_FOR_INFLATION]
    if not inflations:
        return ""
    extremes = " to ".join(dict.fromkeys(f"{extreme(inflations):.2f}" for extreme in (min, max)))
    structure = "uncorrected" if record["correction"]["name"] == "none" else "leftover"
    causes = f"; many true effects, long-range LD and {structure} structure all raise it"
    return f" Genomic inflation is {extremes}{causes if max(inflations) > _CLEAR_INFLATION else ''}."
