"""What every kind of training tells the Trainer: the recipe, the device, the steps and what to show."""

import logging
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from math import ceil, isfinite
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from huggingface_hub import get_full_repo_name, repo_exists, repo_info
from torch.nn.attention import SDPBackend, sdpa_kernel
from tqdm import tqdm
from transformers import TrainerCallback
from trl import SFTConfig

from recovery_hf.core.errors import RecoveryError, first_line
from recovery_hf.core.loading import best_device, device_name, uses_bf16
from recovery_hf.training.config import Optimization

log = logging.getLogger(__name__)

# More tokens in one pass gain nothing.
_MOST_TOKENS_ON_A_GPU, _MOST_TOKENS_ELSEWHERE = 32_768, 2048
# What a backward pass holds for each token: for each unit of a layer's width, and for each logit.
_BYTES_PER_UNIT, _BYTES_PER_LOGIT = 80, 16
# Each batch that waits holds a few files open.
_MOST_BATCHES_AHEAD = 64
_SPLITTING = ("FSDP", "DEEPSPEED", "MEGATRON_LM", "PARALLELISM_CONFIG")


def processes(sft: Mapping[str, Any] | None = None) -> PartialState:
    """The processes that `accelerate launch` started; without it, this one alone.

    The first call joins them, so it must bring the user's `sft` keys: the Trainer would be too late.
    """
    for way in _SPLITTING:
        if os.environ.get(f"ACCELERATE_USE_{way}", "").lower() == "true":
            raise RecoveryError(
                f"The accelerate config asks for {way}, but each process must hold the whole model, to "
                "decode with it. Launch with --multi_gpu, or with `distributed_type: MULTI_GPU`."
            )
    arguments = {"ddp_timeout": SFTConfig.ddp_timeout, "ddp_backend": None, **(sft or {})}
    try:
        timeout = timedelta(seconds=arguments["ddp_timeout"])
        return PartialState(best_device().type == "cpu", timeout=timeout, backend=arguments["ddp_backend"])
    except (TypeError, ValueError, OverflowError) as error:
        raise RecoveryError(f"The processes cannot start ({first_line(error)}). Check sft.ddp_*.") from error


def without_cudnn_attention() -> Any:
    """A context. cuDNN keeps a graph for each shape of input, and our batches have hundreds."""
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


