"""A fine-tuned model, with what its folder says of its language, prompt and origin."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from recovery_hf.core.loading import CAUSAL, best_device, from_folder, whole_network
from recovery_hf.core.tokens import GPT2, Tokenizer, tokenizer_of
from recovery_hf.languages.base import LanguageInfo
from recovery_hf.models.manifest import find_model
from recovery_hf.models.prompt import Prompt, Template, positions_of
from recovery_hf.models.vocabulary import Vocabulary
from recovery_hf.runs.config import build


@dataclass(frozen=True)
class Origin:
    """Where a model came from. `base_model` and `dataset` are Hub ids or plain names, never paths."""

    base_model: str
    english_control: bool
    corpus: str
    synthetic: bool
    training_lines: int
    dataset: str | None = None


@dataclass(frozen=True)
class RecoveryModel:
    """Lines are perturbed as the ids of `line_tokenizer`, then spelled in those of its own `tokenizer`."""

    network: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase
    language: LanguageInfo
    origin: Origin
    objective: str
    template: Template = Template()
    line_tokenizer: Tokenizer = GPT2

    @cached_property
    def prompt(self) -> Prompt:
        vocabulary = Vocabulary(self.tokenizer, self.language.markers, self.line_tokenizer)
        return Prompt(vocabulary, positions_of(self.network), self.template)

    def facts(self) -> Mapping[str, Any]:
        """The model's entries in its manifest."""
        return {
            "language": asdict(self.language),
            "prompt": asdict(self.template),
            "objective": self.objective,
            "origin": asdict(self.origin),
            **self.line_tokenizer.entry,
        }


def load_model(model: str | Path, revision: str | None = None) -> RecoveryModel:
    """Load a model that `train` made, from its folder, one of its checkpoints, or the Hub."""
    folder, manifest = find_model(model, revision)
    return RecoveryModel(
        whole_network(CAUSAL, folder).to(best_device()).eval(),
        from_folder("AutoTokenizer", folder),
        build(LanguageInfo, manifest["language"]),
        build(Origin, manifest["origin"]),
        manifest["objective"],
        build(Template, manifest["prompt"]),
        tokenizer_of(manifest, folder),
    )
