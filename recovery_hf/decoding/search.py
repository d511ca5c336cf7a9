"""The two searches. In `free_search` a model may write anything. `bag_search` orders given tokens.

In a bag search, every line keeps a few partial orders, its beams. At each step the model scores the moves
that the line's bag allows, and the best extensions become the new beams. Lines come longest first, so those
that are still open are always the leading rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from recovery_hf.core.bags import Bags, Blocks, Progress, Token, make_bags
from recovery_hf.decoding.config import Search
from recovery_hf.decoding.stepper import CausalStepper, Stepper, batches
from recovery_hf.models.prompt import Prefix


class Answer(NamedTuple):
    ids: list[int]
    ending: int | None  # the EOS that came, or None where the length limit came first


@torch.inference_mode()
def free_search(
    network: PreTrainedModel,
    prefixes: Sequence[Prefix],
    limits: Sequence[int],
    eos: Sequence[int],
    search: Search,
) -> list[Answer]:
    """An answer to each prefix in at most its limit of tokens. Beams are ranked by plain log-probability."""
    answers: dict[int, Answer] = {}
    stops = torch.tensor(eos, device=network.device)
    lengths = [len(prefix.ids) + limit for prefix, limit in zip(prefixes, limits, strict=True)]
    for batch in batches(network, lengths, search.decode_batch_size, search.beams):
        found = _search(network, [prefixes[i] for i in batch], [limits[i] for i in batch], stops, search)
        answers.update(zip(batch, found, strict=True))
    return [answers[index] for index in range(len(prefixes))]


def _search(
    network: PreTrainedModel, prefixes: list[Prefix], limits: list[int], stops: Tensor, search: Search
) -> list[Answer]:
    beams, device, steps = search.beams, network.device, max(limits)
    stepper = CausalStepper(network, prefixes, steps, beams)
    lines = torch.arange(len(prefixes), device=device)
    limit = torch.tensor(limits, device=device)
    scores = torch.full((len(prefixes), beams), -torch.inf, device=device)
    scores[:, 0] = 0
    best_finished = torch.full((len(prefixes),), -torch.inf, device=device)
    history = lines.new_zeros((len(prefixes) * beams, 0))
    # A stream for each line, so that its sample does not depend on its neighbours in the batch.
    streams = [np.random.default_rng([search.seed, *prefix.ids]) for prefix in prefixes if search.temperature]
    answers: dict[int, Answer] = {}
    for step in range(steps):
        logits = stepper.head(stepper.hidden).float()
        rows = torch.arange(len(lines), device=device)[:, None] * beams
        if search.temperature:
            tokens = _sample(logits / search.temperature, [streams[line].random() for line in lines.tolist()])
        elif beams == 1:
            tokens = logits.argmax(-1, keepdim=True)
        else:
            totals = logits.log_softmax(-1).add_(scores.view(-1, 1))
            scores, picks = totals.view(len(lines), -1).topk(beams)
            rows, tokens = rows + picks // logits.shape[1], picks % logits.shape[1]
        history = torch.cat([history[rows.flatten()], tokens.view(-1, 1)], dim=1)

        stopped = torch.isin(tokens, stops)
        ended, beam = scores.masked_fill(~stopped, -torch.inf).max(1)
        for row in (ended > best_finished).nonzero()[:, 0].tolist():
            *ids, ending = history[row * beams + beam[row]].tolist()
            answers[int(lines[row])] = Answer(ids, ending)
        best_finished = best_finished.maximum(ended)
        scores = scores.masked_fill(stopped, -torch.inf)
        # Scores only fall, so a line is settled once no open beam leads its best finished one.
        open_ = scores.amax(1) > best_finished
        at_limit = limit[lines] == step + 1
        for row in (open_ & at_limit).nonzero()[:, 0].tolist():
            answers.setdefault(int(lines[row]), Answer(history[row * beams].tolist(), None))
        keep = open_ & ~at_limit
        if not keep.any():
            break
        lines, scores, best_finished = lines[keep], scores[keep], best_finished[keep]
        history = history[keep.repeat_interleave(beams)]
        stepper.step(rows[keep].flatten(), tokens[keep].flatten())
    return [answers[line] for line in range(len(prefixes))]


def _sample(logits: Tensor, uniforms: list[float]) -> Tensor:
    cumulative = logits.softmax(-1).cumsum(-1)
    targets = cumulative.new_tensor(uniforms)[:, None] * cumulative[:, -1:]
    return torch.searchsorted(cumulative, targets).clamp(max=logits.shape[1] - 1)


class Order(NamedTuple):
    tokens: list[Token]
    log_probability: float


@dataclass(frozen=True)
class _Beams:
    """The partial orders of the open lines, best first. One that is not in use scores −∞."""

    bags: Bags
    progress: Progress
    scores: Tensor  # [lines, beams]
    moves: Tensor  # [lines, beams, steps so far]

    @classmethod
    def empty(cls, bags: Bags, width: int) -> "_Beams":
        root = bags.path.new_zeros((len(bags.path), width))
        through, ends = (counts[:, None].repeat(1, width, 1) for counts in (bags.through, bags.ends))
        scores = torch.full(root.shape, -torch.inf, device=root.device)
        scores[:, 0] = 0
        return cls(bags, Progress(root, through, ends), scores, root.new_zeros((*root.shape, 0)))

    def extended(self, move_scores: Tensor) -> tuple["_Beams", Tensor]:
        """The best extensions, given [lines, beams, nodes]; and the stepper's row that each grew from."""
        lines, width, nodes = move_scores.shape
        # A stable sort breaks ties the same way whatever else is in the batch; `topk` does not.
        ranked = (self.scores[..., None] + move_scores).flatten(1).sort(descending=True, stable=True)
        line = torch.arange(lines, device=move_scores.device)[:, None]
        beam, move = ranked.indices[:, :width] // nodes, ranked.indices[:, :width] % nodes

        node, through, ends = (field[line, beam] for field in self.progress)
        # A move from the root uses up the token that ended at the last node.
        starts_a_token = (self.bags.parent[line, move] == 0).to(ends.dtype)[..., None]
        ends.scatter_add_(-1, node[..., None], -starts_a_token)
        through.scatter_add_(-1, move[..., None], -torch.ones_like(starts_a_token))
        moves = torch.cat([self.moves[line, beam], move[..., None]], dim=-1)
        grown = _Beams(self.bags, Progress(move, through, ends), ranked.values[:, :width], moves)
        return grown, line * width + beam

    def first(self, lines: int) -> "_Beams":
        bags = Bags(*(field[:lines] for field in self.bags))
        progress = Progress(*(field[:lines] for field in self.progress))
        return _Beams(bags, progress, self.scores[:lines], self.moves[:lines])

    def orders(self, line: int) -> list[Order]:
        pieces, parents, found = self.bags.piece[line].tolist(), self.bags.parent[line].tolist(), []
        for moves, score in zip(self.moves[line].tolist(), self.scores[line].tolist(), strict=True):
            tokens: list[Token] = []
            for node in moves:
                begun = tokens.pop() if tokens and parents[node] else ()
                tokens.append((*begun, pieces[node]))
            found.append(Order(tokens, score))
        return [order for order in found if order.log_probability > -torch.inf]


