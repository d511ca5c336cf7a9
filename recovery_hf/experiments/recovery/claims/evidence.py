"""What the claims are judged on: each line's scores, in groups within which languages compare."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from recovery_hf.decoding.config import DECODERS
from recovery_hf.experiments.recovery.claims.draws import Draws, interval, mean_draws, share
from recovery_hf.experiments.recovery.results import CELL, Results
from recovery_hf.report.page import Unsupported

GROUP = ["corpus", "train_size", "setup"]
# The paper argues from triple F1. The others stand in for it where a study has no parser.
_METRICS = ("f1", "arcs_restored", "bleu", "exact_match")
_NEEDS_A_SCORE = "Needs exact_match, bleu, arcs_restored or f1 among the metrics."


@dataclass(frozen=True)
class Evidence:
    """`lines` and `earlier` are as in `Results`. `damage` has a row for each cell, with its rulers."""

    lines: pd.DataFrame
    earlier: pd.DataFrame
    damage: pd.DataFrame
    invertible: Mapping[str, bool]

    @classmethod
    def of(cls, results: Results) -> "Evidence":
        invertible = {name: language.invertible for name, language in results.languages.items()}
        return cls(results.lines, results.earlier_lines, results.reference("input"), invertible)

    @cached_property
    def metric(self) -> str:
        """The score that stands for recovery."""
        trained = self.lines[self.lines.system.isin(DECODERS)]
        for metric in _METRICS:
            if metric in trained and trained[metric].notna().any():
                return metric
        raise Unsupported(_NEEDS_A_SCORE)

    @cached_property
    def groups(self) -> list["Group"]:
        """Those nearest to the paper's set-up come first: no English, free decoding, the most data."""
        trained = self.lines[self.lines.system.isin(DECODERS)]
        if trained.empty:
            raise Unsupported(_NEEDS_A_SCORE)
        words = trained.groupby("corpus").words.mean()
        groups = [
            Group(self, corpus, int(size), setup, tuple(rows.language.unique()), words[corpus])
            for (corpus, size, setup), rows in trained.groupby(GROUP, sort=False)
        ]
        return sorted(groups, key=lambda one: ("English" in one.setup, not one.is_free, -one.size, one.words))

    def with_languages(self, *languages: str, free: bool = False) -> list["Group"]:
        found = [group for group in self.groups if set(languages) <= set(group.languages)]
        if not (found := [group for group in found if group.is_free or not free]):
            decoding = "free decoding" if free else "one decoder"
            raise Unsupported(f"Needs {', '.join(languages)}, with {decoding}.")
        return found

    @cached_property
    def by_system(self) -> dict[tuple, pd.DataFrame]:
        return dict(list(self.lines.groupby([*CELL, "setup"], sort=False)))


@dataclass(frozen=True)
class Group:
    """One corpus, size and system. `words` is the mean of a test line; `lengths` may keep only some lines."""

    evidence: Evidence = field(repr=False, compare=False)
    corpus: str
    size: int
    setup: str
    languages: tuple[str, ...]
    words: float
    lengths: tuple[float, float] | None = None

    @property
    def is_free(self) -> bool:
        return self.setup.startswith("free ")

    @property
    def text(self) -> str:
        return self.corpus + (" ({:.0f} to {:.0f} words)".format(*self.lengths) if self.lengths else "")

    def among(self, languages: Collection[str]) -> list[str]:
        return [language for language in languages if language in self.languages]

    def rows(self, language: str, setup: str | None = None) -> pd.DataFrame:
        return self.evidence.by_system[self.corpus, language, self.size, setup or self.setup]

    def mean(self, language: str, rows: pd.DataFrame, values: pd.Series, split: str = "test") -> Draws:
        """The mean of `values`, one for each of `rows`, over lines and seeds."""
        if self.lengths:
            values = values.where(rows.words.between(*self.lengths))
        table = (
            rows.assign(value=values, seed=rows.seed.fillna(0)).set_index(["seed", "line"]).value.unstack()
        )
        # The sizes of a corpus share its test lines, and differ in their validation lines.
        sample = (self.corpus, split, split == "test" or self.size)
        return mean_draws(table.to_numpy(float), sample, (self.corpus, language, self.size))

    def score(self, language: str, metric: str | None = None, setup: str | None = None) -> Draws:
        """A score from 0 to 1: the models', or that of the reference `setup`."""
        rows = self.rows(language, setup)
        return np.clip(self.mean(language, rows, rows[metric or self.evidence.metric]), 0, 1)

    def lead(self, language: str) -> Draws:
        return self.score(language) - self.score(language, setup="copy")

    def gain(self, language: str) -> Draws:
        """The share of the way from `copy` to a perfect score."""
        return share(self.lead(language), 1 - self.score(language, setup="copy"))

    def beats_copy(self, language: str) -> bool:
        return interval(self.lead(language)).low > 0

    def thirds(self) -> tuple["Group", "Group"]:
        """Its shortest and its longest third of the lines, as near as whole numbers of words allow."""
        words = self.rows(self.languages[0], "copy").words
        low, high = words.quantile([1 / 3, 2 / 3], interpolation="nearest")
        ends = (words.min(), low), (max(high, low + 1), words.max())
        short, long = (replace(self, lengths=end, words=words[words.between(*end)].mean()) for end in ends)
        return short, long
