"""From lines to pairs. A line's pair depends on the language, the seed, its text and the draw alone."""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain
from typing import Any

import numpy as np
from numpy.random import PCG64, Generator
from numpy.random.bit_generator import ISeedSequence

from recovery_hf.core.errors import RecoveryError, checked_list
from recovery_hf.core.sentences import has_tree
from recovery_hf.core.tokens import GPT2, Tokenizer
from recovery_hf.core.units import units_of
from recovery_hf.corpora.passage import Passage
from recovery_hf.languages.base import MARKER, Language, Line, Perturbed, Rejected
from recovery_hf.languages.checks import checked_perturb
from recovery_hf.languages.registry import as_language
from recovery_hf.languages.trees import TreeLanguage
from recovery_hf.languages.units import UnitLine, numbered
from recovery_hf.pairs.pair import Pair, Unit, source_units
from recovery_hf.pairs.tokenizing import choose_tokenizer


class _Digest(ISeedSequence):
    """A digest is already well mixed; `SeedSequence` would take several times as long to mix it again."""

    def __init__(self, digest: bytes) -> None:
        self.digest = digest

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return np.frombuffer(self.digest, dtype, n_words)


def line_rng(language_name: str, seed: int, text: str, draw: int = 0) -> Generator:
    digest = hashlib.sha256(f"{language_name}\n{seed}\n{draw}\n{text}".encode()).digest()
    return Generator(PCG64(_Digest(digest)))  # type: ignore[arg-type]


def perturb_passages(
    language: Language,
    passages: Sequence[Passage],
    seed: int,
    draws: Sequence[int],
    tokenizer: Tokenizer = GPT2,
) -> list[list[Pair] | Rejected]:
    """For each line, its pair at each draw, or why the language's parser rejected it."""
    encoded = tokenizer.encode_all([passage.text for passage in passages])
    lines = [
        Line(p.text, ids, p.words, tokenizer=tokenizer) for p, ids in zip(passages, encoded, strict=True)
    ]
    outcomes: list[list[Pair] | Rejected] = []
    for passage, line in zip(passages, language.annotate(lines), strict=True):
        if isinstance(line, Rejected):
            outcomes.append(line)
            continue
        # The tree that the words were ordered by is kept, as a corpus's own always is.
        words = line.words if isinstance(language, TreeLanguage) else passage.words
        tree = words.columns() if words and has_tree(words) else None
        rngs = [line_rng(language.name, seed, line.text, draw) for draw in draws]
        make = _token_pairs if tokenizer.unit == "token" else _unit_pairs
        outcomes.append(make(language, line, rngs, tree))
    return outcomes


def perturb_lines(
    language: Language | str,
    texts: Iterable[str],
    seed: int = 0,
    draw: int = 0,
    *,
    unit: str | None = None,
    tokenizer: str | None = None,
) -> list[Pair]:
    """One pair for each of `texts`, which are stripped first. `unit` and `tokenizer` are as in `perturb`."""
    language = as_language(language)
    passages = [
        Passage(text.strip()) for text in checked_list("texts", texts, str, "Put one line in brackets.")
    ]
    return pairs_of(language, passages, seed, draw, choose_tokenizer(language, unit, tokenizer))


def pairs_of(
    language: Language, passages: Sequence[Passage], seed: int, draw: int, tokenizer: Tokenizer
) -> list[Pair]:
    pairs = []
    for number, outcome in enumerate(perturb_passages(language, passages, seed, [draw], tokenizer), 1):
        if isinstance(outcome, Rejected):
            raise RecoveryError(f"Line {number} cannot be put into {language.name}: {outcome.reason}.")
        pairs += outcome
    return pairs


def drawn_anew(language: Language, pair: Pair, rng: Generator) -> list[int]:
    """Other perturbed ids for the line of `pair`, under a rule that needs no parse."""
    if pair.units is None:
        return language.perturb(Line(pair.text, pair.ids, tokenizer=pair.tokenizer), rng).ids
    units = source_units(pair)
    made = language.perturb(Line(pair.text, numbered(units)), rng)
    return list(chain.from_iterable(_moved(units, made, pair.tokenizer)))


def _apply(language: Language, line: Line, rng: Generator) -> Perturbed:
    return language.perturb(line, rng) if language.built_in else checked_perturb(language, line, rng)


def _token_pairs(language: Language, line: Line, rngs: Sequence[Generator], tree: dict | None) -> list[Pair]:
    pairs = []
    for rng in rngs:
        made = _apply(language, line, rng)
        shown = line.tokenizer.decode(made.ids, language.markers)
        sides = line.text, shown, list(line.ids), made.ids
        pairs.append(Pair(*sides, made.order, made.incomplete_hop, line.tokenizer, tree=tree))
    return pairs


def _unit_pairs(language: Language, line: Line, rngs: Sequence[Generator], tree: dict | None) -> list[Pair]:
    """The rule orders numbers that stand for the units. Each unit's ids then follow its number."""
    tokenizer, found = line.tokenizer, units_of(line.text, line.tokenizer.unit, line.words)
    texts, spans = [text for text, _ in found], [span for _, span in found]
    units = tokenizer.encode_units(texts)
    starts = list(accumulate(map(len, units), initial=0))
    numbers = UnitLine(
        line.text, numbered(texts), line.words, line.phrases, unit=tokenizer.unit, unit_spans=spans
    )
    pairs = []
    for rng in rngs:
        made = _apply(language, numbers, rng)
        moved = _moved(units, made, tokenizer)
        sources = [[MARKER] if at == MARKER else range(starts[at], starts[at + 1]) for at in made.order]
        ids, perturbed_ids, order = (list(chain.from_iterable(side)) for side in (units, moved, sources))
        shown = [
            language.markers[unit[0] - tokenizer.first_marker] if at == MARKER else texts[at]
            for at, unit in zip(made.order, moved, strict=True)
        ]
        sides = line.text, (" " if tokenizer.unit == "word" else "").join(shown), ids, perturbed_ids
        pairs.append(Pair(*sides, order, False, tokenizer, [len(unit) for unit in moved], tree))
    return pairs


def _moved(units: Sequence[Unit], made: Perturbed, tokenizer: Tokenizer) -> list[Unit]:
    """A rule that is given numbers places markers as it would among GPT-2's ids."""
    shift = tokenizer.first_marker - GPT2.first_marker
    return [
        (number + shift,) if at == MARKER else units[at]
        for number, at in zip(made.ids, made.order, strict=True)
    ]
