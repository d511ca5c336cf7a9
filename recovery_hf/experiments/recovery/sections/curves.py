"""Recovery against the steps of training, the length of a line, the amount of data and the window."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from recovery_hf.experiments.recovery.results import CELL, Results, faithfulness
from recovery_hf.experiments.recovery.sections import parts
from recovery_hf.report.page import Block, Figure, Section, Table, Unsupported
from recovery_hf.report.plots import look, panels
from recovery_hf.report.wording import counted
from recovery_hf.scoring.catalogue import CATALOGUE, headline, title

_RUN = [*CELL, "setup", "seed"]
_STILL_RISING = 0.03
_GREY = {"color": "0.35", "linewidth": 1}
_EDGES = [0, 5, 10, 20, 40, 80, float("inf")]
_BINS = ["≤5", "6–10", "11–20", "21–40", "41–80", ">80"]


def _curve_split(results: Results) -> str:
    """The test set, unless it was decoded at the last step alone."""
    every = all(run.cell.recipe.test_every_checkpoint for run in results.models)
    return "test" if every or "validation" not in set(results.trained.split) else "validation"


def _scores(results: Results, split: str, metrics: Iterable[str]) -> pd.DataFrame:
    """The models' rows that have a value for one of these metrics."""
    rows = results.trained.dropna(subset="value")
    return rows[(rows.split == split) & rows.metric.isin(list(metrics))]


def curve_figures(results: Results) -> list[Figure]:
    split, figures = _curve_split(results), []
    references = results.table[results.table.seed.isna() & (results.table.split == split)]
    by_cell = references.dropna(subset="value").set_index("system").groupby([*CELL, "metric"]).value
    levels = {key: values.to_dict() for key, values in by_cell}
    for part in parts.drawable(_scores(results, split, CATALOGUE)):
        rows = part.rows
        # A metric that was computed at one checkpoint alone makes no curve.
        points_drawn = rows.groupby("metric").step.transform("nunique")
        rows = rows[points_drawn == points_drawn.max()]
        figure, axes = panels(rows.metric.nunique())
        for panel, (metric, points) in zip(axes, rows.groupby("metric", sort=False), strict=True):
            for cell, runs in points.groupby(CELL, sort=False):
                style = parts.language_look(results, cell[1])
                steps = runs.groupby("step").value.agg(["mean", "std"])
                at = steps.index.astype(int)
                panel.plot(at, steps["mean"], **style)
                panel.errorbar(at, steps["mean"], steps["std"].fillna(0), fmt="none", color=style["color"])
                _draw_levels(panel, metric, style["color"], levels.get((*cell, metric), {}))
            panel.set(title=title(metric), xlabel="step", xlim=(0, None))
        panel.plot([], [], ":", label="copy (floor)", **_GREY)
        figures.append(part.figure("curves", figure, f"On the {split} lines."))
    return figures


def _draw_levels(panel: Any, metric: str, colour: str, levels: dict[str, float]) -> None:
    if CATALOGUE[metric].measures == "recovery" and CATALOGUE[metric].better == "higher":
        if "copy" in levels:
            panel.axhline(levels["copy"], color=colour, linestyle=":", linewidth=1.2)
        if "inverse" in levels:
            panel.axhline(levels["inverse"], linestyle="--", label="inverse (ceiling)", **_GREY)
    elif "original" in levels:
        panel.axhline(levels["original"], linestyle="-.", label="original lines", **_GREY)


def learning_curves(results: Results) -> Section:
    split, metrics = _curve_split(results), faithfulness(parts.beside_copy(results))
    rows = _scores(results, split, metrics)
    floor = results.table[(results.table.system == "copy") & (results.table.split == split)]
    rows = rows.merge(floor[[*CELL, "metric", "value"]], on=[*CELL, "metric"], suffixes=("", "_copy"))
    passed = rows.assign(step=rows.step.where(rows.value > rows.value_copy))
    passed = passed.groupby([*_RUN, "metric"], sort=False).step.min().unstack(sort=False).reset_index()
    caption = "The first checkpoint at which each run scores above copy; a dash if none does."
    return Section(
        "How recovery grows with training: the mean over seeds, with bars of one standard deviation.",
        [*curve_figures(results), parts.readable_table("passes-copy", caption, passed)],
        _pace(rows[rows.metric == metrics[0]], passed[metrics[0]]),
    )


