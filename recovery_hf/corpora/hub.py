"""Corpora on the Hugging Face Hub."""

import re
from collections.abc import Iterator
from pathlib import Path

from recovery_hf.core.errors import RecoveryError, first_line
from recovery_hf.corpora.corpus import Corpus
from recovery_hf.corpora.rows import Reader, Row, used_columns

_FILE_ENDING = re.compile(
    r"\.(txt|train|test|jsonl?|[ct]sv|parquet|conllup?|cha|srt|vtt|zip|tar|t?gz|bz2|xz|zst)$", re.IGNORECASE
)


def is_hub_id(source: str) -> bool:
    """Whether `source`, which is not on disk, is `owner/name` rather than a mistyped path."""
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source, re.ASCII):
        return False
    return not _FILE_ENDING.search(source) and not Path(source).parent.is_dir()


def unreachable(source: str, error: Exception) -> RecoveryError:
    return RecoveryError(
        f"{source} is not on disk, and cannot be read as a Hub dataset ({first_line(error)}). "
        "Check its id, config and revision, the network, and `hf auth login` if it is private."
    )


def hub_file(corpus: Corpus, file: str) -> str:
    from huggingface_hub import hf_hub_download

    try:
        return hf_hub_download(corpus.source, file, repo_type="dataset", revision=corpus.revision)
    except Exception as error:  # The client passes on its transport's errors as well as its own.
        raise unreachable(corpus.source, error) from error


def read_hub(reader: Reader) -> Iterator[Row]:
    from datasets import load_dataset

    corpus, name = reader.corpus, reader.corpus.source
    try:
        # The first lines of a large dataset need not wait for all of it.
        splits = load_dataset(name, corpus.config, revision=corpus.revision, streaming=bool(corpus.first))
        split = corpus.split or (next(iter(splits)) if len(splits) == 1 else "train")
        if split not in splits:
            choice = f"Choose with --split: {', '.join(splits)}."
            raise RecoveryError(f"{name} has no split {split!r}. {choice}")
        rows = splits[split]
        names = list(rows.column_names or next(iter(rows), ()))
        for number, row in enumerate(rows.select_columns(used_columns(names, reader) or names[:1]), 1):
            yield Row(name, number, dict.fromkeys(names) | row)
    except RecoveryError:
        raise
    except Exception as error:  # Each of the library's builders and transports fails in its own way.
        if "Config name is missing" in str(error):
            configs = ", ".join(re.findall(r"'([^']+)'", str(error).splitlines()[1])[:20])
            choice = f"Choose with --config: {configs}."
            raise RecoveryError(f"{name} has several configs. {choice}") from error
        raise unreachable(name, error) from error
