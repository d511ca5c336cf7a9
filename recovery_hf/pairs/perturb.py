"""From lines to pairs. A line's pair depends on the language, the seed, its text and the draw alone."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import accumulate, chain
from typing import Any

import numpy as np
from numpy.random import PCG64, Generator
from numpy.random.bit_generator import ISeedSequence

from recovery_hf.core.errors import RecoveryError, checked_list
from recovery_hf.core.lang import checked_lang, find_lang
from recovery_hf.core.sentences import Sentence, Word, has_tree
from recovery_hf.core.tokens import GPT2, Tokenizer, Unit, inside_characters
from recovery_hf.core.units import units_of
from recovery_hf.corpora.passage import Passage
from recovery_hf.languages.base import (
    MARKER,
    Language,
    LanguageInfo,
    Line,
    Perturbed,
    Rejected,
    UnitLine,
    numbered,
    reading,
)
from recovery_hf.languages.hop import WordHop
from recovery_hf.languages.plugins import checked_perturb
from recovery_hf.languages.registry import as_language
from recovery_hf.languages.trees import TreeLanguage, with_ud_names
from recovery_hf.pairs.options import Units
from recovery_hf.pairs.pair import Pair, perturbed_units, source_units
from recovery_hf.pairs.tokenizing import Joined, choose_units, refuse_unspelled, tokenizer_for

log = logging.getLogger(__name__)

_MOST_UNCHANGED = 0.95


class _Digest(ISeedSequence):
    """A digest is already well mixed; `SeedSequence` would take several times as long to mix it again."""

    def __init__(self, digest: bytes) -> None:
        self.digest = digest

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return np.frombuffer(self.digest, dtype, n_words)


def line_rng(language_name: str, seed: int, text: str, draw: int = 0) -> Generator:
    digest = hashlib.sha256(f"{language_name}\n{seed}\n{draw}\n{text}".encode()).digest()
    return Generator(PCG64(_Digest(digest)))  # type: ignore[arg-type]


def perturb_lines(
    language: Language | str,
    texts: Iterable[str],
    seed: int = 0,
    draw: int = 0,
    *,
    unit: str | None = None,
    tokenizer: str | None = None,
    lang: str | None = None,
) -> list[Pair]:
    """One pair for each of `texts`, which are stripped first.

    `unit`, `tokenizer` and `lang` are as in `recovery-hf perturb`. Left out, `lang` is found from the texts.
    """
    texts = [text.strip() for text in checked_list("texts", texts, str, "Put one line in brackets.")]
    lang = find_lang(texts) if lang is None else checked_lang(lang)
    language = as_language(language).for_lang(lang)
    units = choose_units(language, lang, Units(unit, tokenizer))  # type: ignore[arg-type]
    pairs = pairs_of(language, [Passage(text) for text in texts], seed, draw, tokenizer_for(units), lang)
    unchanged = None if language.built_in else why_unchanged(language, pairs)
    if unchanged:
        log.warning("%s", unchanged)
    return pairs


def pairs_of(
    language: Language,
    passages: Sequence[Passage],
    seed: int,
    draw: int,
    tokenizer: Tokenizer,
    lang: str | None,
) -> list[Pair]:
    pairs = []
    for number, outcome in enumerate(perturb_passages(language, passages, seed, [draw], tokenizer, lang), 1):
        if isinstance(outcome, Rejected):
            raise RecoveryError(f"Line {number} cannot be put into {language.name}: {outcome.reason}.")
        pairs += outcome
    return pairs


def perturb_passages(
    language: Language,
    passages: Sequence[Passage],
    seed: int,
    draws: Sequence[int],
    tokenizer: Tokenizer = GPT2,
    lang: str | None = None,
    seeded_by: Sequence[str] = (),
) -> list[list[Pair] | Rejected]:
    """For each line, its pair at each draw, or why the language's parser rejected it.

    `seeded_by` has a text for each line, which seeds it in the place of its own.
    """
    encoded = tokenizer.encode_all([passage.text for passage in passages])
    lines = [
        Line(p.text, ids, p.words, tokenizer=tokenizer) for p, ids in zip(passages, encoded, strict=True)
    ]
    refuse_unspelled(tokenizer, lines)
    outcomes: list[list[Pair] | Rejected] = []
    seed_texts = seeded_by or [passage.text for passage in passages]
    for passage, line, text in zip(passages, language.annotate(lines), seed_texts, strict=True):
        if isinstance(line, Rejected):
            outcomes.append(line)
            continue
        if passage.words is None and line.words and tokenizer.unit != "token":
            line = replace(line, words=_with_whole_characters(line.text, line.words))
        # The tree that the words were ordered by is kept, as a corpus's own always is.
        words = line.words if isinstance(language, TreeLanguage) else passage.words
        tree = words.columns() if words and has_tree(words) else None
        rngs = [line_rng(language.name, seed, text, draw) for draw in draws]
        pairs = line_pairs(language, line, rngs)
        outcomes.append([replace(pair, tree=tree, lang=lang) for pair in pairs] if tree or lang else pairs)
    return outcomes


def why_unchanged(language: Language, pairs: Sequence[Pair]) -> str | None:
    """The count and its likely cause, if the rule changed next to none of the `pairs` and is meant to."""
    if language.name in ("no-shuffle", "no-reorder") or language.name.startswith("mallows-p"):
        return None
    cause = "They may be too short for its rule, or lack the structure that it moves."
    if is_hop(language):
        # A hop respaces every line, so only its markers show that it applied.
        unchanged = sum(max(pair.perturbed_ids, default=0) < pair.tokenizer.first_marker for pair in pairs)
        cause = (
            "A hop needs a verb with the features Person=3, Tense=Pres, VerbForm=Fin and a Number, which "
            "the text or its treebank may lack."
        )
    else:
        unchanged = sum(pair.perturbed_ids == pair.ids for pair in pairs)
    if unchanged <= _MOST_UNCHANGED * len(pairs):
        return None
    if isinstance(language, TreeLanguage):
        relations = {word.relation for pair in pairs for word in with_ud_names(pair.words or Sentence())}
        cause = f"The relations that it was given are: {', '.join(sorted(relations))}."
    return f"{language.name} leaves {unchanged:,} of {len(pairs):,} lines tried unchanged. {cause}"


def is_hop(language: Language | LanguageInfo) -> bool:
    return language.markers == WordHop.markers and not language.permutes_ids


def drawn_anew(language: Language, pair: Pair, rng: Generator) -> list[int]:
    """Other perturbed ids for the line of `pair`, under a rule that needs no parse."""
    line = Line(pair.text, pair.ids, tokenizer=pair.tokenizer)
    if pair.units is None:
        return language.perturb(line, rng).ids
    if pair.tokenizer.moves_tokens:
        return _subword_pair(language, line, rng).perturbed_ids
    units = source_units(pair)
    made = language.perturb(Line(pair.text, numbered(units)), rng)
    return _flat(_moved(units, made, pair.tokenizer))


def as_the_rule_sees(language: Language, pair: Pair) -> tuple[Language, list[int], Callable[[int], Unit]]:
    """For `invert` and `source_blocks`: the rule, the ids to give it, and the way from its ids to units."""
    if pair.units is None:
        return reading(language, pair.tokenizer), pair.perturbed_ids, lambda token: (token,)
    units, first_marker = perturbed_units(pair), pair.tokenizer.first_marker
    if pair.tokenizer.moves_tokens:
        joined = Joined(pair.tokenizer.name, pair.tokenizer.unit)
        return reading(language, joined), joined.number(units), joined.unit_of
    numbers = [
        unit[0] - first_marker + GPT2.first_marker if unit[0] >= first_marker else number
        for unit, number in zip(units, numbered(units), strict=True)
    ]
    return language, numbers, dict(zip(numbers, units, strict=True)).__getitem__


def _with_whole_characters(text: str, words: Sentence) -> Sentence:
    """spaCy makes a word of each part of an emoji sequence. They become one, with the first part's arc."""
    inside = inside_characters(text)
    if not inside:
        return words
    whole: list[Word] = []
    numbers: dict[int | None, int] = {}
    for index, word in enumerate(words):
        if whole and word.span[0] in inside:
            start, end = whole[-1].span[0], word.span[1]
            whole[-1] = replace(whole[-1], text=text[start:end], lemma=text[start:end], span=(start, end))
        else:
            numbers[index] = len(whole)
            whole.append(word)
    heads = []
    for word in whole:
        head = word.head
        while head is not None and head not in numbers:
            head = words[head].head
        heads.append(numbers.get(head))
    return Sentence(replace(word, head=head) for word, head in zip(whole, heads, strict=True))


