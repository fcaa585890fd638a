"""Every figure by name, made from a result folder or from one table in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from locuswise import io
from locuswise.display import Tables
from locuswise.errors import InputError
from locuswise.reporting import group_figures, joint_figures, scan_figures, structure_figures
from locuswise.reporting.marks import Plot
from locuswise.reporting.results import Results, read_results
from locuswise.reporting.wording import listed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Each figure's function, and the table that it is drawn from.
FIGURES: dict[str, tuple[Callable[..., Plot], str]] = {
    "manhattan": (scan_figures.manhattan, "scan"),
    "qq": (scan_figures.qq, "scan"),
    "locus": (scan_figures.locus, "loci"),
    "estimates_by_pcs": (scan_figures.estimates_by_pcs, "estimates_by_pcs"),
    "tree": (group_figures.tree, "nodes"),
    "groups_per_trait": (group_figures.groups_per_trait, "groups"),
    "pcs": (structure_figures.pcs, "pcs"),
    "scree": (structure_figures.scree, "eigenvalues"),
    "intervals": (joint_figures.intervals, "coefficients"),
    "stability_paths": (joint_figures.stability_paths, "stability_paths"),
}


def plot(
    source: Results | Tables | pl.DataFrame | str | Path,
    figure: str,
    *,
    trait: str | None = None,
    group: int | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw one of the report's figures with Matplotlib, on `ax` or on a new pyplot figure.

    `source` is a result folder, or a result or table in memory. Name the `trait` if there are several, and the `group`
    for `locus` and `estimates_by_pcs`.
    """
    from locuswise.reporting.axes import draw

    if figure not in FIGURES:
        raise InputError(f"there is no figure {figure!r}. Choose from {', '.join(FIGURES)}.")
    if isinstance(source, Tables | pl.DataFrame):
        return draw(_from_memory(source, figure, trait), ax)
    catalogue = Catalogue(source if isinstance(source, Results) else read_results(source))
    name = FIGURES[figure][1]
    if name in ("loci", "estimates_by_pcs"):
        plots = catalogue.of_group(group)
    else:
        plots = catalogue.of_study() if name in ("groups", "pcs", "eigenvalues") else catalogue.of_trait(trait)
    if figure not in plots:
        raise InputError(f"the result in {catalogue.results.folder} has nothing to draw {figure!r} from.")
    return draw(plots[figure], ax)


def _from_memory(source: Tables | pl.DataFrame, figure: str, trait: str | None) -> Plot:
    function, name = FIGURES[figure]
    table = (
        getattr(source, name if name in source.tables else source.tables[0]) if isinstance(source, Tables) else source
    )
    if "trait" in table and name != "groups":
        traits = table["trait"].drop_nulls().unique(maintain_order=True).to_list()
        if trait not in traits and (trait is not None or len(traits) != 1):
            raise InputError(f"name one of the result's traits: {listed(traits) or 'it has none for this figure'}.")
        table = table.filter(trait=trait or traits[0])
    try:
        return function(table)
    except pl.exceptions.ColumnNotFoundError:
        raise InputError(f"the figure {figure!r} is drawn from a table with the columns of {name}.tsv.") from None


@dataclass(frozen=True)
class Catalogue:
    """The figures that a result has tables for, by name."""

    results: Results
    _parts: dict[tuple[str, str], dict[tuple[Any, ...], pl.DataFrame]] = field(default_factory=dict)

    def of_study(self) -> dict[str, Plot]:
        results, plots = self.results, {}
        if results.has("pcs") and "PC2" in results.table("pcs"):
            plots["pcs"] = structure_figures.pcs(results.table("pcs"))
        if results.has("eigenvalues"):
            plots["scree"] = structure_figures.scree(results.table("eigenvalues"))
        if results.has("groups"):
            traits = [trait["name"] for trait in results.record["traits"]]
            plots["groups_per_trait"] = group_figures.groups_per_trait(results.groups, traits)
        return plots

    def of_trait(self, name: str | None, *, named: int | None = None) -> dict[str, Plot]:
        """`named` limits the dots that carry a name, and so the size of a page."""
        record, trait, plots = self.results.record, self.results.trait(name), {}
        name, alpha = trait["name"], record["options"]["alpha"]
        if "scan" in trait and trait["scan"]["tested"]:
            scan = self.results.scan(name, scan_figures.MANHATTAN_COLUMNS)
            groups = self._rows("groups", trait=name)
            leads = groups["lead_index"].to_list() if len(groups) else []
            plots["manhattan"] = scan_figures.manhattan(scan, alpha=alpha, leads=leads, named=named)
            plots["qq"] = scan_figures.qq(scan, inflation=trait["scan"]["inflation"])
        if len(nodes := self._rows("nodes", trait=name)) > 1:
            plots["tree"] = group_figures.tree(nodes, named=named)
        coefficients = self._rows("coefficients", trait=name)
        if "estimate" in coefficients and len(joint_figures.informative(coefficients)):
            plots["intervals"] = joint_figures.intervals(coefficients, alpha=alpha)
        if len(paths := self._rows("stability_paths", trait=name)):
            plots["stability_paths"] = joint_figures.stability_paths(paths, threshold=record["inference"]["threshold"])
        return _titled(plots, name)

    def of_group(self, group: int | None) -> dict[str, Plot]:
        if group not in self.results.groups["group"].to_list():
            raise InputError("name a group by its number in groups.tsv.")
        tables = {figure: self._rows(FIGURES[figure][1], group=group) for figure in ("locus", "estimates_by_pcs")}
        return _titled({name: FIGURES[name][0](rows) for name, rows in tables.items() if len(rows)}, f"group {group}")

    def files(self) -> Iterator[tuple[str, Plot]]:
        """Every figure, with a stem for its file's name."""
        yield from self.of_study().items()
        traits = [trait["name"] for trait in self.results.record.get("traits", [])]
        for trait, stem in zip(traits, io.file_stems(traits), strict=True):
            yield from ((f"{name}.{stem}", plot) for name, plot in self.of_trait(trait).items())
        for group in self.results.groups["group"] if self.results.has("groups") else ():
            yield from ((f"{name}.group{group}", plot) for name, plot in self.of_group(group).items())

    def _rows(self, table: str, **equal: Any) -> pl.DataFrame:
        if not self.results.has(table):
            return pl.DataFrame()
        [(column, value)] = equal.items()
        if (table, column) not in self._parts:
            self._parts[table, column] = self.results.table(table).partition_by(column, as_dict=True)
        return self._parts[table, column].get((value,), self.results.table(table).clear())


def _titled(plots: dict[str, Plot], subject: str) -> dict[str, Plot]:
    return {name: replace(plot, title=f"{plot.title}: {subject}") for name, plot in plots.items()}
