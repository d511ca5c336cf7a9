"""Log probabilities of many token sequences under any causal LM, with each shared prefix computed once.

The sequences form a tree. One forward pass takes its new nodes side by side, and a mask lets each see its
ancestors alone. A model that cannot be run so, such as a recurrent one, reads each sequence whole.
"""

import inspect
import math
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from os.path import commonprefix
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from transformers import Cache, DynamicLayer

from .batching import like_lengths

Ids = tuple[int, ...]

_CACHE_BYTES = 2**31
_MOST_NODES = 2**16
# New tokens in a pass. On a CPU, fewer slow the matrix products, and more waste attention on strangers.
_CPU_PASS, _GPU_PASS = 192, 2048
# `log_probabilities` starts a new tree after this many passes' worth of tokens.
_PASSES_A_TREE = 16
# Weak, so that a model which its user has dropped is freed.
_tried: WeakKeyDictionary[Any, float] = WeakKeyDictionary()


class Reading(NamedTuple):
    """Natural logs of probabilities."""

    tokens: np.ndarray  # of each token but the first
    following: np.ndarray  # of each of the tree's ids, as the next token


class PrefixTree:
    """Reads sequences of at most `longest` tokens, all of them among `ids`.

    It keeps up to 2 GiB of keys and values. The least recently used go, and are computed again if needed.
    """

    def __init__(self, network: Any, ids: Iterable[int], longest: int, share: bool | None = None) -> None:
        self._network, self._ids = network, sorted(set(ids))
        self.column = {token: column for column, token in enumerate(self._ids)}
        self._shares = longest <= _longest_shared(network) if share is None else share
        self._pass_size = _pass_size(network)
        self._capacity = max(min(_CACHE_BYTES // _token_bytes(network), _MOST_NODES), 2 * longest)
        # A pass ends once it attends to this many nodes, so that none of them can be evicted meanwhile.
        self._widest = min(8 * self._pass_size, self._capacity - longest)
        self._slots: OrderedDict[Ids, int] = OrderedDict()
        self._following = np.empty((self._capacity, len(self._ids)), dtype=np.float32)
        layers = network.config.get_text_config().num_hidden_layers
        self._layers = [_SlotLayer(self._capacity) for _ in range(layers)]
        self.computed = 0

    @torch.inference_mode()
    def read(self, sequences: Sequence[Ids]) -> list[Reading]:
        read = self._read_shared if self._shares else self._read_whole
        readings = dict(read(sorted(set(sequences))))
        return [readings[ids] for ids in sequences]

    def _read_shared(self, sequences: list[Ids]) -> Iterator[tuple[Ids, Reading]]:
        paths: dict[Ids, list[int]] = {}
        new: dict[int, tuple[int, list[int]]] = {}  # For each new node's slot, its token and its path.
        in_pass: set[int] = set()
        for ids in sequences:
            # Beams of a long line share most of their tokens, and looking each prefix up is slow.
            last = next(reversed(paths), ())
            path = paths[ids] = paths.get(last, [])[: len(commonprefix([last, ids]))]  # noqa: RUF071
            for length in range(len(path) + 1, len(ids) + 1):
                is_new = ids[:length] not in self._slots
                path.append(self._slot(ids[:length]))
                if is_new:
                    new[path[-1]] = ids[length - 1], path.copy()
            in_pass.update(path)
            if len(new) >= self._pass_size or len(in_pass) >= self._widest or ids is sequences[-1]:
                if new:
                    self._compute(new)
                for done, slots in paths.items():
                    yield done, self._reading(done, self._following, slots)
                paths, new, in_pass = {}, {}, set()

    def _slot(self, prefix: Ids) -> int:
        if prefix in self._slots:
            self._slots.move_to_end(prefix)
        elif len(self._slots) < self._capacity:
            self._slots[prefix] = len(self._slots)
        else:
            self._slots[prefix] = self._slots.popitem(last=False)[1]
        return self._slots[prefix]

    def _compute(self, new: dict[int, tuple[int, list[int]]]) -> None:
        tokens, paths = zip(*new.values(), strict=True)
        slots = [*sorted(set().union(*paths) - new.keys()), *new]
        place = {slot: index for index, slot in enumerate(slots)}
        mask = np.full((len(new), len(slots)), torch.finfo(self._network.dtype).min, dtype=np.float32)
        for row, path in enumerate(paths):
            mask[row, [place[slot] for slot in path]] = 0
        device = self._network.device
        on_device = torch.tensor(slots, device=device)
        for layer in self._layers:
            layer.slots = on_device
        logits = self._network(
            input_ids=torch.tensor([tokens], device=device),
            position_ids=torch.tensor([[len(path) - 1 for path in paths]], device=device),
            attention_mask=torch.from_numpy(mask)[None, None].to(device, self._network.dtype),
            cache=Cache(layers=self._layers),
            use_cache=True,
        ).logits
        self._following[list(new)] = self._of_own_ids(logits[0])

    def _read_whole(self, sequences: list[Ids]) -> Iterator[tuple[Ids, Reading]]:
        for batch in like_lengths(dict(enumerate(map(len, sequences))), 2 * self._pass_size):
            lines = [sequences[index] for index in batch]
            # Padding on the right needs no mask: a causal model never looks at it.
            padded = [[*ids, *[0] * (len(lines[0]) - len(ids))] for ids in lines]
            given = torch.tensor(padded, device=self._network.device)
            following = self._of_own_ids(self._network(input_ids=given, use_cache=False).logits)
            for ids, rows in zip(lines, following, strict=True):
                yield ids, self._reading(ids, rows, range(len(ids)))

    def _of_own_ids(self, logits: Tensor) -> np.ndarray:
        """The log softmax at the tree's ids. It overwrites `logits`, to save a large copy."""
        self.computed += logits.shape[:-1].numel()
        logits = logits.float()
        own, peak = logits[..., self._ids], logits.amax(-1, keepdim=True)
        total = logits.sub_(peak).exp_().sum(-1, keepdim=True)
        return (own - peak - total.log()).cpu().numpy()

    def _reading(self, ids: Ids, following: np.ndarray, rows: Sequence[int]) -> Reading:
        columns = [self.column[token] for token in ids[1:]]
        return Reading(following[list(rows[:-1]), columns], following[rows[-1]].copy())


class _SlotLayer(DynamicLayer):
    """One layer's keys and values for every node. A pass attends to `slots`, which end with its new nodes."""

    slots: Tensor

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self._capacity = capacity
        self._stores: list[Tensor] = []

    def update(self, keys: Tensor, values: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        given = [states[0].transpose(0, 1) for states in (keys, values)]
        self._stores = self._stores or [new.new_empty((self._capacity, *new.shape[1:])) for new in given]
        for store, new in zip(self._stores, given, strict=True):
            store[self.slots[-len(new) :]] = new
        return tuple(store.index_select(0, self.slots).transpose(0, 1)[None] for store in self._stores)


def log_probabilities(network: Any, sequences: Sequence[Sequence[int]]) -> list[np.ndarray]:
    """For each sequence, ln p of every token but the first. Memory does not grow with their number."""
    lines = list(map(tuple, sequences))
    found = {ids: np.zeros(0, dtype=np.float32) for ids in lines}
    waiting = sorted(ids for ids in found if len(ids) > 1)
    starts = np.cumsum([len(ids) for ids in waiting]) // (_PASSES_A_TREE * _pass_size(network))
    for group in np.split(np.arange(len(waiting)), np.flatnonzero(np.diff(starts)) + 1) if waiting else ():
        batch = [waiting[index] for index in group]
        tree = PrefixTree(network, set().union(*batch), max(map(len, batch)))
        for ids, reading in zip(batch, tree.read([ids[:-1] for ids in batch]), strict=True):
            found[ids] = np.append(reading.tokens, reading.following[tree.column[ids[-1]]])
    return [found[ids] for ids in lines]


def _pass_size(network: Any) -> int:
    return _CPU_PASS if network.device.type == "cpu" else _GPU_PASS


def _token_bytes(network: Any) -> int:
    config = network.config.get_text_config()
    heads = getattr(config, "num_attention_heads", 1)
    head_width = getattr(config, "head_dim", None) or config.hidden_size // heads
    width = head_width * (getattr(config, "num_key_value_heads", None) or heads)
    return 2 * config.num_hidden_layers * width * network.dtype.itemsize


def _longest_shared(network: Any) -> float:
    """The longest sequence that the model reads rightly as part of a tree."""
    if network not in _tried:
        _tried[network] = _try_sharing(network)
    return _tried[network]


def _try_sharing(network: Any) -> float:
    config = network.config.get_text_config()
    takes_positions = "position_ids" in inspect.signature(type(network).forward).parameters
    # GPT-Neo's `window_size` counts places in the pass, whatever the mask and the positions say.
    if not takes_positions or hasattr(config, "window_size"):
        return 0
    trial = [(5, 6, 7), (5, 8, 9, 6), (7, 6)]
    shared, whole = (PrefixTree(network, range(10), 4, share) for share in (True, False))
    try:
        shared.read(trial[:1])
        pairs = zip(shared.read(trial), whole.read(trial), strict=True)
        if not all(np.allclose(ours.following, theirs.following, atol=1e-3) for ours, theirs in pairs):
            return 0
    except Exception:  # Each architecture fails in its own way.
        return 0
    windows = (getattr(config, name, None) for name in ("sliding_window", "attention_chunk_size"))
    return min(filter(None, windows), default=math.inf)
