"""Leaf phrases: the phrasal constituents with no such constituent inside them."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from spacy.tokens import Doc, Token

from recovery_hf.core.pipelines import load_parser, parser_version
from recovery_hf.core.trees import parse_docs
from recovery_hf.languages.phrases_benepar import Unparsable, benepar_spans, benepar_version
from recovery_hf.languages.phrases_dependency import dependency_spans

# For each sentence, for each of its leaf phrases, the character span of each word.
Phrases = list[list[list[tuple[int, int]]]]
Spans = Iterable[tuple[int, int]]


def phrase_settings(parser: str, benepar_model: str | None) -> dict[str, str]:
    source = {"phrases": "dependency"}
    if benepar_model is not None:
        source = {"phrases": "benepar", "benepar_model": benepar_version(benepar_model)}
    return source | {"parser": parser_version(load_parser(parser))}


def leaf_phrases(texts: Sequence[str], parser: str, benepar_model: str | None) -> list[Phrases | str]:
    """Each line's phrases, or why benepar rejected it. With no benepar model, dependencies give them."""
    spans = dependency_spans if benepar_model is None else partial(benepar_spans, benepar_model)
    return [_of_line(doc, spans) for doc in parse_docs(texts, parser)]


def leaves(spans: Spans) -> list[tuple[int, int]]:
    """The spans with no other inside them, left to right. Of two that cross, the first to end stays."""
    chosen: list[tuple[int, int]] = []
    for start, end in sorted(spans, key=lambda span: (span[1], -span[0])):
        if not chosen or start >= chosen[-1][1]:
            chosen.append((start, end))
    return chosen


def _of_line(doc: Doc, spans: Callable[[list[Token]], Spans]) -> Phrases | str:
    phrases = []
    for sentence in doc.sents if len(doc) else ():
        # benepar fails on words that its tokenizer erases: white space, and U+200B and its like.
        words = [token for token in sentence if any(c.isprintable() and c != " " for c in token.text)]
        try:
            found = leaves(spans(words)) if words else []
        except Unparsable as error:
            return str(error)
        phrases.append([[(word.idx, word.idx + len(word)) for word in words[a:b]] for a, b in found])
    return phrases
