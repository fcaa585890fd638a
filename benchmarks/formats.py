"""Speed and memory of the readers and the writer.

Usage: python benchmarks/formats.py [kmers] [pyseer] [vcf] [formats] [tables] [--folder DIR]
The inputs are made in DIR and kept there. Needs plink2 and Linux; pyseer is skipped when absent.
"""

import argparse
import gzip
import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from timing import LOCUSWISE, best, measure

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


def kmers(folder, counts=(100_000, 1_000_000), corrections=("none", "auto")):
    print("| k-mers | Correction | Wall | CPU | Peak heap |\n|--:|---|--:|--:|--:|")
    for count in counts:
        path, pheno = kmer_files(folder, count)
        for correction in corrections:
            options = "--pheno", pheno, "--correction", correction, "--out", folder / "scan", "--overwrite"
            wall, cpu, heap, _ = measure(*LOCUSWISE, "scan", path, *options)
            print(f"| {count:,} | {correction} | {wall:.1f} s | {cpu:.1f} s | {heap:.0f} MB |", flush=True)


def pyseer(folder, count=100_000):
    if not shutil.which("pyseer"):
        return print("Skipped: pyseer is not on PATH.")
    path, pheno = kmer_files(folder, count)
    wall, cpu, heap, _ = measure("pyseer", "--no-distances", "--phenotypes", pheno, "--kmers", path)
    return print(f"pyseer, {count:,} k-mers: {wall:.0f} s wall, {cpu:.0f} s CPU, {heap:.0f} MB")


def dummy(folder, variants, extension, *export, samples=SAMPLES):
    """Random calls, 1% missing, as PLINK 2 writes them."""
    stem = folder / f"calls{variants}"
    if not (path := Path(f"{stem}{extension}")).exists():
        measure("plink2", "--dummy", samples, variants, 0.01, "acgt", "--seed", 1, *export, "--out", stem)
    return path


def vcf(folder, counts=(10_000, 100_000)):
    from cyvcf2 import VCF

    print("| Sites | Bare loop | locuswise | Ratio | Peak heap of `convert` |\n|--:|--:|--:|--:|--:|")
    for count in counts:
        path, repeats = dummy(folder, count, ".vcf.gz", "--export", "vcf", "bgz"), 3 if count < 100_000 else 1
        bare = best(
            lambda path=path: sum(len(site.gt_types) for site in VCF(path, gts012=True, strict_gt=True)), repeats
        )
        with using_threads(1):
            ours = best(lambda path=path: io.read_genotypes(path), repeats)
        heap = measure(*LOCUSWISE, "convert", path, "--out", folder / "kept", "--overwrite").heap
        print(f"| {count:,} | {bare:.2f} s | {ours:.2f} s | {ours / bare:.2f} | {heap:.0f} MB |", flush=True)


def formats(folder, count=10_000):
    exports = {
        ".bed": ["--make-bed"],
        ".pgen": ["--make-pgen"],
        ".bgen": ["--export", "bgen-1.2", "bits=8"],
        ".vcf.gz": ["--export", "vcf", "bgz"],
        ".traw": ["--export", "A-transpose"],
        ".raw": ["--export", "A"],
    }
    print(f"| Format | Reading {SAMPLES:,} × {count:,} |\n|---|--:|")
    for extension, export in exports.items():
        path = dummy(folder, count, extension, *export)
        print(f"| `{extension}` | {best(lambda path=path: io.read_genotypes(path)):.3f} s |")


def tables(folder, samples=4700, variants=380_000):
    bed, random = dummy(folder, variants, ".bed", "--make-bed", samples=samples), np.random.default_rng(0)
    genotypes = io.read_genotypes(bed)
    for count in (1, 10, 79):
        values = pl.DataFrame(random.normal(size=(samples, count)), [f"of{count}_{at}" for at in range(count)])
        io.write_table(genotypes.samples.select(IID="sample").hstack(values), folder / f"{count}.tsv")
    statistics = {name: random.random(variants) for name in ("beta", "standard_error", "frequency", "p", "log_p")}
    scan, writer = genotypes.variants.with_columns(**statistics, n=samples), io.TableWriter()
    numbers = iter(range(100))
    tasks = {
        "Read the study: one trait, 10 covariates": lambda: io.read_study(
            bed, pheno=folder / "1.tsv", covar=folder / "10.tsv"
        ),
        "Read the study: 79 traits": lambda: io.read_study(bed, pheno=folder / "79.tsv", covar=folder / "10.tsv"),
        "Write the first scan table": lambda: io.write_table(scan, folder / f"scan{next(numbers)}.tsv"),
        "Write each further one": lambda: writer.write(scan, folder / f"scan{next(numbers)}.tsv"),
    }
    print(f"| {samples:,} × {variants:,} | Time |\n|---|--:|")
    for name, task in tasks.items():
        print(f"| {name} | {1000 * best(task, 5):.0f} ms |")
    for path in folder.glob("scan*.tsv"):
        path.unlink()


def main():
    parts = {part.__name__: part for part in (kmers, pyseer, vcf, formats, tables)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir()) / "locuswise-formats")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.parts:
        parts[name](arguments.folder)
        print()


if __name__ == "__main__":
    main()
