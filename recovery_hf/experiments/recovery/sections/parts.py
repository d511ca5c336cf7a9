"""What the sections share: readable names, looks, and the parts of a grid within which languages compare."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from typing import Any

import matplotlib.figure
import numpy as np
import pandas as pd

from recovery_hf.experiments.recovery.claims.evidence import NEEDS_A_SCORE
from recovery_hf.experiments.recovery.results import CELL, Results, faithfulness
from recovery_hf.report.page import Figure, Table, Unsupported
from recovery_hf.report.plots import look
from recovery_hf.report.wording import sorted_into
from recovery_hf.scoring.catalogue import title

_HEADINGS = {"train_size": "training lines", "setup": "system", "english_control": "knew natural text"}
# A point from fewer lines stays in the tables, and is not drawn.
FEWEST_LINES = 5
_MOST_LINES = 6
_MOST_UNFOLDED_ROWS = 12
_NOTICEABLE = 0.01


def heading(column: str) -> str:
    return _HEADINGS.get(column) or title(column)


def readable(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with plain-word headings, less the corpus, size and architecture where there is only one."""
    axes = ("corpus", "train_size", "architecture")
    same = [name for name in axes if name in frame and frame[name].nunique() == 1]
    return frame.drop(columns=same).rename(columns=heading)


def readable_table(name: str, caption: str, frame: pd.DataFrame, folded: bool | None = None) -> Table:
    """By default, a long table is folded."""
    titled = frame.assign(metric=frame.metric.map(title)) if "metric" in frame else frame
    if folded is None:
        folded = len(frame) > _MOST_UNFOLDED_ROWS
    return Table(name, caption, frame, readable(titled), folded)


def names_of(frame: pd.DataFrame) -> list[str]:
    """Each row's language, with whatever else tells it from the other rows."""
    forms = {"corpus": "{corpus}", "train_size": "{train_size:,} lines", "setup": "{setup}"}
    forms["architecture"] = "{architecture}"
    varying = [forms[key] for key in forms if key in frame and frame[key].nunique() > 1]
    form = f"{{language}} ({', '.join(varying)})" if varying else "{language}"
    return [form.format_map(row) for row in frame.to_dict("records")]


def trend(change: pd.Series) -> str:
    """`change` is indexed by name."""
    rises, falls = change >= _NOTICEABLE, change <= -_NOTICEABLE
    kinds = {"rises for": rises, "falls for": falls, "hardly changes for": ~rises & ~falls}
    return sorted_into({phrase: change.index[chosen] for phrase, chosen in kinds.items()})


def beside_copy(results: Results) -> pd.DataFrame:
    """The last test scores of faithfulness, with a `copy_METRIC` column for each."""
    metrics = faithfulness(results.final)
    if not metrics:
        raise Unsupported(NEEDS_A_SCORE)
    floor = results.reference("copy")[metrics].add_prefix("copy_")
    return results.final[[*CELL, "setup", *metrics]].dropna(subset=metrics, how="all").join(floor, on=CELL)


def in_order(bins: pd.DataFrame, column: str) -> pd.DataFrame:
    """Each system's rows together, with its numbered bins rising."""
    system = bins.groupby([*CELL, "setup"], sort=False).ngroup()
    return bins.iloc[np.lexsort((bins[column], system))]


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
        return Figure(f"{kind}-{self.name}", f"{self.caption}. {note}".strip(), figure, self.folded)


def comparable(frame: pd.DataFrame) -> Iterator[Part]:
    """By corpus, size and system: first the one with the most languages, then with the most data."""
    keys = [key for key in ("corpus", "train_size", "setup") if key in frame]
    groups = list(frame.groupby(keys, sort=False))
    groups.sort(key=lambda group: (-group[1].language.nunique(), -group[0][1]))
    for place, ((corpus, size, *setup), rows) in enumerate(groups):
        name = re.sub(r"\W+", "-", " ".join([corpus, str(size), *setup])).strip("-")
        yield Part(name, ", ".join([corpus, f"{size:,} lines", *setup]), rows, folded=place > 0)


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
