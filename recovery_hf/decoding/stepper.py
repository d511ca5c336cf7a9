"""Run a model a token at a time over a batch whose rows finish, fork and change places."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any

import torch
from torch import Tensor, nn
from tqdm import tqdm
from transformers import Cache, DynamicCache, DynamicLayer, PreTrainedModel

from recovery_hf.core.batching import like_lengths
from recovery_hf.core.errors import RecoveryError, first_line
from recovery_hf.core.reordering import headless
from recovery_hf.models.prompt import Prefix

# The limits of a batch. On CUDA they follow from the free memory instead.
_CACHE_BYTES, _LINES = 2**31, 128
# A search holds a few copies of each beam's logits.
_BYTES_PER_LOGIT = 16
# This much padding costs less than another batch would, except for a wide model on a CPU.
_FREE_PADDING = 256
_WIDE = 512
# An opening that all lines share, such as solved examples, is read once if it is at least this long.
_LEAST_SHARED = 32


class Head:
    """From last states to logits, often just a few. Cohere and Granite scale them, and Gemma 2 caps them."""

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
        bias = getattr(self._layer, "bias", None)
        if bias is not None:
            logits = logits + bias[ids][:, None]
        return self._adjusted(logits)

    def _adjusted(self, logits: Tensor) -> Tensor:
        if self._scale != 1:
            logits = logits * self._scale
        return (logits / self._cap).tanh() * self._cap if self._cap else logits


class Seq2SeqStepper:
    """For an encoder-decoder. Rows stay in the order of their lines."""

    hidden: Tensor

    def __init__(self, network: PreTrainedModel, source: Mapping[str, Tensor], beams: int) -> None:
        self.beams, self.head, self._network = beams, Head(network), network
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
        self.beams, self.head = beams, Head(network)
        self._body, device = network.base_model, network.device
        self._takes_positions = "position_ids" in inspect.signature(type(network).forward).parameters
        width = max(len(prefix.ids) for prefix in prefixes)
        config = network.config.get_text_config()
        attends = [kind.endswith("attention") and "linear" not in kind for kind in _layers(config)]
        self._reserved, self._attends = all(attends), any(attends)
        if self._reserved:
            self._cache = Cache(
                layers=[_ReservedLayer(len(prefixes) * beams, width + steps) for _ in attends]
            )
        else:  # Recurrent layers keep states of their own kind.
            self._cache = DynamicCache(config=config)
        # Padding then lies between the shared opening and the rest, where a window would count it.
        may_share = self._reserved and self._takes_positions and width + steps <= _window(config)
        shared = _shared_opening(prefixes) if may_share else 0

        def padded(rows: Sequence[list[int]]) -> Tensor:
            filled = [row[:shared] + [0] * (width - len(row)) + row[shared:] for row in rows]
            return torch.tensor(filled, device=device)

        # The row that computed each cache entry, or -1 where there is none.
        self._origins = torch.full((len(prefixes) * beams, width + steps), -1, device=device)
        ids, positions = padded([p.ids for p in prefixes]), padded([p.positions for p in prefixes])
        mask = padded([[1] * len(prefix.ids) for prefix in prefixes])
        lines = torch.arange(len(prefixes), device=device)
        if shared:
            self._mask, self._positions = mask[:1, :shared], positions[:1, :shared]
            self._run(ids[:1, :shared])
            self._select(torch.zeros_like(lines))
        self._mask, self._positions = mask, positions[:, shared:]
        self._run(ids[:, shared:])
        copies = lines.repeat_interleave(beams)
        self._select(copies)
        self.hidden = self.hidden[copies]

    def step(self, rows: Tensor, tokens: Tensor) -> None:
        self._select(rows)
        self._mask = torch.nn.functional.pad(self._mask, (0, 1), value=1)
        self._positions = self._positions[:, -1:] + 1
        self._run(tokens[:, None])

    def _select(self, rows: Tensor) -> None:
        self._mask, self._positions = self._mask[rows], self._positions[rows]
        if not self._reserved:
            self._cache.reorder_cache(rows)
            return
        # A line's beams share most of their past, and copying it all would cost more than the model does.
        wanted = self._origins[rows]
        targets, columns = (wanted != self._origins[: len(rows)]).nonzero(as_tuple=True)
        if len(targets):
            self._origins[: len(rows)] = wanted
            for layer in self._cache.layers:
                layer.copy(rows[targets], targets, columns)

    def _run(self, ids: Tensor) -> None:
        positions = {"position_ids": self._positions} if self._takes_positions else {}
        mask = self._mask if self._attends else self._mask[:, -ids.shape[1] :]
        states = self._body(ids, cache=self._cache, attention_mask=mask, use_cache=True, **positions)
        (rows, new), end = ids.shape, self._mask.shape[1]
        self._origins[:rows, end - new : end] = torch.arange(rows, device=ids.device)[:, None]
        self.hidden = states.last_hidden_state[:, -1]


# Rows start as `beams` copies of each line, and `head` turns their last states, `hidden`, into logits.
# `step(rows, tokens)` makes new row i the old row `rows[i]` followed by `tokens[i]`.
Stepper = CausalStepper | Seq2SeqStepper


def _layers(config: Any) -> list[str]:
    kinds = getattr(config, "layer_types", None) or getattr(config, "layers_block_type", None)
    return list(kinds or ["full_attention"] * config.num_hidden_layers)


def _window(config: Any) -> float:
    """How far back every layer sees."""
    sizes = (
        getattr(config, name, None) for name in ("sliding_window", "window_size", "attention_chunk_size")
    )
    return min(filter(None, sizes), default=torch.inf)


def _shared_opening(prefixes: Sequence[Prefix]) -> int:
    """Each line keeps a token of its own, whose state the search starts from."""
    columns = zip(*(prefix.ids[:-1] for prefix in prefixes), strict=False)
    shared = len(list(takewhile(lambda column: len(set(column)) == 1, columns)))
    return shared if shared >= _LEAST_SHARED else 0


def batches(network: PreTrainedModel, lengths: Sequence[int], size: int, beams: int) -> Iterator[list[int]]:
    """Indices in batches of at most `size` lines, or with 0 as many as suit the device. Shows progress."""
    config = network.config.get_text_config()
    token_bytes = 2 * config.num_hidden_layers * config.hidden_size * network.dtype.itemsize * beams
    if network.device.type == "cuda":
        # A step takes about as long for many lines as for few, so only memory ends a batch. A quarter each
        # goes to the cache and the logits, which leaves room for reading the prefixes.
        cache_bytes, free_padding = _free_memory(network.device) // 4, max(lengths, default=0)
        lines = cache_bytes // (_BYTES_PER_LOGIT * config.vocab_size * beams)
    else:
        pays_for_padding = network.device.type == "cpu" and config.hidden_size >= _WIDE
        cache_bytes, lines, free_padding = _CACHE_BYTES, _LINES, 0 if pays_for_padding else _FREE_PADDING
    with tqdm(total=len(lengths), desc="Decoding", unit="line", leave=False, delay=2, disable=None) as bar:
        for batch in like_lengths(
            dict(enumerate(lengths)), cache_bytes // token_bytes, size or lines, free_padding
        ):
            yield batch
            bar.update(len(batch))


def _free_memory(device: torch.device) -> int:
    """With what torch has reserved and is not using, as after a training step."""
    spare = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + spare


@torch.inference_mode()
def check_steppable(network: PreTrainedModel) -> None:
    """Refuse an architecture for which our steps do not give the logits of its own forward pass."""
    lines, device = [[5, 6, 7], [8]], network.device
    refusal = f"{network.config.model_type} models cannot be decoded here"
    try:
        stepper = CausalStepper(network, [Prefix(ids, list(range(len(ids)))) for ids in lines], 1, 1)
        stepper.step(torch.tensor([1, 0], device=device), torch.tensor([9, 9], device=device))
        ours = stepper.head(stepper.hidden).float()
    except Exception as error:  # Each architecture fails in its own way.
        raise RecoveryError(f"{refusal} ({first_line(error)}).") from error
    whole = [network(torch.tensor([[*ids, 9]], device=device)).logits[0, -1] for ids in reversed(lines)]
    theirs = torch.stack(whole).float()
    if ours.shape != theirs.shape or (ours - theirs).abs().max() > 0.01 * (theirs.max() - theirs.min()):
        raise RecoveryError(f"{refusal}: token by token, their logits differ from those of a whole pass.")
