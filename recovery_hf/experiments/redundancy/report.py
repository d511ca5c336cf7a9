"""The report and `claims.csv`, from stored results alone."""

from functools import partial
from pathlib import Path

from recovery_hf.experiments.redundancy.claims import CLAIMS
from recovery_hf.experiments.redundancy.results import Results, read_results
from recovery_hf.experiments.redundancy.sections import effect, opening, reordering, tasks
from recovery_hf.report.claims import judge
from recovery_hf.report.page import write_report
from recovery_hf.report.wording import known_terms

_SECTIONS = {
    "Does word order matter to the classifier?": tasks.consistency,
    "Does redundancy explain it?": effect.effect,
    "Does that differ between tasks?": effect.task_effects,
    "Does the answer depend on the analysis?": effect.comparisons,
    "How redundant is the order in each task?": tasks.pmi_by_task,
    "How good is the reordering model?": reordering.corpus_estimate,
    "Can grammar and meaning stand in for order?": reordering.grammar_check,
    "How near do reconstructions come?": reordering.probe_accuracy,
    "Which sentences have the lowest PMI?": reordering.lowest_pmi,
    "What is in the tasks?": tasks.statistics,
    "Which models were used?": tasks.models,
}


def build_report(out: Path) -> Path:
    results = read_results(out)
    judgement = judge("redundancy paper", CLAIMS, results)
    judgement.write(out)
    sections = {"Do the redundancy paper's claims hold?": judgement.as_section}
    first = partial(opening.opening, results, judgement) if results.consistency else None
    others = {heading: partial(section, results) for heading, section in _SECTIONS.items()}
    terms = known_terms(Path(__file__).with_name("glossary.yaml"))
    return write_report(out, "When does word order matter?", _notes(results), sections | others, first, terms)


def _notes(results: Results) -> list[str]:
    synthetic = [name for name, stage in results.consistency.items() if stage.settings["synthetic"]]
    if results.model and results.model["synthetic"]:
        synthetic.insert(0, "the reordering model's corpus, which resembles the grammar check")
    notes = [f"{fault} What depends on that is withheld." for fault in results.faults.values()]
    if synthetic:
        notes.insert(0, f"Synthetic text, and so no evidence about English: {'; '.join(synthetic)}.")
    return notes
