"""The main job on a simulated study, and how it did against the truth."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from locuswise.errors import InputError
from locuswise.pipeline import analysis, reports, simulated, steps
from locuswise.pipeline.folder import ResultFolder
from locuswise.pipeline.options import Architecture, Dimensions, Genome, Hierarchy, Model, Output, Scan, Testing
from locuswise.reporting.results import Results, read_record
from locuswise.reporting.wording import counted

_SAMPLES, _VARIANTS, _CAUSAL = 2000, 22_000, 10


def demonstrate(output: Output, seed: int) -> Results:
    """Simulate a study into `output.out`, and analyse it there with the defaults."""
    output = replace(output, overwrite=output.overwrite or _holds_a_demo(output.out))
    model, testing, hierarchy, scan = Model(), Testing(seed=seed), Hierarchy(), Scan()
    with steps.writing("demo", (), output, model, testing, hierarchy, scan) as folder:
        size = Dimensions(samples=_SAMPLES, variants=_VARIANTS, causal=_CAUSAL, seed=seed)
        with folder.timed("simulate"):
            simulated.write_genome(folder, size, Genome(), Architecture(heritability=0.2, covariates=2))
        study = steps.read(
            folder, [folder.path("study.bed")], pheno=folder.path("traits.tsv"), covar=folder.path("covariates.tsv")
        )
        analysis.analyse(folder, study, model, testing, hierarchy, scan)
        _judge(folder)
        reports.write_report(folder)
    return folder.results()


def _holds_a_demo(out: Path) -> bool:
    try:
        return bool(read_record(out)["command"] == "demo")
    except (InputError, OSError):
        return False


def _judge(folder: ResultFolder) -> None:
    results = folder.so_far()
    planted = results.table("causal")["index"]
    hits = results.members.filter(pl.col("index").is_in(planted.to_list()))
    found, false = hits["index"].n_unique(), len(results.groups) - hits["group"].n_unique()
    folder.record["truth"] = {"planted": len(planted), "found": found, "false_groups": false}
    folder.say(
        f"Against the truth: found {found} of {len(planted)} planted loci, with {counted(false, 'false group')}."
    )
