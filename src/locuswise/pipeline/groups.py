"""Write the result of a hierarchical test, and sum it up."""

from collections import Counter
from typing import Any

from locuswise.hierarchy import HierarchyResult
from locuswise.pipeline.folder import ResultFolder
from locuswise.reporting.wording import clipped, counted, lead, listed, noun, p_is

_TRAITS_TO_NAME = 10


def write_hierarchy(folder: ResultFolder, result: HierarchyResult) -> None:
    """Write groups.tsv, group_members.tsv and nodes.tsv."""
    for name, table in ("groups", result.groups), ("group_members", result.members), ("nodes", result.nodes):
        folder.write_table(f"{name}.tsv", table)
    folder.note(result.notes)
    folder.record["hierarchy"] = {"test": result.test} | ({"nested": True} if result.test == "multi-split" else {})
    names = result.nodes["trait"].drop_nulls().unique(maintain_order=True)
    traits, counts = (
        folder.record.setdefault("traits", [{"name": name} for name in names]),
        Counter(result.groups["trait"]),
    )
    for trait in traits:
        trait["groups"] = counts[trait["name"]]
    column = noun(folder.record)
    level = f"at a family-wise error rate of {100 * folder.record['options']['alpha']:g}%"
    if not counts:
        folder.say(f"No group of {column}s is significant {level}.")
        return
    among = f" for {len(counts)} of {len(traits)} traits" if len(traits) > 1 else ""
    folder.say(f"Found {counted(len(result.groups), 'significant group')} of {column}s{among}, {level}.")
    if len(counts) <= _TRAITS_TO_NAME:
        for name in counts:
            folder.say(f"{name}: {_describe(result.groups.filter(trait=name).to_dicts(), column)}")
    else:
        folder.say(f"The most are for {listed([f'{name} ({count})' for name, count in counts.most_common(5)])}.")


def _describe(groups: list[dict[str, Any]], column: str) -> str:
    best = min(groups, key=lambda group: (group["p_value"], -(group["r_squared"] or 0)))
    what = lead(best) if best["size"] == 1 else f"{counted(best['size'], column)} led by {lead(best)}"
    where = f" on chromosome {best['chromosome']}" if best["chromosome"] else ""
    genes = f" ({clipped([best['genes'].replace(',', ', ')], 48)[0]})" if best["genes"] else ""
    finding = f"{what}{where}{genes}, {p_is(best['p_value'])}"
    if len(groups) == 1:
        return f"{finding}."
    chromosomes = list(dict.fromkeys(group["chromosome"] for group in groups if group["chromosome"]))
    places = f", on chromosomes {listed(chromosomes, 12)}" if len(chromosomes) > 1 else ""
    return f"{len(groups):,} groups{places}. The most significant is {finding}."
