"""Files of predictions: our JSON Lines, the paper's JSON or CSV, and pair files, which stand for `copy`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from itertools import chain, repeat
from pathlib import Path

from recovery_hf.core.errors import RecoveryError, checked_path
from recovery_hf.core.words import visible
from recovery_hf.corpora.corpus import Corpus, Format
from recovery_hf.corpora.rows import TEXT_NAMES, Reader, Row, called
from recovery_hf.corpora.selection import report_dropped, row_passages
from recovery_hf.corpora.sources import read_file
from recovery_hf.corpora.streams import shown
from recovery_hf.decoding.predictions import Prediction, copy_text
from recovery_hf.pairs.files import PAIR_COLUMNS, pair_rows, table_rows, to_pairs
from recovery_hf.pairs.pair import Pair

log = logging.getLogger(__name__)

_FLAGS = [field.name for field in fields(Prediction) if field.default is False]
# What our own pairs store beside their two lines.
_PAIR_DETAILS = set(PAIR_COLUMNS) - {"text", "perturbed", "input", "actual"}
# What other tools call the paper's three columns.
OTHER_NAMES = {
    "prediction": (
        *("predictions", "predicted", "pred", "preds", "hypothesis", "hypotheses", "hyp"),
        *("output", "outputs", "generated", "generation", "candidate", "candidates"),
    ),
    "actual": ("reference", "references", "ref", "refs", "original", "target", "targets", "gold"),
    "input": ("inputs", "source", "sources", "src"),
}
PREDICTION_COLUMNS = (*PAIR_COLUMNS, "prediction", "system", *_FLAGS, *chain(*OTHER_NAMES.values()))


def read_predictions(
    path: str | Path,
    *,
    format: Format | None = None,
    encoding: str | None = None,
    column: str | int | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    quoting: bool | None = None,
) -> list[Prediction]:
    """The predictions in a file or on standard input (`-`). Rows that name no system come from `model`.

    The options are those of `Corpus`. `column` holds the prediction.
    """
    checked_path("path", path)
    corpus = Corpus(
        str(path),
        format=format,
        encoding=encoding,
        column=column,
        header=header,
        delimiter=delimiter,
        quoting=quoting,
    )
    name = shown(str(path))
    table = list(table_rows(corpus, PREDICTION_COLUMNS, "prediction"))
    rows = pair_rows(map(_with_our_names, table), corpus)
    if not rows:
        raise RecoveryError(f"{name} holds no predictions.")
    pairs = to_pairs(rows)
    if any("prediction" in row.value for row in rows) or any(map(_holds_more_than_a_pair, table)):
        return [_prediction(pair, row) for pair, row in zip(pairs, rows, strict=True)]
    log.info("%s has pairs and no `prediction`, so it stands for the copy system.", name)
    return [Prediction(pair, copy_text(pair), "copy") for pair in pairs]


def _with_our_names(row: Row) -> Row:
    """Predictions may come without their inputs, and some rows without an original."""
    if not isinstance(row.value, dict):
        return row
    cells = {key.strip().lower(): cell for key, cell in row.value.items()}
    for ours, theirs in OTHER_NAMES.items():
        found = [name for name in theirs if name in cells]
        is_pair = ours != "prediction" and "text" in cells and "perturbed" in cells
        if ours in cells or is_pair or not found:
            continue
        if len(found) > 1:
            remedy = "Choose one with --column." if ours == "prediction" else f"Rename one of them {ours}."
            raise row.error(f"has both {found[0]} and {found[1]}. {remedy}")
        cells[ours] = cells[found[0]]
    original = "actual" if "actual" in cells else "text"
    if "prediction" in cells and original in cells:
        cells.setdefault("input", "")
        if cells[original] is None:
            cells[original] = ""
    elif "prediction" in cells and not any(map(str.isdecimal, cells)):
        raise row.error("has a prediction and no original. Name the column of originals `reference`.")
    return row._replace(value=cells)


def _holds_more_than_a_pair(row: Row) -> bool:
    """A third column may hold predictions, whatever its name or type, unless it numbers the rows."""
    cells = row.value if isinstance(row.value, dict) else {}
    others = [cell for name, cell in cells.items() if name not in _PAIR_DETAILS]
    return sum(not str(cell).strip().isdecimal() for cell in others) > 2


def _prediction(pair: Pair, row: Row) -> Prediction:
    text, system = row.value.get("prediction"), row.value.get("system", "model")
    flags = {flag: row.value.get(flag, False) for flag in _FLAGS}
    if not isinstance(text, str):
        raise row.error("has no text under prediction. Name its column with --column, or give pairs alone.")
    if not isinstance(system, str):
        raise row.error(f"has no text under system: {system!r:.40}.")
    for key, value in flags.items():
        if not isinstance(value, bool):
            raise row.error(f"has no true or false under {key}: {value!r:.40}.")
    return Prediction(pair, row.checked(text), row.checked(system), **flags)


def read_systems(files: Sequence[Path], references: Corpus, inputs: Path | None) -> list[list[Prediction]]:
    """Each of `files` is a system, named by its file. All are read with the options of `references`."""
    if [*map(str, files), references.source, str(inputs)].count("-") > 1:
        raise RecoveryError("Only one of the files can be standard input.")

    def lines(file: Path) -> list[str]:
        return plain_lines(replace(references, source=str(file)))

    names = [file.name for file in files]
    # With their folders, where two have the same name.
    systems = {shown(file.name if names.count(file.name) == 1 else str(file)): lines(file) for file in files}
    return systems_of(plain_lines(references), systems, lines(inputs) if inputs else None)


def systems_of(
    references: Sequence[str], systems: Mapping[str, Sequence[str]], inputs: Sequence[str] | None = None
) -> list[list[Prediction]]:
    """Lines go together by their number. Blank lines are dropped only at the very end."""
    if not any(map(visible, references)):
        raise RecoveryError("There are no references.")
    others = dict(systems) if inputs is None else {**systems, "the inputs": inputs}
    for name, lines in others.items():
        _check_counts({"the references": references, name: lines})
    rows = list(zip(references, inputs or repeat(""), *systems.values(), strict=False))
    while not any(map(visible, rows[-1])):
        rows.pop()
    if inputs is None:  # Only `copy` needs ids, so no tokenizer is loaded.
        pairs = [Pair(text, "", [], []) for text, *_ in rows]
    else:
        cells = ({"text": text, "perturbed": given} for text, given, *_ in rows)
        pairs = to_pairs([Row("the references", number, row) for number, row in enumerate(cells, 1)])
    return [list(map(Prediction, pairs, lines, repeat(name))) for name, lines in systems.items()]


def _check_counts(columns: Mapping[str, Sequence[str]]) -> None:
    shorter, longer = sorted(columns.values(), key=len)
    if not any(map(visible, longer[len(shorter) :])):
        return
    counts = " and ".join(f"{len(lines):,} in {name}" for name, lines in columns.items())
    message = f"The lines go together one by one, but there are {counts}."
    for name, lines in columns.items():
        blank = [number for number, line in enumerate(lines, 1) if not visible(line)]
        if blank:
            message += f" Line {blank[0]:,} of {name} is blank."
    raise RecoveryError(message)


def plain_lines(corpus: Corpus) -> list[str]:
    reader = Reader(corpus, TEXT_NAMES if corpus.column is None else (str(corpus.column),), verbatim=True)
    rows = list(read_file(corpus.source, reader))
    tables = (row.value for row in rows if isinstance(row.value, dict) and len(row.value) > 1)
    if corpus.column is None and any(called(row, "prediction", *OTHER_NAMES["prediction"]) for row in tables):
        raise RecoveryError(f"{corpus.name} is a table of predictions. Drop --references, or give --column.")
    report_dropped(corpus.name, reader.dropped)
    return [passage.text for passage in row_passages(rows, corpus.column, None)]
