"""A pair dataset: its folder of Parquet files with a card and a manifest, and opening it from anywhere."""

import glob
import hashlib
import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from datasets import Dataset, DatasetDict
from huggingface_hub import snapshot_download
from pyarrow.dataset import ParquetFragmentScanOptions

from recovery_hf.core.errors import RecoveryError, checked_path, first_line, unknown
from recovery_hf.core.tokens import LINE_TOKENIZER, Tokenizer, tokenizer_of
from recovery_hf.corpora.corpus import Corpus, without_secrets
from recovery_hf.corpora.selection import describe_dropped, report_dropped
from recovery_hf.corpora.sources import is_hub_id, unreachable
from recovery_hf.languages.base import Language, LanguageInfo
from recovery_hf.languages.registry import as_language
from recovery_hf.pairs.imported import split_pair_file
from recovery_hf.pairs.options import SPLITS, Units
from recovery_hf.pairs.pair import SCHEMA, Pair, schema_with
from recovery_hf.pairs.splitting import Sources
from recovery_hf.runs.markdown import plain, table, with_header
from recovery_hf.runs.storage import (
    MANIFEST,
    copy_files,
    fingerprint,
    read_manifest,
    whole_file,
    write_manifest,
    write_text,
)

log = logging.getLogger(__name__)

KIND = "pair dataset"
TAGS = ("recovery-hf", "impossible-languages")
COLUMNS = """\
| column | meaning |
|---|---|
| `text` | The original line. |
| `perturbed` | The perturbed line, for display: encoding it again may give other ids. |
| `ids`, `perturbed_ids` | Token ids of the two sides. Give these to a model. |
| `order` | For each perturbed token, its index in `ids`, or -1 for a marker. Null in imported pairs. |
| `incomplete_hop` | In the hop languages, whether `word-hop` runs out of words to hop over in this line. |
| `units` | How many of `perturbed_ids` each unit that moved has. Null where every token moved alone. |
| `tree` | Only where the lines have trees: their words, with heads that count from 1, and relations. |
"""


@dataclass(frozen=True)
class PairDataset:
    """`splits` always has train, validation and test, though one may be empty.

    `counts` gives the pairs in each split and, under `dropped` and `dropped_test`, the lines left out of
    the corpus and of the test corpus, by reason. `fingerprint` is a digest of the pairs. `lang` is the
    text's natural language.
    """

    splits: DatasetDict
    language: LanguageInfo
    corpus: str
    synthetic: bool
    seed: int
    fingerprint: str
    counts: dict[str, Any]
    tokenizer: Tokenizer
    lang: str

    def pairs(self, split: str, first: int | None = None) -> list[Pair]:
        if split not in self.splits:
            raise unknown("split", split, self.splits)
        rows = self.splits[split].with_format("arrow")[:first].to_pylist()
        return [self.pair(row) for row in rows]

    def each(self, split: str) -> Iterator[Pair]:
        """The pairs of a split that may be too large to hold as a list."""
        for rows in self.splits[split].with_format("arrow").iter(1000):
            yield from map(self.pair, rows.to_pylist())

    def pair(self, row: Mapping[str, Any]) -> Pair:
        return Pair(**row, tokenizer=self.tokenizer, lang=self.lang)


def with_contents(facts: dict[str, Any], tables: Mapping[str, Iterable[pa.Table]]) -> dict[str, Any]:
    """`facts`, with the counts of the pairs and their fingerprint, however they are cut into tables."""
    rows, incomplete_hops = dict.fromkeys(SPLITS, 0), 0
    digests = [hashlib.sha256() for _ in range(4)]
    for split in SPLITS:
        for pairs in tables[split]:
            rows[split] += len(pairs)
            incomplete_hops += pc.sum(pairs["incomplete_hop"], min_count=0).as_py()
            columns = (pairs["ids"], pairs["perturbed_ids"])
            parts = [part(column) for column in columns for part in (pc.list_flatten, pc.list_value_length)]
            for digest, part in zip(digests, parts, strict=True):
                digest.update(part.to_numpy())
    counts = {**rows, "incomplete_hops": incomplete_hops, **facts["counts"]}
    return facts | {"counts": counts, "fingerprint": fingerprint([rows, [d.hexdigest() for d in digests]])}


def split_file(folder: Path, split: str) -> Path:
    return folder / f"{split}.parquet"


def stored_facts(folder: Path) -> dict[str, Any]:
    """The manifest of a finished dataset whose files hold the rows that it records."""
    manifest = read_manifest(folder, KIND)
    if not manifest.get("finished"):
        raise RecoveryError(f"{folder} is unfinished. Run the command that was building it again.")
    try:
        for split in SPLITS:
            count = manifest["counts"][split]
            if count:
                footer = pq.read_metadata(split_file(folder, split))
                names = footer.schema.to_arrow_schema().names
                if footer.num_rows != count or names[: len(SCHEMA)] != SCHEMA.names:
                    raise ValueError(f"{split} does not hold the {count:,} pairs that were written")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _damaged(folder, error) from error
    return manifest


