"""Scores across checkpoints: the curves, when each run passes `copy`, and which checkpoint is best."""

from typing import Any

import pandas as pd

from recovery_hf.experiments.recovery.results import CELL, Results
from recovery_hf.experiments.recovery.sections.naming import (
    FAITHFULNESS,
    drawable,
    faithfulness,
    language_look,
    readable_table,
)
from recovery_hf.experiments.recovery.sections.wording import names_of
from recovery_hf.report.page import Figure, Section, Unsupported
from recovery_hf.report.plots import panels
from recovery_hf.report.wording import counted, in_words
from recovery_hf.scoring.catalogue import CATALOGUE, title

_RUN = [*CELL, "setup", "seed"]
_LEVELS = ("copy", "inverse", "original")
_STILL_RISING = 0.03
_GREY = {"color": "0.35", "linewidth": 1}


def curve_split(results: Results) -> str:
    """The test set, unless it was decoded at the last step alone."""
    every = all(run.cell.recipe.test_every_checkpoint for run in results.models)
    return "test" if every or "validation" not in set(results.trained.split) else "validation"


def curve_figures(results: Results) -> list[Figure]:
    split, figures = curve_split(results), []
    references = results.table[results.table.seed.isna() & (results.table.split == split)]
    levels = references.set_index([*CELL, "system", "metric"]).value.to_dict()
    for part in drawable(results.trained[results.trained.split == split]):
        rows = part.rows
        # A metric that was computed at one checkpoint alone makes no curve.
        points_drawn = rows.groupby("metric").step.transform("nunique")
        rows = rows[points_drawn == points_drawn.max()]
        figure, axes = panels(rows.metric.nunique())
        for panel, (metric, points) in zip(axes, rows.groupby("metric", sort=False), strict=True):
            for cell, runs in points.groupby(CELL, sort=False):
                style = language_look(results, cell[1])
                steps = runs.groupby("step").value.agg(["mean", "std"])
                at = steps.index.astype(int)
                panel.plot(at, steps["mean"], **style)
                panel.errorbar(at, steps["mean"], steps["std"].fillna(0), fmt="none", color=style["color"])
                _draw_levels(
                    panel, metric, style["color"], {s: levels.get((*cell, s, metric)) for s in _LEVELS}
                )
            panel.set(title=title(metric), xlabel="step", xlim=(0, None))
        panel.plot([], [], ":", label="copy (floor)", **_GREY)
        figures.append(part.figure("curves", figure, f"On the {split} lines."))
    return figures


def _draw_levels(panel: Any, metric: str, colour: str, levels: dict[str, float | None]) -> None:
    if metric in (*FAITHFULNESS, "corpus_bleu", "chrf"):
        if levels["copy"] is not None:
            panel.axhline(levels["copy"], color=colour, linestyle=":", linewidth=1.2)
        if levels["inverse"] is not None:
            panel.axhline(levels["inverse"], linestyle="--", label="inverse (ceiling)", **_GREY)
    elif levels["original"] is not None:
        panel.axhline(levels["original"], linestyle="-.", label="original lines", **_GREY)


def learning_curves(results: Results) -> Section:
    split, metrics = curve_split(results), faithfulness(results)
    rows = results.trained[(results.trained.split == split) & results.trained.metric.isin(metrics)]
    floor = results.table[(results.table.system == "copy") & (results.table.split == split)]
    rows = rows.merge(floor[[*CELL, "metric", "value"]], on=[*CELL, "metric"], suffixes=("", "_copy"))
    passed = rows.assign(step=rows.step.where(rows.value > rows.value_copy))
    passed = passed.groupby([*_RUN, "metric"], sort=False).step.min().unstack(sort=False).reset_index()
    caption = "The first checkpoint at which each run scores above copy; a dash if none does."
    return Section(
        "How recovery grows with training: the mean over seeds, with bars of one standard deviation.",
        [
            *curve_figures(results),
            readable_table("passes-copy", caption, passed, folded=len(passed) > 12),
        ],
        _pace(rows[rows.metric == metrics[0]], passed[metrics[0]].dropna(), metrics[0]),
    )


def _pace(rows: pd.DataFrame, first_steps: pd.Series, metric: str) -> str:
    runs = counted(rows.groupby(_RUN).ngroups, "run")
    if first_steps.empty:
        answer = f"Not yet: in {title(metric)}, no checkpoint of the {runs} is ahead of copy."
    else:
        step = first_steps.quantile(0.5, interpolation="higher")
        answer = (
            f"In {title(metric)}, {len(first_steps)} of {runs} get ahead of copy, most of them by step "
            f"{step:,.0f}."
        )
    curves = rows.groupby([*CELL, "setup", "step"]).value.mean().groupby([*CELL, "setup"])
    last_rise = curves.apply(lambda curve: curve.diff().iloc[-1]).rename("rise").reset_index()
    if len(rising := last_rise[last_rise.rise > _STILL_RISING]):
        which = (
            in_words(names_of(rising, last_rise))
            if len(rising) < 3
            else f"{len(rising)} of {len(last_rise)} cases"
        )
        answer += f" At the end the score is still rising for {which}, so more training may get more back."
    return answer


def best_checkpoints(results: Results) -> Section:
    rows = results.trained[results.trained.metric.isin([*faithfulness(results), "perplexity"])].dropna(
        subset="value"
    )
    validation, test = (rows[rows.split == split] for split in ("validation", "test"))
    if validation.step.nunique() < 2:
        raise Unsupported("Needs validation lines and two or more checkpoints.")
    rising = validation.metric.map(lambda name: CATALOGUE[name].better == "higher")
    merit = validation.value.where(rising, -validation.value)
    best = validation.loc[merit.groupby([validation[key] for key in [*_RUN, "metric"]], sort=False).idxmax()]
    keys = [*_RUN, "metric", "step"]
    frame = best[[*keys, "value"]].merge(test[[*keys, "value"]], on=keys, how="left", suffixes=("", "_test"))
    frame = frame.rename(columns={"value": "validation", "value_test": "test"})
    all_last = (frame.groupby(_RUN).step.min() == validation.groupby(_RUN).step.max()).sum()
    disagree = (frame.groupby(_RUN).step.nunique() > 1).tolist()
    caption = (
        "The best step on the validation sample (the earliest, in a tie), and the test score at that step."
    )
    return Section(
        "Which checkpoint each metric would choose, judged on validation data alone.",
        [readable_table("best-checkpoints", caption, frame, folded=len(frame) > 12)],
        f"Every metric would choose the last checkpoint in {all_last} of {counted(len(disagree), 'run')}. "
        f"In {sum(disagree)}, the metrics disagree on which is best.",
    )
