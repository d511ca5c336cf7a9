"""A task's items: read, labelled, sampled, and split into the sentences that are scrambled."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.random import default_rng

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.lang import given_or_found
from recovery_hf.core.words import visible
from recovery_hf.corpora.corpus import GRAMMAR, READING, Corpus, is_url, without_secrets
from recovery_hf.corpora.passage import MAX_LINE_CHARACTERS, Passage, too_long
from recovery_hf.corpora.rows import Reader, Row, find_column
from recovery_hf.corpora.selection import describe_dropped, split_sentences
from recovery_hf.corpora.sources import is_hub_id, read_rows
from recovery_hf.experiments.redundancy.tasks import TASKS, Task, synthetic_rows
from recovery_hf.languages.shuffle import WordShuffle
from recovery_hf.pairs.perturb import perturb_lines
from recovery_hf.runs.storage import fingerprint

MAX_LABELS = 100
# How SNLI and GLUE mark a row on whose label the annotators did not agree, or whose label is withheld;
# and how R, pandas and spreadsheets write a missing value.
_NO_LABEL = ("-1", "-", "na", "n/a", "nan", "null", "#n/a")
# Beside classes of this many items, a label that only one item has is more likely a slip than a class.
_CLASS_ITEMS = 10
Cells = dict[str, str]


@dataclass(frozen=True)
class Item:
    """`row` counts from 1 in its source, and goes on rising through several files. `label` is a name."""

    row: int
    cells: Cells
    label: str


@dataclass(frozen=True)
class TaskData:
    task: Task
    items: list[Item]
    labels: list[str]
    dropped: Counter[str]
    lang: str

    def sample(self, seed: int) -> list[Item]:
        """A smaller sample lies within a larger one."""
        chosen = default_rng(seed).permutation(len(self.items))[: self.task.items]
        return [self.items[index] for index in sorted(chosen)]

    def sentences(self, items: Sequence[Item]) -> pd.DataFrame:
        rows = [
            (item.row, column, text)
            for item in items
            for column in self.task.texts
            for text in self._split(item.cells[column])
        ]
        return pd.DataFrame(rows, columns=["row", "column", "text"])

    def _split(self, cell: str) -> list[str]:
        return [sentence.text for sentence in split_sentences([Passage(cell)], self.lang)]

    def scrambled(self, items: Sequence[Item], count: int, seed: int) -> list[list[Cells]]:
        """Each item's cells at each draw. Sentences keep their places, and each is scrambled by itself."""
        texts = self.sentences(items).text.unique().tolist()
        draws = dict(zip(texts, scramble(texts, count, seed), strict=True))

        def at(draw: int, cells: Cells) -> Cells:
            return cells | {
                column: " ".join(draws[text][draw] for text in self._split(cells[column]))
                for column in self.task.texts
            }

        return [[at(draw, item.cells) for draw in range(count)] for item in items]

    def describe(self) -> dict[str, object]:
        counts = Counter(item.label for item in self.items)
        cells = [item.cells[column] for item in self.items for column in self.task.texts]
        return {
            "task": self.task.name,
            "lang": self.lang,
            "items": len(self.items),
            "labels": {label: counts[label] for label in self.labels},
            "words": sum(len(cell.split()) for cell in cells),
            "first": self.items[0].cells,
            "dropped": self.dropped,
        }