def _apply(language: Language, line: Line, rng: Generator) -> Perturbed:
    return language.perturb(line, rng) if language.built_in else checked_perturb(language, line, rng)


def line_pairs(language: Language, line: Line, rngs: Sequence[Generator]) -> list[Pair]:
    if not line.tokenizer.moves_tokens:
        return _unit_pairs(language, line, rngs)
    joins = line.tokenizer.unit == "subword" and not line.text.isascii()
    make = _subword_pair if joins else _token_pair
    return [make(language, line, rng) for rng in rngs]


def _token_pair(language: Language, line: Line, rng: Generator) -> Pair:
    made = _apply(language, line, rng)
    return Pair(
        text=line.text,
        perturbed=line.tokenizer.decode(made.ids, language.markers),
        ids=list(line.ids),
        perturbed_ids=made.ids,
        order=made.order,
        incomplete_hop=made.incomplete_hop,
        tokenizer=line.tokenizer,
    )


def _subword_pair(language: Language, line: Line, rng: Generator) -> Pair:
    """The pair that the rule makes with one id for each subword, spelled out in the tokenizer's own ids."""
    joined = Joined(line.tokenizer.name, line.tokenizer.unit)
    pair = _token_pair(language, replace(line, ids=joined.encode(line.text), tokenizer=joined), rng)
    pair = replace(pair, tokenizer=line.tokenizer)
    if all(unit == (number,) for number, unit in joined.units.items()):
        return pair
    units = [joined.unit_of(number) for number in pair.ids]
    moved = [joined.unit_of(number) for number in pair.perturbed_ids]
    return replace(pair, **_spelled_out(units, moved, pair.order or []))


