"""One look for every figure. Series differ by marker as well as by colour."""

import io
from collections.abc import Sequence
from math import ceil
from typing import Any

from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C6D31")
_MARKERS = "os^DvPX*<"
# In inches: a phone shows this width unscaled, so that 9-point text is 12 pixels high.
_NARROW = 3.6
STYLE = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "lines.markersize": 4,
    "pdf.fonttype": 42,
    "svg.hashsalt": "recovery-hf",
    "text.parse_math": False,
    "axes.formatter.use_mathtext": False,
}


def look(index: int) -> dict[str, Any]:
    """The colour and marker of series number `index`."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def panels(count: int, columns: int = 3, height: float = 2.5, **shared: Any) -> tuple[Figure, Sequence[Any]]:
    """A figure with `count` axes in rows of `columns`."""
    columns = min(columns, count)
    rows = ceil(count / columns)
    figure = Figure(figsize=(min(9.6, 1.4 + 3.4 * columns), 0.5 + height * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def legend(figure: Figure) -> None:
    """One legend under all panels, with each label once."""
    figure.legends.clear()
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    # Series first, then the unmarked lines that they are measured against.
    entries = dict(
        sorted(entries.items(), key=lambda entry: getattr(entry[1], "get_marker", str)() == "None")
    )
    if entries:
        columns = max(1, int(figure.get_figwidth() * 15 // (max(map(len, entries)) + 6)))
        figure.legend(
            entries.values(), entries.keys(), loc="outside lower center", ncols=min(columns, len(entries))
        )


def stack(figure: Figure) -> None:
    """Lay `figure` out again for a phone, with one panel under another."""
    axes = figure.axes
    panel_height = (figure.get_figheight() - 0.5) / axes[0].get_gridspec().nrows  # type: ignore[union-attr]
    grid = figure.add_gridspec(len(axes), 1)
    for row, panel in enumerate(axes):
        panel.set_subplotspec(grid[row])
        panel.tick_params(labelleft=True, labelbottom=True)
    entries = sum(len(box.get_texts()) for box in figure.legends)
    figure.set_size_inches(_NARROW, 0.2 + panel_height * len(axes) + 0.2 * entries)
    legend(figure)
    figure.set_layout_engine("constrained")


def as_svg(figure: Figure) -> str:
    svg = io.StringIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()
