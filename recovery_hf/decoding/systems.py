"""Which system applies to which language. One that does not is refused, never swapped for another."""

from recovery_hf.core.errors import RecoveryError
from recovery_hf.decoding.config import Decoder
from recovery_hf.languages.base import LanguageInfo


def default_decoder(objective: str) -> Decoder:
    return "bag" if objective == "bag" else "free"


def objection(system: str, language: LanguageInfo, objective: str = "standard") -> str | None:
    """Why `system` does not apply, or None if it does."""
    if system in ("bag", "observer") and not language.permutes_ids:
        return (
            f"`{system}` does not apply to {language.name}: its input is not a permutation of the line's ids."
        )
    if system == "inverse" and not language.invertible:
        return f"`inverse` does not apply to {language.name}, which has no exact inverse."
    if system == "free" and objective == "bag":
        return "`free` does not apply to a model trained with the bag objective, which never learned to copy."
    return None


def require(system: str, language: LanguageInfo, objective: str = "standard") -> None:
    if reason := objection(system, language, objective):
        raise RecoveryError(reason)
