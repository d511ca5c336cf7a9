"""How easily each language is learned: held-out perplexity in pre-training, beside its control's."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from recovery_hf.experiments.recovery.claims.jackknife import interval, mean_of
from recovery_hf.experiments.recovery.grid import Cell, runs_of
from recovery_hf.experiments.recovery.results import CELL, Results
from recovery_hf.pairs.dataset import load_pairs
from recovery_hf.report.tables import interval_columns
from recovery_hf.runs.storage import is_finished, read_manifest
from recovery_hf.training.jobs import HeldOut, read_held_out, validation_sample

# Each seed's records, earliest first.
Curves = dict[int, list[HeldOut]]
# Token frequencies are the same in any order. Until a control's perplexity is down to this share of theirs,
# it has learned too little of the order for a comparison to mean anything.
LEARNED_BELOW = 0.75


@dataclass(frozen=True)
class Learnability:
    """`curves` has the rows of `learnability.csv`. `last` has one for each cell, with its last step.

    There, a cell has a `ratio` only if its control has learned.
    """

    curves: pd.DataFrame
    last: pd.DataFrame


def learnability_of(results: Results) -> Learnability:
    points, last, unigram_perplexity = [], [], cache(_unigram_perplexity)
    for cell, control in results.controls.items():
        own = _curves(cell)
        if not own:
            continue
        # A control counts only where it was measured on the same lines.
        beside = {
            seed: records
            for seed, records in _curves(control).items()
            if seed in own and records[-1].sample == own[seed][-1].sample
        }
        labels = results.labels(cell) | {"control": control.language if beside else None}
        for seed, records in own.items():
            controls = {record.step: record.perplexity for record in beside.get(seed, ())}
            for one in records:
                point = {"seed": seed, "step": one.step, "n": sum(bits is not None for bits in one.bits)}
                pair = {"perplexity": one.perplexity, "control_perplexity": controls.get(one.step, np.nan)}
                points.append(labels | point | pair)
        unigram = unigram_perplexity(control) if beside else np.nan
        last.append(labels | _last_step(own, beside, unigram))
    columns = [*CELL, "seed", "step", "perplexity", "n", "control", "control_perplexity"]
    return Learnability(pd.DataFrame(points, columns=columns), pd.DataFrame(last))


def _curves(cell: Cell) -> Curves:
    found = {}
    for run in runs_of([cell]):
        records = read_held_out(run.base_model) if cell.pretraining and is_finished(run.base_model) else []
        if records and records[-1].perplexity:
            found[read_manifest(run.base_model)["settings"]["seed"]] = records
    return found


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
    row = {
        "seeds": len(seeds),
        "perplexity": np.mean([own[seed][-1].perplexity for seed in seeds]),
        "control_perplexity": np.mean([curve[-1].perplexity for curve in controls.values()] or np.nan),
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
