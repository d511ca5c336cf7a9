"""Muon (Jordan et al. 2024) for the layers' matrices, and AdamW for the rest, as one optimizer.

`torch.optim.Muon` takes matrices only, and always works in bfloat16, which most CPUs emulate slowly.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Muon(torch.optim.AdamW):
    def __init__(
        self,
        network: torch.nn.Module,
        learning_rate: float,
        weight_decay: float,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        self._dtype = dtype
        tables = [module for module in network.modules() if isinstance(module, torch.nn.Embedding)]
        outer = {id(module.weight) for module in (*tables, network.get_output_embeddings())}
        matrices = [weight for weight in network.parameters() if weight.ndim == 2 and id(weight) not in outer]
        rest = [weight for weight in network.parameters() if all(weight is not matrix for matrix in matrices)]
        groups = [{"params": rest, "weight_decay": 0.0}, {"params": matrices, "weight_decay": weight_decay}]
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
        super().step()


def _orthogonalise(wide: Tensor) -> Tensor:
    a, b, c = _NEWTON_SCHULZ
    wide = wide / wide.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(5):
        gram = wide @ wide.mT
        wide = torch.baddbmm(wide, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), wide, beta=a)
    return wide
