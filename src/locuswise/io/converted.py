"""What `locuswise convert` keeps: calls as PLINK files, other values as a .npy file, and the rest in PREFIX.labels."""

import json
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from locuswise.errors import InputError
from locuswise.io.labels import sample_labels, variant_labels
from locuswise.io.plink import companion, map_bed, write_plink
from locuswise.io.store import are_calls, blocks_of
from locuswise.io.text import opened, reading
from locuswise.matrix import DenseMatrix, Matrix, PackedMatrix
from locuswise.matrix.dosage import DosageMatrix, quantise
from locuswise.matrix.packed import pack
from locuswise.study import Genotypes, Note

EXTENSIONS = (".labels", ".bim", ".fam", ".bed", ".npy")
_FINGERPRINT_BYTES = 1 << 20


def write_converted(genotypes: Genotypes, prefix: Path) -> list[Path]:
    """Write files that read back as `genotypes`, and return them with the one to read last."""
    matrix, ploidy = genotypes.matrix, genotypes.ploidy
    # A table of 0 and 1 is written as PLINK writes haploid calls.
    scale = 2 / (ploidy or 2)
    if ploidy in (1, 2) and all(are_calls(block * scale) for block in blocks_of(matrix, np.float32)):
        blocks = (pack(block * scale) for block in blocks_of(matrix, np.float32))
        data = write_plink(prefix, genotypes.samples, genotypes.variants, blocks)
        files = [data.with_suffix(".bim"), data.with_suffix(".fam"), data]
    else:
        files = [data := Path(f"{prefix}.npy")]
        header = {"descr": "<u2" if ploidy else "<f8", "fortran_order": False, "shape": matrix.shape[::-1]}
        with data.open("wb") as file:
            np.lib.format.write_array_header_2_0(file, header)
            for block in blocks_of(matrix):
                file.write((quantise(block * scale) if ploidy else block).data)
    facts = {
        "ploidy": ploidy,
        "min_frequency": genotypes.default_min_frequency,
        "samples": genotypes.samples.to_dict(as_series=False),
        "fingerprints": {file.suffix: _fingerprint(file) for file in files},
    }
    labels = data.with_suffix(".labels")
    with labels.open("wb") as file:
        genotypes.variants.write_parquet(file, metadata={"locuswise": json.dumps(facts)})
    return [labels, *files]


def read_npy(path: Path) -> Genotypes:
    """Map the dosages or measurements that `write_converted` wrote."""
    with reading(path, "a .npy file from locuswise convert", ValueError):
        data = np.asarray(np.load(path, mmap_mode="r"))
    if not companion(path, ".labels").exists():
        raise InputError(
            f"{path} has no {companion(path, '.labels').name} beside it, as locuswise convert writes. "
            "Pass any other array to the functions in Python."
        )
    facts, samples, variants = _read_labels(path)
    if not _unchanged(facts, path) or data.shape != (len(variants), len(samples)):
        raise InputError(f"{path} does not belong with its .labels file. Run locuswise convert again.")
    ploidy = facts["ploidy"]
    matrix: Matrix = DosageMatrix(data, ploidy=ploidy) if ploidy else DenseMatrix(data.T)
    return Genotypes(matrix, samples, variants, ploidy, default_min_frequency=facts["min_frequency"])


def with_labels(path: Path, genotypes: Genotypes) -> Genotypes:
    """Give a converted .bed back what PLINK's files can't say. A .bim or .fam that was edited since then counts."""
    if not companion(path, ".labels").is_file():
        return genotypes
    facts, samples, variants = _read_labels(path)
    if not _unchanged(facts, path):
        note = Note(
            "variants", f"{companion(path, '.labels')} is ignored: {path.name} has changed since it was written"
        )
        return replace(genotypes, notes=(note,))
    matrix = genotypes.matrix
    return Genotypes(
        PackedMatrix(map_bed(path, *matrix.shape), len(samples), haploid=True) if facts["ploidy"] == 1 else matrix,
        samples if _unchanged(facts, companion(path, ".fam")) else genotypes.samples,
        variants if _unchanged(facts, companion(path, ".bim")) else genotypes.variants,
        facts["ploidy"],
        default_min_frequency=facts["min_frequency"],
    )


def _read_labels(data: Path) -> tuple[dict[str, Any], pl.DataFrame, pl.DataFrame]:
    path = companion(data, ".labels")
    with opened(path, "the labels from locuswise convert", KeyError, ValueError) as file:
        facts = json.loads(pl.read_parquet_metadata(file)["locuswise"])
        file.seek(0)
        samples = pl.DataFrame(facts["samples"]).cast(pl.String)
        variants = variant_labels(path, pl.read_parquet(file))
        return facts, sample_labels(path, samples["sample"], samples["family"], samples["sex"]), variants


def _unchanged(facts: dict[str, Any], path: Path) -> bool:
    return bool(facts["fingerprints"].get(path.suffix) == _fingerprint(path))


def _fingerprint(path: Path) -> list[int]:
    """A file's size, and a checksum of all of a text file or of the two ends of the data."""
    data = np.memmap(path, np.uint8, "r")
    whole = path.suffix in (".bim", ".fam")
    parts = [data] if whole else [data[:_FINGERPRINT_BYTES], data[-_FINGERPRINT_BYTES:]]
    return [len(data), *(zlib.crc32(part.data) for part in parts)]
