"""How a finished training did, for `train` to print."""

from pathlib import Path

from recovery_hf.decoding.predictions import predictions_path, stored_predictions
from recovery_hf.scoring.catalogue import CATALOGUE, headline
from recovery_hf.scoring.comparison import as_text, compare
from recovery_hf.scoring.config import ScoreConfig
from recovery_hf.scoring.files import read_predictions


def last_scores(folder: Path) -> str:
    """The metrics that need no parser, on the test set if there is one, beside `copy`."""
    stored = stored_predictions(folder)
    if not stored:
        return "The dataset has no validation or test lines, so there is nothing to score."
    last = max(step for step, _, _ in stored)
    split = "test" if any(entry[:2] == (last, "test") for entry in stored) else "validation"
    files = [predictions_path(folder, *entry) for entry in stored if entry[:2] == (last, split)]
    quick = [key for key in headline("recovery") if not CATALOGUE[key].needs and not CATALOGUE[key].paper]
    config = ScoreConfig(metrics=tuple(quick))
    tables = [as_text(compare(read_predictions(file), config)) for file in files]
    return "\n\n".join(
        [f"The {split} lines at step {last:,}.", *tables, f"For more: recovery-hf score {files[0]}"]
    )
