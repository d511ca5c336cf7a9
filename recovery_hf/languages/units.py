"""Units other than tokens: a line's words or characters, which a rule then moves whole."""

from collections.abc import Sequence
from dataclasses import dataclass

from recovery_hf.core.units import Span
from recovery_hf.languages.base import Line


@dataclass(frozen=True, kw_only=True)
class UnitLine(Line):
    """A line as a rule sees it when it moves words or characters: `ids` numbers them, like ones alike."""

    unit: str
    unit_spans: Sequence[Span]

    @property
    def spans(self) -> Sequence[Span]:
        return self.unit_spans


def numbered(units: Sequence[object]) -> list[int]:
    numbers: dict[object, int] = {}
    return [numbers.setdefault(unit, len(numbers)) for unit in units]
