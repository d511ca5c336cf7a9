"""Scoring a study's predictions. Each set of scores is stored once, with the settings that made it."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from tqdm import tqdm

from recovery_hf.decoding.predictions import (
    Prediction,
    predictions_path,
    stored_predictions,
    write_predictions,
)
from recovery_hf.decoding.references import reference
from recovery_hf.decoding.systems import objection
from recovery_hf.languages.base import Language
from recovery_hf.models.recovery_model import load_model
from recovery_hf.pairs.dataset import PairDataset, load_pairs
from recovery_hf.pairs.pair import Pair
from recovery_hf.scoring.arcs import arc_table, pair_arcs
from recovery_hf.scoring.config import MODULE_OF, ScoreConfig
from recovery_hf.scoring.damage import damage, local_entropies
from recovery_hf.scoring.files import read_predictions
from recovery_hf.scoring.intervals import bootstrap_interval
from recovery_hf.scoring.scores import Score, score
from recovery_hf.storage import claim, whole_file, write_json, write_manifest
from recovery_hf.study.config import StudyConfig
from recovery_hf.study.grid import Cell, Run
from recovery_hf.study.stored import arcs_path, example_path, read_scores, scores_path, scoring_key
from recovery_hf.training.jobs import held_out_pairs
from recovery_hf.training.likelihood import line_bits

_REFERENCES = "set of references"
_EXAMPLE_WORDS = 10
# Nearly every 3-gram of a test set is unique, so the report's entropies come from training lines.
_ENTROPY_LINES = 10_000


def score_references(config: StudyConfig, cell: Cell, language: Language) -> None:
    """Score the reference systems, the original lines and the perturbed input of one cell."""
    folder = cell.references
    dataset = load_pairs(cell.dataset)
    settings = reference_settings(config, cell, dataset)
    with claim(folder, _REFERENCES, settings, wait=True):
        held_out = held_out_pairs(dataset, cell.recipe.validation_lines)
        for split, system in product(held_out, config.reference_systems):
            # The observer is slow, so it sees the test set alone.
            if objection(system, language.info) or (system == "observer" and split != "test"):
                continue
            path = predictions_path(folder, 0, split, system)
            if not path.exists():
                write_predictions(path, reference(system, language, held_out[split], config.observer))
            _score_file(config, folder, 0, split, system, final=split == "test")
        test = held_out["test"]
        _once(config, scores_path(folder, 0, "test", "original"), lambda: _originals(test, config.scoring))
        _once(config, scores_path(folder, 0, "test", "input"), lambda: _inputs(cell, dataset, config.scoring))
        for system in ("original", "input"):
            path = scores_path(folder, 0, "train", system)
            _once(config, path, partial(_entropies, dataset, system, config.scoring))
        write_manifest(folder, _REFERENCES, settings)


def reference_settings(config: StudyConfig, cell: Cell, dataset: PairDataset) -> dict[str, Any]:
    sample = {"dataset": dataset.fingerprint, "validation_lines": cell.recipe.validation_lines}
    return sample | asdict(config.observer)


def score_run(config: StudyConfig, run: Run) -> None:
    stored = stored_predictions(run.folder)
    for step, split, system in tqdm(stored, desc="Scoring", unit="set", leave=False, delay=2, disable=None):
        _score_file(
            config, run.folder, step, split, system, split == "test" and step == run.cell.recipe.steps
        )

    def bits() -> dict[str, Any]:
        values = line_bits(load_model(run.folder), load_pairs(run.cell.dataset).pairs("test"))
        known = [value for value in values if value is not None]
        if not known:
            return _record([], False)
        interval = bootstrap_interval(known, resamples=config.scoring.resamples)
        signature = f"bits|objective:{run.cell.recipe.objective}"
        return _record([Score("bits", sum(known) / len(known), *interval, len(known), signature)], False)

    _once(config, scores_path(run.folder, run.cell.recipe.steps, "test", "likelihood"), bits)


def _score_file(config: StudyConfig, folder: Path, step: int, split: str, system: str, final: bool) -> None:
    """The `final` sets, which the analyses look into, also keep each line's scores and each arc."""

    def scores() -> dict[str, Any]:
        predictions = read_predictions(predictions_path(folder, step, split, system))
        keys = config.scoring.keys
        if not (final or config.perplexity_every_checkpoint):
            keys = [key for key in keys if MODULE_OF[key] != "naturalness"]
        record = _record(
            score(predictions, replace(config.scoring, metrics=tuple(keys))) if keys else [], final
        )
        record["flagged"] = {flag: sum(getattr(p, flag) for p in predictions) for flag in ("overlong", "cut")}
        if final:
            record["words"] = [len(p.pair.text.split()) for p in predictions]
            record["predicted_words"] = [len(p.prediction.split()) for p in predictions]
            with whole_file(arcs_path(folder, system)) as scratch:
                arc_table(predictions, config.scoring.parser).to_parquet(scratch)
        return record

    _once(config, scores_path(folder, step, split, system), scores)


def _record(scores: Sequence[Score], per_line: bool) -> dict[str, Any]:
    return {"scores": [vars(score if per_line else replace(score, per_line=None)) for score in scores]}


def _once(config: StudyConfig, path: Path, compute: Callable[[], dict[str, Any]]) -> None:
    if read_scores(config, path) is None:
        write_json(path, {"scoring": scoring_key(config)} | compute())


def _originals(pairs: Sequence[Pair], scoring: ScoreConfig) -> dict[str, Any]:
    keys = tuple(key for key in scoring.keys if key == "adl" or MODULE_OF[key] == "naturalness")
    lines = [Prediction(pair, pair.text, "original") for pair in pairs]
    return _record(score(lines, replace(scoring, metrics=keys)) if keys else [], True)


def _inputs(cell: Cell, dataset: PairDataset, scoring: ScoreConfig) -> dict[str, Any]:
    pairs = dataset.pairs("test")
    # The line that the report follows is chosen by its length alone, before any prediction is seen.
    line = min(range(len(pairs)), key=lambda index: abs(len(pairs[index].text.split()) - _EXAMPLE_WORDS))
    write_json(
        example_path(cell.references), {"line": line, **asdict(pair_arcs(pairs[line], scoring.parser))}
    )
    return _record(damage(pairs, dataset.language, scoring), False)


def _entropies(dataset: PairDataset, system: str, scoring: ScoreConfig) -> dict[str, Any]:
    rows = dataset.splits["train"].with_format("arrow")[:_ENTROPY_LINES].to_pylist()
    pairs = [
        Pair(**row | {"perturbed_ids": row["ids" if system == "original" else "perturbed_ids"]})
        for row in rows
    ]
    return _record(local_entropies(pairs, scoring), False)
