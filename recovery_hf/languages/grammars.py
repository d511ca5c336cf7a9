"""Counterfactual grammars (Hahn, Jurafsky and Futrell 2020): two weights a relation fix every order."""

import hashlib
import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from numpy.random import Generator, default_rng

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.sentences import Word
from recovery_hf.corpora.corpus import Corpus, is_url
from recovery_hf.corpora.rows import Reader, Row, called
from recovery_hf.corpora.sources import read_rows
from recovery_hf.languages.base import Line, Rejected
from recovery_hf.languages.options import ParserOptions
from recovery_hf.languages.projective import Node, Projective, Sides
from recovery_hf.languages.trees import with_ud_names
from recovery_hf.runs.storage import fingerprint

_COLUMNS = ("relation", "side", "distance")


class Weights(NamedTuple):
    """A dependent goes left if `side` is above 0. A higher `distance` lies further from the head."""

    side: float
    distance: float


class _Grammar(Projective):
    _reads_relations = True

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

    @cached_property
    def table(self) -> dict[str, Weights]:
        """Read on first use: a model of this language decodes with no table at hand."""
        if self.options.weights is None:
            raise RecoveryError(
                "grammar-table needs a table with the columns relation, side and distance. "
                "Give --weights FILE, or `weights` under `parsing` in a study."
            )
        return _read_weights(self.options.weights)

    def weights(self, relation: str) -> Weights:
        return self.table[relation]

    def settings(self, *, gold: bool = False) -> dict[str, str]:
        return {"weights": fingerprint(sorted(self.table.items()))} | super().settings(gold=gold)

    def annotate(self, lines: Sequence[Line]) -> Sequence[Line | Rejected]:
        known = self.table.keys()  # Read first, so that a bad table is refused before any parsing.
        annotated = super().annotate(lines)
        trees = (with_ud_names(line.words) for line in annotated if isinstance(line, Line) and line.words)
        used = {_relation(word) for words in trees for word in words if word.head is not None}
        missing = sorted(used - known)
        if missing:  # Dropping those lines would leave a corpus of only the simplest sentences.
            raise RecoveryError(
                f"{self.options.weights} has no row for these relations of the corpus: "
                f"{', '.join(map(repr, missing))}. Add a row for each. If it was made for trees with "
                "function heads or with no punctuation, give --function-heads or --no-punctuation."
            )
        return annotated


def _relation(word: Word) -> str:
    return word.relation.partition(":")[0]


@lru_cache(maxsize=4096)
def _drawn(seed: int, relation: str) -> Weights:
    """From the relation's name, so that a seed is the same grammar in every treebank."""
    digest = hashlib.sha256(f"{seed}\n{relation}".encode()).digest()
    return Weights(*default_rng(list(digest)).uniform(-0.5, 0.5, size=2).tolist())


def _read_weights(file: str) -> dict[str, Weights]:
    if not (is_url(str(file)) or Path(file).expanduser().is_file()):
        raise RecoveryError(f"There is no table of weights at {file}.")
    table: dict[str, Weights] = {}
    for row in read_rows(Reader(Corpus(file, header=True), _COLUMNS, table=True)):
        if row.value is None:
            continue
        relation = str(_cell(row, "relation")).strip()
        if relation in table:
            raise row.error(f"gives {relation!r} a second time. Keep one row for each relation.")
        if ":" in relation:
            raise row.error(f"names {relation!r}, but relations are cut at the colon. Leave subtypes out.")
        table[relation] = Weights(_number(row, "side"), _number(row, "distance"))
    if not table:
        raise RecoveryError(f"{file} is empty. It needs a row for each relation: {', '.join(_COLUMNS)}.")
    return table


def _cell(row: Row, column: str) -> Any:
    names = called(row.value, column) if isinstance(row.value, dict) else []
    if not names or row.value[names[0]] in (None, ""):
        raise row.error(f"has no {column}. A table of weights has the columns {', '.join(_COLUMNS)}.")
    return row.value[names[0]]


def _number(row: Row, column: str) -> float:
    cell = _cell(row, column)
    try:
        # Spreadsheets write decimal commas in many countries, and typeset tables a true minus sign.
        number = float(str(cell).replace(",", ".").replace("−", "-"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise row.error(f"has the {column} {cell!r:.30}, which is not a number.")
    return number
