"""What a user chooses about pairs: the units that move, and the sizes of the splits."""

from dataclasses import dataclass
from typing import Literal

from recovery_hf.runs.config import MANY, MAX_SEED, check_ranges, option

SPLITS = ("train", "validation", "test")
GO_ON = "To go on all the same, give --no-checks."


@dataclass(frozen=True)
class Units:
    """What a rule moves, and the ids that stand for it."""

    unit: Literal["subword", "token", "word", "character"] | None = option(
        None, "What a rule moves. Default: subword for English; word for other text and the tree languages."
    )
    tokenizer: str | None = option(
        None,
        "A fast tokenizer's Hub id or folder; or bpe-N, to train one of N tokens. "
        "Default: GPT-2's, but a dataset that is not English trains its own.",
    )


@dataclass(frozen=True)
class Splits:
    """How a corpus is divided into training, validation and test lines."""

    seed: int = option(0, "The data seed, which fixes splits and perturbations.", least=0, most=MAX_SEED)
    train_size: int | None = option(
        None, "Lines for training and validation. Default: all.", least=1, most=MANY
    )
    validation_share: float = option(0.1, "The share of --train-size kept for validation.", least=0, below=1)
    test_size: int | None = option(
        None,
        "Test lines, if there is no test corpus. Default: a tenth of the corpus, up to 1,000.",
        least=0,
        most=MANY,
    )

    def __post_init__(self) -> None:
        check_ranges(self)
