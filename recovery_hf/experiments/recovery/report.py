"""`report.html` and the tables beside it, from whatever all shards have stored so far."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from recovery_hf.core.errors import RecoveryError, checked_path
from recovery_hf.core.tokens import tokenizer_of
from recovery_hf.corpora.corpus import without_secrets
from recovery_hf.experiments.recovery.analysis import Analysis
from recovery_hf.experiments.recovery.config import KIND
from recovery_hf.experiments.recovery.grid import Run, failures_of, runs_of
from recovery_hf.experiments.recovery.results import COLUMNS, Results
from recovery_hf.experiments.recovery.sections import curves, damage, learning, opening, outputs, scores
from recovery_hf.experiments.recovery.sections.parts import readable_table
from recovery_hf.report.page import Section, Table, write_report
from recovery_hf.report.wording import counted, known_terms
from recovery_hf.runs.config import as_settings
from recovery_hf.runs.storage import claim, read_manifest, whole_file, write_csv

_LEARNING = "How easily is each language learned?"
_SECTIONS = {
    "How much comes back?": scores.recovery,
    "Do the recovery paper's claims hold?": lambda study: study.judgement.as_section(),
    "How much damage does each language do?": damage.damage,
    "Which damage metric predicts recovery?": damage.dose_and_response,
    _LEARNING: learning.ease_of_learning,
    "Would more training help?": curves.learning_curves,
    "Does more data help?": curves.training_size,
    "Do longer lines help?": curves.sentence_length,
    "Does a corpus of longer lines help?": curves.longer_corpus,
    "Is a wider window harder?": curves.window_size,
    "Do the outputs look natural?": outputs.naturalness,
    "Which arcs come back?": outputs.arc_recovery,
    "What becomes of one line?": outputs.examples,
    "How do the scores compare with the published ones?": scores.published_values,
}


def build_report(folder: str | Path) -> Path:
    """Rebuild the results table and the report of the study in `folder`, and return the report's path."""
    folder = checked_path("folder", folder)
    read_manifest(folder, KIND)
    with claim(folder, KIND, {}, wait=True):
        results = Analysis(folder)
        while results.damaged:
            _score_again(results)
            results = Analysis(folder)
        return _write(results)


def summary_text(folder: Path) -> str:
    """The report's main table as plain text."""
    results = Analysis(folder)
    if results.models:
        return scores.main_text(results)
    return learning.main_text(results.learnability)


def _score_again(results: Results) -> None:
    """Compute the damaged scores from the stored predictions. Only this needs torch and a parser."""
    from recovery_hf.experiments.recovery.scoring import score_sets

    for cell, one, fault in results.damaged:
        if results.has_older_scores:
            raise fault  # One new score among the old would not compare with them.
        try:
            score_sets(cell, [one])
        except RecoveryError as error:
            raise RecoveryError(f"{fault} That failed just now: {error}") from error


def _write(results: Analysis) -> Path:
    folder, learned = results.folder, results.learnability
    failures = failures_of([*results.runs, *runs_of(results.controls.values())])
    sections = {}
    if results.models:
        results.judgement.write(folder)
        with whole_file(folder / "lines.parquet") as scratch:
            results.test_lines().to_parquet(scratch, index=False)
        sections = {heading: partial(section, results) for heading, section in _SECTIONS.items()}
    elif results.config.pretrain_only and len(learned.last):
        sections[_LEARNING] = partial(learning.ease_of_learning, results)
    elif not failures:
        raise RecoveryError(f"No run in {folder} is scored yet. Run `recovery-hf study` on it first.")
    write_csv(folder / "results.csv", results.table[COLUMNS])
    if len(learned.curves):
        write_csv(folder / "learnability.csv", learned.curves)
    first = partial(opening.opening, results) if sections else None
    sections["How was this study run?"] = partial(_settings, results)
    terms = known_terms(Path(__file__).with_name("glossary.yaml"))
    return write_report(
        folder, "Word-order recovery study", _notes(results, failures), sections, first, terms
    )


def _notes(results: Results, failures: Mapping[Run, str]) -> list[str]:
    notes = [f"Failed: {run}. {_without_keys(reason)}" for run, reason in failures.items()]
    done = [run for run in results.runs if run.is_trained] if results.config.pretrain_only else results.models
    waiting = set(results.runs) - {*done, *failures}
    if waiting:
        notes.append(f"{len(waiting)} of {len(results.runs)} runs are not scored yet, and are missing here.")
    if results.has_older_scores:
        notes.append(
            "Some scores were made by an earlier definition of their metric. They are in results.csv under "
            "names of their own. To compute them anew, run the study again on this folder."
        )
    if any(dataset["synthetic"] for dataset in results.datasets.values()):
        notes.append("The built-in grammar's text is synthetic. Scores on it say little about English.")
    return notes


def _settings(results: Results) -> Section:
    config, corpora, counts = results.config, [], []
    for cell, dataset in results.datasets.items():
        tokenizer = tokenizer_of(dataset)
        text = {"corpus": cell.corpus, "natural language": cell.lang, "languages": cell.language}
        corpora.append(text | {"unit": tokenizer.unit, "tokenizer": _shareable(tokenizer.name)})
        counts.append(results.labels(cell) | {name: _reasons(n) for name, n in dataset["counts"].items()})
    keys = ["corpus", "natural language", "unit", "tokenizer"]
    same = pd.DataFrame(corpora).drop_duplicates().groupby(keys, sort=False, as_index=False)
    values = pd.DataFrame(_flat(as_settings(config)), columns=["setting", "value"])
    signatures = results.table[["metric", "signature"]].drop_duplicates()
    manifests = [*results.datasets.values(), *results.models.values()]
    used = dict.fromkeys(entry for manifest in manifests for entry in manifest["versions"].items())
    versions = pd.DataFrame(list(used), columns=["library", "version"])
    blocks = [
        Table("corpora", "What the rules moved.", same.agg(", ".join), folded=True),
        Table("settings", "Settings.", values, folded=True),
        readable_table("data", "Lines in each split, and lines left out.", pd.DataFrame(counts), folded=True),
        Table("signatures", "The signature of each score.", signatures, folded=True),
        Table("versions", "Library versions.", versions, folded=True),
    ]
    grid = f"{counted(len(config.languages), 'language')} and {counted(len(config.seeds), 'seed')}"
    answer = f"The study has {counted(len(results.runs), 'run')}, over {grid}."
    controls = set(results.controls.values()) - set(results.grid)
    trained = sum(run.is_trained for run in runs_of(controls))
    if trained:
        answer += f" For their controls, it also pre-trained {counted(trained, 'model')}."
    return Section("", blocks, answer)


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
    return re.sub(r"^(?:[/~.]|\w:\\).*[/\\]", "", _without_keys(value))


def _without_keys(text: str) -> str:
    """A library's error may quote a whole URL, or only its path and query."""
    text = re.sub(r"\w+://\S+", lambda url: without_secrets(url[0]), text)
    return re.sub(r"(/[^\s?]*)\?\S+", r"\1", text)
