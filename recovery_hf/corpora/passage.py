"""A line as a reader gives it, its length in words, and lines kept on disk between two passes."""

import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from icu4py.breakers import WordBreaker

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.sentences import Sentence
from recovery_hf.core.words import is_unspaced, visible

# Far above any real paragraph: a longer line means that the line breaks were lost.
MAX_LINE_CHARACTERS = 100_000
# A row of a table may hold a whole document, with its own line breaks.
MAX_ROW_CHARACTERS = 10_000_000
_BATCH_LINES = 1000
_BATCH_CHARACTERS = 1_000_000


class Passage(NamedTuple):
    """`number` is the line or row of the source, counted from 1. `id` is from its `id_column`."""

    text: str
    number: int = 0
    words: Sentence | None = None
    id: str = ""


def too_long(name: str, number: int, limit: int = MAX_LINE_CHARACTERS) -> RecoveryError:
    return RecoveryError(
        f"Line {number:,} of {name} is longer than the limit of {limit:,} characters. "
        "Put each sentence or paragraph on a line of its own."
    )


def word_count(text: str) -> int:
    """What spaces part; or, in a script without them, ICU's dictionaries. Punctuation is no word there."""
    if not is_unspaced(text):
        return len((text if text.isprintable() else visible(text)).split())
    return sum(any(map(str.isalnum, part)) for part in WordBreaker(text, "und"))


def batches(passages: Iterable[Passage]) -> Iterator[list[Passage]]:
    """Runs of lines, bounded in both number and size."""
    batch: list[Passage] = []
    characters = 0
    for passage in passages:
        batch.append(passage)
        characters += len(passage.text)
        if len(batch) == _BATCH_LINES or characters >= _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


class Spool:
    """Lines in a nameless file. Only this process can reach it, so nothing foreign is unpickled."""

    def __init__(self, passages: Iterable[Passage]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._starts, self._length = [], 0
        for batch in batches(passages):
            self._starts.append(self._file.tell())
            pickle.dump([tuple(passage) for passage in batch], self._file)
            self._length += len(batch)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Passage]:
        for start in self._starts:
            self._file.seek(start)
            yield from map(Passage._make, pickle.load(self._file))
