"""The model that a fine-tuning starts from: finding it, checking that it fits, and adapting it with LoRA."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from recovery_hf.core.errors import RecoveryError, first_line
from recovery_hf.core.files import file_digest, listed
from recovery_hf.core.loading import CAUSAL, check_causal, from_folder, public_name, whole_network
from recovery_hf.core.tokens import Tokenizer
from recovery_hf.decoding.stepper import check_steppable
from recovery_hf.languages.base import LanguageInfo
from recovery_hf.models.manifest import control_name, is_control
from recovery_hf.models.vocabulary import Vocabulary, add_markers, make_tokenizer, markers_of
from recovery_hf.runs.storage import fingerprint
from recovery_hf.training.config import Finetuning, check_keys
from recovery_hf.training.jobs import locate_base_model

log = logging.getLogger(__name__)

ADAPTER = "adapter"
# With these, an adapter does not train, or cannot be merged into the weights.
_UNUSABLE_LORA_KEYS = ("inference_mode", "alora_invocation_tokens", "layer_replication", "arrow_config")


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
        digest = fingerprint([file_digest(path).hex() for path in weights])
        return {"base_model": digest, "english_control": self.english_control}

    def load(self) -> PreTrainedModel:
        network = whole_network(CAUSAL, self.folder)
        check_steppable(network.eval())
        if network.get_input_embeddings().num_embeddings < len(self.tokenizer):
            network.resize_token_embeddings(len(self.tokenizer))
        network.generation_config.pad_token_id = self.tokenizer.eos_token_id
        return network


def find_base_model(
    recipe: Finetuning, language: LanguageInfo, line_tokenizer: Tokenizer, lang: str, *, weights: bool = True
) -> BaseModel:
    """Every check that needs no weights in memory."""
    source, folder = locate_base_model(recipe, language, lang, weights=weights)
    config = from_folder("AutoConfig", folder)
    check_causal(source, config)
    tokenizer = tokenizer_with_markers(folder, config, language, source == language.checkpoint)

    control = is_control(source, folder, recipe.english_control)
    markers = markers_of(tokenizer, language.markers)
    if control and not markers:
        add_markers(tokenizer, language.markers)
    elif markers != language.markers:
        remedy = "" if markers or recipe.english_control is None else ", or leave out --no-english-control"
        raise RecoveryError(
            f"{source} has the markers [{' '.join(markers)}], and {language.name} uses "
            f"[{' '.join(language.markers)}]. Choose a base model of that language{remedy}."
        )
    Vocabulary(tokenizer, language.markers, line_tokenizer)  # Refuses a tokenizer that does not fit.
    if control:
        log.info("%s is labelled in every output: %s.", source, control_name(lang))
    if Path(source).is_dir():
        name = f"{public_name(source)} ({config.num_hidden_layers} layers, width {config.hidden_size})"
    else:
        name = f"{source}@{recipe.base_revision}" if recipe.base_revision else source
    return BaseModel(name, folder, tokenizer, control)


def tokenizer_with_markers(folder: Path, config: Any, language: LanguageInfo, is_kallini: bool) -> Any:
    """A checkpoint of Kallini et al., or a copy of one, has rows for markers that its tokenizer may lack."""
    if is_kallini and not any((folder / name).is_file() for name in ("tokenizer.json", "vocab.json")):
        tokenizer = make_tokenizer()
    else:
        tokenizer = from_folder("AutoTokenizer", folder)
    has_rows = config.model_type == "gpt2" and config.vocab_size == len(tokenizer) + len(language.markers)
    if (is_kallini or has_rows) and not markers_of(tokenizer, language.markers):
        add_markers(tokenizer, language.markers)
    return tokenizer


def lora_config(settings: Mapping[str, Any]) -> Any:
    if not find_spec("peft"):
        raise RecoveryError('`lora` needs PEFT. Install the extra: pip install ".[lora]" in the project.')
    from peft import LoraConfig

    check_keys("lora", settings, LoraConfig)
    for key in filter(settings.get, _UNUSABLE_LORA_KEYS):
        raise RecoveryError(f"lora.{key} cannot be set, since the adapter is trained and then merged.")
    if not isinstance(settings.get("modules_to_save") or [], list | tuple):
        raise RecoveryError("lora.modules_to_save must be a list, such as [lm_head].")
    try:
        return LoraConfig(**{"task_type": "CAUSAL_LM", "target_modules": "all-linear", **settings})
    except (TypeError, ValueError) as error:
        raise RecoveryError(f"PEFT refuses the lora settings ({first_line(error)}).") from error


def with_adapter(
    network: PreTrainedModel,
    settings: Mapping[str, Any],
    base_name: str,
    markers: Sequence[int],
    changed: Sequence[str],
) -> Any:
    """Put an adapter into `network`, in place, and wrap it for the Trainer.

    The `markers` may be new to the model, so their embeddings train too, as do the `changed` modules.
    """
    from peft import get_peft_model

    config = lora_config(settings)
    table, head = network.get_input_embeddings(), network.get_output_embeddings()
    is_tied, saved = table.weight is head.weight, tuple(map(str, config.modules_to_save or ()))
    names = {module: name for name, module in network.named_modules()}
    for ending in saved:
        if not any(name.endswith(ending) for name in names.values()):
            raise RecoveryError(f"lora.modules_to_save names {ending}, and {base_name} has no such module.")
    # Embeddings that are trained whole include the markers', and tied ones must stay one table.
    if names[table].endswith(saved) or (is_tied and names[head].endswith(saved)):
        config.ensure_weight_tying = is_tied
    elif markers and not isinstance(config.trainable_token_indices, dict):
        config.trainable_token_indices = sorted({*markers, *(config.trainable_token_indices or ())})
    config.modules_to_save = [*saved, *changed] or None
    try:
        wrapped = get_peft_model(network, config)
    except Exception as error:  # Each of PEFT's options fails in its own way.
        raise RecoveryError(f"PEFT cannot adapt {base_name} ({first_line(error)}).") from error
    for name in [names[head], names[table]] if is_tied else [names[head]]:
        if name in wrapped.targeted_module_names:
            raise RecoveryError(
                f"lora.target_modules cannot hold {name}, which makes the logits. To train it, name it in "
                "lora.modules_to_save."
            )
    head = network.get_output_embeddings()
    if not hasattr(head, "bias"):
        head.bias = None  # TRL asks for it, and PEFT's wrapper of a tied output layer has none.
    # PEFT would store the path of the cached copy.
    config.base_model_name_or_path = base_name
    return wrapped


def save_merged(wrapped: Any, checkpoint: Path, out: Path) -> None:
    """Write ordinary weights, which load without PEFT."""
    # A run that was stopped after its last checkpoint has not read that yet.
    wrapped.load_adapter(checkpoint, wrapped.active_adapter)
    wrapped.merge_and_unload().save_pretrained(out)
