"""What to score, and with which parser and language model."""

from dataclasses import dataclass

from recovery_hf.core.errors import RecoveryError, checked_list, unknown
from recovery_hf.runs.config import check_ranges, option
from recovery_hf.scoring.catalogue import CATALOGUE, measuring

_MODULE_OF = {key: str(CATALOGUE[key].module) for key in measuring("recovery", "output")}
# Slow, and not among the keys that stored studies were scored with.
_ONLY_BY_NAME = ("chrf",)


@dataclass(frozen=True)
class ScoreConfig:
    """`metrics` holds keys, such as `f1`, or modules, which stand for all their keys but `chrf`."""

    metrics: tuple[str, ...] = option(
        ("exact_match", "bleu", "f1", "adl", "perplexity", "excess_copying"),
        f"What to compute, from: {', '.join(_MODULE_OF)}. A module's name stands for its keys but chrf.",
    )
    parser: str | None = option("en_core_web_trf", "A spaCy pipeline, by name or folder.")
    perplexity_model: str = option("openai-community/gpt2", "A causal language model, by Hub id or folder.")
    resamples: int = option(
        1000, "Bootstrap resamples for intervals and paired tests.", least=100, below=10**6
    )
    perplexity_start_token: bool = option(False, "Begin each line with the perplexity model's start token.")

    def __post_init__(self) -> None:
        check_ranges(self)
        if not self.metrics:
            raise RecoveryError(f"metrics is empty. Choose from: {', '.join(_MODULE_OF)}.")
        known = dict.fromkeys([*_MODULE_OF, *_MODULE_OF.values()])
        for name in checked_list("metrics", self.metrics, str, "Put one name in brackets."):
            if name not in known:
                raise unknown("metric", name, known)

    @property
    def keys(self) -> list[str]:
        """The keys asked for, in order."""
        asked = (
            key
            for name in self.metrics
            for key, module in _MODULE_OF.items()
            if name == key or (name == module and key not in _ONLY_BY_NAME)
        )
        return list(dict.fromkeys(asked))

    @property
    def modules(self) -> list[str]:
        return list(dict.fromkeys(_MODULE_OF[key] for key in self.keys))