@torch.inference_mode()
def bag_search(stepper: Stepper, lines: Sequence[Blocks], *, renormalise: bool) -> list[list[Order]]:
    """The best orders found for each line, best first. Give the longest line first.

    With `renormalise`, each step's softmax runs over the allowed moves alone, and no output layer is
    needed. Without it, orders are ranked by the model's true probability.
    """
    beams = _Beams.empty(make_bags(lines, stepper.hidden.device), stepper.beams)
    lengths = (beams.bags.path > 0).sum(1).tolist()
    # The output layer's rows for each line's own pieces, [lines, nodes, width].
    head_rows = stepper.head.weight[beams.bags.piece] if renormalise else None
    found: dict[int, list[Order]] = {}
    for step in range(lengths[0]):
        allowed = beams.bags.allowed(beams.progress, step)
        if head_rows is None:
            move_scores = _true_scores(stepper, beams.bags)
        else:
            move_scores = _renormalised_scores(stepper, beams.bags, head_rows, allowed)
        beams, rows = beams.extended(move_scores.masked_fill(~allowed, -torch.inf))

        moves_left = [length - step - 1 for length in lengths if length > step]
        found |= {line: beams.orders(line) for line, left in enumerate(moves_left) if not left}
        beams = beams.first(sum(left > 0 for left in moves_left))
        # A renormalised last move has probability 1, so its line needs no more passes through the model.
        forced_moves = 1 if renormalise else 0
        to_score = sum(left > forced_moves for left in moves_left)
        if to_score:
            pieces = beams.bags.piece.gather(1, beams.progress.node)
            stepper.step(rows[:to_score].flatten(), pieces[:to_score].flatten())
    return [found[line] for line in range(len(lines))]


def _true_scores(stepper: Stepper, bags: Bags) -> Tensor:
    scores = stepper.head(stepper.hidden.unflatten(0, (-1, stepper.beams))).float().log_softmax(-1)
    return scores.gather(-1, bags.piece[:, None].expand(-1, stepper.beams, -1))


def _renormalised_scores(stepper: Stepper, bags: Bags, head_rows: Tensor, allowed: Tensor) -> Tensor:
    """Lines that the stepper has let go have one move left, so any logits serve for them."""
    hidden = stepper.hidden.unflatten(0, (-1, stepper.beams))[: len(allowed)]
    logits = torch.zeros(allowed.shape, device=allowed.device)
    lines = len(hidden)
    logits[:lines] = stepper.head.some_logits(hidden, head_rows[:lines], bags.piece[:lines])
    return logits.masked_fill(~allowed, -torch.inf).log_softmax(-1)


@torch.inference_mode()
def order_search(
    network: PreTrainedModel,
    prefixes: Sequence[Prefix],
    lines: Sequence[Blocks],
    search: Search,
    renormalise: bool,
) -> list[list[Token]]:
    """`bag_search` under a causal LM, for any number of lines: the best order of each."""
    counts = [sum(len(token) for block in blocks for token in block) for blocks in lines]
    lengths = [len(prefix.ids) + count for prefix, count in zip(prefixes, counts, strict=True)]
    best: dict[int, list[Token]] = {}
    for batch in batches(network, lengths, search.decode_batch_size, search.beams):
        batch.sort(key=lambda index: -counts[index])
        stepper = CausalStepper(network, [prefixes[index] for index in batch], counts[batch[0]], search.beams)
        found = bag_search(stepper, [lines[index] for index in batch], renormalise=renormalise)
        for index, orders in zip(batch, found, strict=True):
            best[index] = orders[0].tokens
    return [best[index] for index in range(len(lines))]
