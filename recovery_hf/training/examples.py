"""Fine-tuning examples: the prompt around the perturbed ids, then the answer, which alone is scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from datasets import Dataset

from recovery_hf.core.bags import Token
from recovery_hf.models.prompt import Prompt
from recovery_hf.pairs.pair import Pair, source_units
from recovery_hf.training.jobs import Redraw
from recovery_hf.training.schedule import Draw


@dataclass(frozen=True)
class Example:
    """The last `len(targets)` tokens of `ids` each predict a target."""

    ids: Sequence[int]
    positions: Sequence[int]
    targets: Sequence[int]
    bag: Sequence[Token] = ()  # under the bag objective, the answer token by token
    shared: int = 0  # how many of its first tokens are the same in every example


class ExampleSource(Protocol):
    """Makes the examples of some draws. `lengths` has the size, in tokens, of each that it can make."""

    lengths: list[int]

    def __call__(self, draws: Sequence[Draw]) -> list[Example]: ...


def make_example(prompt: Prompt, pair: Pair, objective: str, redrawn: Sequence[int] | None = None) -> Example:
    prefix, vocabulary = prompt.prefix(redrawn or pair.perturbed_ids), prompt.vocabulary
    # A bag ends when it is empty, so that objective has no EOS.
    targets = vocabulary.spell(pair.ids) + ([] if objective == "bag" else [vocabulary.eos])
    last = prefix.positions[-1]
    return Example(
        prefix.ids + targets[:-1],
        prefix.positions + list(range(last + 1, last + len(targets))),
        targets,
        vocabulary.units(source_units(pair)) if objective == "bag" else (),
        len(prompt.before),
    )


class Examples:
    """The pairs of a split that fit the model. `overlong` counts the others."""

    def __init__(self, pairs: Dataset, prompt: Prompt, objective: str, redraw: Redraw | None = None) -> None:
        units = ["order", "units"] if "units" in pairs.column_names else []
        self._pairs = pairs.select_columns(["text", "ids", "perturbed_ids", *units]).with_format("arrow")
        self._prompt, self._objective, self._redraw = prompt, objective, redraw
        sizes = list(zip(self._pieces("perturbed_ids"), self._pieces("ids"), strict=True))
        self._rows = np.flatnonzero([answer < prompt.room(source) for source, answer in sizes])
        self.overlong = len(pairs) - len(self._rows)
        self.lengths = [sum(sizes[row]) + len(prompt.before) + len(prompt.after) for row in self._rows]

    def __len__(self) -> int:
        return len(self._rows)

    def _pieces(self, column: str) -> list[int]:
        spell = self._prompt.vocabulary.spell
        return [len(spell(ids)) for batch in self._pairs.iter(10_000) for ids in batch[column].to_pylist()]

    def __call__(self, draws: Sequence[Draw]) -> list[Example]:
        rows = self._pairs[self._rows[[draw.example for draw in draws]].tolist()].to_pylist()
        examples = []
        for row, draw in zip(rows, draws, strict=True):
            pair = Pair(**row, perturbed="", tokenizer=self._prompt.vocabulary.source)
            redrawn = self._redraw(pair, draw.epoch) if self._redraw and draw.epoch else None
            examples.append(make_example(self._prompt, pair, self._objective, redrawn))
        return examples
