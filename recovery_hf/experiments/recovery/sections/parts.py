"""What the sections share: readable names, looks, and the parts of a grid within which languages compare."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import ceil
from typing import Any

import matplotlib.figure
import numpy as np
import pandas as pd

from recovery_hf.experiments.recovery.claims.jackknife import Estimate, interval
from recovery_hf.experiments.recovery.results import Results
from recovery_hf.report.page import Figure, Table
from recovery_hf.report.plots import look
from recovery_hf.report.tables import with_intervals
from recovery_hf.report.wording import sorted_into
from recovery_hf.scoring.catalogue import title

_HEADINGS = {"train_size": "training lines", "setup": "system"}
# A mean over fewer lines is not shown.
FEWEST_LINES = 5
_MOST_LINES = 6
MOST_UNFOLDED_ROWS = 16


def heading(column: str) -> str:
    if column.startswith("copy_"):
        return f"copy's {title(column.removeprefix('copy_'))}"
    return _HEADINGS.get(column) or title(column)


def readable(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with plain-word headings, less the corpus, size and architecture where there is only one."""
    axes = ("corpus", "train_size", "architecture")
    same = [name for name in axes if name in frame and frame[name].nunique() == 1]
    if "train_size" in frame:
        frame = frame.assign(train_size=frame.train_size.map("{:,}".format))
    return frame.drop(columns=same).rename(columns=heading)


def readable_table(name: str, caption: str, frame: pd.DataFrame, folded: bool = False) -> Table:
    """A long table is always folded."""
    titled = frame.assign(metric=frame.metric.map(title)) if "metric" in frame else frame
    folded = folded or len(frame) > MOST_UNFOLDED_ROWS
    return Table(name, caption, frame, readable(with_intervals(titled)), folded)


def by_sign(differences: Mapping[str, Estimate], above: str, below: str, unclear: str) -> str:
    """`rises for a and b; falls for c`. A difference has a sign only if its interval excludes zero."""
    kinds: dict[str, list[str]] = {above: [], below: [], unclear: []}
    for name, difference in differences.items():
        _, low, high = interval(difference)
        kinds[above if low > 0 else below if high < 0 else unclear].append(name)
    return sorted_into(kinds)


def any_clear(differences: Mapping[str, Estimate]) -> bool:
    """A section that finds no difference says so, and folds the rest."""
    return any(low > 0 or high < 0 for _, low, high in map(interval, differences.values()))


def language_look(results: Results, language: str) -> dict[str, Any]:
    return look(results.config.languages.index(language)) | {"label": language}


def point_look(results: Results, language: str) -> dict[str, Any]:
    label = f"{language} (invertible)" if results.languages[language].invertible else language
    return language_look(results, language) | {"linestyle": "", "markersize": 7, "label": label}


@dataclass(frozen=True)
class Part:
    """Rows whose languages may be compared. A section shows its first part, and folds the others."""

    name: str
    caption: str
    rows: pd.DataFrame
    folded: bool

    def figure(self, kind: str, figure: matplotlib.figure.Figure, note: str = "") -> Figure:
        return Figure(f"{kind}-{self.name}", f"For {self.caption}. {note}".strip(), figure, self.folded)


def comparable(frame: pd.DataFrame) -> Iterator[Part]:
    """By corpus, size and system: first the one with the most languages, then with the most data."""
    keys = [key for key in ("corpus", "train_size", "setup") if key in frame]
    groups = [(rows.iloc[0], rows) for _, rows in frame.groupby(keys, sort=False)]
    groups.sort(key=lambda group: (-group[1].language.nunique(), -group[0].get("train_size", 0)))
    for place, (first, rows) in enumerate(groups):
        name = re.sub(r"\W+", "-", " ".join(str(first[key]) for key in keys)).strip("-")
        labels = (f"{first[key]:,} training lines" if key == "train_size" else first[key] for key in keys)
        yield Part(name, ", ".join(labels), rows, folded=place > 0)


def drawable(frame: pd.DataFrame) -> Iterator[Part]:
    """As `comparable`, with no more languages in a part than one figure can tell apart."""
    for part in comparable(frame):
        languages = part.rows.language.unique()
        shares = np.array_split(languages, ceil(len(languages) / _MOST_LINES))
        if len(shares) == 1:
            yield part
            continue
        for place, share in enumerate(shares, 1):
            name = part.name if place == 1 else f"{part.name}-part-{place}"
            caption = f"{part.caption}, part {place} of {len(shares)}"
            yield Part(name, caption, part.rows[part.rows.language.isin(share)], part.folded or place > 1)
