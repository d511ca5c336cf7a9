"""Reading what a visitor pastes or uploads for scoring."""

import json
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.tokens import GPT2
from recovery_hf.corpora.corpus import Corpus
from recovery_hf.corpora.formats import JSON_START
from recovery_hf.decoding.copy import copy_text
from recovery_hf.decoding.predictions import Prediction
from recovery_hf.pairs.files import PAIR_COLUMNS, pair_rows, table_rows
from recovery_hf.scoring.files import read_predictions
from recovery_hf.scoring.plain import check_counts

MAX_LINES, MAX_CHARACTERS = 1000, 200_000


def text_of(file: bytes | None) -> str:
    try:
        return (file or b"").decode("utf-8-sig")
    except UnicodeDecodeError:
        raise RecoveryError("The file is not UTF-8 text. Unzip it, or save it as UTF-8.") from None


def pasted(references: str, predictions: str, inputs: str) -> list[Prediction]:
    columns = {"References": _lines(references), "Predictions": _lines(predictions), "Inputs": _lines(inputs)}
    if not columns["References"] or not columns["Predictions"]:
        raise RecoveryError("Paste references and predictions, one on each line.")
    check_counts({name: lines for name, lines in columns.items() if lines})
    columns["Inputs"] = columns["Inputs"] or [""] * len(columns["References"])
    rows = zip(*columns.values(), strict=True)
    return table(json.dumps([dict(zip(("actual", "prediction", "input"), row, strict=True)) for row in rows]))


def is_table(text: str) -> bool:
    """Whether an upload is a whole file of predictions, rather than one box's lines."""
    heading = text.lstrip().partition("\n")[0].lower()
    return bool(JSON_START.match(text.lstrip())) or {"input", "prediction", "actual"} <= set(
        re.split(r'["\s]*[,;\t]["\s]*', heading.strip('"\r '))
    )


def table(text: str, tokenizers: Collection[str] = ()) -> list[Prediction]:
    """`tokenizers` are those that the file may name, besides GPT-2's."""
    with TemporaryDirectory() as scratch:
        file = Path(scratch, "predictions")
        file.write_text(text, encoding="utf-8", newline="")
        try:
            _check_tokenizers(Corpus(str(file)), [GPT2.name, *tokenizers])
            predictions = read_predictions(file)
        except RecoveryError as error:
            raise RecoveryError(str(error).replace(str(file), "your text")) from None
    # The copy baseline is spelled from the ids, which a file may give apart from its text.
    sides = ((p.pair.text, p.prediction, p.pair.perturbed, copy_text(p.pair)) for p in predictions)
    for lines in zip(*sides, strict=True):
        _check_size(lines)
    return predictions


def as_boxes(predictions: Sequence[Prediction]) -> list[str]:
    """The references, predictions and inputs, a line each."""
    sides = zip(*((p.pair.text, p.prediction, p.pair.perturbed) for p in predictions), strict=True)
    return ["\n".join(" ".join(line.splitlines()) for line in side) for side in sides]


def _lines(text: str | None) -> list[str]:
    """A blank line is an empty prediction, so only the last line break is dropped."""
    lines = str(text).replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
    _check_size(lines)
    return lines if any(map(str.strip, lines)) else []


def _check_size(lines: Sequence[str]) -> None:
    if len(lines) > MAX_LINES or sum(map(len, lines)) > MAX_CHARACTERS:
        raise RecoveryError(
            f"The demo scores up to {MAX_LINES:,} lines and {MAX_CHARACTERS:,} characters, and this has "
            f"{len(lines):,} and {sum(map(len, lines)):,}. `recovery-hf score` has no such limit."
        )


def _check_tokenizers(file: Corpus, known: Sequence[str]) -> None:
    """Reading the pairs would download whichever they name, and a visitor chooses no download."""
    for row in pair_rows(table_rows(file, (*PAIR_COLUMNS, "prediction"), "prediction"), file):
        if row.value.get("tokenizer", GPT2.name) not in known:
            raise row.error("names a tokenizer that this demo lacks. `recovery-hf score` takes any.")
