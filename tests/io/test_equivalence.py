"""One study gives one answer, whichever program wrote it in whichever format."""

import subprocess

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import locuswise as lw
from locuswise.cli import execute
from locuswise.io import read_result, read_study
from locuswise.simulation import simulate_genome, simulate_trait

HAPMAP = "rs#\talleles\tchrom\tpos\tstrand\tassembly#\tcenter\tprotLSID\tassayLSID\tpanelLSID\tQCcode"


def output(*command):
    return subprocess.run([*map(str, command)], check=True, capture_output=True, text=True).stdout


def write_vcf(path, ids, places, calls):
    lines = ["##fileformat=VCFv4.2", *(f"##contig=<ID={name}>" for name in dict(places))]
    lines += ['##FORMAT=<ID=GT,Number=1,Type=String,Description="Call">']
    lines += ["\t".join(["#CHROM", *["POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"], *ids])]
    for at, ((chromosome, position), row) in enumerate(zip(places, calls, strict=True)):
        lines += ["\t".join([chromosome, str(position), f"v{at}", "A", "G", ".", "PASS", ".", "GT", *row])]
    path.write_text("\n".join(lines) + "\n")


def run(out, *arguments):
    assert execute(["run", *map(str, arguments), "--out", str(out), "--quiet"]) == 0
    return out


def aligned(table, alleles):
    """The scan as it would be with `alleles` counted."""
    flip = pl.col("effect_allele") != alleles
    return table.select(
        "chromosome",
        "base_pair_location",
        "standard_error",
        "neg_log_10_p_value",
        "n",
        beta=pl.when(flip).then(-pl.col("beta")).otherwise("beta"),
        frequency=pl.when(flip).then(1 - pl.col("effect_allele_frequency")).otherwise("effect_allele_frequency"),
    )


def analyse(paths, pheno, **options):
    study = read_study(paths, pheno=pheno, **options)
    y = study.traits[0].values
    settings = {"n_pcs": 2, "maf": 0.01}
    return lw.scan(study.genotypes, y, **settings).table, lw.hierarchical_test(study.genotypes, y, **settings).groups


@pytest.fixture(scope="module")
def formats(tmp_path_factory, call, needs):
    """A folder with one study in every format, and its scan and groups from PLINK 1 files."""
    needs("cyvcf2", "pgenlib")
    folder = tmp_path_factory.mktemp("formats")
    genotypes = simulate_genome(300, 400, chromosomes=2, populations=1, missing=0.01, seed=1).genotypes
    ids, stem, source = [f"id{at}" for at in range(300)], folder / "g", folder / "g.vcf"
    calls = np.array(["0/0", "0/1", "1/1", "./."])[
        np.nan_to_num(genotypes.matrix.values(slice(None)), nan=3).astype(int)
    ]
    write_vcf(source, ids, genotypes.variants["chromosome", "base_pair_location"].rows(), calls)
    y = simulate_trait(genotypes, n_causal=3, heritability=0.6, seed=1).values
    pl.DataFrame({"IID": ids, "y": y}).reverse().write_csv(folder / "y.csv")

    def plink(out, *options):
        call("plink2", "--vcf", source, "--double-id", "--threads", 1, *options, "--out", folder / out)

    plink("g", "--make-bed")
    plink("g", "--make-pgen")
    plink("g", "--export", "bgen-1.2", "bits=8")
    plink("first", "--export", "bgen-1.3", "ref-first")
    (folder / "first.sample").unlink()
    plink("g", "--export", "A-transpose")
    plink("g", "--export", "A")
    plink("dosages", "--export", "vcf", "vcf-dosage=DS-only")
    plink("one", "--chr", 1, "--make-bed")
    (folder / "order.txt").write_text("\n".join(reversed(ids)))
    call("bcftools", "view", "-t", 2, "-S", folder / "order.txt", "-Ob", "-o", folder / "two.bcf", source)
    call("bcftools", "view", "-Oz", "-o", f"{stem}.vcf.gz", source)
    call("bcftools", "view", "-Ob", "-o", f"{stem}.bcf", source)
    body = output("bcftools", "query", "-f", "%ID\t%REF|%ALT\t%CHROM\t%POS\t+" + 6 * "\tNA" + "[\t%TGT]\n", source)
    body = body.replace("./.", "NN").replace("/", "").replace("|", "/")
    (folder / "g.hmp.txt").write_text("\t".join([HAPMAP, *ids]) + "\n" + body)
    (folder / "map.txt").write_text(output("bcftools", "query", "-f", "%ID\\_A %CHROM %POS\n", source))
    return folder, *analyse(folder / "g.bed", folder / "y.csv")


