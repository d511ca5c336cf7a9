"""The two trainings. What can be checked without a model is checked here, before torch is imported."""

from pathlib import Path

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.loading import locate
from recovery_hf.corpora.corpus import GRAMMAR
from recovery_hf.corpora.selection import report_dropped
from recovery_hf.experiments.redundancy.config import ClassifierConfig, ReorderingConfig, redundancy_config
from recovery_hf.experiments.redundancy.items import read_task
from recovery_hf.languages.shuffle import WordShuffle
from recovery_hf.models.manifest import CLASSIFIER, REORDERING_MODEL
from recovery_hf.pairs.dataset import load_pairs
from recovery_hf.runs.config import read_settings
from recovery_hf.runs.storage import refuse_occupied


def train_reordering_model(config: ReorderingConfig) -> Path:
    refuse_occupied(Path(config.out), REORDERING_MODEL)
    dataset = load_pairs(config.dataset)
    if dataset.language.name != WordShuffle.name:
        raise RecoveryError(f"{config.dataset} is in {dataset.language.name}, not {WordShuffle.name}.")
    base = locate(config.base_model)
    from recovery_hf.experiments.redundancy.finetune import finetune_reorderer

    return finetune_reorderer(config, dataset, base)


def train_classifier(config: ClassifierConfig) -> Path:
    refuse_occupied(Path(config.out), CLASSIFIER)
    listed = read_settings(config.tasks_from, "redundancy").get("tasks", [])
    [task] = redundancy_config({"tasks": listed, "data_dir": config.data_dir}, [config.task]).tasks
    if not task.train_source and (task.source == GRAMMAR or Path(task.source).expanduser().exists()):
        raise RecoveryError(f"{task.name} has only test items. Give `train_source`.")
    data, base = read_task(task, train=True), locate(config.base_model)
    report_dropped(task.name, data.dropped)
    from recovery_hf.experiments.redundancy.finetune import finetune_classifier

    return finetune_classifier(config, data, base)
