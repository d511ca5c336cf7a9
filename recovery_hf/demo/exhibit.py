"""What a demo shows. Whoever starts or publishes it decides this; a visitor never does."""

import logging
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import matplotlib

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.files import listed
from recovery_hf.core.loading import locate
from recovery_hf.experiments.recovery.grid import Run
from recovery_hf.experiments.recovery.results import Results
from recovery_hf.experiments.recovery.sections.curves import curve_figures
from recovery_hf.experiments.recovery.sections.opening import plain_findings
from recovery_hf.experiments.recovery.sections.scores import main_table
from recovery_hf.experiments.recovery.stored import KIND as STUDY
from recovery_hf.models.manifest import KIND as RECOVERY_MODEL
from recovery_hf.models.manifest import REORDERING_MODEL
from recovery_hf.report import PARSER
from recovery_hf.report.plots import STYLE, as_svg, stack
from recovery_hf.report.tables import as_text
from recovery_hf.runs.config import PLUGINS, build
from recovery_hf.runs.storage import FORMAT_VERSION, MANIFEST, read_json, read_manifest, trained_manifest

log = logging.getLogger(__name__)

EXHIBIT = "demo.json"
PLUGIN_FOLDER = "plugins"


@dataclass(frozen=True)
class StudyView:
    """A study's main table, headings first, and its curves as captions and SVG. It quotes no line.

    `narrow_curves` are the same for a phone. A Space of release 0.1.0 has none, and no `findings`.
    """

    caption: str
    table: list[list[str]]
    curves: list[tuple[str, str]]
    synthetic: bool
    findings: tuple[str, ...] = ()
    narrow_curves: tuple[str, ...] = ()


@dataclass(frozen=True)
class Exhibit:
    """`models`, `reorderer` and `prior` are folders or Hub ids."""

    models: tuple[str, ...] = ()
    reorderer: str | None = None
    prior: str | None = None
    study: StudyView | None = None
    parser: str = PARSER


def find_exhibit(sources: Sequence[str], parser: str = PARSER, prior: str | None = None) -> Exhibit:
    """Each source is a study's folder, or the folder or Hub id of a recovery or a reordering model."""
    models, reorderers, studies = [], list[str](), []
    for source in dict.fromkeys(sources):
        folder = Path(source) if Path(source).is_dir() else locate(source, weights=False)
        if not (folder / MANIFEST).is_file():
            raise RecoveryError(
                f"{source} has no {MANIFEST}. Give a study, or a model that recovery-hf trained."
            )
        manifest = read_manifest(folder, STUDY, RECOVERY_MODEL, REORDERING_MODEL)
        if manifest["kind"] == STUDY:
            results = Results(folder)
            studies.append(study_view(results))
            models += [str(run.folder) for run in showpieces(results)]
        else:
            trained_manifest(folder, manifest["kind"])
            (models if manifest["kind"] == RECOVERY_MODEL else reorderers).append(source)
    if len(studies) > 1 or len(reorderers) > 1:
        raise RecoveryError(
            "The demo shows one study and one reordering model. Give no more than one of each."
        )
    if prior and not reorderers:
        raise RecoveryError("--prior goes with a reordering model.")
    return Exhibit(tuple(models), next(iter(reorderers), None), prior, next(iter(studies), None), parser)


def showpieces(results: Results) -> list[Run]:
    """Models stay in memory, so each corpus and language gets one: the first seed at the largest size."""
    chosen: dict[tuple[str, str], Run] = {}
    for run in results.models:
        best = chosen.setdefault(key := (run.cell.corpus, run.cell.language), run)
        if (run.cell.size or 0) > (best.cell.size or 0):
            chosen[key] = run
    if len(chosen) < len(results.models):
        log.info(
            "The demo shows %d of the %d runs: the first seed at the largest size.",
            len(chosen),
            len(results.models),
        )
    return list(chosen.values())


def study_view(results: Results) -> StudyView:
    if not results.models and results.config.pretrain_only:
        raise RecoveryError(
            f"The study in {results.folder} only pre-trains, so it has no recovery model to show."
        )
    if not results.models:
        raise RecoveryError(
            f"The study in {results.folder} has no scored run. Run `recovery-hf study` to its end."
        )
    curves, narrow = [], []
    with matplotlib.rc_context(STYLE):
        for figure in curve_figures(results):
            curves.append((figure.caption, as_svg(figure.figure)))
            stack(figure.figure)
            narrow.append(as_svg(figure.figure))
    main = main_table(results)
    cells = as_text(main.frame if main.shown is None else main.shown)
    synthetic = any(dataset["synthetic"] for dataset in results.datasets.values())
    caption = "Test scores at the last step: with a 95% interval for one seed, or ± the deviation of several."
    table = [list(cells.columns), *cells.to_numpy().tolist()]
    return StudyView(caption, table, curves, synthetic, tuple(plain_findings(results)), tuple(narrow))


def exhibit_record(exhibit: Exhibit) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, **asdict(exhibit)}


def read_exhibit(space: Path) -> Exhibit:
    """The exhibit of a published Space, with the languages of the plugins that were published in it."""
    if not (space / EXHIBIT).is_file():
        raise RecoveryError(f"{space} has no {EXHIBIT}. Stage the Space with `recovery-hf publish demo`.")
    if plugins := listed(space / PLUGIN_FOLDER, "*.py"):
        os.environ[PLUGINS] = os.pathsep.join(map(str, plugins))
    record = read_json(space / EXHIBIT)
    return build(Exhibit, {key: value for key, value in record.items() if key != "format_version"})
