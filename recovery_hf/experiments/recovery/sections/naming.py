"""The names and looks that the sections share."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import matplotlib.figure
import numpy as np
import pandas as pd

from recovery_hf.experiments.recovery.results import CELL, Results
from recovery_hf.report.page import Figure, Table, Unsupported
from recovery_hf.report.plots import look
from recovery_hf.scoring.catalogue import title

_HEADINGS = {"train_size": "training lines", "setup": "system"}
FAITHFULNESS = ("exact_match", "bleu", "arcs_restored", "f1")
# A point from fewer lines stays in the tables, and is not drawn.
FEWEST_LINES = 5
_MOST_LINES = 6


def heading(column: str) -> str:
    return _HEADINGS.get(column) or title(column)


def readable(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with plain-word headings, less the corpus and size where there is only one."""
    same = [name for name in ("corpus", "train_size") if name in frame and frame[name].nunique() == 1]
    return frame.drop(columns=same).rename(columns=heading)


def readable_table(name: str, caption: str, frame: pd.DataFrame, folded: bool = False) -> Table:
    titled = frame.assign(metric=frame.metric.map(title)) if "metric" in frame else frame
    return Table(name, caption, frame, readable(titled), folded)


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


def in_order(bins: pd.DataFrame, column: str) -> pd.DataFrame:
    """Each system's rows together, with its numbered bins rising."""
    system = bins.groupby([*CELL, "setup"], sort=False).ngroup()
    return bins.iloc[np.lexsort((bins[column], system))]


def language_look(results: Results, language: str) -> dict[str, Any]:
    return look(results.config.languages.index(language)) | {"label": language}


def point_look(results: Results, language: str) -> dict[str, Any]:
    label = language + " (invertible)" * results.languages[language].invertible
    return language_look(results, language) | {"linestyle": "", "markersize": 7, "label": label}


@dataclass(frozen=True)
class Part:
    """Rows whose languages may be compared. A section shows its first part, and folds the others."""

    name: str
    caption: str
    rows: pd.DataFrame
    folded: bool

    def figure(self, kind: str, figure: matplotlib.figure.Figure, note: str = "") -> Figure:
        return Figure(f"{kind}-{self.name}", f"{self.caption}. {note}".strip(), figure, self.folded)


def comparable(frame: pd.DataFrame) -> Iterator[Part]:
    """By corpus, size and system: first the one with the most languages, then with the most data."""
    groups = list(
        frame.groupby([key for key in ("corpus", "train_size", "setup") if key in frame], sort=False)
    )
    groups.sort(key=lambda group: (-group[1].language.nunique(), -group[0][1]))
    for place, ((corpus, size, *setup), rows) in enumerate(groups):
        name = re.sub(r"\W+", "-", " ".join([corpus, str(size), *setup])).strip("-")
        yield Part(name, ", ".join([corpus, f"{size:,} lines", *setup]), rows, folded=place > 0)


def drawable(frame: pd.DataFrame) -> Iterator[Part]:
    """As `comparable`, with no more languages in a part than one figure can tell apart."""
    for part in comparable(frame):
        languages = part.rows.language.unique()
        shares = np.array_split(languages, -(-len(languages) // _MOST_LINES))
        for place, share in enumerate(shares, 1):
            name = part.name + f"-part-{place}" * (place > 1)
            caption = part.caption + f", part {place} of {len(shares)}" * (len(shares) > 1)
            yield Part(name, caption, part.rows[part.rows.language.isin(share)], part.folded or place > 1)
