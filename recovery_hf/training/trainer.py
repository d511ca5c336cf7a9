"""The trainer. A causal LM goes through TRL's SFTTrainer; where that lacks a loss, it is given ours.

Each row of a trainer's dataset stands for one micro-batch, which is filled from the schedule. So a step holds
the same examples however many processes or micro-batches share it.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import isfinite
from pathlib import Path
from types import MethodType
from typing import Any

import torch
from datasets import Dataset
from torch import Tensor
from tqdm import tqdm
from transformers import PreTrainedModel, PrinterCallback, Trainer, TrainerCallback, TrainingArguments
from trl import SFTConfig, SFTTrainer

from recovery_hf.errors import RecoveryError
from recovery_hf.training.arguments import micro_batches, training_arguments
from recovery_hf.training.config import Optimization
from recovery_hf.training.examples import Example
from recovery_hf.training.loss import has_fast_path, padded_batch, token_losses
from recovery_hf.training.muon import Muon
from recovery_hf.training.schedule import Draw, Schedule

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Training:
    """What is trained, by which recipe, and where its checkpoints go."""

    title: str
    network: PreTrainedModel
    tokenizer: Any
    recipe: Optimization
    seed: int
    schedule: Schedule
    folder: Path


def causal_trainer(
    training: Training,
    examples: Callable[[list[Draw]], Sequence[Example]],
    smoothing: float = 0,
    bag: bool = False,
) -> Trainer:
    """The loss is a mean over a step's targets."""
    settings = {"use_cache": True, "activation_checkpointing": False}
    arguments = partial(SFTConfig, **settings, dataset_kwargs={"skip_prepare_dataset": True})
    if not (bag or has_fast_path(training.network)):
        arguments = partial(arguments, label_smoothing_factor=smoothing)
        return _trainer(_SFT, arguments, training, lambda draws: padded_batch(examples(draws)))

    def collate(draws: list[Draw]) -> dict[str, Any]:
        batch = examples(draws)
        targets = sum(len(example.targets) for example in batch)
        return _own_batch(partial(token_losses, training.network, batch, smoothing), targets)

    return _trainer(_OwnLossSFT, arguments, training, collate)


def item_trainer(training: Training, losses: Callable[[list[Draw]], Tensor]) -> Trainer:
    """For a classifier or an encoder-decoder, which SFTTrainer does not take. `losses` has one a draw."""
    return _trainer(
        _OwnLoss, TrainingArguments, training, lambda draws: _own_batch(partial(losses, draws), len(draws))
    )


def _trainer(kind: Any, arguments: Any, training: Training, collate: Callable[[list[Draw]], dict]) -> Trainer:
    recipe, shares = training.recipe, micro_batches(training.recipe)
    settings = arguments(**training_arguments(recipe, training.seed, training.folder))
    # Several GPUs are for `accelerate launch`; DataParallel would split a micro-batch again.
    settings._n_gpu = min(settings.n_gpu, 1)
    network, muon = training.network.to(settings.device), None
    if recipe.optimizer == "muon":
        dtype = torch.bfloat16 if settings.bf16 else torch.float32
        muon = Muon(network, recipe.learning_rate, recipe.weight_decay, dtype)

    def micro_batch(rows: list[dict[str, int]]) -> dict:
        step, share = divmod(rows[0]["micro_batch"], shares)
        return collate(training.schedule(step)[share::shares])

    trainer = kind(
        network,
        settings,
        data_collator=micro_batch,
        train_dataset=Dataset.from_dict({"micro_batch": torch.arange(recipe.steps * shares).numpy()}),
        processing_class=training.tokenizer,
        callbacks=[Progress(training.title)],
        optimizers=(muon, None),
    )
    trainer.remove_callback(PrinterCallback)
    return trainer


def _own_batch(losses: Callable[[], Tensor], count: int) -> dict[str, Any]:
    # Trainer counts a step's terms, over all processes, from these two keys.
    terms = torch.zeros(count, dtype=torch.long)
    return {"losses": losses, "labels": terms, "shift_labels": terms}


class _OwnLoss(Trainer):
    """Takes batches that bring their own `losses`."""

    def train(self, *args: Any, **kwargs: Any) -> Any:
        network, plain = self.model, self.model.forward

        # Gradient syncing and autocast wrap `forward`, so the loss must be computed there.
        def forward(_: Any, *inputs: Any, losses: Any = None, **options: Any) -> Any:
            return plain(*inputs, **options) if losses is None else losses().sum()

        network.forward, self.model_accepts_loss_kwargs = MethodType(forward, network), True
        try:
            return super().train(*args, **kwargs)
        finally:
            del network.forward

    def compute_loss(self, model: Any, inputs: Any, num_items_in_batch: Any = None, **_: Any) -> Tensor:
        # Gradients are averaged over processes, and `num_items_in_batch` already counts them all.
        return model(losses=inputs["losses"]) * self.accelerator.num_processes / num_items_in_batch


class _SFT(SFTTrainer):
    """SFTTrainer as it comes, less two side effects."""

    def create_model_card(self, *args: Any, **kwargs: Any) -> None:
        """TRL's card shows a chat prompt that these models do not take."""

    def _send_telemetry(self) -> None:
        """Training makes no request of its own, so offline nodes never wait for one."""


class _OwnLossSFT(_OwnLoss, _SFT):
    pass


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
            raise RecoveryError(f"The loss is {loss} at step {state.global_step}. Lower the learning rate.")
        self._bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
        if self._bar.disable and (quarters := 4 * state.global_step // state.max_steps) > self._quarters:
            self._quarters = quarters
            log.info("%s: step %d of %d, loss %.3f", self._title, state.global_step, state.max_steps, loss)

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._bar.close()