def tokens_at_once(network: Any) -> int:
    """How many tokens a micro-batch should hold. On a GPU, their activations take half its memory."""
    if best_device().type != "cuda":
        return _MOST_TOKENS_ELSEWHERE
    config = network.config
    # Not the memory that is free now: every process must find the same number.
    memory = torch.cuda.get_device_properties(processes().device).total_memory
    weights_and_optimizer = 16 * network.num_parameters()
    units = config.num_hidden_layers * config.hidden_size
    token_bytes = _BYTES_PER_UNIT * units + _BYTES_PER_LOGIT * config.vocab_size
    return min(_MOST_TOKENS_ON_A_GPU, (memory - weights_and_optimizer) // 2 // token_bytes)


def micro_batches(batch_size: int, micro_batch_size: int) -> int:
    """How many micro-batches a step has, over all processes."""
    count = processes().num_processes
    shares = count * ceil(batch_size / (micro_batch_size * count))
    if shares > batch_size:
        raise RecoveryError(
            f"A batch_size of {batch_size} cannot be dealt to {count} processes in micro-batches "
            f"of {micro_batch_size}. Raise one of the two."
        )
    return shares


def training_arguments(recipe: Optimization, shares: int, seed: int, folder: Path) -> dict[str, Any]:
    """For a trainer whose dataset has one row for each micro-batch, in order."""
    return {
        "output_dir": str(folder),
        "run_name": "/".join(folder.parts[-5:-1]).lstrip("/"),
        "max_steps": recipe.steps,
        "per_device_train_batch_size": 1,
        "gradient_accumulation_steps": shares // processes().num_processes,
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
        "use_cpu": best_device().type == "cpu",
        "dataloader_pin_memory": best_device().type == "cuda",
        "optim": "adamw_torch_fused",
    }


def mixed_precision(recipe: Optimization, network: Any) -> dict[str, bool]:
    """A GPU with no bf16, such as a T4, is fast only in fp16.

    That needs loss scaling, which Muon lacks, and a model that is known to stay within its range.
    """
    bf16 = uses_bf16(recipe.precision)
    suits_fp16 = recipe.optimizer == "adamw" and network.config.model_type == "gpt2"
    lacks_bf16 = not bf16 and recipe.precision != "fp32" and best_device().type == "cuda"
    return {"bf16": bf16, "fp16": lacks_bf16 and suits_fp16}


def prefetching(batches_a_step: int) -> dict[str, Any]:
    """While a GPU works, a forked process makes the next step's batches. It draws no torch random numbers."""
    if best_device().type != "cuda" or sys.platform != "linux":
        return {}
    return {
        "dataloader_num_workers": 1,
        "dataloader_multiprocessing_context": "fork",
        "dataloader_prefetch_factor": min(batches_a_step + 1, _MOST_BATCHES_AHEAD),
    }


def sft_config(sft: Mapping[str, Any], **ours: Any) -> SFTConfig:
    """The user's `sft:` keys over our arguments."""
    ours |= {"use_cache": True, "dataset_kwargs": {"skip_prepare_dataset": True}}
    # TRL turns it on by default, and this name overrules its older one.
    ours["activation_checkpointing"] = bool(sft.get("gradient_checkpointing"))
    # The Trainer only makes the repository. It would push weights without their manifest.
    theirs = {**sft, "hub_strategy": "end"}
    # A model can give away its corpus, and the Trainer's default is a public repository and Space.
    if theirs.get("hub_private_repo") is None:
        theirs["hub_private_repo"] = True
    try:
        return SFTConfig(**ours | theirs)
    except (TypeError, ValueError) as error:
        if not sft:
            raise
        raise RecoveryError(f"SFTConfig refuses the sft settings ({first_line(error)}).") from error


@contextmanager
def logging_and_pushing(arguments: Any) -> Iterator[None]:
    """The Trainer sets up its loggers, and makes its repository, as it is built."""
    try:
        if arguments.hub_private_repo:
            _refuse_public(arguments)
        yield
    except Exception as error:  # Each logger, and the Hub, fails in its own way.
        if not (arguments.report_to or arguments.push_to_hub):
            raise
        raise RecoveryError(
            f"sft.report_to or sft.push_to_hub cannot be used: {first_line(error)}"
        ) from error


def _refuse_public(arguments: Any) -> None:
    """`hub_private_repo` changes nothing in a repository that exists."""
    names = [("model", arguments.hub_model_id)] if arguments.push_to_hub else []
    if "trackio" in arguments.report_to:
        live = arguments.trackio_space_id or os.environ.get("TRACKIO_SPACE_ID")
        names += [("space", name) for name in (live, arguments.trackio_static_space_id) if name]
    for kind, name in names:
        repo = name if "/" in name else get_full_repo_name(name)
        if repo_exists(repo, repo_type=kind) and not repo_info(repo, repo_type=kind).private:
            raise RecoveryError(
                f"{repo} exists and is public. Set sft.hub_private_repo to false, or choose another name."
            )


def settle_device(arguments: Any, title: str) -> None:
    """Hold the Trainer to one device a process and to our precision, and say which they are."""
    if arguments.n_gpu > 1:
        log.warning("%d GPUs are in view, and one is used. `accelerate launch` uses all.", arguments.n_gpu)
        arguments._n_gpu = 1  # Else the Trainer picks DataParallel, which TRL refuses.
    precision = "bf16" if arguments.bf16 else "fp16" if arguments.fp16 else "fp32"
    # Else an accelerate config's precision would stand.
    arguments.mixed_precision = "no" if precision == "fp32" else precision
    each = f", in each of {arguments.world_size} processes" if arguments.world_size > 1 else ""
    log.info("%s: %s, %s%s.", title, device_name(arguments.device), precision, each)


class Progress(TrainerCallback):
    """One bar on standard error, or a line now and then where that is a log file."""

    def __init__(self, title: str) -> None:
        self._title = title

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        hidden = None if state.is_world_process_zero else True
        self._bar = tqdm(total=state.max_steps, initial=state.global_step, desc=self._title, disable=hidden)
        self._quarters = 0

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._bar.update()

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **kwargs: Any) -> None:
        if "loss" not in logs:
            return
        loss = float(logs["loss"])
        if not isfinite(loss):
            remedy = "Lower the learning rate" + (", or give --precision fp32" if args.fp16 else "")
            raise RecoveryError(f"The loss is {loss} at step {state.global_step}. {remedy}.")
        self._bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
        quarters = 4 * state.global_step // state.max_steps
        if self._bar.disable and quarters > self._quarters:
            self._quarters = quarters
            log.info("%s: step %d of %d, loss %.3f", self._title, state.global_step, state.max_steps, loss)

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._bar.close()
