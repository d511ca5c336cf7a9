"""Phrases read off a dependency parse with spaCy's English labels: an approximation of a treebank's."""

from bisect import bisect_left
from collections.abc import Iterator

from spacy.tokens import Token

_NOMINAL = {"NOUN", "PROPN", "PRON", "NUM"}
# The Penn Treebank leaves a noun's modifiers flat inside its phrase.
_FLAT = {"compound", "amod", "nummod", "nmod", "det", "predet", "poss", "quantmod", "neg"}
_WH_TAGS = {"WP", "WP$", "WDT", "WRB"}


def dependency_spans(words: list[Token]) -> Iterator[tuple[int, int]]:
    """The phrases of one sentence, as half-open spans of `words`."""
    indices = [word.i for word in words]
    for word in words:
        if edges := _phrase(word):
            start, end = bisect_left(indices, edges[0].i), bisect_left(indices, edges[1].i + 1)
            while start < end and words[start].is_punct:
                start += 1
            while start < end and words[end - 1].is_punct:
                end -= 1
            if start < end:
                yield start, end


def _phrase(word: Token) -> tuple[Token, Token] | None:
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
