"""How many bits a recovery model needs to name the original line, given its perturbed form."""

from collections.abc import Sequence
from math import log

import torch

from recovery_hf.models.recovery_model import RecoveryModel
from recovery_hf.pairs.pair import Pair
from recovery_hf.standalone.batching import like_lengths
from recovery_hf.training.examples import make_example
from recovery_hf.training.loss import token_losses

_TOKENS_AT_ONCE = 2048


@torch.inference_mode()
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
    bits: list[float | None] = [None] * len(pairs)
    for batch in like_lengths({index: len(examples[index].ids) for index in examples}, _TOKENS_AT_ONCE):
        losses = token_losses(model.network, [examples[index] for index in batch])
        for index, line in zip(batch, losses.split([len(examples[i].targets) for i in batch]), strict=True):
            bits[index] = float(line.sum()) / log(2)
    return bits
