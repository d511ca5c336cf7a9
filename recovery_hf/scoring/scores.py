"""Scores of one system's predictions. The catalogue says which module gives each, and what it needs."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from recovery_hf.core.errors import RecoveryError, checked_list
from recovery_hf.core.intervals import Measures
from recovery_hf.core.words import visible
from recovery_hf.decoding.predictions import Prediction, checked_predictions, copy_text
from recovery_hf.scoring.arcs import as_written, have_trees, settled_for
from recovery_hf.scoring.catalogue import CATALOGUE
from recovery_hf.scoring.config import ScoreConfig
from recovery_hf.scoring.modules import line_measure

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Score:
    """A value with its 95% interval, over `n` lines. All three are None when no line has a value.

    `per_line` is None for a corpus-level metric. `counts` holds the module's nonzero counts of unusual
    lines, such as `empty_predictions` and `without_reference`; and `overlong`, where such lines are left out.
    """

    metric: str
    value: float | None
    ci_low: float | None
    ci_high: float | None
    n: int
    signature: str
    per_line: list[float | None] | None = field(default=None, repr=False)
    counts: dict[str, int] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("metric", "per_line")}


def score(predictions: Sequence[Prediction], config: ScoreConfig | None = None) -> list[Score]:
    """A score for each key of `config.metrics`, in that order. By default, those that suit the text."""
    predictions = checked_predictions(predictions)
    config = config_for(predictions, config)
    return [score_of(key, found, config) for key, found in measure(predictions, config).items()]


def config_for(predictions: Sequence[Prediction], config: ScoreConfig | None) -> ScoreConfig:
    """`config`, settled for these predictions. They may have come without their inputs."""
    if not checked_list("predictions", [line.prediction for line in predictions], str):
        raise RecoveryError("predictions is empty: there is nothing to score.")
    # `recover` leaves the original empty where it was given perturbed text alone.
    if not any(visible(line.pair.text) for line in predictions):
        raise RecoveryError(
            "These predictions have no originals to be scored against: the original is empty in every row. "
            "Give `recover` a pair file or a dataset, not perturbed text alone."
        )
    config = settled_for([line.pair for line in predictions], config)
    left_out = [] if have_inputs(predictions) else config.needing("inputs")
    if left_out:
        remedy = "the perturbed lines: give them as --inputs, or in a column named input."
        if left_out == config.keys:
            raise RecoveryError(f"{', '.join(left_out)} needs {remedy}")
        log.info("Left out: %s and the copy baseline. They need %s", ", ".join(left_out), remedy)
    return replace(config, metrics=tuple(key for key in config.keys if key not in left_out))


def have_inputs(predictions: Sequence[Prediction]) -> bool:
    return any(line.pair.perturbed.strip() for line in predictions)


def measure(predictions: Sequence[Prediction], config: ScoreConfig) -> dict[str, Measures]:
    """For each key of a settled `config`, what its module found in each line."""
    pairs, found = [line.pair for line in predictions], {}
    for module in dict.fromkeys(str(CATALOGUE[key].module) for key in config.keys):
        metrics = [CATALOGUE[key] for key in config.keys if CATALOGUE[key].module == module]
        needs = {metric.needs for metric in metrics}
        given = module_options(config)
        given["predictions"] = [line.prediction for line in predictions]
        given["references"] = [reference_of(line) for line in predictions]
        if "inputs" in needs:
            given["sources"] = [copy_text(pair) for pair in pairs]
        if "trees" in needs:  # A tree is of the line as it was written.
            given["predictions"] = [as_written(line) for line in predictions]
            given["references"] = [pair.text for pair in pairs]
            given["trees"] = [pair.tree for pair in pairs] if have_trees(pairs) else None
        overlong = set()
        if metrics[0].measures == "output":  # A line that was never decoded has no output to measure.
            overlong = {index for index, line in enumerate(predictions) if line.overlong}
        measures = line_measure(module).measure(given, left_out=overlong)
        found[module] = replace(measures, counts={**measures.counts, "overlong": len(overlong)})
    return {key: found[str(CATALOGUE[key].module)] for key in config.keys}


def module_options(config: ScoreConfig) -> dict[str, Any]:
    """Each module takes those that it knows. An option that is named for a key turns that key on or off."""
    return {key: key in config.keys for key in CATALOGUE} | {
        "parser": config.parser,
        "lang": config.lang,
        "convention": config.convention,
        "model_id": config.perplexity_model,
        "start_token": config.perplexity_start_token,
    }


def score_of(key: str, found: Measures, config: ScoreConfig, prefix: str = "") -> Score:
    rows, _ = found.columns[key]
    value, low, high = found.estimate(key, config.resamples)
    return Score(
        metric=prefix + key,
        value=value,
        ci_low=low,
        ci_high=high,
        n=sum(row is not None for row in rows),
        signature=found.signature(config.resamples),
        per_line=list(found.means[key]) if key in found.means else None,
        counts={name: count for name, count in found.counts.items() if count},
    )


def reference_of(prediction: Prediction) -> str:
    """The pair's answer, which may be spaced or spelled as its units are. The line itself is right too."""
    pair = prediction.pair
    return pair.text if visible(prediction.prediction) == visible(pair.text) else pair.answer
