"""A shuffle with a dial: the Mallows distribution over orders."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from recovery_hf.languages.base import Language


class Mallows(Language):
    """A fresh random order, near the original at p0 and uniform at p100.

    An order's probability is proportional to φ to the power of its inversions, with φ = `percent` / 100.
    """

    def __init__(self, percent: int) -> None:
        self.phi = percent / 100
        self.name = f"mallows-p{percent}"
        self.invertible = percent == 0

    def order(self, n: int, rng: Generator) -> Sequence[int]:
        # Unit i jumps over k of the i before it, which makes k inversions, with probability ∝ φ ** k.
        cumulative = np.cumsum(self.phi ** np.arange(n))
        jumps = np.searchsorted(cumulative, rng.random(n) * cumulative)
        order: list[int] = []
        for unit, jump in enumerate(jumps.tolist()):
            order.insert(unit - jump, unit)
        return order
