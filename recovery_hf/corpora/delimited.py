"""CSV and TSV as people save them: with any usual delimiter, and perhaps a title above the header.

`csv.Sniffer` looks at punctuation alone, which prose defeats. The header's names are a surer guide.
"""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Any

from recovery_hf.corpora.corpus import Corpus
from recovery_hf.corpora.passage import MAX_ROW_CHARACTERS
from recovery_hf.corpora.records import Records
from recovery_hf.corpora.rows import TEXT_NAMES, Needs, called, is_number
from recovery_hf.errors import RecoveryError

log = logging.getLogger(__name__)

_ONE_COLUMN = "\0"  # Never in text, so it splits nothing.
_DELIMITERS = ("\t", ";", ",", "|")
_HEAD_LINES = 1000
_HEADER_WITHIN_ROWS = 20


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    quoted: bool
    top: int
    names: list[str]


def delimited_rows(
    lines: Iterator[str], name: str, corpus: Corpus, needs: Needs, dropped: Counter[str]
) -> Records:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    head = list(islice(lines, _HEAD_LINES))
    if not any(line.strip() for line in head):
        return
    layout, has_header = _layout(head, name, corpus, needs)
    width = len(layout.names)
    if has_header is None and width > 1:
        if any(map(is_number, needs.columns)):
            raise RecoveryError(f"Does {name} begin with column names? Give --header or --no-header.")
        has_header = True  # None of its names is wanted, and the caller's error will list them.
    elif has_header is None and not needs.table:
        log.info("%s has one column, and its first row is read as text. --header skips it.", name)
    names = _distinct(layout.names if has_header else [""] * width)
    # A shuffled line often begins with a space, so spaces are kept unless the top row is padded too.
    trim = not needs.verbatim or f"{layout.delimiter} " in head[layout.top]
    rows = _reader(chain(head, lines), layout.delimiter, layout.quoted, strict=True, trim=trim)
    number = 1
    try:
        for index, row in enumerate(rows):
            if has_header and index <= layout.top:
                if index < layout.top:
                    dropped["above the header"] += 1
            elif any(cell.strip() for cell in row[width:]):
                raise csv.Error(f"it has {len(row)} cells, not {width}")
            else:
                yield number, dict(zip_longest(names, row[:width])) if "".join(row).strip() else None
            number = rows.line_num + 1
    except csv.Error as error:
        raise RecoveryError(
            f"Line {number:,} of {name} is not a valid row ({error}). Put double quotes round a cell that "
            "holds a delimiter, and double the quotes inside it; or read whole lines with --format text."
        ) from None


def _distinct(names: list[str]) -> list[str]:
    """A column with no name, or with another's, goes by its number."""
    counts = Counter(names)
    return [name if name and counts[name] == 1 else str(number) for number, name in enumerate(names, 1)]


def _reader(
    lines: Iterable[str], delimiter: str, quoted: bool, strict: bool = False, trim: bool = True
) -> Any:
    return csv.reader(
        ((line.rstrip(" ") if trim else line) + "\n" for line in lines),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=trim,
        strict=strict,
    )


def _is_quoted(head: Sequence[str], delimiter: str) -> bool:
    """Whether quotes wrap cells. Many TSV and one-column files never quote, and their quotes are text."""
    if delimiter not in ("\t", _ONE_COLUMN):
        return True
    cut_short = r"|\Z" if len(head) == _HEAD_LINES else ""
    cell = rf'(?<![^{delimiter}\n]) *+"(?:[^"]++|"")*+(?:" *(?![^{delimiter}\n]){cut_short})'
    return '"' not in re.sub(cell, "", "\n".join(head))


def _layout(head: Sequence[str], name: str, corpus: Corpus, needs: Needs) -> tuple[_Layout, bool | None]:
    """The layout, and whether its top row is a header: None where nothing tells."""
    named, regular = [], []
    wanted = [column for column in needs.columns if not is_number(column)] or TEXT_NAMES
    for delimiter in (*_DELIMITERS, _ONE_COLUMN):
        quoted = _is_quoted(head, delimiter)
        try:
            rows = list(_reader(head, delimiter, quoted))
        except csv.Error:
            continue
        filled = [(index, row) for index, row in enumerate(rows) if any(cell.strip() for cell in row)]
        for position, (index, row) in enumerate(filled[:_HEADER_WITHIN_ROWS]):
            below = [len(cells) for _, cells in filled[position + 1 :]]
            splits = len(row) > 1 and 2 * sum(width > 1 for width in below) >= len(below)
            if not splits and delimiter != _ONE_COLUMN:
                continue
            layout = _Layout(delimiter, quoted, index, row)
            if called(row, *wanted):
                named.append(layout)
            if below.count(len(row)) >= 0.9 * len(below) and (below or not position):
                regular.append(layout)
    if named and corpus.header is not False:
        # A title that happens to say "Text" fills fewer cells than the header does.
        return max(named, key=lambda layout: (sum(map(bool, layout.names)), -layout.top)), True
    if not regular:
        raise RecoveryError(f"{name} has no regular rows. To read whole lines, give --format text.")
    alike = [layout for layout in regular if layout.delimiter == regular[0].delimiter]
    layout = max(alike, key=lambda layout: (all(layout.names), -layout.top))
    return layout, corpus.header
