"""The scrambling of "When does word order matter and when doesn't it?"."""

import re

from numpy.random import Generator

from recovery_hf.languages.alignment import Piece, encode_anew
from recovery_hf.languages.base import Language, Line, Perturbed


class WordShuffle(Language):
    """Whitespace words in a fresh random order, encoded anew."""

    name = "word-shuffle"
    permutes_ids = False

    def perturb(self, line: Line, rng: Generator) -> Perturbed:
        words = list(re.finditer(r"\S+", line.text))
        shuffled = rng.permutation(len(words)).tolist()
        pieces = [Piece(" " * bool(place) + words[word][0], word) for place, word in enumerate(shuffled)]
        return Perturbed(*encode_anew(line, [word.start() for word in words], pieces))
