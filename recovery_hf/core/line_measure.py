"""From lines to each line's values. This part of a metric needs no `evaluate`, which imports torch."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from itertools import compress
from typing import Any

from .errors import RecoveryError, unknown
from .intervals import Measures
from .words import visible

_CONVENTIONS = ("exact", "paper")
# These options have a value for each line, so they may be added with their lines.
BY_LINE = ("sources", "order", "trees")
_TEXTS = ("predictions", "references", "sources")


class LineMeasure(ABC):
    name: str
    inputs: tuple[str, ...] = ("predictions", "references")
    version = "1.0"
    # Whether `_measure` gets only what can be seen of each line.
    reads_visible_text = True

    @abstractmethod
    def _measure(self, *args: Any, **kwargs: Any) -> Measures:
        """Takes the `inputs` as lists of strings, then the module's options as keywords."""

    def measure(self, given: Mapping[str, Any], left_out: Set[int] = frozenset()) -> Measures:
        """Each line's values, from the inputs and options `given`. A line with no reference has none."""
        convention = given.get("convention", "exact")
        if convention not in _CONVENTIONS:
            raise unknown("convention", str(convention), _CONVENTIONS)
        lines = checked_lines("predictions", given["predictions"])
        references = checked_lines("references", given.get("references", ()))
        blank = {index for index, line in enumerate(references) if not visible(line)}
        if len(blank) == len(lines):
            raise RecoveryError("There are no originals to score against: every reference is empty.")
        measured = [index not in blank and index not in left_out for index in range(len(lines))]
        own = {name: given[name] for name in parameters(type(self)) if given.get(name) is not None}
        for name in own.keys() & {*self.inputs, *BY_LINE}:
            own[name] = list(compress(checked_column(name, own[name], lines), measured))
            if name in _TEXTS and self.reads_visible_text and convention == "exact":
                own[name] = [visible(line) for line in own[name]]
        found = self._measure(**own).spread(measured)
        counts = {"empty_predictions": sum(not visible(line) for line in own["predictions"]), **found.counts}
        if blank:
            counts["without_reference"] = len(blank)
        settings = {self.name: self.version, **found.settings}
        if convention == "paper":
            settings["convention"] = convention
        return replace(found, counts=counts, settings=settings)


def parameters(module: Any) -> list[str]:
    return list(inspect.signature(module._measure).parameters)[1:]


def checked_column(name: str, values: Any, predictions: Sequence[str]) -> list:
    """`values` as a list with an item for each prediction."""
    if name in _TEXTS:
        values = checked_lines(name, values)
    elif isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise RecoveryError(f"{name} must be a list with an item for each line.")
    column = list(values)
    if len(column) != len(predictions):
        lengths = f"predictions and {name} differ in length: {len(predictions)} and {len(column)}"
        raise RecoveryError(f"{lengths}." if predictions else f"{lengths} (predictions is empty).")
    return column


def checked_lines(name: str, lines: Any) -> list[str]:
    """`evaluate` looks at the first item alone, and turns a later list or number into a string."""
    if isinstance(lines, str | bytes | Mapping | Set) or not isinstance(lines, Iterable):
        got = "None" if lines is None else f"a {type(lines).__name__}"
        raise RecoveryError(f"{name} must be a list of strings, not {got}.")
    lines = list(lines)
    for index, line in enumerate(lines):
        if isinstance(line, list | tuple):
            raise RecoveryError(f"{name}[{index}] is a list. Give one string for each line, in a flat list.")
        if not isinstance(line, str):
            raise RecoveryError(f"{name}[{index}] must be a string, not {line!r:.60}.")
        try:
            line.encode()
        except UnicodeEncodeError as error:
            raise RecoveryError(f"{name}[{index}] is not valid Unicode: it has a lone surrogate.") from error
    return lines
