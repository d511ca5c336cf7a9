"""Reconstruction: beam search over the orders of the input's own words, or T5's free generation."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import torch

from recovery_hf.core.line_cache import cached
from recovery_hf.core.reordering import MAX_TOKENS, Seq2Seq, Words, by_length, size
from recovery_hf.decoding.bag_search import bag_search
from recovery_hf.decoding.stepper import Seq2SeqStepper

Candidate = tuple[str, float]  # An order, and log₂ of its renormalised q.


def best_orders(model: Seq2Seq, scrambled: Sequence[str], beams: int) -> list[list[Candidate]]:
    """Up to `beams` orders of each line, best first; none for a line of over `MAX_TOKENS`."""
    return cached(
        "reconstructions", f"bag-1 {model.version} {beams}", scrambled, partial(_orders, model, beams)
    )


def generate(model: Seq2Seq, scrambled: Sequence[str], beams: int) -> list[str]:
    """What the model writes unconstrained; nothing for a line of over `MAX_TOKENS`."""
    return cached(
        "reconstructions", f"free-1 {model.version} {beams}", scrambled, partial(_free, model, beams)
    )


@torch.inference_mode()
def _free(model: Seq2Seq, beams: int, texts: list[str]) -> list[str]:
    lines, written = model.encode(texts), [""] * len(texts)
    for batch in by_length(list(map(size, lines)), model.model.device, MAX_TOKENS, 4096 // beams):
        limits = [size(lines[index]) + 5 for index in batch]
        ids = model.model.generate(
            **model.source([lines[index] for index in batch]),
            num_beams=beams,
            do_sample=False,
            max_new_tokens=max(limits),
        )
        for index, row, limit in zip(batch, ids, limits, strict=True):
            written[index] = model.tokenizer.decode(row[: 1 + limit], skip_special_tokens=True)
    return written


@torch.inference_mode()
def _orders(model: Seq2Seq, beams: int, texts: list[str]) -> list[list[Candidate]]:
    lines = model.encode(texts)
    found: list[list[Candidate]] = [[] for _ in texts]
    for batch in by_length(list(map(size, lines)), model.model.device, MAX_TOKENS, 4096 // beams):
        stepper = Seq2SeqStepper(model.model, model.source([lines[index] for index in batch]), beams)
        ranked = bag_search(stepper, [[lines[index]] for index in batch], renormalise=True)
        for index, orders in zip(batch, ranked, strict=True):
            spell = partial(_spell, texts[index], lines[index])
            found[index] = [(spell(words), nats / math.log(2)) for words, nats in orders]
    return found


def _spell(text: str, line: Words, order: Words) -> str:
    """The user's own spellings, so that a word which the tokenizer cannot read comes back whole."""
    spellings = defaultdict(list)
    for word, token in zip(text.split(), line, strict=True):
        spellings[token].append(word)
    return " ".join(spellings[token].pop(0) for token in order)
