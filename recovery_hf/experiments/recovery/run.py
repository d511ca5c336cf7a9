"""Running a study from corpus to report. Every stage keeps what it finishes, so a rerun resumes.

What needs torch or draws figures is imported late, once everything else has been checked.
"""

import logging
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, get_args

from recovery_hf.core.errors import RecoveryError, check_kind, checked_path, unknown
from recovery_hf.experiments.recovery.checks import (
    check_languages,
    locate_models,
    refuse_other_recipes,
)
from recovery_hf.experiments.recovery.config import StudyConfig
from recovery_hf.experiments.recovery.controls import with_controls
from recovery_hf.experiments.recovery.corpora import Corpora, Survey
from recovery_hf.experiments.recovery.grid import Cell, Run, base_seed_entry, cells_of, runs_of, shard_of
from recovery_hf.experiments.recovery.metrics import with_suitable_metrics
from recovery_hf.experiments.recovery.stored import KIND
from recovery_hf.experiments.recovery.work import expected_work, lines_to_parse
from recovery_hf.languages.base import Language
from recovery_hf.pairs.dataset import PairDataset
from recovery_hf.runs.storage import as_begun, claim, is_finished, refuse_occupied, write_manifest

log = logging.getLogger(__name__)

Stage = Literal["all", "fetch", "data", "train", "score"]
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
        from recovery_hf.experiments.recovery.learnability import learnability_of
        from recovery_hf.experiments.recovery.results import Results
        from recovery_hf.experiments.recovery.sections.learning import learning_text
        from recovery_hf.experiments.recovery.sections.scores import main_text

        if not self.report:
            return ""
        if (results := Results(self.report.parent)).models:
            return main_text(results)
        return learning_text(learned) if len((learned := learnability_of(results)).last) else ""


def check_study(config: StudyConfig, out: Path, shard: str | None = None) -> list[str]:
    """Check every input, list the runs, and say how much work they are. Nothing is trained or stored."""
    config = as_begun(out, KIND, config, config.as_stored)
    runs = shard_of(_all_runs(config, out), shard)
    cells = cells_of(runs)
    languages = _check(config, out, cells, weights=False)
    with TemporaryDirectory() as downloads:
        corpora = Corpora(config, Path(downloads))
        found = {key: corpora.survey(cell) for key, cell in {cell.text: cell for cell in cells}.items()}
        config = with_suitable_metrics(config, corpora, out)
    from recovery_hf.experiments.recovery.models import check_models

    surveys = {cell: found[cell.text] for cell in cells}
    check_models(config, surveys, languages, weights=False)
    for stage in expected_work(config, runs, surveys, languages):
        log.info("Work in the stage %s", stage)
    return [f"{run}: {_steps(run.cell)}" for run in runs]


def _all_runs(config: StudyConfig, out: Path) -> list[Run]:
    return with_controls(config, out, runs_of(config, out))


def _steps(cell: Cell) -> str:
    if cell.pretraining and not cell.fine_tunes:
        return f"{cell.pretraining.steps:,} steps of pre-training only"
    return f"{cell.recipe.steps:,} steps"


def run_study(
    config: StudyConfig,
    out: str | Path,
    *,
    shard: str | None = None,
    stage: Stage = "all",
    launcher: str | None = None,
    jobs: int | None = 1,
) -> StudyOutcome:
    """Run the grid, or one shard of it, into `out`. One failed run does not stop the others.

    The stage `fetch` downloads what nodes with no network need, and `data` also builds the datasets. `train`
    and `score` are the two halves of `all`. A `launcher`, such as `accelerate launch`, starts each training.
    `jobs` runs go side by side, with one thread each; None is one to a core for small models on a CPU.
    """
    _check_start(stage, launcher, jobs)
    check_kind("config", config, StudyConfig, "Make one with `load_study`.")
    out = checked_path("out", out)
    config = as_begun(out, KIND, config, config.as_stored)
    if stage in ("fetch", "data"):
        _prepare(config, out, shard_of(cells_of(_all_runs(config, out)), shard), datasets=stage == "data")
        return StudyOutcome(None, {})
    runs = shard_of(_all_runs(config, out), shard)
    config = _prepare(config, out, cells_of(runs))
    failures = _do(config, _trained(runs) if stage == "score" else runs, stage, launcher, jobs)
    if stage == "train":
        return StudyOutcome(None, failures)
    from recovery_hf.experiments.recovery.report import build_report

    return StudyOutcome(build_report(out), failures)


