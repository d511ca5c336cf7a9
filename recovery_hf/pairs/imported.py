"""Pairs that something else perturbed: their splits, and whether they follow their language's rule."""

import logging
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import accumulate, compress, pairwise
from typing import Any

import pyarrow as pa
from numpy.random import default_rng
from rapidfuzz.distance import Levenshtein

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.tokens import GPT2, Tokenizer
from recovery_hf.corpora.corpus import Corpus
from recovery_hf.corpora.passage import Passage
from recovery_hf.languages.base import Language, Line, reading
from recovery_hf.pairs.files import pair_from_text, read_pair_file
from recovery_hf.pairs.options import GO_ON, Units
from recovery_hf.pairs.pair import Pair, lang_of, to_table
from recovery_hf.pairs.perturb import as_the_rule_sees, is_hop, why_unchanged
from recovery_hf.pairs.splitting import Sources, assign, line_keys
from recovery_hf.pairs.tokenizing import Joined, choose_units, refuse_unspelled, say_chosen, tokenizer_for

log = logging.getLogger(__name__)

MAX_CHECKED = 10_000
# What a dataset then says of its language.
BREAKS_RULE = "The pairs were labelled so, but do not all follow its rule."
# Other tools tidy a few lines in ways that the check cannot follow.
_MOST_FAILING = 0.01
_PLACES = 20
_BROKEN = "\ufffd"


@dataclass(frozen=True)
class Verdict:
    """`note` is for the user and the card. `fails` says that some pair breaks the rule."""

    note: str
    fails: bool


def split_pair_file(
    language: Language, sources: Sources, units: Units, *, checks: bool
) -> tuple[dict[str, list[pa.Table]], dict[str, Any]]:
    """The tables of each split, and the facts for a dataset's manifest."""
    file, splits, test_file = sources.corpus, sources.splits, sources.test
    dropped, dropped_test = Counter[str](), Counter[str]()
    pairs = _read(file, language, dropped)
    test = [] if test_file is None else _read(test_file, language, dropped_test)
    test_keys = None if test_file is None else line_keys((pair.text for pair in test), splits.seed)
    keys = line_keys((pair.text for pair in pairs), splits.seed)
    masks = assign(keys, test_keys, splits, file.name, dropped)
    lang = file.lang or lang_of(pairs)
    tokenizer = _own_tokenizer([*pairs, *test], units)
    if tokenizer is None:
        chosen = choose_units(language, lang, units, own_tokenizer=True)
        say_chosen(lang, units, chosen)
        tokenizer = tokenizer_for(chosen, (Passage(pair.text) for pair in compress(pairs, masks["train"])))
    pairs, test = _in_units(pairs, language, tokenizer), _in_units(test, language, tokenizer)
    tables = {split: [to_table(list(compress(pairs, mask)))] for split, mask in masks.items()}
    verdicts = [check_rule(language, pairs, file.name, refuse=checks)]
    if test_file is not None:
        tables["test"] = [to_table(test)]
        verdicts.append(check_rule(language, test, test_file.name, refuse=checks))
    if checks and why_unchanged(language, pairs):
        raise RecoveryError(f"Nearly all the pairs of {file.name} are unperturbed. Check --column. {GO_ON}")
    note = " ".join(verdict.note for verdict in verdicts)
    log.info("%s", note)
    info = language.info
    if any(verdict.fails for verdict in verdicts):
        info = replace(info, description=BREAKS_RULE, invertible=False)
    if any(pair.order is None for pair in [*pairs, *test]):
        # Text that was encoded anew has other tokens than its source, whatever the rule did.
        description = f"{info.description} These pairs were imported as text."
        info = replace(info, description=description, permutes_ids=False, invertible=False)
    facts = {
        "language": asdict(info),
        "corpus": file.name,
        "synthetic": False,
        "seed": splits.seed,
        **tokenizer.entry,
        "lang": lang,
        "imported": note,
        "columns": [name for name in ("units", "tree") if any(getattr(p, name) for p in [*pairs, *test])],
        "counts": {"dropped": dropped, "dropped_test": dropped_test},
    }
    return tables, facts


def check_rule(language: Language, pairs: Sequence[Pair], name: str, *, refuse: bool = True) -> Verdict:
    """Check the pairs, or evenly spaced ones of many. Refuses them if more than a few break the rule."""
    step = math.ceil(len(pairs) / MAX_CHECKED) or 1
    outcomes = Counter(_follows(language, pair) for pair in pairs[::step])
    passed, checked = outcomes[True], outcomes[True] + outcomes[False]
    if not checked:
        return Verdict(f"The pairs of {name} cannot be checked against the rule of {language.name}.", False)
    note = f"{passed:,} of {checked:,} pairs of {name} "
    if is_hop(language):
        note += f"keep their words in order, which is all of {language.name} that shows without a parser"
    else:
        note += f"follow the rule of {language.name}"
    note += f"; its other {len(pairs) - checked:,} were not checked." if checked < len(pairs) else "."
    if refuse and outcomes[False] > _MOST_FAILING * checked:
        raise RecoveryError(
            f"Only {note} The others may be in another language, or need another --unit or --tokenizer. "
            "To take them all the same, give --no-checks, as `recovery-hf import-pairs` allows."
        )
    return Verdict(note, passed < checked)


