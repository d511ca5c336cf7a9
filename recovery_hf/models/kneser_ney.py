"""An interpolated Kneser–Ney m-gram model, for local entropy and for the `ngram` system."""

from array import array
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

DISCOUNT = 0.8
START, END = 0, 1


class Numbering:
    """Numbers for the units that it has learnt, after `START` and `END`. All others share `unseen`."""

    def __init__(self) -> None:
        self.numbers: dict[Hashable, int] = {}

    @property
    def unseen(self) -> int:
        return END + 1 + len(self.numbers)

    def __call__(self, units: Iterable[Hashable]) -> list[int]:
        return [self.numbers.get(unit, self.unseen) for unit in units]

    def learn(self, lines: Iterable[Sequence[Hashable]], m: int) -> np.ndarray:
        """A row for each unit and each line's end: the m − 1 numbers before it, then its own."""
        flat, numbers = array("i"), self.numbers
        for line in lines:
            flat.extend([START] * (m - 1))
            flat.extend([numbers.setdefault(unit, END + 1 + len(numbers)) for unit in line])
            flat.append(END)
        windows = np.lib.stride_tricks.sliding_window_view(np.asarray(flat), m)
        return windows[windows[:, -1] != START]


class _Table:
    """Counts by key. A key's place in the table helps to make the key of a gram that is one unit longer."""

    def __init__(self, keys: np.ndarray) -> None:
        self._keys, self.first, self.places = np.unique(keys, return_index=True, return_inverse=True)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Each key's place, or -1."""
        places = self._keys.searchsorted(keys).clip(max=len(self._keys) - 1)
        return np.where(self._keys[places] == keys, places, -1)

    def count(self, rows: np.ndarray | slice) -> np.ndarray:
        """How many of these training rows have each key. Place -1 holds 0."""
        return np.bincount(self.places[rows], minlength=len(self._keys) + 1)


class KneserNey:
    """Trained on `grams`, which `numbering` made."""

    def __init__(self, grams: np.ndarray, numbering: Numbering) -> None:
        self._base = numbering.unseen + 1
        # Unseen units share in a uniform floor over the vocabulary, which `START` is no part of.
        self._floor = 1 / (numbering.unseen - 1)
        empty = np.zeros(len(grams), dtype=np.int64)
        self._grams, self._contexts = [_Table(grams[:, -1])], [_Table(empty)]
        for earlier in grams.T[-2::-1]:
            for tables in (self._grams, self._contexts):
                tables.append(_Table(tables[-1].places * self._base + earlier))
        # The longest grams count their occurrences. Shorter ones count the distinct units that precede them.
        counted: list[np.ndarray | slice] = [*(longer.first for longer in self._grams[1:]), slice(None)]
        self._counts = [
            (gram.count(rows), context.count(rows), context.count(gram.first))
            for gram, context, rows in zip(self._grams, self._contexts, counted, strict=True)
        ]

    def probabilities(self, grams: np.ndarray) -> np.ndarray:
        """Of the last unit of each row, given the others."""
        probability = np.full(len(grams), self._floor)
        gram = self._grams[0].find(grams[:, -1])
        context = np.zeros(len(grams), dtype=np.int64)
        for k, (counts, totals, kinds) in enumerate(self._counts):
            if k:
                gram = self._grams[k].find(gram * self._base + grams[:, -1 - k])
                context = self._contexts[k].find(context * self._base + grams[:, -1 - k])
            mass = np.maximum(counts[gram] - DISCOUNT, 0) + DISCOUNT * kinds[context] * probability
            np.divide(mass, totals[context], out=probability, where=context >= 0)
        return probability
