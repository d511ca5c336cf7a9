"""The hop family of Kallini et al. (2024): a verb loses its inflection to a marker that stands further on."""

import string
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from numpy.random import Generator

from recovery_hf.core.sentences import Sentence, Word
from recovery_hf.languages.agreement import with_agreement
from recovery_hf.languages.alignment import Piece, encode_anew
from recovery_hf.languages.base import KALLINI, MARKER, Language, Line, Perturbed
from recovery_hf.languages.options import ParserOptions

HOP = 4
_CLITICS = {"n't", "'ll", "'s", "'re", "'ve", "'m"}
_TARGET = {"Person=3", "Tense=Pres", "VerbForm=Fin"}
_MAY_BE_VERBS = ("VERB", "AUX", "")
_MARKER_OF = {"Number=Sing": 0, "Number=Plur": 1}


def marker_of(word: Word) -> int | None:
    """The marker's number, if the word is a finite third-person verb in the present tense."""
    features = set(word.features.split("|"))
    number = next((marker for feature, marker in _MARKER_OF.items() if feature in features), None)
    return number if features >= _TARGET else None


def _is_clitic(piece: Piece | int) -> bool:
    return isinstance(piece, Piece) and piece.text in _CLITICS


def _counts(piece: Piece | int) -> bool:
    """Clitics and ASCII punctuation do not count toward a hop; a marker does."""
    return isinstance(piece, int) or not (_is_clitic(piece) or not piece.text.strip(string.punctuation))


def _marked(words: Sequence[Word], hop: int) -> tuple[list[Piece | int], bool]:
    """The words with each marker `hop` words after its verb, and whether one fell short."""
    markers = [marker_of(word) for word in words]
    pieces: list[Piece | int] = [
        Piece(word.lemma if markers[index] is not None and word.lemma else word.text, index)
        for index, word in enumerate(words)
    ]
    incomplete = False
    for verb in reversed(range(len(words))):
        if (marker := markers[verb]) is not None:
            passed = list(islice((at for at in range(verb + 1, len(pieces)) if _counts(pieces[at])), hop))
            incomplete |= len(passed) < hop
            place = max(passed, default=verb) + 1
            if place < len(pieces) and _is_clitic(pieces[place]):
                place += 1
            pieces.insert(place, marker)
    return pieces, incomplete


def _completed(gold: Sentence | None, parsed: Sentence) -> Sentence:
    """A treebank's words, with the features of the parser's words in their places; or else the parser's."""
    if gold is None:
        return parsed.keeping(lambda word: word.text.strip())
    by_span = {word.span: word for word in parsed}
    twins = [by_span.get(word.span, word) for word in gold]
    return Sentence(
        replace(word, features=twin.features, lemma=word.lemma or twin.lemma)
        for word, twin in zip(gold, twins, strict=True)
    )


class _Hop(Language):
    markers = ("🅂", "🄿")
    permutes_ids = False
    words_hopped = 0

    def __init__(self, options: ParserOptions = ParserOptions()) -> None:
        self.parser = options.parser

    def settings(self, *, gold: bool = False) -> dict[str, str]:
        if gold:
            return {"annotation": "gold"}
        from recovery_hf.core.pipelines import choose_parser, load_parser, parser_version

        return {"annotation": parser_version(load_parser(choose_parser(self.parser, self._lang)))}

    def _suffices(self, words: Sentence | None) -> bool:
        """Some treebanks have no features at all. A sentence with no verb needs none."""
        if words is None:
            return False
        return any(word.features for word in words) or all(word.pos not in _MAY_BE_VERBS for word in words)

    def annotate(self, lines: Sequence[Line]) -> Sequence[Line]:
        if not (bare := [line.text for line in lines if not self._suffices(line.words)]):
            return lines
        from recovery_hf.core.pipelines import choose_parser
        from recovery_hf.core.trees import parse_sentences

        parses = map(with_agreement, parse_sentences(bare, choose_parser(self.parser, self._lang)))
        return [
            line if self._suffices(line.words) else replace(line, words=_completed(line.words, next(parses)))
            for line in lines
        ]

    def perturb(self, line: Line, rng: Generator) -> Perturbed:
        assert line.words is not None, "call annotate first"
        spaced = [
            Piece(" " + piece.text, piece.word)
            if isinstance(piece, Piece) and piece.word and not _is_clitic(piece)
            else piece
            for piece in _marked(line.words, self.words_hopped)[0]
        ]
        ids, order = encode_anew(line, [word.span[0] for word in line.words], spaced)
        # Kallini et al. keep the same lines in all three languages: those that word-hop completes.
        return Perturbed(ids, order, incomplete_hop=_marked(line.words, HOP)[1])


class NoHop(_Hop):
    """Control: a third-person present verb becomes its lemma, with a number marker straight after it."""

    name = "no-hop"
    checkpoint = KALLINI.format(name)


class WordHop(_Hop):
    """A third-person present verb becomes its lemma, with a number marker four words on."""

    name = "word-hop"
    checkpoint = KALLINI.format(name)
    words_hopped = HOP


class TokenHop(_Hop):
    """A third-person present verb becomes its lemma, with a number marker four tokens on."""

    name = "token-hop"
    checkpoint = KALLINI.format(name)

    def perturb(self, line: Line, rng: Generator) -> Perturbed:
        perturbed = super().perturb(line, rng)
        for place in reversed(range(len(perturbed.ids))):
            if perturbed.order[place] == MARKER:
                for values in (perturbed.ids, perturbed.order):
                    values.insert(place + HOP, values.pop(place))
        return perturbed
