"""Training and scoring a study's runs, in turn or side by side. One that fails stops no other."""

import logging
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from functools import partial

import torch

from recovery_hf.core.errors import RecoveryError, first_line
from recovery_hf.core.loading import best_device
from recovery_hf.experiments.recovery.config import StudyConfig
from recovery_hf.experiments.recovery.grid import Run
from recovery_hf.experiments.recovery.scoring import score_model, score_prompted, score_references
from recovery_hf.experiments.recovery.training import finetune, pretrain
from recovery_hf.languages.plugins import load_plugins
from recovery_hf.runs.faults import disk_is_full, unwritable_cache
from recovery_hf.runs.storage import write_text
from recovery_hf.runs.workers import labelled, process_pool

log = logging.getLogger(__name__)

Step = Callable[[StudyConfig, Run], None]


# A model with no more than this, in layers × width², gains little from a second thread.
_SMALL = 6 * 256**2
# Each may hold a parser and a language model, of about a gigabyte together.
_MOST_BY_DEFAULT = 8


def attempt_all(
    config: StudyConfig, runs: Sequence[Run], extent: str, launcher: str | None, jobs: int | None
) -> dict[str, str]:
    """The reason for each run that failed."""
    training: list[Step] = []
    if extent != "score":
        training = [partial(pretrain, launcher=launcher), partial(finetune, launcher=launcher)]
    # The cell's own systems come last, since another shard may be busy with them.
    scoring: list[Step] = [] if extent == "train" else [score_model, score_references, score_prompted]
    if jobs is None:
        jobs = 1 if launcher else default_jobs(runs)
    jobs = min(jobs, len(runs) + 1)
    if jobs == 1:
        return _in_turn(config, runs, training, scoring)
    return _side_by_side(config, runs, training, scoring, jobs)


def default_jobs(runs: Sequence[Run]) -> int:
    """One to a core for small models on a CPU. Otherwise 1, and the run has all the threads."""
    recipes = [run.cell.pretraining for run in runs]
    are_small = all(recipe and recipe.layers * recipe.width**2 <= _SMALL for recipe in recipes)
    # torch's count follows OMP_NUM_THREADS, so shards that were given one core each keep to it.
    cores = torch.get_num_threads()
    if cores == 1 or len(runs) == 1 or not are_small or not _can_fork():
        return 1
    # Three runs end sooner if they share two cores than if the third waits. The references take one more.
    return min(len(runs) + 1 if len(runs) < 2 * cores else cores, _MOST_BY_DEFAULT)


def _in_turn(
    config: StudyConfig, runs: Sequence[Run], training: Sequence[Step], scoring: Sequence[Step]
) -> dict[str, str]:
    failures = {}
    for number, run in enumerate(runs, 1):
        log.info("Run %d of %d: %s.", number, len(runs), run)
        if reason := _attempt(config, run, [*training, *scoring] if run.cell.fine_tunes else training):
            failures[str(run)] = reason
    return failures


def _side_by_side(
    config: StudyConfig, runs: Sequence[Run], training: Sequence[Step], scoring: Sequence[Step], jobs: int
) -> dict[str, str]:
    """The long trainings start first, and scoring fills the gaps that they leave."""
    log.info("%d runs, in %d workers with one thread each.", len(runs), jobs)
    labels = {run: f"[{number}/{len(runs)}]" for number, run in enumerate(runs, 1)}
    pending: dict[Future, tuple[Run, Sequence[Step]]] = {}
    failures = {}
    # A fork has its parent's imports and parsers at once, where a new process takes seconds over them.
    with process_pool(jobs, _prepare_worker, "--jobs", fork=_can_fork()) as pool:

        def start(run: Run, title: str, steps: Sequence[Step], later: Sequence[Step] = ()) -> None:
            work = partial(_attempt, config, run, steps, f"{title}: {run}.")
            pending[pool.submit(labelled, labels[run], work)] = run, later

        # Seeds may share a base model, so the first seed of every cell goes before the second of any.
        for run in sorted(runs, key=lambda run: (config.seeds.index(run.seed), -run.cell.recipe.steps)):
            if training:
                start(run, "Training", training, scoring if run.cell.fine_tunes else ())
            elif run.cell.fine_tunes:
                start(run, "Scoring", scoring)
        if training and scoring:
            pool.submit(labelled, "[references]", partial(_references_ahead, config, runs))
        while pending:
            for done in wait(pending, return_when=FIRST_COMPLETED).done:
                run, later = pending.pop(done)
                if reason := done.result():
                    failures[run] = reason
                elif later:
                    start(run, "Scoring", later)
    return {str(run): failures[run] for run in runs if run in failures}


def _references_ahead(config: StudyConfig, runs: Sequence[Run]) -> None:
    """In one worker, since cells share their original lines, which are then parsed and measured once."""
    for run in {run.cell: run for run in runs if run.cell.fine_tunes}.values():
        # Each run's own scoring comes to them again, and records any failure as its own.
        with suppress(Exception):
            score_references(config, run)


def _attempt(config: StudyConfig, run: Run, steps: Sequence[Step], title: str = "") -> str | None:
    """The reason, if it failed."""
    if title:
        log.info(title)
    try:
        for step in steps:
            step(config, run)
    except Exception as error:
        if disk_is_full(error) or unwritable_cache(error):
            raise
        expected = isinstance(error, RecoveryError)
        reason = str(error) if expected else f"{type(error).__name__}: {first_line(error)}"
        log.error("The run failed: %s", reason, exc_info=not expected)
        write_text(run.failure, reason)
        return reason
    run.failure.unlink(missing_ok=True)
    return None


def _can_fork() -> bool:
    """Neither a GPU's driver nor macOS's libraries survive a fork."""
    return sys.platform == "linux" and best_device().type == "cpu"


def _prepare_worker() -> None:
    load_plugins()
    torch.set_num_threads(1)