# The allele that each must say it counted: G is ALT. A table of numbers names none, and PLINK's holds REF.
@pytest.mark.parametrize(
    ("names", "counted"),
    [
        *((name, "G") for name in ("g.pgen", "g.vcf", "g.vcf.gz", "g.bcf", "dosages.vcf", "first.bgen", "g.hmp.txt")),
        ("one.bed two.bcf", "G"),
        ("g.bgen", "A"),
        ("g.traw", "A"),
        ("g.raw", None),
    ],
)
def test_every_format_gives_the_same_scan_and_groups(formats, names, counted):
    folder, expected, expected_groups = formats
    places = None if counted else folder / "map.txt"
    table, groups = analyse([folder / name for name in names.split()], folder / "y.csv", map=places)
    assert set(table["effect_allele"]) == {counted}
    assert set(expected["effect_allele"]) == {"G"}
    table = table.with_columns(pl.col("effect_allele").fill_null("A"))
    assert_frame_equal(aligned(table, pl.lit("G")), aligned(expected, pl.lit("G")), rel_tol=1e-3, abs_tol=1e-3)
    assert len(groups) >= 2
    assert_frame_equal(
        groups["chromosome", "start", "end", "size"], expected_groups["chromosome", "start", "end", "size"]
    )
    assert_allclose(np.log(groups["p_value"]), np.log(expected_groups["p_value"]), atol=0.02)


def test_haploid_formats_give_the_same_scan_and_groups(tmp_path, needs):
    needs("cyvcf2", "bcftools")
    random = np.random.default_rng(2)
    present, ids = random.random((60, 120)) < 0.4, [f"id{at}" for at in range(120)]
    write_vcf(
        source := tmp_path / "g.vcf", ids, [("genome", at + 1) for at in range(60)], present.astype(int).astype(str)
    )
    pl.DataFrame({"id": ids, "y": 2 * present[7] + random.normal(size=120)}).write_csv(tmp_path / "y.csv")
    (tmp_path / "g.Rtab").write_text(
        "\t".join(["Gene", *ids]) + "\n" + output("bcftools", "query", "-f", "%ID[\t%GT]\n", source)
    )
    (tmp_path / "kmers.txt").write_text(
        output("bcftools", "query", "-i", 'GT="alt"', "-f", "%ID |[ %SAMPLE:1]\n", source)
    )
    expected, expected_groups = analyse(source, tmp_path / "y.csv")
    assert expected_groups["lead_variant"].to_list() == ["v7"]
    for name in ("g.Rtab", "kmers.txt"):
        table, groups = analyse(tmp_path / name, tmp_path / "y.csv")
        assert_frame_equal(table[:, 4:], expected[:, 4:], rel_tol=1e-4)
        assert_frame_equal(
            groups["lead_variant", "size", "p_value"], expected_groups["lead_variant", "size", "p_value"]
        )


@pytest.mark.parametrize(
    "names",
    [
        ("example.bed", "example.pgen", "example.bgen"),
        ("example_3chr.bed", "example_3chr.bgen", "example_3chr_zstd.bgen"),
    ],
)
def test_the_forms_of_regenies_examples_agree(shared, needs, names):
    needs("pgenlib")
    folder, tables = shared / "data" / "regenie", []
    for name in names:
        sample = folder / "example_3chr.sample" if "zstd" in name else None
        study = read_study(
            folder / name, pheno=folder / "phenotype.txt", covar=folder / "covariates.txt", sample=sample
        )
        tables.append(
            lw.scan(study.genotypes, study.traits[0].values, covariates=study.covariates[:, 1:], n_pcs=2).table
        )
    assert tables[0]["beta"].count() > 400
    for table in tables[1:]:
        assert_frame_equal(*(aligned(each, tables[0]["effect_allele"]) for each in (table, tables[0])), abs_tol=1e-3)


BACTERIA = {"kmers.gz": "--kmers", "presence_absence.Rtab.gz": "--pres", "variants_smaller.vcf.gz": "--vcf"}


@pytest.mark.parametrize("name", BACTERIA)
def test_run_works_on_bacteria_and_equals_least_squares(shared, needs, tmp_path, name):
    needs("cyvcf2")
    folder = shared / "data" / "pneumococcus"
    textbook = "--correction", "none", "--transform", "none", "--trait", "continuous"
    out = run(tmp_path / "out", folder / name, "--pheno", folder / "example.pheno", *textbook)
    table = read_result(out / "scan.continuous.tsv").with_row_index().drop_nulls("beta")
    study = read_study(folder / name, pheno=folder / "example.pheno")
    table = table.filter(pl.col("n") == len(study.covariates))
    present = study.genotypes.matrix.values(table["index"].to_numpy())
    assert len(table) > 10
    assert_allclose(table["effect_allele_frequency"], present.mean(axis=1), rtol=1e-7)
    assert_allclose(table["beta"], [np.polyfit(x, study.traits[0].values, 1)[0] for x in present], rtol=1e-5, atol=1e-4)
