"""What our `evaluate` modules have in common: checked inputs, intervals, counts and a signature."""

import inspect
import json
from collections.abc import Iterable, Sequence, Sized
from numbers import Integral
from typing import Any

import datasets
import evaluate

from .errors import RecoveryError, unknown
from .intervals import RESAMPLES
from .line_measure import BY_LINE, LineMeasure, checked_column, checked_lines, parameters

# Every module takes these, and passes over those that it has no use for.
_SHARED = ("per_line", "resamples", "seed", "convention", "lang", "parser", "model_id")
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
class LineMetric(evaluate.Metric, LineMeasure):
    """A subclass's docstring describes it, and the docstring of its `_measure` describes its inputs."""

    source = RECOVERY_STUDY

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        evaluates_own = inspect.signature(evaluate.Metric.__init__).parameters
        self._defaults = {name: kwargs.pop(name) for name in list(kwargs) if name not in evaluates_own}
        self._check_options(self._defaults)
        if kwargs.get("seed") is not None:
            self._defaults["seed"] = kwargs["seed"]
        super().__init__(*args, **kwargs)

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
            references = checked_column("references", references, lines)
        columns = {"predictions": lines}
        for name, values in kwargs.items():
            if name not in BY_LINE:
                raise unknown("input", name, [*self.inputs, *BY_LINE])
            if values is not None and name in parameters(type(self)):
                columns[name] = checked_column(name, values, lines)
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
            sized = [name for name in BY_LINE if isinstance(kwargs.get(name), Sized)]
            extras = {name: kwargs.pop(name) for name in sized if len(kwargs[name]) == len(lines)}
            self.add_batch(predictions=lines, references=references, **extras)
        try:
            return super().compute(**self._defaults | kwargs)
        except RecoveryError:
            for lock in self.filelocks or ():  # Left held, they would stall the next call.
                lock.release()
            raise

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
        taken = {name for base in copies for module in base.__subclasses__() for name in parameters(module)}
        known = {*_SHARED, *BY_LINE, *taken} - {"predictions", "references"}
        for name in options:
            if name not in known:
                raise unknown("option", name, sorted(known))


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else list(value)


def _unpacked(packed: Sequence[str]) -> dict[str, list]:
    """The predictions and their extras, from the rows that `add_batch` made."""
    rows = [json.loads(row) for row in packed]
    if not rows:
        raise RecoveryError("predictions is empty: there is nothing to score.")
    for name in BY_LINE:
        if len({name in row for row in rows}) > 1:
            raise RecoveryError(f"Only some lines were added with {name}. Give it with every batch, or none.")
    return {name: [row[name] for row in rows] for name in rows[0]}


def check_whole(name: str, value: Any, *, least: int, most: int = 10**9) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise RecoveryError(
            f"{name} must be a whole number of at least {least} and at most {most:,}, not {value!r}."
        )