def _pace(rows: pd.DataFrame, first_steps: pd.Series) -> str:
    """`rows` has one metric's scores, and `first_steps` the step at which each run passes copy in it."""
    curves = rows.groupby([*CELL, "setup", "step"]).value.mean().groupby([*CELL, "setup"])
    rising = curves.apply(lambda curve: curve.diff().iloc[-1]) > _STILL_RISING
    return (
        f"In {title(str(first_steps.name))}, the model passes copy in {first_steps.count()} of "
        f"{counted(len(first_steps), 'case')}. At the end, {rising.sum()} of {len(rising)} curves still rise."
    )


def best_checkpoints(results: Results) -> Section:
    metrics = [name for name in (*headline("recovery"), *headline("output")) if CATALOGUE[name].better]
    validation, test = _scores(results, "validation", metrics), _scores(results, "test", metrics)
    if validation.step.nunique() < 2:
        raise Unsupported("Needs validation lines and two or more checkpoints.")
    rising = validation.metric.map(lambda name: CATALOGUE[name].better == "higher")
    merit = validation.value.where(rising, -validation.value)
    best = validation.loc[merit.groupby([validation[key] for key in [*_RUN, "metric"]], sort=False).idxmax()]
    keys = [*_RUN, "metric", "step"]
    frame = best[[*keys, "value"]].merge(test[[*keys, "value"]], on=keys, how="left", suffixes=("", "_test"))
    frame = frame.rename(columns={"value": "validation", "value_test": "test"})
    ends_best = frame.groupby(_RUN).step.min() == validation.groupby(_RUN).step.max()
    caption = "The best step on the validation sample (the earliest, in a tie), and the test score there."
    return Section(
        "Which checkpoint each metric would choose, judged on validation data alone.",
        [parts.readable_table("best-checkpoints", caption, frame)],
        f"Every metric would choose the last one in {ends_best.sum()} of {counted(len(ends_best), 'case')}.",
    )


def sentence_length(results: Results) -> Section:
    metrics = faithfulness(parts.beside_copy(results))
    lines = results.lines[results.lines.setup.isin([*results.final.setup, "copy"])]
    lines = lines.assign(bin=pd.cut(lines.words, _EDGES, labels=False))
    groups = lines.groupby([*CELL, "setup", "bin"], sort=False)
    bins = parts.in_order(groups[metrics].mean().assign(lines=groups.line.nunique()).reset_index(), "bin")
    full = bins[bins.lines >= parts.FEWEST_LINES].dropna(subset=metrics, how="all")
    full = full[full.groupby([*CELL, "setup"]).bin.transform("size") > 1]
    trained, floor = full[full.setup != "copy"], full[full.setup == "copy"]
    blocks = [_length_figure(results, part, floor) for part in parts.drawable(trained)]
    answer, tables = _between_corpora(results, lines, metrics[0])
    frame = bins.assign(bin=[_BINS[index] for index in bins.bin]).rename(columns={"bin": "words"})
    all_bins = parts.readable_table("length-bins", "All the bins, with their sizes.", frame, folded=True)
    return Section(
        f"The test lines, binned by their number of words. A point needs {parts.FEWEST_LINES} or more lines.",
        [*tables, *blocks, all_bins],
        f"{answer} {_within_corpus(trained)}".strip(),
    )


def _length_figure(results: Results, part: parts.Part, floor: pd.DataFrame) -> Figure:
    metrics = faithfulness(part.rows)
    figure, axes = panels(len(metrics))
    for panel, metric in zip(axes, metrics, strict=True):
        for cell, points in part.rows.groupby(CELL, sort=False):
            style, copy = parts.language_look(results, cell[1]), floor.groupby(CELL).get_group(cell)
            panel.plot(points.bin, points[metric], **style)
            panel.plot(copy.bin, copy[metric], ":", color=style["color"], linewidth=1.2)
        used = sorted(set(part.rows.bin))
        panel.set_xticks(used, [_BINS[index] for index in used])
        panel.set(title=title(metric), xlabel="words in the line", ylim=(-0.03, 1.03))
    return part.figure("length", figure, "Dotted lines are copy.")


