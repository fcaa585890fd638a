"""HapMap: eleven fixed columns, then a call for each sample, as two letters or as one IUPAC code."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from locuswise.arrays import ByteArray
from locuswise.io.labels import refuse_totals, sample_labels, variant_labels
from locuswise.io.rows import Rows, cells_of
from locuswise.io.store import Store
from locuswise.io.table import Table
from locuswise.study import Genotypes, Note

_FIXED = 11
_ALLELES = "ACGTID+-"
_CODES = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC", "0": "+-"}
_CODES |= {letter: 2 * letter for letter in _ALLELES + "N"}
_PAIR_OF_CODE = np.frombuffer("".join(_CODES.get(chr(byte), "??") for byte in range(256)).encode(), np.uint8).reshape(
    -1, 2
)
_IS_LETTER = np.isin(np.arange(256), list(f"{_ALLELES}N".encode()))


def is_hapmap(header: Sequence[str]) -> bool:
    return len(header) > 3 and header[0].lower().startswith("rs") and header[1].lower() in ("alleles", "allele")


def read_hapmap(rows: Rows) -> Genotypes:
    """Count the second allele of `alleles`, and each further one in a column of its own."""
    names = rows.header[_FIXED:]
    samples, store = sample_labels(rows.path, names), Store(len(names), "dosages")
    frames, strangers = [], 0
    for batch in rows.batches():
        parts = [text.split("\t", _FIXED) for text in batch.texts]
        fixed = Table(
            str(rows.path), rows.header[:4], cells_of([cell for part in parts for cell in part[:4]]), batch.lines
        )
        pairs = _pairs([part[-1].upper() for part in parts], Table(fixed.source, names, fixed.cells, batch.lines))
        listed = [_alleles(text, calls) for text, calls in zip(fixed.column(1), pairs.transpose(1, 0, 2), strict=True)]
        sites = np.repeat(np.arange(len(listed)), [len(alleles) - 1 for alleles in listed])
        counted = "".join(alleles[1:] for alleles in listed)
        known = np.zeros(pairs.shape, bool)
        for place in range(max(map(len, listed))):
            known |= pairs == _as_column("".join(alleles[min(place, len(alleles) - 1)] for alleles in listed))
        strangers += int(np.count_nonzero((~known & (pairs != ord("N")) & (pairs != ord("-"))).any(axis=0)))
        first, second = (pairs[:, sites] == _as_column(counted)).view(np.uint8)
        store.add(first + second + 3 * (~(known[0] & known[1]))[sites].view(np.uint8))
        labels = {"variant": fixed.column(0), "chromosome": fixed.column(2), "base_pair_location": fixed.positions(3)}
        alleles = {"effect_allele": list(counted), "other_allele": [listed[site][0] for site in sites]}
        frames.append(pl.DataFrame(labels)[sites].hstack(pl.DataFrame(alleles)))
    variants = variant_labels(rows.path, pl.concat(frames, rechunk=True) if frames else pl.DataFrame())
    refuse_totals(rows.path, variants["variant"][-1])
    message = f"{strangers:,} calls hold a letter that is not among their variant's alleles, and are read as missing"
    notes = (Note("variants", message, strangers),) if strangers else ()
    return Genotypes(store.finish(), samples, variants, 2, notes)


def _as_column(letters: str) -> ByteArray:
    return np.frombuffer(letters.encode(), np.uint8)[:, None]


def _pairs(tails: Sequence[str], where: Table) -> ByteArray:
    """The two letters of each call, as 2 × variants × samples."""
    shape = len(tails), len(where.header)
    text = np.frombuffer(("\t".join(tails) + "\t").replace("NA", "NN").encode(), np.uint8)
    if len(text) == 3 * shape[0] * shape[1]:
        pairs = np.array([text[::3], text[1::3]])
    else:
        pairs = _PAIR_OF_CODE.T.take(text[::2], axis=1)
    if pairs.shape[1] != shape[0] * shape[1] or len(text) % pairs.shape[1] or not _IS_LETTER.take(pairs).all():
        cells = cells_of(tails)
        plain = cells.str.replace(r"[/|:]", "").replace({**_CODES, **dict.fromkeys(("", "NA", "??", "..", "."), "NN")})
        if not (valid := plain.str.contains(f"^[N{_ALLELES}]{{2}}$")).all():
            problem = "is not a HapMap call. Write two letters such as AG, one IUPAC code such as R, or NN if missing."
            raise replace(where, cells=cells).error(int(valid.arg_min() or 0), None, problem)
        pairs = np.frombuffer(plain.str.join("").item().encode(), np.uint8).reshape(-1, 2).T
    return pairs.reshape(2, *shape)


def _alleles(text: str, calls: ByteArray) -> str:
    """At least two alleles: those listed, or, where fewer are, those called. A full stop stands for none."""
    listed = [allele for allele in dict.fromkeys(text.upper()) if allele in _ALLELES and text.upper() != "NA"]
    if len(listed) < 2:
        listed += [allele for allele in map(chr, np.unique(calls)) if allele not in ("N", "-", *listed)]
    return "".join(listed).ljust(2, ".")
