"""Whether a classifier keeps its right answers once every sentence is scrambled."""

from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.hub import is_hub_id
from recovery_hf.experiments.redundancy.chance import plain_accuracy
from recovery_hf.experiments.redundancy.classifiers import Classifier
from recovery_hf.experiments.redundancy.items import TaskData, read_task, scrambled_items, sentences_of
from recovery_hf.experiments.redundancy.published import PAPER_TASKS
from recovery_hf.runs.stage import Outcome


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
    versions = scrambled_items([items[index] for index in scored.index], data.task.texts, scramblings, seed)
    answers = classifier.predict([cells for draws in versions for cells in draws])
    names = [f"prediction_{draw + 1}" for draw in range(scramblings)]
    for draw, name in enumerate(names):
        table[name] = pd.Series(answers[draw::scramblings], index=scored.index, dtype="str")
    table["scramblings"] = table[names].notna().sum(axis=1) * table.correct
    table["consistent"] = table[names].eq(table.label, axis=0).sum(axis=1) * table.correct
    facts = {
        **plain_accuracy(scored.label.tolist(), int(scored.correct.sum())),
        "too_long_items": len(table) - len(scored),
        "too_long_scramblings": answers.count(None),
        "every_item_scrambled": True,
        "bf16": classifier.bf16,
        "dropped_rows": dict(data.dropped),
        **task_statistics(data),
        "train_items": _train_items(data),
    }
    return table, facts


def task_statistics(data: TaskData) -> dict[str, Any]:
    """Of all the task's items, sampled or not."""
    split = sentences_of(data.items, data.task.texts)
    lengths = [len(text.split()) for sentences in split for cell in sentences.values() for text in cell]
    return {"items": len(data.items), "sentences": len(lengths), "mean_words": fmean(lengths)}


def _train_items(data: TaskData) -> int | None:
    """Known where the task names a training file, or is one of the paper's and on the Hub."""
    task = data.task
    on_hub = task.name in PAPER_TASKS and not Path(task.source).exists() and is_hub_id(task.source)
    return len(read_task(task, train=True).items) if task.train_source or on_hub else None
