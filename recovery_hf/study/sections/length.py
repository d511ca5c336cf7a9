"""Recovery against sentence length, between corpora and within each."""

import pandas as pd

from recovery_hf.report.page import Figure, Section, Table
from recovery_hf.report.plots import panels
from recovery_hf.scoring.catalogue import title
from recovery_hf.study.results import CELL, Results
from recovery_hf.study.sections.naming import comparable, faithfulness, language_look, readable_table, trend

_EDGES = [0, 5, 10, 20, 40, 80, float("inf")]
_BINS = ["≤5", "6–10", "11–20", "21–40", "41–80", ">80"]


def sentence_length(results: Results) -> Section:
    metrics = faithfulness(results)
    lines = results.lines[results.lines.setup.isin([*results.final.setup, "copy"])]
    lines = lines.assign(bin=pd.cut(lines.words, _EDGES, labels=False))
    groups = lines.groupby([*CELL, "setup", "bin"], sort=False)
    bins = (
        groups[metrics]
        .mean()
        .assign(lines=groups.line.nunique())
        .reset_index()
        .sort_values("bin", kind="stable")
    )
    floor = bins[bins.setup == "copy"].groupby(CELL)
    blocks: list[Figure | Table | str] = [*_between_corpora(results, lines, metrics[0])]
    for name, caption, rows in comparable(bins[bins.setup != "copy"]):
        figure, axes = panels(len(metrics))
        for panel, metric in zip(axes, metrics, strict=True):
            for cell, points in rows.groupby(CELL, sort=False):
                style = language_look(results, cell[1])
                panel.plot(points.bin, points[metric], **style)
                copy = floor.get_group(cell)
                panel.plot(copy.bin, copy[metric], ":", color=style["color"], linewidth=1.2)
            used = sorted(set(rows.bin))
            panel.set_xticks(used, [_BINS[index] for index in used])
            panel.set(title=title(metric), xlabel="words in the line", ylim=(-0.03, 1.03))
        blocks.append(Figure(f"length-{name}", f"{caption}. Dotted lines are copy.", figure))
    frame = (
        bins.assign(bin=[_BINS[index] for index in bins.bin]).rename(columns={"bin": "words"}).sort_index()
    )
    blocks.append(readable_table("length-bins", "The bins, with their sizes.", frame, folded=True))
    return Section("Whether longer lines help or hurt recovery.", blocks)


def _between_corpora(results: Results, lines: pd.DataFrame, metric: str) -> list[Table | str]:
    words = lines.groupby("corpus").words.mean().sort_values()
    short, long = words.index[0], words.index[-1]
    keys = ["language", "train_size", "setup"]
    scores = results.final.groupby([*keys, "corpus"], sort=False)[metric].mean().unstack()
    pairs = scores.reindex(columns=list(dict.fromkeys([short, long]))).dropna()
    if short == long or pairs.empty:
        return ["Comparing short and long corpora needs two of them, at one training size."]
    change = pairs[long] - pairs[short]
    frame = pairs.add_prefix("on ").assign(change=change).reset_index()
    return [
        f"From {short} ({words[short]:.1f} words a line) to {long} ({words[long]:.1f}), "
        f"{trend(metric, change)}",
        readable_table("length-corpora", f"Short against long lines: {title(metric)}.", frame),
    ]
