"""Which token may come next, when the answer must be an order of the input's own tokens: their bag.

A token may be spelled in several pieces, so a line's tokens form a trie whose root is node 0. A move enters
one node and emits its piece: either a child of the present node or, if an unused token ends here, a child of
the root. Sequences of moves and distinct orders correspond one to one, and no sequence meets a dead end. A
softmax over the allowed moves is therefore a proper distribution over orders.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

Token = tuple[int, ...]
# A line's tokens. Each block is used up before the next one opens.
Blocks = Sequence[Sequence[Token]]


class Progress(NamedTuple):
    """How far some partial orders of each line have got."""

    node: Tensor  # [lines, orders]: the last move
    through: Tensor  # [lines, orders, nodes]: how many unused tokens pass through each node
    ends: Tensor  # the same, of those that end at it


class Bags(NamedTuple):
    """The tries of a batch. Each field is [lines, nodes], except `path`, which is [lines, steps]."""

    piece: Tensor
    parent: Tensor
    opens: Tensor  # the first step at which the node's block may be used
    through: Tensor  # how many tokens pass through the node
    ends: Tensor  # how many tokens end at it
    path: Tensor  # the moves that give the tokens in the order in which they were listed; then 0

    def allowed(self, progress: Progress, step: Tensor | int) -> Tensor:
        """The legal next moves, [lines, orders, nodes]."""
        parent, node = self.parent[:, None], progress.node[..., None]
        goes_on = parent == node
        starts_a_token = (parent == 0) & (progress.ends.gather(-1, node) > 0)
        return (progress.through > 0) & (self.opens[:, None] <= step) & (goes_on | starts_a_token)

    def along_path(self) -> Progress:
        """The progress before each move of `path`."""
        before = torch.nn.functional.pad(self.path[:, :-1], (1, 0))
        blank = self.through.new_zeros((*self.path.shape, self.piece.shape[1]))
        entered = blank.scatter(-1, self.path[..., None], 1)
        closes = self.parent.gather(1, self.path) == 0
        closed = blank.scatter(-1, before[..., None], closes[..., None].to(blank.dtype))
        through = self.through[:, None] - entered.cumsum(1, dtype=blank.dtype) + entered
        ends = self.ends[:, None] - closed.cumsum(1, dtype=blank.dtype) + closed
        return Progress(before, through, ends)


def bag_losses(bags: Bags, logits: Tensor, label_smoothing: float = 0.0) -> Tensor:
    """The loss of each move of each `path`, line after line, from `logits` of shape [lines, steps, nodes]."""
    real = bags.path > 0
    steps = torch.arange(bags.path.shape[1], device=logits.device)[None, :, None]
    allowed = bags.allowed(bags.along_path(), steps)[real]
    surprisal = -logits[real].float().masked_fill(~allowed, -torch.inf).log_softmax(-1)
    target = surprisal.gather(-1, bags.path[real][:, None])[:, 0]
    if not label_smoothing:
        return target
    uniform = surprisal.masked_fill(~allowed, 0).sum(-1) / allowed.sum(-1)
    return target.lerp(uniform, label_smoothing)


def make_bags(lines: Sequence[Blocks], device: Any) -> Bags:
    tries = [_trie(blocks) for blocks in lines]
    table = np.zeros((len(lines), max(len(nodes) for nodes, _ in tries), 5), dtype=np.int64)
    paths = np.zeros((len(lines), max(len(path) for _, path in tries)), dtype=np.int64)
    for row, (nodes, path) in enumerate(tries):
        table[row, : len(nodes)] = nodes
        paths[row, : len(path)] = path
    piece, parent, opens, through, ends = torch.from_numpy(table).to(device).unbind(-1)
    return Bags(piece, parent, opens, through.short(), ends.short(), torch.from_numpy(paths).to(device))


def _trie(blocks: Blocks) -> tuple[list[list[int]], list[int]]:
    nodes, through, ends = [[0, -1, 0, 0, 0]], 3, 4
    path: list[int] = []
    for block in blocks:
        opens = len(path)
        children: dict[tuple[int, int], int] = {}
        for token in block:
            node = 0
            for piece in token:
                parent, node = node, children.setdefault((node, piece), len(nodes))
                if node == len(nodes):
                    nodes.append([piece, parent, opens, 0, 0])
                nodes[node][through] += 1
                path.append(node)
            nodes[node][ends] += 1
    return nodes, path
