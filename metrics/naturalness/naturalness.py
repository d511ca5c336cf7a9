"""Perplexity under a causal language model. The card beside this file has the definition."""

import math

import numpy as np

from .batching import like_lengths

# `evaluate` copies only the helpers that a script names, so those that the helpers need are named too.
# It would take a comment after an import for a URL.
# ruff: noqa: F401
from .errors import RecoveryError
from .files import listed
from .intervals import ratio
from .language_model import DEFAULT_MODEL, load_language_model
from .line_cache import cached
from .line_metric import LineMetric, check_whole
from .loading import Loaded
from .measures import Measures


class Naturalness(LineMetric):
    """How ordinary a line looks to a language model. It says nothing of whether the line is the right one."""

    inputs = ("predictions",)

    def _measure(
        self,
        predictions: list[str],
        *,
        model_id: str = DEFAULT_MODEL,
        max_length: int = 1024,
        batch_size: int | None = None,
        device: str | None = None,
        start_token: bool = False,
    ) -> Measures:
        """Gives `perplexity` (the mean over lines), `median_perplexity` and `corpus_perplexity`.
        `too_short` counts lines of under two tokens, which have no value; `too_long` counts cut lines.

        Args:
            predictions: One string for each line.
            model_id: A causal language model, by Hub id or folder. Default openai-community/gpt2.
            max_length: Where lines are cut, if the model's own limit is not lower. Default 1024.
            batch_size: Lines in a forward pass. By default, as many as fit a budget of tokens.
            device: A torch device. By default, the GPU if there is one.
            start_token: Begin each line with the model's start token. By default there is none.
        """
        check_whole("max_length", max_length, least=2)
        if batch_size is not None:
            check_whole("batch_size", batch_size, least=1)
        if not isinstance(start_token, bool):
            raise RecoveryError(f"start_token must be True or False, not {start_token!r}.")
        model = load_language_model(str(model_id), device)
        lines, cut = model.surprisals(predictions, max_length, batch_size, start_token), model.cut(max_length)
        each = [math.exp(line.nats / line.scored) if line.scored else None for line in lines]
        totals = [(line.nats, line.scored) for line in lines if line.scored]
        return Measures(
            {"perplexity": each},
            pooled={
                "median_perplexity": (each, lambda rows: np.median(rows[..., 0], axis=-1)),
                "corpus_perplexity": (totals, lambda rows: np.exp(ratio(rows))),
            },
            counts={"too_short": each.count(None), "too_long": sum(line.tokens > cut for line in lines)},
            settings={"model": model.version, "max_length": cut}
            | ({"start_token": "yes"} if start_token else {}),
        )
