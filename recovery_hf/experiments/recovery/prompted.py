"""The models that a study does not train: each is asked for a cell's test lines, and scored."""

from dataclasses import asdict, replace
from typing import Any

from recovery_hf.decoding.predictions import write_predictions
from recovery_hf.decoding.prompted import predict_prompted, prompt_model
from recovery_hf.decoding.systems import objection
from recovery_hf.experiments.recovery.config import PromptedSystem, StudyConfig
from recovery_hf.experiments.recovery.grid import Run
from recovery_hf.experiments.recovery.scoring import score_sets
from recovery_hf.experiments.recovery.stored import prompted_set
from recovery_hf.pairs.dataset import PairDataset, load_pairs
from recovery_hf.runs.storage import claim, write_manifest
from recovery_hf.training.config import INCIDENTAL

_KIND = "prompted system"


def score_prompted(config: StudyConfig, run: Run) -> None:
    for system in config.prompted:
        dataset, stored = load_pairs(run.cell.dataset), prompted_set(run.cell, system.name)
        if objection(system.decoder, dataset.language):
            continue
        settings = prompted_settings(system, dataset)
        with claim(stored.folder, _KIND, settings, wait=True) as finished:
            if not finished:
                model = prompt_model(system.model, dataset, system)
                lines = predict_prompted(model, dataset.pairs("test"), system.decoder, system)
                write_predictions(stored.predictions, (replace(line, system=system.name) for line in lines))
                origin = {"base_model": model.version, "english_control": model.english_control}
                write_manifest(stored.folder, _KIND, settings, origin=origin)
            score_sets(config, run.cell, [stored])


def prompted_settings(system: PromptedSystem, dataset: PairDataset) -> dict[str, Any]:
    chosen = {key: value for key, value in asdict(system).items() if key not in INCIDENTAL}
    return chosen | {"dataset": dataset.fingerprint}
