"""Running a study's plan, in turn or side by side. Each step keeps what it finishes, so a rerun resumes.

What needs torch or draws figures is imported late, once the plan has been checked.
"""

import logging
from collections.abc import Callable
from concurrent.futures import Future, as_completed
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from recovery_hf.core.errors import RecoveryError, check_kind, checked_path, first_line
from recovery_hf.corpora.corpus import settings_without_secrets
from recovery_hf.experiments.recovery.checks import refuse_other_inputs
from recovery_hf.experiments.recovery.config import KIND, StudyConfig
from recovery_hf.experiments.recovery.grid import Run, cells_of, failures_of
from recovery_hf.experiments.recovery.plan import Extent, Plan, can_fork, plan
from recovery_hf.experiments.recovery.timing import Clock
from recovery_hf.languages.plugins import load_plugins
from recovery_hf.runs import storage
from recovery_hf.runs.config import as_settings
from recovery_hf.runs.faults import disk_is_full, unwritable_cache
from recovery_hf.runs.migration import FORMAT_VERSION
from recovery_hf.runs.workers import labelled, process_pool

log = logging.getLogger(__name__)

Step = Callable[[Run], None]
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

        return summary_text(self.report.parent) if self.report else ""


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
    check_kind("config", config, StudyConfig, "Make one with `load_study`.")
    folder = checked_path("out", out)
    return run_plan(plan(config, folder, shard=shard, extent=stage, launcher=launcher, jobs=jobs))


def run_plan(plan: Plan) -> StudyOutcome:
    clock = Clock(plan)
    clock.announce()
    if plan.extent != "fetch":
        _build_datasets(plan)
        _write_manifest(plan)
    if plan.extent in ("fetch", "data"):
        return StudyOutcome(None, {})

    from recovery_hf.experiments.recovery import report, scoring, training

    train: Step = partial(training.train, launcher=plan.launcher)
    if plan.jobs > 1:
        _side_by_side(plan, clock, train, scoring.score_run, scoring.score_references)
    else:
        with clock.ticking():
            for number, run in enumerate(plan.runs, 1):
                steps: list[Step] = [train, scoring.score_run] if plan.scores(run.cell) else [train]
                _attempt(run, steps, f"Run {number} of {len(plan.runs)}: {run}")
    page = None if plan.extent == "train" else report.build_report(plan.out)
    return StudyOutcome(page, {str(run): reason for run, reason in failures_of(plan.runs).items()})


def _build_datasets(plan: Plan) -> None:
    storage.mark_folder(plan.out, KIND)
    unbuilt = {
        cell: dataset for cell, dataset in plan.datasets.items() if not storage.is_finished(cell.dataset)
    }
    to_parse = sum(dataset.lines_to_parse for dataset in unbuilt.values())
    if to_parse > _MANY_TO_PARSE:
        log.info(
            f"Up to {to_parse:,} lines will be parsed, which may take hours. On a cluster, run --stage fetch "
            "here, and --stage data with --shard on its nodes."
        )
    for cell, dataset in unbuilt.items():
        plan.corpora.write_dataset(cell, dataset)
        # The models of a dataset that the user removed may still be there.
        refuse_other_inputs(cell)


def _write_manifest(plan: Plan) -> None:
    """From here on, the report follows this grid and this scoring."""
    facts = {
        "config": as_settings(plan.config),
        "inherited": plan.config.inherited,
        "settled": {name: as_settings(entry) for name, entry in plan.settled.items()},
        "base_seed": plan.base_seed,
        "training_lines": plan.training_lines,
    }
    with storage.claim(plan.out, KIND, {}, wait=True):
        version, scores = storage.read_manifest(plan.out)["format_version"], plan.out / "results.csv"
        if version < FORMAT_VERSION and scores.is_file():
            # Every score is about to be computed again, by today's definitions.
            storage.copy_files({f"results-format-{version}.csv": scores}, plan.out)
        storage.write_manifest(plan.out, KIND, {}, **settings_without_secrets(facts))


def _side_by_side(
    plan: Plan, clock: Clock, train: Step, score: Step, score_references: Callable[..., None]
) -> None:
    """The long trainings start first, and scoring fills the gaps that they leave."""
    log.info("%d runs, in %d workers with one thread each.", len(plan.runs), plan.jobs)
    labels = {run: f"[{number}/{len(plan.runs)}]" for number, run in enumerate(plan.runs, 1)}
    # Seeds may share a base model, so the first seed of every cell goes before the second of any.
    runs = sorted(plan.runs, key=lambda run: (plan.config.seeds.index(run.seed), -run.cell.recipe.steps))
    # A fork has its parent's imports and parsers at once, where a new process takes seconds over them.
    with process_pool(plan.jobs, _prepare_worker, "--jobs", fork=can_fork()) as pool:

        def start(run: Run, step: Step, title: str) -> Future:
            return pool.submit(labelled, labels[run], partial(_attempt, run, [step], f"{title}: {run}"))

        trainings = {start(run, train, "Run"): run for run in runs}
        # Cells share their original lines, which one worker parses and measures once. If it fails, each
        # run's own scoring comes to that work again, and records the failure.
        pool.submit(labelled, "[references]", partial(score_references, *filter(plan.scores, cells_of(runs))))
        scorings = []
        # The clock's thread starts only now, when the workers have been forked.
        with clock.ticking():
            for training in as_completed(trainings):
                run = trainings[training]
                if training.result() and plan.scores(run.cell):
                    scorings.append(start(run, score, "Scoring"))
            for scoring in as_completed(scorings):
                scoring.result()


def _attempt(run: Run, steps: list[Step], title: str) -> bool:
    """Whether it succeeded. The reason for a failure is stored, and stops no other run."""
    log.info("%s.", title)
    try:
        for step in steps:
            step(run)
    except Exception as error:
        if disk_is_full(error) or unwritable_cache(error):
            raise
        expected = isinstance(error, RecoveryError)
        reason = str(error) if expected else f"{type(error).__name__}: {first_line(error)}"
        log.error("The run failed: %s", reason, exc_info=not expected)
        storage.write_text(run.failure, reason)
        return False
    run.failure.unlink(missing_ok=True)
    return True


def _prepare_worker() -> None:
    import torch

    load_plugins()
    torch.set_num_threads(1)