def _check_start(stage: str, launcher: str | None, jobs: int | None) -> None:
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise RecoveryError(
            'Start a study once, and let it start the processes: --launcher "accelerate launch".'
        )
    if stage not in get_args(Stage):
        raise unknown("stage", str(stage), get_args(Stage))
    if jobs is not None and not (isinstance(jobs, int) and 1 <= jobs <= _MOST_JOBS):
        raise RecoveryError(f"jobs must be from 1 to {_MOST_JOBS}, not {jobs!r}.")
    if launcher and jobs not in (None, 1):
        raise RecoveryError("A launcher has the whole machine for each training. Give it or jobs, not both.")


def _trained(runs: Sequence[Run]) -> list[Run]:
    waiting = {run: None for run in runs if not all(map(is_finished, run.models))}
    for run in waiting:
        log.warning("A run is not trained yet, so it is not scored: %s.", run)
    return [run for run in runs if run not in waiting]


def _do(
    config: StudyConfig, runs: Sequence[Run], stage: str, launcher: str | None, jobs: int | None
) -> dict[str, str]:
    from recovery_hf.experiments.recovery.attempts import in_turn, side_by_side
    from recovery_hf.experiments.recovery.prompted import score_prompted
    from recovery_hf.experiments.recovery.scoring import score_model, score_references
    from recovery_hf.experiments.recovery.training import finetune, pretrain
    from recovery_hf.experiments.recovery.workers import default_jobs

    training = [partial(step, launcher=launcher) for step in (pretrain, finetune) if stage != "score"]
    # The cell's own systems come last, since another shard may be busy with them.
    scoring = [score_model, score_references, score_prompted] if stage != "train" else []
    jobs = min(jobs or (1 if launcher else default_jobs(runs)), len(runs) + 1)
    if jobs <= 1:
        return in_turn(config, runs, training, scoring)
    return side_by_side(config, runs, training, scoring, jobs)


def _check(config: StudyConfig, out: Path, cells: Sequence[Cell], weights: bool) -> dict[str, Language]:
    languages = check_languages(config, cells)
    refuse_occupied(out, KIND)
    for cell in cells:
        refuse_other_recipes(cell)
    locate_models(config, cells, languages, weights)
    return languages


def _prepare(config: StudyConfig, out: Path, cells: Sequence[Cell], datasets: bool = True) -> StudyConfig:
    """Check the inputs, fetch the models, build the `datasets`, and settle the metrics."""
    languages, corpora = _check(config, out, cells, weights=True), Corpora(config, out / "downloads")
    with claim(out, KIND, {}, wait=True):
        pass

    @cache
    def dataset(cell: Cell) -> PairDataset:
        return corpora.dataset(cell, languages[cell.language], cell.dataset)

    # A dataset that needs no parser shows at once what is wrong with its corpus.
    plain = {
        cell.text: cell for cell in cells if type(languages[cell.language]).annotate is Language.annotate
    }
    found = {
        key: Survey.of(dataset(plain[key])) if key in plain else corpora.survey(cell)
        for key, cell in {cell.text: cell for cell in cells}.items()
    }
    config = with_suitable_metrics(config, corpora, out)
    from recovery_hf.experiments.recovery.models import check_models, refuse_other_inputs

    surveys = {cell: found[cell.text] for cell in cells}
    check_models(config, surveys, languages, weights=True)
    if not datasets:
        return config
    unbuilt = {cell: survey for cell, survey in surveys.items() if not is_finished(cell.dataset)}
    if (lines := lines_to_parse(unbuilt, languages)) > _MANY_TO_PARSE:
        log.warning(
            f"Up to {lines:,} lines will be parsed, which may take hours. On a cluster, run --stage fetch "
            "here, and --stage data with --shard on its nodes."
        )
    for cell in cells:
        refuse_other_inputs(config, cell, languages[cell.language], dataset(cell))
    # Only now that every check has passed may the report follow the new grid.
    with claim(out, KIND, {}, wait=True):
        write_manifest(out, KIND, {}, config=asdict(config), **base_seed_entry(config, out))
    return config
