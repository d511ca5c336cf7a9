"""A whole study as repositories that point at one another."""

import logging
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

from recovery_hf.corpora.corpus import is_url
from recovery_hf.corpora.hub import is_hub_id
from recovery_hf.decoding.config import DECODERS
from recovery_hf.demo.exhibit import Exhibit, showpieces, study_view
from recovery_hf.experiments.recovery.grid import Cell, Run, cells_of
from recovery_hf.experiments.recovery.results import Results
from recovery_hf.hub.dataset_repo import DatasetConfig, check_configs, config_name, dataset_repo
from recovery_hf.hub.model_repo import Lineage, model_repo
from recovery_hf.hub.repo import Repo, check_id
from recovery_hf.hub.scores import Systems, stored_systems
from recovery_hf.runs.storage import is_finished

log = logging.getLogger(__name__)


def study_repos(
    folder: Path, repo_id: str, source: str | None, license: str | None
) -> tuple[list[Repo], Exhibit]:
    """The dataset and the models, and what a demo of them shows."""
    results = Results(folder)
    view = study_view(results)
    for run in results.runs:
        if run not in results.models:
            log.warning("Leaving out a run that is not trained and scored: %s.", run)
    cells = cells_of(list(results.models))
    # From the whole grid, so that names stay the same when the other runs finish.
    sizes = Counter((cell.corpus, cell.language) for cell in cells_of(results.runs))
    names = {
        cell: config_name(cell.corpus, cell.language, *[cell.size] * (sizes[cell.corpus, cell.language] > 1))
        for cell in cells
    }
    check_configs(list(names.values()), None, license)
    configs = []
    for cell in cells:
        lines = f"the {results.datasets[cell]['counts']['test']:,} test pairs"
        damage = stored_systems(results, cell.references)["input"]
        configs.append(
            DatasetConfig(names[cell], cell.dataset, lines, damage, source or _source(cell), license)
        )
    repos, published = [dataset_repo(repo_id, configs)], {}
    for cell in cells:
        data, bases = Lineage(dataset=repo_id, dataset_config=names[cell]), {}
        for run in (run for run in results.models if run.cell == cell):
            if cell.pretraining and is_finished(run.base_model) and run.base_model not in bases:
                bases[run.base_model] = check_id(f"{repo_id}-{names[cell]}-{run.base_model.name}")
                repos.append(model_repo(bases[run.base_model], run.base_model, data, lambda step: {}))
            lineage = replace(data, base_model=bases.get(run.base_model))
            published[run] = check_id(f"{repo_id}-{names[cell]}-seed-{run.seed}")
            repos.append(model_repo(published[run], run.folder, lineage, partial(_systems, results, run)))
    return repos, Exhibit(tuple(published[run] for run in showpieces(results)), study=view)


def _systems(results: Results, run: Run, step: int) -> Systems:
    own = {
        name: scores for name, scores in stored_systems(results, run.folder, step).items() if name in DECODERS
    }
    return own and own | {"copy": stored_systems(results, run.cell.references)["copy"]}


def _source(cell: Cell) -> str:
    """Where others can find the corpus. A local file gives only its name."""
    source = cell.train.source
    if is_url(source):
        return source
    if is_hub_id(source) and not Path(source).exists():
        return " ".join(filter(None, (source, cell.train.config, cell.train.file)))
    return cell.train.name
