"""Trees that come with a metric's references, so that it needs no parser."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from .errors import RecoveryError
from .sentences import Sentence, Word

Trees = Sequence[Mapping[str, Any] | None]


def given_trees(trees: Trees, references: Sequence[str], *, whole: bool) -> list[Sentence | None]:
    """A `whole` tree has relations and spans too."""
    if isinstance(trees, str | Mapping) or not isinstance(trees, Sequence) or len(trees) != len(references):
        raise RecoveryError(f"trees must be a list with a tree for each of the {len(references)} lines.")
    return [
        None if tree is None else _sentence(tree, f"trees[{index}]", whole)
        for index, tree in enumerate(trees)
    ]


def origin(trees: Sequence[Sentence | None]) -> str:
    """For a signature. Tree languages store a parser's trees too: spaCy's label for a root shows it."""
    return "stored" if any(word.relation == "ROOT" for tree in trees for word in tree or ()) else "gold"


def _sentence(tree: Any, name: str, whole: bool) -> Sentence:
    tree = tree if isinstance(tree, Mapping) else {}
    words, heads = tree.get("words"), tree.get("heads", ())
    if not (isinstance(words, list | tuple) and all(isinstance(word, str) for word in words)):
        raise RecoveryError(
            f"{name} needs `words`, a list of strings, and `heads`, as in a dataset's `tree`."
        )
    if not _fits(heads, words, Integral) or not all(
        0 <= head <= len(words) and head != number for number, head in enumerate(heads, 1)
    ):
        raise RecoveryError(
            f"{name} needs `heads`, one for each of its {len(words)} words: another word's number, counted "
            "from 1, or 0 for a root, as in CoNLL-U."
        )
    columns: dict[str, list] = {
        "relations": [""] * len(words),
        "starts": [0] * len(words),
        "ends": [0] * len(words),
    }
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
