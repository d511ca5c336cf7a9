"""The two answers in plain words, and the report's opening."""

from contextlib import suppress
from math import isnan

import pandas as pd
from markupsafe import Markup
from matplotlib.ticker import PercentFormatter

from recovery_hf.experiments.redundancy.chance import seems_mislabelled
from recovery_hf.experiments.redundancy.claims import doubt_about
from recovery_hf.experiments.redundancy.posterior import curve, fitted, predictor_of, scale_of, with_ends
from recovery_hf.experiments.redundancy.published import title
from recovery_hf.experiments.redundancy.regression import ROPE
from recovery_hf.experiments.redundancy.results import Results, consistency_of
from recovery_hf.report.claims import Judgement
from recovery_hf.report.opening import SENTENCE, bars, findings_list
from recovery_hf.report.page import Block, Figure, Section, Unsupported
from recovery_hf.report.wording import sorted_into
from recovery_hf.runs.stage import Stored

_MUCH, _LITTLE = 0.7, 0.9
_EXAMPLE_WORDS = 9


def where_order_matters(results: Results) -> str:
    kinds: dict[str, list[str]] = {
        "matters a lot to": [],
        "matters somewhat to": [],
        "hardly matters to": [],
        "cannot be judged for": [],
    }
    much, some, little, unknown = kinds.values()
    for name, stage in results.consistency.items():
        kept = consistency_of(stage)[0]
        if isnan(kept) or stage.facts["near_chance"] or seems_mislabelled(stage):
            unknown.append(title(name))
        else:
            (much if kept < _MUCH else some if kept < _LITTLE else little).append(
                f"{title(name)} ({kept:.0%})"
            )
    why = ", where the classifier does no better than guessing" * bool(unknown)
    key = " In brackets is the share of right answers that survive scrambling." * bool(much or some or little)
    return f"Word order {sorted_into(kinds)}{why}.{key}"


def whether_redundancy_explains(results: Results) -> str:
    fit, items = fitted(results)
    if doubt := doubt_about(results, fit.facts["tasks"]):
        return f"This run cannot say whether redundancy explains it. {doubt}"
    ends = items.pmi.mean() + items.pmi.std() * pd.Series([-1, 1]).to_numpy()
    low, high = curve(fit, ends).mean(axis=0)
    answer = (
        f"{_direction(fit)} In a typical task, and at one length, {low:.0%} of right answers survive where "
        f"{predictor_of(fit)} is low, and {high:.0%} where it is high."
    )
    if direct := results.comparisons.get("redundancy"):
        if _direction(direct) == _direction(fit):
            return f"{answer} Measuring redundancy directly, and not through PMI, gives the same answer."
        answer += f" Measured directly, and not through PMI: {_direction(direct).lower()}"
    return answer


def _direction(fit: Stored) -> str:
    # More order information means less redundancy.
    sign = -1 if fit.settings["predictor"] == "order_information" else 1
    _, low, high = with_ends(sign * fit.table.pmi * 2 / scale_of(fit))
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
    if judgement.findings:
        findings.append(judgement.as_list())
    blocks: list[Block] = [*_example(results), findings_list(findings), _overview(results)]
    return Section(
        "This study scrambles the words of each sentence, and counts how often a classifier still gives the "
        "right answer. One explanation for an answer that survives is redundancy: the words alone may give "
        "their order away.",
        blocks,
    )


def _example(results: Results) -> list[Markup]:
    if not results.pmi:
        return []
    rows = next(iter(results.pmi.values())).table.dropna(subset="reconstruction")
    row = rows.iloc[(rows.words - _EXAMPLE_WORDS).abs().argmin()]
    return [
        SENTENCE.format("a sentence", row.text, ""),
        SENTENCE.format("scrambled", row.scrambled, "What the classifier is given."),
        SENTENCE.format("put back", row.reconstruction, "The reordering model's best guess."),
    ]


def _overview(results: Results) -> Figure:
    kept = {
        title(name) + " (the classifier may be guessing)" * stage.facts["near_chance"]: consistency_of(stage)
        for name, stage in results.consistency.items()
    }
    rows = pd.DataFrame(kept, index=["value", "low", "high"]).T.sort_values("value")
    figure, panel = bars(rows.value, "")
    panel.hlines(range(len(rows)), rows.low, rows.high, color="black")
    panel.set(xlim=(0, 1), xlabel="right answers that survive scrambling")
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    return Figure("overview", "The shorter the bar, the more order matters. Lines are 95% intervals.", figure)
