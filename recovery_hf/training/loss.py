"""A causal LM's loss where SFTTrainer has none (the bag objective, GPT-2's fast path), and a line's bits."""

from collections.abc import Mapping, Sequence
from itertools import chain
from math import log
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import GPT2LMHeadModel, PreTrainedModel

from recovery_hf.core.bags import bag_losses, make_bags
from recovery_hf.core.batching import like_lengths
from recovery_hf.core.likelihood import log_probabilities
from recovery_hf.core.reordering import masked, padded
from recovery_hf.core.tokens import Unit
from recovery_hf.decoding.stepper import Head
from recovery_hf.models.prompt import positions_of
from recovery_hf.models.recovery_model import RecoveryModel
from recovery_hf.pairs.pair import Pair
from recovery_hf.training import gpt2
from recovery_hf.training.examples import Example, make_example

_TOKENS_AT_ONCE = 2048
Groups = Sequence[Sequence[Example]]


def has_fast_path(network: PreTrainedModel) -> bool:
    return type(network) is GPT2LMHeadModel


def grouped(examples: Sequence[Example]) -> Groups:
    sizes = {index: len(example.ids) for index, example in enumerate(examples)}
    return [[examples[index] for index in batch] for batch in like_lengths(sizes)]


def token_losses(
    network: PreTrainedModel,
    examples: Sequence[Example],
    smoothing: float = 0.0,
    *,
    fast: bool = True,
    packed: gpt2.Packed | None = None,
    candidates: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> Tensor:
    """The loss of each target, longest example first: under the bag objective, if the examples have bags.

    With `candidates`, the softmax runs over those alone, each counted `weights` times.
    `packed` is the fast path's batch, if that was made ahead.
    """
    groups = grouped(examples)
    examples = [example for group in groups for example in group]
    head, fast = Head(network), fast and has_fast_path(network)
    states = gpt2.scored_states(network, packed or gpt2.pack(groups)) if fast else _states(network, examples)
    if examples[0].bag:
        return _bag_losses(head, states, groups, smoothing)
    targets = np.array([target for example in examples for target in example.targets])
    spare = gpt2.spare_rows(len(targets))
    states, device = functional.pad(states, (0, 0, 0, spare)), states.device
    if candidates is None:
        logits = head(states).float()
    else:
        logits = functional.linear(states, head.rows(torch.from_numpy(candidates).to(device))).float()
        if weights is not None:
            logits = logits + torch.from_numpy(np.log(weights)).to(logits)
        targets = np.searchsorted(candidates, targets)
    labels = torch.from_numpy(np.pad(targets, (0, spare))).to(device)
    losses = functional.cross_entropy(logits, labels, label_smoothing=smoothing, reduction="none")
    return losses[: len(targets)]


def padded_batch(examples: Sequence[Example], device: Any = None) -> dict[str, Tensor]:
    """The examples as any causal LM, and SFTTrainer, takes them."""
    inputs = masked([[*example.ids, example.targets[-1]] for example in examples], device)
    positions = padded([[*example.positions, example.positions[-1]] for example in examples], device)
    labels = [[-100] * (len(e.ids) + 1 - len(e.targets)) + list(e.targets) for e in examples]
    return inputs | {"position_ids": positions.clamp(min=0), "labels": padded(labels, device)}


def _states(network: PreTrainedModel, examples: Sequence[Example]) -> Tensor:
    batch = padded_batch(examples, network.device)
    scored = batch.pop("labels")[:, 1:] >= 0
    return network.base_model(**batch, use_cache=False).last_hidden_state[:, :-1][scored]


def _bag_losses(head: Head, states: Tensor, groups: Groups, smoothing: float) -> Tensor:
    bags = [make_bags([[example.bag] for example in group], states.device) for group in groups]
    # One look-up for all groups: each one's gradient is as large as the whole embedding table.
    pieces = [bag.piece.flatten() for bag in bags]
    head_rows = head.rows(torch.cat(pieces)).split([len(some) for some in pieces])
    lines = iter(states.split([len(example.targets) for group in groups for example in group]))
    losses = []
    for group, bag, rows in zip(groups, bags, head_rows, strict=True):
        hidden = pad_sequence([next(lines) for _ in group], batch_first=True)  # [lines, steps, width]
        losses.append(
            bag_losses(bag, head.some_logits(hidden, rows.view(*bag.piece.shape, -1), bag.piece), smoothing)
        )
    return torch.cat(losses)


def line_bits(model: RecoveryModel, pairs: Sequence[Pair]) -> list[float | None]:
    """−log₂ q(line | perturbed line) under the model's own objective; None for a line that does not fit.

    Its mean is an upper bound on the information that the perturbation destroyed.
    """
    prompt, spell = model.prompt, model.prompt.vocabulary.spell
    examples = {
        index: make_example(prompt, pair, model.objective)
        for index, pair in enumerate(pairs)
        if len(spell(pair.ids)) < prompt.room(len(spell(pair.perturbed_ids)))
    }
    return _bits(model.network, examples, len(pairs))


def unit_bits(
    network: PreTrainedModel, start: int, lines: Sequence[Sequence[Unit]]
) -> list[np.ndarray | None]:
    """The surprisal of each unit of each line, after `start`. None for a line that does not fit."""
    sequences = [[start, *chain.from_iterable(units)] for units in lines]
    most = positions_of(network) + 1
    fitting = [index for index, ids in enumerate(sequences) if len(ids) <= most]
    bits: list[np.ndarray | None] = [None] * len(lines)
    for index, found in zip(
        fitting, log_probabilities(network, [sequences[i] for i in fitting]), strict=True
    ):
        owners = np.repeat(np.arange(len(lines[index])), [len(unit) for unit in lines[index]])
        bits[index] = np.bincount(owners, -found) / log(2)
    return bits


@torch.no_grad()
def _bits(network: PreTrainedModel, examples: Mapping[int, Example], count: int) -> list[float | None]:
    bits: list[float | None] = [None] * count
    for batch in like_lengths({index: len(examples[index].ids) for index in examples}, _TOKENS_AT_ONCE):
        losses = token_losses(network, [examples[index] for index in batch])
        for index, line in zip(batch, losses.split([len(examples[i].targets) for i in batch]), strict=True):
            bits[index] = float(line.sum()) / log(2)
    return bits
