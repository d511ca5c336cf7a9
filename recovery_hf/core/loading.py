"""Finding and loading any model, given as a folder or a Hub id. No code from a model's folder is run.

torch and the Hub's client are imported late, so that a mistyped name is refused at once.
"""

import logging
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import huggingface_hub as hub

from .errors import RecoveryError, first_line
from .files import DEVICE, DEVICES, files_digest

log = logging.getLogger(__name__)

CAUSAL, SEQ2SEQ = "AutoModelForCausalLM", "AutoModelForSeq2SeqLM"
_DESCRIPTION = ["*.json", "chat_template.jinja", "tokenizer.model", "merges.txt", "spiece.model", "vocab.txt"]


@dataclass(frozen=True)
class Loaded:
    model: Any
    tokenizer: Any
    version: str


def load(model: str | Path, kind: str | None = None, device: str | None = None) -> Loaded:
    """A model to run, shared with other callers. `kind` is an Auto class: by default, a language model's."""
    from huggingface_hub.errors import HFValidationError

    folder = Path(model).expanduser()
    if folder.is_dir():
        return _load_from(folder.resolve(), locate(folder.resolve()), kind, device)
    # A whole copy in the Hub's cache is used as it is, with no wait for the network.
    with suppress(RecoveryError, HFValidationError):
        config = hub.try_to_load_from_cache(str(model), "config.json")
        if isinstance(config, str):
            return _load_from(model, Path(config).parent, kind, device)
    return _load_from(model, locate(model), kind, device)


def _load_from(model: str | Path, folder: Path, kind: str | None, device: str | None) -> Loaded:
    config = from_folder("AutoConfig", folder)
    kind = kind or (SEQ2SEQ if config.is_encoder_decoder else CAUSAL)
    if kind == CAUSAL:
        check_causal(model, config)
    # A folder may be trained again while this process lives.
    state = sorted((file.name, file.stat().st_mtime_ns) for file in folder.iterdir() if file.is_file())
    return _load_once(model, folder, kind, device, *state)


@lru_cache(maxsize=3)
def _load_once(model: str | Path, folder: Path, kind: str, device: str | None, *state: object) -> Loaded:
    network = whole_network(kind, folder).to(device or best_device()).eval()
    # A reordering model is known by these files alone, so that its card may change.
    files = ("*.safetensors", "tokenizer*", "config.json") if kind == SEQ2SEQ else ("*",)
    return Loaded(network, from_folder("AutoTokenizer", folder), version_of(model, folder, *files))


def check_causal(model: str | Path, config: Any) -> None:
    """transformers would put a causal head on BERT, which then reads the tokens that it is to predict."""
    if config.is_encoder_decoder or any("Masked" in name for name in config.architectures or ()):
        kind = "an encoder-decoder" if config.is_encoder_decoder else "a masked language model"
        raise RecoveryError(f"The model {model} cannot be loaded as a causal LM: it is {kind}.")


def version_of(model: str | Path, folder: Path, *files: str) -> str:
    """Its name, with its commit on the Hub or else a digest of the `files` in its folder."""
    if not Path(model).expanduser().is_dir():
        return f"{model}@{folder.name[:12]}"  # A snapshot's folder is named for its commit.
    return f"{public_name(model)}@{files_digest(folder, (f for name in files for f in folder.glob(name)))}"


def public_name(model: str | Path) -> str:
    """A Hub id as it is; a folder without its path."""
    folder = Path(model).expanduser()
    return folder.resolve().name if folder.is_dir() else str(model)


