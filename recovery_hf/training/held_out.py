"""What pre-training records at each checkpoint: how well the model predicts lines that it never saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from recovery_hf.runs.storage import read_json, write_json

_FOLDER = "held_out"


@dataclass(frozen=True)
class HeldOut:
    """Each line's `bits`, or None if it does not fit the model; and its `tokens`, with one for its end.

    `sample` is a digest of the original lines. Languages that share it can be compared line by line.
    """

    step: int
    sample: str
    bits: Sequence[float | None]
    tokens: Sequence[int]

    @property
    def perplexity(self) -> float | None:
        known = [
            (bits, count) for bits, count in zip(self.bits, self.tokens, strict=True) if bits is not None
        ]
        return 2 ** (sum(bits for bits, _ in known) / sum(count for _, count in known)) if known else None

    def write(self, model: Path) -> None:
        write_json(model / _FOLDER / f"step-{self.step}.json", {"perplexity": self.perplexity} | vars(self))


def read_held_out(model: Path) -> list[HeldOut]:
    """Earliest first. A base model from release 0.1.0 has none."""
    records = map(read_json, (model / _FOLDER).glob("step-*.json"))
    found = [HeldOut(one["step"], one["sample"], one["bits"], one["tokens"]) for one in records]
    return sorted(found, key=lambda record: record.step)
