"""The redundancy paper's claims. Each function measures one, or says what it would need."""

from collections.abc import Sequence
from math import isnan

import numpy as np
import pandas as pd

from recovery_hf.core.intervals import estimate
from recovery_hf.experiments.redundancy.regression import ROPE
from recovery_hf.experiments.redundancy.results import Fit, Results, needed, reordering_fault, with_ends
from recovery_hf.experiments.redundancy.tasks import PAPER_TASKS, title
from recovery_hf.report.claims import FEWEST_SEEDS, Claim, Measurement
from recovery_hf.report.page import Unsupported
from recovery_hf.report.wording import in_words
from recovery_hf.runs.stage import Stored

_SYNTHETIC = "A test needs real text, and this is synthetic."
# Above this consistency, too few answers are lost for anything to explain them.
_CEILING = 0.99
# A training loss that falls by more than this share, from the third quarter to the last, has not settled.
_STILL_FALLING = 0.05


def redundancy_effect(results: Results) -> Measurement:
    fit = _fit(results)
    over = f"{fit.facts['items']:,} items of {in_words(map(title, fit.facts['tasks']))}"
    figures = f"Over {over}, the slope is {fit.slope().mean():.2f}. The paper has 1.87."
    return _from_fit(results, fit.slope(), figures)


def effect_varies(results: Results) -> Measurement:
    fit = _fit(results)
    if len(fit.facts["tasks"]) < 3:
        raise Unsupported("It needs three tasks or more.")
    return _from_fit(results, fit.slope("pmi_sd"), _slopes(fit, fit.facts["tasks"]))


def sst2_ignores_order(results: Results) -> Measurement:
    _require_tasks(results, ["sst2"])
    kept = results.kept["sst2"]
    if isnan(kept[0]):
        raise Unsupported(results.faults["sst2"])
    return Measurement(kept, f"The classifier keeps {kept[0]:.0%} of its right answers.", simulated=True)


def rte_depends_on_pmi(results: Results) -> Measurement:
    fit = _fit(results, "rte")
    slope = fit.slope("pmi[rte]" if "pmi[rte]" in fit.draws else "pmi")
    return _from_fit(results, slope, f"RTE's slope is {slope.mean():.2f}.")


def boolq_and_copa_are_steepest(results: Results) -> Measurement:
    fit, steepest = _fit(results, *PAPER_TASKS), ["boolq", "copa"]
    slopes = pd.DataFrame({task: fit.slope(f"pmi[{task}]") for task in PAPER_TASKS})
    lead = slopes[steepest].mean(axis=1) - slopes.drop(columns=steepest).mean(axis=1)
    return _from_fit(results, lead, _slopes(fit, list(PAPER_TASKS)))


def scrambled_text_is_accepted(results: Results) -> Measurement:
    names = {f"intercept[{task}]": task for task in PAPER_TASKS if task != "winogrande"}
    intercepts = _fit(results, *names.values()).draws[list(names)].rename(columns=names)
    lowest = str(intercepts.mean().idxmin())
    figures = f"The lowest intercept is {title(lowest)}'s, at {intercepts[lowest].mean():.2f}."
    return Measurement(with_ends(intercepts.min(axis=1)), figures, simulated=True)


def other_cues_restore_order(results: Results) -> Measurement:
    stage = needed(results.grammar, "grammar")
    _require_reorderer(results, stage)
    scored = {"held-out sentences": results.validation} | results.pmi
    faults = [reordering_fault(name, one) for name, one in scored.items() if one]
    if faults and all(faults):
        raise Unsupported(faults[0])
    cued, reversible = (rows.groupby("sentence").exact.mean() for _, rows in stage.table.groupby("type"))
    # The two types have as many sentences, and are independent, so any pairing resamples both.
    gap = estimate((cued.to_numpy() - reversible.to_numpy()).tolist())
    figures = f"Restored exactly: {cued.mean():.0%} with a cue, {reversible.mean():.0%} without."
    return Measurement(gap, figures, _unsettled(results), simulated=True)


def pmi_is_not_length(results: Results) -> Measurement:
    fit, items = _fit(results), results.fitted[1]
    correlation = fit.facts["length_pmi_correlation"]
    if correlation is None:
        raise Unsupported("It needs items of different lengths.")
    left = estimate(items[["pmi", "length"]].to_numpy().tolist(), _unexplained)
    figures = f"Length and {fit.predictor} correlate at {correlation:.2f}."
    return Measurement(left, figures, _unsettled(results), simulated=True)


def _unexplained(rows: np.ndarray) -> np.ndarray:
    """1 − r², for each resample of [items, 2]."""
    x, y = np.moveaxis(rows - rows.mean(axis=-2, keepdims=True), -1, 0)
    return 1 - (x * y).sum(-1) ** 2 / np.maximum((x**2).sum(-1) * (y**2).sum(-1), 1e-12)


def _from_fit(results: Results, draws: pd.Series, figures: str) -> Measurement:
    return Measurement(with_ends(draws), figures, _unsettled(results), simulated=True)


def _unsettled(results: Results) -> str:
    """PMI is only as good as the reordering model, which is judged where it was trained in this folder."""
    if len(results.losses) < 4:
        return ""
    *_, third, last = (quarter.mean() for quarter in np.array_split(results.losses, 4))
    is_falling = last < (1 - _STILL_FALLING) * third
    return "The reordering model was still improving when its training ended." if is_falling else ""


def _require_tasks(results: Results, tasks: Sequence[str]) -> None:
    missing = [task for task in tasks if task not in results.consistency]
    stages = [results.consistency[task] for task in tasks if task not in missing]
    if any(stage.settings["synthetic"] for stage in stages or results.consistency.values()):
        raise Unsupported(_SYNTHETIC)
    if missing:
        raise Unsupported(f"It needs {in_words(map(title, missing))} among the tasks.")
    for stage in stages:
        _require_scramblings(stage)


def _require_reorderer(results: Results, stage: Stored) -> None:
    if results.model and results.model["synthetic"]:
        raise Unsupported(_SYNTHETIC)
    _require_scramblings(stage)


def _require_scramblings(stage: Stored) -> None:
    """Each scrambling of a sentence has a seed of its own."""
    if stage.settings["scramblings"] < FEWEST_SEEDS:
        raise Unsupported(f"A test needs {FEWEST_SEEDS} scramblings or more.")


def _fit(results: Results, *tasks: str) -> Fit:
    """The main fit, if it can test a claim about these `tasks`, or else about all of its own."""
    _require_tasks(results, tasks or list(results.tasks))
    fit, _ = results.fitted
    fitted = fit.facts["tasks"]
    _require_tasks(results, fitted)
    _require_reorderer(results, results.pmi[fitted[0]])
    if fit.settings["predictor"] != "pmi_per_word":
        raise Unsupported(f"The paper's predictor is PMI per word, and this fit's is {fit.predictor}.")
    for task in tasks:
        if task not in fitted:
            raise Unsupported(results.faults.get(task, f"It needs {title(task)} in the regression."))
    if fit.withheld:
        raise Unsupported(fit.withheld)
    if all(results.kept[task][0] >= _CEILING for task in tasks or fitted):
        raise Unsupported(f"A ceiling effect would hide the answer: consistency is {_CEILING} or more.")
    return fit


def _slopes(fit: Fit, tasks: Sequence[str]) -> str:
    means = {title(task): fit.slope(f"pmi[{task}]").mean() for task in tasks}
    return f"Slopes: {', '.join(f'{task} {slope:.2f}' for task, slope in means.items())}."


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
