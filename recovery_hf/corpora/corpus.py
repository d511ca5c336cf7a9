"""Where a corpus is, and which of its lines to use."""

import codecs
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args
from urllib.parse import unquote

from recovery_hf.core.errors import RecoveryError, check_kind, unknown
from recovery_hf.core.lang import checked_lang
from recovery_hf.runs.config import MANY, MAX_SEED, check_ranges, option

GRAMMAR = "grammar"
STDIN = "-"
COMPRESSED = re.compile(r"\.(gz|bz2|xz|zst)$")
Format = Literal["text", "jsonl", "json", "csv", "tsv", "parquet", "conllu", "chat", "subtitles", "html"]
# The options that every reader takes.
READING = ("format", "encoding", "column", "header", "delimiter", "quoting")


@dataclass(frozen=True)
class Corpus:
    """Lines of natural text. `source` is a file, a folder, a URL, a Hub dataset's id, `-` or `grammar`."""

    source: str
    label: str | None = option(None, "The corpus's name in tables and cards. Default: from its source.")
    format: Format | None = option(
        None, "The files' format, if not detected. `text` takes each line as it is."
    )
    encoding: str | None = option(None, "The files' encoding, if it is not a form of Unicode.")
    column: str | int | None = option(None, "The column or key that holds the text: its name, or its number.")
    header: bool | None = option(None, "Whether a CSV or TSV file has a row of column names.")
    config: str | None = option(None, "The config of a Hub dataset.")
    split: str | None = option(None, "The split of a Hub dataset. Default: train, or the only one.")
    revision: str | None = option(None, "The branch, tag or commit of a Hub dataset.")
    file: str | None = option(None, "One file of a Hub dataset's repository, in place of a config.")
    sentences: bool = option(False, "Split each line into sentences.")
    min_words: int = option(3, "Drop lines with fewer words.", least=0, most=MANY)
    max_words: int | None = option(None, "Drop lines with more words.", least=1, most=MANY)
    first: int | None = option(None, "Use only the first N lines that pass the filters.", least=1, most=MANY)
    sample: int | None = option(
        None, "Use a random N lines. A larger sample includes every smaller one.", least=1, most=MANY
    )
    sample_seed: int = option(0, "The seed of --sample.", least=0, most=MAX_SEED)
    delimiter: str | None = option(None, "The character between cells, or `tab`. Default: detected.")
    quoting: bool | None = option(None, "Whether double quotes wrap cells. Default: detected.")
    paragraphs: bool = option(False, "Join hard-wrapped lines: only a blank line ends a paragraph.")
    function_heads: bool = option(False, "In gold trees, make cc, case, cop and mark words the heads.")
    punctuation: bool = option(True, "Keep the punctuation of gold trees. Default: yes.")
    id_column: str | int | None = option(
        None, "A column of ids, such as verses. Lines with the same id go in the same split."
    )
    members: tuple[str, ...] = option(
        (), "The files of a folder or archive to read, such as books/*.txt. `!` before one excludes."
    )
    straight_quotes: bool = option(False, "Make curly quotation marks and apostrophes straight.")
    lang: str | None = option(None, "The text's natural language, such as de. Default: detected.")

    def __post_init__(self) -> None:
        object.__setattr__(self, "source", str(self.source))
        check_ranges(self)
        if isinstance(self.members, str) or not all(pattern.strip("!./") for pattern in self.members):
            raise RecoveryError(f"members must list patterns of file names, not {self.members!r}.")
        object.__setattr__(self, "members", tuple(self.members))
        for name in ("column", "id_column"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, str(getattr(self, name)))
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise RecoveryError(f"The delimiter must be one character or `tab`, not {self.delimiter!r}.")
        if self.format is not None and self.format not in get_args(Format):
            raise unknown("format", self.format, get_args(Format))
        if self.lang is not None:
            object.__setattr__(self, "lang", checked_lang(self.lang))
        if not self.source:
            raise RecoveryError("The corpus's source is empty. Give a file, folder, URL or Hub dataset.")
        if self.max_words is not None and self.max_words < self.min_words:
            raise RecoveryError(f"max_words ({self.max_words}) is below min_words ({self.min_words}).")
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except (LookupError, ValueError):
                raise RecoveryError(f"Unknown encoding {self.encoding!r}. Try utf-8 or cp1252.") from None

    @property
    def synthetic(self) -> bool:
        return self.source == GRAMMAR

    @property
    def name(self) -> str:
        """A short name with no path in it: `data/10k_gutenberg.train.gz` is `10k_gutenberg`."""
        if self.label:
            return self.label
        if self.source == STDIN:
            return "stdin"
        path = unquote(without_secrets(self.source)) if is_url(self.source) else self.file or self.source
        stem = Path(COMPRESSED.sub("", Path(path).absolute().name)).stem
        return re.sub(r"[^\w.-]+", "_", f"{stem}_{self.config}" if self.config else stem) or "corpus"


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def without_secrets(source: str) -> str:
    """A URL less its user, password, query and fragment, where keys are kept. Other text stays as it is."""
    if not re.match(r"[A-Za-z][\w+.-]*://", source):
        return source
    scheme, _, rest = re.split("[?#]", source)[0].partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}"


def settings_without_secrets(value: Any) -> Any:
    """An experiment's folder is made to be passed on, so its manifest holds no URL's key."""
    if isinstance(value, dict):
        return {key: settings_without_secrets(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [settings_without_secrets(inner) for inner in value]
    return without_secrets(value) if isinstance(value, str) else value


def as_corpus(corpus: Corpus | str | Path) -> Corpus:
    if isinstance(corpus, str | os.PathLike):
        return Corpus(os.fspath(corpus))
    check_kind("corpus", corpus, Corpus, "A path or a URL serves too.")
    return corpus
