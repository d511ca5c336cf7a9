"""Muon (Jordan et al. 2024) for the layers' matrices, and AdamW for the rest, as one optimizer.

`torch.optim.Muon` takes matrices only, and always works in bfloat16, which most CPUs emulate slowly.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from recovery_hf.training.sparse import SparseRows

_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Muon(torch.optim.AdamW):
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
