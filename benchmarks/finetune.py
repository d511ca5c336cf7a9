"""Fine-tuning GPT-2 124M on pairs: the paper's way, stock SFTTrainer, and ours.

    python benchmarks/finetune.py CORPUS [--lines N] [--micro-batch N]
    python benchmarks/finetune.py --gpu

Each side trains on the same lines, in a process of its own so that its peak memory shows. The clock runs over
batching and the forward and backward passes. The optimizer is the same on every side, and the recipe calls it
once in 512 lines.

On a CPU there is one step. With --gpu there are five of 512 lines, after one to warm up, and ours is also
timed with micro-batches fitted to the device. That mode needs no network: its lines are random ids,
about as long as bnc_spoken's.
"""

import argparse
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from resource import RUSAGE_SELF, getrusage
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import torch
from datasets import Dataset
from stand_in import checkpoint_stand_in
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from transformers import PreTrainedTokenizerFast, PrinterCallback, Trainer, TrainerCallback, TrainingArguments
from transformers.pytorch_utils import Conv1D
from trl import SFTConfig, SFTTrainer

from recovery_hf import Corpus, get_language, perturb_lines, read_lines
from recovery_hf.cli.console import guarded
from recovery_hf.core.loading import best_device, device_name
from recovery_hf.core.tokens import END
from recovery_hf.models.prompt import Prompt
from recovery_hf.models.vocabulary import Vocabulary, make_tokenizer
from recovery_hf.training.arguments import mixed_precision, without_cudnn_attention
from recovery_hf.training.config import Finetuning
from recovery_hf.training.examples import Example, make_example
from recovery_hf.training.schedule import Draw, shuffled
from recovery_hf.training.trainer import Training, causal_trainer

EOS = 50256
PADDED = 512
# The paper's cost is the same for every line, so a few are enough to time it.
PAPER_LINES = 6


class Work(NamedTuple):
    """Every step holds all the `examples`. With several steps, the first is not timed."""

    examples: list[Example]
    micro_batch: int
    steps: int

    @property
    def lengths(self) -> list[int]:
        return [len(example.ids) for example in self.examples]

    def __call__(self, draws: Sequence[Draw]) -> list[Example]:
        return [self.examples[draw.example] for draw in draws]


class Meter(TrainerCallback):
    """Each step's seconds up to the optimizer, and the rows and FLOPs of the linear layers."""

    def __init__(self, network: Any) -> None:
        self.tokens = self.logits = self.flops = 0
        self.seconds: list[float] = []
        self._first, self._head = network.transformer.h[0].attn.c_attn, network.lm_head
        for module in network.modules():
            if isinstance(module, Conv1D | torch.nn.Linear):
                module.register_forward_hook(self._count)

    def _count(self, module: Any, inputs: Any, output: Any) -> None:
        rows = output.numel() // output.shape[-1]
        self.tokens += rows * (module is self._first)
        self.logits += rows * (module is self._head)
        self.flops += rows * module.weight.numel() * (6 if torch.is_grad_enabled() else 2)

    def on_epoch_begin(self, *args: Any, **kwargs: Any) -> None:
        self._start = now()

    on_step_end = on_epoch_begin

    def on_pre_optimizer_step(self, *args: Any, **kwargs: Any) -> None:
        self.seconds.append(now() - self._start)


def now() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def make_trainer(side: str, network: Any, work: Work, folder: str) -> Trainer:
    # The lines are ids already, so the trainers need no more of a tokenizer than its padding.
    backend = Tokenizer(WordLevel({"?": 0, END: EOS}, "?"))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token=END, pad_token=END)
    lines = len(work.examples)
    if side.startswith("ours"):
        recipe = Finetuning(steps=work.steps, batch_size=lines, micro_batch_size=work.micro_batch)
        training = Training("Ours", network, tokenizer, recipe, 0, shuffled(lines, lines, 0), Path(folder))
        trainer = causal_trainer(training, work, smoothing=0.1)
        trainer.args.save_strategy = "no"
        return trainer
    rows = []
    for example in work.examples:
        ids, answer = [*example.ids, EOS], list(example.targets)
        padding = [EOS] * (PADDED - len(ids)) * (side == "paper")
        labels = [-100] * (len(ids) - len(answer)) + answer + padding
        mask = [1] * len(ids) + [0] * len(padding)
        rows.append({"input_ids": ids + padding, "labels": labels, "attention_mask": mask})
    common = {
        "max_steps": work.steps,
        "per_device_train_batch_size": work.micro_batch,
        "gradient_accumulation_steps": lines // work.micro_batch,
        # The lines come sorted by length: the best that length grouping could do.
        "train_sampling_strategy": "sequential",
        "label_smoothing_factor": 0.1,
        "save_strategy": "no",
        "disable_tqdm": True,
        "use_cpu": best_device().type == "cpu",
        **mixed_precision(Finetuning(), network),
        "dataloader_pin_memory": best_device().type == "cuda",
        "optim": "adamw_torch_fused",
    }
    if side == "paper":
        return Trainer(network, TrainingArguments(folder, **common), train_dataset=Dataset.from_list(rows))
    arguments = SFTConfig(folder, activation_checkpointing=False, pad_to_multiple_of=None, **common)
    return SFTTrainer(network, arguments, train_dataset=Dataset.from_list(rows), processing_class=tokenizer)


