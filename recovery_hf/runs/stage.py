"""A stage: work that is done once and kept, so that an experiment goes on from where it stopped."""

import json
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pyarrow import ArrowException

from recovery_hf.core.errors import RecoveryError, first_line
from recovery_hf.runs.storage import (
    MANIFEST,
    changes,
    claim,
    read_json,
    whole_file,
    write_csv,
    write_json,
    write_manifest,
)

log = logging.getLogger(__name__)

_KIND = "redundancy stage"
Outcome = tuple[pd.DataFrame, dict[str, Any]]


class Unusable(RecoveryError):
    def __init__(self, file: Path | None, cause: Exception) -> None:
        self.file, self.reason = file, first_line(cause)
        super().__init__(
            f"{file} is damaged or out of date ({self.reason}). Run its command again to remake it."
        )


@dataclass(frozen=True)
class Stored:
    table: pd.DataFrame
    facts: dict[str, Any]
    settings: dict[str, Any]


@dataclass(frozen=True)
class Stage:
    """A JSON `record` of settings and facts, and perhaps a `table`. The record is written last.

    Costly work has a folder to itself, with its manifest as the record, and other settings are refused.
    Cheap work, such as scoring, has a file among others, and is done again under other settings.
    """

    record: Path
    table: Path | None = None
    # Raises ValueError, with the reason, for stored facts that must not be used.
    check: Callable[[dict[str, Any]], None] = lambda facts: None

    @classmethod
    def in_folder(cls, folder: Path) -> "Stage":
        return cls(folder / MANIFEST, folder / "table.parquet")

    @property
    def _owns_folder(self) -> bool:
        return self.record.name == MANIFEST

    def read(self, settings: Mapping[str, Any] | None = None) -> Stored | None:
        """None unless the work is finished, and under these `settings` if they are given."""
        if not self.record.is_file():
            return None
        # A damaged manifest hides the settings that its folder is tied to, so that takes the user.
        record = read_json(self.record) if self._owns_folder else None
        try:
            record = record or json.loads(self.record.read_bytes())
            if not record.get("finished", True):
                return None
            used = record.pop("settings" if self._owns_folder else "scoring")
            if settings and changes(used, settings):
                return None
            facts = record["facts"] if self._owns_folder else record
            self.check(facts)
        except (ValueError, KeyError, AttributeError, TypeError) as error:
            raise Unusable(self.record, error) from error
        try:
            return Stored(pd.read_parquet(self.table) if self.table else pd.DataFrame(), facts, used)
        except (OSError, ValueError, ArrowException) as error:
            raise Unusable(self.table, error) from error

    def run(self, settings: Mapping[str, Any], work: Callable[[], Outcome], title: str = "") -> Stored:
        """Do `work`, unless its outcome is stored whole."""
        with claim(self.record.parent, _KIND, settings) if self._owns_folder else nullcontext():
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
            if self._owns_folder:
                write_csv(self.record.with_name("table.csv"), table)
                write_manifest(self.record.parent, _KIND, settings, facts=facts, seconds=seconds)
            else:
                write_json(self.record, {"scoring": settings} | facts)
        return Stored(table, facts, dict(settings))
