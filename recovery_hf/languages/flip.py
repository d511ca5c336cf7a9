"""Near-possible languages, after Xu et al.: some relations change sides, and the rest of a line stays."""

from collections.abc import Sequence
from dataclasses import replace

from numpy.random import Generator

from recovery_hf.core.errors import unknown
from recovery_hf.core.sentences import Sentence
from recovery_hf.languages.base import LanguageInfo
from recovery_hf.languages.options import ParserOptions
from recovery_hf.languages.trees import TreeLanguage

PREFIX = "flip-"
# Those of Universal Dependencies, of trees with function heads, and spaCy's that have no counterpart.
_RELATIONS = """
    acl advcl advmod amod appos aux case cc ccomp clf compound conj cop csubj dep det discourse dislocated
    expl fixed flat goeswith iobj list mark nmod nsubj nummod obj obl orphan parataxis punct reparandum
    vocative xcomp lifted_case lifted_cc lifted_cop lifted_mark acomp agent attr pcomp prep mnr mo oc pd
""".split()  # noqa: SIM905
_IN_A_NOUN_PHRASE = {"acl", "amod", "clf", "compound", "det", "fixed", "flat", "goeswith", "nmod", "nummod"}


class Flip(TreeLanguage):
    """Each dependent with one of the relations goes, with its subtree, to the other side of its head."""

    def __init__(self, name: str, options: ParserOptions = ParserOptions()) -> None:
        super().__init__(options)
        self.name, self.relations = name, name.removeprefix(PREFIX).split("+")
        for relation in self.relations:
            if relation not in _RELATIONS:
                raise unknown("relation", relation, _RELATIONS)

    @property
    def info(self) -> LanguageInfo:
        description = f"Each {' or '.join(self.relations)} dependent goes to the other side of its head."
        return replace(super().info, description=description)

    def order_words(self, words: Sentence, rng: Generator) -> Sequence[int]:
        # A word sorts by where each moved subtree that holds it has landed, and then by its own place.
        landings: dict[int | None, tuple[int, ...]] = {None: ()}
        dependents = words.dependents()
        for index in words.top_down():
            head, relation = words[index].head, _relation(words, index)
            landings[index] = landings[head]
            if head is not None and relation in self.relations:
                beside = _far_edge(words, dependents, head, index) if relation == "case" else head
                # The sign gives the side, and what stood nearest stays nearest.
                landings[index] += (beside, beside - index)
        return sorted(range(len(words)), key=lambda index: (*landings[index], index, 0))


def _relation(words: Sentence, index: int) -> str:
    """In spaCy's English and German trees an adposition heads its noun. That arc counts as `case`."""
    word = words[index]
    is_under_adposition = word.head is not None and words[word.head].pos == "ADP"
    if word.relation == "pobj" or (word.relation == "nk" and is_under_adposition):
        return "case"
    return word.relation.partition(":")[0]


def _far_edge(words: Sentence, dependents: Sequence[list[int]], noun: int, adposition: int) -> int:
    """The word that ends the noun's phrase, on the side away from its adposition."""
    modifiers = [index for index in dependents[noun] if _relation(words, index) in _IN_A_NOUN_PHRASE]
    for index in modifiers:
        modifiers.extend(dependents[index])
    return max([noun, *modifiers]) if adposition < noun else min([noun, *modifiers])
