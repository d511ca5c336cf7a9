"""Publishing datasets, models, the metric modules, the demo, or all of a study.

Each function gives the URLs of its repositories; after a dry run, their folders. `model_repo` imports
torch, so it is imported only where a model is staged, once the arguments have been checked.
"""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from recovery_hf.core.errors import RecoveryError, check_kind, checked_path
from recovery_hf.corpora.corpus import is_url
from recovery_hf.corpora.sources import is_hub_id
from recovery_hf.decoding.systems import DECODERS
from recovery_hf.demo.config import DemoConfig, demo_config, runs_to_show, scored_results
from recovery_hf.demo.results_tab import study_view
from recovery_hf.experiments.recovery.grid import Cell, Run, cells_of
from recovery_hf.experiments.recovery.results import Results
from recovery_hf.hub.dataset_repo import DatasetConfig, check_configs, config_name, dataset_repo
from recovery_hf.hub.repo import Publishing, check_id
from recovery_hf.hub.scores import Systems, measured_damage, measured_systems, stored_systems
from recovery_hf.hub.sending import check_ready, send
from recovery_hf.hub.space_repos import demo_repo, metric_repo
from recovery_hf.models.manifest import BASE_MODEL, REORDERING_MODEL
from recovery_hf.models.manifest import KIND as RECOVERY_MODEL
from recovery_hf.pairs.dataset import KIND as DATASET
from recovery_hf.pairs.dataset import load_pairs
from recovery_hf.runs.storage import is_finished, read_manifest, trained_manifest
from recovery_hf.scoring.config import ScoreConfig
from recovery_hf.scoring.modules import metric_names

log = logging.getLogger(__name__)


def publish_dataset(
    folders: str | Path | Sequence[str | Path],
    repo_id: str,
    how: Publishing | None = None,
    *,
    config: str | None = None,
    default: str | None = None,
    source: str | None = None,
    license: str | None = None,
    scoring: ScoreConfig | None = None,
) -> list[str]:
    """Add each dataset folder as the config CORPUS_LANGUAGE, or as `config`. Other configs stay."""
    how, scoring = _checked(repo_id, how, license, scoring)
    if isinstance(folders, str | Path) or not isinstance(folders, Iterable):
        folders = [folders]
    paths = [checked_path("folders", folder) for folder in folders]
    if not paths or (config is not None and len(paths) > 1):
        raise RecoveryError("Give one or more dataset folders, and only one with --config.")
    manifests = [read_manifest(path, DATASET) for path in paths]
    names = (
        [config_name(m["corpus"], m["language"]["name"]) for m in manifests] if config is None else [config]
    )
    check_configs(names, default)
    check_ready(how)
    configs = []
    for name, path in zip(names, paths, strict=True):
        dataset = load_pairs(path)
        measured_on, damage = measured_damage(dataset, scoring)
        lang = scoring.lang or dataset.lang
        configs.append(DatasetConfig(name, path, lang, measured_on, damage, source, license))
    return send([dataset_repo(repo_id, configs, default)], how)


def publish_model(
    folder: str | Path,
    repo_id: str,
    how: Publishing | None = None,
    *,
    base_model: str | None = None,
    dataset: str | None = None,
    dataset_config: str | None = None,
    license: str | None = None,
    scoring: ScoreConfig | None = None,
) -> list[str]:
    """A recovery, base or reordering model. `base_model` and `dataset` are Hub ids for its card."""
    how, scoring = _checked(repo_id, how, license, scoring)
    folder = checked_path("folder", folder)
    for name in filter(None, (base_model, dataset)):
        check_id(name)
    trained_manifest(folder, RECOVERY_MODEL, BASE_MODEL, REORDERING_MODEL)
    check_ready(how)
    from recovery_hf.hub.model_repo import CardFacts, model_repo

    facts = CardFacts(base_model, dataset, dataset_config, license, scoring.lang)
    return send([model_repo(repo_id, folder, facts, partial(measured_systems, folder, scoring=scoring))], how)


def publish_metrics(owner: str, how: Publishing, names: Sequence[str] = ()) -> list[str]:
    repos = [metric_repo(owner, name) for name in dict.fromkeys(names or metric_names())]
    check_ready(how)
    return send(repos, how)


