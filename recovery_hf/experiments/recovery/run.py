"""Running a study's plan, in turn or side by side. Each step keeps what it finishes, so a rerun resumes.

What needs torch or draws figures is imported late, once the plan has been checked.
"""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from recovery_hf.core.errors import RecoveryError, check_kind, checked_path
from recovery_hf.experiments.recovery.checks import refuse_other_inputs
from recovery_hf.experiments.recovery.config import KIND, StudyConfig
from recovery_hf.experiments.recovery.grid import Run
from recovery_hf.experiments.recovery.plan import Extent, Plan, plan
from recovery_hf.experiments.recovery.results import Results, write_study_manifest
from recovery_hf.runs.storage import is_finished, mark_folder

log = logging.getLogger(__name__)

_MOST_JOBS = 512
_MANY_TO_PARSE = 150_000


@dataclass(frozen=True)
class StudyOutcome:
    """`failures` gives the reason for each run that failed. `report` is None until something is scored."""

    report: Path | None
    failures: dict[str, str]

    @property
    def summary(self) -> str:
        """The report's main table as plain text."""
        from recovery_hf.experiments.recovery.report import summary_text

        return summary_text(Results(self.report.parent)) if self.report else ""


def run_study(
    config: StudyConfig,
    out: str | Path,
    *,
    shard: str | None = None,
    stage: Extent = "all",
    launcher: str | None = None,
    jobs: int | None = 1,
) -> StudyOutcome:
    """Run the grid, or one shard of it, into `out`. One failed run does not stop the others.

    The stage `fetch` downloads what nodes with no network need, and `data` also builds the datasets. `train`
    and `score` are the two halves of `all`. A `launcher`, such as `accelerate launch`, starts each training.
    `jobs` runs go side by side, with one thread each; None is one to a core for small models on a CPU.
    """
    check_processes(launcher, jobs)
    check_kind("config", config, StudyConfig, "Make one with `load_study`.")
    return run(plan(config, checked_path("out", out), shard=shard, extent=stage), launcher, jobs)


def check_processes(launcher: str | None, jobs: int | None) -> None:
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise RecoveryError(
            'Start a study once, and let it start the processes: --launcher "accelerate launch".'
        )
    if jobs is not None and not (isinstance(jobs, int) and 1 <= jobs <= _MOST_JOBS):
        raise RecoveryError(f"jobs must be from 1 to {_MOST_JOBS}, not {jobs!r}.")
    if launcher and jobs not in (None, 1):
        raise RecoveryError("A launcher has the whole machine for each training. Give it or jobs, not both.")


def run(plan: Plan, launcher: str | None = None, jobs: int | None = 1) -> StudyOutcome:
    if plan.extent == "fetch":
        return StudyOutcome(None, {})
    _build_datasets(plan)
    write_study_manifest(plan.out, plan.config, plan.settled, plan.base_seed)
    if plan.extent == "data":
        return StudyOutcome(None, {})

    from recovery_hf.experiments.recovery.attempts import attempt_all
    from recovery_hf.experiments.recovery.report import build_report

    runs = _trained(plan.runs) if plan.extent == "score" else plan.runs
    failures = attempt_all(plan.config, runs, plan.extent, launcher, jobs)
    return StudyOutcome(None if plan.extent == "train" else build_report(plan.out), failures)


def _build_datasets(plan: Plan) -> None:
    mark_folder(plan.out, KIND)
    unbuilt = {cell: dataset for cell, dataset in plan.datasets.items() if not is_finished(cell.dataset)}
    to_parse = sum(dataset.lines_to_parse for dataset in unbuilt.values())
    if to_parse > _MANY_TO_PARSE:
        log.info(
            f"Up to {to_parse:,} lines will be parsed, which may take hours. On a cluster, run --stage fetch "
            "here, and --stage data with --shard on its nodes."
        )
    for cell, dataset in unbuilt.items():
        plan.corpora.write_dataset(cell, dataset.language, dataset.units)
        # The models of a dataset that the user removed may still be there.
        refuse_other_inputs(plan.config, cell, dataset.language)


def _trained(runs: Sequence[Run]) -> list[Run]:
    trained = []
    for one in runs:
        if all(map(is_finished, one.models)):
            trained.append(one)
        else:
            log.warning("A run is not trained yet, so it is not scored: %s.", one)
    return trained
