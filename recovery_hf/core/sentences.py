"""A parsed line: its words, where each stands in the text, and its tree. From CoNLL-U or from spaCy."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

Triple = tuple[str, str, str]


@dataclass(frozen=True, slots=True)
class Word:
    """`features` is in Universal Dependencies form, such as `Number=Sing|Person=3`. What is unknown is empty.

    The stored digest of a corpus is made from the `repr`, which must keep to the first three fields.
    """

    text: str
    lemma: str = ""
    features: str = ""
    span: tuple[int, int] = field(default=(0, 0), repr=False)  # its characters in the line
    head: int | None = field(default=None, repr=False)  # an index among the words; a root has none
    relation: str = field(default="", repr=False)
    pos: str = field(default="", repr=False)  # the universal part of speech
    tag: str = field(default="", repr=False)  # the treebank's own, such as VBZ
    multiword: str = field(default="", repr=False)  # the token that it is part of, as `de` is of `du`


class Sentence(tuple[Word, ...]):
    """The words of a line. A line of several sentences has a root for each."""

    __slots__ = ()

    @classmethod
    def from_columns(cls, columns: Mapping[str, list]) -> "Sentence":
        return cls(
            Word(
                text=columns["words"][index],
                lemma=columns["lemmas"][index],
                features=columns["features"][index],
                span=(columns["starts"][index], columns["ends"][index]),
                head=head - 1 if head else None,
                relation=columns["relations"][index],
                pos=columns["pos"][index],
                multiword=columns["multiwords"][index],
            )
            for index, head in enumerate(columns["heads"])
        )

    def columns(self) -> dict[str, list]:
        """As datasets store it. Heads count from 1 there, and a root's is 0, as in CoNLL-U."""
        return {
            "words": [word.text for word in self],
            "lemmas": [word.lemma for word in self],
            "pos": [word.pos for word in self],
            "features": [word.features for word in self],
            "heads": [0 if word.head is None else word.head + 1 for word in self],
            "relations": [word.relation for word in self],
            "starts": [word.span[0] for word in self],
            "ends": [word.span[1] for word in self],
            "multiwords": [word.multiword for word in self],
        }

    def arcs(self) -> list[tuple[int, int]]:
        """(dependent, head) for every word but a root. In spaCy's parses, white space may head itself."""
        return [(index, word.head) for index, word in enumerate(self) if word.head is not None]

    def dependents(self) -> list[list[int]]:
        """Those of each word, from left to right."""
        found: list[list[int]] = [[] for _ in self]
        for dependent, head in self.arcs():
            found[head].append(dependent)
        return found

    def top_down(self) -> list[int]:
        """Each word after its head. Words in or below a cycle hang from no root, and are left out."""
        dependents = self.dependents()
        reached = [index for index, word in enumerate(self) if word.head is None]
        for index in reached:
            reached.extend(dependents[index])
        return reached

    def triples(self) -> list[Triple]:
        """(dependent, relation, head) for every arc, with the words in lower case."""
        texts = [word.text.lower() for word in self]
        return [(texts[dependent], self[dependent].relation, texts[head]) for dependent, head in self.arcs()]

    def keeping(self, wanted: Callable[[Word], object]) -> "Sentence":
        """The `wanted` words, numbered anew. One whose head is left out becomes a root."""
        kept = [index for index, word in enumerate(self) if wanted(word)]
        numbers: dict[int | None, int] = {old: new for new, old in enumerate(kept)}
        return Sentence(replace(self[index], head=numbers.get(self[index].head)) for index in kept)


def has_tree(words: Sentence | None) -> bool:
    """A treebank may give words alone, with no heads."""
    return words is not None and (len(words) == 1 or bool(words.arcs()))