def _within_corpus(bins: pd.DataFrame) -> str:
    if bins.empty:
        return "The test lines are too few, or too alike in length, to compare within one corpus."
    rows = next(parts.comparable(bins)).rows
    metric = faithfulness(rows)[0]
    scores = rows.groupby("language", sort=False)[metric]
    return (
        f"Within {rows.corpus.iloc[0]}, from lines of {_BINS[rows.bin.min()]} words to "
        f"{_BINS[rows.bin.max()]}, {title(metric)} {parts.trend(scores.last() - scores.first())}."
    )


def _between_corpora(results: Results, lines: pd.DataFrame, metric: str) -> tuple[str, list[Table]]:
    """The corpora with the shortest and the longest lines, in the natural language that has the most."""
    words = lines.groupby("corpus").words.mean().sort_values()
    by_lang = words.groupby(lambda corpus: results.scoring[corpus].lang, dropna=False)
    corpora = max((same.index for _, same in by_lang), key=len)
    short, long = corpora[0], corpora[-1]
    scores = results.final.groupby(["language", "train_size", "setup", "corpus"], sort=False)[metric].mean()
    pairs = scores.unstack().reindex(columns=[short, long]).dropna()
    if short == long or pairs.empty:
        return "", []
    frame = pairs.add_prefix("on ").assign(change=pairs[long] - pairs[short]).reset_index()
    return (
        f"From the corpus “{short}” ({words[short]:.1f} words a line) to “{long}” ({words[long]:.1f}), "
        f"{title(metric)} {parts.trend(frame.change.set_axis(parts.names_of(frame)))}.",
        [parts.readable_table("length-corpora", f"Short against long lines: {title(metric)}.", frame)],
    )


def training_size(results: Results) -> Section:
    summary = "How recovery changes with the number of training lines."
    needs = "Needs two or more training sizes."
    return _dial(summary, parts.beside_copy(results), "train_size", "lines", needs)


def window_size(results: Results) -> Section:
    frame = parts.beside_copy(results)
    kinds = frame.language.str.extract(r"^((?:deterministic-)?local-shuffle)-w(\d+)$")
    frame = frame.assign(language=kinds[0], window=kinds[1]).dropna(subset="window").astype({"window": int})
    summary = "The same operation with a wider window: units move further, and nothing else changes."
    needs = "Needs one kind of local shuffle at two or more window sizes."
    return _dial(summary, frame, "window", "units a window", needs)


def _dial(summary: str, frame: pd.DataFrame, dial: str, unit: str, needs: str) -> Section:
    """The scores against the column `dial`, in every series of rows that differ only there."""
    series = [key for key in (*CELL, "setup") if key != dial]
    frame = frame[frame.groupby(series)[dial].transform("nunique") > 1].sort_values([*series, dial])
    if frame.empty:
        raise Unsupported(needs)
    metrics, name, blocks = faithfulness(frame), dial.replace("_", "-"), list[Block]()
    varying = [key for key in series if key != "setup" and frame[key].nunique() > 1] or ["language"]
    for number, (setup, rows) in enumerate(frame.groupby("setup"), 1):
        figure, axes = panels(len(faithfulness(rows)))
        ticks = sorted(set(rows[dial]))
        for panel, metric in zip(axes, faithfulness(rows), strict=True):
            for index, (key, points) in enumerate(rows.groupby(varying)):
                style = look(index)
                panel.plot(points[dial], points[metric], label=", ".join(map(str, key)), **style)
                panel.plot(points[dial], points[f"copy_{metric}"], ":", color=style["color"], linewidth=1.2)
            panel.set(title=title(metric), xlabel=parts.heading(dial), xscale="log")
            panel.set_xticks(ticks, [f"{value:,}" for value in ticks])
            panel.minorticks_off()
        blocks.append(Figure(f"{name}-{number}", f"{setup}. Dotted lines are copy.", figure, number > 1))
    scores = frame.groupby(series)[metrics[0]]
    change = (scores.last() - scores.first()).dropna()
    change.index = parts.names_of(change.reset_index())
    span = f"{frame[dial].min():,} to {frame[dial].max():,} {unit}"
    frame = frame[[*series, dial, *metrics, *(f"copy_{metric}" for metric in metrics)]]
    blocks.append(parts.readable_table(name, "Test scores, averaged over seeds.", frame))
    return Section(summary, blocks, f"From {span}, {title(metrics[0])} {parts.trend(change)}.")
