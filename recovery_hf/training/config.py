"""The settings of pre-training and fine-tuning. The defaults are the published recipes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from recovery_hf.core.errors import RecoveryError, unknown
from recovery_hf.decoding.config import Search
from recovery_hf.decoding.systems import Decoder
from recovery_hf.runs.config import MANY, check_limit, check_ranges, inherited_field, option

_GPT2_TOKENS = 50_257
MOST_PARAMETERS = 10**10
# These say where things are, or how much memory to use. A run may resume with other values.
INCIDENTAL = {"base_revision", "micro_batch_size", "decode_batch_size", "keep_checkpoints"}
# Keys under `sft:`, for TRL's SFTConfig, that a setting of ours decides, with that setting.
_OURS = {
    **dict.fromkeys(("max_steps", "num_train_epochs"), "steps"),
    **dict.fromkeys(("bf16", "fp16"), "precision"),
    **dict.fromkeys(("seed", "data_seed"), "seed"),
    **dict.fromkeys(("save_steps", "save_strategy", "eval_steps", "eval_strategy"), "save_every"),
    **dict.fromkeys(("per_device_train_batch_size", "auto_find_batch_size"), "micro_batch_size"),
    **dict.fromkeys(("output_dir", "resume_from_checkpoint"), "out"),
    **{key: key for key in ("learning_rate", "warmup_steps", "weight_decay", "max_grad_norm")},
    "gradient_accumulation_steps": "batch_size",
    "lr_scheduler_type": "schedule",
    "label_smoothing_factor": "label_smoothing",
    "optim": "optimizer",
    "save_total_limit": "keep_checkpoints",
    "per_device_eval_batch_size": "decode_batch_size",
    "model_init_kwargs": "base_model",
    "peft_config": "lora",
}
# Keys that cannot work here, as the starts of their names, by the reason.
_FIXED = {
    "recovery-hf builds and orders the examples itself": (
        *("dataset_", "dataloader_", "max_length", "truncation_mode", "shuffle_dataset", "pack", "pad"),
        *("completion_only_loss", "assistant_only_loss", "chat_template_path", "eos_token", "label_names"),
        *("train_sampling_strategy", "length_column_name", "remove_unused_columns", "ignore_data_skip"),
        *("accelerator_config", "average_tokens_across_devices"),
    ),
    "a run is evaluated by decoding at each checkpoint, and keeps its last weights": (
        *("eval_", "do_", "load_best_model_at_end", "metric_for_best_model", "greater_is_better"),
    ),
    "a run resumes from whole checkpoints": ("save_", "enable_jit_checkpoint"),
    "each process decodes with a whole model": ("fsdp", "deepspeed", "parallelism_config"),
    "--device chooses the device": ("use_cpu",),
    "settings are stored. Run `hf auth login`, or set HF_TOKEN": ("hub_token",),
    "no code from a model's folder is run": ("trust_remote_code",),
}
# These change what is logged, uploaded or held in memory, and not what is learned.
_INCIDENTAL = (
    *("report_to", "run_name", "project", "trackio_", "log", "push_to_hub", "hub_", "ddp_", "torch_"),
    *("gradient_checkpointing", "activation_", "skip_memory_metrics", "full_determinism"),
)
# These act on the model's own forward pass, which GPT-2's fast path goes around.
_NEED_FORWARD = (
    *("gradient_checkpointing", "activation_", "torch_compile", "neftune_noise_alpha", "loss_type"),
    *("use_liger_kernel", "include_num_input_tokens_seen"),
)
# These act on SFTTrainer's own loss.
_NEED_ITS_LOSS = ("torch_compile", "loss_type", "include_num_input_tokens_seen")


@dataclass(frozen=True, kw_only=True)
class Optimization:
    steps: int = option(5000, "Optimizer steps.", least=1, most=10**7)
    batch_size: int = option(512, "Examples a step, over all processes.", least=1, most=10**6)
    micro_batch_size: int = option(
        32, "Most examples that a process holds at once. Lower it to save memory.", least=1, most=10**6
    )
    learning_rate: float = option(2e-5, "Peak learning rate.", least=0, most=1000)
    warmup_steps: int = option(500, "Steps of linear warm-up.", least=0, most=10**7)
    schedule: Literal["cosine", "linear", "constant_with_warmup"] = option("cosine", "Decay after warm-up.")
    weight_decay: float = option(0.01, "Weight decay.", least=0, most=1000)
    max_grad_norm: float = option(1.0, "Gradient clip; 0 for none.", least=0, most=math.inf)
    optimizer: Literal["adamw", "muon"] = option("adamw", "`muon` trains small models in far fewer steps.")
    precision: Literal["auto", "fastest", "fp32", "bf16"] = option(
        "auto",
        "`auto` is bf16 on a GPU, or fp16 for GPT-2 on an older GPU. `fastest` also uses bf16 on a CPU that "
        "has it.",
    )
    save_every: int = option(200, "Steps between checkpoints.", least=1, most=MANY)

    def __post_init__(self) -> None:
        check_ranges(self)
        self.check_length(self.steps)

    def check_length(self, steps: int) -> None:
        passes = steps * math.ceil(self.batch_size / (self.micro_batch_size or self.batch_size))
        check_limit("steps × batch_size / micro_batch_size", passes, 10**8)


@dataclass(frozen=True, kw_only=True)
class CausalRecipe(Optimization):
    """`sft` holds keys of TRL's SFTConfig."""

    sparse_vocabulary: bool = option(
        False,
        "Update only the embeddings of a step's own tokens and a random few. It speeds up small models.",
    )
    validation_lines: int = option(200, "Size of the fixed validation sample.", least=0, most=MANY)
    keep_checkpoints: int = option(
        0, "How many of the latest checkpoints keep their weights.", least=0, most=MANY
    )
    sft: dict[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_sft(self.sft, "sparse_vocabulary" if self.sparse_vocabulary else None)


@dataclass(frozen=True, kw_only=True)
class Pretraining(CausalRecipe):
    steps: int = option(3000, "Optimizer steps; 0 keeps the random weights.", least=0, most=10**7)
    micro_batch_size: int = option(
        4, "Most blocks that a process holds at once; 0 fits them to the device.", least=0, most=10**6
    )
    learning_rate: float = option(6e-4, "Peak learning rate.", least=0, most=1000)
    warmup_steps: int = option(300, "Steps of linear warm-up.", least=0, most=10**7)
    architecture: str = option("gpt2", "A causal model type of transformers, such as llama or mamba.")
    architecture_settings: dict[str, dict[str, Any]] = field(default_factory=dict, hash=False)
    layers: int = option(12, "Layers.", least=1, most=256)
    width: int = option(768, "Hidden size.", least=2, most=16384)
    heads: int = option(12, "Attention heads.", least=1, most=1024)
    positions: int = option(1024, "The longest sequence that the model can take.", least=32, most=2**20)
    block_size: int = option(1024, "Tokens in a pre-training example.", least=2, most=2**20)
    dropout: float = option(0.1, "Dropout, also used in fine-tuning.", least=0, below=1)
    vocabulary: int | None = option(
        None, "Keep at most this many of GPT-2's tokens; unset keeps all.", least=300, most=10**7
    )
    embedding_std: float = option(
        0.02,
        "Standard deviation of the initial embeddings. A small model learns to copy sooner with 0.1.",
        least=1e-6,
        most=10,
    )
    position_std: float = option(
        0.02,
        "Standard deviation of GPT-2's initial positions; 0.2 helps a small model. Sinusoids have twice this "
        "amplitude.",
        least=1e-6,
        most=10,
    )
    position_init: Literal["random", "sinusoidal"] = option(
        "random", "How GPT-2's position embeddings are initialised."
    )
    activation: Literal["gelu_new", "gelu"] = option(
        "gelu_new", "gelu_new is GPT-2's tanh approximation. gelu is exact, and faster on a CPU."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        embeddings = (min(self.vocabulary or _GPT2_TOKENS, _GPT2_TOKENS) + self.positions) * self.width
        parameters = 12 * self.layers * self.width**2 + embeddings
        check_limit(
            "The number of parameters (from layers, width, vocabulary and positions)",
            parameters,
            MOST_PARAMETERS,
        )
        check_limit("batch_size × block_size", self.batch_size * self.block_size, 10**8)
        if self.width % self.heads:
            raise RecoveryError(f"width ({self.width}) must be a multiple of heads ({self.heads}).")
        if self.block_size > self.positions:
            raise RecoveryError(
                f"block_size ({self.block_size}) must not exceed positions ({self.positions})."
            )


@dataclass(frozen=True, kw_only=True)
class Finetuning(CausalRecipe, Search):
    """`lora` holds keys of PEFT's LoraConfig. Without it, all weights are trained."""

    micro_batch_size: int = option(
        32, "Most lines that a process holds at once; 0 fits their tokens to the device.", least=0, most=10**6
    )
    base_model: str | None = option(
        None, "The model to fine-tune: a Hub id or folder. Default for English: Kallini et al.'s checkpoint."
    )
    base_revision: str | None = option(None, "The base model's revision on the Hub.")
    english_control: bool | None = option(
        None, "Whether the base model has seen natural text. Default: yes, unless its origin shows otherwise."
    )
    objective: Literal["standard", "bag"] = option(
        "standard", "`bag` normalises each step over the input's unused tokens."
    )
    label_smoothing: float = option(0.1, "Label smoothing.", least=0, below=1)
    fresh_perturbations: bool = option(False, "Perturb each training line anew in every epoch.")
    short_first: bool = option(False, "Start with the shortest lines, and admit longer ones step by step.")
    aligned_positions: bool = option(False, "Start every answer at one fixed position.")
    decoders: tuple[Decoder, ...] = option(
        (), "Decoders run at each checkpoint. Default: the objective's own."
    )
    test_every_checkpoint: bool = option(True, "If off, the test set is decoded at the last step alone.")
    lora: dict[str, Any] | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        Search.__post_init__(self)
        CausalRecipe.__post_init__(self)
        if self.objective == "bag":
            check_sft(self.sft, "the bag objective")
        if self.lora is not None and self.sparse_vocabulary:
            raise RecoveryError("`lora` leaves the embeddings alone, so turn sparse_vocabulary off.")
        if self.lora is not None and self.keep_checkpoints:
            raise RecoveryError("With `lora`, a checkpoint is not a whole model. Set keep_checkpoints to 0.")


@dataclass(frozen=True, kw_only=True)
class Job:
    """What one training reads, and where it writes."""

    dataset: str = option("", "A pair dataset: a folder, a Hub id, or a pair file of the recovery paper.")
    dataset_config: str | None = option(None, "The dataset's config on the Hub.")
    dataset_revision: str | None = option(None, "The dataset's revision on the Hub.")
    language: str | None = option(None, "The language of a pair file. A dataset names its own.")
    out: str = option("", "The folder for the model. An unfinished one is resumed.")
    inherited: dict | None = inherited_field()


@dataclass(frozen=True, kw_only=True)
class PretrainConfig(Pretraining, Job):
    """The settings of `pretrain_model`. `recovery-hf pretrain --help` describes each."""

    seed: int = option(0, "Seeds the weights and the order of the lines.", least=0, below=2**32)


@dataclass(frozen=True, kw_only=True)
class TrainConfig(Finetuning, Job):
    """The settings of `train_model`. `recovery-hf train --help` describes each."""


def check_sft(sft: Mapping[str, Any], own_loss: str | None = None) -> None:
    """`own_loss` names the setting, if any, that replaces SFTTrainer's loss."""
    for key, value in sft.items():
        if key in _OURS:
            raise RecoveryError(f"sft.{key} is ours to set. Use the setting `{_OURS[key]}` instead.")
        for reason, starts in _FIXED.items():
            if key.startswith(starts):
                raise RecoveryError(f"sft.{key} cannot be set, since {reason}.")
        if own_loss and value and key.startswith(_NEED_ITS_LOSS):
            raise RecoveryError(f"sft.{key} needs SFTTrainer's own loss, which {own_loss} replaces.")
    if sft.get("push_to_hub") and not sft.get("hub_model_id"):
        raise RecoveryError("sft.push_to_hub needs sft.hub_model_id, such as USER/my-model.")
    if sft.get("hub_strategy", "end") not in ("end", "every_save"):
        raise RecoveryError("sft.hub_strategy must be `end` or `every_save`: a run resumes from its folder.")


def check_keys(section: str, settings: Mapping[str, Any], config_class: Any) -> None:
    """`settings` are for `config_class`, a dataclass of TRL's or PEFT's."""
    known = [one.name for one in fields(config_class) if one.init]
    for key in settings:
        if key not in known:
            raise unknown(f"{section} key", key, known)


def deciding_keys(sft: Mapping[str, Any]) -> dict[str, Any]:
    """Those that a run must keep when it resumes."""
    return {key: value for key, value in sft.items() if not key.startswith(_INCIDENTAL)}


def needs_forward(sft: Mapping[str, Any]) -> bool:
    return any(value and key.startswith(_NEED_FORWARD) for key, value in sft.items())
