"""The catalogue of metrics, which drives all scoring. `catalogue.yaml` holds it and explains its fields."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import yaml


@dataclass(frozen=True)
class Metric:
    title: str
    definition: str
    measures: Literal["recovery", "output", "damage", "information"]
    better: Literal["higher", "lower"] | None = None
    module: str | None = None
    needs: Literal["parser", "trees", "model", "inputs"] | None = None
    default: bool = False
    headline: bool = False
    paper: bool = False
    only_by_name: bool = False
    lines_at_checkpoints: bool = False
    duplicate: bool = False


_ENTRIES = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
CATALOGUE = {name: Metric(**entry) for name, entry in _ENTRIES.items()}


def measuring(*kinds: str) -> list[str]:
    return [name for name, metric in CATALOGUE.items() if metric.measures in kinds]


def headline(kind: str) -> list[str]:
    """The metrics of one kind that a short table or a figure shows."""
    return [name for name in measuring(kind) if CATALOGUE[name].headline]


def title(name: str) -> str:
    """A metric's title, or any other column's name in plain words."""
    return CATALOGUE[name].title if name in CATALOGUE else name.replace("_", " ")


def defined(*names: str) -> str:
    entries = (f"{title(name)}: {CATALOGUE[name].definition}" for name in names)
    return " ".join(entry[0].upper() + entry[1:] for entry in entries)
