"""What a causal language model makes of each line, cached on disk by text and model version."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch

from .batching import like_lengths
from .line_cache import cached
from .loading import CAUSAL, Loaded, load

DEFAULT_MODEL = "openai-community/gpt2"


class Surprisal(NamedTuple):
    """`nats` is summed over the `scored` tokens: all but the first, up to the cut. `tokens` is before it."""

    nats: float
    scored: int
    tokens: int


class LanguageModel(Loaded):
    def cut(self, max_length: int) -> int:
        return min(max_length, getattr(self.model.config, "max_position_embeddings", None) or max_length)

    def surprisals(self, texts: Sequence[str], max_length: int, batch_size: int | None) -> list[Surprisal]:
        cut = self.cut(max_length)
        compute = partial(self._measure, cut, batch_size)
        return [
            Surprisal(*row) for row in cached("perplexities", f"nats-1 {self.version} {cut}", texts, compute)
        ]

    @torch.inference_mode()
    def _measure(self, cut: int, batch_size: int | None, texts: list[str]) -> list[Surprisal]:
        encoded = self.tokenizer(texts, add_special_tokens=False, split_special_tokens=True, verbose=False)
        lines = [ids[:cut] for ids in encoded["input_ids"]]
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
            for total, line, whole in zip(nats, lines, encoded["input_ids"], strict=True)
        ]


def load_language_model(model_id: str, device: str | None = None) -> LanguageModel:
    return LanguageModel(**vars(load(model_id, CAUSAL, device)))
