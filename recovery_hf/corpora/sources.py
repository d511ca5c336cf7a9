"""The one reader: the rows of whatever a source names."""

import logging
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from recovery_hf.corpora.corpus import STDIN, Corpus, is_url
from recovery_hf.corpora.formats import read_file
from recovery_hf.corpora.grammar import sentences
from recovery_hf.corpora.hub import hub_file, is_hub_id, read_hub
from recovery_hf.corpora.rows import Needs, Row
from recovery_hf.errors import RecoveryError
from recovery_hf.storage import MANIFEST

log = logging.getLogger(__name__)

GRAMMAR_LINES = 100_000
_HUB_OPTIONS = ("config", "split", "revision", "file")
_NOT_TEXT = ("readme", "license", "licence", "thumbs", "desktop")


def read_rows(corpus: Corpus, needs: Needs, dropped: Counter[str]) -> Iterator[Row]:
    source, path = corpus.source, Path(os.path.expanduser(corpus.source))  # noqa: PTH111
    hub_options = [name for name in _HUB_OPTIONS if getattr(corpus, name) is not None]
    if not (corpus.synthetic or source == STDIN or is_url(source) or path.exists()):
        if not (is_hub_id(source) or hub_options):
            raise RecoveryError(f"{source} cannot be read. There is no file or folder at that path.")
        if corpus.file:
            yield from read_file(hub_file(corpus, corpus.file), corpus, needs, dropped)
        else:
            yield from read_hub(corpus, needs)
    elif hub_options:
        raise RecoveryError(f"--{hub_options[0]} is for Hub datasets, and {source} is not one.")
    elif corpus.synthetic:
        yield from _grammar(corpus)
    else:
        for file in _files(path) if source != STDIN and path.is_dir() else [source]:
            yield from read_file(file, corpus, needs, dropped)


def _grammar(corpus: Corpus) -> Iterator[Row]:
    """A shorter run of the grammar is the start of a longer, so `first` spares making the rest."""
    # Some to spare, for the length filters; if they drop more, go on.
    counts = [corpus.first * 5 // 4 + 20] if corpus.first else []
    made = 0
    for count in (*counts, GRAMMAR_LINES):
        if count > made:
            yield from (Row(corpus.source, *row) for row in enumerate(sentences(count, 0)[made:], made + 1))
            made = count


def _files(folder: Path) -> list[str]:
    """Every file under `folder`, in order of name."""
    files, skipped = [], []
    for path in sorted(folder.rglob("*")):
        inside = path.relative_to(folder)
        if path.is_file() and not any(part.startswith(".") for part in inside.parts):
            if path.stem.lower() in _NOT_TEXT or path.name == MANIFEST:
                skipped.append(str(inside))
            else:
                files.append(str(path))
    if skipped:
        log.info("Not read as part of %s: %s.", folder, ", ".join(skipped))
    return files
