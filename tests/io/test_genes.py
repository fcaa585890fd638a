import gzip

import pytest

from locuswise.errors import InputError
from locuswise.io.genes import read_genes

FILES = {
    "genes.bed": "track name=genes\nchr1\t99\t200\tAlpha\nchr1\t149\t400\tBeta 2\nchrX\t0\t10\tGamma\n",
    "ensembl.gff3": (
        "##gff-version 3\n1\te\tchromosome\t1\t900\t.\t.\t.\tID=chromosome:1\n"
        "1\te\tgene\t100\t200\t.\t+\t.\tID=gene:G1;Name=Alpha\n1\te\tmRNA\t100\t200\t.\t+\t.\tName=Alpha-201;Parent=gene:G1\n"
        "1\te\tncRNA_gene\t150\t400\t.\t-\t.\tID=gene:G2;Name=Beta%202\nX\te\tgene\t1\t10\t.\t+\t.\tID=gene:Gamma\n"
        "##FASTA\n>1\nACGT\n"
    ),
    "ncbi.gff": (
        "NC_1.1\tr\tregion\t1\t900\t.\t+\t.\tID=NC_1.1;chromosome=1;genome=chromosome\n"
        "NC_1.1\tr\tgene\t100\t200\t.\t+\t.\tName=Alpha\nNC_1.1\tr\tgene\t150\t400\t.\t+\t.\tName=Beta 2\n"
        "NC_9.1\tr\tregion\t1\t900\t.\t+\t.\tchromosome=X;genome=chromosome\nNC_9.1\tr\tgene\t1\t10\t.\t+\t.\tName=Gamma\n"
    ),
    "exons.gtf": (
        'chr01\tu\texon\t100\t120\t.\t+\t.\tgene_id "G1"; gene_name "Alpha";\n'
        'chr01\tu\texon\t190\t200\t.\t+\t.\tgene_id "G1"; gene_name "Alpha"; level 2;\n'
        'chr01\tu\texon\t150\t400\t.\t+\t.\tgene_id "Beta 2";\nchrX\tu\texon\t1\t10\t.\t+\t.\tgene_id "Gamma";\n'
    ),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("saved", ["plain", "gzip", "windows"])
def test_every_format_names_the_same_genes(tmp_path, name, saved):
    text = FILES[name]
    content = {"plain": text.encode(), "gzip": gzip.compress(text.encode())}
    path = tmp_path / (name + ".gz" * (saved == "gzip"))
    path.write_bytes(content.get(saved, text.replace("\n", "\r\n").encode("utf-8-sig")))
    genes = read_genes(path)
    at = {position: genes.describe("1", position, position, position) for position in (99, 100, 160, 400, 401)}
    assert at == {99: "intergenic", 100: "Alpha", 160: "Alpha,Beta 2", 400: "Beta 2", 401: "intergenic"}
    assert genes.describe("23", 1, 5, 1) == "Gamma"
    assert genes.describe("7", 1, 5, 1) is None


def test_a_long_stretch_names_the_genes_nearest_its_lead(tmp_path):
    (path := tmp_path / "genes.bed").write_text("".join(f"1 {10 * i} {10 * i + 5} g{i}\n" for i in range(80)))
    assert read_genes(path).describe("chr1", 1, 900, 900) == ",".join(f"g{i}" for i in range(30, 80)) + " and 30 more"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.bed", "", "has no genes"),
        ("a.bed", "1\t5\t9\n", "line 1: a BED file of genes needs"),
        ("a.bed", "1\t5\t9\ta\n1\t5e3\t9\tb\n", "line 2: .* not a range"),
        ("a.gtf", "1\te\tgene\t1\n", "line 1: GFF3 and GTF have 9 fields"),
    ],
)
def test_a_broken_file_is_refused_with_its_line(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_genes(tmp_path / name)


def test_an_annotation_of_other_chromosomes_is_refused(tmp_path):
    (path := tmp_path / "genes.bed").write_text(FILES["genes.bed"])
    with pytest.raises(InputError, match="none of the variants' chromosomes"):
        read_genes(path).check_covers(["2L", "2R"])
