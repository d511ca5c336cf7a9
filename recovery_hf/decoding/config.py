"""How predictions are made."""

from dataclasses import dataclass
from typing import Literal

from recovery_hf.config import check_ranges, option
from recovery_hf.errors import RecoveryError

System = Literal["free", "bag", "copy", "inverse", "observer"]
Decoder = Literal["free", "bag"]
DECODERS = ("free", "bag")


@dataclass(frozen=True, kw_only=True)
class Search:
    """The search settings of `free` and `bag`. The default is greedy."""

    beams: int = option(1, "Beam width; 1 is greedy.", least=1, most=1024)
    temperature: float = option(0.0, "Above 0, `free` samples; the study used 0.3.", least=0, most=1000)
    seed: int = option(0, "Seeds sampling and training. It never changes the data.", least=0, below=2**32)
    decode_batch_size: int = option(128, "Lines decoded at once. It changes no result.", least=1, most=10**6)

    def __post_init__(self) -> None:
        check_ranges(self)
        if self.temperature and self.beams > 1:
            raise RecoveryError("Choose sampling (temperature) or beam search (beams), not both.")


@dataclass(frozen=True, kw_only=True)
class Observer:
    """The English language model behind the `observer` system."""

    observer_model: str = option("openai-community/gpt2", "A causal LM with GPT-2's tokenizer.")
    observer_beams: int = option(8, "The observer's beam width.", least=1, most=1024)

    def __post_init__(self) -> None:
        check_ranges(self)
