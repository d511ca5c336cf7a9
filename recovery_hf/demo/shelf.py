"""The recovery models of a demo, each loaded once with all its checkpoints."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from recovery_hf.core.units import units_of
from recovery_hf.decoding.config import DECODERS
from recovery_hf.decoding.systems import objection
from recovery_hf.demo.examples import Examples, examples_of
from recovery_hf.models.manifest import find_model
from recovery_hf.models.recovery_model import RecoveryModel, load_model
from recovery_hf.training.checkpoints import kept_checkpoints

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Shelved:
    """One run: its model at each kept step, earliest first."""

    checkpoints: dict[int, RecoveryModel]
    examples: Examples

    @property
    def last(self) -> RecoveryModel:
        return self.checkpoints[max(self.checkpoints)]

    @property
    def decoders(self) -> list[str]:
        return [name for name in DECODERS if not objection(name, self.last.language, self.last.objective)]

    def strange_words(self, sentence: str) -> list[str]:
        """Those with a token that was too rare in training to enter the model's own vocabulary."""
        tokenizer, pieces = self.last.line_tokenizer, self.last.prompt.vocabulary.pieces
        tokens = zip(tokenizer.encode(sentence), tokenizer.spans(sentence), strict=True)
        rare = [end for token, (_, end) in tokens if len(pieces(token)) > 1]
        words = units_of(sentence, "word")
        return list(
            dict.fromkeys(word for word, (start, end) in words if any(start < at <= end for at in rare))
        )

    @property
    def upbringing(self) -> str:
        origin = self.last.origin
        text = f"This model was trained on {origin.training_lines:,} lines of the corpus “{origin.corpus}”"
        if origin.synthetic:
            text += ": synthetic sentences with a small vocabulary. Expect it to stumble on other words"
        if origin.english_control:
            return f"{text}. It is an English-trained control: its base model already knew natural English."
        return f"{text}. Its base model was not trained on natural English."


def load_shelf(sources: Sequence[str]) -> dict[str, Shelved]:
    """The runs by the names that a visitor sees, which hold no path."""
    shelf, seen = {}, Counter[str]()
    for source in sources:
        shelved = _shelved(source)
        name = f"{shelved.last.language.name} on {shelved.last.origin.corpus}"
        seen[name] += 1
        shelf[name if seen[name] == 1 else f"{name} ({seen[name]})"] = shelved
        log.info("Loaded %s at step %s.", name, ", ".join(map(str, shelved.checkpoints)))
    return shelf


def _shelved(source: str) -> Shelved:
    folder, manifest = find_model(source)
    if Path(source).is_dir():
        earlier = {step: load_model(path) for step, path in kept_checkpoints(folder).items()}
    else:
        earlier = {step: load_model(source, f"checkpoint-{step}") for step in manifest.get("checkpoints", ())}
    last, step = load_model(folder), manifest["step"]
    return Shelved(earlier | {step: last}, examples_of(folder, step, last.origin.synthetic))
