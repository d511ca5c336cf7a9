"""Dose and response: which ruler of damage predicts recovery."""

import numpy as np
import pandas as pd
from scipy import stats

from recovery_hf.experiments.recovery.claims.draws import interval
from recovery_hf.experiments.recovery.claims.evidence import Evidence
from recovery_hf.experiments.recovery.claims.rulers import FEWEST_LANGUAGES, agreement, measured
from recovery_hf.experiments.recovery.results import CELL, Results
from recovery_hf.experiments.recovery.sections.damage import entropy_caption
from recovery_hf.experiments.recovery.sections.naming import (
    Part,
    beside_copy,
    comparable,
    faithfulness,
    point_look,
)
from recovery_hf.report.page import Block, Figure, Section, Table, Unsupported
from recovery_hf.report.plots import panels
from recovery_hf.report.tables import interval_columns, number, with_intervals
from recovery_hf.report.wording import in_words
from recovery_hf.scoring.catalogue import title

_RULERS = (
    *("paper_input_adl", "exact_input_adl", "paper_surviving_arcs", "exact_surviving_arcs"),
    *("exact_length_kept", "input_perplexity", "local_entropy_m2", "local_entropy_m3"),
)
# Every order of up to this many languages is tried.
_EXACT_UP_TO = 9
_SAMPLED_ORDERS = 9999


def rank_correlation(first: pd.Series, second: pd.Series) -> tuple[float, float]:
    """Spearman's ρ and its two-sided permutation p-value; NaN for a constant side, or too few points."""
    if len(first) < FEWEST_LANGUAGES or first.nunique() < 2 or second.nunique() < 2:
        return np.nan, np.nan
    x, y = (stats.zscore(stats.rankdata(side)) for side in (first, second))
    test = stats.permutation_test(
        (x,),
        lambda shuffled, axis: 1 + np.abs((shuffled * y).mean(axis=axis)),
        permutation_type="pairings",
        alternative="greater",
        n_resamples=np.inf if len(first) <= _EXACT_UP_TO else _SAMPLED_ORDERS,
        rng=np.random.default_rng(0),
    )
    return float((x * y).mean()), float(test.pvalue)


def dose_and_response(results: Results, evidence: Evidence) -> Section:
    metrics = [metric for metric in faithfulness(results) if metric != "bleu"] or ["bleu"]
    damage = results.reference("input")
    rulers = [ruler for ruler in _RULERS if ruler in damage]
    frame = beside_copy(results, metrics).join(damage[rulers], on=CELL)
    outcomes = {metric: title(metric) for metric in metrics}
    for metric in metrics:
        room = 1 - frame[f"copy_{metric}"]
        frame[f"{metric}_gain"] = (frame[metric] - frame[f"copy_{metric}"]) / room.where(room > 0)
        outcomes[f"{metric}_gain"] = f"gain in {title(metric)}"
    parts = [part for part in comparable(frame) if len(part.rows) >= 3]
    if not (parts and rulers):
        raise Unsupported("Needs three or more languages with one objective and one decoder.")
    answer, blocks = _best_ruler(evidence, rulers)
    blocks += [_scatter(results, part, rulers, metrics[-1]) for part in parts]
    blocks += [_correlations(part, rulers, outcomes) for part in parts if len(part.rows) >= FEWEST_LANGUAGES]
    return Section(
        "Each ruler against recovery, and against the gain over copy. The gain matters because surviving "
        "arcs "
        "is close to the score for doing nothing. " + entropy_caption(results),
        [*blocks, Table("dose", "The points behind these figures.", frame, folded=True)],
        answer,
    )


def _best_ruler(evidence: Evidence, rulers: list[str]) -> tuple[str, list[Block]]:
    group, found = max(evidence.groups, key=lambda one: len(one.languages)), []
    for ruler in rulers:
        if len(languages := measured(group, ruler)) >= FEWEST_LANGUAGES:
            ends = vars(interval(agreement(group, ruler, languages))).values()
            found.append(
                {"ruler": ruler, "languages": len(languages), **interval_columns("correlation", *ends)}
            )
    if not found:
        return f"These languages are too few to say: a correlation needs {FEWEST_LANGUAGES} or more.", []
    frame = pd.DataFrame(found).sort_values("correlation", ascending=False, kind="stable")
    titled = frame.assign(ruler=frame.ruler.map(title))
    sure = titled.ruler[titled.correlation_ci_low > 0]
    answer = (
        f"The best is {titled.ruler.iloc[0]}, with a rank correlation of {frame.correlation.iloc[0]:.2f}. "
    )
    answer += (
        f"Surely better than chance: {in_words(sure)}." if len(sure) else "None is surely better than chance."
    )
    caption = (
        f"How well less damage goes with more gain in {title(evidence.metric)}: {group.corpus}, "
        f"{group.size:,} lines, {group.setup}. Invertible languages are compared among themselves, and so "
        "are the others. The intervals are over languages, lines and seeds."
    )
    return answer, [Table("rulers", caption, frame, with_intervals(titled))]


def _scatter(results: Results, part: Part, rulers: list[str], metric: str) -> Figure:
    figure, axes = panels(len(rulers), columns=4, height=2.1, sharey=True)
    for panel, ruler in zip(axes, rulers, strict=True):
        for _, row in part.rows.iterrows():
            style = point_look(results, row.language)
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
    return part.figure("dose", figure, "Filled points are scores; hollow ones are gains over copy.")


def _correlations(part: Part, rulers: list[str], outcomes: dict[str, str]) -> Table:
    rows = part.rows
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
    caption = (
        f"{part.caption}: plain rank correlations (Spearman's ρ), with {kind} permutation p-values that are "
        "not corrected for their number."
    )
    return Table(f"correlations-{part.name}", caption, frame, shown, folded=True)
