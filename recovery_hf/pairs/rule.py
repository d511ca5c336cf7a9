"""Whether pairs that something else perturbed follow the rule of the language that they are labelled with."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from numpy.random import default_rng
from rapidfuzz.distance import Levenshtein

from recovery_hf.languages.base import Language, Line, reading
from recovery_hf.languages.hop import WordHop
from recovery_hf.languages.words import WordShuffle
from recovery_hf.pairs.pair import Pair

log = logging.getLogger(__name__)

MAX_CHECKED = 10_000
# What a dataset then says of its language.
BREAKS_RULE = "The pairs were labelled so, but do not all follow its rule."
_PLACES = 20
_BROKEN = "\ufffd"


@dataclass(frozen=True)
class Verdict:
    """`note` is for the user and the card. `fails` says that some pair breaks the rule."""

    note: str
    fails: bool


def check_rule(language: Language, pairs: Sequence[Pair], name: str) -> Verdict:
    """Check the pairs, or evenly spaced ones of many, and warn of any that break the rule."""
    step = -(-len(pairs) // MAX_CHECKED) or 1
    outcomes = Counter(_follows(language, pair) for pair in pairs[::step])
    passed, checked = outcomes[True], outcomes[True] + outcomes[False]
    if not checked:
        return Verdict(f"The pairs of {name} cannot be checked against the rule of {language.name}.", False)
    note = f"{passed:,} of {checked:,} pairs of {name} "
    if _is_hop(language):
        note += f"keep their words in order, which is all of {language.name} that shows without a parser"
    else:
        note += f"follow the rule of {language.name}"
    note += f"; its other {len(pairs) - checked:,} were not checked." if checked < len(pairs) else "."
    if passed < checked:
        note += " The others may be in another language, or come from another tokenizer."
        log.warning("%s", note)
    return Verdict(note, passed < checked)


def _follows(language: Language, pair: Pair) -> bool | None:
    """None where that cannot be told."""
    if isinstance(language, WordShuffle):
        return Counter(pair.perturbed.split()) == Counter(pair.text.split())
    if _is_hop(language):
        return _keeps_order(language, pair)
    if not language.permutes_ids or pair.tokenizer.unit != "token":
        return None
    language = reading(language, pair.tokenizer)
    if pair.order is not None:
        return _ids_follow(language, pair)
    text = _AsText(language, pair)
    # Some of the paper's files were made from lines with a space before them, whose first tokens differ.
    return text.follows(pair.ids) or text.follows(pair.tokenizer.encode(" " + pair.text))


def _is_hop(language: Language) -> bool:
    return language.markers == WordHop.markers and not language.permutes_ids


def _keeps_order(language: Language, pair: Pair) -> bool:
    """Whether each marker accounts for what changed. `was` or `'s` to `be` changes under four letters."""
    bare, markers = re.subn("|".join(language.markers), "", pair.perturbed)
    before, after = ("".join(text.lower().split()) for text in (pair.text, bare))
    return Levenshtein.distance(before, after) <= 4 * markers


def _ids_follow(language: Language, pair: Pair) -> bool:
    try:
        blocks = language.source_blocks(pair.perturbed_ids)
    except ValueError:
        return False
    edges = [0, *accumulate(map(len, blocks))]
    stretches = [sorted(pair.ids[start:end]) for start, end in pairwise(edges)]
    return edges[-1] == len(pair.ids) and stretches == [sorted(block) for block in blocks]


class _AsText:
    """A pair without its ids, whose perturbed side can be compared only by its characters."""

    def __init__(self, language: Language, pair: Pair) -> None:
        self.language, self.pair, self.tokenizer = language, pair, pair.tokenizer
        # Tools differ in their spacing, and in what they show for a character whose tokens were parted.
        is_mostly_ascii = len(pair.text.encode("ascii", "ignore")) > 0.8 * len(pair.text)
        markers = re.escape("".join(language.markers))
        self._ignored = re.compile(f"[^!-~{markers}]" if is_mostly_ascii else r"\s")
        self.perturbed = self._letters(pair.perturbed)

    def follows(self, ids: list[int]) -> bool | None:
        """Whether the rule can turn `ids` into the perturbed line."""
        if turn := getattr(self.language, "turn", None):
            return self._is_turned(ids, turn)
        if self.language.markers:
            return None
        if self.language.invertible:
            line = Line(self.pair.text, ids, tokenizer=self.tokenizer)
            return self._spelled(self.language.perturb(line, default_rng(0)).ids) == self.perturbed
        return self._blocks_follow(ids)

    def _letters(self, text: str) -> str:
        return self._ignored.sub("", text)

    def _spelled(self, ids: Sequence[int]) -> str:
        return self._letters(self.tokenizer.decode(ids, self.language.markers))

    def _is_turned(self, ids: list[int], turn: Callable[[list[int], int], list[int]]) -> bool | None:
        """Whether the marker, at some place, gives the perturbed line."""
        if any(_BROKEN in self._spelled([token]) for token in ids):
            return None
        before, marker, _ = self.perturbed.partition(self.language.markers[0])
        # The letters before the marker are those of the first tokens, or in a full reversal of the last.
        lengths = [0, *accumulate(len(self._spelled([token])) for token in ids)]
        near = (len(before), lengths[-1] - len(before))
        places = sorted(range(len(lengths)), key=lambda at: min(abs(lengths[at] - n) for n in near))
        marked = (turn([*ids[:at], self.tokenizer.first_marker, *ids[at:]], at) for at in places[:_PLACES])
        return bool(marker) and any(self._spelled(tokens) == self.perturbed for tokens in marked)

    def _blocks_follow(self, ids: list[int]) -> bool | None:
        """Whether each stretch of the perturbed line has the letters of the tokens that may stand there."""
        start, pieces = 0, {token: self._spelled([token]) for token in ids}
        if any(_BROKEN in piece for piece in pieces.values()):
            return None
        for block in self.language.source_blocks(ids):
            letters = "".join(pieces[token] for token in block)
            if sorted(letters) != sorted(self.perturbed[start : start + len(letters)]):
                return False
            start += len(letters)
        return start == len(self.perturbed)
