"""The rows that each regression is fitted on: the paper's text, its released code, and a placebo."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from recovery_hf.experiments.redundancy.config import Comparison
from recovery_hf.report.page import Unsupported
from recovery_hf.runs.stage import Stored

# Each task's consistency and PMI.
Tasks = Mapping[str, tuple[Stored, Stored]]
# Whatever the predictor is, its column is `pmi`.
_COLUMNS = ["task", "row", "pmi", "length", "scramblings", "consistent"]


def item_table(tasks: Tasks, predictor: str) -> tuple[pd.DataFrame, int]:
    """As the paper's text has it: the items that are right unscrambled. And how many had no value."""
    tables = []
    for name, (consistency, pmi) in tasks.items():
        right = consistency.table.loc[consistency.table.correct, ["row", "scramblings", "consistent"]]
        tables.append(right.join(_item_means(pmi.table, predictor), on="row").assign(task=name))
    return _usable(tables)


def _item_means(sentences: pd.DataFrame, predictor: str) -> pd.DataFrame:
    if predictor not in sentences:
        raise Unsupported(f"The stored `pmi` stage has no {predictor}. Remove its folder and run again.")
    means = sentences.groupby("row").mean(numeric_only=True, skipna=False)
    if predictor == "redundancy":
        # A ratio of sums, since a sentence of one word has no redundancy of its own.
        means["redundancy"] = 1 - means.order_information / means.chance_bits.where(means.chance_bits > 0)
    return pd.DataFrame({"pmi": means[predictor], "length": means.words})


def comparison_table(tasks: Tasks, comparison: Comparison, seed: int) -> tuple[pd.DataFrame, int]:
    if comparison in ("released_code", "placebo"):
        return released_code_table(tasks, np.random.default_rng(seed) if comparison == "placebo" else None)
    return item_table(tasks, comparison)


def released_code_table(tasks: Tasks, placebo: np.random.Generator | None = None) -> tuple[pd.DataFrame, int]:
    """A row is a scrambling that is answered rightly. Its outcome is whether the unscrambled item is too."""
    tables = []
    for name, (consistency, pmi) in tasks.items():
        answers = _answers(consistency, placebo)
        kept = answers[answers.scrambled_right].join(_aggregates(pmi.table), on=["row", "scrambling"])
        # The step in question: which aggregate a row gets depends on its outcome.
        predictor = kept.of_means.where(kept.plain_right, kept.of_minima)
        outcome = kept.plain_right.astype(int)
        tables.append(kept.assign(task=name, pmi=predictor, scramblings=1, consistent=outcome))
    return _usable(tables)


def _answers(consistency: Stored, placebo: np.random.Generator | None) -> pd.DataFrame:
    """A row for each scrambling. The placebo hands each item all the outcomes of a random other one."""
    if not consistency.facts.get("every_item_scrambled"):
        raise Unsupported(
            "The stored `consistency` stage scrambled only the items that were answered rightly. Remove its "
            "folder and run again."
        )
    items = consistency.table.dropna(subset="prediction")
    right = items.filter(regex=r"^prediction_\d+$").eq(items.label, axis=0)
    outcomes = right.set_axis(range(1, right.shape[1] + 1), axis=1).assign(plain_right=items.correct)
    outcomes["row"] = placebo.permutation(items.row.to_numpy()) if placebo else items.row
    answers = outcomes.melt(["row", "plain_right"], var_name="scrambling", value_name="scrambled_right")
    return answers.astype({"scrambling": int})


def _aggregates(sentences: pd.DataFrame) -> pd.DataFrame:
    """Over an item's sentences, of each log probability per word."""
    per_word = sentences.assign(q=sentences.log2_q / sentences.words, p=sentences.log2_p / sentences.words)
    groups = per_word.groupby(["row", "scrambling"])[["q", "p", "words"]]
    means, minima = groups.mean(skipna=False), groups.min(skipna=False)
    return pd.DataFrame(
        {"of_means": means.q - means.p, "of_minima": minima.q - minima.p, "length": means.words}
    )


def _usable(tables: list[pd.DataFrame]) -> tuple[pd.DataFrame, int]:
    rows = pd.concat(tables, ignore_index=True)[_COLUMNS]
    usable = rows.pmi.notna() & (rows.scramblings > 0)
    return rows[usable].reset_index(drop=True), int((~usable).sum())
