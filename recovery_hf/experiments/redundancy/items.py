"""A task's items: labelled, sampled, and split into the sentences that are scrambled."""

import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from numpy.random import default_rng

from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.passage import MAX_LINE_CHARACTERS, Passage, too_long
from recovery_hf.corpora.selection import describe_dropped, split_sentences
from recovery_hf.experiments.redundancy.scrambling import scramble
from recovery_hf.experiments.redundancy.task import Task
from recovery_hf.experiments.redundancy.task_rows import task_cells
from recovery_hf.runs.storage import fingerprint

log = logging.getLogger(__name__)

MAX_LABELS = 100
# How SNLI and GLUE mark a row on whose label the annotators did not agree, or whose label is withheld;
# and how R, pandas and spreadsheets write a missing value.
_NO_LABEL = ("-1", "-", "na", "n/a", "nan", "null", "#n/a")
# From this many items on, a label that only one has is more likely a slip than a class.
_MANY_ITEMS = 20
Cells = Mapping[str, str]
Sentences = dict[str, list[str]]  # By column.


@dataclass(frozen=True)
class Item:
    """`row` counts from 1 in its source. `label` is a name."""

    row: int
    cells: Cells
    label: str


@dataclass(frozen=True)
class TaskData:
    task: Task
    items: list[Item]
    labels: list[str]
    dropped: Counter[str]

    def sample(self, seed: int) -> list[Item]:
        """A smaller sample lies within a larger one."""
        chosen = default_rng(seed).permutation(len(self.items))[: self.task.items]
        return [self.items[index] for index in sorted(chosen)]

    def describe(self) -> dict[str, object]:
        counts = Counter(item.label for item in self.items)
        return {
            "task": self.task.name,
            "items": len(self.items),
            "labels": {label: counts[label] for label in self.labels},
            "words": sum(
                len(item.cells[column].split()) for item in self.items for column in self.task.texts
            ),
            "first": self.items[0].cells,
            "dropped": self.dropped,
        }


def read_task(task: Task, train: bool = False) -> TaskData:
    source = (task.train_source if train else None) or task.source
    spellings = {_folded(name): name for name in task.labels.values()}
    spellings |= {_folded(value): name for value, name in task.labels.items()}
    items, dropped = [], Counter[str]()
    for number, cells in task_cells(task, source, "train" if train else task.split, dropped):
        if empty := [column for column, cell in cells.items() if not cell]:
            dropped["blank" if len(empty) == len(cells) else f"with an empty {empty[0]}"] += 1
            continue
        if max(map(len, cells.values())) > MAX_LINE_CHARACTERS:
            raise too_long(source, number)
        value = cells.pop(task.label)
        if task.labels and _folded(value) not in spellings:
            if _folded(value) in _NO_LABEL:
                dropped["with no label"] += 1
                continue
            raise RecoveryError(
                f"Row {number:,} of {source} has the label {value[:40]!r}, which is not among those of "
                f"{task.name}: {', '.join(task.labels)}."
            )
        if task.blank and not any(task.blank in cells[column] for column in task.texts):
            raise RecoveryError(f"Row {number:,} of {source} has no blank {task.blank!r}.")
        items.append(Item(number, cells, spellings.setdefault(_folded(value), _folded(value))))
    if not items:
        why = f" Dropped: {describe_dropped(dropped)}." if dropped else ""
        raise RecoveryError(f"{source} has no usable row.{why}")
    labels = list(dict.fromkeys(task.labels.values())) or sorted(spellings.values())
    if not task.labels and len(labels) > 2 and (doubtful := _doubtful_labels(items)):
        log.warning(
            "In %s, %s is taken for a class. If it means no label, list the others in %s.",
            *(source, min(doubtful), "--labels"),
        )
    if not 2 <= len(labels) <= MAX_LABELS:
        raise RecoveryError(
            f"A task needs 2 to {MAX_LABELS} labels, and {task.label!r} in {source} has {len(labels):,}."
        )
    return TaskData(task, items, labels, dropped)


def _doubtful_labels(items: Sequence[Item]) -> list[str]:
    counts, many = Counter(item.label for item in items), len(items) >= _MANY_ITEMS
    return [label for label, count in counts.items() if label in _NO_LABEL or (many and count == 1)]


def _folded(label: str) -> str:
    """Spreadsheets turn 1 into 1.0, and true into TRUE."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", unicodedata.normalize("NFKC", label).strip().casefold())


def digest(items: Sequence[Item]) -> str:
    return fingerprint([(item.row, dict(item.cells), item.label) for item in items])


def sentences_of(items: Sequence[Item], columns: Sequence[str]) -> list[Sentences]:
    cells = [item.cells[column] for item in items for column in columns]
    found = defaultdict(list)
    for sentence in split_sentences(Passage(cell, number) for number, cell in enumerate(cells)):
        found[sentence.number].append(sentence.text)
    return [
        {column: found[row * len(columns) + place] for place, column in enumerate(columns)}
        for row in range(len(items))
    ]


def scrambled_items(
    items: Sequence[Item], columns: Sequence[str], count: int, seed: int
) -> list[list[Cells]]:
    """Each item's cells at each draw. Sentences keep their places, and each is scrambled by itself."""
    split = sentences_of(items, columns)
    texts = list({text for sentences in split for cell in sentences.values() for text in cell})
    draws = dict(zip(texts, scramble(texts, count, seed), strict=True))
    return [
        [
            {
                **item.cells,
                **{name: " ".join(draws[s][draw] for s in cell) for name, cell in sentences.items()},
            }
            for draw in range(count)
        ]
        for item, sentences in zip(items, split, strict=True)
    ]
