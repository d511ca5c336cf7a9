"""Fine-tuning GPT-2 124M on pairs: the study's way, stock SFTTrainer, and ours.

    python benchmarks/finetune.py CORPUS [--lines N] [--micro-batch N]

Each side takes one optimizer step on the same lines, in a process of its own so that its peak memory shows.
The clock runs over batching and the forward and backward passes. The optimizer is the same on every side,
and the recipe calls it once in 512 lines.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from stand_in import checkpoint_stand_in
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments
from transformers.pytorch_utils import Conv1D
from trl import SFTConfig, SFTTrainer

from recovery_hf import Pair, get_language, perturb_lines, read_lines
from recovery_hf.cli.console import guarded
from recovery_hf.models.prompt import Prompt
from recovery_hf.models.vocabulary import Vocabulary, make_tokenizer
from recovery_hf.training.arguments import device_arguments
from recovery_hf.training.config import Finetuning
from recovery_hf.training.examples import Examples
from recovery_hf.training.schedule import shuffled
from recovery_hf.training.trainer import Training, causal_trainer

EOS = 50256
PADDED = 512
# The study's cost is the same for every line, so a few are enough to time it.
STUDY_LINES = 6


class Meter(TrainerCallback):
    """Seconds up to the optimizer step, and the rows and FLOPs of the linear layers."""

    def __init__(self, network: Any) -> None:
        self.tokens = self.logits = self.flops = 0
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
        self._start = time.perf_counter()

    def on_pre_optimizer_step(self, *args: Any, **kwargs: Any) -> None:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        self.seconds = time.perf_counter() - self._start


def make_trainer(side: str, network: Any, pairs: list[Pair], micro_batch: int, folder: str) -> Trainer:
    tokenizer = make_tokenizer()
    prompt = Prompt(Vocabulary(tokenizer), network.config.n_positions)
    if side == "ours":
        examples = Examples(Dataset.from_list([vars(pair) for pair in pairs]), prompt, "standard")
        recipe = Finetuning(steps=1, batch_size=len(pairs), micro_batch_size=micro_batch)
        schedule = shuffled(len(pairs), len(pairs), 0)
        training = Training("Ours", network, tokenizer, recipe, 0, schedule, Path(folder))
        trainer = causal_trainer(training, examples, smoothing=0.1)
        trainer.args.save_strategy = "no"
        return trainer
    rows = []
    for pair in pairs:
        prefix, answer = prompt.prefix(pair.perturbed_ids).ids, [*pair.ids, EOS]
        padding = [EOS] * (PADDED - len(prefix + answer)) * (side == "study")
        ids = prefix + answer + padding
        mask = {"attention_mask": [1] * (len(ids) - len(padding)) + [0] * len(padding)}
        rows.append({"input_ids": ids, "labels": [-100] * len(prefix) + answer + padding, **mask})
    common = {
        "max_steps": 1,
        "per_device_train_batch_size": micro_batch,
        "gradient_accumulation_steps": len(pairs) // micro_batch,
        # The lines come sorted by length: the best that length grouping could do.
        "train_sampling_strategy": "sequential",
        "label_smoothing_factor": 0.1,
        "save_strategy": "no",
        "disable_tqdm": True,
        **device_arguments("auto"),
    }
    if side == "study":
        return Trainer(network, TrainingArguments(folder, **common), train_dataset=Dataset.from_list(rows))
    arguments = SFTConfig(folder, activation_checkpointing=False, pad_to_multiple_of=None, **common)
    return SFTTrainer(network, arguments, train_dataset=Dataset.from_list(rows), processing_class=tokenizer)


def measure(side: str, pairs: list[Pair], micro_batch: int) -> dict[str, float]:
    network = checkpoint_stand_in()
    meter = Meter(network)
    with TemporaryDirectory() as folder:
        trainer = make_trainer(side, network, pairs, micro_batch, folder)
        trainer.remove_callback(PrinterCallback)
        trainer.add_callback(meter)
        trainer.train()
    counts = {"tokens": meter.tokens, "logit rows": meter.logits, "GFLOP": meter.flops / 1e9}
    return {
        "lines/s": len(pairs) / meter.seconds,
        **{f"{name}/line": count / len(pairs) for name, count in counts.items()},
        "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
    }


def representative(corpus: str, lines: int, micro_batch: int) -> list[Pair]:
    """Runs of neighbours in length order, at evenly spaced quantiles of the lines that fit 512 tokens."""
    pairs = perturb_lines(get_language("local-shuffle-w3"), read_lines(corpus))
    pairs = sorted(
        (pair for pair in pairs if 2 * len(pair.ids) + 9 <= PADDED), key=lambda pair: len(pair.ids)
    )
    runs = lines // micro_batch
    starts = ((np.arange(runs) + 0.5) / runs * (len(pairs) - micro_batch)).astype(int)
    sample = [pair for start in starts for pair in pairs[start : start + micro_batch]]
    for name, some in {"corpus": pairs, "sample": sample}.items():
        mean = np.mean([2 * len(pair.ids) + 9 for pair in some])
        print(f"{name}: {len(some)} lines, {mean:.1f} tokens an example")
    return sample


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("--lines", type=int, default=128)
    parser.add_argument("--micro-batch", type=int, default=16)
    arguments = parser.parse_args()
    pairs = representative(arguments.corpus, arguments.lines, arguments.micro_batch)
    sides = {"study": (pairs[:STUDY_LINES], 2)} | dict.fromkeys(
        ["stock", "ours"], (pairs, arguments.micro_batch)
    )
    results = {}
    for side, work in sides.items():
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            results[side] = pool.submit(measure, side, *work).result()
        print(
            f"{side:6}", ", ".join(f"{value:.2f} {name}" for name, value in results[side].items()), flush=True
        )
    for side in ("study", "stock"):
        ratio = results["ours"]["lines/s"] / results[side]["lines/s"]
        print(f"ours against {side}: {ratio:.2f}× on {torch.get_num_threads()} threads")


if __name__ == "__main__":
    raise SystemExit(guarded(main))
