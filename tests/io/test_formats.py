"""Each genotype format, on a small file with known values."""

import gzip
import os
import sys

import numpy as np
import polars as pl
import pytest

from locuswise import InputError
from locuswise.io import kmers, limits, read_genotypes, read_result, read_study, rows, store, write_table
from locuswise.matrix import PackedMatrix
from locuswise.pipeline.convert import convert_genotypes

CALLS = [[0, 1, 2, None, 1], [2, 2, 0, 1, 0], [1, 0, 0, 0, 2]]
FIVE = list("abcde")


def vcf(*records):
    header = [
        "##fileformat=VCFv4.2",
        "##contig=<ID=chr1>",
        '##FILTER=<ID=low,Description="Low quality">',
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Call">',
        '##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">',
        "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t" + "\t".join(FIVE),
    ]
    fields = [record.split() for record in records]
    body = [["chr1", str(at), ".", "A", alt, ".", kept, ".", *rest] for at, (alt, kept, *rest) in enumerate(fields, 1)]
    return "\n".join([*header, *map("\t".join, body)]) + "\n"


def hapmap(*records):
    header = "rs# alleles chrom pos strand assembly# center protLSID assayLSID panelLSID QCcode a b c d e"
    body = [
        f"m{at} {r.split()[0]} 1A {at} + NA NA NA NA NA NA {r.split(None, 1)[1]}" for at, r in enumerate(records, 1)
    ]
    return "\n".join([header, *body]).replace(" ", "\t") + "\n"


@pytest.fixture
def read_vcf(save, needs):
    needs("cyvcf2")
    return lambda *records, **options: read_genotypes(save("g.vcf", vcf(*records)), **options)


@pytest.fixture(params=[False, True], ids=["whole", "in pieces"])
def pieces(request, monkeypatch):
    """Run a test again with blocks so small that every boundary is crossed."""
    if request.param:
        monkeypatch.setattr(store, "BLOCK_ENTRIES", 4)
        monkeypatch.setattr(rows, "_BATCH_CHARACTERS", 4)
        monkeypatch.setattr(kmers, "_CHUNK_BYTES", 16)


@pytest.mark.parametrize("bim", ["chr1\t.\t0\t5\tT\tC\n", "chr1 . 0.0 5 T C\r\n", "  chr1  .\t0 5e+00 T C \n\n"])
def test_bed_counts_the_fifth_column(plink, holds, bim):
    path = plink(FIVE, CALLS, bim=3 * bim)
    for name in (path, path.with_suffix(""), path.with_suffix(".bim")):
        genotypes = read_genotypes(name)
        holds(genotypes, CALLS)
        assert genotypes.variants.rows() == 3 * [(".", "chr1", 5, "T", "C", None)]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "need 9"),
        (lambda data: data + b"\0", "need 9"),
        (lambda data: b"", "is empty"),
        (lambda data: b"chr1\t100\t200\n", "not a PLINK"),
        (lambda data: data[:2] + b"\0" + data[3:], "sample-major"),
    ],
)
def test_a_damaged_bed_is_refused(plink, damage, message):
    path = plink(FIVE, CALLS)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        read_genotypes(path)


def test_vcf_has_a_column_for_each_alt_and_doubtful_calls_are_missing(read_vcf, holds, pieces):
    genotypes = read_vcf(
        "G PASS GT 0/1 1|1 ./1 0/2 ./.",
        "G,T . GT 0/1 1/2 2/2 0/0 .",
        "G low GT 0/1 0/1 0/0 0/0 1/1",
        "G . GT 0 1 0/1 1/1 .",
        ". . GT 0/0 0/0 0/0 0/0 0/1",
    )
    gap = None
    holds(
        genotypes,
        [[1, 2, gap, gap, gap], [1, 1, 0, 0, gap], [0, 1, 2, 0, gap], [gap] * 5, [0, 2, 1, 2, gap], [0] * 4 + [gap]],
    )
    assert genotypes.variants["effect_allele"].to_list() == ["G", "G", "T", "G", "G", "."]
    assert genotypes.variants["note"].to_list() == [None, None, None, "failed FILTER", None, None]
    assert genotypes.notes[0].count == 1
    assert isinstance(genotypes.matrix, PackedMatrix)


