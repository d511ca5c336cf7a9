"""Synthetic English with agreement, animacy, relative clauses and prepositional phrases.

In the word lists, `singular/plural` and `base/third person/past` spell irregular forms.
"""
# ruff: noqa: SIM905

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from random import Random
from typing import TypeVar

T = TypeVar("T")


def sentences(count: int, seed: int = 0) -> list[str]:
    """`count` distinct sentences. A shorter list is the start of a longer one."""
    return list(islice(endless_sentences(seed), count))


def endless_sentences(seed: int = 0) -> Iterator[str]:
    grammar, seen = _Grammar(Random(seed)), set[str]()
    for sentence in iter(grammar.sentence, None):
        if sentence not in seen:
            seen.add(sentence)
            yield sentence


def _nouns(words: str) -> list[tuple[str, ...]]:
    return [tuple(word.split("/")) if "/" in word else (word, word + "s") for word in words.split()]


def _verbs(words: str) -> list[tuple[str, ...]]:
    return [
        tuple(word.split("/")) if "/" in word else (word, word + "s", word.removesuffix("e") + "ed")
        for word in words.split()
    ]


PEOPLE = _nouns("""
    teacher student doctor nurse farmer lawyer driver writer singer artist pilot soldier officer guard judge
    worker player leader friend neighbor visitor manager editor reporter actor king prince girl boy mother
    father sister brother daughter scientist engineer owner guest hunter author
    man/men woman/women child/children lady/ladies coach/coaches
""")
ANIMALS = _nouns("dog cat horse bird cow pig lion rabbit bear monkey duck chicken wolf/wolves mouse/mice")
THINGS = _nouns("""
    book letter ball stone chair table key bag bottle cup plate picture map ticket coin ring hat shirt
    camera clock phone computer tool wheel flag card toy gift flower apple egg bike boat car truck
    box/boxes glass/glasses knife/knives
""")
PLACES = _nouns("""
    house school garden park river lake bridge road market station office village town forest field hill
    tower hotel farm shop wall gate hospital castle church/churches beach/beaches library/libraries
""")
NOUNS = {"person": PEOPLE, "animal": ANIMALS, "thing": THINGS, "place": PLACES}
NAMES = "Anna Ben Clara David Emma Frank Grace Henry Jack Laura Mary Oliver Paul Rose Sam Tom".split()

# Verbs, by what their subject and object may be.
ANIMATE_ALONE = _verbs("""
    walk wait jump play rest arrive return escape stay move listen
    sleep/sleeps/slept run/runs/ran sit/sits/sat fall/falls/fell stand/stands/stood eat/eats/ate
""")
THING_ALONE = _verbs("roll disappear remain burn break/breaks/broke fall/falls/fell")
ON_ANIMATES = _verbs("""
    follow chase like love avoid trust help notice attack ignore fear
    see/sees/saw hear/hears/heard meet/meets/met watch/watches/watched find/finds/found
""")
ON_THINGS = _verbs("""
    want need use open clean paint pull lift order check deliver
    buy/buys/bought sell/sells/sold take/takes/took hold/holds/held bring/brings/brought lose/loses/lost
    keep/keeps/kept throw/throws/threw carry/carries/carried drop/drops/dropped steal/steals/stole
""")
GIVING = _verbs("offer hand give/gives/gave send/sends/sent show/shows/showed")
SAYING = _verbs("believe hope say/says/said think/thinks/thought know/knows/knew")

ANIMATE_ADJECTIVES = """
    young old happy angry tired hungry quiet brave clever friendly nervous proud strong tall lazy gentle
""".split()
THING_ADJECTIVES = """
    red blue green black white small large heavy new cheap broken dirty strange empty dark beautiful
""".split()
ADVERBS = "often never always rarely sometimes usually quickly quietly slowly finally".split()
PREPOSITIONS = "near behind beside in at outside".split()
CONJUNCTIONS = "and but because while when although".split()
SINGULAR_DETERMINERS = "the the the a a this every my our".split()
PLURAL_DETERMINERS = "the the the some these two three many my our".split()


