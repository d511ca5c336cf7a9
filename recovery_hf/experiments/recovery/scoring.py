"""Scoring a study's predictions. Each set of scores is stored once, with the settings that made it."""

from collections.abc import Container, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import product
from typing import Any

import pandas as pd
from tqdm import tqdm

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.intervals import estimate
from recovery_hf.corpora.passage import word_count
from recovery_hf.decoding.predictions import Prediction, predictions_path, write_predictions
from recovery_hf.decoding.prompted import prompt_model
from recovery_hf.decoding.recover import predict, reference
from recovery_hf.decoding.systems import SYSTEMS, objection
from recovery_hf.experiments.recovery.config import StudyConfig
from recovery_hf.experiments.recovery.grid import Cell, Run
from recovery_hf.experiments.recovery.results import Results
from recovery_hf.experiments.recovery.stored import (
    EXAMPLE_WORDS,
    ScoreSet,
    example_path,
    model_sets,
    prompted_set,
    prompted_settings,
    reference_sets,
    reference_settings,
    score_settings,
)
from recovery_hf.languages.registry import get_language
from recovery_hf.models.recovery_model import load_model
from recovery_hf.pairs.dataset import PairDataset, load_pairs
from recovery_hf.pairs.pair import Pair
from recovery_hf.runs.stage import Outcome
from recovery_hf.runs.storage import claim, write_json, write_manifest
from recovery_hf.scoring.arcs import arc_table, have_trees, pair_arcs
from recovery_hf.scoring.catalogue import CATALOGUE, measuring
from recovery_hf.scoring.config import ScoreConfig
from recovery_hf.scoring.damage import damage, entropies, natural_lengths
from recovery_hf.scoring.files import read_predictions
from recovery_hf.scoring.scores import Score, reference_of, score
from recovery_hf.training.jobs import held_out_pairs
from recovery_hf.training.loss import line_bits

_PROMPTED = "prompted system"
_REFERENCES = "set of references"
# A test set is too small to fit an m-gram model to, so the report's entropies come from training lines.
_ENTROPY_LINES = 10_000


def score_references(config: StudyConfig, run: Run) -> None:
    """Score the reference systems, the original lines and the perturbed input of the run's cell."""
    cell, dataset = run.cell, load_pairs(run.cell.dataset)
    language = get_language(cell.language, config.parsing)
    settings = reference_settings(config, cell, dataset.fingerprint)
    with claim(cell.references, _REFERENCES, settings, wait=True):
        held_out = held_out_pairs(dataset, cell.recipe.validation_lines)
        for split, system in product(held_out, config.reference_systems):
            if objection(system, language.info) or (SYSTEMS[system].test_only and split != "test"):
                continue
            path = predictions_path(cell.references, 0, split, system)
            if not path.exists():
                write_predictions(path, reference(system, language, held_out[split], config.observer))
        score_sets(config, cell, reference_sets(config, cell))
        write_manifest(cell.references, _REFERENCES, settings)


def score_model(config: StudyConfig, run: Run) -> None:
    score_sets(config, run.cell, model_sets(run))


def score_prompted(config: StudyConfig, run: Run) -> None:
    for system in config.prompted:
        dataset, stored = load_pairs(run.cell.dataset), prompted_set(run.cell, system.name)
        if objection(system.decoder, dataset.language):
            continue
        settings = prompted_settings(system, dataset.fingerprint)
        with claim(stored.folder, _PROMPTED, settings, wait=True) as finished:
            if not finished:
                model = prompt_model(system.model, dataset, system)
                lines = predict(model, dataset.pairs("test"), system.decoder, system)
                write_predictions(stored.predictions, (replace(line, system=system.name) for line in lines))
                origin = {"base_model": model.version, "english_control": model.english_control}
                write_manifest(stored.folder, _PROMPTED, settings, origin=origin)
            score_sets(config, run.cell, [stored])


def score_again(results: Results) -> None:
    """Compute the damaged scores from the stored predictions."""
    for cell, one, fault in results.unusable:
        if results.has_older_scores:
            # One new score among the old would not compare with them.
            raise RecoveryError(fault)
        try:
            score_sets(results.config, cell, [one])
        except RecoveryError as error:
            raise RecoveryError(f"{fault} That failed just now: {error}") from error