@pytest.mark.parametrize(
    ("calls", "ploidy", "expected"),
    [
        ("0 1 1 ./. .", 1, [0, 1, 1, None, None]),
        ("0/0/0/1 0/1/1/1 1/1/1/1 0/0/1/1 0/./1/1", 4, [1, 3, 4, 2, None]),
        ("0/0/0/0 0/0/1/1 1/1/1/1 0/0/1/1 .", 4, [0, 2, 4, 2, None]),
        ("0/0/0/0/0/1 0/1/1/1/1/1 0/0/0/0/1/1 . .", 6, [1, 5, 2, None, None]),
    ],
)
def test_vcf_keeps_the_true_ploidy(read_vcf, holds, calls, ploidy, expected):
    genotypes = read_vcf(f"G . GT {calls}")
    holds(genotypes, [expected])
    assert genotypes.ploidy == ploidy


def test_vcf_dosages_are_used_without_gt_or_on_request_and_never_rounded(read_vcf, holds, pieces):
    records = (
        "G . GT 0/0 0/1 1/1 0/0 0/0",
        "G . GT:DS 0/1:0.9 1/1:. ./.:1.5 1:0.8 .:1.2",
        "G,T . DS 0.25,1 2,0 . 0,0 0,.5",
    )
    first, last = [0, 1, 2, 0, 0], [[0.25, 2, None, 0, 0], [1, 0, None, 0, 0.5]]
    holds(read_vcf(*records), [first, [1, 2, None, 2, None], *last])
    holds(read_vcf(*records, dosage=True), [first, [0.9, 2, 1.5, 1.6, 1.2], *last])
    with pytest.raises(InputError, match="chr1:1: a DS lies outside"):
        read_vcf("G . DS 0 1 2 3 4")


def test_a_truncated_vcf_is_refused(save, call, needs, tmp_path):
    needs("cyvcf2")
    text = vcf(*["G . GT 0/1 1/1 0/0 0/1 0/0"] * 3000)
    call("bcftools", "view", "-Oz", "-o", tmp_path / "whole.vcf.gz", save("g.vcf", text))
    cuts = {
        "a.vcf": text.encode()[:-10],
        "b.vcf.bgz": (tmp_path / "whole.vcf.gz").read_bytes()[:-28],
        "c.vcf.bgz": gzip.compress(text.encode())[:-400],
        "d.vcf": b"",
        "e.bcf": b"not a BCF file",
    }
    for name, data in cuts.items():
        with pytest.raises(InputError, match="truncated"):
            read_genotypes(save(name, data))


def test_pgen_has_a_column_for_each_alt_and_keeps_dosages(save, call, needs, holds, tmp_path):
    needs("pgenlib")
    save("m.vcf", vcf("G,T . GT 0/1 1/2 2/2 0/0 ./.", "C . GT 0/1 1/1 0/0 0/0 0/1"))
    save("d.vcf", vcf("G . GT:DS 0/0:0.25 0/1:1 1/1:1.75 ./.:. 0/1:0.5"))
    call("plink2", "--vcf", tmp_path / "m.vcf", "--make-pgen", "vzs", "--output-chr", "chrM", "--out", tmp_path / "m")
    call("plink2", "--vcf", tmp_path / "d.vcf", "dosage=DS", "--double-id", "--make-pgen", "--out", tmp_path / "d")
    genotypes = read_genotypes(tmp_path / "m")
    holds(genotypes, [[1, 1, 0, 0, None], [0, 1, 2, 0, None], [1, 2, 0, 0, 1]])
    assert genotypes.variants.select("chromosome", "effect_allele").rows() == [("chr1", allele) for allele in "GTC"]
    holds(read_genotypes(tmp_path / "d.pgen"), [[0.25, 1, 1.75, None, 0.5]])
    save("d.pgen", (tmp_path / "d.pgen").read_bytes()[:-4])
    with pytest.raises(InputError, match="truncated"):
        read_genotypes(tmp_path / "d.pgen")


def test_a_missing_extra_gives_the_install_command(save, monkeypatch):
    monkeypatch.setitem(sys.modules, "cyvcf2", None)
    with pytest.raises(InputError, match=r"pip install 'locuswise\[vcf\]'"):
        read_genotypes(save("g.vcf", vcf()))


