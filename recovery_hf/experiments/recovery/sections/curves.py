"""Recovery against the steps of training, the length of a line, the amount of data and the window."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from recovery_hf.experiments.recovery.analysis import Analysis
from recovery_hf.experiments.recovery.claims.evidence import STILL_RISING, Group
from recovery_hf.experiments.recovery.claims.jackknife import interval
from recovery_hf.experiments.recovery.results import CELL, faithfulness
from recovery_hf.experiments.recovery.sections import parts
from recovery_hf.report.page import Block, Figure, Section, Unsupported
from recovery_hf.report.plots import look, panels
from recovery_hf.report.tables import interval_columns
from recovery_hf.report.wording import sorted_into
from recovery_hf.scoring.catalogue import headline, title

_GREY = {"color": "0.35", "linewidth": 1}
_BINS = {"≤5": (0, 5), "6–10": (6, 10), "11–20": (11, 20), "21–40": (21, 40), ">40": (41, float("inf"))}


def curve_figures(study: Analysis, measures: str = "recovery") -> list[Figure]:
    """The headline metrics of one kind, by step. One that was computed at one checkpoint makes no curve."""
    rows, figures = study.curves[study.curves.metric.isin(headline(measures))], []
    rows = rows[rows.groupby([*CELL, "setup", "metric"]).step.transform("nunique") > 1]
    level, label = ("copy", "copy") if measures == "recovery" else ("original", "the originals")
    levels = study.table[study.table.system == level].groupby([*CELL, "split", "metric"]).value.mean()
    for part in parts.drawable(rows):
        figure, axes = panels(part.rows.metric.nunique(), height=2.1)
        for panel, (metric, points) in zip(axes, part.rows.groupby("metric", sort=False), strict=True):
            for key, runs in points.groupby([*CELL, "split"], sort=False):
                style = parts.language_look(study, key[1])
                steps = runs.groupby("step").value.agg(["mean", "std"]).astype(float)
                panel.errorbar(steps.index.astype(int), steps["mean"], steps["std"].fillna(0), **style)
                if (*key, metric) in levels:
                    panel.axhline(levels[*key, metric], color=style["color"], linestyle=":", linewidth=1.2)
                    panel.plot([], [], ":", label=label, **_GREY)
            panel.set(title=title(metric), xlabel="step", xlim=(0, None))
        is_repeated = part.rows.groupby("language").seed.nunique().max() > 1
        bars = ", with bars of one standard deviation over seeds" if is_repeated else ""
        note = f"On the {part.rows.split.iloc[0]} lines{bars}."
        figures.append(part.figure("curves" if measures == "recovery" else measures, figure, note))
    return figures


def learning_curves(study: Analysis) -> Section:
    group, rising, level = study.evidence.shown[0], [], []
    for name in group.languages:
        rises = pd.Series({title(one.metric): one.late_rise(name) for one in group.by_metric}).dropna()
        if rises.max() > STILL_RISING:
            rising.append(f"{name} ({rises.max():+.2f} in {rises.idxmax()})")
        elif len(rises):
            level.append(name)
    found = sorted_into({"were still rising for": rising, "had stopped rising for": level})
    if not found:
        raise Unsupported("Needs a checkpoint in the first three quarters of training.")
    return Section(
        "A rise is measured from the last checkpoint in the first three quarters of training, and counts if "
        f"it is over {STILL_RISING}. A falling learning rate flattens a curve too.",
        curve_figures(study),
        f"When training ended, the scores {found}.",
    )


def sentence_length(study: Analysis) -> Section:
    points = [
        _point(group.between(*ends), language) | {"words": label, "place": ends[0], "lines": lines}
        for group, language in _each_language(study)
        for label, ends in _BINS.items()
        for lines in [group.rows(language, "copy").words.between(*ends).sum()]
        if lines >= parts.FEWEST_LINES
    ]
    needs = f"Needs {parts.FEWEST_LINES} or more test lines in each of two ranges of length."
    return _dial("length", points, "words", "the shortest lines to the longest", needs)


def longer_corpus(study: Analysis) -> Section:
    points = [
        _point(group, language)
        | {"corpus": f"{group.corpus}\n({group.words:.0f} words)", "place": group.words}
        for group, language in _each_language(study)
        if study.evidence.langs[group.corpus] == study.evidence.langs[study.evidence.shown[0].corpus]
    ]
    needs = "Needs two corpora in one natural language."
    return _dial(
        "corpus", points, "corpus", "the corpus with the shortest lines to that with the longest", needs
    )


def training_size(study: Analysis) -> Section:
    points = [_point(group, language) | {"place": group.size} for group, language in _each_language(study)]
    return _dial(
        "train-size", points, "train_size", "the least data to the most", "Needs two training sizes."
    )


def window_size(study: Analysis) -> Section:
    points = []
    for group, language in _each_language(study):
        name = re.fullmatch(r"((?:deterministic-)?local-shuffle)-w(\d+)", language)
        if name:
            window = int(name[2])
            points.append(_point(group, language) | {"language": name[1], "window": window, "place": window})
    needs = "Needs one kind of local shuffle at two window sizes."
    return _dial("window", points, "window", "the narrowest window to the widest", needs)


def _each_language(study: Analysis) -> Iterator[tuple[Group, str]]:
    return ((group, language) for group in study.evidence.shown for language in group.languages)


def _point(group: Group, language: str) -> dict[str, Any]:
    """The score that sentences speak of, and the one for structure, each beside that of `copy`."""
    point = group.labels(language) | {"score": group.score(language), "metric": group.metric}
    for metric in (group.metric, group.metrics[-1]):
        scored = replace(group, metric=metric)
        point[metric] = scored.score(language).value
        point[f"copy_{metric}"] = scored.score(language, "copy").value
    return point


def _dial(name: str, points: Iterable[dict[str, Any]], dial: str, span: str, needs: str) -> Section:
    """The scores against the column `dial`, in every series of `points` that differ only there."""
    keys, frame = [key for key in (*CELL, "setup") if key != dial], pd.DataFrame(points)
    if frame.empty or not frame.duplicated(keys).any():
        raise Unsupported(needs)
    frame = frame[frame.duplicated(keys, keep=False)]
    series = [rows.sort_values("place") for _, rows in frame.groupby(keys, sort=False)]
    frame = pd.concat(rows.assign(change=[one - rows.score.iloc[0] for one in rows.score]) for rows in series)
    drawn = frame.assign(tick=frame[dial].astype(str)).drop(columns=dial)
    shown = next(parts.comparable(drawn))
    changes = shown.rows.groupby("language", sort=False).change.last().to_dict()
    is_clear = parts.any_clear(changes)
    figures = [_dial_figure(name, parts.heading(dial), part) for part in parts.drawable(drawn)]
    blocks: list[Block] = [figure if is_clear else replace(figure, folded=True) for figure in figures]
    table = frame.drop(columns=["score", "change", "place", "metric"]).assign(
        **interval_columns("change", *zip(*map(interval, frame.change), strict=True))
    )
    score = title(frame.metric.iloc[0])
    caption = f"Test scores, and the change in {score} from each first row, with its 95% interval."
    blocks.append(parts.readable_table(name, caption, table, folded=True))
    trend = parts.by_sign(changes, "rises for", "falls for", "shows no clear change for")
    return Section(
        "" if is_clear else f"This is for {shown.caption}.", blocks, f"From {span}, {score} {trend}."
    )


def _dial_figure(name: str, label: str, part: parts.Part) -> Figure:
    metrics, ticks = faithfulness(part.rows), list(part.rows.sort_values("place").tick.unique())
    figure, axes = panels(len(metrics), height=2.1)
    for panel, metric in zip(axes, metrics, strict=True):
        for index, (language, rows) in enumerate(part.rows.groupby("language", sort=False)):
            places, style = rows.tick.map(ticks.index), look(index)
            panel.plot(places, rows[metric], label=language, **style)
            panel.plot(places, rows[f"copy_{metric}"], ":", color=style["color"], linewidth=1.2)
        panel.plot([], [], ":", label="copy", **_GREY)
        panel.set_xticks(range(len(ticks)), ticks)
        panel.set(title=title(metric), xlabel=label, ylim=(-0.03, 1.03))
    return part.figure(name, figure)
