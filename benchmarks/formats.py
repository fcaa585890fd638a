"""Speed and memory of the readers. Memory is the heap."""

import gzip
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from timing import LOCUSWISE, Row, best, measure

from locuswise import io
from locuswise.parallel import using_threads

SAMPLES, DISTINCT_KMERS = 2000, 10_000


def kmer_files(folder, count):
    """Gzipped 100-mers in a quarter of the samples on average. The same 10,000 lines repeat."""
    member, pheno, path = folder / "kmers.gz", folder / "kmers.pheno", folder / f"kmers{count}.gz"
    if not member.exists():
        random = np.random.default_rng(0)
        names = np.array([f"sample_{at}" for at in range(SAMPLES)], object)
        pl.DataFrame({"id": names.tolist(), "y": random.normal(size=SAMPLES)}).write_csv(pheno, separator="\t")
        lines = [
            f"{''.join(random.choice(list('ACGT'), 100))} | {':1 '.join(names[random.random(SAMPLES) < share])}:1\n"
            for share in 0.02 + 0.96 * random.beta(0.4, 1.2, DISTINCT_KMERS)
        ]
        member.write_bytes(gzip.compress("".join(lines).encode(), 6))
    if not path.exists():
        with path.open("wb") as file:
            file.writelines([member.read_bytes()] * (count // DISTINCT_KMERS))
    return path, pheno


def pyseer(path, pheno):
    if not shutil.which("pyseer"):
        return None
    return measure("pyseer", "--no-distances", "--phenotypes", pheno, "--kmers", path).cpu


def kmers(bench):
    """pyseer has one process, so CPU seconds are compared."""
    for count in 100_000, 1_000_000:
        path, pheno = kmer_files(folder := bench.place("formats"), count)
        peer = bench.once(f"pyseer {count}", partial(pyseer, path, pheno))
        for work, correction in ("no correction", "none"), ("`auto`, which takes CPC", "auto"):
            cost = bench.ours(folder, "scan", path, "--pheno", pheno, "--correction", correction)
            same = peer if correction == "none" else None
            finding = f"CPU time; {cost.wall:.1f} s of wall time"
            yield Row(
                f"{count:,} k-mers, {work}", cost.cpu, "`pyseer --no-distances`", same, cost.heap, finding=finding
            )


def dummy(folder, variants, extension, *export):
    """Random calls, 1% missing, as PLINK 2 writes them."""
    stem = folder / f"calls{variants}"
    if not (path := Path(f"{stem}{extension}")).exists():
        measure("plink2", "--dummy", SAMPLES, variants, 0.01, "acgt", "--seed", 1, *export, "--out", stem)
    return path


def vcf(bench):
    from cyvcf2 import VCF

    folder = bench.place("formats")
    for count in (10_000, 100_000) if shutil.which("plink2") else ():
        path, repeats = dummy(folder, count, ".vcf.gz", "--export", "vcf", "bgz"), 3 if count < 100_000 else 1
        bare = best(
            lambda path=path: sum(len(site.gt_types) for site in VCF(path, gts012=True, strict_gt=True)), repeats
        )
        with using_threads(1):
            ours = best(partial(io.read_genotypes, path), repeats)
        heap = measure(*LOCUSWISE, "convert", path, "--out", folder / "kept", "--overwrite").heap
        yield Row(f"Read a VCF of {count:,} sites, one thread", ours, "a bare loop of cyvcf2", bare, heap)


def others(bench):
    exports = {
        ".bed": ["--make-bed"],
        ".pgen": ["--make-pgen"],
        ".bgen": ["--export", "bgen-1.2", "bits=8"],
        ".traw": ["--export", "A-transpose"],
        ".raw": ["--export", "A"],
    }
    for extension, export in exports.items() if shutil.which("plink2") else ():
        path = dummy(bench.place("formats"), 10_000, extension, *export)
        yield Row(f"Read a `{extension}` file of 10,000 variants", best(partial(io.read_genotypes, path)))


PARTS = {part.__name__: part for part in (kmers, vcf, others)}
