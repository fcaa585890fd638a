"""The work of `run` and `hier`, from a study to its tables."""

from dataclasses import replace

from locuswise.hierarchy import Settings, test_adjusted
from locuswise.hierarchy.joint import joint_adjustment
from locuswise.io.genes import read_genes
from locuswise.pipeline import steps
from locuswise.pipeline.folder import ResultFolder
from locuswise.pipeline.groups import write_hierarchy
from locuswise.pipeline.loci import Loci
from locuswise.pipeline.options import Hierarchy, Model, Scan, Testing
from locuswise.pipeline.scans import write_scans
from locuswise.study import Study


def analyse(
    folder: ResultFolder, study: Study, model: Model, testing: Testing, hierarchy: Hierarchy, scan: Scan | None
) -> None:
    """Test the groups, and with `scan` each variant too, under one adjustment."""
    # What can be refused is refused before the long work.
    for name in "groups.tsv", "report.html":
        folder.path(name)
    genes = None if hierarchy.genes is None else read_genes(hierarchy.genes)
    settings = replace(Settings(**hierarchy.keywords(), **vars(testing)), genes=genes)
    adjustment = steps.correct(folder, study, model)
    with folder.timed("hierarchy"):
        result = test_adjusted(adjustment, **vars(settings))
    write_hierarchy(folder, result)
    used = adjustment if result.test == "leave-out" else joint_adjustment(adjustment)
    folder.record["hierarchy"]["correction"] = used.correction
    if scan is None:
        steps.count_untested(folder, adjustment)
    else:
        loci = Loci(adjustment, result)
        write_scans(folder, adjustment, model, testing, scan, loci.add)
        with folder.timed("loci"):
            loci.write(folder)
    steps.say_what_was_analysed(folder)
