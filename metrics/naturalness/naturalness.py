"""Perplexity under a causal language model. The card beside this file has the definition."""

# `evaluate` copies only the helpers that a script names, so those that the helpers need are named too.
# It would take a comment after an import for a URL.
# ruff: noqa: F401

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from .batching import like_lengths
from .errors import RecoveryError
from .files import listed
from .intervals import Measures, ratio
from .lang import AUTO, PERPLEXITY_MODEL, given_or_found
from .line_cache import cached
from .line_measure import LineMeasure
from .line_metric import LineMetric, check_whole
from .loading import CAUSAL, Loaded, context_limit, load, start_ids, start_token
from .words import visible


class Surprisal(NamedTuple):
    """`nats` is summed over the `scored` tokens, of the line's `tokens` in all."""

    nats: float
    scored: int
    tokens: int


class Window(NamedTuple):
    """Some ids of a line. The last `scored` of them are scored, and the rest are their context."""

    line: int
    ids: list[int]
    scored: int


class Naturalness(LineMetric):
    """How ordinary a line looks to a language model. It says nothing of whether the line is the right one."""

    inputs = ("predictions",)
    version = "2.0"

    def _measure(
        self,
        predictions: list[str],
        *,
        model_id: str = AUTO,
        lang: str | None = None,
        convention: str = "exact",
        max_length: int = 1024,
        batch_size: int | None = None,
        device: str | None = None,
        start_token: bool | None = None,
    ) -> Measures:
        """Gives `perplexity` (the mean over lines), `median_perplexity` and `corpus_perplexity`.
        `too_short` counts lines with no token to score, which have no value; `too_long` counts lines that
        are longer than one window.

        Args:
            predictions: One string for each line.
            model_id: A causal language model, by Hub id or folder. Default, for English alone: GPT-2.
            lang: The natural language, such as `de`. Default: found from the predictions.
            max_length: The tokens in a window, if the model's own limit is not lower. Default 1024.
            batch_size: Windows in a forward pass. By default, as many as fit a budget of tokens.
            device: A torch device. By default, the GPU if there is one.
            start_token: Begin each line with the model's start token. Default: as its tokenizer does.
        """
        check_whole("max_length", max_length, least=2)
        if batch_size is not None:
            check_whole("batch_size", batch_size, least=1)
        if not isinstance(start_token, bool | None):
            raise RecoveryError(f"start_token must be True or False, not {start_token!r}.")
        if model_id == AUTO:
            model_id = _default_model(given_or_found(lang, predictions))
        model = load(str(model_id), CAUSAL, device)
        size = min(max_length, context_limit(model.model.config) or max_length)
        whole = convention != "paper"
        start = _start(model, start_token if whole else bool(start_token))
        compute = partial(_surprisals, model, start, size, whole, batch_size)
        key = f"nats-2 {model.version} {size} {start} {whole}"
        lines = [Surprisal(*row) for row in cached("perplexities", key, predictions, compute)]
        each = [math.exp(line.nats / line.scored) if line.scored else None for line in lines]
        totals = [(line.nats, line.scored) if line.scored else None for line in lines]
        settings = {"model": model.version, "max_length": size}
        if start:
            settings["start_token"] = "yes"
        return Measures(
            {"perplexity": each},
            pooled={
                "median_perplexity": (each, lambda rows: np.median(rows[..., 0], axis=-1)),
                "corpus_perplexity": (totals, lambda rows: np.exp(ratio(rows))),
            },
            counts={"too_short": each.count(None), "too_long": sum(line.tokens > size for line in lines)},
            settings=settings,
        )


def _default_model(lang: str) -> str:
    if lang != "en":
        raise RecoveryError(
            f"The default model, GPT-2, knows English, and the text is in `{lang}`. Give model_id= a "
            "language model for it, or lang='en' if the text was misjudged."
        )
    return PERPLEXITY_MODEL


def _start(model: Loaded, wanted: bool | None) -> list[int]:
    """The ids that go before each line. If nothing else is `wanted`, they are the tokenizer's own."""
    if wanted is False:
        return []
    own = start_ids(model.tokenizer)
    return [start_token(model.tokenizer)] if wanted and not own else own


def _windows(line: int, ids: list[int], start: list[int], size: int, whole: bool) -> list[Window]:
    """After the first window, each moves on by half its size, so every token is scored once, in context."""
    ids = start + ids
    done = min(len(ids), size)
    windows = [Window(line, ids[:done], done - max(len(start), 1))]
    while whole and done < len(ids):
        end = min(len(ids), done + size // 2)
        windows.append(Window(line, start + ids[end - size + len(start) : end], end - done))
        done = end
    return [window for window in windows if window.scored > 0]


@torch.inference_mode()
def _surprisals(
    model: Loaded, start: list[int], size: int, whole: bool, batch_size: int | None, texts: list[str]
) -> list[Surprisal]:
    encoded = model.tokenizer(texts, add_special_tokens=False, split_special_tokens=True, verbose=False)
    lines = encoded["input_ids"]
    windows = [window for line, ids in enumerate(lines) for window in _windows(line, ids, start, size, whole)]
    nats, scored = [0.0] * len(lines), [0] * len(lines)
    device = model.model.device
    sizes = {index: len(window.ids) for index, window in enumerate(windows)}
    tokens = 512 if device.type == "cpu" else 8192
    for batch in like_lengths(sizes, rows=batch_size) if batch_size else like_lengths(sizes, tokens):
        # Padding on the right needs no mask: a causal model never looks at it.
        rows = [torch.tensor(windows[index].ids) for index in batch]
        ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).to(device)
        logits = model.model(input_ids=ids[:, :-1], use_cache=False).logits
        for row, index in enumerate(batch):
            window = windows[index]
            first, end = len(window.ids) - window.scored, len(window.ids)
            guesses, targets = logits[row, first - 1 : end - 1], ids[row, first:end]
            nats[window.line] += torch.nn.functional.cross_entropy(guesses, targets, reduction="sum").item()
            scored[window.line] += window.scored
    return [Surprisal(nats[line], scored[line], len(start) + len(ids)) for line, ids in enumerate(lines)]
