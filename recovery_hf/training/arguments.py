"""What every kind of training tells the Trainer: the recipe, the device, and how a step is shared."""

from math import ceil
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState

from recovery_hf.errors import RecoveryError
from recovery_hf.standalone.loading import best_device
from recovery_hf.training.config import Optimization


def processes() -> PartialState:
    """The processes that `accelerate launch` started; without it, this one alone."""
    return PartialState(cpu=best_device().type == "cpu")


def device_arguments(precision: str) -> dict[str, Any]:
    """The training arguments that follow the device."""
    device = best_device().type
    has_bf16 = device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return {
        "use_cpu": device == "cpu",
        "bf16": precision == "bf16" or (precision == "auto" and has_bf16),
        "dataloader_pin_memory": device == "cuda",
        "optim": "adamw_torch_fused",
    }


def micro_batches(recipe: Optimization) -> int:
    """How many micro-batches a step has, over all processes."""
    count = processes().num_processes
    shares = count * ceil(recipe.batch_size / (recipe.micro_batch_size * count))
    if shares > recipe.batch_size:
        raise RecoveryError(
            f"A batch_size of {recipe.batch_size} cannot be dealt to {count} processes in micro-batches "
            f"of {recipe.micro_batch_size}. Raise one of the two."
        )
    return shares


def training_arguments(recipe: Optimization, seed: int, folder: Path) -> dict[str, Any]:
    """For a trainer whose dataset has one row for each micro-batch, in order."""
    return {
        "output_dir": str(folder),
        "max_steps": recipe.steps,
        "per_device_train_batch_size": 1,
        "gradient_accumulation_steps": micro_batches(recipe) // processes().num_processes,
        "train_sampling_strategy": "sequential",
        "learning_rate": recipe.learning_rate,
        "lr_scheduler_type": recipe.schedule,
        "warmup_steps": recipe.warmup_steps,
        "weight_decay": recipe.weight_decay,
        "max_grad_norm": recipe.max_grad_norm,
        "save_steps": recipe.save_every,
        "logging_steps": max(1, recipe.steps // 100),
        "logging_nan_inf_filter": False,
        "seed": seed,
        "remove_unused_columns": False,
        "ddp_find_unused_parameters": False,
        "disable_tqdm": True,
        "report_to": "none",
        **device_arguments(recipe.precision),
    }