@dataclass(frozen=True)
class _Noun:
    kind: str
    plural: bool


class _Grammar:
    def __init__(self, rng: Random) -> None:
        self._rng = rng
        self._past = False

    def _chance(self, probability: float) -> bool:
        return self._rng.random() < probability

    def _pick(self, options: Sequence[T]) -> T:
        # Python keeps `random()` the same from version to version, but not `choice`.
        return options[int(self._rng.random() * len(options))]

    def sentence(self) -> str:
        self._past = self._chance(0.4)
        text = self._clause()
        if self._chance(0.12):
            text += f", {self._pick(CONJUNCTIONS)} {self._clause(simple=True)}"
        return text[0].upper() + text[1:] + "."

    def _clause(self, simple: bool = False) -> str:
        text, subject = self._noun_phrase(self._pick(["person"] * 7 + ["animal"] * 2 + ["thing"]), simple)
        adverb = f" {self._pick(ADVERBS)}" if self._chance(0.15) else ""
        place = f" {self._place()}" if not simple and self._chance(0.2) else ""
        return f"{text}{adverb} {self._verb_phrase(subject, simple)}{place}"

    def _verb_phrase(self, subject: _Noun, simple: bool) -> str:
        if subject.kind == "thing":
            return self._verb(THING_ALONE, subject)
        frames = ["alone"] * 3 + ["animate"] * 4
        if subject.kind == "person":
            frames += ["thing"] * 7 + ([] if simple else ["give", "say"])
        match self._pick(frames):
            case "alone":
                return self._verb(ANIMATE_ALONE, subject)
            case "animate":
                return f"{self._verb(ON_ANIMATES, subject)} {self._animate(simple)[0]}"
            case "thing":
                return f"{self._verb(ON_THINGS, subject)} {self._noun_phrase('thing', simple)[0]}"
            case "give":
                gift, recipient = self._noun_phrase("thing", True)[0], self._noun_phrase("person", True)[0]
                return f"{self._verb(GIVING, subject)} {gift} to {recipient}"
            case _:
                return f"{self._verb(SAYING, subject)} that {self._clause(simple=True)}"

    def _verb(self, verbs: Sequence[tuple[str, ...]], subject: _Noun) -> str:
        base, third_person, past = self._pick(verbs)
        return past if self._past else base if subject.plural else third_person

    def _animate(self, simple: bool) -> tuple[str, _Noun]:
        return self._noun_phrase(self._pick(["person", "person", "animal"]), simple)

    def _place(self) -> str:
        return f"{self._pick(PREPOSITIONS)} {self._noun_phrase('place', True)[0]}"

    def _noun_phrase(self, kind: str, simple: bool) -> tuple[str, _Noun]:
        if kind == "person" and self._chance(0.2):
            return self._pick(NAMES), _Noun(kind, False)
        noun = _Noun(kind, self._chance(0.4))
        text = self._pick(NOUNS[kind])[noun.plural]
        if self._chance(0.25):
            animate = kind in ("person", "animal")
            text = f"{self._pick(ANIMATE_ADJECTIVES if animate else THING_ADJECTIVES)} {text}"
        determiner = self._pick(PLURAL_DETERMINERS if noun.plural else SINGULAR_DETERMINERS)
        text = f"{'an' if determiner == 'a' and text[0] in 'aeiou' else determiner} {text}"
        if not simple and self._chance(0.25):
            text += " " + (self._place() if self._chance(0.4) else self._relative_clause(noun))
        return text, noun

    def _relative_clause(self, noun: _Noun) -> str:
        pronoun = "who" if noun.kind == "person" else "that"
        if noun.kind != "thing" and self._chance(0.6):
            return f"{pronoun} {self._verb_phrase(noun, simple=True)}"
        text, subject = self._noun_phrase("person", True) if noun.kind == "thing" else self._animate(True)
        verbs = ON_THINGS if noun.kind == "thing" else ON_ANIMATES
        return f"{pronoun} {text} {self._verb(verbs, subject)}"