def publish_demo(
    repo_id: str,
    how: Publishing,
    models: Sequence[str],
    study: str | None,
    parsers: Sequence[str],
    observer: str,
) -> list[str]:
    """`models` are the Hub ids of recovery models and of a reordering model; `study` gives the curves."""
    check_id(repo_id)
    for model in (*models, observer):
        if Path(model).exists():
            raise RecoveryError(f"A Space cannot read the folder {model}. Publish it, and give its id.")
        check_id(model)
    for parser in parsers:
        if not parser.isidentifier():
            raise RecoveryError(f"A Space cannot read {parser}. Name a pipeline such as de_core_news_sm.")
    check_ready(how)
    view = study_view(scored_results(Path(study))) if study else None
    config = replace(demo_config(models, parsers), study=view, observer_model=observer)
    return send([demo_repo(repo_id, config)], how)


def publish_study(
    folder: str | Path,
    repo_id: str,
    how: Publishing | None = None,
    *,
    source: str | None = None,
    license: str | None = None,
    metrics: bool = True,
    demo: bool = True,
) -> list[str]:
    """The dataset and the demo as `repo_id`, each model under that prefix, and the owner's metric Spaces."""
    how, _ = _checked(repo_id, how, license)
    results = scored_results(checked_path("folder", folder))
    check_ready(how)
    from recovery_hf.hub.model_repo import CardFacts, model_repo

    configs = _study_configs(results, source, license)
    repos, ids = [dataset_repo(repo_id, list(configs.values()))], dict[Path, str]()
    for run in results.runs:
        if run not in results.models:
            log.info("Leaving out a run that is not trained and scored: %s.", run)
            continue
        config = configs[run.cell]
        facts = CardFacts(dataset=repo_id, dataset_config=config.name, lang=config.lang)
        if run.cell.pretraining and is_finished(run.base_model) and run.base_model not in ids:
            ids[run.base_model] = check_id(f"{repo_id}-{config.name}-{run.base_model.name}")
            repos.append(model_repo(ids[run.base_model], run.base_model, facts, lambda step: {}))
        ids[run.folder] = check_id(f"{repo_id}-{config.name}-{run.folder.name}")
        facts = replace(facts, base_model=ids.get(run.base_model))
        repos.append(model_repo(ids[run.folder], run.folder, facts, partial(_run_systems, results, run)))
    if metrics:
        repos += [metric_repo(repo_id.partition("/")[0], name) for name in metric_names()]
    if demo:
        # It goes last: it starts at once and needs its models, and a free plan may refuse it.
        models = tuple(ids[run.folder] for run in runs_to_show(results))
        repos.append(demo_repo(repo_id, DemoConfig(models, study=study_view(results))))
    return send(repos, how)


def _study_configs(results: Results, source: str | None, license: str | None) -> dict[Cell, DatasetConfig]:
    # From the whole grid, so that names stay the same when the other runs finish.
    sizes = Counter((cell.corpus, cell.language) for cell in cells_of(results.runs))
    configs = {}
    for cell in cells_of(list(results.models)):
        size = [cell.size] if sizes[cell.corpus, cell.language] > 1 else []
        configs[cell] = DatasetConfig(
            name=config_name(cell.corpus, cell.language, *size),
            folder=cell.dataset,
            lang=results.datasets[cell]["lang"],
            measured_on=f"the {results.datasets[cell]['counts']['test']:,} test pairs",
            damage=stored_systems(results, cell.references)["input"],
            source=source or _source(cell),
            license=license,
        )
    check_configs([config.name for config in configs.values()], None)
    return configs


def _source(cell: Cell) -> str:
    """Where others can find the corpus. A local file gives only its name."""
    source = cell.train.source
    if is_url(source):
        return source
    if is_hub_id(source) and not Path(source).exists():
        return " ".join(filter(None, (source, cell.train.config, cell.train.file)))
    return cell.train.name


def _run_systems(results: Results, run: Run, step: int) -> Systems:
    stored = stored_systems(results, run.folder, step)
    own = {name: scores for name, scores in stored.items() if name in DECODERS}
    return own | {"copy": stored_systems(results, run.cell.references)["copy"]} if own else {}


def _checked(
    repo_id: str, how: Publishing | None, license: str | None, scoring: ScoreConfig | None = None
) -> tuple[Publishing, ScoreConfig]:
    how, scoring = how or Publishing(), scoring or ScoreConfig()
    check_id(repo_id)
    check_kind("how", how, Publishing)
    check_kind("scoring", scoring, ScoreConfig)
    # Its form alone: the Hub has the list, and checks each card against it.
    if license is not None and not re.fullmatch(r"[a-z0-9.+-]+", str(license)):
        raise RecoveryError(f"The licence {license!r} is not a Hub id, such as cc-by-4.0 or other.")
    return how, scoring
