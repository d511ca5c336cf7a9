"""Which metrics a study computes. The defaults are for English text with no trees of its own."""

import logging
from dataclasses import replace
from pathlib import Path

from recovery_hf.core.errors import RecoveryError
from recovery_hf.experiments.recovery.config import StudyConfig
from recovery_hf.experiments.recovery.corpora import Corpora
from recovery_hf.runs.storage import MANIFEST, read_json

log = logging.getLogger(__name__)

_PARSED = ("f1", "adl")


def with_suitable_metrics(config: StudyConfig, corpora: Corpora, out: Path) -> StudyConfig:
    """With gold trees or `parser: null`, no English parser or model is used unless the user names it."""
    scoring, given = config.scoring, config.scoring_given
    if config.pretrain_only:
        return config
    if "metrics" in given:
        _refuse_unparsed(config, corpora)
        return config
    if scoring.parser and (_was_begun_with(config, out) or not corpora.have_trees):
        return config
    unwanted = [] if scoring.parser and "parser" in given else list(_PARSED)
    unwanted += [] if "perplexity_model" in given else ["perplexity"]
    kept = [key for key in scoring.keys if key not in unwanted] + ["arcs_restored"] * corpora.have_trees
    if left_out := [key for key in scoring.keys if key in unwanted]:
        log.info(
            "Left out: %s. Those need scoring.parser or scoring.perplexity_model, for the text's language.",
            ", ".join(left_out),
        )
    return replace(config, scoring=replace(scoring, metrics=tuple(dict.fromkeys(kept))))


def needs_parser(config: StudyConfig, has_trees: bool) -> bool:
    """Whether the scores of some pairs, with trees of their own or without, will load the parser."""
    return config.scoring.parser is not None and (parses_predictions(config) or not has_trees)


def parses_predictions(config: StudyConfig) -> bool:
    return any(key in _PARSED for key in config.scoring.keys)


def _refuse_unparsed(config: StudyConfig, corpora: Corpora) -> None:
    for key in () if config.scoring.parser else config.scoring.keys:
        if key in _PARSED or (key == "arcs_restored" and not corpora.have_trees):
            raise RecoveryError(f"The metric {key} needs a parser here, and scoring.parser is null.")


def _was_begun_with(config: StudyConfig, out: Path) -> bool:
    """A study that an earlier release began on a treebank goes on with its metrics."""
    stored = read_json(out / MANIFEST).get("config") if (out / MANIFEST).is_file() else None
    return stored is not None and stored["scoring"]["metrics"] == list(config.scoring.metrics)
