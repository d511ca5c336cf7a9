"""What the stages have stored in one folder, less the numbers that would mean nothing."""

import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import nan
from pathlib import Path
from typing import Any, TypeVar, get_args

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import expit
from scipy.stats import binomtest
from scipy.stats.contingency import crosstab

from recovery_hf.core.intervals import estimate, ratio
from recovery_hf.experiments.redundancy.config import KIND, NEEDS_NUMPYRO, Comparison
from recovery_hf.experiments.redundancy.tasks import title
from recovery_hf.report.page import Unsupported
from recovery_hf.report.tables import interval_columns
from recovery_hf.runs.stage import Stage, Stored
from recovery_hf.runs.storage import is_finished, read_json, read_manifest
from recovery_hf.scoring import catalogue

T = TypeVar("T")
Interval = tuple[float, float, float]
Tasks = dict[str, tuple[Stored, Stored]]  # Each task's consistency and PMI.
_LEAST_ITEMS = 10
# Beyond these, the error of the sampling is no longer small beside the width of an interval.
_MOST_R_HAT, _LEAST_ESS, _MOST_DIVERGENT = 1.05, 100, 0.01


@dataclass(frozen=True)
class Fit:
    """A regression. If there is a reason why it is `withheld`, its `draws` and estimates have no values."""

    draws: pd.DataFrame
    summary: pd.DataFrame
    withheld: str
    settings: dict[str, Any]
    facts: dict[str, Any]

    @property
    def predictor(self) -> str:
        return catalogue.title(self.settings["predictor"])

    def slope(self, name: str = "pmi") -> pd.Series:
        """On the paper's scale of two standard deviations."""
        return self.draws[name] * 2 / self.settings["scale"]

    def curve(self, predictor: np.ndarray, task: str | None = None) -> np.ndarray:
        """Consistency at the mean length, as [draws, points]."""
        mean, unit = self.facts["scales"]["pmi"]
        own = f"[{task}]" if f"pmi[{task}]" in self.draws else ""
        intercept, slope = (self.draws[[name + own]].to_numpy() for name in ("intercept", "pmi"))
        return expit(intercept + slope * (predictor - mean) / unit)


@dataclass(frozen=True)
class Results:
    """A stage that has not finished is None, or is missing from its dict of tasks."""

    model: dict[str, Any] | None
    validation: Stored | None
    grammar: Stored | None
    consistency: dict[str, Stored]
    pmi: dict[str, Stored]
    regression: Stored | None
    comparisons: dict[str, Stored]
    losses: Sequence[float] = ()  # Of the reordering model's training, if that was done here.

    @property
    def tasks(self) -> Tasks:
        """Those of the regression. One with a fault would bend the others' estimates, so never joins them."""
        every = {
            name: (found, self.pmi[name]) for name, found in self.consistency.items() if name in self.pmi
        }
        return {name: stages for name, stages in every.items() if name not in self.faults} or every

    @cached_property
    def kept(self) -> dict[str, Interval]:
        return {name: consistency_of(stage) for name, stage in self.consistency.items()}

    @cached_property
    def faults(self) -> dict[str, str]:
        """Why a task has no slope: its classifier, or the reordering model, only guesses."""
        found = {name: reordering_fault(name, stage) for name, stage in self.pmi.items()}
        for name, stage in self.consistency.items():
            found[name] = classifier_fault(name, stage) or found.get(name, "")
        return {name: fault for name, fault in found.items() if fault}

    @cached_property
    def fitted(self) -> tuple[Fit, pd.DataFrame]:
        """The main fit, and its items."""
        if not self.tasks:
            raise Unsupported("It needs the `consistency`, `pmi` and `regression` stages.")
        if self.regression is None:
            regression_rows(self.tasks, "pmi")  # Says if the items would not do.
            raise Unsupported(f"The `regression` stage has not run. {NEEDS_NUMPYRO}")
        fitted = self.regression.facts["tasks"]
        tasks = {name: (self.consistency[name], self.pmi[name]) for name in fitted if name in self.pmi}
        items, _ = regression_rows(self.tasks | tasks, self.regression.settings["predictor"])
        if set(items.task) != set(fitted):
            raise Unsupported("The stored regression is of other tasks. Remove its folder and run again.")
        return self.as_fit(self.regression), items

    def as_fit(self, stage: Stored) -> Fit:
        summary = pd.read_json(io.StringIO(stage.facts["summary"])).set_index("parameter")
        tasks, draws, withheld = stage.facts["tasks"], stage.table, ""
        faulty = [task for task in tasks if task in self.faults]
        mixed = (summary.r_hat <= _MOST_R_HAT) & (summary.ess >= _LEAST_ESS)
        if faulty:
            withheld = self.faults[faulty[0]]
            if len(faulty) < len(tasks):
                withheld += " To fit the other tasks alone, remove `regression` and run again."
        elif not mixed.all() or stage.facts["divergences"] > _MOST_DIVERGENT * len(stage.table):
            withheld = "The chains did not converge. Raise `warmup` and `draws`, and remove `regression`."
        if withheld:
            summary[["estimate", "se", "ci_low", "ci_high", "outside_rope"]] = nan
            draws = draws.assign(**dict.fromkeys(summary.index, nan))
        return Fit(draws, summary, withheld, stage.settings, stage.facts)


