"""Dose and response: which ruler of damage predicts recovery."""

from math import factorial

import numpy as np
import pandas as pd
from scipy import stats

from recovery_hf.report.page import Figure, Section, Table, Unsupported
from recovery_hf.report.plots import panels
from recovery_hf.report.tables import number
from recovery_hf.scoring.catalogue import title
from recovery_hf.study.results import CELL, Results
from recovery_hf.study.sections.damage import entropy_caption
from recovery_hf.study.sections.naming import beside_copy, comparable, faithfulness, language_look

_RULERS = (
    *("paper_input_adl", "exact_input_adl", "paper_surviving_arcs", "exact_surviving_arcs"),
    *("exact_length_kept", "input_perplexity", "local_entropy_m2", "local_entropy_m3"),
)
# Every order of up to this many languages is tried.
_EXACT_UP_TO = 9


def rank_correlation(first: pd.Series, second: pd.Series) -> tuple[float, float]:
    """Spearman's ρ and its two-sided permutation p-value; NaN for a constant side, or under 3 points."""
    if len(first) < 3 or first.nunique() < 2 or second.nunique() < 2:
        return np.nan, np.nan
    x, y = (stats.zscore(stats.rankdata(side)) for side in (first, second))
    test = stats.permutation_test(
        (x,),
        lambda shuffled, axis: 1 + np.abs((shuffled * y).mean(axis=axis)),
        permutation_type="pairings",
        alternative="greater",
        n_resamples=factorial(_EXACT_UP_TO),
        rng=np.random.default_rng(0),
    )
    return float((x * y).mean()), float(test.pvalue)


def dose_and_response(results: Results) -> Section:
    metrics = [metric for metric in faithfulness(results) if metric != "bleu"] or ["bleu"]
    damage = results.reference("input")
    rulers = [ruler for ruler in _RULERS if ruler in damage]
    frame = beside_copy(results, metrics).join(damage[rulers], on=CELL)
    outcomes = {metric: title(metric) for metric in metrics}
    for metric in metrics:
        room = 1 - frame[f"copy_{metric}"]
        frame[f"{metric}_gain"] = (frame[metric] - frame[f"copy_{metric}"]) / room.where(room > 0)
        outcomes[f"{metric}_gain"] = f"gain in {title(metric)}"
    blocks: list[Figure | Table | str] = []
    for name, caption, rows in comparable(frame):
        if len(rows) >= 3:
            blocks.append(_scatter(results, name, caption, rows, rulers, metrics[-1]))
            blocks += _correlations(name, caption, rows, rulers, outcomes)
    if not blocks:
        raise Unsupported("Needs three or more languages with one objective and one decoder.")
    return Section(
        "Each ruler against recovery, and against the gain over copy, (score − copy) / (1 − copy). The gain "
        "matters because surviving arcs is close to the score for doing nothing. " + entropy_caption(results),
        [*blocks, Table("dose", "The points behind these figures.", frame, folded=True)],
    )


def _scatter(
    results: Results, name: str, caption: str, rows: pd.DataFrame, rulers: list[str], metric: str
) -> Figure:
    invertible = {cell.language: data["language"]["invertible"] for cell, data in results.datasets.items()}
    figure, axes = panels(len(rulers), columns=4, height=2.1, sharey=True)
    for panel, ruler in zip(axes, rulers, strict=True):
        for _, row in rows.iterrows():
            style = language_look(results, row.language) | {"linestyle": "", "markersize": 7}
            style["label"] += " (invertible)" * invertible[row.language]
            panel.plot(
                [row[ruler]] * 2, [row[metric], row[f"{metric}_gain"]], color=style["color"], linewidth=0.6
            )
            panel.plot(row[ruler], row[metric], **style)
            panel.plot(
                row[ruler], row[f"{metric}_gain"], **style | {"label": None, "markerfacecolor": "white"}
            )
        panel.set(xlabel=title(ruler))
        panel.margins(0.1)
    figure.supylabel(title(metric), fontsize=9)
    return Figure(
        f"dose-{name}", f"{caption}. Filled points are scores; hollow ones are gains over copy.", figure
    )


def _correlations(
    name: str, caption: str, rows: pd.DataFrame, rulers: list[str], outcomes: dict[str, str]
) -> list[Table | str]:
    found = []
    for ruler in rulers:
        for outcome in outcomes:
            known = rows[[ruler, outcome]].dropna()
            found.append((ruler, outcome, *rank_correlation(known[ruler], known[outcome]), len(known)))
    frame = pd.DataFrame(found, columns=["ruler", "outcome", "rho", "p_value", "languages"])
    text = [
        "–" if pd.isna(row.rho) else f"{row.rho:+.2f} (p {number(row.p_value)})" for row in frame.itertuples()
    ]
    shown = frame.assign(text=text).set_index(["ruler", "outcome"]).text.unstack(sort=False)
    shown = shown.rename(index=title, columns=outcomes).reset_index()
    kind = "exact" if len(rows) <= _EXACT_UP_TO else "sampled"
    verdict = (
        f"{(frame.p_value < 0.05).sum()} of these {frame.rho.count()} correlations have p below 0.05, before "
        f"any correction for their number. With {len(rows)} languages, p cannot fall below "
        f"{2 / factorial(len(rows)):.2g}."
    )
    return [
        Table(
            f"correlations-{name}",
            f"{caption}: Spearman's ρ, with {kind} permutation p-values.",
            frame,
            shown,
        ),
        verdict,
    ]