def read_task(task: Task, train: bool = False) -> TaskData:
    address = task.train_source if train and task.train_source else task.source
    source = without_secrets(address)
    spellings = {_folded(name): name for name in task.labels.values()}
    spellings |= {_folded(value): name for value, name in task.labels.items()}
    items, dropped, row = [], Counter[str](), 0
    for number, cells in _cells(task, address, "train" if train else task.split, dropped):
        empty = [column for column, cell in cells.items() if not cell]
        if empty:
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
        row = max(number, row + 1)
        items.append(Item(row, cells, spellings.setdefault(_folded(value), _folded(value))))
    if not items:
        why = f" Dropped: {describe_dropped(dropped)}." if dropped else ""
        raise RecoveryError(f"{source} has no usable row.{why}")
    labels = list(dict.fromkeys(task.labels.values())) or sorted(spellings.values())
    if not 2 <= len(labels) <= MAX_LABELS:
        raise RecoveryError(
            f"A task needs 2 to {MAX_LABELS} labels, and {task.label!r} in {source} has {len(labels):,}."
        )
    if not task.labels and len(labels) > 2:
        _refuse_stray_labels(items, source)
    texts = (item.cells[column] for item in items for column in task.texts)
    return TaskData(task, items, labels, dropped, given_or_found(task.lang, texts))


def _refuse_stray_labels(items: Sequence[Item], source: str) -> None:
    counts = Counter(item.label for item in items)
    large_classes = len(items) > _CLASS_ITEMS * (len(counts) - 1)
    for item in items:
        if item.label in _NO_LABEL or (large_classes and counts[item.label] == 1):
            raise RecoveryError(
                f"Row {item.row:,} of {source} has the label {item.label[:40]!r}, which may be a class, "
                "a slip or a missing value. Correct the row, or list the classes with --labels."
            )


def _folded(label: str) -> str:
    """Spreadsheets turn 1 into 1.0, and true into TRUE."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", unicodedata.normalize("NFKC", label).strip().casefold())


def digest(items: Sequence[Item]) -> str:
    return fingerprint([(item.row, item.cells, item.label) for item in items])


def single_spaced(text: str) -> str:
    """Its words as `word-shuffle` sees them: an invisible mark between two spaces is no word."""
    return " ".join(filter(visible, text.split()))


def scramble(sentences: Sequence[str], scramblings: int, seed: int) -> list[list[str]]:
    """Each sentence's scramblings: those that a pair dataset with this data seed holds."""
    # The rule is the same in every natural language, so none has to be found.
    draws = [
        perturb_lines(WordShuffle(), sentences, seed, draw, unit="token", lang="en")
        for draw in range(scramblings)
    ]
    return [[pair.perturbed for pair in pairs] for pairs in zip(*draws, strict=True)]


def _cells(task: Task, source: str, split: str, dropped: Counter[str]) -> Iterator[tuple[int, Cells]]:
    """Each row's number, and its cells as text with single spaces. A missing cell is empty."""
    keys, name = dict.fromkeys(task.columns, ""), without_secrets(source)
    for row in _rows(task, source, split, dropped):
        if not isinstance(row.value, dict | None):
            raise row.error("is not an object with named columns.")
        if row.value and not any(keys.values()):
            option = {column: "--label" if column == task.label else "--column" for column in keys}
            keys = {column: find_column(row.value, column, name, option[column]) for column in keys}
        yield row.number, {column: _text(row, (row.value or {}).get(key)) for column, key in keys.items()}


def _rows(task: Task, source: str, split: str, dropped: Counter[str]) -> Iterator[Row]:
    if source == GRAMMAR and TASKS.get(task.name, {}).get("source") == GRAMMAR:
        return (Row(source, *row) for row in enumerate(synthetic_rows(task.name), 1))
    if Path(source).expanduser().exists() or is_url(source):
        corpus = Corpus(source, **{key: getattr(task, key) for key in READING if key != "column"})
    elif is_hub_id(source):
        corpus = Corpus(source, config=task.config, split=split)
    else:
        raise RecoveryError(f"The task {task.name} has no file at {source}.")
    return read_rows(Reader(corpus, tuple(task.columns), table=True, dropped=dropped))


def _text(row: Row, value: Any) -> str:
    if not isinstance(value, str | int | float | None):
        raise row.error(f"holds {value!r:.40} where text or a label should be.")
    missing = value is None or value != value
    return "" if missing else single_spaced(row.checked(str(value)))
