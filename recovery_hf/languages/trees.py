"""What a language that orders words by their tree has to define, and what it gets for free."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace

from numpy.random import Generator

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.sentences import Sentence, has_tree
from recovery_hf.languages.alignment import anchors
from recovery_hf.languages.base import Language, Line, Perturbed, Rejected
from recovery_hf.languages.options import ParserOptions
from recovery_hf.languages.units import UnitLine


class TreeLanguage(Language):
    """Subclass this, give it a `name`, and define `order_words`. Its unit is the word by default.

    The tree is the corpus's own where it has one, and else that of the spaCy pipeline in the options.
    """

    def __init__(self, options: ParserOptions = ParserOptions()) -> None:
        self.parser = options.parser

    def order_words(self, words: Sentence, rng: Generator) -> Sequence[int]:
        """The index of each word, in the new order.

        A word has `text`, `lemma`, `pos`, `features`, `relation` and `head`: an index, or None at a root.
        """
        raise NotImplementedError

    def perturb(self, line: Line, rng: Generator) -> Perturbed:
        assert line.words is not None, "call annotate first"
        order = list(self.order_words(line.words, rng))
        if sorted(order) != list(range(len(line.words))):
            raise RecoveryError(
                f"its order is not a permutation of the {len(line.words)} words: {order[:30]}"
            )
        if order and not (isinstance(line, UnitLine) and line.unit == "word"):
            covering = _covering(line, line.words)
            order = [index for word in order for index in covering[word]]
        return Perturbed([line.ids[index] for index in order], order)

    def annotate(self, lines: Sequence[Line]) -> Sequence[Line | Rejected]:
        return [
            Rejected("its heads form a cycle, so it has no tree") if _has_cycle(line.words) else line
            for line in self._parsed(lines)
        ]

    def _parsed(self, lines: Sequence[Line]) -> Sequence[Line]:
        if not (bare := [line.text for line in lines if not self._suffices(line.words)]):
            return lines
        from recovery_hf.core.pipelines import choose_parser
        from recovery_hf.core.trees import parse_sentences

        parses = (
            words.keeping(lambda word: word.text.strip())
            for words in parse_sentences(bare, choose_parser(self.parser, self._lang))
        )
        return [line if self._suffices(line.words) else replace(line, words=next(parses)) for line in lines]

    def settings(self, *, gold: bool = False) -> dict[str, str]:
        if gold:
            return super().settings() | {"annotation": "gold"}
        from recovery_hf.core.pipelines import choose_parser, load_parser, parser_version

        return super().settings() | {
            "annotation": parser_version(load_parser(choose_parser(self.parser, self._lang)))
        }

    def _suffices(self, words: Sentence | None) -> bool:
        return has_tree(words)


def _has_cycle(words: Sentence | None) -> bool:
    return words is not None and len(words.top_down()) < len(words)


def _covering(line: Line, words: Sentence) -> list[list[int]]:
    """The tokens or characters of each word. White space goes with the word after it."""
    starts, covering = [word.span[0] for word in words], [list[int]() for _ in words]
    for index, anchor in enumerate(anchors(line.text, line.spans)):
        covering[max(bisect_right(starts, anchor) - 1, 0)].append(index)
    return covering
