"""The redundancy paper's claims. Each function measures one, or says what it would need."""

from collections.abc import Sequence
from math import isnan, nan

import numpy as np
import pandas as pd

from recovery_hf.core.intervals import estimate
from recovery_hf.experiments.redundancy.regression import ROPE
from recovery_hf.experiments.redundancy.results import Fit, Results, needed, reordering_fault, with_ends
from recovery_hf.experiments.redundancy.tasks import PAPER_TASKS, title
from recovery_hf.report.claims import Claim, Measurement
from recovery_hf.report.page import Unsupported
from recovery_hf.report.wording import in_words


def redundancy_effect(results: Results) -> Measurement:
    fit = _fit(results)
    figures = f"Over {fit.facts['items']:,} items, the slope is {fit.slope().mean():.2f}. The paper has 1.87."
    return _measured(with_ends(fit.slope()), figures, fit.withheld.get("pmi"))


def effect_varies(results: Results) -> Measurement:
    fit = _fit(results)
    if len(fit.facts["tasks"]) < 3:
        raise Unsupported("It needs three tasks or more.")
    spread = with_ends(fit.slope("pmi_sd"))
    return _measured(spread, _slopes(fit, fit.facts["tasks"]), fit.withheld.get("pmi_sd"))


def sst2_ignores_order(results: Results) -> Measurement:
    if "sst2" not in results.consistency:
        raise Unsupported("It needs the task sst2.")
    kept = results.kept["sst2"]
    doubt = results.faults["sst2"] if isnan(kept[0]) else None
    return _measured(kept, f"The classifier keeps {kept[0]:.0%} of its right answers.", doubt)


def rte_depends_on_pmi(results: Results) -> Measurement:
    fit = _fit(results, "rte")
    name = "pmi[rte]" if "pmi[rte]" in fit.draws else "pmi"
    slope = with_ends(fit.slope(name))
    return _measured(slope, f"RTE's slope is {slope[0]:.2f}.", fit.withheld.get(name))


def boolq_and_copa_are_steepest(results: Results) -> Measurement:
    fit, steepest = _fit(results, *PAPER_TASKS), ["boolq", "copa"]
    slopes = pd.DataFrame({task: fit.slope(f"pmi[{task}]") for task in PAPER_TASKS})
    lead = slopes[steepest].mean(axis=1) - slopes.drop(columns=steepest).mean(axis=1)
    doubt = fit.withheld.get("pmi[boolq]") or fit.withheld.get("pmi[copa]") or fit.withheld.get("pmi")
    return _measured(with_ends(lead), _slopes(fit, list(PAPER_TASKS)), doubt)


def scrambled_text_is_accepted(results: Results) -> Measurement:
    names = {f"intercept[{task}]": task for task in PAPER_TASKS if task != "winogrande"}
    fit = _fit(results, *names.values())
    reasons = [fit.withheld[name] for name in names if name in fit.withheld]
    if len(reasons) == len(names):
        return Measurement((nan, nan, nan), "", reasons[0])
    intercepts = fit.draws[list(names)].rename(columns=names)
    lowest = str(intercepts.mean().idxmin())
    figures = f"The lowest intercept is {title(lowest)}'s, at {intercepts[lowest].mean():.2f}."
    return Measurement(with_ends(intercepts.min(axis=1)), figures, gap=" ".join(reasons))


def other_cues_restore_order(results: Results) -> Measurement:
    table = needed(results.grammar, "grammar").table
    cued, reversible = (rows.groupby("sentence").exact.mean() for _, rows in table.groupby("type"))
    # The two types have as many sentences, and are independent, so any pairing resamples both.
    gap = estimate((cued.to_numpy() - reversible.to_numpy()).tolist())
    figures = f"Restored exactly: {cued.mean():.0%} with a cue, {reversible.mean():.0%} without."
    scored = {"held-out sentences": results.validation} | results.pmi
    faults = [reordering_fault(name, stage) for name, stage in scored.items() if stage]
    return _measured(gap, figures, faults[0] if faults and all(faults) else None)


def pmi_is_not_length(results: Results) -> Measurement:
    fit, items = _fit(results), results.fitted[1]
    correlation = fit.facts["length_pmi_correlation"]
    if correlation is None:
        raise Unsupported("It needs items of different lengths.")
    left = estimate(items[["pmi", "length"]].to_numpy().tolist(), _unexplained)
    return Measurement(left, f"Length and {fit.predictor} correlate at {correlation:.2f}.")


def _unexplained(rows: np.ndarray) -> np.ndarray:
    """1 − r², for each resample of [items, 2]."""
    x, y = np.moveaxis(rows - rows.mean(axis=-2, keepdims=True), -1, 0)
    return 1 - (x * y).sum(-1) ** 2 / np.maximum((x**2).sum(-1) * (y**2).sum(-1), 1e-12)


def _measured(interval: tuple[float, float, float], figures: str, doubt: str | None) -> Measurement:
    """A doubt takes the place of the numbers."""
    return Measurement((nan, nan, nan), "", doubt) if doubt else Measurement(interval, figures)


def _fit(results: Results, *tasks: str) -> Fit:
    fit, _ = results.fitted
    if fit.settings["predictor"] != "pmi_per_word":
        raise Unsupported(f"The paper's predictor is PMI per word, and this fit's is {fit.predictor}.")
    if missing := [task for task in tasks if task not in fit.facts["tasks"]]:
        raise Unsupported(f"It needs {in_words(missing)} among the tasks.")
    return fit


def _slopes(fit: Fit, tasks: Sequence[str]) -> str:
    means = pd.Series({title(task): fit.slope(f"pmi[{task}]").mean() for task in tasks}).dropna()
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
