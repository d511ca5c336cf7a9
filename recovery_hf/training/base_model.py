"""Finding the model that a fine-tuning starts from, and checking that it fits the language."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from recovery_hf.errors import RecoveryError
from recovery_hf.languages.base import KALLINI, LanguageInfo
from recovery_hf.models.manifest import BASE_MODEL
from recovery_hf.models.manifest import KIND as RECOVERY_MODEL
from recovery_hf.models.vocabulary import Vocabulary, add_markers, make_tokenizer, markers_of
from recovery_hf.standalone.listing import listed
from recovery_hf.standalone.loading import CAUSAL, from_folder, public_name, whole_network
from recovery_hf.standalone.tokens import GPT2, Tokenizer
from recovery_hf.storage import MANIFEST, file_digest, trained_manifest
from recovery_hf.training.config import Finetuning
from recovery_hf.training.jobs import locate_base_model

log = logging.getLogger(__name__)

# These two controls leave English word order as it is.
NATURAL_ORDER = ("no-shuffle", "no-reverse")
_ENGLISH = ("gpt2", "distilgpt2", "openai-community/gpt2", "distilbert/distilgpt2")


@dataclass(frozen=True)
class BaseModel:
    name: str
    folder: Path
    tokenizer: PreTrainedTokenizerBase
    english_control: bool

    @property
    def settings(self) -> dict[str, Any]:
        """What identifies this model in a run's settings, wherever its folder lies."""
        weights = sorted([*listed(self.folder, "*.safetensors"), *listed(self.folder, "pytorch_model*.bin")])
        return {"base_model": file_digest(*weights), "english_control": self.english_control}

    def load(self) -> PreTrainedModel:
        network = whole_network(CAUSAL, self.folder)
        if network.config.vocab_size < len(self.tokenizer):
            network.resize_token_embeddings(len(self.tokenizer))
        network.generation_config.pad_token_id = self.tokenizer.eos_token_id
        return network


def find_base_model(
    recipe: Finetuning, language: LanguageInfo, line_tokenizer: Tokenizer = GPT2, *, weights: bool = True
) -> BaseModel:
    """Every check that needs no weights in memory."""
    source, folder = locate_base_model(recipe, language, weights=weights)
    config = from_folder("AutoConfig", folder)
    if config.is_encoder_decoder or any("Masked" in name for name in config.architectures or ()):
        raise RecoveryError(f"{source} is a {config.model_type} model. The base model must be a causal LM.")
    if any((folder / name).is_file() for name in ("tokenizer.json", "vocab.json")):
        tokenizer = from_folder("AutoTokenizer", folder)
    elif source == language.checkpoint:
        log.info("%s has no tokenizer, so it gets GPT-2's with the markers of %s.", source, language.name)
        tokenizer = make_tokenizer()
        add_markers(tokenizer, language.markers[: config.vocab_size - GPT2.first_marker])
    else:
        raise RecoveryError(f"{source} has no tokenizer. Save one in its folder.")

    known = _knows_english(source, folder)
    if known and recipe.english_control is False:
        raise RecoveryError(f"{source} has seen natural English, so it can only serve as a control.")
    declared = known if recipe.english_control is None else recipe.english_control
    markers = markers_of(tokenizer, line_tokenizer)
    if declared and not markers:
        add_markers(tokenizer, language.markers)
    elif markers != language.markers:
        raise RecoveryError(
            f"{source} has the markers [{' '.join(markers)}], and {language.name} uses "
            f"[{' '.join(language.markers)}]. Choose a base model of that language"
            + ("." if markers else ", or pass --english-control if this one was trained on English.")
        )
    Vocabulary(tokenizer, language.markers, line_tokenizer)
    if declared is None:
        log.warning(
            "Nothing shows what %s was trained on. If not on English, pass --no-english-control.", source
        )
    if declared is not False:
        log.warning("%s counts as an English-trained control, and every output says so.", source)
    if Path(source).is_dir():
        name = f"{public_name(source)} ({config.num_hidden_layers} layers, width {config.hidden_size})"
    else:
        name = f"{source}@{recipe.base_revision}" if recipe.base_revision else source
    return BaseModel(name, folder, tokenizer, declared is not False)


def _knows_english(source: str, folder: Path) -> bool | None:
    if (folder / MANIFEST).is_file():
        manifest = trained_manifest(folder, BASE_MODEL, RECOVERY_MODEL)
        return manifest["kind"] == RECOVERY_MODEL or manifest["language"]["name"] in NATURAL_ORDER
    if source.startswith(KALLINI.partition("/")[0] + "/"):
        return source in map(KALLINI.format, NATURAL_ORDER)
    return True if source in _ENGLISH or source.startswith("openai-community/gpt2-") else None
