"""What makes small models quick: Muon, and steps that touch only a few rows of the embedding table.

With 3 layers of width 128, GPT-2's vocabulary is nine tenths of the weights, yet a step meets 1% of it.
"""

from collections import defaultdict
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
_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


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


class Muon(torch.optim.AdamW):
    """Muon (Jordan et al. 2024) for the layers' matrices, and AdamW for the rest, as one optimizer.

    `torch.optim.Muon` takes matrices only, and always works in bfloat16, which most CPUs emulate slowly.
    """

    def __init__(
        self,
        network: torch.nn.Module,
        learning_rate: float,
        weight_decay: float,
        dtype: torch.dtype = torch.float32,
        rows: SparseRows | None = None,
    ) -> None:
        self._dtype, self._rows = dtype, rows
        trained = [weight for weight in network.parameters() if weight.requires_grad]
        tables = [module for module in network.modules() if isinstance(module, torch.nn.Embedding)]
        outer = {id(module.weight) for module in (*tables, network.get_output_embeddings())}
        matrices = [weight for weight in trained if weight.ndim == 2 and id(weight) not in outer]
        rest = [weight for weight in trained if all(weight is not matrix for matrix in matrices)]
        groups = [{"params": rest, "weight_decay": 0.0}, {"params": matrices, "weight_decay": weight_decay}]
        groups += [{"params": [rows.weight]}] if rows else []
        super().__init__(groups, lr=learning_rate, betas=(0.9, 0.95), fused=True)

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:
        group = self.param_groups[1]
        by_shape = defaultdict(list)
        for weight in group["params"]:
            state = self.state[weight]
            if not state:
                state.update(step=torch.tensor(0.0), momentum=torch.zeros_like(weight))
            update = weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM)
            # AdamW passes over weights that have no gradient.
            weight.grad = None
            wide = weight.shape[0] <= weight.shape[1]
            by_shape[tuple(sorted(weight.shape))].append((weight, update) if wide else (weight.T, update.T))
        for shape, entries in by_shape.items():
            updates = _orthogonalise(torch.stack([update for _, update in entries]).to(self._dtype))
            for (weight, _), update in zip(entries, updates, strict=True):
                # Scaled to the size of an AdamW update, so that one learning rate serves both.
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update, alpha=group["lr"] * 0.2 * shape[1] ** 0.5)
        if self._rows:
            self._step_rows(*self._rows.take_gradient())
        super().step()

    def _step_rows(self, ids: Tensor, gradient: Tensor) -> None:
        """Adam for some rows of the embedding table. The others, and their averages, stand still."""
        group = self.param_groups[2]
        [table], (first, second) = group["params"], group["betas"]
        state = self.state[table]
        if not state:
            state.update(step=torch.tensor(0.0), mean=torch.zeros_like(table), square=torch.zeros_like(table))
        step = int(state["step"].add_(1))
        mean = state["mean"].index_select(0, ids).lerp_(gradient, 1 - first)
        square = state["square"].index_select(0, ids).lerp_(gradient.square(), 1 - second)
        state["mean"].index_copy_(0, ids, mean)
        state["square"].index_copy_(0, ids, square)
        spread = square.div_(1 - second**step).sqrt_().add_(group["eps"])
        table.index_add_(0, ids, mean.div_(spread), alpha=-group["lr"] / (1 - first**step))


def _orthogonalise(wide: Tensor) -> Tensor:
    a, b, c = _NEWTON_SCHULZ
    wide = wide / wide.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(5):
        gram = wide @ wide.mT
        wide = torch.baddbmm(wide, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), wide, beta=a)
    return wide