def locate(model: str | Path, revision: str | None = None, *, weights: bool = True) -> Path:
    """The folder of `model`, downloaded if need be. Without a network, the cached copy serves."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        if revision:
            raise RecoveryError(f"{model} is a folder, so it has no revision {revision!r}.")
    elif isinstance(model, Path) or model.startswith((".", "/", "~")) or model.count("/") > 1:
        raise RecoveryError(f"There is no model folder at {model}.")
    else:
        folder = _download(model, revision, weights)
    if not (folder / "config.json").is_file():
        raise RecoveryError(f"{model} is not a finished transformers model: it has no config.json.")
    return folder


def _download(model: str, revision: str | None, weights: bool) -> Path:
    from huggingface_hub.errors import HFValidationError

    fetch = partial(hub.snapshot_download, model, revision=revision, ignore_patterns="*/*")
    try:
        if not hub.try_to_load_from_cache(model, "config.json", revision=revision):
            log.info("Fetching %s from the Hub.", model)
        folder = Path(fetch(allow_patterns=[*_DESCRIPTION, "*.safetensors"] if weights else _DESCRIPTION))
        if weights and not any(folder.glob("*.safetensors")):
            fetch(allow_patterns="pytorch_model*.bin")
        return folder
    except (OSError, HFValidationError) as error:
        at = f" at revision {revision}" if revision else ""
        raise RecoveryError(
            f"The model {model}{at} is not a folder, is not cached, and cannot be fetched from the Hub "
            f"({first_line(error)}). Check the name and the network, or give a local folder."
        ) from error


def from_folder(kind: str, folder: Path, **options: Any) -> Any:
    """`from_pretrained` of the transformers class `kind`, with a plain message for a damaged folder."""
    import transformers

    try:
        loaded = getattr(transformers, kind).from_pretrained(folder, trust_remote_code=False, **options)
        # Where it finds no tokenizer files, transformers makes up a tokenizer that knows no word.
        if kind == "AutoTokenizer" and len(loaded) <= len(loaded.all_special_ids) + 1:
            raise OSError("it has no tokenizer files")
    except Exception as error:  # The config, the tokenizer and the weights each fail in their own way.
        raise RecoveryError(f"The model in {folder} cannot be loaded ({first_line(error)}).") from error
    return loaded


def whole_network(kind: str, folder: Path) -> Any:
    """In float32. transformers would fill any missing weights at random."""
    network, report = from_folder(kind, folder, dtype="float32", output_loading_info=True)
    missing = report["missing_keys"]
    if missing:
        raise RecoveryError(f"{folder} has no weights for {min(missing)}, so it would guess at random.")
    return network


def best_device() -> Any:
    """The one that `--device` names, or else any accelerator that torch can use."""
    import torch

    wanted = os.environ.get(DEVICE)
    if wanted == "cpu":
        return torch.device("cpu")
    if wanted and wanted not in DEVICES:
        raise RecoveryError(f"{DEVICE} must be one of {', '.join(DEVICES)}, not {wanted!r:.40}.")
    device = torch.accelerator.current_accelerator(check_available=True)
    if wanted and (device is None or device.type != wanted):
        raise RecoveryError(
            f"torch {torch.__version__} finds no {wanted} device that it can use. Check the driver and "
            f"torch's build, or leave out --device and {DEVICE}."
        )
    if device is None and torch.cuda.device_count():
        _warn_of_unusable_gpu(torch.version.cuda)
    return device or torch.device("cpu")


@lru_cache
def _warn_of_unusable_gpu(cuda: str) -> None:
    log.warning(
        "A GPU is in view, but torch cannot use it, so the CPU does the work. The driver may be too old for "
        "this torch's CUDA %s: update it, or install a torch for the CUDA version that `nvidia-smi` shows.",
        cuda,
    )


def uses_bf16(precision: str) -> bool:
    import torch

    device = best_device().type
    on_gpu = device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    on_cpu = device == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return {"bf16": True, "fp32": False, "auto": on_gpu, "fastest": on_gpu or on_cpu}[precision]


def device_name(device: Any) -> str:
    import torch

    if device.type == "cpu":
        return f"CPU (threads: {torch.get_num_threads()})"
    return f"{device} ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else str(device)


def start_ids(tokenizer: Any) -> list[int]:
    """What the tokenizer itself puts before a text: a start token for Llama and Gemma, nothing for GPT-2."""
    encoded = tokenizer("a", return_special_tokens_mask=True)
    return list(encoded["input_ids"][: encoded["special_tokens_mask"].index(0)])


def start_token(tokenizer: Any, fallback: int | None = None) -> int:
    """The token to put before a text, so that its first token has a probability too."""
    for token in (tokenizer.bos_token_id, tokenizer.eos_token_id, fallback):
        if token is not None:
            return token
    raise RecoveryError("The model has no token that starts or ends a text, so it cannot score a first word.")


def context_limit(config: Any) -> int | None:
    """The longest sequence that a model can take. BLOOM and Mamba have no limit."""
    config = config.get_text_config()
    return getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", None)
