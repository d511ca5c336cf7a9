"""`report.html` and the CSV files beside it, from whatever all shards have stored so far."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from recovery_hf.core.errors import RecoveryError, checked_path
from recovery_hf.core.tokens import tokenizer_of
from recovery_hf.corpora.corpus import without_secrets
from recovery_hf.experiments.recovery.claims.criteria import CLAIMS
from recovery_hf.experiments.recovery.claims.evidence import Evidence
from recovery_hf.experiments.recovery.config import KIND
from recovery_hf.experiments.recovery.learnability import Learnability, learnability_of
from recovery_hf.experiments.recovery.results import COLUMNS, Results
from recovery_hf.experiments.recovery.sections import curves, damage, learning, opening, outputs, scores
from recovery_hf.experiments.recovery.sections.parts import readable_table
from recovery_hf.report.claims import Judgement, judge
from recovery_hf.report.page import Block, Section, Table, write_report
from recovery_hf.report.wording import counted, in_words, known_terms
from recovery_hf.runs.config import as_settings
from recovery_hf.runs.storage import claim, is_finished, read_manifest, write_csv
from recovery_hf.scoring.catalogue import CATALOGUE, title
from recovery_hf.scoring.config import ScoreConfig

_LEARNING = "How easily is each language learned?"
_REMEDIES: dict[str | None, str] = {
    "parser": "a spaCy pipeline in scoring.parser",
    "model": "a language model in scoring.perplexity_model",
}


def build_report(folder: str | Path) -> Path:
    """Rebuild the results table and the report of the study in `folder`, and return the report's path."""
    folder = checked_path("folder", folder)
    read_manifest(folder, KIND)
    with claim(folder, KIND, {}, wait=True):
        results = Results(folder)
        if results.unusable:
            # Only this needs torch and a parser.
            from recovery_hf.experiments.recovery.scoring import score_again

            score_again(results)
            results = Results(folder)
        return _write(results)


def summary_text(results: Results) -> str:
    """The report's main table as plain text."""
    if results.models:
        return scores.main_text(results)
    learned = learnability_of(results)
    return learning.learning_text(learned) if len(learned.last) else ""


def _write(results: Results) -> Path:
    folder, learned = results.folder, learnability_of(results)
    sections: dict[str, Callable[[], Section]] = {}
    judgement = None
    if results.models:
        evidence = Evidence.of(results)
        judgement = judge("recovery paper", CLAIMS, evidence)
        judgement.write(folder)
        sections = _sections(results, evidence, judgement, learned)
    elif results.config.pretrain_only and len(learned.last):
        sections = {_LEARNING: partial(learning.ease_of_learning, results, learned, None)}
    elif not results.failures:
        raise RecoveryError(f"No run in {folder} is scored yet. Run `recovery-hf study` on it first.")
    write_csv(folder / "results.csv", results.table[COLUMNS])
    if len(learned.curves):
        write_csv(folder / "learnability.csv", learned.curves)
    first = partial(opening.opening, results, judgement, learned) if sections else None
    sections["How was this study run?"] = partial(_settings, results)
    terms = known_terms(Path(__file__).with_name("glossary.yaml"))
    return write_report(folder, "Word-order recovery study", _notes(results), sections, first, terms)


def _sections(
    results: Results, evidence: Evidence, judgement: Judgement, learned: Learnability
) -> dict[str, Callable[[], Section]]:
    return {
        "Do the recovery paper's claims hold?": judgement.as_section,
        "How much comes back?": partial(scores.recovery, results),
        "How much damage does each language do?": partial(damage.damage, results),
        _LEARNING: partial(learning.ease_of_learning, results, learned, evidence),
        "How soon does order come back?": partial(curves.learning_curves, results),
        "Do longer lines help?": partial(curves.sentence_length, results),
        "Is a fluent line the right line?": partial(outputs.naturalness, results),
        "Does more data help?": partial(curves.training_size, results),
        "Is a wider window harder?": partial(curves.window_size, results),
        "Which damage metric predicts recovery?": partial(damage.dose_and_response, results, evidence),
        "Which arcs come back?": partial(outputs.arc_recovery, results),
        "Is the last checkpoint the best?": partial(curves.best_checkpoints, results),
        "What becomes of one line?": partial(outputs.examples, results),
        "How do the scores compare with the published ones?": partial(scores.published_values, results),
    }


