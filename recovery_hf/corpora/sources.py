"""The one reader: the rows of whatever a source names."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.corpus import STDIN, is_url
from recovery_hf.corpora.formats import read_file
from recovery_hf.corpora.grammar import endless_sentences
from recovery_hf.corpora.hub import hub_file, is_hub_id, read_hub
from recovery_hf.corpora.rows import Reader, Row
from recovery_hf.corpora.streams import shown, text_files

GRAMMAR_LINES = 100_000
_HUB_OPTIONS = ("config", "split", "revision", "file")


def read_rows(reader: Reader) -> Iterator[Row]:
    corpus = reader.corpus
    source, path = corpus.source, Path(os.path.expanduser(corpus.source))  # noqa: PTH111
    hub_options = [name for name in _HUB_OPTIONS if getattr(corpus, name) is not None]
    if not (corpus.synthetic or source == STDIN or is_url(source) or path.exists()):
        if not (is_hub_id(source) or hub_options) or "://" in source:
            raise RecoveryError(f"There is no file or folder at {shown(source)}.")
        yield from read_file(hub_file(corpus, corpus.file), reader) if corpus.file else read_hub(reader)
    elif hub_options:
        raise RecoveryError(f"--{hub_options[0]} is for Hub datasets, and {shown(source)} is not one.")
    elif corpus.synthetic:
        # Some to spare beyond `first`, for the length filters.
        lines = islice(endless_sentences(), max(GRAMMAR_LINES, (corpus.first or 0) * 5 // 4 + 20))
        yield from (Row(source, number, line) for number, line in enumerate(lines, 1))
    elif source != STDIN and path.is_dir():
        inside = (file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file())
        for name in text_files(inside, source, corpus.members):
            yield from read_file(str(path / name), reader)
    else:
        yield from read_file(source, reader)
