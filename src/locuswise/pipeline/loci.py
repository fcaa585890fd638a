"""The tables behind the report's close-ups of each group."""

import numpy as np
import polars as pl

from locuswise.arrays import FloatArray, IntArray
from locuswise.association.scan import TraitScan
from locuswise.hierarchy import HierarchyResult
from locuswise.matrix import Matrix
from locuswise.pipeline.folder import ResultFolder
from locuswise.structure import Adjustment

_MARGIN = 70  # variants shown beyond a group's ends
_REACH = 200  # the most variants shown on either side of its lead


class Loci:
    """Collects, from each trait's scan, the variants around the leads of its groups."""

    def __init__(self, adjustment: Adjustment, hierarchy: HierarchyResult) -> None:
        self._adjustment, self._hierarchy = adjustment, hierarchy
        self._genotypes = adjustment.study.genotypes
        self._loci: list[pl.DataFrame] = []

    def add(self, scan: TraitScan) -> None:
        matrix = self._genotypes.matrix
        for group, lead in self._hierarchy.groups.filter(trait=scan.trait).select("group", "lead_index").rows():
            members = self._hierarchy.members.filter(group=group)["index"].to_numpy()
            shown = self._neighbours(lead, members)
            if shown is None:
                shown = np.union1d(np.argsort(-_r_squared(matrix, matrix, lead), kind="stable")[:_REACH], [lead])
            rows = scan.table[shown].select(
                pl.lit(scan.trait).alias("trait"),
                pl.lit(group).alias("group"),
                "variant",
                "base_pair_location",
                "neg_log_10_p_value",
                r_squared=_r_squared(matrix.take(columns=shown), matrix, lead).round(4),
                in_group=np.isin(shown, members),
                lead=shown == lead,
            )
            self._loci.append(rows)

    def write(self, folder: ResultFolder) -> None:
        """Write loci.tsv, if there is any group."""
        if self._loci:
            folder.write_table("loci.tsv", pl.concat(self._loci))

    def _neighbours(self, lead: int, members: IntArray) -> IntArray | None:
        """Variants near the lead, in order of position, or None if it has no place."""
        variants = self._genotypes.variants
        chromosome, position = variants.select("chromosome", "base_pair_location").row(lead)
        if position is None:
            return None
        columns = variants["chromosome"].eq_missing(chromosome).arg_true()
        positions = variants["base_pair_location"].gather(columns)
        if positions.has_nulls() or positions.n_unique() == 1:
            return None
        ordered = columns.gather(positions.arg_sort()).to_numpy()
        centre, inside = np.argmax(ordered == lead), np.flatnonzero(np.isin(ordered, members))
        return ordered[max(inside[0] - _MARGIN, centre - _REACH, 0) : min(inside[-1] + _MARGIN, centre + _REACH) + 1]


def _r_squared(others: Matrix, matrix: Matrix, lead: int) -> FloatArray:
    x = matrix.centred(np.array([lead])).T
    return others.crossprod(x)[:, 0] ** 2 / np.maximum(others.moments.sum_squares * np.sum(x**2), np.finfo(float).tiny)
