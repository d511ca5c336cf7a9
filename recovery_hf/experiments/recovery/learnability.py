"""How easily each language is learned: its base models' perplexity and tests, beside its control's."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from recovery_hf.experiments.recovery.claims.jackknife import interval, mean_of
from recovery_hf.experiments.recovery.grid import Cell, Run, runs_of
from recovery_hf.experiments.recovery.results import CELL, Results
from recovery_hf.experiments.recovery.stored import minimal_pairs_stage
from recovery_hf.pairs.dataset import load_pairs
from recovery_hf.report.tables import interval_columns
from recovery_hf.runs.storage import is_finished, read_manifest
from recovery_hf.scoring.acceptability import RIGHT, TIE, WRONG
from recovery_hf.training.jobs import HeldOut, read_held_out, validation_sample

# Each seed's records, earliest first.
Curves = dict[int, list[HeldOut]]
# Each seed's score for each item of a test, or NaN.
Scores = dict[int, np.ndarray]
# Token frequencies are the same in any order. Until a control's perplexity is down to this share of theirs,
# it has learned too little of the order for a comparison to mean anything.
LEARNED_BELOW = 0.75


@dataclass(frozen=True)
class Learnability:
    """`curves` has the rows of `learnability.csv`. `last` has one for each cell and architecture.

    `markers` and `minimal_pairs` have the tests of the finished base models. A cell has a `ratio`, and a test
    a `difference`, only if its control has learned.
    """

    curves: pd.DataFrame
    last: pd.DataFrame
    markers: pd.DataFrame
    minimal_pairs: pd.DataFrame


def learnability_of(results: Results) -> Learnability:
    points, last, markers, minimal_pairs = [], [], [], []
    unigram_perplexity = cache(_unigram_perplexity)
    for cell, control in results.controls.items():
        control_runs = _base_models(control)
        for architecture, runs in _base_models(cell).items():
            own, others = _curves(runs), control_runs.get(architecture, {})
            if not own:
                continue
            # A control counts only where it was measured on the same lines.
            beside = {
                seed: records
                for seed, records in _curves(others).items()
                if seed in own and records[-1].sample == own[seed][-1].sample
            }
            labels = results.labels(cell) | {"architecture": architecture}
            labels["control"] = control.language if beside else None
            points += [labels | point for point in _points(own, beside)]
            last.append(labels | _last_step(own, beside, unigram_perplexity(control) if beside else np.nan))
            compares = control != cell and not np.isnan(last[-1]["ratio"])
            markers += [labels | row for row in _marker_test(own, beside, compares)]
            if results.config.minimal_pairs:
                minimal_pairs += [labels | row for row in _minimal_pairs(runs, others, compares)]
    columns = [*CELL, "seed", "step", "perplexity", "n", "control", "control_perplexity", "architecture"]
    return Learnability(
        pd.DataFrame(points, columns=columns), *map(pd.DataFrame, (last, markers, minimal_pairs))
    )


def _base_models(cell: Cell) -> dict[str, dict[int, Run]]:
    """The finished ones, by architecture and by the seed that they were made with."""
    found: dict[str, dict[int, Run]] = {}
    for run in runs_of([cell]):
        if run.pretraining and is_finished(run.base_model):
            seed = read_manifest(run.base_model)["settings"]["seed"]
            found.setdefault(run.pretraining.architecture, {})[seed] = run
    return found


def _curves(runs: dict[int, Run]) -> Curves:
    found = {seed: read_held_out(run.base_model) for seed, run in runs.items()}
    return {seed: records for seed, records in found.items() if records and records[-1].perplexity}


def _points(own: Curves, controls: Curves) -> Iterator[dict[str, Any]]:
    for seed, records in own.items():
        beside = {record.step: record.perplexity for record in controls.get(seed, ())}
        for one in records:
            point = {"seed": seed, "step": one.step, "n": sum(bits is not None for bits in one.bits)}
            yield point | {"perplexity": one.perplexity, "control_perplexity": beside.get(one.step, np.nan)}


def _unigram_perplexity(cell: Cell) -> float:
    """Of the base models' held-out lines, from the frequencies of the training tokens alone."""
    if not cell.pretraining or not is_finished(cell.dataset):
        return np.nan
    dataset = load_pairs(cell.dataset)
    sample = validation_sample(dataset, cell.pretraining.validation_lines)
    # One number is added to each id, so that 0 can stand for a line's end.
    held_out = np.concatenate([np.array([*pair.perturbed_ids, -1]) + 1 for pair in sample])
    counts = pd.Series({0: len(dataset.splits["train"])})
    for chunk in dataset.splits["train"].data["perturbed_ids"].chunks:
        counts = counts.add(pd.Series(chunk.flatten().to_numpy() + 1).value_counts(), fill_value=0)
    shares = counts.reindex(held_out, fill_value=0.5) / counts.sum()
    return float(np.exp(-np.log(shares).mean()))


