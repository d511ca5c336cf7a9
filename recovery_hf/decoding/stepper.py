"""Run a model a token at a time over a batch whose rows finish, fork and change places."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import torch
from torch import Tensor
from tqdm import tqdm
from transformers import Cache, DynamicLayer, PreTrainedModel

from recovery_hf.models.prompt import Prefix
from recovery_hf.standalone.reordering import headless

_CACHE_BYTES = 2**31
# Every row attends over the longest row's width, so one very long line would slow a whole batch.
_MOST_PADDING = 256


class Stepper(Protocol):
    """Rows start as `beams` copies of each line. `head` turns their last states, `hidden`, into logits."""

    beams: int
    head: Any
    hidden: Tensor

    def step(self, rows: Tensor, tokens: Tensor) -> None:
        """Make new row i the old row `rows[i]` followed by `tokens[i]`."""


class Seq2SeqStepper:
    """For an encoder-decoder. Rows stay in the order of their lines."""

    hidden: Tensor

    def __init__(self, network: PreTrainedModel, source: Mapping[str, Tensor], beams: int) -> None:
        self.beams, self.head, self._network = beams, network.get_output_embeddings(), network
        self._states, self._mask = network.get_encoder()(**source).last_hidden_state, source["attention_mask"]
        self._run(torch.full_like(self._mask[:, 0], network.config.decoder_start_token_id), None)
        copies = torch.arange(len(self._mask), device=network.device).repeat_interleave(beams)
        self._select(copies)
        self.hidden = self.hidden[copies]

    def step(self, rows: Tensor, tokens: Tensor) -> None:
        self._select(rows)
        self._run(tokens, self._cache)

    def _select(self, rows: Tensor) -> None:
        self._cache.self_attention_cache.reorder_cache(rows)
        # A line's beams share its source, whose keys move only when the number of rows changes.
        if len(rows) != len(self._states):
            self._cache.cross_attention_cache.reorder_cache(rows)
            self._states, self._mask = self._states[rows], self._mask[rows]

    def _run(self, tokens: Tensor, cache: Any) -> None:
        source = {"encoder_outputs": (self._states,), "attention_mask": self._mask}
        with headless(self._network):
            output = self._network(**source, decoder_input_ids=tokens[:, None], cache=cache, use_cache=True)
        self._cache: Any = output.cache
        self.hidden = output.logits[:, -1]


class _ReservedLayer(DynamicLayer):
    """Writes into room reserved up front. The stock layer copies the whole cache at every step."""

    def __init__(self, rows: int, capacity: int) -> None:
        super().__init__()
        self._shape = rows, capacity

    def update(self, keys: Tensor, values: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
        rows, heads, new, width = keys.shape
        if not self.is_initialized:
            self.lazy_initialization(keys, values)
            self._store = keys.new_empty((2, self._shape[0], heads, self._shape[1], width))
        start = self.get_seq_length()
        self._store[0, :rows, :, start : start + new] = keys
        self._store[1, :rows, :, start : start + new] = values
        self.keys, self.values = self._store[:, :rows, :, : start + new]
        return self.keys, self.values

    def copy(self, sources: Tensor, targets: Tensor, columns: Tensor) -> None:
        self._store[:, targets, :, columns] = self._store[:, sources, :, columns]


class CausalStepper:
    """For a causal LM, which reads each prefix and then at most `steps` more tokens."""

    hidden: Tensor

    def __init__(self, network: PreTrainedModel, prefixes: Sequence[Prefix], steps: int, beams: int) -> None:
        self.beams, self.head = beams, network.get_output_embeddings()
        self._body, device = network.base_model, network.device
        width = max(len(prefix.ids) for prefix in prefixes)

        def left_padded(rows: Sequence[list[int]]) -> Tensor:
            return torch.tensor([[0] * (width - len(row)) + row for row in rows], device=device)

        layers = range(network.config.num_hidden_layers)
        self._cache = Cache(layers=[_ReservedLayer(len(prefixes) * beams, width + steps) for _ in layers])
        # The row that computed each cache entry, or -1 where there is none.
        self._origins = torch.full((len(prefixes) * beams, width + steps), -1, device=device)
        self._mask = left_padded([[1] * len(prefix.ids) for prefix in prefixes])
        self._positions = left_padded([prefix.positions for prefix in prefixes])
        self._run(left_padded([prefix.ids for prefix in prefixes]))
        copies = torch.arange(len(prefixes), device=device).repeat_interleave(beams)
        self._select(copies)
        self.hidden = self.hidden[copies]

    def step(self, rows: Tensor, tokens: Tensor) -> None:
        self._select(rows)
        self._mask = torch.nn.functional.pad(self._mask, (0, 1), value=1)
        self._positions = self._positions[:, -1:] + 1
        self._run(tokens[:, None])

    def _select(self, rows: Tensor) -> None:
        # A line's beams share most of their past, and copying it all would cost more than the model does.
        wanted = self._origins[rows]
        targets, columns = (wanted != self._origins[: len(rows)]).nonzero(as_tuple=True)
        if len(targets):
            self._origins[: len(rows)] = wanted
            for layer in self._cache.layers:
                layer.copy(rows[targets], targets, columns)
        self._mask, self._positions = self._mask[rows], self._positions[rows]

    def _run(self, ids: Tensor) -> None:
        states = self._body(
            ids, cache=self._cache, attention_mask=self._mask, position_ids=self._positions, use_cache=True
        )
        (rows, new), end = ids.shape, self._mask.shape[1]
        self._origins[:rows, end - new : end] = torch.arange(rows, device=ids.device)[:, None]
        self.hidden = states.last_hidden_state[:, -1]


def batches(network: PreTrainedModel, lengths: Sequence[int], size: int, beams: int) -> Iterator[list[int]]:
    """Indices in batches, longest first, of at most `size` lines and 2 GiB of cache."""
    config = network.config
    token_bytes = 2 * config.num_hidden_layers * config.hidden_size * network.dtype.itemsize
    waiting = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    with tqdm(total=len(lengths), desc="Decoding", unit="line", leave=False, delay=2, disable=None) as bar:
        start = 0
        while start < len(waiting):
            fits = _CACHE_BYTES // (token_bytes * lengths[waiting[start]] * beams)
            batch = waiting[start : start + max(1, min(size, fits))]
            batch = [index for index in batch if lengths[batch[0]] - lengths[index] <= _MOST_PADDING]
            yield batch
            start += len(batch)
            bar.update(len(batch))
