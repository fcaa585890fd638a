"""Genotypes or measurements in a table of numbers, with the samples in rows or in columns."""


import numpy as np
import polars as pl

from locuswise.io.cells import parse_numbers
from locuswise.io.rows import Rows
from locuswise.matrix import Matrix
from locuswise.study import Genotypes


def from_values(matrix: Matrix, samples: pl.DataFrame, variants: pl.DataFrame, largest: float | None) -> Genotypes:
    ploidy = None if largest is None else max(1, int(largest))
    return Genotypes(matrix, samples, variants, ploidy, default_min_frequency=0.0)


def read_numeric(rows: Rows, known: pl.Series | None) -> Genotypes:
    ids, blocks = [], []
    for batch in rows.batches():
        w = len(rows.header)
        ids.append(batch.cells.gather_every(w))
        blocks.append(parse_numbers(batch.cells).values.reshape(-1, w)[:, 1:])
    from locuswise.io.arrays import array_genotypes

    return array_genotypes(np.concatenate(blocks), pl.concat(ids).to_list(), rows.header[1:])