def read_results(out: Path) -> Results:
    def read(pattern: str, names: Iterable[str]) -> dict[str, Stored]:
        found = {name: Stage.in_folder(out / pattern.format(name)).read() for name in names}
        return {name: stage for name, stage in found.items() if stage}

    tasks, losses = read_manifest(out, KIND).get("tasks", []), out / "model/loss.json"
    return Results(
        model=read_manifest(out / "model")["origin"] if is_finished(out / "model") else None,
        validation=Stage.in_folder(out / "validation").read(),
        grammar=Stage.in_folder(out / "grammar").read(),
        consistency=read("tasks/{}/consistency", tasks),
        pmi=read("tasks/{}/pmi", tasks),
        regression=Stage.in_folder(out / "regression").read(),
        comparisons=read("regression/{}", get_args(Comparison)),
        losses=[entry["loss"] for entry in read_json(losses)] if losses.is_file() else (),
    )


def needed(result: T | None, stage: str) -> T:
    """A stage's result, for a section that cannot do without it."""
    if not result:
        raise Unsupported(f"It needs the `{stage}` stage.")
    return result


def seems_mislabelled(stage: Stored) -> bool:
    """Accuracy is significantly below blind guessing, or would be far higher with the answers renamed."""
    facts, answered = stage.facts, stage.table.dropna(subset="prediction")
    confusion = crosstab(answered.prediction, answered.label).count
    renamed = int(confusion[linear_sum_assignment(confusion, maximize=True)].sum())
    as_it_is = max(facts["accuracy"], facts["chance"])
    # The best of all renamings flatters a classifier that only guesses, hence the strict level.
    gains = binomtest(renamed, len(answered), as_it_is, alternative="greater").pvalue < 0.001
    below = facts["accuracy_ci_high"] < 1 / len(set(stage.settings["outputs"]))
    return bool(gains or (below and len(confusion) > 1))


def classifier_fault(name: str, stage: Stored) -> str:
    """Why the answers that it has right say nothing of word order, if they do not."""
    accuracy, chance, items = stage.facts["accuracy"], stage.facts["chance"], len(stage.table)
    figures = f"accuracy on {items:,} items is {accuracy:.2f}; the commonest label gives {chance:.2f}"
    if seems_mislabelled(stage):
        return (
            f"On {title(name)} the classifier's answers are mapped to the wrong labels: {figures}. Correct "
            "--classifier-labels (or --labels, or `answers:`), and choose another --out."
        )
    return f"On {title(name)} the classifier is near chance: {figures}." if stage.facts["near_chance"] else ""


def reordering_fault(name: str, stage: Stored) -> str:
    redundancy, low, _ = by_sentence(stage.table, "redundancy")
    fault = f"The reordering model is no better than chance on {title(name)}"
    if low <= 0:
        return f"{fault}: redundancy is {redundancy:.2f}."
    if stage.facts.get("ranks_at_chance"):
        return f"{fault}: it does not rank true orders above random ones."
    return ""


def search_caveat(stage: Stored) -> str:
    """A causal LM's q is normalised over the orders that a search finds, which may not be all of them."""
    if "lm_beams" not in stage.settings:
        return ""
    caveat = " Over five words, order information is a lower bound here, and redundancy an upper bound."
    if stage.facts.get("ranks_at_chance"):
        caveat += " The bounds say nothing, since the model does not rank true orders above random ones."
    return caveat


def consistency_of(stage: Stored) -> Interval:
    """With its 95% interval, which resamples items. A classifier that guesses has none."""
    counts = stage.table[stage.table.scramblings > 0][["consistent", "scramblings"]]
    return (nan, nan, nan) if classifier_fault("", stage) else _pooled(counts)


