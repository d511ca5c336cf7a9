"""What the stages measure: PMI and reconstructions of sentences, and a classifier's consistency."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd
from numpy.random import default_rng
from scipy.stats import binomtest

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.order_information import LIMIT
from recovery_hf.core.reordering import Bits
from recovery_hf.core.string_metrics import EditSimilarity
from recovery_hf.corpora.sources import is_hub_id
from recovery_hf.experiments.redundancy.classifiers import Classifier
from recovery_hf.experiments.redundancy.config import RedundancyConfig
from recovery_hf.experiments.redundancy.grammar import check_sentences
from recovery_hf.experiments.redundancy.items import TaskData, read_task, scramble
from recovery_hf.experiments.redundancy.reorderer import Reorderer
from recovery_hf.experiments.redundancy.tasks import PAPER_TASKS
from recovery_hf.runs.stage import Outcome


def measure_pmi(reorderer: Reorderer, sentences: pd.DataFrame, config: RedundancyConfig) -> Outcome:
    """One row for each scrambling of each `text`. A sentence that cannot be scored has no values."""
    texts = sentences.text.tolist()
    words, unknown = [len(text.split()) for text in texts], reorderer.with_unknown(texts)
    table = _scrambled(sentences.assign(words=words, has_unknown=unknown), config)
    read = table if config.estimation.keep_unknown else table[~table.has_unknown]
    found = reorderer.bits(read.scrambled.tolist(), read.text.tolist())
    if not any(found):
        raise RecoveryError(
            f"No sentence can be scored: each is too long ({LIMIT}), or has characters that the "
            "reordering model or the prior cannot read."
        )
    columns = [field.name for field in fields(Bits)]
    values = pd.DataFrame([vars(bits) if bits else {} for bits in found], read.index, columns, dtype=float)
    table = table.join(values)
    table["control_accuracy"] = _accuracy(table.scrambled.tolist(), table.text.tolist())
    facts = {
        "sentences": len(texts),
        "with_unknown": sum(unknown),
        "too_long": int(read[values.pmi.isna()].sentence.nunique()),
        "ranks_at_chance": reorderer.model.ranks_at_chance(read[values.pmi.notna()].text.tolist()),
    }
    # The search costs more than PMI does, and the regression has no use for it.
    rows = table[(table.scrambling <= (config.reconstructions or config.scramblings)) & table.pmi.notna()]
    sample = default_rng(config.seed).permutation(rows.sentence.unique())[: config.reconstructed_sentences]
    return table.join(_reconstructed(reorderer, rows[rows.sentence.isin(sample)])), facts


def check_grammar(reorderer: Reorderer, config: RedundancyConfig) -> Outcome:
    """`exact` is the paper's accuracy. `mirrored` marks a reconstruction with the two roles swapped."""
    table = _scrambled(pd.DataFrame(check_sentences(config.grammar_sentences)), config)
    table = table.join(_reconstructed(reorderer, table))
    return table.assign(mirrored=(table.reconstruction == table.mirror).astype(float)), {}


def _scrambled(sentences: pd.DataFrame, config: RedundancyConfig) -> pd.DataFrame:
    table = sentences.assign(scrambled=scramble(sentences.text.tolist(), config.scramblings, config.seed))
    table.insert(0, "sentence", range(1, len(table) + 1))
    table = table.explode("scrambled", ignore_index=True)
    table.insert(1, "scrambling", table.index % config.scramblings + 1)
    return table


def _reconstructed(reorderer: Reorderer, rows: pd.DataFrame) -> pd.DataFrame:
    texts, rebuilt = rows.text.tolist(), reorderer.reconstruct(rows.scrambled.tolist())
    exact = [float(line.split() == text.split()) for line, text in zip(rebuilt, texts, strict=True)]
    columns = {"reconstruction": rebuilt, "probe_accuracy": _accuracy(rebuilt, texts), "exact": exact}
    return pd.DataFrame(columns, index=rows.index)


def _accuracy(lines: Sequence[str], texts: Sequence[str]) -> Sequence[float | None]:
    return EditSimilarity().measure({"predictions": lines, "references": texts}).means["accuracy"]


def measure_consistency(data: TaskData, classifier: Classifier, scramblings: int, seed: int) -> Outcome:
    """One row an item. `prediction_N` is the answer at scrambling N. Only `correct` items are counted."""
    items = data.sample(seed)
    table = pd.DataFrame({"row": [item.row for item in items], "label": [item.label for item in items]})
    table["prediction"] = classifier.predict([item.cells for item in items])
    table["correct"] = table.prediction == table.label
    scored = table.dropna(subset="prediction")
    if scored.empty:
        raise RecoveryError(f"Every item of {data.task.name} is too long for {data.task.classifier}.")
    # The paper's released code needs the scrambled answers to the items that are wrong, too.
    versions = data.scrambled([items[index] for index in scored.index], scramblings, seed)
    answers = classifier.predict([cells for draws in versions for cells in draws])
    names = [f"prediction_{draw + 1}" for draw in range(scramblings)]
    for draw, name in enumerate(names):
        table[name] = pd.Series(answers[draw::scramblings], index=scored.index, dtype="str")
    table["scramblings"] = table[names].notna().sum(axis=1) * table.correct
    table["consistent"] = table[names].eq(table.label, axis=0).sum(axis=1) * table.correct
    lengths = [len(text.split()) for text in data.sentences(data.items).text]
    facts = {
        **plain_accuracy(scored.label.tolist(), int(scored.correct.sum())),
        "too_long_items": len(table) - len(scored),
        "too_long_scramblings": answers.count(None),
        "bf16": classifier.bf16,
        "dropped_rows": dict(data.dropped),
        "items": len(data.items),
        "sentences": len(lengths),
        "mean_words": fmean(lengths),
        "train_items": _train_items(data),
    }
    return table, facts


def plain_accuracy(labels: Sequence[str], correct: int) -> dict[str, Any]:
    """Near chance means: not significantly above always giving the commonest label (one-sided, 5%)."""
    chance = max(map(labels.count, set(labels))) / len(labels)
    low, high = binomtest(correct, len(labels)).proportion_ci(method="wilson")
    return {
        "accuracy": correct / len(labels),
        "accuracy_ci_low": float(low),
        "accuracy_ci_high": float(high),
        "chance": chance,
        "near_chance": bool(binomtest(correct, len(labels), chance, alternative="greater").pvalue > 0.05),
    }


def _train_items(data: TaskData) -> int | None:
    """Known where the task names a training file, or is one of the paper's and on the Hub."""
    task = data.task
    on_hub = task.name in PAPER_TASKS and not Path(task.source).exists() and is_hub_id(task.source)
    return len(read_task(task, train=True).items) if task.train_source or on_hub else None
