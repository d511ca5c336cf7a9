"""The reverse family of Kallini et al. (2024): a marker goes in at a random place, then tokens turn round."""

from collections.abc import Sequence

from numpy.random import Generator

from recovery_hf.core.errors import RecoveryError
from recovery_hf.languages.base import KALLINI, MARKER, Language


class _Reverse(Language):
    markers = ("🅁",)
    invertible = True

    def order(self, n: int, rng: Generator) -> Sequence[int]:
        index = int(rng.integers(n + 1))
        return self.turn([*range(index), MARKER, *range(index, n)], index)

    def invert(self, perturbed_ids: Sequence[int]) -> list[int]:
        ids, marker = list(perturbed_ids), self._ids_of.first_marker
        count = ids.count(marker)
        if count != 1:
            raise RecoveryError(f"A line of {self.name} has one {self.markers[0]}, and this has {count}.")
        return self._ids_of.without_markers(self.turn(ids, ids.index(marker)))

    def turn(self, tokens: list[int], marker_index: int) -> list[int]:
        """The rule, which is its own inverse."""
        raise NotImplementedError


class NoReverse(_Reverse):
    """Control: a marker goes in at a random place, and nothing moves."""

    name = "no-reverse"
    checkpoint = KALLINI.format(name)

    def turn(self, tokens: list[int], marker_index: int) -> list[int]:
        return tokens


class PartialReverse(_Reverse):
    """A marker goes in at a random place, and what follows it is reversed."""

    name = "partial-reverse"
    checkpoint = KALLINI.format(name)

    def turn(self, tokens: list[int], marker_index: int) -> list[int]:
        return tokens[: marker_index + 1] + tokens[:marker_index:-1]


class FullReverse(_Reverse):
    """A marker goes in at a random place, and the whole line is reversed."""

    name = "full-reverse"
    checkpoint = KALLINI.format(name)

    def turn(self, tokens: list[int], marker_index: int) -> list[int]:
        return tokens[::-1]
