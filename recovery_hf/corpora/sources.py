"""The one reader: the rows of whatever a source names."""

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.archives import text_files
from recovery_hf.corpora.corpus import STDIN, Corpus, is_url
from recovery_hf.corpora.formats import read_file
from recovery_hf.corpora.grammar import sentences
from recovery_hf.corpora.hub import hub_file, is_hub_id, read_hub
from recovery_hf.corpora.rows import Reader, Row

GRAMMAR_LINES = 100_000
_HUB_OPTIONS = ("config", "split", "revision", "file")


def read_rows(reader: Reader) -> Iterator[Row]:
    corpus = reader.corpus
    source, path = corpus.source, Path(os.path.expanduser(corpus.source))  # noqa: PTH111
    hub_options = [name for name in _HUB_OPTIONS if getattr(corpus, name) is not None]
    if not (corpus.synthetic or source == STDIN or is_url(source) or path.exists()):
        if not (is_hub_id(source) or hub_options):
            raise RecoveryError(f"There is no file or folder at {source}.")
        yield from read_file(hub_file(corpus, corpus.file), reader) if corpus.file else read_hub(reader)
    elif hub_options:
        raise RecoveryError(f"--{hub_options[0]} is for Hub datasets, and {source} is not one.")
    elif corpus.synthetic:
        yield from _grammar(corpus)
    elif source != STDIN and path.is_dir():
        inside = (file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file())
        for name in text_files(inside, source, corpus.members):
            yield from read_file(str(path / name), reader)
    else:
        yield from read_file(source, reader)


@lru_cache(maxsize=2)
def _grammar_lines(count: int) -> list[str]:
    """A study reads its corpus once for each language."""
    return sentences(count, 0)


def _grammar(corpus: Corpus) -> Iterator[Row]:
    """A shorter run of the grammar is the start of a longer, so `first` spares making the rest."""
    # Some to spare, for the length filters; if they drop more, go on.
    counts = [corpus.first * 5 // 4 + 20] if corpus.first else []
    made = 0
    for count in (*counts, GRAMMAR_LINES):
        if count > made:
            yield from (Row(corpus.source, *row) for row in enumerate(_grammar_lines(count)[made:], made + 1))
            made = count
