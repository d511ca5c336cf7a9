"""Two dials: the number of training lines, and the width of the shuffle's window."""

import pandas as pd

from recovery_hf.experiments.recovery.results import CELL, Results
from recovery_hf.experiments.recovery.sections.naming import (
    beside_copy,
    faithfulness,
    heading,
    readable_table,
)
from recovery_hf.experiments.recovery.sections.wording import names_of, trend
from recovery_hf.report.page import Figure, Section, Table, Unsupported
from recovery_hf.report.plots import look, panels
from recovery_hf.scoring.catalogue import title


def training_size(results: Results) -> Section:
    summary = "How recovery changes with the number of training lines."
    series = ["corpus", "language", "setup"]
    if (found := _dial(results, beside_copy(results, faithfulness(results)), "train_size", series)) is None:
        raise Unsupported("Needs two or more training sizes.")
    return Section(summary, *found)


def window_size(results: Results) -> Section:
    frame = beside_copy(results, faithfulness(results))
    parts = frame.language.str.extract(r"^((?:deterministic-)?local-shuffle)-w(\d+)$")
    frame = frame.assign(language=parts[0], window=parts[1]).dropna(subset="window").astype({"window": int})
    if (found := _dial(results, frame, "window", [*CELL, "setup"])) is None:
        raise Unsupported("Needs one kind of local shuffle at two or more window sizes.")
    return Section(
        "The same operation with a wider window: tokens move further, and nothing else changes.", *found
    )


def _dial(
    results: Results, frame: pd.DataFrame, dial: str, series: list[str]
) -> tuple[list[Figure | Table | str], str] | None:
    frame = frame[frame.groupby(series)[dial].transform("nunique") > 1].sort_values([*series, dial])
    if frame.empty:
        return None
    metrics, name = faithfulness(results), dial.replace("_", "-")
    blocks: list[Figure | Table | str] = []
    varying = [key for key in series if key != "setup" and frame[key].nunique() > 1] or ["language"]
    for number, (setup, rows) in enumerate(frame.groupby("setup"), 1):
        figure, axes = panels(len(metrics))
        for panel, metric in zip(axes, metrics, strict=True):
            for index, (key, points) in enumerate(rows.groupby(varying)):
                panel.plot(points[dial], points[metric], label=", ".join(map(str, key)), **look(index))
                panel.plot(
                    points[dial], points[f"copy_{metric}"], ":", color=look(index)["color"], linewidth=1.2
                )
            panel.set(title=title(metric), xlabel=heading(dial), xscale="log")
            panel.set_xticks(sorted(set(rows[dial])), [f"{value:,}" for value in sorted(set(rows[dial]))])
            panel.minorticks_off()
        blocks.append(
            Figure(f"{name}-{number}", f"{setup}. Dotted lines are copy.", figure, folded=number > 1)
        )
    scores = frame.groupby(series)[metrics[0]]
    change = scores.last() - scores.first()
    change.index = names_of(change.reset_index())
    span = f"{frame[dial].min():,} to {frame[dial].max():,}"
    answer = (
        f"From {span} {'tokens a window' if dial == 'window' else 'lines'}, {title(metrics[0])} "
        f"{trend(change)}."
    )
    frame = frame[[*series, dial, *metrics, *(f"copy_{metric}" for metric in metrics)]]
    return [
        *blocks,
        readable_table(name, "Test scores, averaged over seeds.", frame, len(frame) > 12),
    ], answer
