"""Publishing datasets, models, the metric modules, the demo, or all of a study.

Each function gives the URLs of its repositories; after a dry run, their folders. Staging a model imports
torch, so that waits until the arguments have been checked.
"""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from recovery_hf.core.errors import RecoveryError, check_kind, checked_path
from recovery_hf.demo.exhibit import Exhibit, find_exhibit, study_view
from recovery_hf.experiments.recovery.results import Results
from recovery_hf.experiments.recovery.stored import KIND as STUDY
from recovery_hf.hub.config import Publishing
from recovery_hf.hub.dataset_repo import DatasetConfig, check_configs, config_name, dataset_repo
from recovery_hf.hub.licenses import check_license
from recovery_hf.hub.repo import Repo, check_id
from recovery_hf.hub.scores import Scoring, measured_damage, measured_systems
from recovery_hf.hub.sending import check_ready, send
from recovery_hf.hub.space_repos import demo_repo, metric_repo
from recovery_hf.models.manifest import BASE_MODEL, REORDERING_MODEL
from recovery_hf.models.manifest import KIND as RECOVERY_MODEL
from recovery_hf.pairs.dataset import load_pairs
from recovery_hf.pairs.store import KIND
from recovery_hf.runs.storage import read_manifest, trained_manifest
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
    scoring: Scoring = None,
) -> list[str]:
    """Add each dataset folder as the config CORPUS_LANGUAGE, or as `config`. Other configs stay."""
    how = _checked(how, scoring)
    if isinstance(folders, str | Path) or not isinstance(folders, Iterable):
        folders = [folders]
    paths = [checked_path("folders", folder) for folder in folders]
    if not paths or (config is not None and len(paths) > 1):
        raise RecoveryError("Give one or more dataset folders, and only one with --config.")
    check_id(repo_id)
    manifests = [read_manifest(path, KIND) for path in paths]
    datasets = [load_pairs(path) for path in paths]
    names = (
        [config_name(m["corpus"], m["language"]["name"]) for m in manifests] if config is None else [config]
    )
    check_configs(names, default, license)
    check_ready(how)
    configs = [
        DatasetConfig(name, path, *measured_damage(dataset, scoring), source, license)
        for name, path, dataset in zip(names, paths, datasets, strict=True)
    ]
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
    scoring: Scoring = None,
) -> list[str]:
    """A recovery, base or reordering model. `base_model` and `dataset` are Hub ids for its card."""
    how = _checked(how, scoring)
    folder = checked_path("folder", folder)
    for name in (repo_id, *filter(None, (base_model, dataset))):
        check_id(name)
    check_license(license)
    trained_manifest(folder, RECOVERY_MODEL, BASE_MODEL, REORDERING_MODEL)
    check_ready(how)
    from recovery_hf.hub.model_repo import Lineage, model_repo

    scores = partial(measured_systems, folder, scoring=scoring)
    return send(
        [model_repo(repo_id, folder, Lineage(base_model, dataset, dataset_config, license), scores)], how
    )


def publish_metrics(owner: str, how: Publishing, names: Sequence[str] = ()) -> list[str]:
    repos = [metric_repo(owner, name) for name in dict.fromkeys(names or metric_names())]
    check_ready(how)
    return send(repos, how)


def publish_demo(
    repo_id: str, how: Publishing, models: Sequence[str], study: str | None, parser: str
) -> list[str]:
    """`models` are the Hub ids of recovery models and of a reordering model; `study` gives the curves."""
    check_id(repo_id)
    for model in models:
        if Path(model).exists():
            raise RecoveryError(
                f"A Space cannot read the folder {model}. Publish the model, and give its id."
            )
        check_id(model)
    if not parser.isidentifier():
        raise RecoveryError(
            f"A Space cannot read {parser}. Name a published pipeline, such as en_core_web_sm."
        )
    check_ready(how)
    exhibit = replace(find_exhibit(models, parser), study=study_view(Results(Path(study))) if study else None)
    return _send_with_demo([], repo_id, exhibit, how)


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
    how = _checked(how)
    folder, owner = checked_path("folder", folder), check_id(repo_id).partition("/")[0]
    check_license(license)
    read_manifest(folder, STUDY)
    check_ready(how)
    from recovery_hf.hub.study_repos import study_repos

    repos, exhibit = study_repos(folder, repo_id, source, license)
    repos += [metric_repo(owner, name) for name in metric_names() if metrics]
    return _send_with_demo(repos, repo_id, exhibit, how) if demo else send(repos, how)


def _checked(how: Publishing | None, scoring: Scoring = None) -> Publishing:
    check_kind("how", how := how or Publishing(), Publishing)
    if scoring is not None and not isinstance(scoring, Mapping):
        check_kind("scoring", scoring, ScoreConfig)
    return how


def _send_with_demo(repos: list[Repo], repo_id: str, exhibit: Exhibit, how: Publishing) -> list[str]:
    # The demo goes last: it starts at once and needs its models, and a free plan may refuse it.
    sent = send([*repos, demo_repo(repo_id, exhibit)], how)
    if (exhibit.models or exhibit.reorderer) and not how.public:
        log.info("To let the demo read private models, add a read token as its secret HF_TOKEN.")
    return sent
