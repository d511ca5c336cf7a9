"""One sentence in any language. It carries its own annotation, so that no parser has to load."""

import re
from dataclasses import replace

from numpy.random import Generator, default_rng

from recovery_hf.core.sentences import Sentence, Word
from recovery_hf.core.tokens import GPT2, Tokenizer
from recovery_hf.core.units import units_of
from recovery_hf.languages.base import MARKER, Language, Line, UnitLine, numbered
from recovery_hf.languages.grammars import TableGrammar, Weights
from recovery_hf.languages.plugins import checked_perturb
from recovery_hf.languages.trees import TreeLanguage

EXAMPLE = "The old dog chases a cat across the wet lawn."
_VERB = 3
_HEADS = (2, 2, 3, None, 5, 3, 9, 9, 9, 3, 3)
_RELATIONS = ("det", "amod", "nsubj", "root", "det", "obj", "case", "det", "amod", "obl", "punct")
_POS = ("DET", "ADJ", "NOUN", "VERB", "DET", "NOUN", "ADP", "DET", "ADJ", "NOUN", "PUNCT")
_PHRASES = ((0, 3), (4, 6), (7, 10))
# Stands in for a user's table: subject, object, verb, with postpositions.
_BEFORE = {"nsubj": 3, "obl": 2, "obj": 1, "det": 2, "amod": 1}
_TABLE = {relation: Weights(1, distance) for relation, distance in _BEFORE.items()}
_TABLE |= {"case": Weights(-1, 1), "punct": Weights(-1, 1)}
# A seed at which no random language happens to leave the sentence as it is.
_SEED = 5


def example_text(language: Language) -> str:
    """The sentence in the language's default unit."""
    tokenizer = _default_tokenizer(language)
    return tokenizer.decode(example_ids(language, tokenizer), language.markers).strip()


def is_random(language: Language) -> bool:
    """Whether the seed matters to it, as far as this sentence shows."""
    rng = default_rng(_SEED)
    untouched = rng.bit_generator.state
    example_ids(language, _default_tokenizer(language), rng)
    return rng.bit_generator.state != untouched


def example_ids(language: Language, tokenizer: Tokenizer = GPT2, rng: Generator | None = None) -> list[int]:
    if isinstance(language, TableGrammar):
        language = TableGrammar()
        language.table = _TABLE
    words = _words()
    rng = rng or default_rng(_SEED)
    phrases = [[[word.span for word in words[start:end]] for start, end in _PHRASES]]
    if tokenizer.moves_tokens:
        line = Line(EXAMPLE, tokenizer.encode(EXAMPLE), words, phrases, tokenizer)
        return checked_perturb(language, line, rng).ids
    texts, spans = zip(*units_of(EXAMPLE, tokenizer.unit, words), strict=True)
    line = UnitLine(EXAMPLE, numbered(texts), words, phrases, unit=tokenizer.unit, unit_spans=spans)
    made = checked_perturb(language, line, rng)
    units = tokenizer.encode_units(texts)
    ids: list[int] = []
    for number, source in zip(made.ids, made.order, strict=True):
        ids += [number - GPT2.first_marker + tokenizer.first_marker] if source == MARKER else units[source]
    return ids


def _default_tokenizer(language: Language) -> Tokenizer:
    return replace(GPT2, unit="word") if isinstance(language, TreeLanguage) else GPT2


def _words() -> Sentence:
    rows = zip(re.finditer(r"\w+|\.", EXAMPLE), _HEADS, _RELATIONS, _POS, strict=True)
    words = [
        Word(found[0], span=found.span(), head=head, relation=relation, pos=pos, lemma=found[0])
        for found, head, relation, pos in rows
    ]
    words[_VERB] = replace(
        words[_VERB], lemma="chase", features="Number=Sing|Person=3|Tense=Pres|VerbForm=Fin"
    )
    return Sentence(words)
