"""The recovery paper's PhraseShuffle, as its text describes it and as its code does it.

Both move the tokens that cover the words, so both are true permutations of a line's ids.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace

from numpy.random import Generator

from recovery_hf.languages.alignment import anchors
from recovery_hf.languages.base import Language, Line, Perturbed, Rejected
from recovery_hf.languages.options import ParserOptions
from recovery_hf.languages.shuffle import LocalShuffle

# For each phrase of a sentence, the token indices of each of its words.
Phrases = list[list[range]]


class _Phrases(Language):
    # No model was pre-trained on these; the paper starts from this one.
    checkpoint = LocalShuffle(3).checkpoint

    def __init__(self, options: ParserOptions = ParserOptions()) -> None:
        self.benepar_model = options.benepar_model if options.phrases == "benepar" else None
        self.parser = options.parser

    def settings(self, *, gold: bool = False) -> dict[str, str]:
        from recovery_hf.core.pipelines import choose_parser
        from recovery_hf.languages.phrases import phrase_settings

        return phrase_settings(choose_parser(self.parser, self._lang), self.benepar_model)

    def annotate(self, lines: Sequence[Line]) -> Sequence[Line | Rejected]:
        from recovery_hf.core.pipelines import choose_parser
        from recovery_hf.languages.phrases import leaf_phrases

        found = leaf_phrases(
            [line.text for line in lines], choose_parser(self.parser, self._lang), self.benepar_model
        )
        return [
            Rejected(phrases) if isinstance(phrases, str) else replace(line, phrases=phrases)
            for line, phrases in zip(lines, found, strict=True)
        ]

    def perturb(self, line: Line, rng: Generator) -> Perturbed:
        assert line.phrases is not None, "call annotate first"
        places = anchors(line.text, line.spans)
        order = list(range(len(line.ids)))
        for sentence in line.phrases:
            phrases = [
                [range(bisect_left(places, start), bisect_left(places, end)) for start, end in phrase]
                for phrase in sentence
            ]
            for group in self.groups(phrases):
                # A token that spans two words goes with the first, which may leave the second none.
                _trade(order, [block for block in group if block], rng)
        return Perturbed([line.ids[index] for index in order], order)

    def groups(self, phrases: Phrases) -> Iterator[list[range]]:
        """The sets of token blocks that trade places among themselves."""
        raise NotImplementedError


def _trade(order: list[int], blocks: list[range], rng: Generator) -> None:
    """Deal `blocks` at random into their own slots, leaving what lies between the slots where it is."""
    if len(blocks) < 2:
        return
    dealt, end = [], blocks[0].start
    for slot, chosen in zip(blocks, rng.permutation(len(blocks)), strict=True):
        dealt += [*range(end, slot.start), *blocks[chosen]]
        end = slot.stop
    order[blocks[0].start : end] = dealt


class PhraseShuffle(_Phrases):
    """Leaf phrases trade places within their sentence, each intact."""

    name = "phrase-shuffle"

    def groups(self, phrases: Phrases) -> Iterator[list[range]]:
        yield [range(words[0].start, words[-1].stop) for words in phrases]


class WithinPhraseShuffle(_Phrases):
    """Leaf phrases stay where they are, and the words inside each are shuffled."""

    name = "within-phrase-shuffle"

    def groups(self, phrases: Phrases) -> Iterator[list[range]]:
        yield from phrases
