"""What every reader yields, and how its columns are found."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from textwrap import shorten
from typing import Any, NamedTuple

from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.corpus import Corpus

# `text` wins over the others; two of the others are ambiguous.
TEXT_NAMES = ("text", "sentence", "sentences", "utterance", "paragraph", "content")
# The number and the value of each row of one file.
Records = Iterator[tuple[int, Any]]


class Row(NamedTuple):
    """`value` is a line, cells by column, a treebank's `Passage` or any JSON value; None if blank."""

    source: str
    number: int
    value: Any

    def error(self, complaint: str) -> RecoveryError:
        return RecoveryError(f"Row {self.number:,} of {self.source} {complaint}")

    def checked(self, text: str) -> str:
        """JSON can spell half of a surrogate pair, which no tokenizer takes."""
        try:
            text.encode()
        except UnicodeEncodeError:
            raise self.error("holds half a Unicode character. Mend it.") from None
        return text


@dataclass(frozen=True)
class Reader:
    """The user's options, and what the caller needs. Its `columns` show which row is the header.

    A `table` is never plain lines. `verbatim` cells keep their spaces, as perturbed lines must. Rows that
    are `held` in memory have a limit, which `max_bytes` may lower.
    """

    corpus: Corpus
    columns: tuple[str, ...]
    table: bool = False
    verbatim: bool = False
    held: bool = True
    dropped: Counter[str] = field(default_factory=Counter)
    max_bytes: int | None = None


def called(names: Collection[str], *wanted: str) -> list[str]:
    """The `names` that are one of `wanted`, in any letter case."""
    folded = {name.strip().casefold() for name in wanted}
    return [name for name in names if name.strip().casefold() in folded]


def is_number(column: str) -> bool:
    return column.isdecimal() and len(column) < 10


def find_column(names: Collection[str], column: str | int | None, source: str, flag: str = "--column") -> str:
    """The name of `column`, itself a name or a number from 1. By default, the column that holds text."""
    if column is None:
        matches = called(names, "text") or called(names, *TEXT_NAMES) or list(names)
    else:
        column = str(column)
        matches = [column] if column in names else called(names, column)
        if not matches and is_number(column) and int(column):
            matches = list(names)[int(column) - 1 : int(column)]
    if len(matches) == 1:
        return matches[0]
    if column is not None and not matches:
        cause = f"{source} has no column {column!r}."
    else:
        cause = f"It is not clear which column of {source} holds the text."
    listed = shorten(", ".join(repr(name[:30]) for name in names), 300, placeholder=" ...")
    raise RecoveryError(f"{cause} Choose one with {flag}, by name or number: {listed or 'there is none'}.")


def used_columns(names: list[str], reader: Reader) -> list[str]:
    """The columns worth loading from a columnar file, whose others may hold sound or pictures."""
    used = called(names, *reader.columns)
    return used + [name for k, name in enumerate(names, 1) if str(k) in reader.columns and name not in used]
