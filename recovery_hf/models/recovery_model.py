"""A fine-tuned model, with what its folder says of its language, prompt and origin."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.loading import CAUSAL, best_device, from_folder, whole_network
from recovery_hf.core.tokens import GPT2, LINE_TOKENIZER, Tokenizer, tokenizer_of
from recovery_hf.languages.base import LanguageInfo
from recovery_hf.models.manifest import find_model, pipeline_entry
from recovery_hf.models.prompt import Prompt, Question, Template, positions_of
from recovery_hf.models.vocabulary import Vocabulary
from recovery_hf.pairs.pair import Pair, fits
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
    lang: str = "en"
    # Each step of `bag` chooses among the unused tokens, and a line break ends no answer.
    renormalises = True
    line_ends: ClassVar[frozenset[int]] = frozenset()

    @property
    def english_control(self) -> bool:
        return self.origin.english_control

    @property
    def stops(self) -> list[int]:
        return [self.prompt.vocabulary.eos]

    @cached_property
    def prompt(self) -> Prompt:
        vocabulary = Vocabulary(self.tokenizer, self.language.markers, self.line_tokenizer)
        return Prompt(vocabulary, positions_of(self.network), self.template)

    def ready_for(self, pairs: Sequence[Pair]) -> "RecoveryModel":
        """Refuses pairs in other units, or with a marker that it does not know."""
        own = self.line_tokenizer
        for number, pair in enumerate(pairs, 1):
            if not fits(pair, own):
                raise RecoveryError(
                    f"This model reads {own}, and line {number} is in {pair.tokenizer}. "
                    f"Make the pairs with --unit {own.unit} and the model's --tokenizer."
                )
            if max(pair.perturbed_ids, default=0) >= own.first_marker + len(self.language.markers):
                raise RecoveryError(
                    f"Line {number} has a marker that this {self.language.name} model does not know."
                )
        return self

    def question(self, pair: Pair, *, ordering: bool) -> Question:
        ids, spell = pair.perturbed_ids, self.prompt.vocabulary.spell
        whole, size = len(spell(ids)), len(spell(self.line_tokenizer.without_markers(ids)))
        return Question(self.prompt.prefix(ids), size, self.prompt.room(whole), markers=whole - size)

    def vocabulary(self, source: Tokenizer) -> Vocabulary:
        return self.prompt.vocabulary

    def text(self, ids: Sequence[int]) -> str:
        return self.prompt.vocabulary.text(ids)

    def facts(self) -> Mapping[str, Any]:
        """The model's entries in its manifest."""
        return {
            "language": asdict(self.language),
            "prompt": asdict(self.template),
            "objective": self.objective,
            "origin": asdict(self.origin),
            "lang": self.lang,
            **self.line_tokenizer.entry,
        }

    def pipeline_config(self) -> dict[str, Any]:
        """The entries in its config that `pipeline.py` reads."""
        lines = self.line_tokenizer
        facts = asdict(self.template) | {
            "positions": positions_of(self.network),
            "objective": self.objective,
            "markers": list(self.language.markers),
            "unit": lines.unit,
            "tokenizer_repo": None if lines.files else lines.name,
            "tokenizer_file": LINE_TOKENIZER if lines.files else "tokenizer.json",
        }
        return pipeline_entry("RecoveryPipeline", CAUSAL) | {"recovery": facts}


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
        manifest["lang"],
    )
