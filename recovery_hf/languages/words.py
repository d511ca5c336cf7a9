"""The scrambling of "When does word order matter and when doesn't it?"."""

import re

from numpy.random import Generator

from recovery_hf.core.units import is_visible
from recovery_hf.languages.alignment import Piece, encode_anew
from recovery_hf.languages.base import Language, Line, Perturbed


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
