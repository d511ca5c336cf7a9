"""The `regression` stage: the main fit, and the comparisons that stand beside it."""

import logging
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from recovery_hf.core.errors import RecoveryError
from recovery_hf.experiments.redundancy.analyses import Tasks, comparison_table, item_table
from recovery_hf.experiments.redundancy.config import FIRST_REGRESSION, RedundancyConfig
from recovery_hf.experiments.redundancy.order_information import with_order_columns
from recovery_hf.experiments.redundancy.regression import fit, obstacle, summarise
from recovery_hf.experiments.redundancy.results import stage_of
from recovery_hf.report.page import Unsupported
from recovery_hf.runs.stage import Outcome, Stored
from recovery_hf.runs.storage import fingerprint, write_csv

log = logging.getLogger(__name__)


def run_regressions(config: RedundancyConfig) -> None:
    tasks, predictor = _stored_tasks(config), config.regression.predictor
    try:
        items, left_out = item_table(tasks, predictor)
    except Unsupported as needs:
        raise RecoveryError(str(needs)) from needs
    if (reason := obstacle(items)) and not config.stages:
        log.warning("The regression is left out. %s", reason)
        return
    _fit_once(config, "regression", items, left_out, predictor)
    for name in config.regression.comparisons:
        try:
            rows, left_out = comparison_table(tasks, name, config.seed)
            if reason := obstacle(rows):
                raise Unsupported(reason)
        except Unsupported as needs:
            log.warning("The comparison `%s` is left out. %s", name, needs)
        else:
            _fit_once(config, f"regression/{name}", rows, left_out, name)


def _stored_tasks(config: RedundancyConfig) -> Tasks:
    def needed(stage: str, task: str) -> Stored:
        if found := stage_of(out, stage, task).read():
            return found
        raise RecoveryError(f"{out} holds no finished {stage} of {task}. Run the `{stage}` stage first.")

    out, tasks = Path(config.out), {}
    for name in (task.name for task in config.tasks):
        consistency, pmi = needed("consistency", name), needed("pmi", name)
        if any(consistency.settings[key] != pmi.settings[key] for key in ("items", "scramblings", "seed")):
            raise RecoveryError(
                f"The stages in {out / 'tasks' / name} saw different items. Remove it and run again."
            )
        tasks[name] = consistency, with_order_columns(pmi)
    return tasks


def _fit_once(
    config: RedundancyConfig, stage: str, rows: pd.DataFrame, left_out: int, predictor: str
) -> None:
    def work() -> Outcome:
        draws, facts = fit(rows, config.regression, config.seed)
        summary = summarise(draws)
        write_csv(out / stage / "items.csv", rows)
        write_csv(out / stage / "summary.csv", summary)
        return draws, facts | {"too_long_items": left_out, "summary": summary.to_json(orient="records")}

    out, settings = Path(config.out), asdict(config.regression)
    del settings["comparisons"]
    # Stored as departures from release 0.1.0's model, whose folders name neither key.
    model = {key: settings.pop(key) for key in ("scale", "length_slopes")}
    departures = [f"{key}={value}" for key, value in model.items() if value != FIRST_REGRESSION[key]]
    settings |= {"departures": departures, "predictor": predictor}
    settings |= {"items": fingerprint(rows.to_csv()), "seed": config.seed}
    stage_of(out, stage).run(settings, work, f"Fitting the regression: {predictor}")
