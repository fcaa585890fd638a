"""The report's tables, as cells that show rounded text and sort on the full value."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from locuswise.reporting import wording
from locuswise.reporting.joint_figures import informative
from locuswise.reporting.results import Results

MOST_ROWS = 3000

Row = Mapping[str, Any]


class Cell(NamedTuple):
    text: str
    value: object = None
    link: str | None = None


@dataclass(frozen=True)
class Column:
    """`style` is `number`, `prose` (which wraps) or `name`. `link` gives a row's anchor in the page, if it has one."""

    key: str
    heading: str
    show: Callable[[Any], str] = str
    style: str = "number"
    link: Callable[[Row], str | None] = lambda row: None

    def cell(self, row: Row) -> Cell:
        value = row.get(self.key)
        return Cell("–") if value is None else Cell(self.show(value), value, self.link(row))


@dataclass(frozen=True)
class Table:
    """`total` counts the rows of the file, of which the page may show fewer."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    total: int

    @classmethod
    def of(cls, rows: Sequence[Row], *columns: Column, total: int = 0) -> "Table":
        """Columns that are empty throughout are left out."""
        filled = [column for column in columns if any(row.get(column.key) is not None for row in rows)]
        return cls(filled, [[column.cell(row) for column in filled] for row in rows[:MOST_ROWS]], total or len(rows))


def groups(results: Results, plotted: set[int]) -> Table:
    """The smallest significant groups. Those that are `plotted` link to their figures."""
    return Table.of(
        [group | {"lead": wording.lead(group)} for group in results.groups.to_dicts()],
        Column("group", "Group", link=lambda row: f"group-{row['group']}" if row["group"] in plotted else None),
        *_trait_column(results),
        Column("size", "Size", _whole),
        Column("chromosome", "Chr.", style="name"),
        Column("genes", "Genes", lambda genes: genes.replace(",", ", "), "prose"),
        Column("label", "Label", _name, "name"),
        Column("p_value", "p-value", wording.p_value),
        Column("lead", "Lead", style="name"),
        Column("start", "Start", _whole),
        Column("end", "End", _whole),
        Column("r_squared", "Variance explained", "{:.1%}".format),
    )


def peaks(results: Results) -> Table:
    """The strongest variants of the scans."""
    return Table.of(
        results.table("peaks").to_dicts(),
        *_trait_column(results),
        Column("variant", "Variant", _name, "name"),
        Column("chromosome", "Chr.", style="name"),
        Column("base_pair_location", "Position", _whole),
        Column("p_value", "p-value", wording.p_value),
        Column("effect_allele", "Effect allele", _name, "name"),
        Column("effect_allele_frequency", "Frequency", "{:.3f}".format),
        Column("beta", "Effect", _real),
        Column("standard_error", "Standard error", _real),
    )


def coefficients(results: Results) -> Table:
    """Each trait's most significant, or most often selected, variables."""
    table = results.table("coefficients")
    each = min(200, MOST_ROWS // len(results.record["traits"]) or 1)
    return Table.of(
        informative(table).group_by("trait", maintain_order=True).head(each).to_dicts(),
        *_trait_column(results),
        Column("variable", "Variable", _name, "name"),
        Column("p_adjusted", "Adjusted p", wording.p_value),
        Column("p_value", "p-value", wording.p_value),
        Column("estimate", "Estimate", _real),
        Column("ci_low", "Interval from", _real),
        Column("ci_high", "to", _real),
        Column("standard_error", "Standard error", _real),
        Column("selection_frequency", "Selection frequency", "{:.0%}".format),
        Column("selected", "Selected", lambda chosen: "yes" if chosen else "no", "name"),
        total=len(table),
    )


def traits(results: Results, shown: set[int]) -> Table:
    """One row for each trait. Those whose number is in `shown` link to their figures."""
    return Table.of(
        [{"number": number, **trait, **trait.get("scan", {})} for number, trait in enumerate(results.record["traits"])],
        Column(
            "name", "Trait", _name, "name", lambda row: f"trait-{row['number']}" if row["number"] in shown else None
        ),
        Column("groups", "Groups", _whole),
        Column("samples", "Samples", _whole),
        Column("cases", "Cases", _whole),
        Column("tested", "Variants tested", _whole),
        Column("significant", "Past Bonferroni", _whole),
        Column("inflation", "Inflation λ", "{:.2f}".format),
    )


def notes(results: Results) -> Table:
    """What was dropped, recoded or decided."""
    return Table.of(
        results.record["notes"],
        Column("subject", "Concerns", style="name"),
        Column("count", "Count", _whole),
        Column("message", "What happened", style="prose"),
    )


def _trait_column(results: Results) -> list[Column]:
    return [Column("trait", "Trait", _name, "name")] * (len(results.record["traits"]) > 1)


def _name(text: str) -> str:
    return wording.clipped([text], 48)[0]


def _whole(value: int) -> str:
    return f"{value:,}"


def _real(value: float) -> str:
    return format(value, ",.0f" if abs(value) >= 1000 else ".3g").replace("-", "−").replace("inf", "∞")
