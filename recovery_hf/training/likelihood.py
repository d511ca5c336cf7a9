"""How many bits a model needs for a line: to recover it, or to predict it in its own language."""

from collections.abc import Mapping, Sequence
from math import log

import torch
from transformers import PreTrainedModel

from recovery_hf.core.batching import like_lengths
from recovery_hf.models.recovery_model import RecoveryModel
from recovery_hf.models.vocabulary import Vocabulary
from recovery_hf.pairs.pair import Pair
from recovery_hf.training.examples import Example, make_example
from recovery_hf.training.loss import token_losses

_TOKENS_AT_ONCE = 2048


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


def perturbed_line_bits(
    network: PreTrainedModel, vocabulary: Vocabulary, pairs: Sequence[Pair]
) -> list[float | None]:
    """−log₂ p(perturbed line, then EOS), with EOS as its only context. None for a line that does not fit."""
    lines = [[vocabulary.eos, *vocabulary.spell(pair.perturbed_ids), vocabulary.eos] for pair in pairs]
    examples = {
        index: Example(line[:-1], range(len(line) - 1), line[1:])
        for index, line in enumerate(lines)
        if len(line) - 1 <= network.config.max_position_embeddings
    }
    return _bits(network, examples, len(pairs))


@torch.no_grad()
def _bits(network: PreTrainedModel, examples: Mapping[int, Example], count: int) -> list[float | None]:
    bits: list[float | None] = [None] * count
    for batch in like_lengths({index: len(examples[index].ids) for index in examples}, _TOKENS_AT_ONCE):
        losses = token_losses(network, [examples[index] for index in batch])
        for index, line in zip(batch, losses.split([len(examples[i].targets) for i in batch]), strict=True):
            bits[index] = float(line.sum()) / log(2)
    return bits
