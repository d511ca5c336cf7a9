"""The hop family of Kallini et al. (2024): a verb loses its inflection to a marker that stands further on."""

import re
import string
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from numpy.random import Generator

from recovery_hf.core.sentences import Sentence, Word, has_tree
from recovery_hf.languages.alignment import Piece, encode_anew
from recovery_hf.languages.base import KALLINI, MARKER, Line, Perturbed
from recovery_hf.languages.parsing import ParsingLanguage

HOP = 4
_CLITICS = {"n't", "'ll", "'s", "'re", "'ve", "'m"}
_CURLY_APOSTROPHE = re.compile(r"’(?=\w)")
_MAY_BE_VERBS = ("VERB", "AUX", "")
_PRESENT = "Tense=Pres|VerbForm=Fin"
_SUBJECTS = ("nsubj", "csubj", "expl")
_RELATIVES = {"who", "which", "that"}
_NOT_THIRD_PERSON = {"i", "we", "you", "u", "ya", "ye", "thou", "y'all"}
_MODAL = re.compile(r"can?|could|may|might|must|sha(ll)?|should|will|wo|would|ought|['’](ll|d)")


def marker_of(word: Word) -> int | None:
    """The marker's number, if the word is a finite third-person verb in the present tense."""
    features = _features(word)
    if _is_finite_present(features) and features.get("Person") == "3":
        return {"Sing": 0, "Plur": 1}.get(features.get("Number", ""))
    return None


def _features(word: Word) -> dict[str, str]:
    return dict(re.findall(r"([^|=]+)=([^|]+)", word.features))


def _is_finite_present(features: dict[str, str]) -> bool:
    """Some treebanks show that a verb is finite only by giving it a mood or a person."""
    unsaid = "Fin" if "Mood" in features or "Person" in features else None
    return features.get("Tense") == "Pres" and features.get("VerbForm", unsaid) == "Fin"


def _lacks_agreement(word: Word) -> bool:
    """An English present indicative to which its treebank gives no person, or no number."""
    features = _features(word)
    if not _is_finite_present(features) or features.get("Mood", "Ind") != "Ind":
        return False
    if word.pos == "AUX" and _MODAL.fullmatch(word.text.lower()):
        return False
    return "Person" not in features or (features["Person"] == "3" and "Number" not in features)


def with_agreement(words: Sentence) -> Sentence:
    """A parse of English, with the person and number that its tags leave unsaid."""
    return Sentence(
        _agreeing(words, index, has_s=word.tag == "VBZ") if word.tag in ("VBZ", "VBP") else word
        for index, word in enumerate(words)
    )


def _with_gold_agreement(words: Sentence) -> Sentence:
    filled = list(words)
    for index, word in enumerate(words):
        if _lacks_agreement(word):
            form = word.text.lower()
            has_s = form.endswith("s") and not form.endswith("ss") and form != word.lemma.lower()
            filled[index] = _agreeing(words, index, has_s)
    return Sentence(filled)


def _agreeing(words: Sentence, index: int, has_s: bool) -> Word:
    """An English present verb with no -s is plural, if its subject is in the third person."""
    if has_s:
        return replace(words[index], features=f"Number=Sing|Person=3|{_PRESENT}")
    subject = _subject(words, index)
    if subject is not None and subject.text.lower() not in _NOT_THIRD_PERSON:
        return replace(words[index], features=f"Number=Plur|Person=3|{_PRESENT}")
    return replace(words[index], features=_PRESENT)


def _subject(words: Sentence, index: int) -> Word | None:
    """Under spaCy's English labels or UD's, whose names for these relations begin or end alike."""
    for _ in words:  # No further, since a treebank's heads may form a cycle.
        verb = words[index]
        dependents = (word for word in words if word.head == index)
        subject = next((word for word in dependents if word.relation.startswith(_SUBJECTS)), None)
        if verb.head is None:
            return subject
        if verb.relation.endswith("relcl") and (subject is None or subject.text.lower() in _RELATIVES):
            return words[verb.head]
        if subject is not None or not verb.relation.startswith(("aux", "cop", "conj")):
            return subject
        index = verb.head
    return None


