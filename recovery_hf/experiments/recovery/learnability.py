"""How easily each language is learned: held-out perplexity in pre-training, beside its control's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from recovery_hf.experiments.recovery.claims.draws import interval, mean_draws
from recovery_hf.experiments.recovery.grid import Cell, runs_of
from recovery_hf.experiments.recovery.results import CELL, Results
from recovery_hf.report.tables import interval_columns
from recovery_hf.runs.storage import is_finished, read_manifest
from recovery_hf.training.jobs import HeldOut, read_held_out

# Each seed's records, earliest first.
Curves = dict[int, list[HeldOut]]


@dataclass(frozen=True)
class Learnability:
    """`curves` has the rows of `learnability.csv`. `last` has one for each cell, with its last step."""

    curves: pd.DataFrame
    last: pd.DataFrame


def learnability_of(results: Results) -> Learnability:
    points, last = [], []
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
        last.append(labels | _last_step(own, beside))
    columns = [*CELL, "seed", "step", "perplexity", "n", "control", "control_perplexity"]
    return Learnability(pd.DataFrame(points, columns=columns), pd.DataFrame(last))


def _curves(cell: Cell) -> Curves:
    found = {}
    for run in runs_of([cell]):
        records = read_held_out(run.base_model) if cell.pretraining and is_finished(run.base_model) else []
        if records and records[-1].perplexity:
            found[read_manifest(run.base_model)["settings"]["seed"]] = records
    return found


def _last_step(own: Curves, controls: Curves) -> dict[str, Any]:
    """The ratio pairs each line and seed with the control's, and is taken over the control's tokens."""
    seeds = list(controls or own)
    row = {"seeds": len(seeds), "perplexity": np.mean([own[seed][-1].perplexity for seed in seeds])}
    if not controls:
        return row | {"control_perplexity": np.nan, **interval_columns("ratio", np.nan, np.nan, np.nan)}
    bits, control_bits = (np.array([one[seed][-1].bits for seed in seeds], float) for one in (own, controls))
    control, extra = controls[seeds[0]][-1], bits - control_bits
    tokens = np.where(np.isnan(extra), np.nan, control.tokens)
    ratio = 2 ** (mean_draws(extra, control.sample, "bits") / mean_draws(tokens, control.sample, ""))
    row["control_perplexity"] = np.mean([controls[seed][-1].perplexity for seed in seeds])
    return row | interval_columns("ratio", *interval(ratio))
