"""Counterfactual grammars (Hahn, Jurafsky and Futrell 2020): two weights a relation fix every order."""

import hashlib
from collections.abc import Sequence
from functools import cached_property, lru_cache

from numpy.random import Generator, default_rng

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.sentences import Word
from recovery_hf.languages.base import Line, Rejected
from recovery_hf.languages.options import ParserOptions
from recovery_hf.languages.projective import Node, Projective, Sides
from recovery_hf.languages.weights import Weights, read_weights
from recovery_hf.runs.storage import fingerprint


class _Grammar(Projective):
    def weights(self, relation: str) -> Weights:
        raise NotImplementedError

    def sides(self, head: Node, precedes_own_head: bool, rng: Generator) -> Sides:
        weights = {node: self.weights(_relation(node.word)) for node in head.dependents}
        left = [node for node in head.dependents if weights[node].side > 0]
        right = [node for node in head.dependents if weights[node].side <= 0]
        # Sorting is stable, so ties keep their order.
        left.sort(key=lambda node: -weights[node].distance)
        right.sort(key=lambda node: weights[node].distance)
        return left, right


class SeededGrammar(_Grammar):
    """Each relation has a fixed side of its head and a fixed rank in distance, drawn from the seed."""

    def __init__(self, seed: int, options: ParserOptions = ParserOptions()) -> None:
        super().__init__(options)
        self.seed = seed
        self.name = f"grammar-s{seed}"

    def weights(self, relation: str) -> Weights:
        return _drawn(self.seed, relation)


class TableGrammar(_Grammar):
    """Each relation has a fixed side of its head and a fixed rank in distance, read from a table."""

    name = "grammar-table"

    def __init__(self, options: ParserOptions = ParserOptions()) -> None:
        super().__init__(options)
        self.file = options.weights

    @cached_property
    def table(self) -> dict[str, Weights]:
        """Read on first use: a model of this language decodes with no table at hand."""
        if self.file is None:
            raise RecoveryError(
                "grammar-table needs a table with the columns relation, side and distance. "
                "Give --weights FILE, or `weights` under `parsing` in a study."
            )
        return read_weights(self.file)

    def weights(self, relation: str) -> Weights:
        return self.table[relation]

    def settings(self, *, gold: bool = False) -> dict[str, str]:
        return {"weights": fingerprint(sorted(self.table.items()))} | super().settings(gold=gold)

    def annotate(self, lines: Sequence[Line]) -> Sequence[Line | Rejected]:
        known, annotated = self.table.keys(), super().annotate(lines)
        trees = (line.words or () for line in annotated if isinstance(line, Line))
        used = {_relation(word) for words in trees for word in words if word.head is not None}
        # Dropping those lines would leave a corpus of only the simplest sentences.
        if missing := sorted(used - known):
            raise RecoveryError(
                f"{self.file} has no row for these relations of the corpus: {', '.join(map(repr, missing))}. "
                "Add a row for each. If it was made for trees with function heads or with no punctuation, "
                "give --function-heads or --no-punctuation."
            )
        return annotated


def _relation(word: Word) -> str:
    return word.relation.partition(":")[0]


@lru_cache(maxsize=4096)
def _drawn(seed: int, relation: str) -> Weights:
    """From the relation's name, so that a seed is the same grammar in every treebank."""
    digest = hashlib.sha256(f"{seed}\n{relation}".encode()).digest()
    return Weights(*default_rng(list(digest)).uniform(-0.5, 0.5, size=2).tolist())
