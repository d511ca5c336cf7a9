"""How easily each language is learned: held-out perplexity in pre-training, beside its control's."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from recovery_hf.core.tokens import tokenizer_of
from recovery_hf.experiments.recovery.claims.draws import interval, mean_draws
from recovery_hf.experiments.recovery.grid import Cell, Run, cells_of, control_of
from recovery_hf.experiments.recovery.results import CELL, Results
from recovery_hf.report.tables import interval_columns
from recovery_hf.runs.storage import MANIFEST, is_finished, read_json
from recovery_hf.training.jobs import HeldOut, read_held_out

# Each seed's records, earliest first.
Curves = dict[int, list[HeldOut]]


@dataclass(frozen=True)
class Learnability:
    """`curves` has the rows of `learnability.csv`. `last` has one for each cell, with its last step."""

    curves: pd.DataFrame
    last: pd.DataFrame


def learnability_of(results: Results) -> Learnability:
    points, last, grid = [], [], cells_of(results.runs)
    for cell, dataset in results.datasets.items():
        own = _curves(cell, results.config.seeds)
        if not own:
            continue
        markers, unit = results.languages[cell.language].markers, tokenizer_of(dataset).unit
        control = control_of(cell, markers, unit, grid, results.config)
        beside = _on_the_same_lines(_curves(control, results.config.seeds), own)
        labels = results.labels(cell) | {"control": control.language if beside else None}
        for seed, records in own.items():
            controls = {record.step: record.perplexity for record in beside.get(seed, ())}
            points += [
                labels | _point(seed, one) | {"control_perplexity": controls.get(one.step)} for one in records
            ]
        last.append(labels | _last_step(own, beside))
    columns = [*CELL, "seed", "step", "perplexity", "n", "control", "control_perplexity"]
    return Learnability(
        pd.DataFrame(points, columns=columns).astype({"control_perplexity": float}), pd.DataFrame(last)
    )


def _curves(cell: Cell, seeds: tuple[int, ...]) -> Curves:
    folders = dict.fromkeys(Run(cell, seed).base_model for seed in seeds if cell.pretraining)
    found = {_seed_of(folder): read_held_out(folder) for folder in folders if is_finished(folder)}
    return {seed: records for seed, records in found.items() if records and records[-1].perplexity}


def _seed_of(model: Path) -> int:
    return read_json(model / MANIFEST)["settings"]["seed"]


def _on_the_same_lines(controls: Curves, own: Curves) -> Curves:
    return {
        seed: one for seed, one in controls.items() if seed in own and one[-1].sample == own[seed][-1].sample
    }


def _point(seed: int, record: HeldOut) -> dict[str, Any]:
    lines = sum(bits is not None for bits in record.bits)
    return {"seed": seed, "step": record.step, "perplexity": record.perplexity, "n": lines}


def _last_step(own: Curves, controls: Curves) -> dict[str, Any]:
    """The ratio pairs each line and seed with the control's, and is taken over the control's tokens."""
    seeds = list(controls or own)
    row = {"seeds": len(seeds), "perplexity": np.mean([own[seed][-1].perplexity for seed in seeds])}
    if not controls:
        return row | {"control_perplexity": np.nan, **interval_columns("ratio", np.nan, np.nan, np.nan)}
    bits, control_bits = (np.array([one[seed][-1].bits for seed in seeds], float) for one in (own, controls))
    control, extra = controls[seeds[0]][-1], bits - control_bits
    tokens = np.where(np.isnan(extra), np.nan, control.tokens)
    ratio = interval(
        2 ** (mean_draws(extra, control.sample, "bits") / mean_draws(tokens, control.sample, ""))
    )
    row["control_perplexity"] = np.mean([controls[seed][-1].perplexity for seed in seeds])
    other_counts = int(np.not_equal(own[seeds[0]][-1].tokens, control.tokens).sum())
    row |= interval_columns("ratio", ratio.estimate, ratio.low, ratio.high)
    return row | {"other_counts": other_counts}
