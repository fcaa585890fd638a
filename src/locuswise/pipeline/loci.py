"""The tables behind the report's close-ups of each group."""

import numpy as np
import polars as pl

from locuswise.arrays import FloatArray, IntArray
from locuswise.association import estimate_paths
from locuswise.association.tables import strength
from locuswise.hierarchy import HierarchyResult
from locuswise.matrix import Matrix
from locuswise.pipeline.folder import ResultFolder
from locuswise.progress import stage
from locuswise.stats.response import Response
from locuswise.structure import Adjustment

_MARGIN = 70  # variants shown beyond a group's ends
_MOST_PCS, _SAMPLES_PER_PC = 30, 5
_REACH = 200  # the most variants shown on either side of its lead


class Loci:
    """Collects, from each trait's scan, the variants around the leads of its groups."""

    def __init__(self, adjustment: Adjustment, hierarchy: HierarchyResult) -> None:
        self._adjustment, self._hierarchy = adjustment, hierarchy
        self._genotypes = adjustment.study.genotypes
        self._loci: list[pl.DataFrame] = []

    def add(self, trait: str, log_p: FloatArray) -> None:
        matrix = self._genotypes.matrix
        for group, lead in self._hierarchy.groups.filter(trait=trait).select("group", "lead_index").rows():
            members = self._hierarchy.members.filter(group=group)["index"].to_numpy()
            shown = self._neighbours(lead, members)
            if shown is None:
                shown = np.union1d(np.argsort(-_r_squared(matrix, matrix, lead), kind="stable")[:_REACH], [lead])
            rows = self._genotypes.variants[shown].select(
                pl.lit(trait).alias("trait"),
                pl.lit(group).alias("group"),
                "variant",
                "base_pair_location",
                neg_log_10_p_value=pl.Series(strength(log_p[shown]), nan_to_null=True),
                r_squared=_r_squared(matrix.take(columns=shown), matrix, lead).round(4),
                in_group=np.isin(shown, members),
                lead=shown == lead,
            )
            self._loci.append(rows)

    def write(self, folder: ResultFolder) -> None:
        """If there is any group, write loci.tsv, and if there are PCs, estimates_by_pcs.tsv."""
        if not self._loci:
            return
        folder.write_table("loci.tsv", pl.concat(self._loci))
        leads = self._hierarchy.groups.select("trait", "group", index="lead_index")
        responses = [response for response in self._adjustment.responses if response.name in leads["trait"]]
        max_pcs = min(_MOST_PCS, *(_informative(response) // _SAMPLES_PER_PC for response in responses))
        structure = self._adjustment.structure
        # With no kinship in memory, converging that many PCs would cost more than the analysis.
        if max_pcs > 1 and structure.n_pcs and not structure.streamed:
            cpc = self._adjustment.as_cpc(max_pcs)

            def paths(response: Response) -> pl.DataFrame:
                own = leads.filter(trait=response.name)
                estimates = estimate_paths(cpc, response, own["index"].to_numpy())
                return own.join(estimates, on="index", maintain_order="left_right")

            with stage("Lead variants by number of PCs"):
                folder.write_table("estimates_by_pcs.tsv", pl.concat(map(paths, responses)))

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
        ordered: IntArray = columns.gather(positions.arg_sort()).to_numpy()
        centre, inside = int(np.argmax(ordered == lead)), np.flatnonzero(np.isin(ordered, members))
        first, last = int(inside[0]), int(inside[-1])
        return ordered[max(first - _MARGIN, centre - _REACH, 0) : min(last + _MARGIN, centre + _REACH) + 1]


def _informative(response: Response) -> int:
    """The samples, or those of a binary trait's smaller class."""
    cases = int(response.values.sum())
    return min(cases, len(response.rows) - cases) if response.kind == "binary" else len(response.rows)


def _r_squared(others: Matrix, matrix: Matrix, lead: int) -> FloatArray:
    x = matrix.centred(np.array([lead])).T
    return others.crossprod(x)[:, 0] ** 2 / np.maximum(others.moments.sum_squares * np.sum(x**2), np.finfo(float).tiny)
