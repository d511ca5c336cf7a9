"""The sizes of a dataset's splits."""

from dataclasses import dataclass

from recovery_hf.runs.config import MANY, MAX_SEED, check_ranges, option

SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class Splits:
    """How a corpus is divided into training, validation and test lines."""

    seed: int = option(0, "The data seed, which fixes splits and perturbations.", least=0, most=MAX_SEED)
    train_size: int | None = option(
        None, "Lines for training and validation. Default: all.", least=1, most=MANY
    )
    validation_share: float = option(0.1, "The share of those held out.", least=0, below=1)
    test_size: int | None = option(
        None,
        "Test lines, if there is no test corpus. Default: a tenth of the corpus, up to 1,000.",
        least=0,
        most=MANY,
    )

    def __post_init__(self) -> None:
        check_ranges(self)
