"""A line as a reader gives it, with its gold annotation where the corpus has one."""

from typing import NamedTuple

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.sentences import Sentence

# Far above any real paragraph: a longer line means that the line breaks were lost.
MAX_LINE_CHARACTERS = 100_000
# A row of a table may hold a whole document, with its own line breaks.
MAX_ROW_CHARACTERS = 10_000_000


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
