"""The shuffles: those of Kallini et al. (2024), and one with a dial."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.random import Generator, default_rng

from recovery_hf.core.units import is_visible
from recovery_hf.languages.alignment import Piece, encode_anew
from recovery_hf.languages.base import KALLINI, Language, Line, Perturbed

_CHECKPOINT_WINDOWS = (3, 5, 10)
_CHECKPOINT_SEEDS = (21, 57, 84)


@lru_cache(maxsize=2048)
def _fixed_order(n: int, seed: int, window: int) -> tuple[int, ...]:
    """Every window takes the order that a fresh generator gives for its length."""
    whole, rest = divmod(n, window)
    inside = default_rng(seed).permutation(window).tolist() if whole else []
    order = [start + index for start in range(0, n - rest, window) for index in inside]
    return (*order, *(n - rest + default_rng(seed).permutation(rest)).tolist())


class NoShuffle(Language):
    """Control: the line is unchanged."""

    name = "no-shuffle"
    invertible = True
    checkpoint = KALLINI.format(name)

    def order(self, n: int, rng: Generator) -> Sequence[int]:
        return range(n)


class EvenOddShuffle(Language):
    """Even positions come first, then odd ones."""

    name = "even-odd-shuffle"
    invertible = True
    checkpoint = KALLINI.format(name)

    def order(self, n: int, rng: Generator) -> Sequence[int]:
        return [*range(0, n, 2), *range(1, n, 2)]


class NondeterministicShuffle(Language):
    """A fresh random order of the whole line."""

    name = "nondeterministic-shuffle"
    checkpoint = KALLINI.format(name)

    def order(self, n: int, rng: Generator) -> Sequence[int]:
        return rng.permutation(n).tolist()


class DeterministicShuffle(Language):
    """The whole line takes one fixed order for its length."""

    invertible = True

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.name = f"deterministic-shuffle-s{seed}"
        self.checkpoint = KALLINI.format(self.name) if seed in _CHECKPOINT_SEEDS else None

    def order(self, n: int, rng: Generator) -> Sequence[int]:
        return _fixed_order(n, self.seed, max(n, 1))


class FullShuffle(DeterministicShuffle):
    """The whole line is shuffled, in one fixed way for all lines of its length."""

    name = "full-shuffle"

    def __init__(self) -> None:
        super().__init__(57)
        self.name = FullShuffle.name


class LocalShuffle(Language):
    """A fresh random order inside each window."""

    def __init__(self, window: int) -> None:
        self.window = window
        self.name = f"local-shuffle-w{window}"
        self.checkpoint = KALLINI.format(self.name) if window in _CHECKPOINT_WINDOWS else None

    def order(self, n: int, rng: Generator) -> Sequence[int]:
        # Sorted by window, and by a random key within it.
        return np.lexsort((rng.random(n), np.arange(n) // self.window)).tolist()

    def source_blocks(self, perturbed_ids: Sequence[int]) -> list[list[int]]:
        starts = range(0, len(perturbed_ids), self.window)
        return [list(perturbed_ids[start : start + self.window]) for start in starts]


class DeterministicLocalShuffle(Language):
    """Each window takes one fixed order for its length, as the checkpoints were pre-trained."""

    invertible = True

    def __init__(self, window: int) -> None:
        self.window = window
        self.name = f"deterministic-local-shuffle-w{window}"
        self.checkpoint = LocalShuffle(window).checkpoint

    def order(self, n: int, rng: Generator) -> Sequence[int]:
        return _fixed_order(n, 0, self.window)


class Mallows(Language):
    """A fresh random order, near the original at p0 and uniform at p100.

    An order's probability is proportional to φ to the power of its inversions, with φ = `percent` / 100.
    """

    def __init__(self, percent: int) -> None:
        self.inversion_odds = percent / 100
        self.name = f"mallows-p{percent}"
        self.invertible = percent == 0

    def order(self, n: int, rng: Generator) -> Sequence[int]:
        # Unit i jumps over k of the i before it, which makes k inversions, with probability ∝ φ ** k.
        cumulative = np.cumsum(self.inversion_odds ** np.arange(n))
        jumps = np.searchsorted(cumulative, rng.random(n) * cumulative)
        order: list[int] = []
        for unit, jump in enumerate(jumps.tolist()):
            order.insert(unit - jump, unit)
        return order


class WordShuffle(Language):
    """Whitespace words in a fresh random order, encoded anew."""

    name = "word-shuffle"
    permutes_ids = False

    def perturb(self, line: Line, rng: Generator) -> Perturbed:
        words = [word for word in re.finditer(r"\S+", line.text) if is_visible(word[0])]
        shuffled = rng.permutation(len(words)).tolist()
        pieces = [
            Piece(f" {words[at][0]}" if place else words[at][0], at) for place, at in enumerate(shuffled)
        ]
        return Perturbed(*encode_anew(line, [word.start() for word in words], pieces))
