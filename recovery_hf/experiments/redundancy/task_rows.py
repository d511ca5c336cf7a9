"""A task's rows, from a table on disk or a Hub dataset."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.corpus import GRAMMAR, READING, Corpus, is_url
from recovery_hf.corpora.hub import is_hub_id
from recovery_hf.corpora.rows import Reader, Row, find_column
from recovery_hf.corpora.sources import read_rows
from recovery_hf.experiments.redundancy.builtin_tasks import TASKS, synthetic_rows
from recovery_hf.experiments.redundancy.task import Task


def task_cells(
    task: Task, source: str, split: str, dropped: Counter[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's number, and its cells as text with single spaces. A missing cell is empty."""
    keys = dict.fromkeys(task.columns, "")
    for row in _rows(task, source, split, dropped):
        if not isinstance(row.value, dict | None):
            raise row.error("is not an object with named columns.")
        if row.value and not any(keys.values()):
            option = {column: "--label" if column == task.label else "--column" for column in keys}
            keys = {column: find_column(row.value, column, source, option[column]) for column in keys}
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
    return "" if missing else " ".join(row.checked(str(value)).split())