def by_sentence(table: pd.DataFrame, column: str) -> Interval:
    """The mean of a column and its 95% interval, resampling sentences with all their scramblings."""
    rows = table.dropna(subset=column)
    if column == "redundancy":
        # The share of all the chance bits that q saves, in which long sentences weigh more.
        rows = rows.assign(saved=rows.chance_bits - rows.order_information)
        return _pooled(rows.groupby("sentence")[["saved", "chance_bits"]].sum())
    return _pooled(rows.groupby("sentence")[column].agg(["sum", "count"]))


def _pooled(fractions: pd.DataFrame) -> Interval:
    return (nan, nan, nan) if fractions.empty else estimate(fractions.to_numpy().tolist(), ratio)


def means_by_task(tables: Mapping[str, pd.DataFrame], *columns: str) -> pd.DataFrame:
    means = [
        pd.DataFrame(interval_columns(column, *by_sentence(table, column)) for table in tables.values())
        for column in columns
    ]
    return pd.DataFrame({"task": list(tables)}).join(means)


def with_ends(draws: pd.Series) -> Interval:
    """The mean, and the ends of its 95% interval."""
    return float(draws.mean()), float(draws.quantile(0.025)), float(draws.quantile(0.975))


def regression_rows(tasks: Tasks, predictor: str, seed: int = 0) -> tuple[pd.DataFrame, int]:
    """The rows for a predictor or a comparison, with the predictor as `pmi`; and how many had no value.

    As the paper's text has it, a row is an item that is right unscrambled, unless the comparison differs.
    """
    tables, placebo = [], np.random.default_rng(seed) if predictor == "placebo" else None
    for name, (consistency, pmi) in tasks.items():
        if predictor in ("released_code", "placebo"):
            rows = _released_code_rows(consistency.table, pmi.table, placebo)
        else:
            right = consistency.table.loc[consistency.table.correct, ["row", "scramblings", "consistent"]]
            rows = right.join(_item_means(pmi.table, predictor), on="row")
        tables.append(rows.assign(task=name)[["task", "row", "pmi", "length", "scramblings", "consistent"]])
    every = pd.concat(tables, ignore_index=True)
    rows = every[every.pmi.notna() & (every.scramblings > 0)].reset_index(drop=True)
    if len(rows) < _LEAST_ITEMS:
        raise Unsupported(f"It needs {_LEAST_ITEMS} items with a right answer and a value, not {len(rows)}.")
    if np.isclose(rows.pmi.std(), 0):
        raise Unsupported("It needs items that differ in the predictor.")
    if predictor in ("released_code", "placebo") and rows.consistent.all():
        raise Unsupported("It needs an item that is answered wrongly as it stands, and rightly if scrambled.")
    return rows, len(every) - len(rows)


def _item_means(sentences: pd.DataFrame, predictor: str) -> pd.DataFrame:
    means = sentences.groupby("row").mean(numeric_only=True, skipna=False)
    if predictor == "redundancy":
        # A ratio of sums, since a sentence of one word has no redundancy of its own.
        means["redundancy"] = 1 - means.order_information / means.chance_bits.where(means.chance_bits > 0)
    return pd.DataFrame({"pmi": means[predictor], "length": means.words})


def _released_code_rows(
    items: pd.DataFrame, sentences: pd.DataFrame, placebo: np.random.Generator | None
) -> pd.DataFrame:
    """A row is a scrambling that is answered rightly. Its outcome is whether the unscrambled item is too.

    The placebo hands each item all the outcomes of a random other one.
    """
    items = items.dropna(subset="prediction")
    right = items.filter(regex=r"^prediction_\d+$").eq(items.label, axis=0)
    outcomes = right.set_axis(range(1, right.shape[1] + 1), axis=1).assign(plain_right=items.correct)
    outcomes["row"] = placebo.permutation(items.row.to_numpy()) if placebo else items.row
    answers = outcomes.melt(["row", "plain_right"], var_name="scrambling", value_name="scrambled_right")
    per_word = sentences.assign(q=sentences.log2_q / sentences.words, p=sentences.log2_p / sentences.words)
    groups = per_word.groupby(["row", "scrambling"])[["q", "p", "words"]]
    means, minima = groups.mean(skipna=False), groups.min(skipna=False)
    both = pd.DataFrame({"of_means": means.q - means.p, "of_minima": minima.q - minima.p})
    both["length"] = means.words
    kept = answers[answers.scrambled_right].astype({"scrambling": int}).join(both, on=["row", "scrambling"])
    # The step in question: which aggregate a row gets depends on its outcome.
    predictor = kept.of_means.where(kept.plain_right, kept.of_minima)
    return kept.assign(pmi=predictor, scramblings=1, consistent=kept.plain_right.astype(int))
