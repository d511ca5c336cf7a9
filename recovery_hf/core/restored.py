"""Arcs restored: finding a tree's words in a prediction, with no parser and no word tokenizer."""

import unicodedata
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

import regex

from .sentences import Sentence
from .words import UNSPACED, visible

# What an unknown word is made of: a run of letters, or else one character.
_ATOM = regex.compile(rf"(?:(?!{UNSPACED.pattern})\w)+|(?! )\X")


class _Spelling(NamedTuple):
    """How the words from `first` up to `end` may be written: `du` for `de le`, or a word for itself."""

    text: str
    first: int
    end: int


class _Reading(NamedTuple):
    """A way to cut the start of a line into pieces, as its last piece and the reading before that.

    Its `cost` counts the characters of unknown words, and then the places where it leaves the tree's order.
    """

    cost: tuple[int, int]
    piece: _Spelling | str
    before: "_Reading | None"


def restored_arcs(tree: Sentence, reference: str, prediction: str) -> list[bool]:
    """For each of `tree.arcs()`, whether it has the same signed length in the prediction."""
    places = word_places([word.text for word in tree], reference, prediction)
    ends = ((places[word], places[head], word - head) for word, head in tree.arcs())
    return [start is not None and end is not None and start - end == length for start, end, length in ends]


def word_places(words: Sequence[str], reference: str, prediction: str) -> list[int | None]:
    """Each word's place among the prediction's words. Repeats match from left to right."""
    words, reference, prediction = list(map(_tidy, words)), _tidy(reference), _tidy(prediction)
    if prediction in (reference, " ".join(words)):
        return list(range(len(words))) if prediction else [None] * len(words)
    found = prediction.split()
    if Counter(found) - Counter(words):
        found = _cut(prediction, words, _multiword_spellings(words, reference) + _spellings(words))
    unused: defaultdict[str, deque[int]] = defaultdict(deque)
    for place, word in enumerate(found):
        unused[word].append(place)
    return [unused[word].popleft() if unused[word] else None for word in words]


def _tidy(text: str) -> str:
    """Tokenizers normalise full-width and composed characters, which makes no word another."""
    return " ".join(unicodedata.normalize("NFKC", visible(text)).split())


def _spellings(words: Sequence[str]) -> list[_Spelling]:
    return [_Spelling(word, index, index + 1) for index, word in enumerate(words) if word]


def _multiword_spellings(words: Sequence[str], reference: str) -> list[_Spelling]:
    """The stretches in which the reference is written otherwise than its words."""
    written = _cut(reference, words, _spellings(words))
    starts, ends = [], [0]
    for piece in written:
        starts.append(reference.index(piece, ends[-1]))
        ends.append(starts[-1] + len(piece))
    spellings = []
    for kind, start, stop, first, end in SequenceMatcher(None, written, words, autojunk=False).get_opcodes():
        # Czech writes `aby by` as `aby`: there the token is spelled like its first word.
        back = int(kind == "insert" and start > 0)
        if kind == "replace" or back:
            spellings.append(_Spelling(reference[starts[start - back] : ends[stop]], first - back, end))
    return spellings


def _cut(line: str, words: Sequence[str], spellings: Sequence[_Spelling]) -> list[str]:
    """The words of `line`, by its cheapest reading. A run of letters is all known words, or one unknown."""
    by_initial = defaultdict(list)
    for spelling in spellings:
        by_initial[spelling.text[0]].append(spelling)
    atoms = {atom.start(): atom[0] for atom in _ATOM.finditer(line)}
    # The best reading up to each character, for each word of the tree that would come next.
    readings: list[dict[int | None, _Reading]] = [{} for _ in range(len(line) + 1)]
    readings[0][0] = _Reading((0, 0), " ", None)

    def offer(end: int, next_word: int | None, reading: _Reading) -> None:
        if next_word not in readings[end] or reading.cost < readings[end][next_word].cost:
            readings[end][next_word] = reading

    for start, character in enumerate(line):
        here = readings[start]
        if not here:
            continue
        if character == " ":
            for next_word, reading in here.items():
                offer(start + 1, next_word, _Reading(reading.cost, " ", reading))
            continue
        best = min(here.values(), key=lambda reading: reading.cost)
        unknown, breaks = best.cost
        for spelling in by_initial[character]:
            if line.startswith(spelling.text, start):
                end = start + len(spelling.text)
                in_order = here.get(spelling.first)
                if in_order:
                    offer(end, spelling.end, _Reading(in_order.cost, spelling, in_order))
                offer(end, spelling.end, _Reading((unknown, breaks + 1), spelling, best))
        atom = atoms.get(start)
        if atom:
            offer(start + len(atom), None, _Reading((unknown + len(atom), breaks), atom, best))
    return _words_of(min(readings[-1].values(), key=lambda reading: reading.cost), words)


def _words_of(last: _Reading | None, words: Sequence[str]) -> list[str]:
    pieces = []
    while last is not None:
        pieces.append(last.piece)
        last = last.before
    found, after_unknown = list[str](), False
    for piece in reversed(pieces):
        unknown = isinstance(piece, str) and piece[0].isalnum()
        if isinstance(piece, _Spelling):
            found += words[piece.first : piece.end]
        elif unknown and after_unknown:
            found[-1] += piece  # Unknown characters side by side are one word.
        elif piece != " ":
            found.append(piece)
        after_unknown = unknown
    return found