def _notes(results: Results) -> list[str]:
    notes = [f"Failed: {run}. {_without_keys(reason)}" for run, reason in results.failures.items()]
    done = {run for run in results.runs if not run.cell.fine_tunes and is_finished(run.base_model)}
    if waiting := set(results.runs) - done - {*results.models, *results.failures}:
        notes.append(f"{len(waiting)} of {len(results.runs)} runs are not scored yet, and are missing here.")
    if results.has_older_scores:
        notes.append(
            "Some scores were made by an earlier definition of their metric. They are in results.csv under "
            "names of their own. To compute them anew, run the study again on this folder."
        )
    if any(dataset["synthetic"] for dataset in results.datasets.values()):
        notes.append(
            "The text of the built-in grammar is synthetic. Scores on it show how the method works; "
            "they say little about natural English."
        )
    if results.table.english_control.any():
        notes.append("Models marked as a control knew natural text before this study.")
    return notes


def _settings(results: Results) -> Section:
    config, corpora, counts = results.config, [], []
    for cell, dataset in results.datasets.items():
        tokenizer = tokenizer_of(dataset)
        units = {"unit": tokenizer.unit, "tokenizer": _shareable(tokenizer.name), "languages": cell.language}
        corpora.append({"corpus": cell.corpus, "natural language": cell.lang or "not recorded"} | units)
        counts.append(results.labels(cell) | {name: _reasons(n) for name, n in dataset["counts"].items()})
    blocks: list[Block] = []
    if corpora:
        same = pd.DataFrame(corpora).drop_duplicates()
        same = same.groupby(["corpus", "natural language", "unit", "tokenizer"], sort=False, as_index=False)
        blocks.append(Table("corpora", "What the rules moved.", same.agg(", ".join)))
    if results.models and not config.scoring.metrics:
        blocks += filter(None, (_left_out(corpus, scoring) for corpus, scoring in results.scoring.items()))
    values = pd.DataFrame(_flat(as_settings(config)), columns=["setting", "value"])
    signatures = results.table[["metric", "signature"]].drop_duplicates()
    manifests = [*results.datasets.values(), *results.models.values()]
    used = dict.fromkeys(entry for manifest in manifests for entry in manifest["versions"].items())
    versions = pd.DataFrame(list(used), columns=["library", "version"])
    blocks += [
        Table("settings", "Settings.", values, folded=True),
        readable_table("data", "Lines in each split, and lines left out.", pd.DataFrame(counts), folded=True),
        Table("signatures", "The signature of each score.", signatures, folded=True),
        Table("versions", "Library versions.", versions, folded=True),
    ]
    grid = f"{counted(len(config.languages), 'language')} and {counted(len(config.seeds), 'seed')}"
    answer = f"The study has {counted(len(results.runs), 'run')}, over {grid}."
    return Section("Everything needed to run this study again.", blocks, answer)


def _left_out(corpus: str, scoring: ScoreConfig) -> str:
    """The usual metrics that could not be had for a corpus, and how to get them."""
    needs = {name: one.needs for name, one in CATALOGUE.items() if one.default and one.needs in _REMEDIES}
    missing = [name for name in needs if name not in scoring.keys]
    if not missing:
        return ""
    remedies = in_words(dict.fromkeys(_REMEDIES[needs[name]] for name in missing))
    return (
        f"Left out for {corpus}: {in_words(map(title, missing))}. For its natural language, name {remedies}."
    )


def _reasons(count: int | Mapping[str, int]) -> int | str:
    if not isinstance(count, Mapping):
        return count
    return "; ".join(f"{reason}: {lines:,}" for reason, lines in count.items()) or "none"


def _flat(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _flat(inner, f"{name}.{key}" if name else key)
    elif isinstance(value, list) and value and isinstance(value[0], Mapping):
        yield from _flat(dict(enumerate(value)), name)
    elif value not in (None, []):
        values = value if isinstance(value, list) else [value]
        yield name, ", ".join(_shareable(str(one)) for one in values)


def _shareable(value: str) -> str:
    """A report is made to be shared, so a local path shows as its last part, and a URL without its key."""
    return re.sub(r"^(?:[/~.]|\w:\\).*[/\\]", "", _without_keys(without_secrets(value)))


def _without_keys(text: str) -> str:
    """A library's error may quote a whole URL, or only its path and query."""
    text = re.sub(r"\w+://\S+", lambda url: without_secrets(url[0]), text)
    return re.sub(r"(/[^\s?]*)\?\S+", r"\1", text)
