"""The recovery paper's PhraseShuffle, as its text describes it and as its code does it.

A leaf phrase is a phrasal constituent with no such constituent inside it. Both languages move the tokens
that cover the words, so both are true permutations of a line's ids.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from numpy.random import Generator

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.units import Span, is_visible
from recovery_hf.languages.alignment import anchors
from recovery_hf.languages.base import Line, Perturbed, Rejected
from recovery_hf.languages.parsing import ParsingLanguage
from recovery_hf.languages.shuffle import LocalShuffle

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

    from recovery_hf.core.pipelines import Parser

# For each phrase of a sentence, the token indices of each of its words.
Phrases = list[list[range]]

_NOMINAL = {"NOUN", "PROPN", "PRON", "NUM"}
# The Penn Treebank leaves a noun's modifiers flat inside its phrase.
_FLAT = {"compound", "amod", "nummod", "nmod", "det", "predet", "poss", "quantmod", "neg"}
_WH_TAGS = {"WP", "WP$", "WDT", "WRB"}


class _Phrases(ParsingLanguage):
    # No model was pre-trained on these; the paper starts from this one.
    checkpoint = LocalShuffle(3).checkpoint

    def parses(self, has_trees: bool) -> bool:
        return True

    def _parser(self) -> "Parser":
        """Refuses text that the source of phrases was not made for. benepar's names say what that is."""
        named = re.search(r"benepar_([a-z]{2})\d", self.options.benepar_model)
        if self.options.phrases == "dependency":
            source, lang = "--phrases dependency", "en"
        else:
            source, lang = self.options.benepar_model, named[1] if named else self._lang
        if lang != self._lang:
            raise RecoveryError(
                f"{self.name} takes phrases from {source}, which is for the natural language `{lang}`, and "
                f"the text is in `{self._lang}`. Give a --benepar-model for it, or --lang if that is wrong."
            )
        return super()._parser()

    def settings(self, *, gold: bool = False) -> dict[str, str]:
        settings = {"phrases": self.options.phrases, "parser": self._parser_version()}
        if self.options.phrases == "benepar":
            from recovery_hf.languages.constituents import benepar_version

            settings["benepar_model"] = benepar_version(self.options.benepar_model)
        return settings

    def annotate(self, lines: Sequence[Line]) -> Sequence[Line | Rejected]:
        from recovery_hf.core.trees import parse_docs

        docs = parse_docs([line.text for line in lines], self._parser())
        return [self._with_phrases(line, doc) for line, doc in zip(lines, docs, strict=True)]

    def _with_phrases(self, line: Line, doc: "Doc") -> Line | Rejected:
        phrases = []
        for sentence in doc.sents if len(doc) else ():
            # benepar fails on words that its tokenizer erases.
            words = [token for token in sentence if is_visible(token.text)]
            spans = self._spans(words) if words else []
            if isinstance(spans, Rejected):
                return spans
            characters = [(word.idx, word.idx + len(word)) for word in words]
            phrases.append([characters[start:end] for start, end in _leaves(spans)])
        return replace(line, phrases=phrases)

    def _spans(self, words: list["Token"]) -> Iterable[Span] | Rejected:
        if self.options.phrases == "dependency":
            return _dependency_spans(words)
        from recovery_hf.languages.constituents import benepar_spans

        return benepar_spans(self.options.benepar_model, words)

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


def _leaves(spans: Iterable[Span]) -> list[Span]:
    """The spans with no other inside them, left to right. Of two that cross, the first to end stays."""
    chosen: list[Span] = []
    for start, end in sorted(spans, key=lambda span: (span[1], -span[0])):
        if not chosen or start >= chosen[-1][1]:
            chosen.append((start, end))
    return chosen


def _dependency_spans(words: list["Token"]) -> Iterator[Span]:
    """The phrases of one sentence, as half-open spans of `words`, read off spaCy's English labels."""
    indices = [word.i for word in words]
    for word in words:
        edges = _phrase(word)
        if edges:
            start, end = bisect_left(indices, edges[0].i), bisect_left(indices, edges[1].i + 1)
            while start < end and words[start].is_punct:
                start += 1
            while start < end and words[end - 1].is_punct:
                end -= 1
            if start < end:
                yield start, end


def _phrase(word: "Token") -> tuple["Token", "Token"] | None:
    """The first and last word of the smallest phrase that `word` heads."""
    relations = {child.dep_ for child in word.children}
    if (word.dep_ == "poss" and "case" in relations) or (word.dep_ == "nummod" and "quantmod" in relations):
        return word.left_edge, word.right_edge
    if word.dep_ in _FLAT or word.tag_ in _WH_TAGS:
        return None
    if word.pos_ in _NOMINAL:
        return word.left_edge, word
    if word.pos_ == "VERB":
        return word, word.right_edge
    modifies_modifier = word.dep_ == "advmod" and word.head.pos_ not in ("VERB", "AUX")
    if word.pos_ in ("ADJ", "ADV", "ADP") and not modifies_modifier:
        return word.left_edge, word.right_edge
    return None
