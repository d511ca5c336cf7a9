"""Systems whose predictions are plain text files, a line each, beside a file of references."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.words import visible
from recovery_hf.corpora.corpus import Corpus
from recovery_hf.corpora.formats import read_file
from recovery_hf.corpora.rows import TEXT_NAMES, Reader, Row, called
from recovery_hf.corpora.selection import report_dropped, row_passages
from recovery_hf.corpora.streams import shown
from recovery_hf.decoding.predictions import Prediction
from recovery_hf.pairs.files import to_pairs
from recovery_hf.scoring.files import OTHER_NAMES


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
    columns = [references, *others.values()]
    count = max(number for lines in columns for number, line in enumerate(lines, 1) if visible(line))
    count = min(count, *map(len, columns))
    sides = zip(references[:count], inputs[:count] if inputs else [""] * count, strict=True)
    cells = ({"text": text, "perturbed": given} for text, given in sides)
    pairs = to_pairs([Row("the references", number, row) for number, row in enumerate(cells, 1)])
    return [
        [Prediction(pair, lines[index], name) for index, pair in enumerate(pairs)]
        for name, lines in systems.items()
    ]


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
