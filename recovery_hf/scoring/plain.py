"""Systems whose predictions are plain text files, a line each, beside a file of references."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.corpus import with_reading
from recovery_hf.corpora.formats import read_file
from recovery_hf.corpora.rows import TEXT_NAMES, Reader, Row, called
from recovery_hf.corpora.selection import report_dropped, row_passages
from recovery_hf.corpora.streams import shown
from recovery_hf.decoding.predictions import Prediction
from recovery_hf.pairs.files import to_pairs


def read_systems(
    files: Sequence[Path], references: Path, inputs: Path | None, **reading: Any
) -> list[list[Prediction]]:
    """Each of `files` is a system, named by its file. `reading` serves all the files."""
    if [*map(str, files), str(references), str(inputs)].count("-") > 1:
        raise RecoveryError("Only one of the files can be standard input.")
    originals = _lines(references, reading)
    if not any(map(str.strip, originals)):
        raise RecoveryError(f"{shown(str(references))} holds no references.")

    def beside(file: Path) -> list[str]:
        lines = _lines(file, reading)
        check_counts({shown(str(references)): originals, shown(str(file)): lines})
        return lines

    sides = zip(originals, beside(inputs) if inputs else [""] * len(originals), strict=True)
    pairs = to_pairs(
        [
            Row(str(references), n, {"text": text, "perturbed": given})
            for n, (text, given) in enumerate(sides, 1)
        ]
    )
    return [
        [Prediction(pair, line, name) for pair, line in zip(pairs, beside(file), strict=True)]
        for file, name in zip(files, file_names(files), strict=True)
    ]


def check_counts(columns: dict[str, Sequence[str]]) -> None:
    """Lines go together by their number, so a blank one is never dropped to make the counts agree."""
    if len({len(lines) for lines in columns.values()}) == 1:
        return
    counts = " and ".join(f"{len(lines):,} in {name}" for name, lines in columns.items())
    blanks = [
        f" Line {blank:,} of {name} is blank."
        for name, lines in columns.items()
        if (blank := next((n for n, line in enumerate(lines, 1) if not line.strip()), None))
    ]
    raise RecoveryError(f"The lines go together one by one, but there are {counts}.{''.join(blanks)}")


def file_names(files: Sequence[Path]) -> list[str]:
    """With their folders, where two have the same name."""
    names = [file.name for file in files]
    return [shown(file.name if names.count(file.name) == 1 else str(file)) for file in files]


def _lines(file: Path, reading: dict[str, Any]) -> list[str]:
    corpus = with_reading(file, reading)
    reader = Reader(corpus, TEXT_NAMES if corpus.column is None else (str(corpus.column),), verbatim=True)
    rows = list(read_file(corpus.source, reader))
    if corpus.column is None and any(
        isinstance(r.value, dict) and called(r.value, "prediction") for r in rows
    ):
        raise RecoveryError(
            f"{shown(str(file))} holds predictions with their own references. Score it without --references."
        )
    report_dropped(corpus.name, reader.dropped)
    return [passage.text for passage in row_passages(rows, corpus.column, None)]
