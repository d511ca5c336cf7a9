"""From lines to pairs. A line's pair depends on the language, the seed, its text and the draw alone."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.random import PCG64, Generator
from numpy.random.bit_generator import ISeedSequence

from recovery_hf.corpora.passage import Passage
from recovery_hf.errors import RecoveryError, checked_list
from recovery_hf.languages.base import Language, Line, Rejected
from recovery_hf.languages.checks import checked_perturb
from recovery_hf.languages.registry import as_language
from recovery_hf.pairs.pair import Pair
from recovery_hf.tokens import GPT2, Tokenizer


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
    return [
        line if isinstance(line, Rejected) else [_pair(language, line, seed, draw) for draw in draws]
        for line in language.annotate(lines)
    ]


def perturb_lines(language: Language | str, texts: Iterable[str], seed: int = 0, draw: int = 0) -> list[Pair]:
    """One pair for each of `texts`, which are stripped first."""
    language, texts = as_language(language), checked_list("texts", texts, str, "Put one line in brackets.")
    passages = [Passage(text.strip()) for text in texts]
    pairs = []
    for number, outcome in enumerate(perturb_passages(language, passages, seed, [draw]), 1):
        if isinstance(outcome, Rejected):
            raise RecoveryError(f"Line {number} cannot be put into {language.name}: {outcome.reason}.")
        pairs += outcome
    return pairs


def _pair(language: Language, line: Line, seed: int, draw: int) -> Pair:
    rng = line_rng(language.name, seed, line.text, draw)
    made = language.perturb(line, rng) if language.built_in else checked_perturb(language, line, rng)
    shown = line.tokenizer.decode(made.ids, language.markers)
    return Pair(line.text, shown, list(line.ids), made.ids, made.order, made.incomplete_hop, line.tokenizer)
