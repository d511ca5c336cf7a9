"""Predictions, stored as JSON Lines: the pair's own fields, then what a system made of it."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recovery_hf.core.errors import checked_list
from recovery_hf.pairs.pair import Pair
from recovery_hf.runs.storage import write_text

_FILE_NAME = re.compile(r"(?P<split>[a-z]+)\.(?P<system>[\w-]+)\.(?P<step>[0-9]+)\.jsonl")


@dataclass(frozen=True)
class Prediction:
    """`overlong` flags a line that did not fit the model, and so has an empty prediction.

    `english_control` flags a model that knew natural text before it was fine-tuned, and `cut` a prediction
    that reached the length limit before it ended.
    """

    pair: Pair
    prediction: str
    system: str
    overlong: bool = False
    english_control: bool = False
    cut: bool = False

    def to_json(self) -> str:
        fields = dict(vars(self))
        del fields["pair"]
        return json.dumps(self.pair.row | fields, ensure_ascii=False)


def copy_text(pair: Pair) -> str:
    """The prediction of `copy`: the perturbed line, each marker dropped with the space before it.

    Markers are told by their ids, so a marker character that stood in the original stays.
    """
    return pair.tokenizer.decode(pair.tokenizer.without_markers(pair.perturbed_ids))


def checked_predictions(predictions: Any) -> list[Prediction]:
    remedy = "Predictions come from `recover`, `reference` or `read_predictions`."
    return checked_list("predictions", predictions, Prediction, remedy)


def write_predictions(path: Path, predictions: Iterable[Prediction]) -> None:
    write_text(path, "".join(prediction.to_json() + "\n" for prediction in predictions))


def predictions_path(folder: Path, step: int, split: str, system: str) -> Path:
    return folder / "predictions" / f"{split}.{system}.{step}.jsonl"


def stored_predictions(folder: Path) -> list[tuple[int, str, str]]:
    """The step, split and system of each predictions file in `folder`, in that order."""
    names = (_FILE_NAME.fullmatch(path.name) for path in (folder / "predictions").glob("*.jsonl"))
    return sorted((int(name["step"]), name["split"], name["system"]) for name in names if name)
