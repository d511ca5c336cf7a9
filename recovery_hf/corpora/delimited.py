"""CSV and TSV as people save them: with any usual delimiter, and perhaps a title above the header.

`csv.Sniffer` looks at punctuation alone, which prose defeats. The header's names are a surer guide.
"""

import csv
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.passage import MAX_ROW_CHARACTERS
from recovery_hf.corpora.quoting import ALWAYS_QUOTED, ONE_COLUMN, Splitter, cell_reader
from recovery_hf.corpora.records import Records
from recovery_hf.corpora.rows import TEXT_NAMES, Reader, called, is_number

log = logging.getLogger(__name__)

MAX_COLUMNS = 20_000
_DELIMITERS = ("\t", ";", ",", "|", ONE_COLUMN)
_HEAD_LINES = 1000
_HEADER_WITHIN_ROWS = 20


@dataclass(frozen=True)
class _Layout:
    """A row that may be the table's first. It lies on the file's `lines`, counted from 0."""

    delimiter: str
    lines: range
    cells: list[str]
    is_regular: bool


def delimited_rows(lines: Iterator[str], name: str, reader: Reader) -> Records:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    head = list(islice(lines, _HEAD_LINES))
    if not any(line.strip() for line in head):
        return
    top, has_header = _layout(head, name, reader)
    width, top_line = len(top.cells), head[top.lines.start]
    if width > MAX_COLUMNS:
        raise RecoveryError(f"{name} has {width:,} columns, over the limit of {MAX_COLUMNS:,}.")
    names = _distinct(top.cells if has_header else [""] * width)
    if has_header and top.lines.start:
        reader.dropped["above the header"] += top.lines.start
    # A shuffled line often begins with a space, so spaces are kept unless the header is padded too.
    trim = not reader.verbatim or (has_header and f"{top.delimiter} " in top_line)
    splitter = Splitter(name, top.delimiter, width, trim, has_header and '"' in top_line, reader)
    start = top.lines.stop if has_header else 0
    for number, cells in splitter.rows(chain(head[start:], lines), start + 1):
        yield number, dict(zip_longest(names, cells)) if "".join(cells).strip() else None


def _distinct(names: list[str]) -> list[str]:
    """A column with no name, or with another's, goes by its number."""
    counts = Counter(names)
    return [name if name and counts[name] == 1 else str(number) for number, name in enumerate(names, 1)]


def _layout(head: Sequence[str], name: str, reader: Reader) -> tuple[_Layout, bool]:
    """The table's first row, and whether it is a header."""
    corpus = reader.corpus
    layouts = [
        layout
        for delimiter in ([corpus.delimiter] if corpus.delimiter else _DELIMITERS)
        for quoted in (True, False)
        if corpus.quoting == quoted or (corpus.quoting is None and (quoted or delimiter not in ALWAYS_QUOTED))
        for layout in _candidates(head, delimiter, quoted)
    ]
    wanted = [column for column in reader.columns if not is_number(column)] or TEXT_NAMES
    if corpus.header is not False and (named := [top for top in layouts if called(top.cells, *wanted)]):
        # A title that happens to say "Text" fills fewer cells than the header does.
        return max(named, key=lambda top: (sum(map(bool, top.cells)), -top.lines.start)), True
    if not (regular := [top for top in layouts if top.is_regular]):
        raise RecoveryError(f"{name} has no regular rows. Check --delimiter.{reader.whole_lines}")
    alike = [top for top in regular if top.delimiter == regular[0].delimiter]
    # R and pandas give their first column no name.
    top = max(alike, key=lambda top: (all(top.cells[1:]), -top.lines.start))
    if rival := next((t for t in regular if t.delimiter not in (top.delimiter, ONE_COLUMN)), None):
        doubt = f"splits evenly at both {top.delimiter!r} and {rival.delimiter!r}"
        reader.notice(name, f"{doubt}, and is split at the first. --delimiter settles it.")
    return top, _has_header(top, name, reader) if corpus.header is None else corpus.header


def _has_header(top: _Layout, name: str, reader: Reader) -> bool:
    """For a first row in which no wanted name stands."""
    yes, no = "--header", "--no-header"
    if len(top.cells) == 1:
        if not reader.table:
            log.info("%s has one column, and its first row is read as text. %s skips it.", name, yes)
        return False
    if any(map(is_number, reader.columns)):
        raise RecoveryError(f"Does {name} begin with column names? Give {yes} or {no}.")
    return True  # The caller will miss its column, and list these cells as the choice.


def _candidates(head: Sequence[str], delimiter: str, quoted: bool) -> Iterator[_Layout]:
    rows, start = cell_reader(head, delimiter, quoted, strict=False), 0
    filled: list[tuple[range, list[str]]] = []
    try:
        for cells in rows:
            if "".join(cells).strip():
                filled.append((range(start, rows.line_num), cells))
            start = rows.line_num
    except csv.Error:
        return
    for position, (lines, cells) in enumerate(filled[:_HEADER_WITHIN_ROWS]):
        below = [len(others) for _, others in filled[position + 1 :]]
        splits = len(cells) > 1 and 2 * sum(width > 1 for width in below) >= len(below)
        if splits or delimiter == ONE_COLUMN:
            is_regular = below.count(len(cells)) >= 0.9 * len(below) and bool(below or not position)
            yield _Layout(delimiter, lines, cells, is_regular)
