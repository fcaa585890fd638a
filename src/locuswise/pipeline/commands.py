"""The commands. Each is called from Python with its options as keywords, and its docstring is its `--help`.

The work is imported inside each function, so that a command loads only what it needs and `--help` loads nothing.
"""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from locuswise.pipeline import options
from locuswise.pipeline.options import (
    Filters,
    GenotypeFiles,
    Hierarchy,
    Job,
    Model,
    Output,
    Scan,
    Selection,
    Testing,
    Traits,
)
from locuswise.pipeline.signatures import command
from locuswise.registry import JOINT_METHODS, load

if TYPE_CHECKING:
    from locuswise.reporting.results import Results


@command
def demo(
    *,
    out: Annotated[Path, "Folder for the study and its results."] = Path("locuswise-demo"),
    seed: options.Seed = options.SEED,
    overwrite: options.Overwrite = False,
    threads: options.Threads = None,
) -> "Results":
    """Analyse a simulated study, and see how that did against the truth.

    It needs no download, and replaces an earlier demo in the same folder.

    Example:
      locuswise demo --out demo
    """
    from locuswise.pipeline import demonstration

    return demonstration.demonstrate(Output(out=out, overwrite=overwrite, threads=threads), seed)


@command
def run(
    *genotypes: GenotypeFiles,
    output: Job,
    traits: Traits,
    selection: Selection,
    filters: Filters,
    model: Model,
    testing: Testing,
    scan: Scan,
    hierarchy: Hierarchy,
) -> "Results":
    """The whole analysis: filter, scan, hierarchical test and report.

    Examples:
      locuswise run study.bed --pheno traits.csv --covar covariates.csv --out results
      locuswise run chr*.vcf.gz --pheno traits.xlsx --trait height --genes genes.gff3 --out results
    """
    from locuswise.pipeline import analysis, reports, scans, steps

    scans.bias_aware_test(model, testing, scan)
    with steps.writing("run", genotypes, output, traits, selection, filters, model, testing, scan, hierarchy) as folder:
        study = steps.read(folder, genotypes, traits, selection, filters)
        analysis.analyse(folder, study, model, testing, hierarchy, scan)
        reports.write_report(folder)
    return folder.results()


@command
def scan(
    *genotypes: GenotypeFiles,
    output: Job,
    traits: Traits,
    selection: Selection,
    filters: Filters,
    model: Model,
    testing: Testing,
    scan: Scan,
) -> "Results":
    """Test each variant on its own, corrected for population structure.

    It writes scan.<trait>.tsv. `locuswise report` adds the page with figures.

    Examples:
      locuswise scan study.bed --pheno traits.csv --out scan
      locuswise scan markers.csv --pheno yield.csv --correction cpc --scale raw --out scan
    """
    from locuswise.pipeline import scans, steps

    scans.bias_aware_test(model, testing, scan)
    with steps.writing("scan", genotypes, output, traits, selection, filters, model, testing, scan) as folder:
        adjustment = steps.correct(folder, steps.read(folder, genotypes, traits, selection, filters), model)
        scans.write_scans(folder, adjustment, model, testing, scan)
        steps.say_what_was_analysed(folder)
    return folder.results()


@command
def hier(
    *genotypes: GenotypeFiles,
    output: Job,
    traits: Traits,
    selection: Selection,
    filters: Filters,
    model: Model,
    testing: Testing,
    hierarchy: Hierarchy,
) -> "Results":
    """Find the smallest groups of variants that are significant given all others.

    Examples:
      locuswise hier study.bed --pheno traits.csv --genes genes.gff3 --out groups
      locuswise hier study.bed --pheno traits.csv --adjust-over trait --out groups
    """
    from locuswise.pipeline import analysis, reports, steps

    with steps.writing("hier", genotypes, output, traits, selection, filters, model, testing, hierarchy) as folder:
        study = steps.read(folder, genotypes, traits, selection, filters)
        analysis.analyse(folder, study, model, testing, hierarchy, scan=None)
        reports.write_report(folder)
    return folder.results()


