"""What the claims are judged on: each line's scores, in groups within which languages compare."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from recovery_hf.decoding.systems import DECODERS
from recovery_hf.experiments.recovery.claims.jackknife import Estimate, interval, mean_of
from recovery_hf.experiments.recovery.results import CELL, Results, faithfulness
from recovery_hf.report.claims import FEWEST_SEEDS
from recovery_hf.report.page import Unsupported
from recovery_hf.scoring.catalogue import CATALOGUE, headline

# Languages are ranked within two kinds. With fewer, not even a perfect order has p below 0.05.
FEWEST_LANGUAGES = 6
# Above this score, there is too little room for a difference to show.
CEILING = 0.9
# A score that gains more than this in the last quarter of training has not stopped improving.
STILL_RISING = 0.03
# Below this, exact match hardly tells models apart.
_FEW_EXACT = 0.1
_NEEDS_A_SCORE = f"Needs one of these among the metrics: {', '.join(headline('recovery'))}."


@dataclass(frozen=True)
class Evidence:
    """`lines`, `earlier` and `curves` are as in `Results`. `damage` has each cell's damage metrics.

    `langs` has each corpus's natural language, and `synthetic` the corpora that are not real text.
    """

    lines: pd.DataFrame
    earlier: pd.DataFrame
    curves: pd.DataFrame
    damage: pd.DataFrame
    invertible: Mapping[str, bool]
    langs: Mapping[str, str | None]
    synthetic: Collection[str]
    convention: str
    # The claims ask for the same few scores many times.
    scores: dict[tuple, Estimate] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, results: Results) -> "Evidence":
        return cls(
            lines=results.lines,
            earlier=results.earlier_lines,
            curves=results.curves,
            damage=results.reference("input"),
            invertible={name: language.invertible for name, language in results.languages.items()},
            langs={corpus: scoring.lang for corpus, scoring in results.scoring.items()},
            synthetic={cell.corpus for cell, dataset in results.datasets.items() if dataset["synthetic"]},
            convention=results.config.scoring.convention,
        )

    @cached_property
    def groups(self) -> list["Group"]:
        """First the one with the most languages, then with the most data."""
        trained = self.lines[self.lines.system.isin(DECODERS)]
        if trained.empty:
            raise Unsupported("Needs a fine-tuned model that has been scored.")
        words, groups = trained.groupby("corpus").words.mean(), []
        for (corpus, size, setup), rows in trained.groupby(["corpus", "train_size", "setup"], sort=False):
            # The paper argues from triple F1. The others stand in for it where a corpus has no parser.
            metrics = faithfulness(rows)
            if metrics:
                languages = tuple(rows.language.unique())
                groups.append(Group(self, corpus, int(size), setup, metrics[-1], languages, words[corpus]))
        if not groups:
            raise Unsupported(_NEEDS_A_SCORE)
        return sorted(groups, key=lambda one: (-len(one.languages), -one.size))

    @cached_property
    def shown(self) -> list["Group"]:
        """The groups under the one score that the report's sentences speak of: exact match, or else BLEU."""
        first = self.groups[0]
        choices = first.by_metric[:2]
        telling = np.median([choices[0].score(language).value for language in first.languages]) >= _FEW_EXACT
        metric = choices[0 if telling else -1].metric
        return [replace(group, metric=metric) for group in self.groups if metric in group.metrics]

    @cached_property
    def testable(self) -> list["Group"]:
        """The groups that can test a claim, those nearest to the paper's set-up first."""
        real = [group for group in self.groups if group.corpus not in self.synthetic]
        if not real:
            raise Unsupported("A test needs real text, and this is synthetic.")
        groups = []
        for group in real:
            repeated = tuple(name for name in group.languages if group.seeds(name) >= FEWEST_SEEDS)
            if repeated:
                groups.append(replace(group, languages=repeated))
        if not groups:
            raise Unsupported(f"A test needs {FEWEST_SEEDS} seeds or more.")
        groups.sort(key=lambda one: (one.is_control, not one.is_free, not one.has_arcs, -one.size, one.words))
        return groups

    @cached_property
    def by_system(self) -> dict[tuple, pd.DataFrame]:
        return dict(list(self.lines.groupby([*CELL, "setup"], sort=False)))


