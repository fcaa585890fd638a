"""Write each trait's scan, and sum it up."""

from collections.abc import Callable
from typing import Any

import polars as pl

from locuswise import io
from locuswise.arrays import FloatArray
from locuswise.association import correction_differences
from locuswise.association.bias_aware import BiasAware
from locuswise.association.scanning import scan_stretches, trait_batches
from locuswise.association.tables import untested
from locuswise.errors import InputError
from locuswise.parallel import map_blocks
from locuswise.pipeline.folder import ResultFolder
from locuswise.pipeline.options import Model, Scan, Testing
from locuswise.pipeline.scan_files import ScanFile, write_stretches
from locuswise.reporting import wording
from locuswise.structure import Adjustment

_TRAITS_TO_NAME = 10
_CLEAR_INFLATION, _FEWEST_FOR_INFLATION = 1.1, 100


def bias_aware_test(model: Model, testing: Testing, scan: Scan) -> BiasAware | None:
    """The bias-aware test, if it is asked for. Options that would do nothing under `model` are refused."""
    if scan.compare and (model.correction == "none" or not model.pcs):
        raise InputError("--compare needs principal components. Leave out --correction none or --pcs 0.")
    if scan.bias_bound is not None:
        noise = scan.noise if scan.sigma is None else scan.sigma
        return BiasAware(model.correction, scan.bias_bound, scan.bias_form, noise, testing.alpha)
    if scan != Scan(compare=scan.compare):
        raise InputError("--bias-form, --noise and --sigma belong to the bias-aware test. Add --bias-bound.")
    return None


def write_scans(
    folder: ResultFolder,
    adjustment: Adjustment,
    model: Model,
    testing: Testing,
    options: Scan,
    each: Callable[[str, FloatArray], None] = lambda trait, log_p: None,
) -> None:
    """Write scan.<trait>.tsv and peaks.tsv. `each` sees every trait's name and log p-values."""
    traits, bias = {trait["name"]: trait for trait in folder.record["traits"]}, bias_aware_test(model, testing, options)
    stems, variants = dict(zip(traits, io.file_stems(traits), strict=True)), adjustment.study.genotypes.variants
    paths, peaks = {name: folder.path(f"scan.{stem}.tsv") for name, stem in stems.items()}, []

    with folder.timed("scan"):
        for responses in trait_batches(adjustment, 32 if bias else 0):
            files = []
            for number, response in enumerate(responses):
                more, notes = bias.columns(adjustment, response) if bias else ({}, ())
                files.append(ScanFile(paths[response.name], number, len(variants), more, testing.alpha))
                folder.note(notes)
            write_stretches(files, variants, scan_stretches(adjustment, responses))
            findings = map_blocks(lambda file: (file.summary(), file.peaks(variants, adjustment.has_map)), files)
            for response, file, (summary, rows) in zip(responses, files, findings, strict=True):
                folder.note(untested(response.name, file.statuses))
                traits[response.name]["scan"] = {"file": paths[response.name].name, **summary}
                peaks.append(rows.insert_column(0, pl.lit(response.name).alias("trait")))
                each(response.name, file.log_p)
        folder.write_table("peaks.tsv", pl.concat(peaks, how="diagonal"))
    _sum_up(folder, folder.record["traits"])
    if options.compare:
        with folder.timed("compare"):
            cpc = adjustment.as_cpc(adjustment.structure.n_pcs)
            for response in adjustment.responses:
                folder.write_table(f"comparison.{stems[response.name]}.tsv", correction_differences(cpc, response))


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
