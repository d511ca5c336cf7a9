"""The settings of pre-training and fine-tuning. The defaults are the published recipes."""

import math
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any, Literal

from recovery_hf.core.errors import RecoveryError
from recovery_hf.decoding.config import Decoder, Search
from recovery_hf.runs.config import MANY, check_limit, check_ranges, option
from recovery_hf.training.sft import check_sft

_GPT2_TOKENS = 50_257
# These say where things are, or how much memory to use. A run may resume with other values.
INCIDENTAL = {"base_revision", "micro_batch_size", "decode_batch_size", "keep_checkpoints"}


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
        "auto", "`auto` is bf16 on a GPU that has it, else fp32. `fastest` takes a CPU's bf16 too."
    )
    save_every: int = option(200, "Steps between checkpoints.", least=1, most=MANY)

    def __post_init__(self) -> None:
        check_ranges(self)
        self.check_length(self.steps)

    def check_length(self, steps: int) -> None:
        passes = steps * -(-self.batch_size // (self.micro_batch_size or self.batch_size))
        check_limit("steps × batch_size / micro_batch_size", passes, 10**8)


@dataclass(frozen=True, kw_only=True)
class CausalRecipe(Optimization):
    """`sft` holds keys of TRL's SFTConfig."""

    sparse_vocabulary: bool = option(
        False, "A step touches only its own tokens' embeddings, and a random few. Speeds up small models."
    )
    validation_lines: int = option(200, "Size of the fixed validation sample.", least=0, most=MANY)
    keep_checkpoints: int = option(
        0, "How many of the latest checkpoints keep their weights.", least=0, most=MANY
    )
    sft: dict[str, Any] = field(default_factory=dict, hash=False)

    def check_trainer(self) -> None:
        check_sft(self.sft, "sparse_vocabulary" if self.sparse_vocabulary else None)


@dataclass(frozen=True, kw_only=True)
class Pretraining(CausalRecipe):
    steps: int = option(3000, "Optimizer steps; 0 keeps the random weights.", least=0, most=10**7)
    micro_batch_size: int = option(
        4, "Most blocks that a process holds at once; 0 fits them to the device.", least=0, most=10**6
    )
    learning_rate: float = option(6e-4, "Peak learning rate.", least=0, most=1000)
    warmup_steps: int = option(300, "Steps of linear warm-up.", least=0, most=10**7)
    layers: int = option(12, "Transformer layers.", least=1, most=256)
    width: int = option(768, "Hidden size.", least=2, most=16384)
    heads: int = option(12, "Attention heads.", least=1, most=1024)
    positions: int = option(1024, "The longest sequence that the model can take.", least=32, most=2**20)
    block_size: int = option(1024, "Tokens in a pre-training example.", least=2, most=2**20)
    dropout: float = option(0.1, "Dropout, kept in fine-tuning.", least=0, below=1)
    vocabulary: int | None = option(
        None, "Keep at most this many of GPT-2's tokens; unset keeps all.", least=300, most=10**7
    )
    embedding_std: float = option(
        0.02, "The spread of the first embeddings. A small model copies sooner with 0.1.", least=1e-6, most=10
    )
    position_std: float = option(
        0.02,
        "The same for positions, where 0.2 helps. Sinusoids swing twice as far.",
        least=1e-6,
        most=10,
    )
    position_init: Literal["random", "sinusoidal"] = option("random", "How the learned positions start.")
    activation: Literal["gelu_new", "gelu"] = option(
        "gelu_new", "GPT-2's tanh form, or the exact one, which a CPU computes faster."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_trainer()
        embeddings = (min(self.vocabulary or _GPT2_TOKENS, _GPT2_TOKENS) + self.positions) * self.width
        parameters = 12 * self.layers * self.width**2 + embeddings
        check_limit(
            "The number of parameters (from layers, width, vocabulary and positions)", parameters, 10**10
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
    base_model: str | None = option(None, "A Hub id or folder. Default: the language's Kallini checkpoint.")
    base_revision: str | None = option(None, "The base model's revision on the Hub.")
    english_control: bool | None = option(
        None, "Whether the base model knows natural English. Default: yes, unless its origin shows otherwise."
    )
    objective: Literal["standard", "bag"] = option(
        "standard", "`bag` normalises each step over the input's unused tokens."
    )
    label_smoothing: float = option(0.1, "Label smoothing.", least=0, below=1)
    fresh_perturbations: bool = option(False, "Perturb each training line anew in every epoch.")
    aligned_positions: bool = option(False, "Start every answer at one fixed position.")
    decoders: tuple[Decoder, ...] = option(
        (), "Decoders run at each checkpoint. Default: the objective's own."
    )
    test_every_checkpoint: bool = option(True, "If off, the test set is decoded at the last step alone.")
    lora: dict[str, Any] | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        Search.__post_init__(self)
        self.check_length(self.steps)
        self.check_trainer()
        if self.objective == "bag":
            check_sft(self.sft, "the bag objective")
        if self.lora is not None and self.sparse_vocabulary:
            raise RecoveryError("`lora` leaves the embeddings alone, so turn sparse_vocabulary off.")
        if self.lora is not None and self.keep_checkpoints:
            raise RecoveryError("With `lora`, a checkpoint is not a whole model. Set keep_checkpoints to 0.")


def check_peft(recipe: Finetuning) -> None:
    if recipe.lora is not None and not find_spec("peft"):
        raise RecoveryError('`lora` needs PEFT. Install the extra: pip install ".[lora]" in the project.')


@dataclass(frozen=True, kw_only=True)
class Job:
    """What one training reads, and where it writes."""

    dataset: str = option("", "A pair dataset: a folder, a Hub id, or a pair file of the recovery paper.")
    dataset_config: str | None = option(None, "The dataset's config on the Hub.")
    dataset_revision: str | None = option(None, "The dataset's revision on the Hub.")
    language: str | None = option(None, "The language of a pair file. A dataset names its own.")
    out: str = option("", "The folder for the model. An unfinished one is resumed.")


@dataclass(frozen=True, kw_only=True)
class PretrainConfig(Pretraining, Job):
    """The settings of `pretrain_model`. `recovery-hf pretrain --help` describes each."""

    seed: int = option(0, "Seeds the weights and the order of the lines.", least=0, below=2**32)


@dataclass(frozen=True, kw_only=True)
class TrainConfig(Finetuning, Job):
    """The settings of `train_model`. `recovery-hf train --help` describes each."""
