"""The settings of the two trainings and of the estimate. Defaults are the paper's, where it gives them."""

import math
from dataclasses import dataclass
from typing import Literal

from recovery_hf.core.errors import RecoveryError
from recovery_hf.runs.config import MANY, check_ranges, option
from recovery_hf.training.config import Optimization


@dataclass(frozen=True, kw_only=True)
class Recipe(Optimization):
    epochs: int = option(10, "Passes over the training set, unless `steps` is set.", least=1, most=10**5)
    steps: int = option(0, "Optimizer steps; 0 leaves it to `epochs`.", least=0, most=10**7)
    optimizer: Literal["adamw"] = "adamw"
    save_every: int = option(1000, "Steps between checkpoints.", least=1, most=MANY)
    seed: int = option(0, "Seeds dropout and the order of the examples.", least=0, below=2**32)

    def steps_for(self, examples: int) -> int:
        steps = self.steps or self.epochs * math.ceil(examples / self.batch_size)
        self.check_length(steps)
        return steps


@dataclass(frozen=True, kw_only=True)
class Reordering(Recipe):
    base_model: str = option("google-t5/t5-base", "The T5 to start from: a Hub id or a folder.")
    batch_size: int = option(64, "Pairs a step, over all processes.", least=1, most=10**6)
    learning_rate: float = option(1e-4, "Peak learning rate.", least=0, most=1000)
    objective: Literal["standard", "bag"] = option(
        "standard",
        "`bag` normalises each step over the input's unused words, and leaves the embeddings alone.",
    )
    dropout: float = option(0.1, "Dropout.", least=0, below=1)
    bare_share: float = option(
        0.0, "The share of pairs shown without their opening capital and final full stop.", least=0, below=1
    )


@dataclass(frozen=True, kw_only=True)
class ReorderingConfig(Reordering):
    dataset: str = option("", "A `word-shuffle` pair dataset: a folder or a Hub id.")
    out: str = option("", "The folder for the model. An unfinished one is resumed.")


@dataclass(frozen=True, kw_only=True)
class ClassifierConfig(Recipe):
    task: str = option("", "One of the paper's seven tasks, or a task of the `--tasks-from` file.")
    tasks_from: str | None = option(None, "A redundancy config that defines your own task.")
    data_dir: str | None = option(None, "A folder of local copies: nlu/TASK/train.* and validation.*.")
    out: str = option("", "The folder for the model. An unfinished one is resumed.")
    base_model: str = option("FacebookAI/roberta-base", "The encoder to start from: a Hub id or a folder.")
    batch_size: int = option(32, "Items a step, over all processes.", least=1, most=10**6)
    warmup_steps: int = option(50, "Steps of linear warm-up.", least=0, most=10**7)


@dataclass(frozen=True, kw_only=True)
class Estimation:
    """How a reordering model is scored and decoded."""

    prior: str | None = option(None, "p(s): a T5 or a causal LM. Default: the reordering model's base.")
    renormalise: bool | None = option(None, "Normalise q over the input's own words. Default: as trained.")
    keep_unknown: bool = option(False, "Also score sentences that a model reads in part as <unk>.")
    decoder: Literal["bag", "free"] = option("bag", "`bag` gives only orders of the input's words.")
    beams: int = option(4, "The width of the beam search.", least=1, most=1024)
    reranker: str | None = option(None, "A causal LM that helps to choose among the beam's orders.")
    reranker_weight: float = option(
        1.0, "The weight of its log probability beside log q.", least=0, most=10**6
    )

    def __post_init__(self) -> None:
        check_ranges(self)
        if self.reranker and (self.decoder != "bag" or self.beams < 2):
            raise RecoveryError("A reranker needs the `bag` decoder and at least 2 beams to choose among.")