def measure(side: str, work: Work) -> dict[str, float]:
    network = checkpoint_stand_in()
    meter = Meter(network)
    with TemporaryDirectory() as folder, without_cudnn_attention():
        trainer = make_trainer(side, network, work, folder)
        trainer.remove_callback(PrinterCallback)
        trainer.add_callback(meter)
        trainer.train()
    lines, on_gpu = len(work.examples), torch.cuda.is_available()
    counts = {"tokens": meter.tokens, "logit rows": meter.logits, "GFLOP": meter.flops / 1e9}
    peak = torch.cuda.max_memory_allocated() if on_gpu else getrusage(RUSAGE_SELF).ru_maxrss * 1000
    return {
        "lines/s": lines / np.mean(meter.seconds[1:] or meter.seconds),
        **{f"{name}/line": count / lines / work.steps for name, count in counts.items()},
        "peak GB": peak / 1e9,
    }


def random_lines(lines: int) -> list[Example]:
    """Shortest first. Lengths are log-normal, with a mean of 15 tokens."""
    rng, examples = np.random.default_rng(0), []
    for length in np.sort(rng.lognormal(2.3, 0.9, lines).clip(3, 250).astype(int)):
        answer = rng.integers(EOS, size=length).tolist()
        ids = [1, 2, 3, 4, *rng.permutation(answer).tolist(), 5, 6, 7, 4, *answer]
        examples.append(Example(ids, range(len(ids)), [*answer, EOS], shared=4))
    return examples


def representative(corpus: str, lines: int, micro_batch: int) -> list[Example]:
    """Runs of neighbours in length order, at evenly spaced quantiles of the lines that fit 512 tokens."""
    pairs = perturb_lines(get_language("local-shuffle-w3"), read_lines(Corpus(corpus, format="text")))
    pairs = sorted(
        (pair for pair in pairs if 2 * len(pair.ids) + 9 <= PADDED), key=lambda pair: len(pair.ids)
    )
    runs = lines // micro_batch
    starts = ((np.arange(runs) + 0.5) / runs * (len(pairs) - micro_batch)).astype(int)
    sample = [pair for start in starts for pair in pairs[start : start + micro_batch]]
    for name, some in {"corpus": pairs, "sample": sample}.items():
        mean = np.mean([2 * len(pair.ids) + 9 for pair in some])
        print(f"{name}: {len(some)} lines, {mean:.1f} tokens an example")
    prompt = Prompt(Vocabulary(make_tokenizer()), 1024)
    return [make_example(prompt, pair, "standard") for pair in sample]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("corpus", nargs="?")
    source.add_argument("--gpu", action="store_true")
    parser.add_argument("--lines", type=int, help="Default: 128, or 512 with --gpu.")
    parser.add_argument("--micro-batch", type=int, help="Default: 16, or 32 with --gpu.")
    arguments = parser.parse_args()
    if arguments.gpu:
        work = Work(random_lines(arguments.lines or 512), arguments.micro_batch or 32, steps=6)
        # As many padded lines at once as a card of 16 GB holds.
        paper = Work(work.examples[:64], min(8, len(work.examples)), work.steps)
        sides = {"paper": paper, "stock": work, "ours": work, "ours, fitted": work._replace(micro_batch=0)}
    else:
        micro_batch = arguments.micro_batch or 16
        work = Work(representative(arguments.corpus, arguments.lines or 128, micro_batch), micro_batch, 1)
        sides = {"paper": Work(work.examples[:PAPER_LINES], 2, 1), "stock": work, "ours": work}
    print(f"{device_name(best_device())}, with every side in the default precision")
    speeds = {}
    for side, work in sides.items():
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            result = pool.submit(measure, side, work).result()
        print(f"{side:6}", ", ".join(f"{value:.2f} {name}" for name, value in result.items()), flush=True)
        speeds[side] = result["lines/s"]
    *others, ours = speeds
    for side in others:
        print(f"{ours} against {side}: {speeds[ours] / speeds[side]:.2f}×")


if __name__ == "__main__":
    raise SystemExit(guarded(main))
