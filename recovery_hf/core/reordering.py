"""The two terms of PMI: q(s given t) from a reordering model, and p(s) from T5 or a causal language model.

Every probability is of a whole sentence, its end included, and is cached on disk by text and model version.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch import Tensor

from .bags import Token, bag_losses, make_bags
from .batching import like_lengths
from .errors import RecoveryError
from .lang import ENGLISH_MODELS
from .likelihood import log_probabilities
from .line_cache import cached
from .loading import Loaded, context_limit, load, start_token
from .words import chance_bits

MAX_TOKENS = 512
Words = list[Token]


class WordReader(Loaded):
    def encode(self, texts: Sequence[str]) -> list[Words]:
        """Each line's words, encoded one by one so that a word has the same pieces wherever it stands."""
        words = list({word for text in texts for word in text.split()})
        if not words:
            return [[] for _ in texts]
        unknown, special = self.tokenizer.unk_token_id, set(self.tokenizer.all_special_ids)
        encoded = self.tokenizer(words, add_special_tokens=False, split_special_tokens=True, verbose=False)
        # T5's own vocabulary spells `</s>`, so splitting special tokens is not enough to keep text as text.
        pieces = {
            word: tuple(unknown if piece in special else piece for piece in ids) or (unknown,)
            for word, ids in zip(words, encoded["input_ids"], strict=True)
        }
        return [[pieces[word] for word in text.split()] for text in texts]

    def has_unknown(self, line: Words) -> bool:
        return any(self.tokenizer.unk_token_id in word for word in line)


class ReorderingModel(WordReader, ABC):
    """q(s given t)."""

    @property
    @abstractmethod
    def objective(self) -> str:
        """`bag`, if it only ever chooses among the orders of its input."""

    @property
    @abstractmethod
    def base_model(self) -> str | None:
        """The pre-trained model that it is, or that it started from."""

    @abstractmethod
    def log2_q(self, scrambled: Sequence[str], texts: Sequence[str], renormalise: bool) -> list[float | None]:
        """None for a line that is too long. With `renormalise`, q ranges over the orders of its words."""

    def ranks_at_chance(self, texts: Sequence[str]) -> bool:
        """Whether it fails the test that a model must pass where its redundancy is only an upper bound."""
        return False


class Seq2Seq(ReorderingModel):
    @property
    def objective(self) -> str:
        return getattr(self.model.config, "reordering_objective", "standard")

    @property
    def base_model(self) -> str | None:
        return getattr(self.model.config, "reordering_base_model", None)

    def source(self, lines: Sequence[Words]) -> dict[str, Tensor]:
        return masked([[*chain(*line), self.tokenizer.eos_token_id] for line in lines], self.model.device)

    def nats(self, sources: Sequence[Words], targets: Sequence[Words], renormalise: bool) -> Tensor:
        """−ln q of each target."""
        model = self.model
        end = [] if renormalise else [self.tokenizer.eos_token_id]
        labels = padded([[*chain(*line), *end] for line in targets], model.device)
        before = torch.nn.functional.pad(labels[:, :-1], (1, 0), value=model.config.decoder_start_token_id)
        inputs = self.source(sources) | {"decoder_input_ids": before.clamp(min=0), "use_cache": False}
        if not renormalise:
            return summed_nats(model(**inputs).logits, labels)
        bags = make_bags([[line] for line in targets], model.device)
        with headless(model) as head:
            logits = model(**inputs).logits.float() @ head.weight[bags.piece].float().mT
        losses = bag_losses(bags, logits).split([size(line) for line in targets])
        return torch.stack([line.sum() for line in losses])

    def log2_q(self, scrambled: Sequence[str], texts: Sequence[str], renormalise: bool) -> list[float | None]:
        keys = [
            " ".join(t.split()) + "\n" + " ".join(s.split()) for t, s in zip(scrambled, texts, strict=True)
        ]
        return cached("reorderings", f"q-1 {self.version} {renormalise}", keys, partial(self._q, renormalise))

    @torch.inference_mode()
    def _q(self, renormalise: bool, keys: list[str]) -> list[float | None]:
        sources, targets = (self.encode([key.split("\n")[side] for key in keys]) for side in (0, 1))
        sizes = [max(size(source), size(target)) for source, target in zip(sources, targets, strict=True)]
        bits: list[float | None] = [None] * len(keys)
        for batch in by_length(sizes, self.model.device, MAX_TOKENS):
            nats = self.nats([sources[i] for i in batch], [targets[i] for i in batch], renormalise)
            for index, value in zip(batch, nats.tolist(), strict=True):
                bits[index] = -value / math.log(2)
        return bits


class Prior(WordReader):
    """p(s): an encoder-decoder given an empty source, or a causal model between start and end tokens."""

    def log2_p(self, texts: Sequence[str]) -> list[float | None]:
        if self.model.config.is_encoder_decoder:
            return Seq2Seq(self.model, self.tokenizer, self.version).log2_q([""] * len(texts), texts, False)
        return cached("priors", f"p-1 {self.version}", [" ".join(text.split()) for text in texts], self._p)

    def _p(self, texts: list[str]) -> list[float | None]:
        start, end = start_token(self.tokenizer), self.tokenizer.eos_token_id
        encoded = self.tokenizer(texts, add_special_tokens=False, split_special_tokens=True, verbose=False)
        lines = [[start, *ids, end] for ids in encoded["input_ids"]]
        limit = context_limit(self.model.config) or MAX_TOKENS
        # The last token is only predicted, so it needs no position.
        found = log_probabilities(self.model, [ids if len(ids) - 1 <= limit else [] for ids in lines])
        return [float(nats.sum()) / math.log(2) if len(nats) else None for nats in found]


