"""The redundancy paper's claims. Each function measures one, or says what it would need."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from recovery_hf.core.intervals import estimate
from recovery_hf.experiments.redundancy.chance import seems_mislabelled
from recovery_hf.experiments.redundancy.order_information import reordering_warning
from recovery_hf.experiments.redundancy.posterior import fitted, predictor_of, scale_of, with_ends
from recovery_hf.experiments.redundancy.published import PAPER_TASKS, title
from recovery_hf.experiments.redundancy.regression import ROPE
from recovery_hf.experiments.redundancy.results import Results, consistency_of, needed
from recovery_hf.report.claims import Finding, Judgement, decide
from recovery_hf.report.page import Unsupported
from recovery_hf.report.wording import in_words
from recovery_hf.runs.stage import Stored

_STEEPEST = ("boolq", "copa")


class Measurement(NamedTuple):
    """An estimate with its interval, and the figures behind it. With a `doubt`, there is no verdict."""

    interval: tuple[float, float, float]
    figures: str
    doubt: str = ""


@dataclass(frozen=True)
class Claim:
    statement: str
    meaning: str
    estimate: str
    threshold: float
    measure: Callable[[Results], Measurement]


def redundancy_effect(results: Results) -> Measurement:
    fit = _fit(results)
    slope = with_ends(_slope(fit, "pmi"))
    figures = f"Over {fit.facts['items']:,} items, the slope is {slope[0]:.2f}. The paper has 1.87."
    return Measurement(slope, figures, doubt_about(results, fit.facts["tasks"]))


def effect_varies(results: Results) -> Measurement:
    fit = _fit(results)
    if len(tasks := fit.facts["tasks"]) < 3:
        raise Unsupported("It needs three tasks or more.")
    return Measurement(with_ends(_slope(fit, "pmi_sd")), _slopes(fit, tasks), doubt_about(results, tasks))


def sst2_ignores_order(results: Results) -> Measurement:
    if "sst2" not in results.consistency:
        raise Unsupported("It needs the task sst2.")
    kept = consistency_of(results.consistency["sst2"])
    doubt = _guessing(results, ["sst2"])
    return Measurement(kept, f"The classifier keeps {kept[0]:.0%} of its right answers.", doubt)


def rte_depends_on_pmi(results: Results) -> Measurement:
    fit = _fit(results, "rte")
    slope = _slope(fit, "pmi[rte]" if "pmi[rte]" in fit.table else "pmi")
    return Measurement(with_ends(slope), f"RTE's slope is {slope.mean():.2f}.", doubt_about(results, ["rte"]))


def boolq_and_copa_are_steepest(results: Results) -> Measurement:
    fit = _fit(results, *PAPER_TASKS)
    slopes = pd.DataFrame({task: _slope(fit, f"pmi[{task}]") for task in PAPER_TASKS})
    lead = slopes[list(_STEEPEST)].mean(axis=1) - slopes.drop(columns=list(_STEEPEST)).mean(axis=1)
    return Measurement(with_ends(lead), _slopes(fit, list(PAPER_TASKS)), doubt_about(results, _STEEPEST))


def scrambled_text_is_accepted(results: Results) -> Measurement:
    tasks = [task for task in PAPER_TASKS if task != "winogrande"]
    intercepts = _fit(results, *tasks).table[[f"intercept[{task}]" for task in tasks]].set_axis(tasks, axis=1)
    lowest = str(intercepts.mean().idxmin())
    figures = f"The lowest intercept is {title(lowest)}'s, at {intercepts[lowest].mean():.2f}."
    return Measurement(with_ends(intercepts.min(axis=1)), figures, _guessing(results, [lowest]))


def other_cues_restore_order(results: Results) -> Measurement:
    table = needed(results.grammar, "grammar").table
    cued, reversible = (rows.groupby("sentence").exact.mean() for _, rows in table.groupby("type"))
    # The two types have as many sentences, and are independent, so any pairing resamples both.
    gap = estimate((cued.to_numpy() - reversible.to_numpy()).tolist())
    return Measurement(
        gap, f"Restored exactly: {cued.mean():.0%} with a cue, {reversible.mean():.0%} without."
    )


def pmi_is_not_length(results: Results) -> Measurement:
    fit, items = _fit(results), fitted(results)[1]
    if (correlation := fit.facts["length_pmi_correlation"]) is None:
        raise Unsupported("It needs items of different lengths.")
    left = estimate(items[["pmi", "length"]].to_numpy().tolist(), _unexplained)
    return Measurement(left, f"Length and {predictor_of(fit)} correlate at {correlation:.2f}.")


def _unexplained(rows: np.ndarray) -> np.ndarray:
    """1 − r², for each resample of [items, 2]."""
    x, y = np.moveaxis(rows - rows.mean(axis=-2, keepdims=True), -1, 0)
    return 1 - (x * y).sum(-1) ** 2 / np.maximum((x**2).sum(-1) * (y**2).sum(-1), 1e-12)


def _fit(results: Results, *tasks: str) -> Stored:
    fit, _ = fitted(results)
    if fit.settings["predictor"] != "pmi_per_word":
        raise Unsupported(f"The paper's predictor is PMI per word, and this fit's is {predictor_of(fit)}.")
    if missing := [task for task in tasks if task not in fit.facts["tasks"]]:
        raise Unsupported(f"It needs {in_words(missing)} among the tasks.")
    return fit


def _slope(fit: Stored, name: str) -> pd.Series:
    """On the paper's scale of two standard deviations."""
    return fit.table[name] * 2 / scale_of(fit)


