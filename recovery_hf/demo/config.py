"""What a demo shows. Whoever starts or publishes it decides this; a visitor never does."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.files import listed
from recovery_hf.core.lang import ORDERING_MODEL
from recovery_hf.core.loading import locate
from recovery_hf.demo.results_tab import study_view
from recovery_hf.experiments.recovery.analysis import Analysis
from recovery_hf.experiments.recovery.config import KIND as STUDY
from recovery_hf.experiments.recovery.grid import Run
from recovery_hf.models.manifest import KIND as RECOVERY_MODEL
from recovery_hf.models.manifest import REORDERING_MODEL
from recovery_hf.runs.config import PLUGINS, build
from recovery_hf.runs.storage import read_json, read_manifest, trained_manifest

log = logging.getLogger(__name__)

# In a Space, beside the copy of this package that wrote them.
CONFIG_FILE, PLUGIN_FOLDER = "demo.json", "plugins"


@dataclass(frozen=True)
class DemoConfig:
    """Models are folders or Hub ids, `study` is the HTML of its results, and `parsers` are spaCy's."""

    models: tuple[str, ...] = ()
    reorderer: str | None = None
    prior: str | None = None
    study: str | None = None
    parsers: tuple[str, ...] = ()
    observer_model: str = ORDERING_MODEL


def demo_config(
    sources: Sequence[str],
    parsers: Sequence[str] = (),
    prior: str | None = None,
    observer_model: str = ORDERING_MODEL,
) -> DemoConfig:
    """Each source is a study's folder, or the folder or Hub id of a recovery or a reordering model."""
    models, reorderers, studies = [], list[str](), []
    for source in dict.fromkeys(sources):
        folder = Path(source) if Path(source).is_dir() else locate(source, weights=False)
        kind = read_manifest(folder, STUDY, RECOVERY_MODEL, REORDERING_MODEL)["kind"]
        if kind == STUDY:
            results = scored_results(folder)
            studies.append(study_view(results))
            models += [str(run.folder) for run in runs_to_show(results)]
        else:
            trained_manifest(folder, kind)
            (models if kind == RECOVERY_MODEL else reorderers).append(source)
    if len(studies) > 1 or len(reorderers) > 1:
        raise RecoveryError("The demo shows one study and one reordering model. Give at most one of each.")
    if prior and not reorderers:
        raise RecoveryError("--prior goes with a reordering model.")
    reorderer, study = next(iter(reorderers), None), next(iter(studies), None)
    return DemoConfig(tuple(models), reorderer, prior, study, tuple(parsers), observer_model)


def runs_to_show(results: Analysis) -> list[Run]:
    """Models stay in memory, so each corpus and language gets one: the first seed at the largest size."""
    chosen: dict[tuple[str, str], Run] = {}
    for run in sorted(results.models, key=lambda run: -(run.cell.size or 0)):
        chosen.setdefault((run.cell.corpus, run.cell.language), run)
    if len(chosen) < len(results.models):
        log.info("Of the %d runs, the demo shows the first seed at the largest size.", len(results.models))
    return list(chosen.values())


def scored_results(folder: Path) -> Analysis:
    results = Analysis(folder)
    study = f"The study in {folder}"
    if not results.models and results.config.pretrain_only:
        raise RecoveryError(f"{study} only pre-trains, so it has no recovery model to show.")
    if not results.models:
        raise RecoveryError(f"{study} has no scored run. Run `recovery-hf study` to its end.")
    return results


def read_config(space: Path) -> DemoConfig:
    """That of a published Space, with the languages of the plugins that were published in it."""
    if not (space / CONFIG_FILE).is_file():
        raise RecoveryError(f"{space} has no {CONFIG_FILE}. Stage the Space with `recovery-hf publish demo`.")
    plugins = listed(space / PLUGIN_FOLDER, "*.py")
    if plugins:
        os.environ[PLUGINS] = os.pathsep.join(map(str, plugins))
    return build(DemoConfig, read_json(space / CONFIG_FILE))
