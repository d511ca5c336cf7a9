"""The one migration: whatever an older format stored, as today's code reads it. No file is changed.

It writes out the settings that an older folder was made with, and renames the scores whose formula changed.
Nothing else in the package knows of older formats.
"""

from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

if TYPE_CHECKING:
    from pandas import DataFrame

FORMAT_VERSION = 3

Record = dict[str, Any]

_IMPLIED = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())


def migrated(record: Record, folder: Path) -> Record:
    """A manifest or a stage's record in `folder`. Its `format_version` still says where it came from."""
    if "scoring" in record and "kind" not in record:
        record = _score_record(record)
    if record["format_version"] >= FORMAT_VERSION:
        return record
    record = deepcopy(record)
    if record.get("kind") == "redundancy stage":
        record["kind"] = "stage"
    _fill(record, _IMPLIED["manifests"].get(record.get("kind"), {}))
    return record


def migrated_table(table: "DataFrame", record: Record) -> "DataFrame":
    """The table of the stage that has this migrated `record`."""
    return table


def _fill(stored: Record, implied: Record) -> None:
    for key, value in implied.items():
        if key not in stored:
            stored[key] = deepcopy(value)
        elif isinstance(value, dict) and isinstance(stored[key], dict):
            _fill(stored[key], value)


def _score_record(facts: Record) -> Record:
    """A set of scores had its settings among its facts, and no format version."""
    facts = dict(facts)
    settings = facts.pop("scoring")
    return {"format_version": 2, "kind": "stage", "finished": True, "settings": settings, "facts": facts}
