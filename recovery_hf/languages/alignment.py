"""Matching tokens to words, for the languages whose rules speak of words."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from recovery_hf.core.tokens import Tokenizer
from recovery_hf.languages.base import MARKER, Line


class Piece(NamedTuple):
    """A word as rewritten, with any space before it, and the index of the word that it came from."""

    text: str
    word: int


def anchors(text: str, offsets: Sequence[tuple[int, int]]) -> list[int]:
    """Each token's first visible character. A token of white space goes with what follows it."""
    visible = [index for index, character in enumerate(text) if not character.isspace()] + [len(text)]
    return [visible[bisect_right(visible, start - 1)] for start, _ in offsets]


def covering(line: Line, starts: Sequence[int]) -> list[list[int]]:
    """The indices of the ids that cover each word. `starts` gives where the words begin."""
    found: list[list[int]] = [[] for _ in starts]
    for index, anchor in enumerate(anchors(line.text, line.spans) if starts else ()):
        found[max(bisect_right(starts, anchor) - 1, 0)].append(index)
    return found


def encode_anew(
    line: Line, starts: Sequence[int], pieces: Sequence[Piece | int]
) -> tuple[list[int], list[int]]:
    """The ids and `order` of a line rewritten as `pieces`, among which an int is a marker's number.

    A word whose tokens are unchanged keeps them one for one; all of a rewritten word's tokens point to
    its first. `starts` gives where each source word begins.
    """
    source = covering(line, starts)
    ends = [end for _, end in line.spans]
    ids, owners = _encode(pieces, line.tokenizer)
    places = defaultdict(list)
    for place, word in enumerate(owners):
        if word != MARKER:
            places[word].append(place)
    order = [MARKER] * len(ids)
    for word, new in places.items():
        old = source[word]
        if [ids[place] for place in new] != [line.ids[index] for index in old]:
            old = [min(bisect_right(ends, starts[word]), len(ends) - 1)] * len(new)
        for place, index in zip(new, old, strict=True):
            order[place] = index
    return ids, order


def _encode(pieces: Sequence[Piece | int], tokenizer: Tokenizer) -> tuple[list[int], list[int]]:
    """Ids and the word of each. Text is encoded between markers, so that no character of it becomes one."""
    ids: list[int] = []
    owners: list[int] = []
    text, starts, words = "", [], []
    for piece in [*pieces, None]:
        if isinstance(piece, Piece):
            starts.append(len(text))
            words.append(piece.word)
            text += piece.text
            continue
        ids += tokenizer.encode(text)
        owners += [words[bisect_right(starts, anchor) - 1] for anchor in anchors(text, tokenizer.spans(text))]
        if piece is not None:
            ids.append(tokenizer.first_marker + piece)
            owners.append(MARKER)
        text, starts, words = "", [], []
    return ids, owners
