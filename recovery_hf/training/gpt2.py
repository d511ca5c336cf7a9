"""The fast path for GPT-2: its forward pass on a batch with no padding, with the model's own modules.

The tokens that every example starts with are computed once. Only attention needs rectangles; it gets a few,
each of examples of about one length. The last layer's MLP runs on the scored tokens alone.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers import GPT2LMHeadModel

from recovery_hf.training.examples import Example


class Packed(NamedTuple):
    """In NumPy, so that a worker process can make it."""

    ids: np.ndarray  # [tokens]
    positions: np.ndarray  # [tokens]
    slots: np.ndarray  # [tokens]: where each lies once the rectangles are flattened and joined
    scored: np.ndarray  # [targets]: the tokens that predict one
    rectangles: list[np.ndarray]  # each [examples, length], of indices into the tokens
    targets: int  # how many of those are real


def scored_states(network: GPT2LMHeadModel, batch: Packed) -> Tensor:
    """The final hidden states of the tokens that predict a target, [targets, width]."""
    body = network.transformer
    arrays = (batch.ids, batch.positions, batch.slots, batch.scored, *batch.rectangles)
    ids, positions, slots, scored, *rectangles = (torch.from_numpy(one).to(network.device) for one in arrays)
    hidden = body.drop(body.wte(ids) + body.wpe(positions))
    for block in body.h:
        mixed = _attend(block.attn, block.ln_1(hidden), rectangles)
        if block is body.h[-1]:
            # Nothing reads the prompt's states after the last attention.
            hidden, slots = hidden.index_select(0, scored), slots[scored]
        hidden = hidden + block.attn.resid_dropout(block.attn.c_proj(mixed.index_select(0, slots)))
        inner = block.mlp.c_fc(block.ln_2(hidden))
        # The same function as the stock `gelu_new`, in one kernel that keeps one tensor instead of five.
        fused = network.config.activation_function == "gelu_new"
        inner = functional.gelu(inner, approximate="tanh") if fused else block.mlp.act(inner)
        hidden = hidden + block.mlp.dropout(block.mlp.c_proj(inner))
    return body.ln_f(hidden)[: batch.targets]


def _attend(attention: Any, hidden: Tensor, rectangles: list[Tensor]) -> Tensor:
    """Causal attention in each rectangle. Padding comes last in its row, so no real token sees it."""
    gathered = attention.c_attn(hidden).index_select(0, torch.cat([r.flatten() for r in rectangles]))
    outputs, dropout = [], attention.attn_dropout.p if attention.training else 0.0
    for rectangle, part in zip(rectangles, gathered.split([r.numel() for r in rectangles]), strict=True):
        heads = part.view(*rectangle.shape, 3, attention.num_heads, attention.head_dim)
        query, key, value = (states.transpose(1, 2) for states in heads.unbind(2))
        # As in transformers, `reorder_and_upcast_attn` is for eager attention. Flash attention has no fp32.
        mixed = functional.scaled_dot_product_attention(
            query, key, value, is_causal=True, scale=attention.scaling, dropout_p=dropout
        )
        outputs.append(mixed.transpose(1, 2).reshape(-1, attention.embed_dim))
    return torch.cat(outputs)


def pack(groups: Sequence[Sequence[Example]]) -> Packed:
    """A rectangle for each group, whose first example is its longest."""
    first = groups[0][0]
    shared = first.shared
    ids, positions = list(first.ids[:shared]), list(first.positions[:shared])
    slots, scored, rectangles, offset = list(range(shared)), list[int](), [], 0
    for group in groups:
        rectangle = np.zeros((len(group), len(group[0].ids)), dtype=np.int64)
        rectangle[:, :shared] = np.arange(shared)
        for row, example in zip(rectangle, group, strict=True):
            start, length = len(ids), len(example.ids)
            ids.extend(example.ids[shared:])
            positions.extend(example.positions[shared:])
            row[shared:length] = np.arange(start, len(ids))
            slots.extend(range(offset + shared, offset + length))
            scored.extend(range(len(ids) - len(example.targets), len(ids)))
            offset += len(row)
        rectangles.append(rectangle)
    return Packed(
        _rounded(ids), _rounded(positions), _rounded(slots), _rounded(scored), rectangles, len(scored)
    )


def _rounded(values: list[int]) -> np.ndarray:
    return np.array(values + [0] * spare_rows(len(values)), dtype=np.int64)


def spare_rows(rows: int) -> int:
    """How many to add. bf16 kernels are compiled for each new shape, so sizes are rounded up by under 7%."""
    return -rows % 2 ** max(0, rows.bit_length() - 5)
