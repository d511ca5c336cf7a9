"""What every reader yields, and how its columns are found."""

import logging
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.corpus import Corpus

log = logging.getLogger(__name__)

# `text` wins over the others; two of the others are ambiguous.
TEXT_NAMES = ("text", "sentence", "sentences", "utterance", "paragraph", "content")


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
    are `held` in memory have a limit.
    """

    corpus: Corpus
    columns: tuple[str, ...]
    table: bool = False
    verbatim: bool = False
    held: bool = True
    dropped: Counter[str] = field(default_factory=Counter)
    max_bytes: int | None = None
    _noticed: set[str] = field(default_factory=set)

    def notice(self, name: str, doubt: str, detail: str = "") -> None:
        """Warn once, though every file of a folder may raise the same doubt."""
        if doubt not in self._noticed:
            self._noticed.add(doubt)
            log.warning("%s %s%s", name, doubt, detail)

    @property
    def whole_lines(self) -> str:
        return "" if self.table else " To read whole lines, give --format text."


def called(names: Collection[str], *wanted: str) -> list[str]:
    """The `names` that are one of `wanted`, in any letter case."""
    folded = {name.strip().casefold() for name in wanted}
    return [name for name in names if name.strip().casefold() in folded]


def is_number(column: str) -> bool:
    return column.isdecimal() and len(column) < 10


def find_column(names: Collection[str], column: str | int | None, source: str, option: str = "") -> str:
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
    listed = ", ".join(repr(name[:30]) for name in list(names)[:12]) + ", ..." * (len(names) > 12)
    cause = (
        f"{source} has no column {column!r}."
        if column is not None and not matches
        else f"It is not clear which column of {source} holds the text."
    )
    option = option or "--column"
    raise RecoveryError(f"{cause} Choose one with {option}, by name or number: {listed or 'there is none'}.")


def used_columns(names: list[str], reader: Reader) -> list[str]:
    """The columns worth loading from a columnar file, whose others may hold sound or pictures."""
    used = called(names, *reader.columns)
    return used + [name for k, name in enumerate(names, 1) if str(k) in reader.columns and name not in used]
