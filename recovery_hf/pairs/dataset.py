"""Opening a pair dataset: from a folder, from the Hub, or from a pair file."""

import glob
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from datasets import Dataset, DatasetDict
from huggingface_hub import snapshot_download
from pyarrow import Schema, concat_tables
from pyarrow.dataset import ParquetFragmentScanOptions

from recovery_hf.core.errors import RecoveryError, checked_path, unknown
from recovery_hf.core.tokens import LINE_TOKENIZER, Tokenizer, tokenizer_of
from recovery_hf.corpora.hub import is_hub_id, unreachable
from recovery_hf.corpora.selection import report_dropped
from recovery_hf.languages.base import Language, LanguageInfo
from recovery_hf.pairs.options import Units
from recovery_hf.languages.registry import as_language
from recovery_hf.pairs.imported import split_pair_file
from recovery_hf.pairs.pair import Pair
from recovery_hf.pairs.splits import SPLITS, Splits
from recovery_hf.pairs.store import KIND, Contents, damaged, split_file, stored_facts
from recovery_hf.pairs.table import SCHEMA, needed_columns, schema_with
from recovery_hf.runs.storage import MANIFEST


@dataclass(frozen=True)
class PairDataset:
    """`splits` always has train, validation and test, though one may be empty.

    `counts` gives the pairs in each split and, under `dropped` and `dropped_test`, the lines left out of
    the corpus and of the test corpus, by reason. `fingerprint` is a digest of the pairs.
    """

    splits: DatasetDict
    language: LanguageInfo
    corpus: str
    synthetic: bool
    seed: int
    fingerprint: str
    counts: dict[str, Any]
    tokenizer: Tokenizer
    caveats: Sequence[str]

    def pairs(self, split: str) -> list[Pair]:
        if split not in self.splits:
            raise unknown("split", split, self.splits)
        return [Pair(**row, tokenizer=self.tokenizer) for row in self.splits[split].to_list()]


def load_pairs(
    source: str | Path,
    config: str | None = None,
    revision: str | None = None,
    *,
    language: Language | str | None = None,
) -> PairDataset:
    """Open a dataset's folder or Hub id; or split a pair file, which needs its `language`, by default."""
    path = checked_path("source", source)
    if path.is_file():
        return _from_file(path, language)
    if path.is_dir():
        if revision is not None:
            raise RecoveryError(f"A revision is for Hub datasets, and {source} is a folder.")
        return _from_folder(path / _config_folder(path, config, str(source)))
    if not isinstance(source, str) or not is_hub_id(source):
        raise RecoveryError(
            f"There is no pair dataset at {source}. Make one with `recovery-hf perturb --out`."
        )
    inside = _config_folder(_download(source, revision, [MANIFEST, f"*/{MANIFEST}"]), config, source)
    files = [split_file(inside, split).as_posix() for split in SPLITS] + [
        (inside / LINE_TOKENIZER).as_posix()
    ]
    return _from_folder(_download(source, revision, [(inside / MANIFEST).as_posix(), *files]) / inside)


def _download(repository: str, revision: str | None, files: list[str]) -> Path:
    try:
        return Path(
            snapshot_download(repository, repo_type="dataset", revision=revision, allow_patterns=files)
        )
    except Exception as error:  # The client passes on its transport's errors as well as its own.
        raise unreachable(repository, error) from error


def _config_folder(root: Path, config: str | None, source: str) -> Path:
    """Where in `root` the dataset lies: at the top, or under its config's name."""
    if config in (None, "default") and (root / MANIFEST).is_file():
        return Path()
    configs = sorted(path.parent.name for path in root.glob(f"*/{MANIFEST}"))
    if not configs:
        cause = f"has no config {config!r}" if config else f"is not a {KIND}: it has no {MANIFEST}"
        raise RecoveryError(f"{source} {cause}. Make one with `recovery-hf perturb --out`.")
    if config is None and len(configs) > 1:
        raise RecoveryError(f"{source} has several configs. Choose one: {', '.join(configs)}.")
    if config is not None and config not in configs:
        raise unknown("dataset config", config, configs)
    return Path(config or configs[0])


def _from_folder(folder: Path) -> PairDataset:
    facts = stored_facts(folder)
    tokenizer_of(facts, folder)
    schema = schema_with(*facts.get("columns", ()))
    try:
        return _dataset(
            {split: _read_split(folder, split, facts["counts"][split], schema) for split in SPLITS}, facts
        )
    except Exception as error:
        # `datasets` wraps whatever stopped it; a full disk is no damage to the folder.
        for cause in (error, error.__cause__):
            if isinstance(cause, OSError) and cause.errno:
                raise cause from None
        raise damaged(folder, error) from error


def _read_split(folder: Path, split: str, count: int, schema: Schema) -> Dataset:
    if not count:
        return Dataset(schema.empty_table())
    # Arrow's default reads ahead the whole file, and keeps it in memory.
    scan = ParquetFragmentScanOptions(pre_buffer=False)
    return Dataset.from_parquet(glob.escape(str(split_file(folder, split))), fragment_scan_options=scan)


def _from_file(path: Path, language: Language | str | None) -> PairDataset:
    if language is None:
        raise RecoveryError(
            f"{path} is a file, and a pair file does not name its language. Give the language, or make a "
            "dataset with `recovery-hf import-pairs`."
        )
    imported = split_pair_file(as_language(language), path, Splits(), Units())
    report_dropped(path.name, imported.dropped["dropped"])
    contents = Contents.of(imported.tables)
    names = [*SCHEMA.names, *needed_columns(concat_tables(imported.tables.values()))]
    splits = {split: Dataset(table.select(names)) for split, table in imported.tables.items()}
    return _dataset(splits, imported.facts | contents.facts(imported.dropped))


def _dataset(splits: dict[str, Dataset], facts: Mapping[str, Any]) -> PairDataset:
    language = LanguageInfo(**facts["language"] | {"markers": tuple(facts["language"]["markers"])})
    rest = {key: facts[key] for key in ("corpus", "synthetic", "seed", "fingerprint", "counts")}
    rest["caveats"] = facts.get("caveats", ())
    return PairDataset(DatasetDict(splits), language, **rest, tokenizer=tokenizer_of(facts))
