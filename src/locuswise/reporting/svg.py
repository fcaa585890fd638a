"""Draw a plot as inline SVG that stretches to the page's width while its text and dots keep their size."""

import json
from collections.abc import Iterator
from dataclasses import replace
from html import escape

import numpy as np

from locuswise.reporting.marks import CHARACTER_WIDTH, Axis, Lines, Plot, Points

_GRID = 999  # marks are placed on whole numbers up to this
_PHONE, _COLUMN, _PAGE = 270, 380, 880  # widths of a plot, in pixels


def to_html(plot: Plot) -> str:
    """A `div` that holds the legend and the drawing. The page's style sheet and script do the rest."""
    legend = "".join(
        f'<span><i class="{_symbol(layer)}" style="color:{layer.colour}"></i>{escape(layer.label)}</span>'
        for layer in plot.layers
        if layer.label
    )
    margin = 32 + CHARACTER_WIDTH * max((len(text) for _, text in plot.y.ticks), default=0)
    marks = "".join(_marks(layer, plot) for layer in plot.layers)
    return (
        f'<div class="plot" style="--margin:{margin}px"><div class="legend">{legend}</div>'
        f'<svg height="{plot.height}" role="img" aria-label="{escape(plot.title)}">'
        f"{''.join(_y_axis(plot.y, margin, plot.height))}{''.join(_x_axis(plot.x, _PAGE if plot.wide else _COLUMN))}"
        f'<svg viewBox="0 0 {_GRID} {_GRID}" preserveAspectRatio="none">{marks}</svg></svg></div>'
    )


def _symbol(layer: Points | Lines) -> str:
    return "dot" if isinstance(layer, Points) else "dashed" if layer.dashed else "line"


def _marks(layer: Points | Lines, plot: Plot) -> str:
    shares = np.broadcast_arrays(np.atleast_2d(plot.x.share(layer.x)), np.atleast_2d(1 - plot.y.share(layer.y)))
    places = np.rint(_GRID * np.stack(shares, axis=-1))
    lines = [tuple(line[np.isfinite(line).all(axis=1)].astype(int).ravel().tolist()) for line in places]
    if isinstance(layer, Lines):
        path = "".join("M" + " ".join(map(str, line)) for line in lines if line)
        return f'<path class="{_symbol(layer)}" stroke="{layer.colour}" stroke-width="{layer.width}" d="{path}"/>'
    # A dot is a stroke of almost no length with round ends: a dozen bytes, and round however the plot is stretched.
    path = "M%d %dh.01" * (len(lines[0]) // 2) % lines[0]
    names = [name for name, drawn in zip(layer.names, np.isfinite(places[0]).all(axis=1), strict=False) if drawn]
    listed = escape(json.dumps(names, ensure_ascii=False, separators=(",", ":")), quote=False).replace("'", "&#39;")
    return (
        f"""<path class="dot" stroke="{layer.colour}" stroke-width="{layer.size}" d="{path}" data-names='{listed}'/>"""
    )


def _y_axis(axis: Axis, margin: int, height: int) -> Iterator[str]:
    for place, text in axis.ticks:
        y = f"{1 - axis.share(place):.1%}"
        yield f'<line x2="100%" y1="{y}" y2="{y}"/><text class="y" x="-6" y="{y}">{escape(text)}</text>'
    yield f'<text transform="rotate(-90)" x="{-height // 2}" y="{14 - margin}">{escape(axis.label)}</text>'


def _x_axis(axis: Axis, width: int) -> Iterator[str]:
    ticks = axis.fitting(width)
    on_phone = replace(axis, ticks=ticks).fitting(_PHONE)
    for place, text in ticks:
        screens = "" if (place, text) in on_phone else ' class="roomy"'
        yield f'<text{screens} x="{axis.share(place):.1%}" y="100%" dy="16">{escape(text)}</text>'
    yield '<line class="base" x2="100%" y1="100%" y2="100%"/>'
    yield f'<text x="50%" y="100%" dy="34">{escape(axis.label)}</text>'
