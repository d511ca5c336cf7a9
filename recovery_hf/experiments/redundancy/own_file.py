"""The settings for a file of labelled texts that is given in place of a config."""

import codecs
import re
from pathlib import Path
from typing import Any

from recovery_hf.corpora.corpus import COMPRESSED
from recovery_hf.experiments.redundancy.builtin_tasks import TASKS
from recovery_hf.runs.config import Settings, overlay

ITEMS = 300
_TABLES = (".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".xls")
_WITH_A_REORDERING_MODEL = {"grammar_sentences": 100, "reconstructions": 1, "reconstructed_sentences": 100}


def is_table(source: str) -> bool:
    """A JSON file may be a config too, but a config is never a list."""
    path, suffix = Path(source).expanduser(), Path(COMPRESSED.sub("", source.lower())).suffix
    if suffix == ".json" and path.suffix.lower() == suffix and path.is_file():
        with path.open("rb") as file:
            return file.read(1000).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[")
    return suffix in (*_TABLES, ".json")


def settings_for(source: str, task: Settings, given: Settings) -> dict[str, Any]:
    """One task, named for its file. No reordering model is trained: without one, consistency is all."""
    stem = Path(COMPRESSED.sub("", source)).stem
    name = "-".join(re.findall(r"[A-Za-z0-9]+", stem)) or "task"
    if name in TASKS:
        name = f"my-{name}"  # Else the built-in task would lend it its columns and labels.
    settings = {"out": f"redundancy-{name}", "items": ITEMS}
    rest = (
        _WITH_A_REORDERING_MODEL if given.get("reordering_model") else {"stages": ["consistency", "report"]}
    )
    own = {"name": name, "source": source, **task}
    return overlay({**settings, **rest, "tasks": [own]}, given)
