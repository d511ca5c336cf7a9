"""Scores of one system's predictions, computed by our `evaluate` modules."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from recovery_hf.core.errors import RecoveryError, check_kind
from recovery_hf.core.intervals import Statistic
from recovery_hf.decoding.copy import copy_text
from recovery_hf.decoding.predictions import Prediction, checked_predictions
from recovery_hf.pairs.pair import Pair
from recovery_hf.scoring.catalogue import CATALOGUE, measuring
from recovery_hf.scoring.config import ScoreConfig
from recovery_hf.scoring.modules import load_metric
from recovery_hf.scoring.trees import have_trees

log = logging.getLogger(__name__)

_OF_THE_OUTPUT = {CATALOGUE[key].module for key in measuring("output")}
_POOLED = ("corpus_bleu", "chrf")


@dataclass(frozen=True)
class Score:
    """A value with its 95% interval, over `n` lines. All three are None when no line has a value.

    `per_line` is None for a corpus-level metric. `counts` holds the module's nonzero counts of unusual
    lines, such as `empty_predictions` and `too_long`; and `overlong`, where such lines are left out.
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
    """A score for each key of `config.metrics`, in that order."""
    predictions = checked_predictions(predictions)
    _check_originals(predictions)
    config = config or default_config([p.pair for p in predictions], ScoreConfig())
    check_kind("config", config, ScoreConfig)
    lines, references = [p.prediction for p in predictions], list(map(reference_of, predictions))
    options: dict[str, Any] = {key: key in config.keys for key in _POOLED}
    if "excess_copying" in config.keys:
        options["sources"] = [copy_text(p.pair) for p in predictions]
    found: dict[str, Score] = {}
    for module in config.modules:
        if module in _OF_THE_OUTPUT and any(p.overlong for p in predictions):
            found |= _without_overlong(module, predictions, config)
        elif module == "arcs_restored":
            found |= _arcs_restored(predictions, config)
        else:
            found |= module_scores(module, lines, references, config, **options)
    return [found[key] for key in config.keys]


def pooled_counts(
    predictions: Sequence[Prediction], config: ScoreConfig
) -> Mapping[str, tuple[Sequence, Statistic]]:
    """For `corpus_bleu` and `chrf`, if asked for: each line's counts, and the way from counts to a score."""
    asked = {key: key in config.keys for key in _POOLED}
    if not any(asked.values()):
        return {}
    lines, references = [p.prediction for p in predictions], list(map(reference_of, predictions))
    return load_metric("recovery_match")._measure(lines, references, **asked).pooled


def _check_originals(predictions: Sequence[Prediction]) -> None:
    """`recover` leaves the original empty where it was given perturbed text alone."""
    if predictions and not any(p.pair.text.strip() for p in predictions):
        raise RecoveryError(
            "These predictions have no originals to be scored against: the original is empty in every row. "
            "Give `recover` a pair file or a dataset, not perturbed text alone."
        )
    if unknown := sum(bool(p.pair.perturbed.strip()) and not p.pair.text.strip() for p in predictions):
        log.warning("%d of %d lines have no original, and count as wrong.", unknown, len(predictions))


def default_config(pairs: Sequence[Pair], config: ScoreConfig, given: Collection[str] = ()) -> ScoreConfig:
    """Pairs with trees may be in any natural language, so no English parser or model is assumed for them.

    `given` names the fields of `config` that the user chose.
    """
    if "metrics" in given or not have_trees(pairs):
        return config
    metrics = ["exact_match", "bleu", "arcs_restored", "excess_copying"]
    metrics += ["f1", "adl"] * ("parser" in given) + ["perplexity"] * ("perplexity_model" in given)
    if left_out := [key for key in config.keys if key not in metrics]:
        log.info(
            f"These pairs have their own trees, so arcs_restored scores their structure. Left out: "
            f"{', '.join(left_out)}. For those, give --parser or --perplexity-model for the text's language."
        )
    return replace(config, metrics=tuple(metrics))


def reference_of(prediction: Prediction) -> str:
    """The pair's answer, which may be spaced or spelled as its units are. The line itself is right too."""
    return prediction.pair.text if prediction.prediction == prediction.pair.text else prediction.pair.answer


def as_written(prediction: Prediction) -> str:
    """The answer stands for the line itself, even where the tokenizer cannot spell that."""
    return prediction.pair.text if prediction.prediction == prediction.pair.answer else prediction.prediction


def _arcs_restored(predictions: Sequence[Prediction], config: ScoreConfig) -> dict[str, Score]:
    pairs = [p.pair for p in predictions]
    trees = [pair.tree for pair in pairs] if have_trees(pairs) else None
    lines, texts = list(map(as_written, predictions)), [pair.text for pair in pairs]
    return module_scores("arcs_restored", lines, texts, config, trees=trees)


def _without_overlong(
    module: str, predictions: Sequence[Prediction], config: ScoreConfig
) -> dict[str, Score]:
    """A line that was never decoded has no output to measure. Its value is None, and it is counted."""
    lines = [p.prediction for p in predictions if not p.overlong]
    # With no line left, a blank one still gives the signature.
    scores = module_scores(module, lines or [""], lines or [""], config)
    for key, found in scores.items():
        if not lines:
            found = replace(found, value=None, ci_low=None, ci_high=None, n=0, counts={})
        values = iter(found.per_line or ())
        per_line = found.per_line and [None if p.overlong else next(values) for p in predictions]
        counts = found.counts | {"overlong": len(predictions) - len(lines)}
        scores[key] = replace(found, per_line=per_line, counts=counts)
    return scores


def module_scores(
    module: str, lines: Sequence[str], references: Sequence[str], config: ScoreConfig, **options: Any
) -> dict[str, Score]:
    """Every key of one module."""
    if module == "naturalness" and config.perplexity_start_token:
        options["start_token"] = True
    result = load_metric(module).compute(
        predictions=lines,
        references=references,
        parser=config.parser,
        model_id=config.perplexity_model,
        resamples=config.resamples,
        per_line=True,
        **options,
    )
    if result.get("too_long"):
        _say_once(
            f"Lines too long for {config.perplexity_model}, scored up to its limit: {result['too_long']}."
        )
    return scores_in(result)


def scores_in(result: Mapping[str, Any]) -> dict[str, Score]:
    """Those of a module's result, which has `per_line`."""
    counts = {
        name: count for name, count in result.items() if isinstance(count, int) and count and name != "n"
    }
    scores = {}
    for key in (key for key in result if f"{key}_ci_low" in result):
        per_line = result["per_line"].get(key)
        n = result["n"] - (
            counts.get("too_short", 0) + counts.get("without_tree", 0)
            if per_line is None
            else per_line.count(None)
        )
        interval = result[f"{key}_ci_low"], result[f"{key}_ci_high"]
        scores[key] = Score(key, result[key], *interval, n, result["signature"], per_line, counts)
    return scores


@cache
def _say_once(notice: str) -> None:
    log.info(notice)
