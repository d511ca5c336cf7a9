"""One sentence in any language. It carries its own annotation, so that no parser has to load."""

import re
from dataclasses import replace

from numpy.random import Generator, default_rng

from recovery_hf.core.sentences import Sentence, Word
from recovery_hf.core.tokens import GPT2, Tokenizer
from recovery_hf.languages.base import Language, Line
from recovery_hf.languages.grammars import TableGrammar, Weights
from recovery_hf.languages.trees import TreeLanguage
from recovery_hf.pairs.pair import Pair
from recovery_hf.pairs.perturb import line_pairs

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


def example_pair(
    language: Language, tokenizer: Tokenizer | None = None, rng: Generator | None = None
) -> Pair:
    """The sentence in `language`, by default in that language's own unit."""
    if tokenizer is None:
        tokenizer = replace(GPT2, unit="word") if isinstance(language, TreeLanguage) else GPT2
    if isinstance(language, TableGrammar):
        language = TableGrammar()
        language.table = _TABLE
    words = _words()
    phrases = [[[word.span for word in words[start:end]] for start, end in _PHRASES]]
    line = Line(EXAMPLE, tokenizer.encode(EXAMPLE), words, phrases, tokenizer)
    return line_pairs(language, line, [rng or default_rng(_SEED)])[0]


def is_random(language: Language) -> bool:
    """Whether the seed matters to it, as far as this sentence shows."""
    rng = default_rng(_SEED)
    untouched = rng.bit_generator.state
    example_pair(language, rng=rng)
    return rng.bit_generator.state != untouched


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