@command
def infer(
    *genotypes: GenotypeFiles,
    output: Job,
    traits: Traits,
    selection: Selection,
    filters: Filters,
    model: Model,
    testing: Testing,
    joint: options.Joint,
) -> "Results":
    """Estimate and test each variable's effect given all the others.

    Examples:
      locuswise infer expression.csv --pheno production.csv --out effects
      locuswise infer expression.csv --pheno production.csv --method stability --out stable
    """
    from locuswise.pipeline import reports, steps
    from locuswise.pipeline.infer import infer_study

    kind = load(JOINT_METHODS[joint.method].code)
    method = kind(**vars(testing), **joint.keywords([field.name for field in fields(kind)]))
    with steps.writing("infer", genotypes, output, traits, selection, filters, model, testing, joint) as folder:
        infer_study(folder, steps.read(folder, genotypes, traits, selection, filters), model, joint.method, method)
        reports.write_report(folder)
    return folder.results()


@command
def meta(
    studies: Annotated[
        Path, "TOML file with a [[study]] table for each study: its name, genotypes, pheno and other options."
    ],
    *,
    combine: Annotated[Literal["tippett", "stouffer"], "How the studies' p-values are combined."] = "tippett",
    output: Job,
    testing: Testing,
    hierarchy: Hierarchy,
) -> "Results":
    """One hierarchical test over several studies.

    The studies may have different variants and samples.

    Example:
      locuswise meta studies.toml --combine stouffer --out combined
    """
    from locuswise.pipeline import reports, steps
    from locuswise.pipeline.meta import input_files, meta_analyse

    with steps.writing("meta", input_files(studies), output, testing, hierarchy, combine=combine) as folder:
        meta_analyse(studies, folder, testing, hierarchy, combine)
        reports.write_report(folder)
    return folder.results()


@command
def pca(
    *genotypes: GenotypeFiles,
    output: Job,
    pcs: options.PcCount = options.PCS,
    scale: options.Scale = options.SCALE,
    selection: Selection,
    filters: Filters,
) -> "Results":
    """Compute the samples' principal components.

    It writes pcs.tsv and eigenvalues.tsv.

    Example:
      locuswise pca study.bed --pcs 20 --out pcs
    """
    from locuswise.pipeline import steps

    with steps.writing("pca", genotypes, output, selection, filters, pcs=pcs, scale=scale) as folder:
        steps.write_pca(folder, steps.read(folder, genotypes, selection, filters, with_traits=False), pcs, scale)
    return folder.results()


@command
def simulate(
    design: Annotated[
        Literal["genome", "independent", "toeplitz", "binary", "structured"],
        "genome, for PLINK files with LD, populations and families; or one of Mai & Alquier's designs, as a table: "
        "independent, toeplitz, binary or structured.",
    ],
    *,
    output: Output,
    size: options.Dimensions,
    genome: options.Genome,
    architecture: options.Architecture,
) -> "Results":
    """Simulate a study whose causal variants are known.

    Examples:
      locuswise simulate genome --samples 4700 --variants 380000 --out study
      locuswise simulate genome --siblings 0.5 --distribution binary --prevalence 0.1 --out study
      locuswise simulate structured --samples 600 --variants 1000 --out study
    """
    from locuswise.pipeline import simulated, steps

    with steps.writing("simulate", (), output, size, genome, architecture, design=design) as folder:
        if design == "genome":
            simulated.write_genome(folder, size, genome, architecture)
        else:
            simulated.write_design(folder, design, size, genome, architecture)
    return folder.results()


@command
def report(
    folder: Annotated[Path, "The --out folder of an earlier command."],
    *,
    figures: Annotated[Literal["png", "pdf"] | None, "Also write every figure as a file."] = None,
) -> "Results":
    """Make report.html, and figure files, from a folder of results.

    Examples:
      locuswise report results
      locuswise report results --figures pdf
    """
    from locuswise.pipeline import reports

    return reports.add_report(folder, figures)


@command
def convert(
    *genotypes: GenotypeFiles,
    out: Annotated[Path, "The start of the new files' names."],
    overwrite: options.Overwrite = False,
    selection: Selection,
) -> list[Path]:
    """Save genotypes in a form that opens at once: PLINK files, where they can hold them.

    Example:
      locuswise convert chr*.vcf.gz --out study
    """
    from locuswise.io import read_genotypes
    from locuswise.pipeline.convert import check_prefix, convert_genotypes

    check_prefix(out, overwrite=overwrite)
    return convert_genotypes(read_genotypes(*genotypes, **vars(selection)), out, overwrite=overwrite)


COMMANDS: dict[str, Callable[..., "Results | list[Path]"]] = {
    function.__name__: function for function in (demo, run, scan, hier, infer, meta, pca, convert, simulate, report)
}
