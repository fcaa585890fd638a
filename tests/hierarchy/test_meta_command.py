import json

import numpy as np
import polars as pl
import pytest

import locuswise as lw

STUDIES = """
pcs = 2
correction = "psc"
[[study]]
name = "north"
genotypes = "data/all.bed"
pheno = "data/traits.csv"
keep = "data/north.txt"
[[study]]
genotypes = ["data/all"]
pheno = "data/traits.csv"
keep = "data/south.txt"
chr = [1, 2]
max-missing = 0.2
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    data = tmp_path_factory.mktemp("meta") / "data"
    data.mkdir()
    genotypes = lw.simulate_genome(600, 450, chromosomes=3, min_frequency=0.2, seed=1, prefix=data / "all").genotypes
    y = genotypes.matrix.centred(np.array([50, 440])).sum(axis=0) + np.random.default_rng(0).standard_normal(600)
    samples = genotypes.samples.select("sample")
    samples.with_columns(height=y).write_csv(data / "traits.csv")
    for name, rows in ("north", samples[:300]), ("south", samples[300:]):
        rows.write_csv(data / f"{name}.txt", include_header=False)
    return data.parent


def test_studies_listed_in_a_file_give_groups_a_record_and_a_report(folder, tmp_path):
    (folder / "studies.toml").write_text(STUDIES, encoding="utf-8-sig", newline="\r\n")
    lw.meta(folder / "studies.toml", combine="stouffer", out=tmp_path / "out")
    members = pl.read_csv(tmp_path / "out/group_members.tsv", separator="\t")
    assert members.filter(pl.col("variant").is_in(["snp51", "snp441"]))["group"].to_list() == [1, 2]
    record = json.loads((tmp_path / "out/run.json").read_text(encoding="utf-8"))
    assert [(study["name"], study["samples"]) for study in record["studies"]] == [("north", 300), ("study 2", 300)]
    assert "Stouffer" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("pcs = 2", "pcs = ", "not valid TOML.*line 2"),
        ("pcs = 2", "alpha = 0.1", 'north: there is no key "alpha"'),
        ("pcs = 2", 'pcs = "two"', "pcs can't be two"),
        ('"psc"', '"pca"', "--correction can't be 'pca'"),
        ('genotypes = "data/all.bed"', "", "north has no genotypes"),
        ("data/north.txt", "absent.txt", "north: .*absent.txt does not exist"),
        ("chr = [1, 2]", 'name = "north"', 'two studies named "north"'),
        ("[[study]]\ngenotypes", "[other]\ngenotypes", "at least two studies"),
    ],
)
def test_a_faulty_file_is_refused_and_leaves_nothing(folder, tmp_path, old, new, message):
    (folder / "faulty.toml").write_text(STUDIES.replace(old, new))
    with pytest.raises(lw.InputError, match=message):
        lw.meta(folder / "faulty.toml", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
