"""Numbers and names as a reader wants them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def counted(count: int, noun: str) -> str:
    """`1 trait`, `1,200 traits`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def noun(record: Mapping[str, Any]) -> str:
    """What the columns of a run's data are called."""
    return "variant" if record.get("study", {}).get("genotypes", True) else "variable"


def listed(items: Sequence[str], most: int = 8) -> str:
    """`a, b and c`, or `a, b and 7 more`."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def clipped(names: Iterable[str], length: int = 32) -> list[str]:
    """Names short enough for a figure, which those of k-mers are not."""
    return [name if len(name) <= length else name[: length - 1] + "…" for name in names]


def lead(group: Mapping[str, Any]) -> str:
    """The name of a group's lead, which a VCF may not give."""
    return (
        f"variant no. {group['lead_index'] + 1}"
        if group["lead_variant"] == "."
        else clipped([group["lead_variant"]], 48)[0]
    )


def p_is(value: float) -> str:
    """`p = 0.012`, or `p < 10⁻³⁰⁰`."""
    return f"p = {p_value(value)}".replace("= <", "<").replace(" ", "\N{NO-BREAK SPACE}")


def p_value(value: float) -> str:
    """`0.012`, `3.4 × 10⁻⁹`."""
    if value >= 1e-3:
        return f"{value:.2g}"
    if value < 1e-300:
        return "< 10⁻³⁰⁰"
    digits, exponent = f"{value:.1e}".split("e")
    return f"{digits}\N{NO-BREAK SPACE}×\N{NO-BREAK SPACE}10{str(int(exponent)).translate(_SUPERSCRIPTS)}"
