"""Running a study from corpus to report. Every stage keeps what it finishes, so a rerun resumes.

What needs torch or draws figures is imported late, once everything else has been checked.
"""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, get_args

from recovery_hf.caches import unwritable_cache
from recovery_hf.errors import RecoveryError, check_kind, checked_path, disk_is_full, first_line, unknown
from recovery_hf.languages.base import Language
from recovery_hf.pairs.dataset import PairDataset
from recovery_hf.storage import as_begun, claim, is_finished, refuse_occupied, write_manifest, write_text
from recovery_hf.study.checks import (
    check_languages,
    locate_models,
    refuse_other_recipes,
)
from recovery_hf.study.config import StudyConfig
from recovery_hf.study.corpora import Corpora, Survey
from recovery_hf.study.grid import Cell, Run, cells_of, runs_of, shard_of
from recovery_hf.study.metrics import with_suitable_metrics
from recovery_hf.study.stored import KIND

log = logging.getLogger(__name__)

Stage = Literal["all", "data", "train", "score"]


@dataclass(frozen=True)
class StudyOutcome:
    """`failures` gives the reason for each run that failed. `report` is None until something is scored."""

    report: Path | None
    failures: dict[str, str]

    @property
    def summary(self) -> str:
        """The report's main table as plain text."""
        from recovery_hf.study.results import Results
        from recovery_hf.study.sections.scores import main_text

        results = self.report and Results(self.report.parent)
        return main_text(results) if results and results.models else ""


def check_study(config: StudyConfig, out: Path, shard: str | None = None) -> list[str]:
    """Check every input, and list the runs. Nothing is trained or stored."""
    config = as_begun(out, KIND, config, config.as_stored)
    runs = shard_of(runs_of(config, out), shard)
    cells = cells_of(runs)
    languages = _check(config, out, cells, weights=False)
    with TemporaryDirectory() as downloads:
        corpora = Corpora(config, Path(downloads))
        found = {key: corpora.survey(cell) for key, cell in {cell.text: cell for cell in cells}.items()}
        config = with_suitable_metrics(config, corpora, out)
    from recovery_hf.study.models import check_models

    check_models(config, {cell: found[cell.text] for cell in cells}, languages, weights=False)
    return [f"{run}: {run.cell.recipe.steps:,} steps" for run in runs]


def run_study(
    config: StudyConfig,
    out: str | Path,
    *,
    shard: str | None = None,
    stage: Stage = "all",
    launcher: str | None = None,
) -> StudyOutcome:
    """Run the grid, or one shard of it, into `out`. One failed run does not stop the others.

    The stage `data` builds the datasets and fetches every model, for nodes with no network. `train` and
    `score` are the two halves of `all`. A `launcher`, such as `accelerate launch`, starts each training.
    """
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise RecoveryError(
            'Start a study once, and let it start the processes: --launcher "accelerate launch".'
        )
    check_kind("config", config, StudyConfig, "Make one with `load_study`.")
    if stage not in get_args(Stage):
        raise unknown("stage", str(stage), get_args(Stage))
    out = checked_path("out", out)
    config = as_begun(out, KIND, config, config.as_stored)
    runs = shard_of(runs_of(config, out), shard)
    config = _prepare(config, out, cells_of(runs))
    if stage == "data":
        return StudyOutcome(None, {})
    from recovery_hf.study.report import build_report
    from recovery_hf.study.scoring import score_model, score_references
    from recovery_hf.study.training import finetune, pretrain

    training: list[Callable] = [partial(pretrain, launcher=launcher), partial(finetune, launcher=launcher)]
    scoring: list[Callable] = [score_references, score_model]
    stages = {"train": training, "score": scoring, "all": training + scoring}[stage]
    failures = {}
    for number, run in enumerate(runs, 1):
        if stage == "score" and not all(map(is_finished, run.models)):
            log.warning("Run %d of %d is not trained yet, so it is not scored: %s.", number, len(runs), run)
            continue
        log.info("Run %d of %d: %s.", number, len(runs), run)
        try:
            for do_stage in stages:
                do_stage(config, run)
            run.failure.unlink(missing_ok=True)
        except Exception as error:
            failures[str(run)] = _record_failure(run, error)
    return StudyOutcome(None if stage == "train" else build_report(out), failures)


def _check(config: StudyConfig, out: Path, cells: Sequence[Cell], weights: bool) -> dict[str, Language]:
    languages = check_languages(config, cells)
    refuse_occupied(out, KIND)
    for cell in cells:
        refuse_other_recipes(cell)
    locate_models(config, cells, languages, weights)
    return languages


def _prepare(config: StudyConfig, out: Path, cells: Sequence[Cell]) -> StudyConfig:
    """Check the inputs, build the datasets, and settle the metrics."""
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
    from recovery_hf.study.models import check_models, refuse_other_inputs

    check_models(config, {cell: found[cell.text] for cell in cells}, languages, weights=True)
    for cell in cells:
        refuse_other_inputs(config, cell, languages[cell.language], dataset(cell))
    # Only now that every check has passed may the report follow the new grid.
    with claim(out, KIND, {}, wait=True):
        write_manifest(out, KIND, {}, config=asdict(config))
    return config


def _record_failure(run: Run, error: Exception) -> str:
    if disk_is_full(error) or unwritable_cache(error):
        raise error
    expected = isinstance(error, RecoveryError)
    reason = str(error) if expected else f"{type(error).__name__}: {first_line(error)}"
    log.error("The run failed: %s", reason, exc_info=not expected)
    write_text(run.failure, reason)
    return reason