def write_dataset(
    out: Path, tables: Mapping[str, Iterable[pa.Table]], settings: Mapping[str, Any], facts: dict[str, Any]
) -> None:
    """Fill the claimed folder `out`. Making the `tables` may add to the `counts` of lines dropped."""
    schema = schema_with(*facts["columns"])
    written = {split: _written(tables[split], split_file(out, split), schema) for split in SPLITS}
    facts = with_contents(facts, written)
    for split in SPLITS:
        # `datasets` cannot open a split with no rows.
        if not facts["counts"][split]:
            split_file(out, split).unlink()
            if split != "test" or settings["test_size"] != 0:
                log.info("The %s split has no lines.", split)
    if not facts["counts"]["train"]:
        raise RecoveryError("The parser rejected every training line.")
    copy_files(tokenizer_of(facts).files, out)
    write_text(out / "README.md", _card(settings, facts))
    write_manifest(out, KIND, settings, **facts)


def _written(tables: Iterable[pa.Table], file: Path, schema: pa.Schema) -> Iterator[pa.Table]:
    with (
        whole_file(file) as scratch,
        # Lines are rarely alike and nobody filters by range of ids, so neither repays its time.
        pq.ParquetWriter(scratch, schema, use_dictionary=False, write_statistics=False) as writer,
    ):
        for pairs in tables:
            if len(pairs):
                writer.write_table(pairs.select(schema.names))
            yield pairs


def _card(settings: Mapping[str, Any], facts: Mapping[str, Any]) -> str:
    """It names the corpus, never its path or URL."""
    title = f"{facts['corpus']} in {facts['language']['name']}"
    files = [{"split": split, "path": f"{split}.parquet"} for split in SPLITS if facts["counts"][split]]
    header = {
        "pretty_name": title,
        "tags": [*TAGS, "synthetic"] if facts["synthetic"] else [*TAGS],
        "language": [facts["lang"]],
        "configs": [{"config_name": "default", "data_files": files}],
    }
    return with_header(header, f"# {plain(title)}\n\n{describe_dataset(settings, facts)}\n{COLUMNS}")


def describe_dataset(settings: Mapping[str, Any], facts: Mapping[str, Any], **first_rows: str) -> str:
    """The language's definition, and a table of the seed and the counts."""
    language, counts = facts["language"], facts["counts"]
    tokenizer = tokenizer_of(facts)
    numbered = enumerate(language["markers"], tokenizer.first_marker)
    markers = ", ".join(f"{marker} = {token}" for token, marker in numbered)
    rows = {
        **first_rows,
        "pairs": ", ".join(f"{counts[split]:,} {split}" for split in SPLITS),
        "extra training text": ", ".join(settings.get("extra_corpora", ())),
        "seed of the split" if "imported" in facts else "data seed": facts["seed"],
        "imported, not drawn here": facts.get("imported", ""),
        "natural language": facts["lang"],
        "what moves": tokenizer.unit + "s",
        "tokenizer": tokenizer.name,
        "marker ids": markers,
        "exact inverse": "yes" if language["invertible"] else "no",
        **settings["language_settings"],
        "lines dropped from the corpus": describe_dropped(counts["dropped"]),
        "lines dropped from the test corpus": describe_dropped(counts["dropped_test"]),
        "pairs with an incomplete hop": counts["incomplete_hops"] or "",
    }
    origin = (
        "The text is synthetic: it comes from the built-in grammar of recovery-hf."
        if facts["synthetic"]
        else "The text keeps the licence of its source."
    )
    return (
        f"Lines of text, each with its form in the language {plain(language['name'])}. "
        f"{plain(language['description'])}\n\n{origin}\n\n"
        + table(("", ""), [row for row in rows.items() if row[1] != ""])
    )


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
            f"There is no pair dataset at {without_secrets(str(source))}. "
            "Make one with `recovery-hf perturb --out`."
        )
    inside = _config_folder(_download(source, revision, [MANIFEST, f"*/{MANIFEST}"]), config, source)
    files = [inside / MANIFEST, inside / LINE_TOKENIZER, *(split_file(inside, split) for split in SPLITS)]
    return _from_folder(_download(source, revision, [file.as_posix() for file in files]) / inside)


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
        raise _damaged(folder, error) from error


def _read_split(folder: Path, split: str, count: int, schema: pa.Schema) -> Dataset:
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
    tables, facts = split_pair_file(as_language(language), Sources(Corpus(str(path))), Units(), checks=True)
    report_dropped(path.name, facts["counts"]["dropped"])
    names = [*SCHEMA.names, *facts["columns"]]
    splits = {split: Dataset(pairs.select(names)) for split, [pairs] in tables.items()}
    return _dataset(splits, with_contents(facts, tables))


def _dataset(splits: dict[str, Dataset], facts: Mapping[str, Any]) -> PairDataset:
    return PairDataset(
        splits=DatasetDict(splits),
        language=LanguageInfo(**facts["language"] | {"markers": tuple(facts["language"]["markers"])}),
        corpus=facts["corpus"],
        synthetic=facts["synthetic"],
        seed=facts["seed"],
        fingerprint=facts["fingerprint"],
        counts=facts["counts"],
        tokenizer=tokenizer_of(facts),
        lang=facts["lang"],
    )


def _damaged(folder: Path, error: Exception) -> RecoveryError:
    return RecoveryError(f"{folder} is damaged ({first_line(error)}). Remove it and build it again.")
