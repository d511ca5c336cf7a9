"""The trainer. A causal LM goes through TRL's SFTTrainer; where that lacks a loss, it is given ours.

Each row of a trainer's dataset stands for one micro-batch, which is filled from the schedule. So a step holds
the same examples however many processes or micro-batches share it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from types import MethodType
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from torch import Tensor
from transformers import PreTrainedModel, PrinterCallback, Trainer, TrainerCallback, TrainingArguments
from trl import SFTTrainer

from recovery_hf.training import gpt2
from recovery_hf.training.arguments import (
    Progress,
    logging_and_pushing,
    micro_batches,
    mixed_precision,
    prefetching,
    settle_device,
    sft_config,
    tokens_at_once,
    training_arguments,
)
from recovery_hf.training.config import CausalRecipe, Optimization, Pretraining, needs_forward
from recovery_hf.training.examples import Example, ExampleSource
from recovery_hf.training.loss import grouped, has_fast_path, padded_batch, token_losses
from recovery_hf.training.muon import Muon, SparseRows, candidates_for, stand_in_weights
from recovery_hf.training.schedule import Draw, Schedule


@dataclass(frozen=True)
class Training:
    """What is trained, by which recipe, and where its checkpoints go. `wrapped` is PEFT's view of it."""

    title: str
    network: PreTrainedModel
    tokenizer: Any
    recipe: Optimization
    seed: int
    schedule: Schedule
    folder: Path
    wrapped: Any = None
    callbacks: Sequence[TrainerCallback] = ()


def causal_trainer(
    training: Training, examples: ExampleSource, smoothing: float = 0, bag: bool = False
) -> Trainer:
    """The loss is a mean over a step's targets."""
    network, recipe = training.network, training.recipe
    assert isinstance(recipe, CausalRecipe)
    arguments, sparse = partial(sft_config, recipe.sft), recipe.sparse_vocabulary
    fast = has_fast_path(network) and not needs_forward(recipe.sft)
    if not recipe.micro_batch_size:
        # The general route pads to a micro-batch's longest example.
        tokens = np.mean(examples.lengths) if fast else max(examples.lengths)
        size = max(1, int(tokens_at_once(network) // tokens))
        training = replace(training, recipe=replace(recipe, micro_batch_size=size))
    if not (bag or sparse or fast):
        arguments = partial(arguments, label_smoothing_factor=smoothing)
        return _trainer(_SFT, arguments, training, lambda draws: padded_batch(examples(draws)))

    @lru_cache(maxsize=1)
    def whole_step(step: int) -> tuple[dict[Draw, Example], dict[str, Any]]:
        # A step has one set of candidates, however it is divided.
        draws, rng = training.schedule(step), np.random.default_rng([training.seed, step])
        made, vocabulary = examples(draws), network.config.vocab_size
        sampled = {"candidates": candidates_for(made, vocabulary, rng)}
        if isinstance(recipe, Pretraining):
            sampled["weights"] = stand_in_weights(made, sampled["candidates"], vocabulary)
        return dict(zip(draws, made, strict=True)), sampled

    def collate(draws: list[Draw]) -> dict[str, Any]:
        if sparse and not bag:
            made, sampled = whole_step(draws[0].step)
            batch: Sequence[Example] = [made[draw] for draw in draws]
        else:
            batch, sampled = examples(draws), {}
        packed = gpt2.pack(grouped(batch)) if fast else None
        losses = partial(
            token_losses, examples=batch, smoothing=smoothing, fast=fast, packed=packed, **sampled
        )
        return _own_batch(losses, sum(len(example.targets) for example in batch))

    return _trainer(_OwnLossSFT, arguments, training, collate, sparse)


def item_trainer(training: Training, losses: Callable[[list[Draw]], Tensor]) -> Trainer:
    """For a classifier or an encoder-decoder, which SFTTrainer does not take. `losses` has one a draw."""

    def collate(draws: list[Draw]) -> dict[str, Any]:
        return _own_batch(lambda network: losses(draws), len(draws))

    return _trainer(_OwnLoss, TrainingArguments, training, collate)


def _trainer(
    kind: Any, arguments: Any, training: Training, collate: Callable[[list[Draw]], dict], sparse: bool = False
) -> Trainer:
    recipe = training.recipe
    shares = micro_batches(recipe.batch_size, recipe.micro_batch_size)
    ours = training_arguments(recipe, shares, training.seed, training.folder)
    if isinstance(recipe, CausalRecipe):
        ours |= prefetching(ours["gradient_accumulation_steps"])
    settings = arguments(**ours, **mixed_precision(recipe, training.network))
    settle_device(settings, training.title)
    network, muon = training.network.to(settings.device), None
    if recipe.optimizer == "muon":
        dtype = torch.bfloat16 if settings.bf16 else torch.float32
        rows = SparseRows(network) if sparse else None
        muon = Muon(network, recipe.learning_rate, recipe.weight_decay, dtype, rows)

    def micro_batch(rows: list[dict[str, int]]) -> dict:
        step, share = divmod(rows[0]["micro_batch"], shares)
        return collate(training.schedule(step)[share::shares])

    with logging_and_pushing(settings):
        trainer = kind(
            training.wrapped or network,
            settings,
            data_collator=micro_batch,
            train_dataset=Dataset.from_dict({"micro_batch": torch.arange(recipe.steps * shares).numpy()}),
            processing_class=training.tokenizer,
            callbacks=[Progress(training.title), *training.callbacks],
            optimizers=(muon, None),
        )
    trainer.remove_callback(PrinterCallback)
    return trainer


def _own_batch(losses: Callable[[Any], Tensor], count: int) -> dict[str, Any]:
    """`losses` is given the network, which a batch that comes from a worker process cannot hold."""
    # Trainer counts a step's terms, over all processes, from these two keys.
    terms = torch.zeros(count, dtype=torch.long)
    return {"losses": losses, "labels": terms, "shift_labels": terms}


class _OwnLoss(Trainer):
    """Takes batches that bring their own `losses`."""

    def train(self, *args: Any, **kwargs: Any) -> Any:
        network, plain = self.model, self.model.forward
        unwrapped = network if isinstance(network, PreTrainedModel) else network.get_base_model()  # PEFT's.

        # Gradient syncing and autocast wrap `forward`, so the loss must be computed there.
        def forward(_: Any, *inputs: Any, losses: Any = None, **options: Any) -> Any:
            return plain(*inputs, **options) if losses is None else losses(unwrapped).sum()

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