def _read(file: Corpus, language: Language, dropped: Counter[str]) -> list[Pair]:
    pairs = read_pair_file(file, language.markers)
    kept = [pair for pair in pairs if pair.text.strip() and pair.perturbed.strip()]
    if len(kept) < len(pairs):
        dropped["blank"] += len(pairs) - len(kept)
    return kept


def _own_tokenizer(pairs: Sequence[Pair], units: Units) -> Tokenizer | None:
    """That of the pairs which came with ids."""
    own = {pair.tokenizer for pair in pairs if pair.order is not None or pair.tokenizer != GPT2}
    if not own:
        return None
    if len(own) > 1:
        raise RecoveryError(f"The pairs mix {' and '.join(sorted(map(str, own)))}. A dataset has one kind.")
    [tokenizer] = own
    if units.unit not in (None, tokenizer.unit) or units.tokenizer not in (None, tokenizer.name):
        raise RecoveryError(f"The pairs have ids, of {tokenizer}. Leave out --unit and --tokenizer.")
    return tokenizer


def _in_units(pairs: Iterable[Pair], language: Language, tokenizer: Tokenizer) -> list[Pair]:
    encoded = []
    for pair in pairs:
        if pair.tokenizer != tokenizer:
            pair = pair_from_text(pair.text, pair.perturbed, language.markers, tokenizer)
            refuse_unspelled(tokenizer, [Line(pair.text, pair.ids)])
        encoded.append(pair)
    return encoded


def _follows(language: Language, pair: Pair) -> bool | None:
    """None where that cannot be told."""
    if language.name == "word-shuffle":
        return Counter(pair.perturbed.split()) == Counter(pair.text.split())
    if is_hop(language):
        return _keeps_order(language, pair)
    if not language.permutes_ids:
        return None
    if pair.order is not None:
        return _ids_follow(language, pair)
    if not pair.tokenizer.moves_tokens:
        # Another tool may have cut the line into other words.
        has_same_units = sorted(pair.ids) == sorted(pair.tokenizer.without_markers(pair.perturbed_ids))
        return _ids_follow(language, pair) if has_same_units else None
    by_token = _AsText(language, pair, pair.tokenizer)
    # Some of the paper's files were made from lines with a space before them, whose first tokens differ.
    follows = by_token.follows(pair.text) or by_token.follows(" " + pair.text)
    if follows or pair.text.isascii() or _BROKEN in pair.perturbed:
        return follows
    return _AsText(language, pair, Joined(pair.tokenizer.name)).follows(pair.text) or follows


def _keeps_order(language: Language, pair: Pair) -> bool:
    """Whether each marker accounts for what changed. `was` or `'s` to `be` changes under four letters."""
    unmarked, markers = re.subn("|".join(language.markers), "", pair.perturbed)
    before, after = ("".join(text.lower().split()) for text in (pair.text, unmarked))
    return Levenshtein.distance(before, after) <= 4 * markers


def _ids_follow(language: Language, pair: Pair) -> bool:
    rule, given, unit_of = as_the_rule_sees(language, pair)
    try:
        blocks = [
            [token for number in block for token in unit_of(number)] for block in rule.source_blocks(given)
        ]
    except ValueError:
        return False
    edges = [0, *accumulate(map(len, blocks))]
    stretches = [sorted(pair.ids[start:end]) for start, end in pairwise(edges)]
    return edges[-1] == len(pair.ids) and stretches == [sorted(block) for block in blocks]


class _AsText:
    """A pair without its ids, whose perturbed side can be compared only by its characters."""

    def __init__(self, language: Language, pair: Pair, tokenizer: Tokenizer) -> None:
        self.language, self.pair, self.tokenizer = reading(language, tokenizer), pair, tokenizer
        # Tools differ in their spacing, and in what they show for a character whose tokens were parted.
        is_mostly_ascii = len(pair.text.encode("ascii", "ignore")) > 0.8 * len(pair.text)
        markers = re.escape("".join(language.markers))
        self._ignored = re.compile(f"[^!-~{markers}]" if is_mostly_ascii else r"\s")
        self.perturbed = self._letters(pair.perturbed)

    def follows(self, text: str) -> bool | None:
        """Whether the rule can turn `text` into the perturbed line."""
        ids = self.tokenizer.encode(text)
        if hasattr(self.language, "turn"):
            return self._is_turned(ids, self.language.turn)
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
