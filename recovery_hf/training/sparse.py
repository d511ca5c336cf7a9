"""Steps that touch only a few rows of the embedding table.

With 3 layers of width 128, GPT-2's vocabulary is nine tenths of the weights, yet a step meets 1% of it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from accelerate.utils import gather_object
from torch import Tensor
from transformers import PreTrainedModel

from recovery_hf.core.errors import RecoveryError
from recovery_hf.training.examples import Example

RANDOM_TOKENS = 256
# The candidates come in multiples of this, since bf16 kernels are compiled for each new shape.
_ROUND = 128


class SparseRows:
    """Takes the table out of autograd, and collects the gradients of the rows that are looked up instead."""

    def __init__(self, network: PreTrainedModel) -> None:
        table, head = network.get_input_embeddings(), network.get_output_embeddings()
        if type(table) is not torch.nn.Embedding or head.weight is not table.weight or head.bias is not None:
            raise RecoveryError(
                "sparse_vocabulary needs a model whose output layer is its embedding table, as in GPT-2."
            )
        self.weight = table.weight.requires_grad_(False)
        self._looked_up: list[tuple[Tensor, Tensor]] = []
        table.register_forward_hook(self._watch)

    def _watch(self, table: Any, inputs: tuple[Tensor], rows: Tensor) -> None:
        if torch.is_grad_enabled():
            self._looked_up.append((inputs[0], rows.requires_grad_()))

    def take_gradient(self) -> tuple[Tensor, Tensor]:
        """The ids that were used since the last call, and their rows' gradients: the mean over processes."""
        ids = torch.cat([ids.flatten() for ids, _ in self._looked_up])
        gradients = torch.cat([rows.grad.flatten(0, -2) for _, rows in self._looked_up])
        self._looked_up.clear()
        shares = gather_object([(ids.cpu(), gradients.cpu())])
        ids, gradients = (torch.cat(parts).to(self.weight.device) for parts in zip(*shares, strict=True))
        used, places = ids.unique(return_inverse=True)
        summed = gradients.new_zeros(len(used), gradients.shape[1]).index_add_(0, places, gradients)
        return used, summed / len(shares)


def candidates_for(step: Sequence[Example], vocabulary: int, rng: np.random.Generator) -> np.ndarray:
    """The tokens of a sampled softmax, in order: the step's own, and some random ones."""
    own = _own_tokens(step)
    drawn = rng.choice(vocabulary, min(RANDOM_TOKENS, vocabulary), replace=False)
    others = drawn[~np.isin(drawn, own)]
    if len(drawn) < vocabulary:
        others = others[(len(own) + len(others)) % _ROUND :]
    return np.union1d(own, others)


def stand_in_weights(step: Sequence[Example], candidates: np.ndarray, vocabulary: int) -> np.ndarray:
    """How many tokens each candidate stands for: itself, or, if it is a random one, its share of the rest.

    Without them, rare tokens keep far too much probability, and perplexity is about six times too high.
    Fine-tuning does without: there they lowered exact match on validation lines.
    """
    is_own = np.isin(candidates, _own_tokens(step))
    return np.where(is_own, 1, (vocabulary - is_own.sum()) / max(1, (~is_own).sum()))


def _own_tokens(step: Sequence[Example]) -> np.ndarray:
    return np.unique([token for example in step for token in (*example.ids, example.targets[-1])])
