"""Gene annotations from GFF3, GTF or BED, and the genes in a stretch of a chromosome."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from locuswise.errors import InputError
from locuswise.io.text import PathLike, lines, preview, shorten, suffix

INTERGENIC = "intergenic"
_MOST_NAMED = 50  # a whole chromosome's genes would overflow a spreadsheet's cell
_KIND = "a GFF3, GTF or BED file"
_NAME_KEYS = ("gene_name", "Name", "gene", "locus_tag", "gene_id", "ID")
_ATTRIBUTE = re.compile(r'([^\s=;"]+)(?:=([^;]*)|\s+"([^"]*)"|\s+([^\s;"]+))')
_PLINK_CODES = {"23": "X", "24": "Y", "25": "X", "XY": "X", "PAR1": "X", "PAR2": "X", "26": "M"}

_Gene = tuple[str, int, int, str, str]  # chromosome, start, end, name, identifier


@dataclass(frozen=True)
class Genes:
    """`table` has `chromosome`, `start`, `end` (from 1, both included) and `name`."""

    table: pl.DataFrame
    source: Path

    def check_covers(self, chromosomes: Iterable[str]) -> None:
        """Refuse an annotation that has none of a study's chromosomes."""
        labels = list(chromosomes)
        if not labels:
            raise InputError("--genes needs variants with a chromosome and a position. Give --map, or drop --genes.")
        if all(self._on(label) is None for label in labels):
            raise InputError(
                f"{self.source} has none of the variants' chromosomes.\n"
                f"  genes:     {preview(self.table['chromosome'].unique(maintain_order=True))}\n"
                f"  variants:  {preview(labels)}\n"
                "Use the annotation of the same assembly, or rename its chromosomes."
            )

    def describe(self, chromosome: str, start: int, end: int, centre: int) -> str | None:
        """The genes that overlap a stretch, in order; of very many, those nearest to `centre`.

        None if the annotation lacks the chromosome, since nothing then says that the stretch is intergenic.
        """
        genes = self._on(chromosome)
        if genes is None:
            return None
        distance = pl.max_horizontal(pl.col("start") - centre, centre - pl.col("end"))
        inside = genes.filter(pl.col("start") <= end, pl.col("end") >= start)
        inside = inside.sort(distance, "name").unique("name", keep="first", maintain_order=True)
        names = ",".join(inside.head(_MOST_NAMED).sort("start", "name")["name"]) or INTERGENIC
        return names + (f" and {len(inside) - _MOST_NAMED} more" if len(inside) > _MOST_NAMED else "")

    def _on(self, chromosome: str) -> pl.DataFrame | None:
        key = chromosome_key(chromosome)
        return self._by_chromosome.get(key, self._by_chromosome.get(_PLINK_CODES.get(key, key)))

    @cached_property
    def _by_chromosome(self) -> dict[str, pl.DataFrame]:
        keys = {label: chromosome_key(label) for label in self.table["chromosome"].unique()}
        keyed = self.table.with_columns(pl.col("chromosome").replace(keys))
        return {str(key): part for (key,), part in keyed.partition_by("chromosome", as_dict=True).items()}


def read_genes(path: PathLike | Genes) -> Genes:
    """Read a plain or gzipped annotation. In a file with no gene records, each gene spans its other records."""
    if isinstance(path, Genes):
        return path
    path = Path(path)
    records = _records(path)
    first = next(records, None)
    genes: list[_Gene] = []
    if first:
        fields = first[1].split("\t")
        is_gff = suffix(path) in (".gff", ".gff3", ".gtf") or (len(fields) >= 9 and not fields[1].strip().isdigit())
        genes = (_gff if is_gff else _bed)(chain([first], records), path)
    if not genes:
        raise InputError(f"{path} has no genes. Check that it is {_KIND}.")
    table = pl.DataFrame(genes, ["chromosome", "start", "end", "name", "identifier"], orient="row")
    spans = table.group_by("chromosome", "identifier", maintain_order=True)
    return Genes(spans.agg(pl.min("start"), pl.max("end"), pl.first("name")).drop("identifier"), path)


def chromosome_key(chromosome: str) -> str:
    """The same for `1`, `chr1` and `Chr01`."""
    label = re.sub(r"^(CHR(OMOSOME)?_?)?(0+(?=\d))?", "", chromosome.upper())
    return "M" if label == "MT" else label


def _records(path: Path) -> Iterator[tuple[int, str]]:
    for number, raw in enumerate(lines(path, _KIND), 1):
        line = raw.strip()
        if line.startswith(("##FASTA", ">")):
            return
        if line and not line.startswith(("#", "track ", "track\t", "browser ")):
            yield number, line


def _span(start: str, end: str, number: int, path: Path) -> tuple[int, int]:
    if not all(re.fullmatch(r"[0-9]{1,18}", text.strip()) for text in (start, end)) or int(start) > int(end):
        raise InputError(
            f'{path}, line {number}: "{shorten(start)}" to "{shorten(end)}" is not a range of positions. '
            f"Correct the line, or check that this is {_KIND}."
        )
    return int(start), int(end)


def _bed(records: Iterable[tuple[int, str]], path: Path) -> list[_Gene]:
    genes = []
    for index, (number, line) in enumerate(records):
        fields = [field.strip().strip('"') for field in line.split("\t" if "\t" in line else None)]
        if len(fields) < 4 or not fields[3]:
            raise InputError(f"{path}, line {number}: a BED file of genes needs a chromosome, start, end and name.")
        if index == 0 and "start" in fields[1].lower():
            continue
        start, end = _span(fields[1], fields[2], number, path)
        genes.append((fields[0], start + 1, end, fields[3], str(number)))
    return genes


def _gff(records: Iterable[tuple[int, str]], path: Path) -> list[_Gene]:
    genes: list[_Gene] = []
    parts: list[_Gene] = []
    labels = {}  # NCBI names sequences by accession, and gives the chromosome in a record of its own
    for number, line in records:
        fields = line.split("\t", 8)
        if len(fields) < 9:
            raise InputError(f"{path}, line {number}: GFF3 and GTF have 9 fields between tabs, not {len(fields)}.")
        sequence, feature = fields[0].strip(), fields[2].strip().lower()
        is_gene = feature.endswith("gene")
        if not (
            is_gene or feature == "region" or (not genes and feature.endswith(("rna", "transcript", "exon", "cds")))
        ):
            continue
        attributes = {key: unquote("".join(value).strip()) for key, *value in _ATTRIBUTE.findall(fields[8])}
        if feature == "region":
            if attributes.get("genome") == "chromosome" and "chromosome" in attributes:
                labels[sequence] = attributes["chromosome"]
        elif name := next((attributes[key] for key in _NAME_KEYS if attributes.get(key)), None):
            span = _span(fields[3], fields[4], number, path)
            if is_gene:
                genes.append((sequence, *span, name.removeprefix("gene:"), str(number)))
            elif "gene_id" in attributes or "Parent" not in attributes:
                parts.append((sequence, *span, name, attributes.get("gene_id", str(number))))
    found = genes or parts
    return found + [(labels[gene[0]], *gene[1:]) for gene in found if gene[0] in labels]
