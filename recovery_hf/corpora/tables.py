"""Tables: CSV and TSV as people save them, JSON Lines, JSON lists and Parquet.

`csv.Sniffer` looks at punctuation alone, which prose defeats. The wanted column's name is a surer guide.
"""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, zip_longest
from statistics import mode
from typing import IO, Any, NamedTuple

from recovery_hf.core.errors import RecoveryError, first_line
from recovery_hf.corpora.passage import MAX_ROW_CHARACTERS
from recovery_hf.corpora.rows import TEXT_NAMES, Reader, Records, called, is_number, used_columns
from recovery_hf.corpora.streams import check_size

MAX_COLUMNS, MAX_JSON_BRACKETS = 20_000, 20_000_000
DELIMITERS = ("\t", ";", ",", "|")
_ONE_COLUMN = "\0"  # Never in text, so it splits nothing.
_HEAD_CHARACTERS, _TOP_ROWS = 4_000_000, 20


class _TopRow(NamedTuple):
    """A row near the top of a file, on the `lines` counted from 0."""

    delimiter: str
    lines: range
    cells: list[str]


def delimited_rows(lines: Iterator[str], name: str, reader: Reader) -> Records:
    head, size = [], 0
    for line in lines:
        head.append(line)
        size += len(line) + 1
        if size > _HEAD_CHARACTERS:
            break
    if not any(map(str.strip, head)):
        return
    top, has_header = _first_row(head, name, reader)
    delimiter, width = top.delimiter, len(top.cells)
    if width > MAX_COLUMNS:
        raise RecoveryError(f"{name} has {width:,} columns, over the limit of {MAX_COLUMNS:,}.")
    # A column with no name, or with another's, goes by its number.
    counts = Counter(top.cells if has_header else ())
    names = [cell if cell and counts[cell] == 1 else str(k) for k, cell in enumerate(top.cells, 1)]
    # Some programs leave out a row's last cells where they are empty.
    least = max((names.index(used) + 1 for used in used_columns(names, reader)), default=width)
    if has_header and top.lines.start:
        reader.dropped["above the header"] += top.lines.start
    quoted = reader.corpus.quoting
    if quoted is None:
        text = "\n".join(head[top.lines.start :])
        quoted = _quotes_wrap_cells(text, size > _HEAD_CHARACTERS, delimiter, name)
    # A shuffled line often begins with a space, so spaces are kept unless the header is padded too.
    trim = not reader.verbatim or (has_header and f"{delimiter} " in head[top.lines.start])
    start = top.lines.stop if has_header else 0
    rows, number = _cell_reader(chain(head[start:], lines), delimiter, bool(quoted), trim), start + 1
    try:
        for cells in rows:
            # A table that was pasted from Markdown ends with its fence.
            is_blank = not "".join(cells).strip() or (cells == ["```"] and width > 1)
            is_short = len(cells) < (width if '"' in "".join(cells) and not quoted else least)
            if (is_short and not is_blank) or "".join(cells[width:]).strip():
                raise csv.Error(f"it has {len(cells)} cells, not {width}")
            if quoted is None and any(cell.startswith('"') for cell in cells):
                raise csv.Error("it is the first with a quote before a cell")
            spans_lines = start + rows.line_num > number
            if spans_lines and reader.corpus.quoting is None and _hides_rows(cells, delimiter):
                raise csv.Error("its quoted cell seems to hold the next rows")
            if has_header and width > 1 and cells == top.cells:  # Files were joined end to end.
                reader.dropped["repeated headers"] += 1
            else:
                yield number, None if is_blank else dict(zip_longest(names, cells[:width]))
            number = start + rows.line_num + 1
    except csv.Error as error:
        raise RecoveryError(
            f"Line {number:,} of {name} is not a valid row ({error}). Put double quotes round a cell that "
            "holds a delimiter or a line break, and double the quotes inside it. Give --quoting if the "
            "file's quotes wrap cells, or --no-quoting if they are text."
        ) from None


