"""`report.html` and the CSV files beside it, from whatever all shards have stored so far."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

from recovery_hf.core.errors import RecoveryError, checked_path
from recovery_hf.experiments.recovery.caveats import study_caveats
from recovery_hf.experiments.recovery.claims.criteria import CLAIMS
from recovery_hf.experiments.recovery.claims.evidence import Evidence
from recovery_hf.experiments.recovery.learnability import Learnability, learnability_of
from recovery_hf.experiments.recovery.results import COLUMNS, Results
from recovery_hf.experiments.recovery.sections import (
    arcs,
    curves,
    damage,
    dose,
    examples,
    learning,
    length,
    naturalness,
    opening,
    published,
    scale,
    scores,
    settings,
)
from recovery_hf.experiments.recovery.stored import KIND
from recovery_hf.report.claims import Judgement, judge
from recovery_hf.report.glossary import known_terms
from recovery_hf.report.page import Section, write_report
from recovery_hf.runs.storage import claim, is_finished, read_manifest, write_csv

log = logging.getLogger(__name__)

_LEARNING = "How easily is each language learned?"


def build_report(folder: str | Path) -> Path:
    """Rebuild the results table and the report of the study in `folder`, and return the report's path."""
    folder = checked_path("folder", folder)
    read_manifest(folder, KIND)
    with claim(folder, KIND, {}, wait=True):
        results = _repaired(Results(folder))
        learned = learnability_of(results)
        has_findings = bool(results.models or (results.config.pretrain_only and len(learned.last)))
        if not has_findings and not results.failures:
            raise RecoveryError(f"No run in {folder} is scored yet. Run `recovery-hf study` on it first.")
        caveats = study_caveats(results)
        for caveat in caveats:
            log.warning(caveat)
        write_csv(folder / "results.csv", results.table[COLUMNS])
        evidence = Evidence.of(results) if results.models else None
        judgement = judge("recovery paper", CLAIMS, evidence) if evidence else None
        if judgement:
            write_csv(folder / "claims.csv", judgement.frame)
        if len(learned.curves):
            write_csv(folder / "learnability.csv", learned.curves)
        sections = _sections(results, evidence, judgement, learned) if has_findings else {}
        sections["How was this study run?"] = partial(settings.settings, results)
        first = partial(opening.opening, results, judgement, learned) if has_findings else None
        notes = _notes(results) + caveats
        terms = known_terms(Path(__file__).with_name("glossary.yaml"))
        return write_report(folder, "Word-order recovery study", notes, sections, first, terms)


def _sections(
    results: Results, evidence: Evidence | None, judgement: Judgement | None, learned: Learnability
) -> dict[str, Callable[[], Section]]:
    if not (evidence and judgement):
        return {_LEARNING: partial(learning.ease_of_learning, results, learned, None)}
    return {
        "Do the recovery paper's claims hold?": judgement.as_section,
        "How much comes back?": partial(scores.recovery, results),
        "How much damage does each language do?": partial(damage.damage, results),
        _LEARNING: partial(learning.ease_of_learning, results, learned, evidence),
        "How soon does order come back?": partial(curves.learning_curves, results),
        "Do longer lines help?": partial(length.sentence_length, results),
        "Is a fluent line the right line?": partial(naturalness.naturalness, results),
        "Does more data help?": partial(scale.training_size, results),
        "Is a wider window harder?": partial(scale.window_size, results),
        "Which ruler predicts recovery?": partial(dose.dose_and_response, results, evidence),
        "Which arcs come back?": partial(arcs.arc_recovery, results),
        "Is the last checkpoint the best?": partial(curves.best_checkpoints, results),
        "What becomes of one line?": partial(examples.examples, results),
        "How do the scores compare with the published ones?": partial(published.published_values, results),
    }


def _repaired(results: Results) -> Results:
    """Damaged or outdated scores are computed again from the predictions. Only that needs a parser."""
    if not results.unusable:
        return results
    from recovery_hf.experiments.recovery.scoring import score_sets

    for cell, one, fault in results.unusable:
        try:
            score_sets(results.config, cell, [one])
        except RecoveryError as error:
            raise RecoveryError(f"{fault} That failed just now: {error}") from error
    return Results(results.folder)


def _notes(results: Results) -> list[str]:
    notes = [f"Failed: {run}. {reason}" for run, reason in results.failures.items()]
    done = {run for run in results.runs if not run.cell.fine_tunes and is_finished(run.base_model)}
    if waiting := set(results.runs) - done - {*results.models, *results.failures}:
        notes.append(f"{len(waiting)} of {len(results.runs)} runs are not scored yet, and are missing here.")
    if any(dataset["synthetic"] for dataset in results.datasets.values()):
        notes.append(
            "The text of the built-in grammar is synthetic. Scores on it show how the method works; "
            "they say little about natural English."
        )
    if results.table.english_control.any():
        notes.append("Models marked “English control” knew natural English before this study.")
    return notes
