"""`free` decoding: the model may write anything. Greedy, beam search, or sampling."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from recovery_hf.decoding.config import Search
from recovery_hf.decoding.stepper import CausalStepper, batches
from recovery_hf.models.prompt import Prefix


@dataclass(frozen=True)
class Answer:
    """`finished` is false where the length limit came before EOS. `ending` is the EOS that came."""

    ids: list[int]
    finished: bool
    ending: int | None = None


@torch.inference_mode()
def free_search(
    network: PreTrainedModel,
    prefixes: Sequence[Prefix],
    limits: Sequence[int],
    eos: int | Sequence[int],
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
            answers[int(lines[row])] = Answer(ids, True, ending)
        best_finished = best_finished.maximum(ended)
        scores = scores.masked_fill(stopped, -torch.inf)
        # Scores only fall, so a line is settled once no open beam leads its best finished one.
        open_ = scores.amax(1) > best_finished
        at_limit = limit[lines] == step + 1
        for row in (open_ & at_limit).nonzero()[:, 0].tolist():
            answers.setdefault(int(lines[row]), Answer(history[row * beams].tolist(), False))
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
