"""The report, from stored results alone."""

import logging
from functools import partial
from pathlib import Path

from recovery_hf.redundancy.chance import chance_warning
from recovery_hf.redundancy.published import title
from recovery_hf.redundancy.results import read_results
from recovery_hf.redundancy.sections import effect, reordering, tasks
from recovery_hf.report.page import write_report

log = logging.getLogger(__name__)

_SECTIONS = {
    "Does word order matter to the classifier?": tasks.consistency,
    "The redundancy effect": effect.effect,
    "Differences between tasks": effect.task_effects,
    "PMI by task and length": tasks.pmi_by_task,
    "The corpus estimate": reordering.corpus_estimate,
    "The grammar check": reordering.grammar_check,
    "Probe and control accuracy": reordering.probe_accuracy,
    "The lowest-PMI sentences": reordering.lowest_pmi,
    "The tasks": tasks.statistics,
}


def write_redundancy_report(out: Path) -> Path:
    results, notes = read_results(out), []
    synthetic = [name for name, stage in results.consistency.items() if stage.settings["synthetic"]]
    if results.model and results.model["synthetic"]:
        synthetic.insert(0, "the reordering model's corpus, which resembles the grammar check")
    if synthetic:
        notes.append(f"Synthetic text, and so no evidence about English: {'; '.join(synthetic)}.")
    for name, stage in results.consistency.items():
        if warning := chance_warning(title(name), stage):
            notes.append(warning)
    if results.regression and (warning := effect.sampling_warning(results.regression)):
        log.warning(warning)
        notes.append(warning)
    sections = {heading: partial(section, results) for heading, section in _SECTIONS.items()}
    return write_report(out, "When does word order matter?", notes, sections)