def _unit_pairs(language: Language, line: Line, rngs: Sequence[Generator]) -> list[Pair]:
    """The rule orders numbers that stand for the words or characters. Their ids then follow the numbers."""
    tokenizer = line.tokenizer
    found = units_of(line.text, tokenizer.unit, line.words)
    texts, spans = [text for text, _ in found], [span for _, span in found]
    units = tokenizer.encode_units(texts)
    numbers = UnitLine(
        line.text, numbered(texts), line.words, line.phrases, unit=tokenizer.unit, unit_spans=spans
    )
    space = " " if tokenizer.unit == "word" else ""
    pairs = []
    for rng in rngs:
        made = _apply(language, numbers, rng)
        moved = _moved(units, made, tokenizer)
        perturbed = space.join(
            language.markers[unit[0] - tokenizer.first_marker] if at == MARKER else texts[at]
            for at, unit in zip(made.order, moved, strict=True)
        )
        fields = _spelled_out(units, moved, made.order)
        pairs.append(Pair(line.text, perturbed, tokenizer=tokenizer, **fields))
    return pairs


def _moved(units: Sequence[Unit], made: Perturbed, tokenizer: Tokenizer) -> list[Unit]:
    """A rule that is given numbers places markers as it would among GPT-2's ids."""
    shift = tokenizer.first_marker - GPT2.first_marker
    return [
        (number + shift,) if at == MARKER else units[at]
        for number, at in zip(made.ids, made.order, strict=True)
    ]


def _spelled_out(units: Sequence[Unit], moved: Sequence[Unit], order: Sequence[int]) -> dict[str, Any]:
    """A pair's fields, from an order of units. A rewritten unit's ids point to the first of its source."""
    starts = list(accumulate(map(len, units), initial=0))
    sources: list[int] = []
    for unit, at in zip(moved, order, strict=True):
        if at == MARKER:
            sources.append(MARKER)
        elif unit == units[at]:
            sources += range(starts[at], starts[at + 1])
        else:
            sources += [starts[at]] * len(unit)
    sizes = [len(unit) for unit in moved]
    return {"ids": _flat(units), "perturbed_ids": _flat(moved), "order": sources, "units": sizes}


def _flat(units: Iterable[Unit]) -> list[int]:
    return list(chain.from_iterable(units))
