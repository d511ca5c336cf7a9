"""The report and `claims.csv`, from stored results alone."""

import logging
from functools import partial
from pathlib import Path

from recovery_hf.experiments.redundancy.chance import chance_warning
from recovery_hf.experiments.redundancy.claims import judge
from recovery_hf.experiments.redundancy.order_information import reordering_warning
from recovery_hf.experiments.redundancy.posterior import sampling_warning
from recovery_hf.experiments.redundancy.published import title
from recovery_hf.experiments.redundancy.results import Results, read_results
from recovery_hf.experiments.redundancy.sections import (
    answers,
    comparisons,
    effect,
    models,
    reordering,
    tasks,
)
from recovery_hf.report.glossary import known_terms
from recovery_hf.report.page import write_report
from recovery_hf.runs.storage import write_csv

log = logging.getLogger(__name__)

_SECTIONS = {
    "Does word order matter to the classifier?": tasks.consistency,
    "Does redundancy explain it?": effect.effect,
    "Does that differ between tasks?": effect.task_effects,
    "Does the answer depend on the analysis?": comparisons.comparisons,
    "How redundant is the order in each task?": tasks.pmi_by_task,
    "How good is the reordering model?": reordering.corpus_estimate,
    "Can grammar and meaning stand in for order?": reordering.grammar_check,
    "How near do reconstructions come?": reordering.probe_accuracy,
    "Which sentences are hardest to put back?": reordering.lowest_pmi,
    "What is in the tasks?": tasks.statistics,
    "Which models were used?": models.models,
}


def write_redundancy_report(out: Path) -> Path:
    results = read_results(out)
    judgement = judge(results)
    write_csv(out / "claims.csv", judgement.frame)
    sections = {"Do the redundancy paper's claims hold?": judgement.as_section} if judgement.findings else {}
    first = partial(answers.opening, results, judgement) if results.consistency else None
    others = {heading: partial(section, results) for heading, section in _SECTIONS.items()}
    terms = known_terms(Path(__file__).with_name("glossary.yaml"))
    return write_report(out, "When does word order matter?", _notes(results), sections | others, first, terms)


def _notes(results: Results) -> list[str]:
    synthetic = [name for name, stage in results.consistency.items() if stage.settings["synthetic"]]
    if results.model and results.model["synthetic"]:
        synthetic.insert(0, "the reordering model's corpus, which resembles the grammar check")
    notes: list[str | None] = [
        f"Synthetic text, and so no evidence about English: {'; '.join(synthetic)}."
    ] * bool(synthetic)
    notes += (chance_warning(title(name), stage) for name, stage in results.consistency.items())
    scored = {"held-out sentences": results.validation} | results.pmi
    notes += (reordering_warning(title(name), stage) for name, stage in scored.items() if stage)
    if results.regression and (warning := sampling_warning(results.regression)):
        log.warning(warning)
        notes.append(warning)
    return list(filter(None, notes))
