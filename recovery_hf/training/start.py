"""Where a training starts. What can be checked without a model is checked before torch is imported."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recovery_hf.core.errors import check_kind
from recovery_hf.models.manifest import BASE_MODEL, KIND
from recovery_hf.runs.storage import refuse_occupied
from recovery_hf.training.config import PretrainConfig, TrainConfig
from recovery_hf.training.jobs import dataset_of, decoders_for, fresh_draws, locate_base_model


def pretrain_model(config: PretrainConfig) -> Path:
    """Make a base model from the perturbed side of a dataset's training split, and return its folder."""
    check_kind("config", config, PretrainConfig)
    dataset = dataset_of(config)
    refuse_occupied(Path(config.out), BASE_MODEL)
    from recovery_hf.training.pretrain import pretrain

    return pretrain(config, dataset)


def train_model(config: TrainConfig, *, callbacks: Sequence[Any] = ()) -> Path:
    """Fine-tune, saving predictions at every checkpoint, and return the model's folder.

    `callbacks` are transformers' `TrainerCallback`s. If one stops the training, the model is finished there.
    """
    check_kind("config", config, TrainConfig)
    dataset = dataset_of(config)
    refuse_occupied(Path(config.out), KIND)
    decoders_for(config, dataset.language)
    redraw = fresh_draws(dataset) if config.fresh_perturbations else None
    locate_base_model(config, dataset.language, dataset.lang, weights=False)
    from recovery_hf.training.finetune import finetune

    return finetune(config, dataset, redraw, callbacks)
