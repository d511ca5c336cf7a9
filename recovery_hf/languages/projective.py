"""Projective orders of a tree: every head stands among its dependents, and each brings its subtree along."""

from collections.abc import Sequence
from dataclasses import dataclass

from numpy.random import Generator

from recovery_hf.core.sentences import Sentence, Word
from recovery_hf.languages.trees import TreeLanguage


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    """A word, with the number of words in its subtree and its dependents in their original order."""

    index: int
    word: Word
    size: int
    dependents: list["Node"]


# The dependents that go before a head and those that go after it, each from left to right.
Sides = tuple[Sequence[Node], Sequence[Node]]


class Projective(TreeLanguage):
    """Subclasses say how one head's dependents stand around it. The trees of a line keep their order."""

    _reads_relations = False

    def sides(self, head: Node, precedes_own_head: bool, rng: Generator) -> Sides:
        raise NotImplementedError

    def order_words(self, words: Sentence, rng: Generator) -> Sequence[int]:
        # Sizes tell where each subtree starts, so no recursion is needed, however deep the tree.
        order = [0] * len(words)
        waiting = _laid_out(_roots(words), 0, precedes=False)
        while waiting:
            head, start, precedes = waiting.pop()
            before, after = self.sides(head, precedes, rng)
            place = start + sum(node.size for node in before)
            order[place] = head.index
            waiting += _laid_out(before, start, precedes=True) + _laid_out(after, place + 1, precedes=False)
        return order


class HeadFinal(Projective):
    """Every head goes after all its dependents, which keep their order."""

    name = "head-final"

    def sides(self, head: Node, precedes_own_head: bool, rng: Generator) -> Sides:
        return head.dependents, []


class HeadInitial(Projective):
    """Every head goes before all its dependents, which keep their order."""

    name = "head-initial"

    def sides(self, head: Node, precedes_own_head: bool, rng: Generator) -> Sides:
        return [], head.dependents


class RandomProjective(Projective):
    """At every head, the head and its dependents' subtrees take a fresh random order.

    The baseline of Futrell, Mahowald and Gibson (2015).
    """

    name = "random-projective"

    def sides(self, head: Node, precedes_own_head: bool, rng: Generator) -> Sides:
        if not head.dependents:
            return [], []
        shuffled = [head.dependents[index] for index in rng.permutation(len(head.dependents))]
        place = rng.integers(len(shuffled) + 1)
        return shuffled[:place], shuffled[place:]


class MinimalProjective(Projective):
    """The projective order with the least total dependency length.

    Gildea and Temperley (2007): subtrees alternate sides, the largest outermost and on the side away from
    the head's own head.
    """

    name = "minimal-projective"

    def sides(self, head: Node, precedes_own_head: bool, rng: Generator) -> Sides:
        largest_first = sorted(head.dependents, key=lambda node: -node.size)
        away, towards = largest_first[0::2], largest_first[1::2]
        left, right = (away, towards) if precedes_own_head else (towards, away)
        return left, right[::-1]


def _roots(words: Sentence) -> list[Node]:
    nodes: dict[int, Node] = {}
    dependents = words.dependents()
    for index in reversed(words.top_down()):
        below = [nodes[dependent] for dependent in dependents[index]]
        nodes[index] = Node(index, words[index], 1 + sum(node.size for node in below), below)
    return [nodes[index] for index, word in enumerate(words) if word.head is None]


def _laid_out(nodes: Sequence[Node], start: int, precedes: bool) -> list[tuple[Node, int, bool]]:
    """Each node, the place where its subtree starts, and whether it precedes its head."""
    placed = []
    for node in nodes:
        placed.append((node, start, precedes))
        start += node.size
    return placed
