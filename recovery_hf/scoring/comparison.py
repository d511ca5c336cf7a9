"""Systems side by side: each with its scores, and paired tests of the first against the others."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from tabulate import tabulate

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.intervals import PairedTest, paired_test, pooled_paired_test
from recovery_hf.decoding.copy import copy_text
from recovery_hf.decoding.predictions import Prediction
from recovery_hf.scoring.caveats import caveats, encoded_otherwise
from recovery_hf.scoring.config import ScoreConfig
from recovery_hf.scoring.scores import Score, pooled_counts, score


@dataclass(frozen=True)
class ScoredSystem:
    """`tests` holds, by metric, the first system less this one. `overlong` and `cut` count flagged lines."""

    system: str
    english_control: bool
    n: int
    overlong: int
    cut: int
    scores: list[Score]
    tests: dict[str, PairedTest]
    caveats: list[str]

    @property
    def label(self) -> str:
        return self.system + " (English control)" * self.english_control

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "scores": {score.metric: score.to_dict() for score in self.scores},
            "tests": {key: asdict(test) for key, test in self.tests.items()},
        }


def compare(
    predictions: Sequence[Prediction],
    config: ScoreConfig,
    *others: Sequence[Prediction],
    with_copy: bool = True,
) -> list[ScoredSystem]:
    """One system, then the `others`, then the `copy` baseline on the first one's input.

    Without `with_copy` there is no input, and so no excess copying either.
    """
    for other in others:
        _check_same_lines(predictions, other)
    systems = [predictions, *others]
    if not with_copy:
        config = _without_inputs(config)
    elif _name(predictions) != "copy":
        systems.append([Prediction(p.pair, copy_text(p.pair), "copy") for p in predictions])
    scored: list[ScoredSystem] = []
    for name, lines in zip(_distinct(list(map(_name, systems)), len(others)), systems, strict=True):
        scores = score(lines, config)
        tests = _tests(scored[0].scores, scores, config) if scored else {}
        tests |= _pooled_tests(predictions, lines, config) if scored else {}
        flags = sum(p.overlong for p in lines), sum(p.cut for p in lines)
        control = any(p.english_control for p in lines)
        doubts = caveats([p.pair for p in lines], (found.signature for found in scores))
        doubts += encoded_otherwise(lines)
        scored.append(ScoredSystem(name, control, len(lines), *flags, scores, tests, doubts))
    return scored


def as_text(systems: Sequence[ScoredSystem]) -> str:
    """A table of scores, a table of paired tests, the counts of unusual lines, caveats and signatures."""
    first = systems[0]
    rows = [
        [scores[0].metric, *(_shown(s.value, s.ci_low, s.ci_high) for s in scores)]
        for scores in zip(*(system.scores for system in systems), strict=True)
    ]
    parts = [
        f"Lines: {first.n}. In brackets, 95% bootstrap intervals.",
        _table(["metric", *(system.label for system in systems)], rows),
    ]
    for other in systems[1:]:
        rows = [
            [key, _shown(test.difference, test.ci_low, test.ci_high), f"{test.p_value:.2g}", str(test.n)]
            for key, test in other.tests.items()
        ]
        parts.append(
            _table(["paired test", f"{first.label} - {other.label}", "p", "n"], rows) if rows else ""
        )
    parts.append("\n".join(filter(None, map(_unusual, systems))))
    parts.append("\n".join(f"Caveat: {caveat}" for caveat in all_caveats(systems)))
    parts.append("\n".join(dict.fromkeys(s.signature for s in first.scores)))
    return "\n\n".join(filter(None, parts))


def all_caveats(systems: Sequence[ScoredSystem]) -> list[str]:
    return list(dict.fromkeys(caveat for system in systems for caveat in system.caveats))


def _name(predictions: Sequence[Prediction]) -> str:
    names = sorted({p.system for p in predictions})
    if len(names) != 1:
        raise RecoveryError(f"Score one system at a time; these predictions come from {len(names)}: {names}.")
    return names[0]


def _distinct(names: list[str], others: int) -> list[str]:
    """One of the `others`, which follow the first system, gives way where its name is taken."""
    distinct = list(names)
    for place in range(1, 1 + others):
        if names.count(names[place]) > 1:
            distinct[place] = f"other {names[place]}" + f" {place}" * (others > 1)
    return distinct


def _without_inputs(config: ScoreConfig) -> ScoreConfig:
    if not (keys := tuple(key for key in config.keys if key != "excess_copying")):
        raise RecoveryError("excess_copying needs the perturbed lines. Give them as --inputs.")
    return replace(config, metrics=keys)


def _check_same_lines(first: Sequence[Prediction], second: Sequence[Prediction]) -> None:
    need = "A paired test needs the same originals in the same order"
    if len(first) != len(second):
        raise RecoveryError(f"{need}, but the systems have {len(first)} and {len(second)} lines.")
    for number, (a, b) in enumerate(zip(first, second, strict=True), 1):
        if a.pair.text != b.pair.text:
            raise RecoveryError(f"{need}, but line {number} is {a.pair.text!r:.50} and {b.pair.text!r:.50}.")


def _tests(first: list[Score], second: list[Score], config: ScoreConfig) -> dict[str, PairedTest]:
    return {
        a.metric: paired_test(a.per_line, b.per_line, resamples=config.resamples)
        for a, b in zip(first, second, strict=True)
        if a.per_line
        and b.per_line
        and any(None not in both for both in zip(a.per_line, b.per_line, strict=True))
    }


def _pooled_tests(
    first: Sequence[Prediction], second: Sequence[Prediction], config: ScoreConfig
) -> dict[str, PairedTest]:
    theirs = pooled_counts(second, config)
    return {
        key: pooled_paired_test(rows, theirs[key][0], statistic, resamples=config.resamples)
        for key, (rows, statistic) in pooled_counts(first, config).items()
    }


def _unusual(system: ScoredSystem) -> str:
    counts = {"overlong": system.overlong, "cut": system.cut}
    for found in system.scores:
        counts |= found.counts
    spacing = counts.pop("differ_only_in_spacing", 0)
    listed = ", ".join(f"{name} {count}" for name, count in counts.items() if count)
    notes = [f"Unusual lines of {system.label}: {listed}."] if listed else []
    if without := [found.metric for found in system.scores if "overlong" in found.counts]:
        notes.append(f"The overlong lines are left out of {', '.join(without)}.")
    if spacing:
        notes.append(
            f"Lines of {system.label} that differ from the original only in spacing: {spacing}. "
            "Exact match counts them as wrong."
        )
    return " ".join(notes)


def _shown(value: float | None, low: float | None, high: float | None) -> str:
    if value is None:
        return "no value"
    digits = 3 if abs(value) < 100 else 1
    return f"{value:.{digits}f} [{low:.{digits}f}, {high:.{digits}f}]"


def _table(header: list[str], rows: list[list[str]]) -> str:
    return tabulate(rows, header, disable_numparse=True)
