"""Everything that the stages have stored in one output folder."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, get_args

import pandas as pd

from recovery_hf.core.intervals import estimate, ratio
from recovery_hf.experiments.redundancy.analyses import Tasks
from recovery_hf.experiments.redundancy.config import KIND, Comparison
from recovery_hf.experiments.redundancy.order_information import with_order_columns
from recovery_hf.report.page import Unsupported
from recovery_hf.report.tables import interval_columns
from recovery_hf.runs.stage import Stage, Stored
from recovery_hf.runs.storage import MANIFEST, read_manifest

T = TypeVar("T")
NEEDS_NUMPYRO = "The regression needs numpyro: install `recovery-hf[regression]` and run the same command."


def stage_of(out: Path, name: str, task: str | None = None) -> Stage:
    return Stage.in_folder(out / "tasks" / task / name if task else out / name)


@dataclass(frozen=True)
class Results:
    """A stage that has not finished is None, or is missing from its dict of tasks."""

    model: dict[str, Any] | None
    validation: Stored | None
    grammar: Stored | None
    consistency: dict[str, Stored]
    pmi: dict[str, Stored]
    regression: Stored | None
    comparisons: dict[str, Stored]

    @property
    def tasks(self) -> Tasks:
        return {name: (found, self.pmi[name]) for name, found in self.consistency.items() if name in self.pmi}


def read_results(out: Path) -> Results:
    tasks, model = read_manifest(out, KIND).get("tasks", []), out / "model"
    consistency, pmi = (
        {task: found for task in tasks if (found := stage_of(out, stage, task).read())}
        for stage in ("consistency", "pmi")
    )
    validation = stage_of(out, "validation").read()
    return Results(
        read_manifest(model, "reordering model").get("origin") if (model / MANIFEST).is_file() else None,
        validation and with_order_columns(validation),
        stage_of(out, "grammar").read(),
        consistency,
        {task: with_order_columns(found) for task, found in pmi.items()},
        stage_of(out, "regression").read(),
        {
            name: found
            for name in get_args(Comparison)
            if (found := stage_of(out, f"regression/{name}").read())
        },
    )


def needed(result: T | None, stage: str) -> T:
    """A stage's result, for a section that cannot do without it."""
    if not result:
        raise Unsupported(f"It needs the `{stage}` stage.")
    return result


def consistency_of(stage: Stored) -> tuple[float, float, float]:
    """With its 95% interval, which resamples items."""
    counts = stage.table[stage.table.scramblings > 0][["consistent", "scramblings"]].to_numpy().tolist()
    return estimate(counts, ratio) if counts else (float("nan"),) * 3


def by_sentence(table: pd.DataFrame, column: str) -> tuple[float, float, float]:
    """The mean of a column and its 95% interval, resampling sentences with all their scramblings."""
    groups = table.dropna(subset=column).groupby("sentence")[column]
    return estimate(groups.agg(["sum", "count"]).to_numpy().tolist(), ratio)


def sentence_means(tables: Iterable[pd.DataFrame], column: str) -> pd.DataFrame:
    return pd.DataFrame(interval_columns(column, *by_sentence(table, column)) for table in tables)
