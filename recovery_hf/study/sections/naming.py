"""The names and looks that the sections share."""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from recovery_hf.report.page import Table, Unsupported
from recovery_hf.report.plots import look
from recovery_hf.scoring.catalogue import title
from recovery_hf.study.results import CELL, Results

_HEADINGS = {"train_size": "training lines", "setup": "system"}
FAITHFULNESS = ("exact_match", "bleu", "arcs_restored", "f1")


def heading(column: str) -> str:
    return _HEADINGS.get(column) or title(column)


def readable(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with plain-word headings, less the corpus and size where there is only one."""
    same = [name for name in ("corpus", "train_size") if name in frame and frame[name].nunique() == 1]
    return frame.drop(columns=same).rename(columns=heading)


def readable_table(name: str, caption: str, frame: pd.DataFrame, folded: bool = False) -> Table:
    titled = frame.assign(metric=frame.metric.map(title)) if "metric" in frame else frame
    return Table(name, caption, frame, readable(titled), folded)


def trend(metric: str, change: pd.Series) -> str:
    rises, falls = (change > 0).sum(), (change < 0).sum()
    return f"{title(metric)} rises in {rises} of {len(change)} cases and falls in {falls}."


def faithfulness(results: Results) -> list[str]:
    """The study's metrics that run from 0 to 1 and compare a prediction with its original."""
    found = [metric for metric in FAITHFULNESS if metric in results.final]
    if not found:
        raise Unsupported("Needs exact_match, bleu, arcs_restored or f1 among the metrics.")
    return found


def beside_copy(results: Results, metrics: list[str]) -> pd.DataFrame:
    """The last test scores, with a `copy_METRIC` column for each."""
    floor = results.reference("copy")[metrics].add_prefix("copy_")
    return results.final[[*CELL, "setup", *metrics]].join(floor, on=CELL)


def language_look(results: Results, language: str) -> dict[str, Any]:
    return look(results.config.languages.index(language)) | {"label": language}


def comparable(frame: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """The groups within which languages may be compared: a file name, a caption, and the rows."""
    for (corpus, size, setup), rows in frame.groupby(["corpus", "train_size", "setup"], sort=False):
        name = re.sub(r"\W+", "-", f"{corpus} {size} {setup}").strip("-")
        yield name, f"{corpus}, {size:,} lines, {setup}", rows
