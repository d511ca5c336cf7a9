"""The `word-shuffle` language, on plain text."""

from collections.abc import Sequence

from recovery_hf.languages.words import WordShuffle
from recovery_hf.pairs.perturb import perturb_lines

SCRAMBLINGS = 6


def scramble(sentences: Sequence[str], scramblings: int, seed: int) -> list[list[str]]:
    """Each sentence's scramblings: those that a pair dataset with this data seed holds."""
    draws = [perturb_lines(WordShuffle(), sentences, seed, draw) for draw in range(scramblings)]
    return [[pair.perturbed for pair in pairs] for pairs in zip(*draws, strict=True)]
