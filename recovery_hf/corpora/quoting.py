"""Splitting lines into cells, where a double quote may wrap a cell or may be text.

Commas and semicolons go with quoting. Files with tabs, bars or one column often never quote, so their
lines are read both ways from the first quote on, and the user hears of it if both ways work.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.rows import Reader

ONE_COLUMN = "\0"  # Never in text, so it splits nothing.
ALWAYS_QUOTED = (",", ";")
_LOOK_AHEAD_CHARACTERS = 4_000_000


def cell_reader(
    lines: Iterable[str], delimiter: str, quoted: bool, *, trim: bool = True, strict: bool = True
) -> Any:
    """`trim` drops the spaces before a cell and at the end of a line."""
    return csv.reader(
        (
            (line.rstrip(" ") if trim or (quoted and line.rstrip(" ")[-1:] == '"') else line) + "\n"
            for line in lines
        ),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=trim and delimiter != " ",
        strict=strict,
    )


@dataclass(frozen=True)
class Splitter:
    """`quoted_header` is evidence that the other rows are quoted too."""

    name: str
    delimiter: str
    width: int
    trim: bool
    quoted_header: bool
    reader: Reader

    def rows(self, lines: Iterator[str], first: int) -> Iterator[tuple[int, list[str]]]:
        """Each row's cells, and the number of the line on which it begins."""
        for number, line in enumerate(lines, first):
            if '"' in line:
                yield from self._from_first_quote(chain([line], lines), number)
                return
            cells = (line.rstrip(" ") if self.trim else line).split(self.delimiter)
            yield number, self._fitting([cell.lstrip(" ") for cell in cells] if self.trim else cells, number)

    def _from_first_quote(self, lines: Iterator[str], first: int) -> Iterator[tuple[int, list[str]]]:
        quoted = self.reader.corpus.quoting
        if quoted is None and self.delimiter not in ALWAYS_QUOTED:
            ahead, is_all = _look_ahead(lines)
            quoted, lines = self._wraps_cells(ahead, is_all, first), chain(ahead, lines)
        quoted = quoted is not False
        rows, number = cell_reader(lines, self.delimiter, quoted, trim=self.trim), first
        try:
            for cells in rows:
                end = first + rows.line_num
                if end - number > 1 and self.reader.corpus.quoting is None and self._hides_rows(cells):
                    self._doubt(number, quoted)
                yield number, self._fitting(cells, number)
                number = end
        except csv.Error as error:
            raise self._invalid(number, str(error)) from None

    def _wraps_cells(self, lines: list[str], is_all: bool, first: int) -> bool:
        as_text, as_quoted = self._try(lines, False, is_all), self._try(lines, True, is_all)
        if as_quoted is None or as_text is None:
            return as_text is None
        if as_text == as_quoted:
            return False
        if self._is_ragged(as_text) != self._is_ragged(as_quoted):
            return self._is_ragged(as_text)
        text = "\n".join(lines)
        if len(as_quoted) < len(as_text) and self.width > 1 and not self._is_ragged(as_text):
            quoted = False  # Each line is a whole row by itself.
        else:
            edge = re.escape(self.delimiter) + "\n"
            cell = rf'(?<![^{edge}]) *+"(?:[^"]++|"")*+(?:" *(?![^{edge}])|\Z)'
            quoted = '"' not in re.sub(cell, "", text)
            if quoted and (self.quoted_header or '""' in text):
                return True
        differing = next((k for k, (a, b) in enumerate(zip(as_text, as_quoted, strict=False)) if a != b), 0)
        self._doubt(first + differing, quoted)
        return quoted

    def _is_ragged(self, rows: list[list[str]]) -> bool:
        return any(len(cells) < self.width and "".join(cells).strip() for cells in rows)

    def _try(self, lines: list[str], quoted: bool, is_all: bool) -> list[list[str]] | None:
        """The rows, or None if this reading fails."""
        rows, found = cell_reader(lines, self.delimiter, quoted, trim=self.trim), list[list[str]]()
        try:
            found.extend(rows)
        except csv.Error:
            # The look-ahead may end inside a cell, but not inside one that began with it.
            if is_all or rows.line_num < len(lines) or len(found) < 2:
                return None
        return None if any("".join(cells[self.width :]).strip() for cells in found) else found

    def _hides_rows(self, cells: list[str]) -> bool:
        """Whether each line of a row that spans several would be a whole row by itself."""
        lines = self.delimiter.join(cells).split("\n")
        return self.width > 1 and all(line.count(self.delimiter) == self.width - 1 for line in lines if line)

    def _doubt(self, number: int, quoted: bool) -> None:
        taken, other = ("wrapping cells", "are text") if quoted else ("text", "wrap cells")
        self.reader.notice(
            self.name,
            f"can be read in two ways. Its double quotes are read as {taken} "
            f"({'--quoting' if quoted else '--no-quoting'}). If they {other}, "
            f"give {'--no-quoting' if quoted else '--quoting'}.",
            f" The readings part at line {number:,}.",
        )

    def _fitting(self, cells: list[str], number: int) -> list[str]:
        if "".join(cells[self.width :]).strip():
            raise self._invalid(number, f"it has {len(cells)} cells, not {self.width}")
        return cells[: self.width]

    def _invalid(self, number: int, cause: str) -> RecoveryError:
        return RecoveryError(
            f"Line {number:,} of {self.name} is not a valid row ({cause}). Put double quotes round a cell "
            "that holds a delimiter, and double the quotes inside it. If the file's quotes are text, give "
            f"--no-quoting.{self.reader.whole_lines}"
        )


def _look_ahead(lines: Iterator[str]) -> tuple[list[str], bool]:
    """The next lines, and whether they are all that is left."""
    ahead, size = [], 0
    for line in lines:
        ahead.append(line)
        if (size := size + len(line) + 1) > _LOOK_AHEAD_CHARACTERS and len(ahead) > 1:
            return ahead, False
    return ahead, True
