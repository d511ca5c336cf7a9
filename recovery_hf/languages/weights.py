"""A user's grammar: a table with a side and a distance for each relation."""

import math
from pathlib import Path
from typing import Any, NamedTuple

from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.corpus import Corpus, is_url
from recovery_hf.corpora.rows import Reader, Row, called
from recovery_hf.corpora.sources import read_rows

_COLUMNS = ("relation", "side", "distance")


class Weights(NamedTuple):
    """A dependent goes left if `side` is above 0. A higher `distance` lies further from the head."""

    side: float
    distance: float


def read_weights(file: str) -> dict[str, Weights]:
    if not (is_url(str(file)) or Path(file).expanduser().is_file()):
        raise RecoveryError(f"There is no table of weights at {file}.")
    table: dict[str, Weights] = {}
    for row in read_rows(Reader(Corpus(file, header=True), _COLUMNS, table=True)):
        if row.value is None:
            continue
        relation = str(_cell(row, "relation")).strip()
        if relation in table:
            raise row.error(f"gives {relation!r} a second time. Keep one row for each relation.")
        if ":" in relation:
            raise row.error(f"names {relation!r}, but relations are cut at the colon. Leave subtypes out.")
        table[relation] = Weights(_number(row, "side"), _number(row, "distance"))
    if not table:
        raise RecoveryError(f"{file} is empty. It needs a row for each relation: {', '.join(_COLUMNS)}.")
    return table


def _cell(row: Row, column: str) -> Any:
    names = called(row.value, column) if isinstance(row.value, dict) else []
    if not names or row.value[names[0]] in (None, ""):
        raise row.error(f"has no {column}. A table of weights has the columns {', '.join(_COLUMNS)}.")
    return row.value[names[0]]


def _number(row: Row, column: str) -> float:
    cell = _cell(row, column)
    try:
        # Spreadsheets write decimal commas in many countries, and typeset tables a true minus sign.
        number = float(str(cell).replace(",", ".").replace("−", "-"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise row.error(f"has the {column} {cell!r:.30}, which is not a number.")
    return number
