"""LoRA with PEFT. Checkpoints hold the adapter alone; a finished run holds merged weights too."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from transformers import PreTrainedModel

from recovery_hf.core.errors import RecoveryError, first_line, unknown

ADAPTER = "adapter"


def lora_config(settings: Mapping[str, Any]) -> Any:
    from peft import LoraConfig

    known = [field.name for field in fields(LoraConfig)]
    for key in sorted(settings.keys() - known):
        raise unknown("lora key", key, known)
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

    config = lora_config({"trainable_token_indices": list(markers) or None, **settings})
    config.modules_to_save = [*(config.modules_to_save or ()), *changed] or None
    try:
        wrapped = get_peft_model(network, config)
    except (TypeError, ValueError) as error:
        raise RecoveryError(f"PEFT cannot adapt {base_name} ({first_line(error)}).") from error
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