@pytest.mark.parametrize("name", ["k.txt", "k.gz"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_kmers_are_presence(save, holds, pieces, name, end):
    lines = ["\ufeffACG | s10:1 s2:3", "", "CCG | s2:0 x:y:2  s1:1 s1:1", "TTT |", "GGG | s9:1 s10:12"]
    genotypes = read_genotypes(save(name, end.join(lines)))
    assert genotypes.samples["sample"].to_list() == ["s1", "s2", "s9", "s10", "x:y"]
    assert genotypes.variants["variant"].to_list() == ["ACG", "CCG", "TTT", "GGG"]
    holds(genotypes, [[0, 1, 0, 1, 0], [1, 0, 0, 0, 1], [0] * 5, [0, 0, 1, 1, 0]])
    assert genotypes.ploidy == 1
    assert isinstance(genotypes.matrix, PackedMatrix)


def test_kmers_of_more_samples_than_the_first_tables_hold(save, holds):
    present = np.random.default_rng(0).random((3, 9000)) < [[0.3], [0.5], [1]]
    text = "".join("A | " + " ".join(f"s{at}:1" for at in np.flatnonzero(row)) + "\n" for row in present)
    holds(read_genotypes(save("k.txt", text)), present)


def test_unitigs_of_any_length_keep_their_names(save, pieces):
    names = ["ACGT" * length + "T" * (at % 2) for at, length in enumerate([9, 1, 40, 9, 1, 300, 9])]
    genotypes = read_genotypes(save("k.txt", "".join(f"{name} | a:1\n" for name in names)))
    assert genotypes.variants["variant"].to_list() == names


def test_a_truncated_kmer_file_is_refused(save):
    with pytest.raises(InputError, match=r'line 2: "CC \| a:1 b"'):
        read_genotypes(save("k.txt", "AC | a:1\nCC | a:1 b"))
    with pytest.raises(InputError, match="truncated"):
        read_genotypes(save("k.bgz", gzip.compress(b"AC | a:1\n" * 9999)[:-9]))


def test_rtab_has_genes_in_rows_and_may_end_its_header_in_a_tab(save, holds):
    genotypes = read_genotypes(save("g.Rtab.gz", "Gene\ta\tb\tc\t\nx y\t1\t0\t1\nz\t0\t.\t1\n"))
    holds(genotypes, [[1, 0, 1], [0, None, 1]])
    assert (genotypes.ploidy, genotypes.variants["variant"].to_list()) == (1, ["x y", "z"])


@pytest.mark.parametrize("calls", ["AA AG GG NN GA", "A R G N R", "AA R gg -- A/G", "A AG G NA R"])
def test_hapmap_counts_the_second_allele(save, holds, pieces, calls):
    genotypes = read_genotypes(save("g.hmp.txt", hapmap(f"A/G {calls}", f"G/A {calls}")))
    holds(genotypes, [[0, 1, 2, None, 1], [2, 1, 0, None, 1]])
    assert genotypes.variants.rows() == [("m1", "1A", 1, "G", "A", None), ("m2", "1A", 2, "A", "G", None)]


def test_hapmap_with_other_numbers_of_alleles(save, holds):
    genotypes = read_genotypes(save("g.txt", hapmap("A/C/T AC CT TT AA GG", "A AA AA NN AA AA", "+/- ++ +- -- NN 0")))
    holds(genotypes, [[1, 1, 0, 0, None], [0, 1, 2, 0, None], [0, 0, None, 0, 0], [0, 1, 2, None, 1]])
    assert genotypes.notes[0].count == 1
    with pytest.raises(InputError, match='line 2, column "c": "2"'):
        read_genotypes(save("g.txt", hapmap("A/G A A 2 G G")))


@pytest.mark.parametrize("kind", ["csv", "tsv.gz", "parquet", "xlsx"])
@pytest.mark.parametrize("in_rows", [True, False])
@pytest.mark.parametrize(("last", "ploidy"), [([1, 1, 0, None, 2], 2), ([0.123456789012, -7.5, 1e6, 2, 0], None)])
def test_the_trait_file_decides_how_a_table_lies(save, tmp_path, needs, holds, pieces, kind, in_rows, last, ploidy):
    values, names = [*CALLS, last], ["v1", "v2", "v3", "v4"]
    columns = (
        dict(zip(names, values, strict=True)) if in_rows else dict(zip(FIVE, zip(*values, strict=True), strict=True))
    )
    frame = pl.DataFrame({"name": FIVE if in_rows else names, **columns}, strict=False)
    path = tmp_path / f"g.{kind}"
    if kind == "xlsx":
        needs("xlsxwriter")
    writers = {"parquet": frame.write_parquet, "xlsx": frame.write_excel, "csv": frame.write_csv}
    writers.get(kind, lambda path: save(path.name, frame.write_csv(separator="\t", null_value="NA")))(path)
    study = read_study(path, pheno=save("y.csv", "id,y\na,1\nb,2\nc,3\nd,4\ne,5\n"))
    holds(study.genotypes, values)
    assert study.genotypes.variants["variant"].to_list() == names
    assert (study.genotypes.ploidy, study.min_frequency) == (ploidy, 0)


def test_numeric_labels_on_both_sides_need_a_named_corner(save):
    pheno = save("y.csv", "id,y\n1,1.5\n2,2.5\n3,3.5\n4,4.5\n")
    body = ",1,2,3,4\n" + "".join(f"{at},0,1,2,2\n" for at in range(1, 5))
    with pytest.raises(InputError, match='"sample" or "variant"'):
        read_study(save("g.csv", body), pheno=pheno)
    assert read_study(save("g.csv", "variant" + body), pheno=pheno).genotypes.matrix.values([0]).tolist() == [
        [0, 1, 2, 2]
    ]


@pytest.mark.parametrize("order", ["sample x y remark", "sample remark x y", "x y sample"])
def test_columns_of_text_in_a_table_are_labels(save, holds, order):
    frame = pl.DataFrame({"sample": FIVE, "x": CALLS[0], "y": CALLS[1], "remark": ["late", None, "plot 2", None, None]})
    genotypes = read_genotypes(save("g.csv", frame[order.split()].write_csv()))
    holds(genotypes, CALLS[:2])
    assert genotypes.samples["sample"].to_list() == FIVE


def test_table_cells_as_locales_and_tools_write_them(save, holds):
    holds(read_genotypes(save("g.csv", "id;x;y\na;0,5;1\nb;;-1,25\n")), [[0.5, None], [1, -1.25]])
    coded = read_genotypes(save("g.csv", "id,x,y\na,0,-9\nb,2,1\n"))
    holds(coded, [[0, 2], [None, 1]])
    assert (coded.ploidy, coded.notes[0].count) == (2, 1)
    for text, message in [("b,AG,1", 'line 3, column "x": "AG"'), ("Total,0,1", "totals"), ("a,1,1", "more than once")]:
        with pytest.raises(InputError, match=message):
            read_genotypes(save("g.csv", f"id,x,y\na,0,1\n{text}\n"))


@pytest.mark.parametrize(
    "text",
    [
        "variant,chromosome,position\ny,X,1e+05\nx,1A,7\n",
        "Chr\tPos\tSNP\nX\t100000\ty\n1A\t7\tx\n2\t1\tw\n",
        "y X 100000\nx 1A 7\n",
        "X y 0 100000\n1A x 0.5 7\n",
        'name,LG,place\ny,X,"100,000"\nx,1A,7\nw,2,"1,200,000"\n',
    ],
)
def test_a_map_places_variants_by_name(save, text):
    genotypes = read_genotypes(save("g.csv", "id,x,y,z\na,0,1,1\nb,2,1,0\n"), map=save("map.txt", text))
    assert genotypes.variants[:, :3].rows() == [("x", "1A", 7), ("y", "X", 100000), ("z", None, None)]
    assert genotypes.notes[0].count == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [("q,1,1", "none of the variants"), ("x,1,1\nx,2,1", "two places"), ("x,1,1.5", "not a position")],
)
def test_a_wrong_map_stops(save, text, message):
    with pytest.raises(InputError, match=message):
        read_genotypes(save("g.csv", "id,x\na,0\nb,2\n"), map=save("map.csv", f"variant,chr,pos\n{text}\n"))


def test_extract_and_chr_mark_the_variants_that_they_leave_out(plink, save):
    path = plink(FIVE, CALLS, bim="chr1 u 0 1 A G\nchr2 v 0 1 A G\nX w 0 1 A G\n")

    def chosen(**options):
        return "".join(read_genotypes(path, **options).variants.filter(pl.col("note").is_null())["variant"])

    assert [chosen(chr="2"), chosen(chr=["chr1", "X"]), chosen(chr="1-22"), chosen(chr="2,x")] == [
        "v",
        "uw",
        "uv",
        "vw",
    ]
    assert chosen(extract=save("list.txt", "w\nu\nabsent\n")) == "uw"
    with pytest.raises(InputError, match="chr1, chr2, X"):
        chosen(chr="3")


def test_several_files_are_one_data_set_whatever_the_order_of_their_samples(plink, read_vcf, holds, tmp_path):
    first = plink(FIVE, CALLS[:2], "one")
    second = plink(list("xedcba"), [[0, *CALLS[2][::-1]]], "two")
    read_vcf("G . GT 0 1 0 1 1")
    genotypes = read_genotypes(first, second, tmp_path / "g.vcf")
    holds(genotypes, [*CALLS, [0, 2, 0, 2, 2]])
    assert [note.count for note in genotypes.notes] == [1]
    with pytest.raises(InputError, match="only 0 samples"):
        read_genotypes(first, plink(list("vwxyz"), CALLS, "three"))
    with pytest.raises(InputError, match="given twice"):
        read_genotypes(first, first.with_suffix(""))


SOURCES = {
    "calls.vcf": (vcf("G . GT 0/1 1/1 ./. 0/0 0/0", "G low GT 0/1 1/1 0/0 0/0 0/0"), ".bed"),
    "dosages.vcf": (vcf("G . DS 0.25 1 . 2 0"), ".npy"),
    "tetraploid.vcf": (vcf("G . GT 0/0/0/1 0/0/1/1 . 1/1/1/1 0/0/0/0"), ".npy"),
    "kmers.txt": ("ACG | a:1 b:1\nCCG | c:1\n", ".bed"),
    "markers.csv": ("id,x 1,y\nline 1,0,1\nline 2,1,\n", ".bed"),
    "levels.csv": ("id,x,y\na,0.123456789,-1\nb,,3\n", ".npy"),
}


@pytest.mark.parametrize("name", SOURCES)
def test_converted_files_read_back_as_the_original(save, needs, tmp_path, holds, name):
    needs("cyvcf2")
    text, extension = SOURCES[name]
    original = read_genotypes(save(name, text))
    files = convert_genotypes(original, tmp_path / "out" / "kept.v1")
    assert files[-1].suffix == extension
    assert sorted((tmp_path / "out").iterdir()) == sorted(files)
    again = read_genotypes(tmp_path / "out" / "kept.v1")
    holds(again, original.matrix.values(slice(None)))
    assert again.variants.equals(original.variants)
    assert again.samples.equals(original.samples)
    assert (again.ploidy, again.default_min_frequency) == (original.ploidy, original.default_min_frequency)


def test_plink_reads_what_convert_writes(read_vcf, call, tmp_path):
    convert_genotypes(read_vcf("G . GT 0/1 1/1 ./. 0/0 0/0"), tmp_path / "kept")
    call("plink2", "--bfile", tmp_path / "kept", "--export", "vcf", "--out", tmp_path / "back")
    record = (tmp_path / "back.vcf").read_text().splitlines()[-1].split()
    assert record[3:5] + record[9:] == ["A", "G", "0/1", "1/1", "./.", "0/0", "0/0"]


def test_convert_replaces_only_its_own_files_and_only_on_request(plink, tmp_path):
    genotypes = read_genotypes(plink(FIVE, CALLS))
    with pytest.raises(InputError, match="not a file that locuswise convert wrote"):
        convert_genotypes(genotypes, tmp_path / "g", overwrite=True)
    convert_genotypes(genotypes, tmp_path / "kept")
    with pytest.raises(InputError, match="--overwrite"):
        convert_genotypes(genotypes, tmp_path / "kept")
    fam = convert_genotypes(genotypes, tmp_path / "kept", overwrite=True)[-1].with_suffix(".fam")
    fam.write_text(fam.read_text().replace("a", "renamed"))
    assert read_genotypes(tmp_path / "kept").samples["sample"][0] == "renamed"


@pytest.mark.skipif(os.name == "nt", reason="Windows names a temporary file until it is closed")
def test_temporary_storage_has_no_name(save, tmp_path, monkeypatch, holds):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "scratch"))
    genotypes = read_genotypes(save("k.txt", "ACG | a:1\nCCG | b:1\n"))
    assert not list((tmp_path / "scratch").iterdir())
    holds(genotypes, [[1, 0], [0, 1]])


@pytest.mark.parametrize("quantity", ["samples", "variants", "columns", "characters in a line"])
def test_input_past_a_limit_is_refused(plink, save, monkeypatch, quantity):
    monkeypatch.setitem(limits.LIMITS, quantity, 2)
    with pytest.raises(InputError, match=f"more than 2 {quantity}"):
        read_study(plink(FIVE, CALLS), pheno=save("y.csv", "id,y,z\na,1,1\nb,2,3\n"))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_path_need_not_be_utf8_nor_free_of_patterns(plink, tmp_path, holds):
    folder = tmp_path / os.fsdecode(b"caf\xe9 [1]*")
    convert_genotypes(read_genotypes(plink(FIVE, CALLS)), folder / "kept")
    holds(read_genotypes(folder / "kept"), CALLS)
    write_table(frame := pl.DataFrame({"size": [1]}), folder / "t.tsv")
    assert read_result(folder / "t.tsv").equals(frame)
