"""Writing a dataset's folder: a Parquet file for each split, a card and the manifest."""

import hashlib
import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from recovery_hf.core.errors import RecoveryError, first_line
from recovery_hf.core.tokens import tokenizer_of
from recovery_hf.corpora.selection import report_dropped
from recovery_hf.languages.base import LanguageInfo
from recovery_hf.pairs.card import dataset_card
from recovery_hf.pairs.caveats import Tally, parser_of
from recovery_hf.pairs.splits import SPLITS
from recovery_hf.pairs.table import SCHEMA, schema_with
from recovery_hf.runs.storage import (
    copy_files,
    fingerprint,
    read_manifest,
    whole_file,
    write_manifest,
    write_text,
)

log = logging.getLogger(__name__)

KIND = "pair dataset"
# Lines are rarely alike and nobody filters by range of ids, so neither repays its time.
_PARQUET = {"use_dictionary": False, "write_statistics": False}


class Contents:
    """The row counts and a digest of the pairs seen so far, however they were cut into tables."""

    def __init__(self) -> None:
        self.rows = dict.fromkeys(SPLITS, 0)
        self.incomplete_hops = 0
        self._digests = [hashlib.sha256() for _ in range(4)]

    @classmethod
    def of(cls, tables: Mapping[str, pa.Table]) -> "Contents":
        contents = cls()
        for split, table in tables.items():
            contents.add(split, table)
        return contents

    def add(self, split: str, table: pa.Table) -> None:
        self.rows[split] += len(table)
        self.incomplete_hops += pc.sum(table["incomplete_hop"], min_count=0).as_py()
        columns = (table["ids"], table["perturbed_ids"])
        parts = [part(column) for column in columns for part in (pc.list_flatten, pc.list_value_length)]
        for digest, part in zip(self._digests, parts, strict=True):
            digest.update(part.to_numpy())

    @property
    def fingerprint(self) -> str:
        return fingerprint([self.rows, [digest.hexdigest() for digest in self._digests]])

    def facts(self, dropped: Mapping[str, Mapping[str, int]]) -> dict[str, Any]:
        counts = {**self.rows, "incomplete_hops": self.incomplete_hops, **dropped}
        return {"counts": counts, "fingerprint": self.fingerprint}


def split_file(folder: Path, split: str) -> Path:
    return folder / f"{split}.parquet"


def stored_facts(folder: Path) -> dict[str, Any]:
    """The manifest of a finished dataset whose files hold the rows that it records."""
    manifest = read_manifest(folder, KIND)
    if not manifest.get("finished"):
        raise RecoveryError(f"{folder} is unfinished. Run the command that was building it again.")
    try:
        for split in SPLITS:
            if count := manifest["counts"][split]:
                footer = pq.read_metadata(split_file(folder, split))
                names = footer.schema.to_arrow_schema().names
                if footer.num_rows != count or names[: len(SCHEMA)] != SCHEMA.names:
                    raise ValueError(f"{split} does not hold the {count:,} pairs that were written")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise damaged(folder, error) from error
    return manifest


def report_caveats(folder: Path) -> None:
    for caveat in read_manifest(folder, KIND).get("caveats", ()):
        log.warning(caveat, extra={"once": True})


def damaged(folder: Path, error: Exception) -> RecoveryError:
    return RecoveryError(f"{folder} is damaged ({first_line(error)}). Remove it and build it again.")


def write_dataset(
    out: Path,
    tables: Mapping[str, Iterable[pa.Table]],
    settings: Mapping[str, Any],
    dropped: Mapping[str, Mapping[str, int]],
    columns: Sequence[str],
    **facts: Any,
) -> None:
    """Fill the claimed folder `out`, with these optional `columns`. Making `tables` may add to `dropped`."""
    contents, tally = Contents(), Tally(LanguageInfo(**facts["language"]))
    schema = schema_with(*columns)
    for split, parts in tables.items():
        with (
            whole_file(split_file(out, split)) as scratch,
            pq.ParquetWriter(scratch, schema, **_PARQUET) as writer,
        ):
            for table in parts:
                contents.add(split, table)
                tally.add(table["text"].to_pylist(), table["perturbed"].to_pylist())
                if len(table):
                    writer.write_table(table.select(schema.names))
        # `datasets` cannot open a split with no rows.
        if not contents.rows[split]:
            split_file(out, split).unlink()
            if split != "test" or settings["test_size"] != 0:
                log.info("The %s split has no lines.", split)
    if not contents.rows["train"]:
        raise RecoveryError("The parser rejected every training line.")
    facts |= contents.facts(dropped) | {"caveats": tally.caveats(parser_of(settings["language_settings"]))}
    report_dropped(facts["corpus"], dropped["dropped"])
    report_dropped("the test set", dropped["dropped_test"])
    copy_files(tokenizer_of(facts).files, out)
    facts |= {"columns": list(columns)} if columns else {}
    write_text(out / "README.md", dataset_card(settings, facts))
    write_manifest(out, KIND, settings, **facts)
