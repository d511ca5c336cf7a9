"""Systems side by side: each with its scores, and paired tests of the first against the others."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from tabulate import tabulate

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.intervals import Measures, PairedTest, compare_rows
from recovery_hf.core.words import visible
from recovery_hf.decoding.predictions import Prediction, copy_text, predictions_path, stored_predictions
from recovery_hf.models.manifest import control_name
from recovery_hf.scoring.catalogue import CATALOGUE, headline
from recovery_hf.scoring.config import ScoreConfig
from recovery_hf.scoring.files import read_predictions
from recovery_hf.scoring.scores import Score, config_for, have_inputs, measure, score_of


@dataclass(frozen=True)
class ScoredSystem:
    """`tests` holds, by metric, the first system less this one. `overlong` and `cut` count flagged lines.

    `n` counts the lines that have an original, and `caveats` says which lines were left out.
    """

    system: str
    label: str
    english_control: bool
    n: int
    overlong: int
    cut: int
    scores: list[Score]
    tests: dict[str, PairedTest]
    caveats: list[str]

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "scores": {score.metric: score.to_dict() for score in self.scores},
            "tests": {key: asdict(test) for key, test in self.tests.items()},
        }


def compare(
    predictions: Sequence[Prediction],
    config: ScoreConfig,
    *others: Sequence[Prediction],
    also: Sequence[str] = (),
) -> list[ScoredSystem]:
    """One system, then the `others`, then the `copy` baseline on the first one's input, if it has one.

    `also` holds keys to add to the default metrics.
    """
    for other in others:
        _check_same_lines(predictions, other)
    systems = [predictions, *others]
    if have_inputs(predictions) and _name(predictions) != "copy":
        systems.append([Prediction(line.pair, copy_text(line.pair), "copy") for line in predictions])
    names = [_name(lines) for lines in systems]
    for place in range(1, 1 + len(others)):
        if names.count(names[place]) > 1:
            names[place] = f"other {names[place]} {place}" if len(others) > 1 else f"other {names[place]}"
    settled = config_for(predictions, config)
    keys = settled.keys if config.metrics else [key for key in CATALOGUE if key in (*settled.keys, *also)]
    config = replace(settled, metrics=tuple(keys))
    measured = [measure(lines, config) for lines in systems]
    scored: list[ScoredSystem] = []
    for name, lines, found in zip(names, systems, measured, strict=True):
        scores = [score_of(key, measures, config) for key, measures in found.items()]
        control = any(line.english_control for line in lines)
        system = ScoredSystem(
            system=name,
            label=f"{name} ({control_name(config.lang)})" if control else name,
            english_control=control,
            n=sum(bool(visible(line.pair.text)) for line in lines),
            overlong=sum(line.overlong for line in lines),
            cut=sum(line.cut for line in lines),
            scores=scores,
            tests=_tests(measured[0], found, config.resamples) if scored else {},
            caveats=_left_out(scores),
        )
        scored.append(system)
    return scored


def as_text(systems: Sequence[ScoredSystem]) -> str:
    """A table of scores, a table of paired tests, the counts of unusual lines, and the signatures."""
    first = systems[0]
    rows = [
        [scores[0].metric, *(_shown(s.value, s.ci_low, s.ci_high) for s in scores)]
        for scores in zip(*(system.scores for system in systems), strict=True)
    ]
    parts = [
        f"Lines: {first.n}. In brackets, 95% bootstrap intervals.",
        tabulate(rows, ["metric", *(system.label for system in systems)], disable_numparse=True),
    ]
    for other in systems[1:]:
        rows = [
            [key, _shown(test.difference, test.ci_low, test.ci_high), f"{test.p_value:.2g}", str(test.n)]
            for key, test in other.tests.items()
        ]
        if rows:
            header = ["paired test", f"{first.label} - {other.label}", "p", "n"]
            parts.append(tabulate(rows, header, disable_numparse=True))
    parts.append("\n".join(filter(None, map(_unusual, systems))))
    parts.append("\n".join(dict.fromkeys(note for system in systems for note in system.caveats)))
    parts.append("\n".join(dict.fromkeys(s.signature for s in first.scores)))
    return "\n\n".join(filter(None, parts))


def _name(predictions: Sequence[Prediction]) -> str:
    names = sorted({p.system for p in predictions})
    if len(names) != 1:
        raise RecoveryError(f"Score one system at a time; these predictions come from {len(names)}: {names}.")
    return names[0]


def _check_same_lines(first: Sequence[Prediction], second: Sequence[Prediction]) -> None:
    need = "A paired test needs the same originals in the same order"
    if len(first) != len(second):
        raise RecoveryError(f"{need}, but the systems have {len(first)} and {len(second)} lines.")
    for number, (a, b) in enumerate(zip(first, second, strict=True), 1):
        if visible(a.pair.text) != visible(b.pair.text):
            raise RecoveryError(f"{need}, but line {number} is {a.pair.text!r:.50} and {b.pair.text!r:.50}.")


def _tests(first: dict[str, Measures], second: dict[str, Measures], resamples: int) -> dict[str, PairedTest]:
    tests = {}
    for key, found in first.items():
        (ours, statistic), (theirs, _) = found.columns[key], second[key].columns[key]
        tests[key] = compare_rows(ours, theirs, statistic, resamples=resamples)
    return {key: test for key, test in tests.items() if test}


def _left_out(scores: Sequence[Score]) -> list[str]:
    notes = []
    without_reference = scores[0].counts.get("without_reference")
    if without_reference:
        notes.append(f"Lines with no original, which are left out: {without_reference:,}.")
    of_the_output = [score.metric for score in scores if "overlong" in score.counts]
    if of_the_output:
        notes.append(f"The overlong lines are left out of {', '.join(of_the_output)}.")
    return notes


def _unusual(system: ScoredSystem) -> str:
    counts = Counter(overlong=system.overlong, cut=system.cut)
    for score in system.scores:
        counts |= Counter(score.counts)
    del counts["without_reference"]  # It is the same for every system, and has its own note.
    listed = ", ".join(f"{name} {count}" for name, count in counts.items())
    return f"Unusual lines of {system.label}: {listed}." if listed else ""


def _shown(value: float | None, low: float | None, high: float | None) -> str:
    if value is None:
        return "no value"
    digits = 3 if abs(value) < 100 else 1
    return f"{value:.{digits}f} [{low:.{digits}f}, {high:.{digits}f}]"


def last_scores(folder: Path) -> str:
    """The metrics that need no parser, on the test set if there is one, beside `copy`."""
    stored = stored_predictions(folder)
    if not stored:
        return "No validation or test line was decoded, so there is nothing to score."
    last = max(step for step, _, _ in stored)
    split = "test" if any(entry[:2] == (last, "test") for entry in stored) else "validation"
    files = [predictions_path(folder, *entry) for entry in stored if entry[:2] == (last, split)]
    quick = [key for key in headline("recovery") if not CATALOGUE[key].needs and not CATALOGUE[key].paper]
    config = ScoreConfig(metrics=tuple(quick))
    tables = [as_text(compare(read_predictions(file), config)) for file in files]
    return "\n\n".join(
        [f"The {split} lines at step {last:,}.", *tables, f"For more: recovery-hf score {files[0]}"]
    )
