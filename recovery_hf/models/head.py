"""From a language model's last states to its logits. Searches and losses often need just a few of them."""

from typing import Any

from torch import Tensor, nn
from transformers import PreTrainedModel


class Head:
    """The output layer, and what some architectures do after it: Cohere and Granite scale, Gemma 2 caps."""

    def __init__(self, network: PreTrainedModel) -> None:
        self._layer: Any = network.get_output_embeddings()
        self._table: Any = network.get_input_embeddings()
        config = network.config.get_text_config()
        # MPT's config has a `logit_scale` too, which its model never reads.
        self._scale = getattr(network, "logit_scale", 1) / (getattr(config, "logits_scaling", None) or 1)
        self._cap = getattr(config, "final_logit_softcapping", None)

    @property
    def weight(self) -> Tensor:
        return self._layer.weight

    def rows(self, ids: Tensor) -> Tensor:
        """Some rows of `weight`: if it is tied, through the embedding module, which training may watch."""
        is_tied = type(self._table) is nn.Embedding and self._table.weight is self.weight
        return self._table(ids) if is_tied else nn.functional.embedding(ids, self.weight)

    def __call__(self, states: Tensor) -> Tensor:
        return self._adjusted(self._layer(states))

    def some_logits(self, states: Tensor, rows: Tensor, ids: Tensor) -> Tensor:
        """[lines, n, k] logits of each line's k `ids`, from its n `states` and those `rows` of `weight`."""
        logits = states @ rows.mT
        if (bias := getattr(self._layer, "bias", None)) is not None:
            logits = logits + bias[ids][:, None]
        return self._adjusted(logits)

    def _adjusted(self, logits: Tensor) -> Tensor:
        if self._scale != 1:
            logits = logits * self._scale
        return (logits / self._cap).tanh() * self._cap if self._cap else logits
