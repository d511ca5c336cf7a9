"""Universal Dependencies features from a spaCy parse, whose English tags leave some agreement unsaid."""

from dataclasses import replace

from recovery_hf.core.sentences import Sentence, Word

_PRESENT = "Tense=Pres|VerbForm=Fin"
_SUBJECTS = {"nsubj", "nsubjpass", "csubj", "csubjpass", "expl"}
_SHARES_ITS_HEADS_SUBJECT = {"aux", "auxpass", "conj"}
_RELATIVES = {"who", "which", "that"}
_NOT_THIRD_PERSON = {"i", "we", "you", "u", "ya", "ye", "thou", "y'all"}


def with_agreement(words: Sentence) -> Sentence:
    return Sentence(replace(word, features=_features(words, index)) for index, word in enumerate(words))


def _features(words: Sentence, index: int) -> str:
    if words[index].tag == "VBZ":
        return f"Number=Sing|Person=3|{_PRESENT}"
    if words[index].tag == "VBP":
        # In the third person, this form of the verb is plural.
        subject = _subject(words, index)
        third = subject is not None and subject.text.lower() not in _NOT_THIRD_PERSON
        return f"Number=Plur|Person=3|{_PRESENT}" if third else _PRESENT
    return words[index].features


def _subject(words: Sentence, index: int) -> Word | None:
    verb = words[index]
    subject = next((word for word in words if word.head == index and word.relation in _SUBJECTS), None)
    if verb.head is None or verb.head == index:
        return subject
    if verb.relation == "relcl" and (subject is None or subject.text.lower() in _RELATIVES):
        return words[verb.head]
    if subject is None and verb.relation in _SHARES_ITS_HEADS_SUBJECT:
        return _subject(words, verb.head)
    return subject
