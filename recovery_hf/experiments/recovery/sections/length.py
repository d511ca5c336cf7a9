"""Recovery against sentence length, between corpora and within each."""

import pandas as pd

from recovery_hf.experiments.recovery.results import CELL, Results
from recovery_hf.experiments.recovery.sections.naming import (
    FEWEST_LINES,
    Part,
    comparable,
    drawable,
    faithfulness,
    in_order,
    language_look,
    readable_table,
)
from recovery_hf.experiments.recovery.sections.wording import names_of, trend
from recovery_hf.report.page import Block, Figure, Section, Table
from recovery_hf.report.plots import panels
from recovery_hf.scoring.catalogue import title

_EDGES = [0, 5, 10, 20, 40, 80, float("inf")]
_BINS = ["≤5", "6–10", "11–20", "21–40", "41–80", ">80"]


def sentence_length(results: Results) -> Section:
    metrics = faithfulness(results)
    lines = results.lines[results.lines.setup.isin([*results.final.setup, "copy"])]
    lines = lines.assign(bin=pd.cut(lines.words, _EDGES, labels=False))
    groups = lines.groupby([*CELL, "setup", "bin"], sort=False)
    bins = in_order(groups[metrics].mean().assign(lines=groups.line.nunique()).reset_index(), "bin")
    full = bins[bins.lines >= FEWEST_LINES]
    full = full[full.groupby([*CELL, "setup"]).bin.transform("size") > 1]
    trained, floor = full[full.setup != "copy"], full[full.setup == "copy"]
    blocks: list[Block] = [_figure(results, part, floor, metrics) for part in drawable(trained)]
    answer = _within_corpus(trained, metrics[0])
    if between := _between_corpora(results, lines, metrics[0]):
        answer, blocks = between[0], [between[1], *([answer] if len(trained) else []), *blocks]
    frame = bins.assign(bin=[_BINS[index] for index in bins.bin]).rename(columns={"bin": "words"})
    return Section(
        f"The test lines, in bins by their number of words. A bin of under {FEWEST_LINES} lines is not "
        "drawn.",
        [*blocks, readable_table("length-bins", "All the bins, with their sizes.", frame, folded=True)],
        answer,
    )


def _figure(results: Results, part: Part, floor: pd.DataFrame, metrics: list[str]) -> Figure:
    figure, axes = panels(len(metrics))
    for panel, metric in zip(axes, metrics, strict=True):
        for cell, points in part.rows.groupby(CELL, sort=False):
            style, copy = language_look(results, cell[1]), floor.groupby(CELL).get_group(cell)
            panel.plot(points.bin, points[metric], **style)
            panel.plot(copy.bin, copy[metric], ":", color=style["color"], linewidth=1.2)
        used = sorted(set(part.rows.bin))
        panel.set_xticks(used, [_BINS[index] for index in used])
        panel.set(title=title(metric), xlabel="words in the line", ylim=(-0.03, 1.03))
    return part.figure("length", figure, "Dotted lines are copy.")


def _within_corpus(bins: pd.DataFrame, metric: str) -> str:
    if bins.empty:
        return "The test lines are too few, or too alike in length, to say."
    rows = next(comparable(bins)).rows
    scores = rows.groupby("language", sort=False)[metric]
    return (
        f"Within {rows.corpus.iloc[0]}, from lines of {_BINS[rows.bin.min()]} words to "
        f"{_BINS[rows.bin.max()]}, {title(metric)} {trend(scores.last() - scores.first())}."
    )


def _between_corpora(results: Results, lines: pd.DataFrame, metric: str) -> tuple[str, Table] | None:
    words = lines.groupby("corpus").words.mean().sort_values()
    short, long = words.index[0], words.index[-1]
    keys = ["language", "train_size", "setup"]
    scores = results.final.groupby([*keys, "corpus"], sort=False)[metric].mean().unstack()
    pairs = scores.reindex(columns=list(dict.fromkeys([short, long]))).dropna()
    if short == long or pairs.empty:
        return None
    frame = pairs.add_prefix("on ").assign(change=pairs[long] - pairs[short]).reset_index()
    return (
        f"From the corpus “{short}” ({words[short]:.1f} words a line) to “{long}” ({words[long]:.1f}), "
        f"{title(metric)} {trend(frame.change.set_axis(names_of(frame)))}.",
        readable_table("length-corpora", f"Short against long lines: {title(metric)}.", frame),
    )