@dataclass(frozen=True)
class Bits:
    """What the models make of one scrambling. A blind guess at the order needs `chance_bits`."""

    log2_q: float
    log2_p: float
    pmi: float
    pmi_per_word: float
    order_information: float
    chance_bits: float
    redundancy: float | None


def measure_bits(
    model: ReorderingModel, prior: Prior, scrambled: Sequence[str], texts: Sequence[str], renormalise: bool
) -> list[Bits | None]:
    """None for a line that is too long for either model."""
    log2_q, log2_p = model.log2_q(scrambled, texts, renormalise), prior.log2_p(texts)
    among_orders = model.log2_q(scrambled, texts, renormalise=True)
    return list(map(_bits, texts, log2_q, log2_p, among_orders))


def _bits(text: str, log2_q: float | None, log2_p: float | None, among_orders: float | None) -> Bits | None:
    if log2_q is None or log2_p is None or among_orders is None:
        return None
    pmi, chance = log2_q - log2_p, chance_bits(text)
    information = 0 - among_orders if chance else 0.0  # Plain negation could give -0.0.
    redundancy = 1 - information / chance if chance else None
    return Bits(log2_q, log2_p, pmi, pmi / len(text.split()), information, chance, redundancy)


def with_unknown(model: ReorderingModel, prior: Prior, texts: Sequence[str]) -> list[bool]:
    """Whether either model reads some of each text as <unk>, and so would score another sentence."""
    lines = zip(model.encode(texts), prior.encode(texts), strict=True)
    return [model.has_unknown(for_q) or prior.has_unknown(for_p) for for_q, for_p in lines]


def model_lang(name: str, config: Any) -> str | None:
    """The natural language that a model is for, if that is known."""
    base = getattr(config, "reordering_base_model", None) or name
    return getattr(config, "reordering_lang", "en" if ENGLISH_MODELS.fullmatch(base) else None)


def check_lang(name: str, config: Any, lang: str, remedy: str) -> None:
    known = model_lang(name, config)
    if known and known != lang:
        raise RecoveryError(
            f"{name} is a model of `{known}`, and the text is in `{lang}`. Give a model of that natural "
            f"language as {remedy}. If the text is in `{known}`, say so with --lang or `lang`."
        )


def check_models_lang(model: ReorderingModel, prior: Prior, lang: str) -> None:
    for loaded, option in ((model, "`reordering_model`"), (prior, "`prior`")):
        check_lang(loaded.version.rpartition("@")[0], loaded.model.config, lang, option)


def size(line: Words) -> int:
    return sum(map(len, line))


def padded(rows: Sequence[Sequence[int]], device: Any) -> Tensor:
    """Rows filled on the right with −100, which losses pass over."""
    width = max(map(len, rows))
    return torch.tensor([[*row, *[-100] * (width - len(row))] for row in rows], device=device)


def masked(rows: Sequence[Sequence[int]], device: Any) -> dict[str, Tensor]:
    ids = padded(rows, device)
    return {"input_ids": ids.clamp(min=0), "attention_mask": (ids >= 0).long()}


def by_length(sizes: Sequence[int], device: Any, limit: int, tokens: int = 512) -> Iterator[list[int]]:
    """Indices of the lines within `limit`, longest first, in batches of about `tokens` on a CPU."""
    fitting = {index: count for index, count in enumerate(sizes) if count <= limit}
    return like_lengths(fitting, tokens * (1 if device.type == "cpu" else 16))


@contextmanager
def headless(model: Any) -> Iterator[Any]:
    """Make `logits` the last hidden states. A bag needs a few rows of the output layer, not all 32,000."""
    head = model.get_output_embeddings()
    model.set_output_embeddings(torch.nn.Identity())
    try:
        yield head
    finally:
        model.set_output_embeddings(head)


def summed_nats(logits: Tensor, labels: Tensor) -> Tensor:
    losses = torch.nn.functional.cross_entropy(
        logits.flatten(0, 1).float(), labels.flatten(), reduction="none"
    )
    return losses.view(labels.shape).sum(1)


def continuation_nats(model: Any, pairs: Sequence[tuple[list[int], list[int]]]) -> Tensor:
    """−ln p of each answer after its prompt, under a causal model."""
    ids = padded([prompt + answer for prompt, answer in pairs], model.device)
    labels = padded([[-100] * len(prompt) + answer for prompt, answer in pairs], model.device)
    # Padding on the right needs no mask: a causal model never looks at it.
    return summed_nats(model(input_ids=ids[:, :-1].clamp(min=0), use_cache=False).logits, labels[:, 1:])


def renormalises(model: ReorderingModel, renormalise: bool | None) -> bool:
    """Unless told, q is renormalised exactly if the model was trained that way."""
    if renormalise is False and model.objective == "bag":
        raise RecoveryError(
            "This reordering model is a plain LM or was trained with the bag objective, so only its "
            "renormalised q means anything. Leave renormalise unset."
        )
    return model.objective == "bag" or bool(renormalise)


def prior_name(model: ReorderingModel, prior: str | None) -> str:
    """Unless told, p comes from the pre-trained model that q is, or that q started from."""
    name = prior or model.base_model
    if not name:
        raise RecoveryError(
            "The reordering model does not name a Hub model that it started from. Give `prior`: a "
            "pre-trained T5 or a causal LM. As a flag, that is --set estimation.prior=MODEL."
        )
    return str(name)


def load_prior(model_id: str, device: str | None = None) -> Prior:
    return Prior(**vars(load(model_id, device=device)))
