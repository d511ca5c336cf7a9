"""The parts of a report's first screen: example sentences, the findings, and one figure."""

from collections.abc import Iterable
from typing import Any

import matplotlib.figure
import pandas as pd
from markupsafe import Markup

from recovery_hf.report.plots import COLOURS, panels

# Takes a name, a sentence and a remark.
SENTENCE = Markup('<div class="sentence"><strong>{}</strong><q dir="auto">{}</q><small>{}</small></div>')


def findings_list(findings: Iterable[str]) -> Markup:
    items = Markup().join(Markup("<li>{}</li>").format(finding) for finding in findings)
    return Markup('<h2>What was found</h2><ul class="findings">{}</ul>').format(items)


def bars(values: pd.Series, label: str) -> tuple[matplotlib.figure.Figure, Any]:
    """Each name stands over its bar, which leaves the bars a phone's whole width."""
    figure, [panel] = panels(1, height=0.5 + 0.36 * len(values))
    figure.set_figwidth(7)
    panel.barh(range(len(values)), values, height=0.35, color=COLOURS[5], label=label)
    for place, name in enumerate(values.index):
        panel.annotate(name, (0, place), xytext=(3, 7), textcoords="offset points")
    panel.set(yticks=[], ylim=(-0.5, len(values) - 0.2))
    return figure, panel