def _slopes(fit: Stored, tasks: Sequence[str]) -> str:
    means = {title(task): _slope(fit, f"pmi[{task}]").mean() for task in tasks}
    return f"Slopes: {', '.join(f'{task} {slope:.2f}' for task, slope in means.items())}."


def doubt_about(results: Results, tasks: Sequence[str]) -> str:
    """Why slopes on these tasks would mean nothing: most of them lack a working model of either kind."""
    blind = [task for task in tasks if reordering_warning(task, results.pmi[task])]
    if 2 * len(blind) >= len(tasks):
        return f"The reordering model is no better than chance on {in_words(map(title, blind))}."
    return _guessing(results, tasks)


def _guessing(results: Results, tasks: Sequence[str]) -> str:
    stages = {task: results.consistency[task] for task in tasks}
    weak = [task for task, stage in stages.items() if stage.facts["near_chance"] or seems_mislabelled(stage)]
    if 2 * len(weak) < len(tasks):
        return ""
    return f"The classifier does no better than guessing on {in_words(map(title, weak))}."


CLAIMS = (
    Claim(
        "Redundancy explains when order is ignored",
        "The more a text's scrambled words tell about it, the more often a classifier keeps its answer.",
        "The slope of consistency on PMI per word, over all tasks. The threshold is the paper's own.",
        ROPE,
        redundancy_effect,
    ),
    Claim(
        "The effect differs between tasks",
        "Some tasks depend on redundancy much more than others.",
        "The standard deviation of the tasks' slopes.",
        ROPE,
        effect_varies,
    ),
    Claim(
        "Order hardly matters to SST-2",
        "A classifier of film reviews almost always keeps its answer when the words are scrambled.",
        "Consistency on SST-2.",
        0.9,
        sst2_ignores_order,
    ),
    Claim(
        "On RTE, consistency depends on PMI",
        "A classifier of entailment loses its answer where the scrambled words tell little.",
        "RTE's own slope.",
        ROPE,
        rte_depends_on_pmi,
    ),
    Claim(
        "BoolQ and COPA depend on PMI most",
        "Their slopes are steeper than those of the other five tasks.",
        "Their mean slope, less that of the others.",
        ROPE,
        boolq_and_copa_are_steepest,
    ),
    Claim(
        "Scrambled text is accepted above chance",
        "On every task but WinoGrande, a classifier keeps clearly more than half of its right answers.",
        "The lowest of those six tasks' intercepts.",
        ROPE,
        scrambled_text_is_accepted,
    ),
    Claim(
        "Other cues can stand in for order",
        "A reordering model restores a sentence more often if grammar or meaning shows who does what.",
        "The share restored exactly with such a cue, less the share without one.",
        0.2,
        other_cues_restore_order,
    ),
    Claim(
        "PMI is not just length",
        "PMI and sentence length are not substantially correlated: by less than 0.5 either way.",
        "The share of the variance in PMI per word that length leaves unexplained.",
        0.75,
        pmi_is_not_length,
    ),
)


def judge(results: Results) -> Judgement:
    findings, untested = [], {}
    for number, claim in enumerate(CLAIMS, 1):
        try:
            interval, figures, doubt = claim.measure(results)
        except Unsupported as needs:
            untested[number] = f"{claim.statement}. {needs}"
            continue
        verdict, note = decide(*interval, claim.threshold, doubt)
        about = claim.meaning, claim.estimate, figures, note
        findings.append(Finding(claim.statement, verdict, *interval, claim.threshold, number, *about))
    return Judgement("redundancy paper", findings, untested)