def _last_step(own: Curves, controls: Curves, unigram: float) -> dict[str, Any]:
    """The ratio pairs each line and seed with the control's, and is taken over the control's tokens."""
    seeds = list(controls or own)
    row: dict[str, Any] = {
        "seeds": len(seeds),
        "perplexity": np.mean([own[seed][-1].perplexity for seed in seeds]),
        "control_perplexity": pd.Series(
            [one[-1].perplexity for one in controls.values()], dtype=float
        ).mean(),
        "unigram_perplexity": unigram,
    }
    has_learned = row["control_perplexity"] <= LEARNED_BELOW * unigram
    if not has_learned:
        return row | interval_columns("ratio", np.nan, np.nan, np.nan)
    bits, control_bits = (np.array([one[seed][-1].bits for seed in seeds], float) for one in (own, controls))
    control, extra = controls[seeds[0]][-1], bits - control_bits
    tokens = np.where(np.isnan(extra), np.nan, control.tokens)
    per_token = mean_of(extra, control.sample, "") / mean_of(tokens, control.sample, "")
    return row | interval_columns("ratio", *np.exp2(interval(per_token)))


def _marker_test(own: Curves, controls: Curves, compares: bool) -> list[dict[str, Any]]:
    scores = [
        {seed: np.array(curve[-1].markers, float) for seed, curve in one.items() if curve[-1].markers}
        for one in (own, controls)
    ]
    return _beside(scores[0], scores[1], compares)


def _minimal_pairs(runs: dict[int, Run], controls: dict[int, Run], compares: bool) -> list[dict[str, Any]]:
    """A row for all pairs, whose group is None, and one for each group."""
    stored = [
        {seed: minimal_pairs_stage(run).read() for seed, run in one.items()} for one in (runs, controls)
    ]
    first = next(filter(None, stored[0].values()), None)
    if first is None:
        return []
    own, others = (
        {
            seed: found.table.outcome.map({RIGHT: 1, WRONG: 0, TIE: 0}).to_numpy(float)
            for seed, found in one.items()
            if found and found.settings["pairs"] == first.settings["pairs"]
        }
        for one in stored
    )
    rows = []
    groups = {None: np.arange(len(first.table))} | first.table.groupby("group", sort=False).indices
    for group, chosen in groups.items():
        parts = [{seed: scores[chosen] for seed, scores in one.items()} for one in (own, others)]
        for row in _beside(parts[0], parts[1], compares):
            # Student's interval knows nothing of the bounds of a share.
            row |= {end: np.clip(row[end], 0, 1) for end in ("score_ci_low", "score_ci_high")}
            rows.append({"group": group, "dropped": len(chosen) - row["n"]} | row)
    return rows


def _beside(own: Scores, controls: Scores, compares: bool) -> list[dict[str, Any]]:
    """The mean score and the control's, over the seeds and items that both have. No row if there are none."""
    shared = [seed for seed in own if seed in controls]
    values = np.array([own[seed] for seed in shared or own])
    others = np.array([controls[seed] for seed in shared]) if shared else values
    kept = ~np.isnan(values + others).any(axis=0)
    if not values.size or not kept.any():
        return []
    score, control = (mean_of(one[:, kept], "", "") for one in (values, others))
    difference = interval(score - control) if shared and compares else (np.nan,) * 3
    row = {"n": int(kept.sum()), **interval_columns("score", *interval(score))}
    row["control_score"] = control.value if shared else np.nan
    return [row | interval_columns("difference", *difference)]