def _cell_reader(lines: Iterable[str], delimiter: str, quoted: bool, trim: bool, strict: bool = True) -> Any:
    """`trim` drops the spaces before a cell and at the end of a line."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    if trim:
        lines = (line.rstrip(" ") for line in lines)
    elif quoted:
        lines = (re.sub('" +$', '"', line) for line in lines)
    return csv.reader(
        (line + "\n" for line in lines),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=trim and delimiter != " ",
        strict=strict,
    )


def _top_rows(head: Sequence[str], delimiter: str, quoted: bool) -> list[_TopRow]:
    """The first rows that are not blank."""
    rows = _cell_reader(head, delimiter, quoted, trim=True, strict=False)
    found, start = list[_TopRow](), 0
    with suppress(csv.Error):
        for cells in rows:
            if "".join(cells).strip():
                found.append(_TopRow(delimiter, range(start, rows.line_num), cells))
            if len(found) == _TOP_ROWS:
                break
            start = rows.line_num
    return found or [_TopRow(delimiter, range(1), [""])]


def _first_row(head: Sequence[str], name: str, reader: Reader) -> tuple[_TopRow, bool]:
    """The table's first row, and whether it is a header."""
    corpus = reader.corpus
    delimiters = [corpus.delimiter] if corpus.delimiter else [*DELIMITERS, _ONE_COLUMN]
    tops = {delimiter: _top_rows(head, delimiter, corpus.quoting is not False) for delimiter in delimiters}
    wanted = [column for column in reader.columns if not is_number(column)] or TEXT_NAMES
    named = [top for rows in tops.values() for top in rows if called(top.cells, *wanted)]
    if named and corpus.header is not False:
        # A title that happens to say "Text" fills fewer cells than the header does.
        top = max(named, key=lambda top: (sum(map(bool, top.cells)), -top.lines.start, len(top.cells)))
        if len(top.cells) == 1 and not corpus.delimiter:
            top = top._replace(delimiter=_ONE_COLUMN)
        return top, True
    even = [delimiter for delimiter in delimiters if splits_evenly(head, delimiter)] or delimiters[-1:]
    if len(even) > 1 and even[0] != "\t":
        raise RecoveryError(f"{name} splits at both {even[0]!r} and {even[1]!r}. Choose with --delimiter.")
    rows = tops[even[0]]
    width = mode(len(top.cells) for top in reversed(rows))
    # R and pandas give their first column no name.
    top = max(rows, key=lambda top: (len(top.cells) == width, all(top.cells[1:])))
    if corpus.header is not None:
        return top, corpus.header
    if width == 1 and (reader.table or not re.fullmatch(r"\w+( \w+)?", top.cells[0], re.ASCII)):
        return top, False
    if width == 1 or any(map(is_number, reader.columns)):
        raise RecoveryError(f"It is not clear whether {name} has a header. Give --header or --no-header.")
    return top, True  # The caller will miss its column, and list these cells as the choice.


def splits_evenly(lines: Sequence[str], delimiter: str) -> bool:
    """Whether nearly all of the first rows, below any title, have one number of cells above 1."""
    widths = [len(top.cells) for top in _top_rows(lines, delimiter, quoted=delimiter in ",;")]
    width = mode(reversed(widths))
    below_title = widths[widths.index(width) :]
    return width > 1 and widths.count(width) > max(0.8 * len(below_title), len(widths) / 2)


def _quotes_wrap_cells(text: str, is_cut: bool, delimiter: str, name: str) -> bool | None:
    """Commas and semicolons go with quoting; tabs and bars may not. None if `text` has no quote to show."""
    if delimiter in ",;":
        return True
    if '"' not in text:
        return None
    edge = re.escape(delimiter) + "\n"
    closing = rf'" *(?![^{edge}])|\Z' if is_cut else rf'" *(?![^{edge}])'
    quoted_cell = re.compile(rf'(?<![^{edge}]) *+"((?:[^"]++|"")*+)(?:{closing})')
    outside, inside = quoted_cell.sub("", text), "".join(quoted_cell.findall(text))
    if '"' in outside:
        return False
    # A program quotes every cell, or those that need it, or like Excel those with a comma too.
    quotes_commas = "," in inside and "," not in outside
    if delimiter == _ONE_COLUMN or quotes_commas or re.search(f'["{edge}]', inside) or re.match('.*"', text):
        return True
    raise RecoveryError(
        f"{name} can be read in two ways. Give --quoting if its double quotes wrap cells, or --no-quoting "
        "if they are text."
    )


def _hides_rows(cells: list[str], delimiter: str) -> bool:
    """Whether each line of a row that spans several would be a whole row by itself."""
    lines = delimiter.join(cells).split("\n")
    return len(cells) > 1 and all(line.count(delimiter) == len(cells) - 1 for line in lines if line)


def json_lines(lines: Iterable[str], name: str) -> Records:
    """Each line's number and value; a blank line's is None."""
    for number, line in enumerate(lines, 1):
        try:
            yield number, json.loads(line) if line.strip() else None
        except (ValueError, RecursionError) as error:
            raise _invalid(name, number, error) from None


def json_document(text: str, name: str) -> Records:
    """The items of a JSON list."""
    if text.count("[") + text.count("{") > MAX_JSON_BRACKETS:
        raise RecoveryError(f"{name} passes the limit of {MAX_JSON_BRACKETS:,} brackets. Use JSON Lines.")
    try:
        value = json.loads(text.rstrip() or "[]")
    except (ValueError, RecursionError) as error:
        raise _invalid(name, getattr(error, "lineno", 1), error) from None
    return enumerate(value if isinstance(value, list) else [value], 1)


def _invalid(name: str, number: int, error: Exception) -> RecoveryError:
    cause = getattr(error, "msg", "too deep or too long")
    remedy = "Mend it, or name the file's real format with --format."
    return RecoveryError(f"Line {number:,} of {name} is not valid JSON ({cause}). {remedy}")


def parquet_rows(file: IO[bytes], name: str, reader: Reader, max_bytes: int) -> Records:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(file, pre_buffer=False)
        names, number, size = table.schema_arrow.names, 0, 0
        columns = used_columns(names, reader) or names[:1]
        if reader.table:  # Its caller may look for text under a name that it does not know.
            columns += [
                field.name for field in table.schema_arrow if field.type in ("string", "large_string")
            ]
        for batch in table.iter_batches(100, columns=list(dict.fromkeys(columns))):
            size += batch.nbytes
            check_size(name, size, max_bytes)
            for row in batch.to_pylist():
                number += 1
                yield number, dict.fromkeys(names) | row
    except (pa.ArrowException, OSError, UnicodeDecodeError, OverflowError) as error:
        raise RecoveryError(f"{name} is not a readable Parquet file ({first_line(error)}).") from error
