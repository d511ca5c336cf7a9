"""The table of systems, from which every list of their names is made. It is light enough for `--help`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from recovery_hf.core.errors import RecoveryError, unknown

if TYPE_CHECKING:
    from recovery_hf.languages.base import LanguageInfo


@dataclass(frozen=True)
class System:
    """A system runs the function of its own name in `predictors`.

    That takes a model, pairs and a `Search` if the system `needs_model`, and else `Knowledge` and pairs.
    """

    needs_model: bool = False
    writes_freely: bool = False  # So its model must have learned to copy and to stop.
    needs_permutation: bool = False
    needs_inverse: bool = False
    test_only: bool = False  # It searches, so a study runs it on the test set alone.


SYSTEMS = {
    "free": System(needs_model=True, writes_freely=True),
    "bag": System(needs_model=True, needs_permutation=True),
    "copy": System(),
    "inverse": System(needs_inverse=True),
    "ngram": System(needs_permutation=True, test_only=True),
    "observer": System(needs_permutation=True, test_only=True),
}
WORD_SHUFFLE = "word-shuffle"
DECODERS = tuple(name for name, system in SYSTEMS.items() if system.needs_model)
REFERENCES = tuple(name for name, system in SYSTEMS.items() if not system.needs_model)
# The types of config fields, from which flags and validation get their choices.
if TYPE_CHECKING:
    Decoder = str
    Reference = str
else:
    Decoder = Literal[DECODERS]
    Reference = Literal[REFERENCES]


def default_decoder(objective: str) -> str:
    return "bag" if objective == "bag" else "free"


def objection(name: str, language: "LanguageInfo", objective: str = "standard") -> str | None:
    """Why a system does not apply, or None if it does. One that does not is never swapped for another."""
    if name not in SYSTEMS:
        raise unknown("system", name, SYSTEMS)
    system, refusal = SYSTEMS[name], f"`{name}` does not apply to"
    # A reference reads this language's whole words, and needs no ids.
    reads_words = language.name == WORD_SHUFFLE and not system.needs_model
    if system.needs_permutation and not (language.permutes_ids or reads_words):
        return f"{refusal} {language.name}: its input is not a permutation of the line's ids."
    if system.needs_inverse and not language.invertible:
        return f"{refusal} {language.name}, which has no exact inverse."
    if system.writes_freely and objective == "bag":
        return f"{refusal} a model trained with the bag objective, which never learned to copy."
    return None


def require(name: str, language: "LanguageInfo", objective: str = "standard") -> None:
    reason = objection(name, language, objective)
    if reason:
        raise RecoveryError(reason)
