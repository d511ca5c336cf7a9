"""The scores on a card: measured now, or taken from a study that has stored them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from recovery_hf.decoding.predictions import predictions_path, stored_predictions
from recovery_hf.experiments.recovery.results import Results
from recovery_hf.pairs.dataset import PairDataset
from recovery_hf.pairs.pair import Pair
from recovery_hf.report.tables import number, with_interval
from recovery_hf.runs.config import Settings, build
from recovery_hf.runs.markdown import plain, table
from recovery_hf.scoring.catalogue import title
from recovery_hf.scoring.comparison import compare
from recovery_hf.scoring.config import ScoreConfig
from recovery_hf.scoring.damage import damage
from recovery_hf.scoring.files import read_predictions
from recovery_hf.scoring.scores import Score, default_config

log = logging.getLogger(__name__)

# Each system's scores on the test set.
Systems = dict[str, list[Score]]
# A whole config, or just the flags that were given. What is left out then suits the pairs.
Scoring = ScoreConfig | Settings | None
_DAMAGE_LINES = 1000


def _config_for(pairs: Sequence[Pair], scoring: Scoring) -> ScoreConfig:
    if isinstance(scoring, ScoreConfig):
        return scoring
    return default_config(pairs, build(ScoreConfig, scoring or {}), scoring or {})


def measured_systems(model: Path, step: int, scoring: Scoring) -> Systems:
    """The model's decoders, then `copy`. Empty if it has no test predictions at this step."""
    decoders, floor = {}, {}
    for at, split, system in stored_predictions(model):
        if (at, split) == (step, "test"):
            log.info("Scoring the test predictions of `%s` at step %d.", system, step)
            predictions = read_predictions(predictions_path(model, step, split, system))
            own, copy = compare(predictions, _config_for([line.pair for line in predictions], scoring))
            decoders[system], floor["copy"] = own.scores, copy.scores
    return decoders | floor


def measured_damage(dataset: PairDataset, scoring: Scoring) -> tuple[str, list[Score]]:
    """Which lines were measured, and their damage."""
    split = next(name for name in ("test", "validation", "train") if len(dataset.splits[name]))
    rows = dataset.splits[split]
    pairs = [
        Pair(**row, tokenizer=dataset.tokenizer) for row in rows.take(min(len(rows), _DAMAGE_LINES)).to_list()
    ]
    lines = f"the {'first ' * (len(pairs) < len(rows))}{len(pairs):,} {split} pairs"
    log.info("Measuring the damage of %s on %s.", dataset.language.name, lines)
    return lines, damage(pairs, dataset.language, _config_for(pairs, scoring))


def stored_systems(results: Results, folder: Path, step: int | None = None) -> Systems:
    """The test scores of the run in `folder` at `step`, or of the references there."""
    return {
        scored.labels["system"]: [replace(Score(**score), per_line=None) for score in scored.record["scores"]]
        for scored in results.sets
        if (scored.folder, scored.labels["split"], scored.labels.get("step")) == (folder, "test", step)
    }


def score_table(columns: Mapping[str, Sequence[Score]]) -> str:
    """A row for each metric of the first column, and the signatures folded beneath."""
    first = next(iter(columns.values()))
    cells = [{score.metric: _shown(score) for score in scores} for scores in columns.values()]
    rows = [[title(s.metric), *(column.get(s.metric, number(None)) for column in cells)] for s in first]
    signatures = "".join(f"- {plain(text)}\n" for text in dict.fromkeys(score.signature for score in first))
    return (
        f"{table(['', *columns], rows)}\n<details><summary>Signatures</summary>\n\n{signatures}\n</details>\n"
    )


def _shown(score: Score) -> str:
    # Square brackets would need escaping in Markdown.
    return with_interval(score.value, score.ci_low, score.ci_high).replace("[", "(").replace("]", ")")
