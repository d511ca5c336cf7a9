"""The sentences of the grammar check. Frozen: a change here would let the check be fitted to a model.

In type A, animacy or agreement settles who does what. Type B is reversible, and holds each sentence's mirror.
No sentence has an opening capital or a full stop, since either would mark a word's place.
"""

from dataclasses import dataclass
from itertools import chain, islice, product
from random import Random

SENTENCES_PER_TYPE = 1000
NAMES = ("Sam", "John", "Mary", "Anna", "Peter", "Laura", "David", "Emma", "James", "Susan", "Tom", "Alice")
PEOPLE = (
    *("doctor", "teacher", "farmer", "student", "lawyer", "soldier"),
    *("singer", "driver", "girl", "boy", "artist", "pilot"),
)
# Plain form, third person, -ing form, past participle.
ON_PEOPLE = (
    ("help", "helps", "helping", "helped"),
    ("follow", "follows", "following", "followed"),
    ("chase", "chases", "chasing", "chased"),
    ("call", "calls", "calling", "called"),
    ("visit", "visits", "visiting", "visited"),
    ("beat", "beats", "beating", "beaten"),
    ("thank", "thanks", "thanking", "thanked"),
    ("invite", "invites", "inviting", "invited"),
    ("warn", "warns", "warning", "warned"),
    ("praise", "praises", "praising", "praised"),
)
ON_THINGS = {
    ("throw", "throws", "throwing", "thrown"): ("rock", "ball", "stone"),
    ("eat", "eats", "eating", "eaten"): ("apple", "cake", "banana"),
    ("write", "writes", "writing", "written"): ("letter", "poem", "essay"),
    ("open", "opens", "opening", "opened"): ("door", "window", "bottle"),
    ("buy", "buys", "buying", "bought"): ("ticket", "car", "hat"),
    ("build", "builds", "building", "built"): ("bridge", "house", "wall"),
    ("wash", "washes", "washing", "washed"): ("shirt", "plate", "cup"),
    ("carry", "carries", "carrying", "carried"): ("bag", "basket", "chair"),
    ("read", "reads", "reading", "read"): ("book", "newspaper", "novel"),
    ("sell", "sells", "selling", "sold"): ("bicycle", "table", "guitar"),
}
_ASPECTS = ("simple", "simple", "progressive", "perfect")

Phrase = tuple[str, bool]  # Its words, and whether it is plural.


@dataclass(frozen=True)
class CheckSentence:
    type: str
    cue: str
    text: str
    mirror: str


def check_sentences(per_type: int = SENTENCES_PER_TYPE) -> list[CheckSentence]:
    """Type A, half by animacy and half by agreement; then type B, half with names and half with nouns."""
    rng = Random(0)
    names = [(name, False) for name in NAMES]
    one, many = ([_the(noun, plural) for noun in PEOPLE] for plural in (False, True))
    # Animacy stands alone: subject and object have the same number.
    animacy = [
        (subject, verb, _the(thing, subject[1]))
        for subject, (verb, things) in product(names + one + many, ON_THINGS.items())
        for thing in things
    ]
    agreement = [*product(names + one, ON_PEOPLE, many), *product(many, ON_PEOPLE, names + one)]
    nouns = [*product(one, ON_PEOPLE, one), *product(many, ON_PEOPLE, many)]
    type_a = zip(_draw(rng, "A", "animacy", animacy), _draw(rng, "A", "agreement", agreement), strict=True)
    type_b = zip(
        _draw(rng, "B", "names", list(product(names, ON_PEOPLE, names))),
        _draw(rng, "B", "nouns", nouns),
        strict=True,
    )
    return [*islice(chain(*type_a), per_type), *islice(chain(*type_b), per_type)]


def _the(noun: str, plural: bool) -> Phrase:
    return f"the {noun}s" if plural else f"the {noun}", plural


def _draw(rng: Random, kind: str, cue: str, frames: list) -> list[CheckSentence]:
    found: dict[str, CheckSentence] = {}
    while len(found) < SENTENCES_PER_TYPE // 2:
        # Python keeps `random()` the same from version to version, but not `choice`.
        subject, verb, other = frames[int(rng.random() * len(frames))]
        aspect = _ASPECTS[int(rng.random() * len(_ASPECTS))]
        if subject[0].removesuffix("s") == other[0].removesuffix("s"):
            continue
        middle = _inflect(verb, aspect, subject[1])
        text, mirror = f"{subject[0]} {middle} {other[0]}", f"{other[0]} {middle} {subject[0]}"
        found[text] = CheckSentence(kind, cue, text, mirror)
        if kind == "B":
            found[mirror] = CheckSentence(kind, cue, mirror, text)
    return list(found.values())


def _inflect(verb: tuple[str, ...], aspect: str, plural: bool) -> str:
    plain, third_person, ing, participle = verb
    if aspect == "progressive":
        return f"{'are' if plural else 'is'} {ing}"
    if aspect == "perfect":
        return f"{'have' if plural else 'has'} {participle}"
    return plain if plural else third_person
