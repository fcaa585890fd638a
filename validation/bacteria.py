"""Frequencies and uncorrected effects on the pneumococcus data, beside those of `pyseer --no-distances`.

Usage: python validation/bacteria.py, with pyseer on PATH. pyseer prints three significant digits.
"""

import gzip
import shutil
import subprocess
import tempfile
from pathlib import Path

import polars as pl

import locuswise as lw

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "pneumococcus"
FILES = {"kmers.gz": "--kmers", "presence_absence.Rtab.gz": "--pres", "variants_smaller.vcf.gz": "--vcf"}


def ours(name, traits):
    """The sites with two alleles and no missing call, named as pyseer names them."""
    genotypes = lw.read_genotypes(DATA / name)
    table = lw.scan(genotypes, traits, correction="none", transform="none").table
    if "vcf" in name:
        site = pl.concat_str("chromosome", "base_pair_location", "other_allele", "effect_allele", separator="_")
        table = table.filter(pl.col("base_pair_location").is_unique()).with_columns(variant=site)
    return table.filter(pl.col("n") == len(genotypes.samples)).drop_nulls("beta"), genotypes.samples["sample"]


def theirs(name, traits):
    with tempfile.TemporaryDirectory() as folder:
        traits.write_csv(pheno := Path(folder) / "y.tsv", separator="\t")
        path = DATA / name
        if "Rtab" in name:  # which pyseer reads only unzipped
            path = Path(folder) / "genes.Rtab"
            path.write_bytes(gzip.decompress((DATA / name).read_bytes()))
        command = ["pyseer", "--no-distances", "--continuous", "--phenotypes", pheno, FILES[name], path]
        text = subprocess.run(command, check=True, capture_output=True).stdout
    return pl.read_csv(text, separator="\t").select("variant", their_frequency="af", their_beta="beta")


def main():
    if not shutil.which("pyseer"):
        return print("Skipped: pyseer is not on PATH.")
    traits = pl.read_csv(DATA / "example.pheno", separator="\t").select("samples", "continuous")
    print("| File | Tested here | Also by pyseer | Same frequency | Same effect |\n|---|--:|--:|--:|--:|")
    for name in FILES:
        table, samples = ours(name, traits)
        # pyseer takes a sample that is in no k-mer line to lack every k-mer; here it is unmatched.
        both = table.join(theirs(name, traits.filter(pl.col("samples").is_in(samples.implode()))), on="variant")
        same = [
            sum(abs(a - b) <= 0.5001 * 10.0 ** (int(f"{b:e}".split("e")[1]) - 2) for a, b in both[pair].rows())
            for pair in (["effect_allele_frequency", "their_frequency"], ["beta", "their_beta"])
        ]
        print(f"| {name} | {len(table):,} | {len(both):,} | {same[0]:,} | {same[1]:,} |")
    return None


if __name__ == "__main__":
    main()
