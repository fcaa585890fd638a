"""Draw a plot with Matplotlib."""

from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from locuswise.reporting.marks import Plot, Points

_PIXELS_PER_INCH = 96
_POINTS_PER_PIXEL = 72 / _PIXELS_PER_INCH


def draw(plot: Plot, ax: Axes | None = None) -> Axes:
    """Draw on `ax`, or on a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=_inches(plot), layout="constrained").add_subplot()
    for layer in plot.layers:
        label = _literal(layer.label or "_")
        if isinstance(layer, Points):
            size = layer.size * _POINTS_PER_PIXEL
            ax.plot(layer.x, layer.y, "o", color=layer.colour, markersize=size, markeredgewidth=0, label=label)
        else:
            x, y = (
                np.pad(part, [(0, 0), (0, 1)], constant_values=np.nan).ravel()  # NaN lifts the pen between lines
                for part in np.broadcast_arrays(*(np.array(part, float, ndmin=2) for part in (layer.x, layer.y)))
            )
            width = layer.width * _POINTS_PER_PIXEL
            ax.plot(x, y, "--" if layer.dashed else "-", color=layer.colour, linewidth=width, label=label)
    pixels = 0.8 * ax.bbox.width / ax.figure.dpi * _PIXELS_PER_INCH
    for axis, labels, ticks in (ax.xaxis, plot.x, plot.x.fitting(pixels)), (ax.yaxis, plot.y, plot.y.ticks):
        axis.set_ticks([place for place, _ in ticks], [_literal(text) for _, text in ticks], fontsize="small")
        axis.set_label_text(_literal(labels.label))
    ax.set(xlim=(plot.x.low, plot.x.high), ylim=(plot.y.low, plot.y.high))
    ax.set_title(_literal(plot.title), loc="left", fontsize="medium")
    ax.spines[["top", "right"]].set_visible(False)
    if any(layer.label for layer in plot.layers):
        ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def save(plot: Plot, path: Path) -> None:
    """Write the format that the suffix names, leaving pyplot alone."""
    figure = Figure(figsize=_inches(plot), layout="constrained")
    draw(plot, figure.add_subplot())
    with rc_context({"pdf.fonttype": 42}):  # journals refuse the default, Type 3
        figure.savefig(path, dpi=200)


def _inches(plot: Plot) -> tuple[float, float]:
    return 11 if plot.wide else 6.5, 1.2 + plot.height / _PIXELS_PER_INCH


def _literal(text: str) -> str:
    """Matplotlib would read a name between dollar signs as a formula."""
    return text.replace("$", r"\$")
