"""`report.html`: one self-contained page."""

import hashlib
from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from locuswise.parallel import map_blocks
from locuswise.reporting import methods, page_tables, svg, wording
from locuswise.reporting.catalogue import Catalogue
from locuswise.reporting.marks import Plot
from locuswise.reporting.results import Results

_TEMPLATES = Path(__file__).with_name("templates")
# These keep the page under 3 MB for one trait, and under 25 MB for 79.
_MOST_LOCI_OF_A_TRAIT = 120
_MOST_LOCI = 800
_MOST_NAMED_DOTS = 80_000


@dataclass(frozen=True)
class _Section:
    """The figures of one trait, and of its strongest groups (rows of groups.tsv)."""

    number: int
    trait: dict[str, Any]
    plots: dict[str, Plot]
    loci: list[tuple[dict[str, Any], dict[str, Plot]]]
    loci_left_out: int


def render(results: Results) -> str:
    """The page's HTML."""
    record, catalogue = results.record, Catalogue(results)
    traits = record.get("traits", [])
    with_groups = sum(bool(trait.get("groups")) for trait in traits)
    most = min(_MOST_LOCI_OF_A_TRAIT, _MOST_LOCI // max(with_groups, 1) or 1)

    def section(number: int) -> _Section:
        name = traits[number]["name"]
        groups = results.groups.filter(trait=name).to_dicts() if results.has("loci") else []
        strongest = sorted(sorted(groups, key=lambda group: group["p_value"])[:most], key=lambda group: group["group"])
        loci = [(group, plots) for group in strongest if (plots := catalogue.of_group(group["group"]))]
        plots = catalogue.of_trait(name, named=_MOST_NAMED_DOTS // len(traits))
        return _Section(number, traits[number], plots, loci, len(groups) - len(loci))

    sections = [part for part in map_blocks(section, range(len(traits)), label="Drawing the report") if part.plots]
    tables = {"notes": page_tables.notes(results)}
    if traits:
        tables["traits"] = page_tables.traits(results, {part.number for part in sections})
    if results.has("groups"):
        plotted = {group["group"] for part in sections for group, _ in part.loci}
        tables["groups"] = page_tables.groups(results, plotted)
    if results.has("peaks"):
        tables["peaks"] = page_tables.peaks(results)
    if results.has("coefficients"):
        tables["coefficients"] = page_tables.coefficients(results)
    script = (_TEMPLATES / "report.js").read_text(encoding="utf-8")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"svg": svg.to_html, "counted": wording.counted, "p_is": wording.p_is, "lead": wording.lead}
    return environment.get_template("report.html").render(
        record=record,
        noun=wording.noun(record),
        sources=wording.listed(list(dict.fromkeys(Path(source["path"]).name for source in record["inputs"])), 3),
        tables=tables,
        sections=sections,
        study_plots=catalogue.of_study(),
        methods=methods.describe(record),
        script=script,
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
