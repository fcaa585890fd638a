"""The hierarchical test at full scale, as whole commands."""

import numpy as np
from hierarchy_peer import beside_hierinf
from scans import study
from timing import LOCUSWISE, Row, best, measure

import locuswise as lw
from locuswise.hierarchy import trees
from locuswise.hierarchy.correlations import Correlations

SIMULATE_WIDE = "simulate genome --samples 1525 --variants 500000 --traits 79 --causal 10 --heritability 0.3 --out wide"


def command(bench, folder, work, *arguments, repeats=1):
    cost, record = bench.ours(folder, *arguments, repeats=repeats), lw.read_results(folder / "ours").record
    report = (folder / "ours/report.html").stat().st_size
    share = record["timings"]["hierarchy"] / record["timings"]["total"]
    groups = sum(trait["groups"] for trait in record["traits"])
    finding = f"{groups} groups; {share:.0%} of the time in the hierarchy; a report of {report / 1e6:.1f} MB"
    return Row(work, cost.wall, megabytes=cost.resident, finding=finding)


def cases(bench):
    files = "study.bed", "--pheno", "cases.tsv"
    yield command(bench, study(bench), "`run`, case/control, 4,700 × 380,000", "run", *files)
    yield command(bench, study(bench), "`hier --test multi-split`, the same", "hier", *files, "--test", "multi-split")


def traits(bench):
    if not ((folder := bench.place("scans")) / "wide").exists():
        measure(*LOCUSWISE, *SIMULATE_WIDE.split(), cwd=folder)
    run = "run", "wide/study.bed", "--pheno", "wide/traits.tsv"
    yield (one := command(bench, folder, "`run`, one trait, 1,525 × 500,000", *run, "--trait", "trait1", repeats=2))
    many = command(bench, folder, "`run`, 79 traits, the same", *run, repeats=2)
    yield many._replace(finding=f"{many.seconds / one.seconds:.1f} times one trait; {many.finding}")


def many_signals(bench):
    genotypes = lw.simulate_genome(10_000, 10_000, chromosomes=2, populations=1).genotypes
    y, found = lw.simulate_trait(genotypes, n_causal=300, heritability=0.9).values, []
    seconds = best(lambda: found.append(lw.hierarchical_test(genotypes, y, correction="none", threads=2)), 1)
    yield Row(
        "300 causes on two chromosomes, 10,000 × 10,000, in process", seconds, finding=f"{len(found[0].groups)} groups"
    )


def unmapped(bench):
    """The sketch of all variants, and the splits on the way to one of them."""
    matrix = lw.simulate_genome(500, 2_000_000).genotypes.matrix

    def descend():
        node = trees.by_correlation(np.arange(matrix.shape[1]), Correlations([matrix]))
        while node.children:
            node = node.children[0]

    with lw.machine(threads=2):
        yield Row("Tree of 500 × 2,000,000 with no map, down to one leaf", best(descend, 1))


PARTS = {"hierinf": beside_hierinf, "cases": cases, "traits": traits, "signals": many_signals, "unmapped": unmapped}