def _straight(text: str, line: Line) -> str:
    """An apostrophe is one, curly or not, except under Kallini et al.'s exact rule."""
    return text if line.tokenizer.unit == "token" else _CURLY_APOSTROPHE.sub("'", text)


def _is_clitic(piece: Piece | int, line: Line) -> bool:
    return isinstance(piece, Piece) and _straight(piece.text, line) in _CLITICS


def _counts(piece: Piece | int, line: Line) -> bool:
    """Clitics and ASCII punctuation do not count toward a hop; a marker does."""
    return isinstance(piece, int) or not (_is_clitic(piece, line) or not piece.text.strip(string.punctuation))


def _marked(line: Line, hop: int) -> tuple[list[Piece | int], bool]:
    """The words with each marker `hop` words after its verb, and whether one fell short."""
    words = line.words
    assert words is not None, "call annotate first"
    markers = [marker_of(word) for word in words]
    pieces: list[Piece | int] = [
        Piece(word.lemma if markers[index] is not None and word.lemma else word.text, index)
        for index, word in enumerate(words)
    ]
    incomplete = False
    for verb in reversed(range(len(words))):
        marker = markers[verb]
        if marker is not None:
            counted = (at for at in range(verb + 1, len(pieces)) if _counts(pieces[at], line))
            passed = list(islice(counted, hop))
            incomplete |= len(passed) < hop
            place = max(passed, default=verb) + 1
            if place < len(pieces) and _is_clitic(pieces[place], line):
                place += 1
            pieces.insert(place, marker)
    return pieces, incomplete


class _Hop(ParsingLanguage):
    markers = ("🅂", "🄿")
    permutes_ids = False
    words_hopped = 0

    def settings(self, *, gold: bool = False) -> dict[str, str]:
        settings = super().settings(gold=gold)
        if gold:
            settings["missing_features"] = "inferred"
        return settings

    def _suffices(self, words: Sentence | None) -> bool:
        """Some treebanks have no features at all. A sentence with no verb needs none."""
        if words is None:
            return False
        verbs = [word for word in words if word.pos in _MAY_BE_VERBS]
        if self._lang != "en":
            return not verbs or any(word.features for word in words)
        if not has_tree(words) and any(map(_lacks_agreement, verbs)):
            return False
        return not verbs or any(verb.features for verb in verbs)

    def annotate(self, lines: Sequence[Line]) -> Sequence[Line]:
        annotated = list(self._with_words(lines))
        for index, line in enumerate(lines):
            if self._lang == "en" and line.words and self._suffices(line.words):
                annotated[index] = replace(line, words=_with_gold_agreement(line.words))
        return annotated

    def _text_to_parse(self, line: Line) -> str:
        """spaCy's small pipelines take the curly apostrophe of a clitic for a word of its own."""
        return _straight(line.text, line)

    def _words(self, line: Line, parsed: Sentence) -> Sentence:
        """A treebank's words keep their places, and take the features of the parser's."""
        parsed = Sentence(replace(word, text=line.text[slice(*word.span)]) for word in parsed)
        if self._lang == "en":
            parsed = with_agreement(parsed)
        if line.words is None:
            return super()._words(line, parsed)
        by_span = {word.span: word for word in parsed}
        twins = [by_span.get(word.span, word) for word in line.words]
        return Sentence(
            replace(word, features=twin.features, lemma=word.lemma or twin.lemma)
            for word, twin in zip(line.words, twins, strict=True)
        )

    def perturb(self, line: Line, rng: Generator) -> Perturbed:
        assert line.words is not None, "call annotate first"
        spaced = [
            Piece(" " + piece.text, piece.word)
            if isinstance(piece, Piece) and piece.word and not _is_clitic(piece, line)
            else piece
            for piece in _marked(line, self.words_hopped)[0]
        ]
        ids, order = encode_anew(line, [word.span[0] for word in line.words], spaced)
        # Kallini et al. keep the same lines in all three languages: those that word-hop completes.
        return Perturbed(ids, order, incomplete_hop=_marked(line, HOP)[1])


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
