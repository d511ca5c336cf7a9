"""The two answers in plain words, and the report's opening."""

from contextlib import suppress

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.ticker import PercentFormatter

from recovery_hf.experiments.redundancy.regression import ROPE
from recovery_hf.experiments.redundancy.results import Fit, Results, with_ends
from recovery_hf.experiments.redundancy.tasks import title
from recovery_hf.report.claims import Judgement
from recovery_hf.report.page import SENTENCE, Figure, Section, Unsupported, bullets
from recovery_hf.report.plots import COLOURS, panels
from recovery_hf.report.wording import sorted_into

_MUCH, _LITTLE = 0.7, 0.9
_EXAMPLE_WORDS = 9


def where_order_matters(results: Results) -> str:
    kept = pd.Series({title(name): share for name, (share, _, _) in results.kept.items()})
    named = pd.Series([f"{task} ({share:.0%})" for task, share in kept.items()], kept.index)
    kinds = {
        "matters a lot to": named[kept < _MUCH],
        "matters somewhat to": named[kept.between(_MUCH, _LITTLE, inclusive="left")],
        "hardly matters to": named[kept >= _LITTLE],
        "cannot be judged for": kept.index[kept.isna()],
    }
    legend = " In brackets is the share of right answers that survive scrambling." if kept.count() else ""
    return f"Word order {sorted_into(kinds)}.{legend}"


def whether_redundancy_explains(results: Results) -> str:
    fit, items = results.fitted
    if fit.withheld:
        return f"This run cannot say whether redundancy explains it. {fit.withheld}"
    ends = items.pmi.mean() + items.pmi.std() * np.array([-1, 1])
    low, high = fit.curve(ends).mean(axis=0)
    answer = _direction(fit)
    if fit.slope().quantile(0.025) > 0 or fit.slope().quantile(0.975) < 0:
        answer += (
            f" In a typical task, and at one length, {low:.0%} of right answers survive where "
            f"{fit.predictor} is low, and {high:.0%} where it is high."
        )
    if "redundancy" in results.comparisons:
        direct = results.as_fit(results.comparisons["redundancy"])
        if not direct.withheld and _direction(direct) != _direction(fit):
            answer += f" Measured directly, and not through PMI: {_direction(direct).lower()}"
    return answer


def _direction(fit: Fit) -> str:
    # More order information means less redundancy.
    sign = -1 if fit.settings["predictor"] == "order_information" else 1
    _, low, high = with_ends(sign * fit.slope())
    if low > 0:
        return "Redundancy explains some of it."
    if high < 0:
        return "Redundancy does not explain it, since the effect runs the other way."
    if high < ROPE:
        return "Redundancy does not explain it."
    return "There is no clear sign that redundancy explains it."


def opening(results: Results, judgement: Judgement) -> Section:
    findings = [where_order_matters(results)]
    with suppress(Unsupported):
        findings.append(whether_redundancy_explains(results))
    if not results.pmi:
        findings.append("To ask whether redundancy explains this, run again with --reordering-model.")
    findings.append(judgement.outcome)
    summary = (
        "This study scrambles each sentence's words, and counts how often a classifier keeps its right "
        "answer. One explanation is redundancy: the words alone may give their order away."
    )
    return Section(
        summary,
        [_overview(results), Markup("<h2>What was found</h2>"), bullets(findings), *_example(results)],
    )


def _example(results: Results) -> list[Markup]:
    if not results.pmi:
        return []
    rows = next(iter(results.pmi.values())).table.dropna(subset="reconstruction")
    row = rows.iloc[(rows.words - _EXAMPLE_WORDS).abs().argmin()]
    return [
        Markup("<h2>One sentence</h2>"),
        SENTENCE.format("the original", row.text, ""),
        SENTENCE.format("scrambled", row.scrambled, "What the classifier is given."),
        SENTENCE.format("put back", row.reconstruction, "The reordering model's best guess."),
    ]


def _overview(results: Results) -> Figure:
    rows = pd.DataFrame(results.kept, ["value", "low", "high"]).T.rename(index=title).sort_values("value")
    rows.index = rows.index.where(rows.value.notna(), rows.index + " (cannot be judged)")
    figure, [panel] = panels(1, height=0.3 + 0.36 * len(rows))
    figure.set_figwidth(7)
    panel.barh(range(len(rows)), rows.value, height=0.35, color=COLOURS[5])
    # Each name stands over its bar, which leaves the bars a phone's whole width.
    for place, name in enumerate(rows.index):
        panel.annotate(name, (0, place), xytext=(3, 7), textcoords="offset points")
    panel.hlines(range(len(rows)), rows.low, rows.high, color="black")
    panel.set(
        xlim=(0, 1), ylim=(-0.5, len(rows) - 0.2), yticks=[], xlabel="right answers that survive scrambling"
    )
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    return Figure("overview", "The shorter the bar, the more order matters. Lines are 95% intervals.", figure)