def score_sets(config: StudyConfig, cell: Cell, sets: Sequence[ScoreSet]) -> None:
    for one in tqdm(sets, desc="Scoring", unit="set", leave=False, delay=2, disable=None):
        one.stage.run(score_settings(config, cell), partial(_measure, config, cell, one))


def _measure(config: StudyConfig, cell: Cell, one: ScoreSet) -> Outcome:
    if one.predictions.exists():
        return _predictions(config, cell, one)
    dataset = load_pairs(cell.dataset)
    if one.split == "train":
        scores = _entropies(dataset, one.system, cell.scoring)
    elif one.system == "original":
        scores = _originals(dataset.pairs("test"), cell.scoring)
    elif one.system == "input":
        scores = _inputs(cell, dataset, cell.scoring)
    else:
        scores = _bits(one, dataset, cell.scoring)
    return pd.DataFrame(), _record(
        scores, per_line=CATALOGUE if one.system == "original" and one.final else ()
    )


def _predictions(config: StudyConfig, cell: Cell, one: ScoreSet) -> Outcome:
    lines, in_full = read_predictions(one.predictions), one.final or config.perplexity_every_checkpoint
    wanted = [key for key, metric in CATALOGUE.items() if in_full or metric.needs != "model"]
    # The claim on which score comes back first resamples the lines of the earlier checkpoints too.
    kept = [key for key, metric in CATALOGUE.items() if one.final or metric.lines_at_checkpoints]
    facts = _record(_scores(lines, cell.scoring, wanted), per_line=kept)
    facts["flagged"] = {flag: sum(getattr(line, flag) for line in lines) for flag in ("overlong", "cut")}
    if not one.final:
        return pd.DataFrame(), facts
    facts["words"] = [word_count(reference_of(line)) for line in lines]
    facts["predicted_words"] = [word_count(line.prediction) for line in lines]
    has_arcs = cell.scoring.parser or have_trees([line.pair for line in lines])
    return arc_table(lines, cell.scoring.parser) if has_arcs else pd.DataFrame(), facts


def _scores(lines: Sequence[Prediction], scoring: ScoreConfig, wanted: Sequence[str]) -> list[Score]:
    keys = tuple(key for key in scoring.keys if key in wanted)
    return score(lines, replace(scoring, metrics=keys)) if keys else []


def _record(scores: Sequence[Score], per_line: Container[str]) -> dict[str, Any]:
    return {
        "scores": [vars(one if one.metric in per_line else replace(one, per_line=None)) for one in scores]
    }


def _bits(one: ScoreSet, dataset: PairDataset, scoring: ScoreConfig) -> list[Score]:
    model = load_model(one.folder)
    known = [bits for bits in line_bits(model, dataset.pairs("test")) if bits is not None]
    if not known:
        return []
    interval = estimate(known, resamples=scoring.resamples)[1:]
    return [
        Score("bits", sum(known) / len(known), *interval, len(known), f"bits|objective:{model.objective}")
    ]


def _originals(pairs: Sequence[Pair], scoring: ScoreConfig) -> list[Score]:
    lines = [Prediction(pair, pair.answer, "original") for pair in pairs]
    natural = natural_lengths(pairs, scoring) if have_trees(pairs) else []
    return _scores(lines, scoring, measuring("output")) + natural


def _inputs(cell: Cell, dataset: PairDataset, scoring: ScoreConfig) -> list[Score]:
    pairs = dataset.pairs("test")
    # The line that the report follows is chosen by its length alone, before any prediction is seen.
    line = min(range(len(pairs)), key=lambda index: abs(word_count(pairs[index].text) - EXAMPLE_WORDS))
    has_arcs = scoring.parser or have_trees([pairs[line]])
    arcs = asdict(pair_arcs(pairs[line], scoring.parser)) if has_arcs else {}
    write_json(example_path(cell.references), {"line": line, **arcs})
    return damage(pairs, dataset.language, scoring)


def _entropies(dataset: PairDataset, system: str, scoring: ScoreConfig) -> list[Score]:
    rows = dataset.splits["train"].with_format("arrow")[:_ENTROPY_LINES].to_pylist()
    pairs = [Pair(**row, tokenizer=dataset.tokenizer, lang=dataset.lang) for row in rows]
    return entropies(pairs, scoring, original=system == "original")
