"""Files of predictions: our JSON Lines, the paper's JSON or CSV, and pair files, which stand for `copy`."""

import logging
from dataclasses import fields
from pathlib import Path
from typing import Any

from recovery_hf.core.errors import RecoveryError, checked_path
from recovery_hf.corpora.corpus import with_reading
from recovery_hf.corpora.rows import Row
from recovery_hf.corpora.streams import shown
from recovery_hf.decoding.copy import copy_text
from recovery_hf.decoding.predictions import Prediction
from recovery_hf.pairs.files import PAIR_COLUMNS, pair_rows, table_rows, to_pairs
from recovery_hf.pairs.pair import Pair

log = logging.getLogger(__name__)

_FLAGS = [field.name for field in fields(Prediction) if field.default is False]
_COLUMNS = (*PAIR_COLUMNS, "prediction", "system", *_FLAGS)


def read_predictions(path: str | Path, **reading: Any) -> list[Prediction]:
    """The predictions in a file or on standard input (`-`). Rows that name no system come from `model`.

    `reading` takes the reading options of `Corpus`, such as `encoding`. `column` holds the prediction.
    """
    checked_path("path", path)
    name, corpus = shown(str(path)), with_reading(path, reading)
    rows = pair_rows(table_rows(corpus, _COLUMNS, "prediction"), corpus)
    if not rows:
        raise RecoveryError(f"{name} holds no predictions.")
    pairs = to_pairs(rows)
    if not any("prediction" in row.value or "actual" in row.value for row in rows):
        log.info("%s has pairs and no `prediction`, so it stands for the copy system.", name)
        return [Prediction(pair, copy_text(pair), "copy") for pair in pairs]
    return [_prediction(pair, row) for pair, row in zip(pairs, rows, strict=True)]


def _prediction(pair: Pair, row: Row) -> Prediction:
    texts = {"prediction": row.value.get("prediction"), "system": row.value.get("system", "model")}
    flags = {flag: row.value.get(flag, False) for flag in _FLAGS}
    if "prediction" not in row.value:
        raise row.error("has no text under prediction. Name the column that holds it with --column.")
    for key, value in (texts | flags).items():
        if not isinstance(value, bool if key in flags else str):
            raise row.error(
                f"has no {'true or false' if key in flags else 'text'} under {key}: {value!r:.40}."
            )
    return Prediction(pair, row.checked(texts["prediction"]), row.checked(texts["system"]), **flags)
