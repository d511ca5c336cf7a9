"""Sentences without the two marks that give a word's place away: the opening capital and the full stop."""

from collections import Counter
from collections.abc import Iterable


class Bare:
    """A first word keeps its capital if the corpus mostly gives it one elsewhere, as it does a name."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._inner = Counter(word.strip(",.") for text in texts for word in text.split()[1:])

    def __call__(self, text: str, scrambled: str) -> tuple[str, str]:
        words, shuffled = text.split(), scrambled.split()
        first = words[0].strip(",.")
        if first[1:] == first[1:].lower() and self._inner[first.lower()] > self._inner[first]:
            shuffled[shuffled.index(words[0])] = words[0].lower()
            words[0] = words[0].lower()
        last = words[-1].removesuffix(".") or words[-1]
        shuffled[shuffled.index(words[-1])] = last
        return " ".join([*words[:-1], last]), " ".join(shuffled)
