"""What our `evaluate` modules have in common: checked inputs, intervals, counts and a signature."""

import inspect
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence, Set, Sized
from dataclasses import replace
from itertools import compress
from numbers import Integral
from typing import Any

import datasets
import evaluate

from .errors import RecoveryError, unknown
from .intervals import RESAMPLES, Measures
from .words import visible

_CONVENTIONS = ("exact", "paper")
# Every module takes these, and passes over those that it has no use for.
_SHARED = ("per_line", "resamples", "seed", "convention", "lang", "parser", "model_id")
# These options have a value for each line, so they may be added with their lines.
_BY_LINE = ("sources", "order", "trees")
_TEXTS = ("predictions", "references", "sources")
_COMMON_HELP = """
    convention: `paper` follows the recovery paper's code, flaws included. Default `exact`.
    per_line: Also return `per_line`, each line's value under each key. Default False.
    resamples, seed: Of the bootstrap behind `KEY_ci_low` and `KEY_ci_high`. Default 1000 and 0.
Options may also be given to `evaluate.load`. Results hold `n`, `empty_predictions` and a `signature` too.
"""

RECOVERY_STUDY = """@misc{impossible_translation,
  title = {impossible\\_translation: the recovery paper's code and data},
  url = {https://github.com/amirhoseinMhmd/impossible_translation}
}"""
REDUNDANCY_PAPER = """@misc{word_order_redundancy,
  title = {When does word order matter and when doesn't it?},
  url = {https://github.com/xdchen2/order}
}"""


# Abstract, or `evaluate` would take this for the main class of a script that imports it.
class LineMetric(evaluate.Metric, ABC):
    """A subclass's docstring describes it, and the docstring of its `_measure` describes its inputs."""

    inputs: tuple[str, ...] = ("predictions", "references")
    source = RECOVERY_STUDY
    version = "1.0"
    # Whether `_measure` gets only what can be seen of each line.
    reads_visible_text = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        evaluates_own = inspect.signature(evaluate.Metric.__init__).parameters
        self._defaults = {name: kwargs.pop(name) for name in list(kwargs) if name not in evaluates_own}
        self._check_options(self._defaults)
        if kwargs.get("seed") is not None:
            self._defaults["seed"] = kwargs["seed"]
        super().__init__(*args, **kwargs)

    @abstractmethod
    def _measure(self, *args: Any, **kwargs: Any) -> Measures:
        """Takes the `inputs` as lists of strings, then the module's options as keywords."""

    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description=inspect.getdoc(type(self)),
            citation=self.source,
            inputs_description=f"\n{inspect.getdoc(self._measure)}{_COMMON_HELP}",
            features=datasets.Features({name: datasets.Value("string") for name in self.inputs}),
        )

    def add(self, *, prediction: Any = None, reference: Any = None, **kwargs: Any) -> None:
        """Add one line, to be scored by the next `compute`."""
        line = {"predictions": prediction, "references": reference} | kwargs
        self.add_batch(**{name: [value] for name, value in line.items()})

    def add_batch(self, *, predictions: Any = None, references: Any = None, **kwargs: Any) -> None:
        """Add lines, to be scored by the next `compute`. A batch may be empty."""
        lines = checked_lines("predictions", predictions)
        if "references" in self.inputs:
            references = _column("references", references, lines)
        columns = {"predictions": lines}
        for name, values in kwargs.items():
            if name not in _BY_LINE:
                raise unknown("input", name, [*self.inputs, *_BY_LINE])
            if values is not None and name in _parameters(type(self)):
                columns[name] = _column(name, values, lines)
        # `evaluate` gathers only the columns that every caller must give, so the extras travel inside one.
        rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
        super().add_batch(
            predictions=[json.dumps(row, default=_plain) for row in rows], references=references
        )

    def compute(self, *, predictions: Any = None, references: Any = None, **kwargs: Any) -> dict | None:
        """Score the lines given here, and those added since the last call."""
        self._check_options(kwargs)
        if predictions is not None or references is not None or self.writer is None:
            lines = checked_lines("predictions", predictions)
            # Extras of another length are for all the lines, with those added earlier.
            sized = [name for name in _BY_LINE if isinstance(kwargs.get(name), Sized)]
            extras = {name: kwargs.pop(name) for name in sized if len(kwargs[name]) == len(lines)}
            self.add_batch(predictions=lines, references=references, **extras)
        try:
            return super().compute(**self._defaults | kwargs)
        except RecoveryError:
            for lock in self.filelocks or ():  # Left held, they would stall the next call.
                lock.release()
            raise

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
        own = {name: given[name] for name in _parameters(type(self)) if given.get(name) is not None}
        for name in own.keys() & {*self.inputs, *_BY_LINE}:
            own[name] = list(compress(_column(name, own[name], lines), measured))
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

    def _compute(
        self, *, per_line: bool = False, resamples: int = RESAMPLES, seed: int = 0, **given: Any
    ) -> dict:
        check_whole("resamples", resamples, least=2, most=10**6)
        check_whole("seed", seed, least=0, most=2**128)
        found = self.measure(given | _unpacked(given["predictions"]))
        result: dict[str, Any] = {}
        for key in found.columns:
            value, low, high = found.estimate(key, resamples, seed)
            result |= {key: value, f"{key}_ci_low": low, f"{key}_ci_high": high}
        result["n"] = len(given["predictions"]) - found.counts.get("without_reference", 0)
        result |= {**found.counts, "signature": found.signature(resamples, seed)}
        if per_line:
            result["per_line"] = found.means
        return result

    def _check_options(self, options: Iterable[str]) -> None:
        # `evaluate.combine` hands every option to every module, so each lets those of the others pass.
        # Each module may have its own copy of this class.
        copies = [base for base in evaluate.Metric.__subclasses__() if base.__name__ == LineMetric.__name__]
        taken = {name for base in copies for module in base.__subclasses__() for name in _parameters(module)}
        known = {*_SHARED, *_BY_LINE, *taken} - {"predictions", "references"}
        for name in options:
            if name not in known:
                raise unknown("option", name, sorted(known))


def _parameters(module: Any) -> list[str]:
    return list(inspect.signature(module._measure).parameters)[1:]


def _column(name: str, values: Any, predictions: Sequence[str]) -> list:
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


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else list(value)


def _unpacked(packed: Sequence[str]) -> dict[str, list]:
    """The predictions and their extras, from the rows that `add_batch` made."""
    rows = [json.loads(row) for row in packed]
    if not rows:
        raise RecoveryError("predictions is empty: there is nothing to score.")
    for name in _BY_LINE:
        if len({name in row for row in rows}) > 1:
            raise RecoveryError(f"Only some lines were added with {name}. Give it with every batch, or none.")
    return {name: [row[name] for row in rows] for name in rows[0]}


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


def check_whole(name: str, value: Any, *, least: int, most: int = 10**9) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise RecoveryError(
            f"{name} must be a whole number of at least {least} and at most {most:,}, not {value!r}."
        )
