"""One sentence in any language. It carries its own annotation, so that no parser has to load."""

import re
from dataclasses import replace

from numpy.random import default_rng

from recovery_hf.languages.base import Language, Line
from recovery_hf.languages.checks import checked_perturb
from recovery_hf.standalone.sentences import Sentence, Word
from recovery_hf.tokens import GPT2, Tokenizer

EXAMPLE = "The old dog chases a cat across the wet lawn."
_VERB = 3
_PHRASES = ((0, 3), (4, 6), (7, 10))
# A seed at which no random language happens to leave the sentence as it is.
_SEED = 5


def example_ids(language: Language, tokenizer: Tokenizer = GPT2) -> list[int]:
    words = [Word(found[0], found[0], span=found.span()) for found in re.finditer(r"\w+|\.", EXAMPLE)]
    words[_VERB] = replace(
        words[_VERB], lemma="chase", features="Number=Sing|Person=3|Tense=Pres|VerbForm=Fin"
    )
    phrases = [[word.span for word in words[start:end]] for start, end in _PHRASES]
    line = Line(EXAMPLE, tokenizer.encode(EXAMPLE), Sentence(words), [phrases], tokenizer)
    return checked_perturb(language, line, default_rng(_SEED)).ids
