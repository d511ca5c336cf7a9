"""From what a metric found in each line to its result: values, intervals, counts and a signature."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .intervals import Statistic, estimate, mean

VERSION = "1.0"


@dataclass(frozen=True)
class Measures:
    """What a module found in each line. None marks a line that has no value.

    A key of `means` is averaged over lines. A key of `pooled` has its own statistic of the lines' rows.
    """

    means: Mapping[str, Sequence[float | None]]
    pooled: Mapping[str, tuple[Sequence, Statistic]] = field(default_factory=dict)
    counts: Mapping[str, int] = field(default_factory=dict)
    settings: Mapping[str, object] = field(default_factory=dict)

    def result(self, name: str, lines: Sequence[str], resamples: int, seed: int = 0) -> dict[str, Any]:
        result: dict[str, Any] = {}
        columns = {key: (values, mean) for key, values in self.means.items()} | dict(self.pooled)
        for key, (rows, statistic) in columns.items():
            kept = [row for row in rows if row is not None]
            values = estimate(kept, statistic, resamples=resamples, seed=seed) if kept else (None,) * 3
            result.update(zip((key, f"{key}_ci_low", f"{key}_ci_high"), values, strict=True))
        settings = {name: VERSION, **self.settings, "resamples": resamples, "seed": seed}
        return result | {
            "n": len(lines),
            "empty_predictions": sum(not line.strip() for line in lines),
            **self.counts,
            "signature": "|".join(f"{key}:{value}" for key, value in settings.items()),
            "per_line": {key: list(values) for key, values in self.means.items()},
        }