@dataclass(frozen=True)
class Group:
    """One corpus, size and system, with the `metric` that stands for its recovery.

    `words` is the mean length of a test line; `lengths` may keep only some lines.
    """

    evidence: Evidence = field(repr=False, compare=False)
    corpus: str
    size: int
    setup: str
    metric: str
    languages: tuple[str, ...]
    words: float
    lengths: tuple[float, float] | None = None

    @property
    def is_free(self) -> bool:
        return self.setup.startswith("free ")

    @property
    def is_control(self) -> bool:
        return self.setup.endswith(" control)")

    @property
    def has_arcs(self) -> bool:
        return CATALOGUE[self.metric].needs is not None

    @property
    def metrics(self) -> list[str]:
        return faithfulness(self.rows(self.languages[0]))

    @property
    def by_metric(self) -> list["Group"]:
        return [replace(self, metric=metric) for metric in self.metrics]

    @property
    def text(self) -> str:
        if not self.lengths:
            return self.corpus
        return f"{self.corpus} ({self.lengths[0]:.0f} to {self.lengths[1]:.0f} words)"

    def __str__(self) -> str:
        return f"{self.corpus}, {self.size:,} training lines, {self.setup}"

    def compares_with(self, other: "Group") -> bool:
        """Whether the two have the same system, score and natural language."""
        same_lang = self.evidence.langs[self.corpus] == self.evidence.langs[other.corpus]
        return same_lang and (self.setup, self.metric) == (other.setup, other.metric)

    def among(self, languages: Collection[str]) -> list[str]:
        return [language for language in languages if language in self.languages]

    def rows(self, language: str, setup: str | None = None) -> pd.DataFrame:
        return self.evidence.by_system[self.corpus, language, self.size, setup or self.setup]

    def beside_originals(self, language: str, metric: str) -> pd.DataFrame:
        """The models' lines, with their `original`'s value of `metric`."""
        rows = self.rows(language)
        return rows.assign(original=rows.line.map(self.rows(language, "original").set_index("line")[metric]))

    def labels(self, language: str) -> dict[str, object]:
        return {"corpus": self.corpus, "language": language, "train_size": self.size, "setup": self.setup}

    def has(self, language: str, setup: str) -> bool:
        return (self.corpus, language, self.size, setup) in self.evidence.by_system

    def seeds(self, language: str) -> int:
        return self.rows(language).seed.nunique()

    def mean(self, language: str, rows: pd.DataFrame, values: pd.Series, split: str = "test") -> Estimate:
        """The mean of `values`, one for each of `rows`, over lines and seeds."""
        if self.lengths:
            values = values.where(rows.words.between(*self.lengths))
        table = pd.DataFrame({"seed": rows.seed.fillna(0), "line": rows.line, "value": values})
        table = table.set_index(["seed", "line"]).value.unstack()
        # The sizes of a corpus share its test lines, and differ in their validation lines.
        sample = (self.corpus, split, split == "test" or self.size)
        return mean_of(table.to_numpy(float), sample, (self.corpus, language, self.size))

    def score(self, language: str, setup: str | None = None) -> Estimate:
        """A score from 0 to 1: the models', or that of the reference `setup`."""
        key, known = (self, language, setup), self.evidence.scores
        if key not in known:
            rows = self.rows(language, setup)
            known[key] = self.mean(language, rows, rows[self.metric])
        return known[key]

    def lead(self, language: str, over: str = "copy") -> Estimate:
        return self.score(language) - self.score(language, setup=over)

    def gain(self, language: str) -> Estimate:
        """The share of the way from `copy` to a perfect score."""
        return self.lead(language) / (1 - self.score(language, setup="copy"))

    def beats_copy(self, language: str) -> bool:
        return interval(self.lead(language)).low > 0

    def at_ceiling(self, language: str) -> bool:
        return self.score(language).value >= CEILING

    def late_rise(self, language: str) -> float:
        """What the score gained since the last checkpoint in the first three quarters of training."""
        rows = self.evidence.curves
        own = pd.Series(self.labels(language) | {"metric": self.metric})
        curve = rows[(rows[own.index] == own).all(axis=1)].groupby("step").value.mean()
        before = curve[curve.index <= 0.75 * curve.index.max()] if len(curve) else curve
        return curve.iloc[-1] - before.iloc[-1] if len(before) else np.nan

    def between(self, fewest: float, most: float) -> "Group":
        """Only the lines with so many words."""
        words = self.rows(self.languages[0], "copy").words
        return replace(self, lengths=(fewest, most), words=words[words.between(fewest, most)].mean())

    def thirds(self) -> tuple["Group", "Group"]:
        """Its shortest and its longest third of the lines, as near as whole numbers of words allow."""
        words = self.rows(self.languages[0], "copy").words
        low, high = words.quantile([1 / 3, 2 / 3], interpolation="nearest")
        return self.between(words.min(), low), self.between(max(high, low + 1), words.max())

    def measured(self, *metrics: str) -> list[str]:
        """The languages with these damage metrics, and with the model and `copy` below the ceiling."""
        damage = self.evidence.damage.reindex(columns=list(metrics))
        return [
            language
            for language in self.languages
            if damage.loc[self.corpus, language, self.size].notna().all()
            and max(self.score(language).value, self.score(language, setup="copy").value) < CEILING
        ]

    def agreement(self, metric: str, languages: list[str]) -> Estimate:
        """The rank correlation of less damage with more gain: 1 if `metric` orders the languages rightly.

        It is a partial correlation: invertible languages are compared with one another, and so are those
        that lose information. The uncertainty is over languages, since the claim is about them at large.
        """
        evidence = self.evidence
        sign = 1 if CATALOGUE[metric].better == "higher" else -1
        mildness = sign * evidence.damage[metric].loc[[(self.corpus, name, self.size) for name in languages]]
        gains = [self.gain(language).value for language in languages]
        points = np.column_stack([mildness, gains, [evidence.invertible[name] for name in languages]])
        without = [_partial_correlation(np.delete(points, index, axis=0)) for index in range(len(points))]
        return Estimate(_partial_correlation(points), {"languages": np.array(without)})


def _partial_correlation(points: np.ndarray) -> float:
    """Of the ranks in the first two columns, within each kind that the third marks."""
    ranks = pd.DataFrame(points[:, :2]).rank()
    x, y = (ranks - ranks.groupby(points[:, 2]).transform("mean")).to_numpy().T
    scale = np.sqrt((x @ x) * (y @ y))
    # A metric that gives all languages one value predicts nothing.
    return float(x @ y / scale) if scale > 1e-9 else 0.0
