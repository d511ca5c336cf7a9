"""A stage: work that is done once and kept, so that an experiment goes on from where it stopped."""

import json
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pyarrow import ArrowException

from recovery_hf.core.errors import RecoveryError, first_line
from recovery_hf.runs.config import Settings
from recovery_hf.runs.migration import migrated, migrated_table
from recovery_hf.runs.storage import MANIFEST, changes, manifest_for, whole_file, write_csv, write_json

log = logging.getLogger(__name__)

KIND = "stage"

Outcome = tuple[pd.DataFrame, dict[str, Any]]


class Unusable(RecoveryError):
    def __init__(self, file: Path | None, cause: Exception) -> None:
        self.file, self.reason = file, first_line(cause)
        super().__init__(f"{file} is damaged ({self.reason}). Run its command again to remake it.")


@dataclass(frozen=True)
class Stored:
    table: pd.DataFrame
    facts: dict[str, Any]
    settings: dict[str, Any]


@dataclass(frozen=True)
class Stage:
    """A JSON `record` of settings and facts, and perhaps a `table` with a `csv` copy of it.

    The record is written last. Work that was stored under other settings is done again, so a caller that
    must not lose it calls `refuse_changes` first.
    """

    record: Path
    table: Path | None = None
    csv: Path | None = None

    @classmethod
    def in_folder(cls, folder: Path) -> "Stage":
        return cls(folder / MANIFEST, folder / "table.parquet", folder / "table.csv")

    def read(self, settings: Settings | None = None) -> Stored | None:
        """None unless the work is finished, and under these `settings` if they are given."""
        if not self.record.is_file():
            return None
        try:
            record = migrated(json.loads(self.record.read_bytes()), self.record.parent)
            if not record["finished"] or (settings and changes(record["settings"], settings)):
                return None
            facts = record["facts"]
        except (ValueError, KeyError, AttributeError, TypeError) as error:
            raise Unusable(self.record, error) from error
        try:
            table = migrated_table(pd.read_parquet(self.table), record) if self.table else pd.DataFrame()
        except (OSError, ValueError, ArrowException) as error:
            raise Unusable(self.table, error) from error
        return Stored(table, facts, record["settings"])

    def run(self, settings: Settings, work: Callable[[], Outcome], title: str = "") -> Stored:
        """Do `work`, unless its outcome is stored whole."""
        try:
            if found := self.read(settings):
                return found
        except Unusable as error:
            log.warning("%s is computed again (%s).", error.file, error.reason)
        if title:
            log.info("%s.", title)
        wall, cpu = time.monotonic(), time.process_time()
        table, facts = work()
        seconds = {"wall": round(time.monotonic() - wall, 1), "cpu": round(time.process_time() - cpu, 1)}
        if self.table:
            with whole_file(self.table) as scratch:
                table.to_parquet(scratch, index=False)
        if self.csv:
            write_csv(self.csv, table)
        write_json(self.record, manifest_for(KIND, settings, facts=facts, seconds=seconds))
        return Stored(table, facts, dict(settings))
