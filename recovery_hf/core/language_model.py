"""What a causal language model makes of each line, cached on disk by text and model version."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import torch

from .batching import like_lengths
from .errors import RecoveryError
from .line_cache import cached
from .loading import CAUSAL, Loaded, load

DEFAULT_MODEL = "openai-community/gpt2"


class Surprisal(NamedTuple):
    """`nats` is summed over the `scored` tokens: all but the first, up to the cut. `tokens` is before it."""

    nats: float
    scored: int
    tokens: int


def start_ids(tokenizer: Any) -> list[int]:
    """What the tokenizer itself puts before a text: a start token for Llama and Gemma, nothing for GPT-2."""
    encoded = tokenizer("a", return_special_tokens_mask=True)
    return list(encoded["input_ids"][: encoded["special_tokens_mask"].index(0)])


class LanguageModel(Loaded):
    def cut(self, max_length: int) -> int:
        return min(max_length, getattr(self.model.config, "max_position_embeddings", None) or max_length)

    def surprisals(
        self, texts: Sequence[str], max_length: int, batch_size: int | None, start_token: bool = False
    ) -> list[Surprisal]:
        """With `start_token`, a line begins with that, so its own first token is scored too."""
        cut, start = self.cut(max_length), self._start() if start_token else []
        compute = partial(self._measure, cut, batch_size, start)
        key = f"nats-1 {self.version} {cut}" + " start" * start_token
        return [Surprisal(*row) for row in cached("perplexities", key, texts, compute)]

    def _start(self) -> list[int]:
        known = [*start_ids(self.tokenizer), self.tokenizer.bos_token_id, self.tokenizer.eos_token_id]
        if not (found := [token for token in known if token is not None]):
            raise RecoveryError(f"{self.version} has no token that starts or ends a text.")
        return found[:1]

    @torch.inference_mode()
    def _measure(
        self, cut: int, batch_size: int | None, start: list[int], texts: list[str]
    ) -> list[Surprisal]:
        encoded = self.tokenizer(texts, add_special_tokens=False, split_special_tokens=True, verbose=False)
        wholes = [start + ids for ids in encoded["input_ids"]]
        lines = [ids[:cut] for ids in wholes]
        nats = [0.0] * len(lines)
        device = self.model.device
        sizes = {index: len(line) for index, line in enumerate(lines) if len(line) > 1}
        tokens = 512 if device.type == "cpu" else 8192
        for batch in like_lengths(sizes, rows=batch_size) if batch_size else like_lengths(sizes, tokens):
            # Padding on the right needs no mask: a causal model never looks at it.
            rows = [torch.tensor(lines[index]) for index in batch]
            ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).to(device)
            logits = self.model(input_ids=ids[:, :-1], use_cache=False).logits
            for row, index in enumerate(batch):
                n = len(lines[index]) - 1
                loss = torch.nn.functional.cross_entropy(
                    logits[row, :n], ids[row, 1 : n + 1], reduction="sum"
                )
                nats[index] = loss.item()
        return [
            Surprisal(total, max(len(line) - 1, 0), len(whole))
            for total, line, whole in zip(nats, lines, wholes, strict=True)
        ]


def load_language_model(model_id: str, device: str | None = None) -> LanguageModel:
    return LanguageModel(**vars(load(model_id, CAUSAL, device)))
