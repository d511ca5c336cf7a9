"""Scoring a study's predictions. Each set of scores is stored once, with the settings that made it."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import product
from typing import Any

import pandas as pd
from tqdm import tqdm

from recovery_hf.core.intervals import estimate
from recovery_hf.corpora.passage import word_count
from recovery_hf.decoding.predictions import Prediction, predictions_path, write_predictions
from recovery_hf.decoding.prompted import prompt_model
from recovery_hf.decoding.recover import predict, reference
from recovery_hf.decoding.systems import SYSTEMS, objection
from recovery_hf.experiments.recovery import stored
from recovery_hf.experiments.recovery.config import PromptedSystem
from recovery_hf.experiments.recovery.grid import Cell, Run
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


def score_run(run: Run) -> None:
    score_sets(run.cell, stored.model_sets(run))
    # The cell's own systems come last, since another shard may be busy with them.
    score_references(run.cell)
    for system in run.cell.study.prompted:
        _score_prompted(run.cell, system)


def score_references(*cells: Cell) -> None:
    """Score the reference systems, the original lines and the perturbed input."""
    for cell in cells:
        config, dataset = cell.study, load_pairs(cell.dataset)
        language = get_language(cell.language, config.parsing)
        settings = stored.reference_settings(cell, dataset.fingerprint)
        with claim(cell.references, _REFERENCES, settings, wait=True):
            held_out = held_out_pairs(dataset, cell.recipe.validation_lines)
            for split, system in product(held_out, config.reference_systems):
                path = predictions_path(cell.references, 0, split, system)
                is_wanted = split == "test" or not SYSTEMS[system].test_only
                if is_wanted and not objection(system, language.info) and not path.exists():
                    pairs, training = held_out[split], dataset.each("train")
                    write_predictions(
                        path, reference(system, language, pairs, config.observer, training=training)
                    )
            score_sets(cell, stored.reference_sets(cell))
            write_manifest(cell.references, _REFERENCES, settings)


def _score_prompted(cell: Cell, system: PromptedSystem) -> None:
    dataset, one = load_pairs(cell.dataset), stored.prompted_set(cell, system.name)
    if objection(system.decoder, dataset.language):
        return
    settings = stored.prompted_settings(system, dataset.fingerprint)
    with claim(one.folder, _PROMPTED, settings, wait=True) as finished:
        if not finished:
            model = prompt_model(system.model, dataset, system)
            lines = predict(model, dataset.pairs("test"), system.decoder, system)
            write_predictions(one.predictions, (replace(line, system=system.name) for line in lines))
            origin = {"base_model": model.version, "english_control": model.english_control}
            write_manifest(one.folder, _PROMPTED, settings, origin=origin)
        score_sets(cell, [one])


def score_sets(cell: Cell, sets: Sequence[stored.ScoreSet]) -> None:
    for one in tqdm(sets, desc="Scoring", unit="set", leave=False, delay=2, disable=None):
        one.stage.run(stored.score_settings(cell), partial(_measure, cell, one))


def _measure(cell: Cell, one: stored.ScoreSet) -> Outcome:
    if one.predictions.exists():
        return _predictions(cell, one)
    dataset = load_pairs(cell.dataset)
    if one.split == "train":
        scores = _entropies(dataset, one.system, cell.scoring)
    elif one.system == "original":
        scores = _originals(dataset.pairs("test"), cell.scoring)
    elif one.system == "input":
        scores = _inputs(cell, dataset)
    else:
        scores = _bits(one, dataset, cell.scoring)
    keeps_lines = one.final and one.system == "original"
    return pd.DataFrame(), {"scores": [_record(found, keeps_lines) for found in scores]}


def _predictions(cell: Cell, one: stored.ScoreSet) -> Outcome:
    lines, in_full = read_predictions(one.predictions), one.final or cell.study.perplexity_every_checkpoint
    wanted = [key for key, metric in CATALOGUE.items() if in_full or metric.needs != "model"]
    # The claim on which score comes back first resamples the lines of the earlier checkpoints too.
    kept = [key for key, metric in CATALOGUE.items() if one.final or metric.lines_at_checkpoints]
    facts: dict[str, Any] = {
        "scores": [_record(found, found.metric in kept) for found in _scores(lines, cell.scoring, wanted)],
        "flagged": {flag: sum(getattr(line, flag) for line in lines) for flag in ("overlong", "cut")},
    }
    if not one.final:
        return pd.DataFrame(), facts
    facts["words"] = [word_count(reference_of(line)) for line in lines]
    facts["predicted_words"] = [word_count(line.prediction) for line in lines]
    has_arcs = cell.scoring.parser or have_trees([line.pair for line in lines])
    return arc_table(lines, cell.scoring.parser) if has_arcs else pd.DataFrame(), facts


def _scores(lines: Sequence[Prediction], scoring: ScoreConfig, wanted: Sequence[str]) -> list[Score]:
    keys = tuple(key for key in scoring.keys if key in wanted)
    return score(lines, replace(scoring, metrics=keys)) if keys else []


def _record(found: Score, keeps_lines: bool) -> dict[str, Any]:
    return vars(found if keeps_lines else replace(found, per_line=None))


def _bits(one: stored.ScoreSet, dataset: PairDataset, scoring: ScoreConfig) -> list[Score]:
    model = load_model(one.folder)
    known = [bits for bits in line_bits(model, dataset.pairs("test")) if bits is not None]
    if not known:
        return []
    mean, interval = sum(known) / len(known), estimate(known, resamples=scoring.resamples)[1:]
    return [Score("bits", mean, *interval, len(known), f"bits|objective:{model.objective}")]


def _originals(pairs: Sequence[Pair], scoring: ScoreConfig) -> list[Score]:
    lines = [Prediction(pair, pair.answer, "original") for pair in pairs]
    natural = natural_lengths(pairs, scoring) if have_trees(pairs) else []
    return _scores(lines, scoring, measuring("output")) + natural


def _inputs(cell: Cell, dataset: PairDataset) -> list[Score]:
    pairs, scoring = dataset.pairs("test"), cell.scoring
    # The line that the report follows is chosen by its length alone, before any prediction is seen.
    line = min(range(len(pairs)), key=lambda index: abs(word_count(pairs[index].text) - stored.EXAMPLE_WORDS))
    has_arcs = scoring.parser or have_trees([pairs[line]])
    arcs = asdict(pair_arcs(pairs[line], scoring.parser)) if has_arcs else {}
    write_json(cell.references / stored.EXAMPLE, {"line": line, **arcs})
    return damage(pairs, dataset.language, scoring)


def _entropies(dataset: PairDataset, system: str, scoring: ScoreConfig) -> list[Score]:
    pairs = dataset.pairs("train", first=_ENTROPY_LINES)
    return entropies(pairs, scoring, original=system == "original")
