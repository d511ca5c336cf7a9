"""The trees that metrics read: those that come with the references, or a parser's."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

from .errors import RecoveryError
from .lang import given_or_found
from .sentences import Sentence, Word
from .words import visible

Trees = Sequence[Mapping[str, Any] | None]


def parsed_trees(
    texts: Sequence[str], parser: Any, lang: str | None, convention: str = "exact"
) -> tuple[list[Sentence], str]:
    """The parses, by a parser for the text's natural language; and the parser's version for a signature."""
    # spaCy imports torch, which lines with trees of their own do not need.
    from .pipelines import choose_parser, load_parser, parser_version
    from .trees import parse_sentences

    nlp = load_parser(choose_parser(parser, given_or_found(lang, texts)))
    if convention == "paper":
        return parse_sentences(texts, nlp), parser_version(nlp)
    trees = parse_sentences([visible(text) for text in texts], nlp)
    return list(map(_with_spans_in, texts, trees)), parser_version(nlp)


def _with_spans_in(text: str, tree: Sentence) -> Sentence:
    """`tree` is the parse of the visible text. An `order` counts the characters of `text` itself."""
    if text.startswith(visible(text)):
        return tree

    def place(offset: int) -> int:
        return bisect_right(range(len(text) + 1), offset, key=lambda end: len(visible(text[:end]))) - 1

    return Sentence(replace(word, span=(place(word.span[0]), place(word.span[1]))) for word in tree)


def given_trees(trees: Trees, *, whole: bool) -> list[Sentence | None]:
    """A `whole` tree has relations and spans too."""
    return [None if tree is None else _sentence(tree, f"trees[{n}]", whole) for n, tree in enumerate(trees)]


def origin(trees: Sequence[Sentence | None]) -> str:
    """For a signature. Tree languages store a parser's trees too: spaCy's label for a root shows it."""
    return "stored" if any(word.relation == "ROOT" for tree in trees for word in tree or ()) else "gold"


def _sentence(tree: Any, name: str, whole: bool) -> Sentence:
    tree = tree if isinstance(tree, Mapping) else {}
    words, heads = tree.get("words"), tree.get("heads", ())
    if not (isinstance(words, list | tuple) and all(isinstance(word, str) for word in words)):
        raise RecoveryError(f"{name} needs `words`, a list of strings, as in a dataset's `tree`.")
    if not _fits(heads, words, Integral) or not all(
        0 <= head <= len(words) and head != number for number, head in enumerate(heads, 1)
    ):
        raise RecoveryError(
            f"{name} needs `heads`, one for each of its {len(words)} words: another word's number, counted "
            "from 1, or 0 for a root, as in CoNLL-U."
        )
    count = len(words)
    columns: dict[str, list] = {"relations": [""] * count, "starts": [0] * count, "ends": [0] * count}
    for key in [key for key in columns if whole or key in tree]:
        if not _fits(tree.get(key), words, str if key == "relations" else Integral):
            raise RecoveryError(f"{name} needs `{key}`, one for each word, as in a dataset's `tree`.")
        columns[key] = tree[key]
    return Sentence(
        Word(word, span=(start, end), head=head - 1 if head else None, relation=relation)
        for word, head, relation, start, end in zip(words, heads, *columns.values(), strict=True)
    )


def _fits(column: Any, words: Sequence[str], kind: type) -> bool:
    listed = isinstance(column, list | tuple) and len(column) == len(words)
    return listed and all(isinstance(value, kind) for value in column)
