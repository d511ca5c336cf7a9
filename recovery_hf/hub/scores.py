"""The scores on a card: measured now, or taken from a study that has stored them."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from recovery_hf.decoding.predictions import predictions_path, stored_predictions
from recovery_hf.experiments.recovery.results import Results
from recovery_hf.pairs.dataset import PairDataset
from recovery_hf.report.tables import number, with_interval
from recovery_hf.runs.markdown import plain, table
from recovery_hf.scoring.catalogue import CATALOGUE, title
from recovery_hf.scoring.comparison import compare
from recovery_hf.scoring.config import ScoreConfig
from recovery_hf.scoring.damage import damage
from recovery_hf.scoring.files import read_predictions
from recovery_hf.scoring.scores import Score

log = logging.getLogger(__name__)

# Each system's scores on the test set.
Systems = dict[str, list[Score]]
_DAMAGE_LINES = 1000


def measured_systems(model: Path, step: int, scoring: ScoreConfig) -> Systems:
    """The model's decoders, then `copy`. Empty if it has no test predictions at this step."""
    decoders, floor = {}, {}
    for at, split, system in stored_predictions(model):
        if (at, split) == (step, "test"):
            log.info("Scoring the test predictions of `%s` at step %d.", system, step)
            own, copy = compare(read_predictions(predictions_path(model, step, split, system)), scoring)
            decoders[system], floor["copy"] = own.scores, copy.scores
    return decoders | floor


def measured_damage(dataset: PairDataset, scoring: ScoreConfig) -> tuple[str, list[Score]]:
    """Which lines were measured, and their damage."""
    split = next(name for name in ("test", "validation", "train") if len(dataset.splits[name]))
    rows = dataset.splits[split]
    pairs = dataset.pairs(split, first=_DAMAGE_LINES)
    lines = f"the {'first ' if len(pairs) < len(rows) else ''}{len(pairs):,} {split} pairs"
    log.info("Measuring the damage of %s on %s.", dataset.language.name, lines)
    return lines, damage(pairs, dataset.language, scoring)


def stored_systems(results: Results, folder: Path, step: int | None = None) -> Systems:
    """The catalogue's test scores of the run in `folder` at `step`, or of the references there."""
    return {
        scored.labels["system"]: [Score(**s) for s in scored.record["scores"] if s["metric"] in CATALOGUE]
        for scored in results.sets
        if (scored.folder, scored.labels["split"], scored.labels.get("step")) == (folder, "test", step)
    }


def score_table(columns: Mapping[str, Sequence[Score]]) -> str:
    """A row for each metric that has a value, with the definitions and signatures folded beneath."""
    valued = {score.metric for scores in columns.values() for score in scores if score.value is not None}
    first = [score for score in next(iter(columns.values())) if score.metric in valued]
    if not first:
        return "No measure could be had for this natural language and so few lines.\n"
    cells = [{score.metric: _shown(score) for score in scores} for scores in columns.values()]
    rows = [[title(s.metric), *(column.get(s.metric, number(None)) for column in cells)] for s in first]
    notes = [f"{title(score.metric)}: {CATALOGUE[score.metric].definition}" for score in first]
    notes += dict.fromkeys(score.signature for score in first)
    listing = "".join(f"- {plain(note)}\n" for note in notes)
    folded = f"<details><summary>Definitions and signatures</summary>\n\n{listing}\n</details>"
    return f"{table(['', *columns], rows)}\n{folded}\n"


def _shown(score: Score) -> str:
    # Square brackets would need escaping in Markdown.
    return with_interval(score.value, score.ci_low, score.ci_high).replace("[", "(").replace("]", ")")
