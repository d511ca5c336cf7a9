"""`results.csv` and `report.html`, from whatever all shards have stored so far."""

import logging
from functools import partial
from pathlib import Path

from recovery_hf.errors import RecoveryError, checked_path
from recovery_hf.report.page import write_report
from recovery_hf.report.tables import write_csv
from recovery_hf.storage import claim, read_manifest
from recovery_hf.study.caveats import study_caveats
from recovery_hf.study.results import COLUMNS, Results
from recovery_hf.study.sections import (
    arcs,
    curves,
    damage,
    dose,
    examples,
    length,
    naturalness,
    published,
    scale,
    scores,
    settings,
)
from recovery_hf.study.stored import KIND

log = logging.getLogger(__name__)

_SECTIONS = {
    "Recovery": scores.recovery,
    "Damage": damage.damage,
    "Learning curves": curves.learning_curves,
    "Sentence length": length.sentence_length,
    "Naturalness and faithfulness": naturalness.naturalness,
    "Training size": scale.training_size,
    "Window size": scale.window_size,
    "Dose and response": dose.dose_and_response,
    "Arc recovery": arcs.arc_recovery,
    "Best checkpoints": curves.best_checkpoints,
    "One line across checkpoints": examples.examples,
    "The published values": published.published_values,
}


def build_report(folder: str | Path) -> Path:
    """Rebuild the results table and the report of the study in `folder`, and return the report's path."""
    folder = checked_path("folder", folder)
    read_manifest(folder, KIND)
    with claim(folder, KIND, {}, wait=True):
        results = _repaired(Results(folder))
        if not results.models and not results.failures:
            raise RecoveryError(f"No run in {folder} is scored yet. Run `recovery-hf study` on it first.")
        caveats = study_caveats(results)
        for caveat in caveats:
            log.warning(caveat)
        write_csv(folder / "results.csv", results.table[COLUMNS])
        sections = (_SECTIONS if results.models else {}) | {"Settings": settings.settings}
        made = {title: partial(section, results) for title, section in sections.items()}
        return write_report(folder, "Word-order recovery study", _notes(results) + caveats, made)


def _repaired(results: Results) -> Results:
    """Damaged or outdated scores are computed again from the predictions. Only that needs a parser."""
    if not results.unusable:
        return results
    from recovery_hf.study.scoring import score_sets

    for cell, one, fault in results.unusable:
        try:
            score_sets(results.config, cell, [one])
        except RecoveryError as error:
            raise RecoveryError(f"{fault} That failed just now: {error}") from error
    return Results(results.folder)


def _notes(results: Results) -> list[str]:
    notes = [f"Failed: {run}. {reason}" for run, reason in results.failures.items()]
    if waiting := [run for run in results.runs if run not in results.models and run not in results.failures]:
        notes.append(f"{len(waiting)} of {len(results.runs)} runs are not scored yet, and are missing here.")
    if any(dataset["synthetic"] for dataset in results.datasets.values()):
        notes.append(
            "The text of the built-in grammar is synthetic. Scores on it show how the method works; "
            "they say little about natural English."
        )
    if results.table.english_control.any():
        notes.append("Models marked “English control” knew natural English before this study.")
    return notes
