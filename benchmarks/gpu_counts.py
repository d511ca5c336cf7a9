"""What would keep a GPU waiting, counted without one.

python benchmarks/gpu_counts.py steps TEST_FILE       # serial decoding steps of GPT-2 124M
python benchmarks/gpu_counts.py host TRAIN_FILE       # the main process's CPU time for a step's batches
python benchmarks/gpu_counts.py precision MODEL PAIRS # test lines whose answer changes in 16 bits
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest.mock import patch

import torch
from datasets import Dataset
from transformers import GPT2Config, GPT2LMHeadModel

from recovery_hf import Corpus, load_model, load_pairs, perturb_lines, read_lines, recover
from recovery_hf.cli.console import guarded
from recovery_hf.decoding import stepper
from recovery_hf.models.prompt import Prompt
from recovery_hf.models.vocabulary import Vocabulary, make_tokenizer
from recovery_hf.pairs.pair import Pair
from recovery_hf.training import arguments, trainer
from recovery_hf.training.config import Finetuning
from recovery_hf.training.examples import Examples
from recovery_hf.training.schedule import shuffled

STEPS, LINES = 40, 512


def pairs_of(file: str) -> list[Pair]:
    return perturb_lines("local-shuffle-w3", read_lines(Corpus(file, format="text")), unit="token", lang="en")


def steps(file: str) -> None:
    """A correct model writes each line's tokens and EOS, so a batch takes as many steps as its longest."""
    prompt = Prompt(Vocabulary(make_tokenizer()), 1024)
    sizes = [len(pair.ids) for pair in pairs_of(file) if len(pair.ids) < prompt.room(len(pair.ids))]
    lengths = [len(prompt.before) + len(prompt.after) + 2 * size + 5 for size in sizes]
    # An Apple GPU keeps the limits that every device once had.
    for name, device, free in (("2 GiB, 128 lines", "mps", 0), ("T4", "cuda", 13e9), ("H100", "cuda", 78e9)):
        network = SimpleNamespace(config=GPT2Config(), dtype=torch.float32, device=torch.device(device))
        with patch.object(stepper, "_free_memory", return_value=int(free)):
            found = list(stepper.batches(network, lengths, 0, 1))
        serial = sum(max(sizes[index] for index in batch) + 1 for batch in found)
        print(f"{name:17}{serial:6,} steps, in batches of {[len(batch) for batch in found]}")


def host(file: str) -> None:
    """The batches do not depend on the model's size, so a tiny one serves."""
    tokenizer = make_tokenizer()
    rows = Dataset.from_list([pair.row for pair in pairs_of(file)])
    examples = Examples(rows, Prompt(Vocabulary(tokenizer), 1024), "standard")
    network = GPT2LMHeadModel(GPT2Config(n_layer=1, n_embd=8, n_head=1))
    recipe = Finetuning(steps=STEPS, batch_size=LINES, micro_batch_size=LINES)
    with patch.object(arguments, "best_device", return_value=torch.device("cuda")):
        as_on_a_gpu = arguments.prefetching(1)
    for name, settings in (("in the main process", {}), ("prefetched", as_on_a_gpu)):
        with TemporaryDirectory() as folder, patch.object(trainer, "prefetching", return_value=settings):
            schedule = shuffled(len(examples), LINES, 0)
            training = trainer.Training(name, network, tokenizer, recipe, 0, schedule, Path(folder))
            loader = trainer.causal_trainer(training, examples).get_train_dataloader()
            batches = iter(loader)
            next(batches)  # The worker has started.
            start = time.process_time()
            count = sum(1 for _ in batches)
            print(f"{name:20}{1000 * (time.process_time() - start) / count:5.1f} ms a step of {LINES} lines")


def precision(folder: str, dataset: str) -> None:
    model, pairs = load_model(folder), load_pairs(dataset).pairs("test")
    exact = recover(model, pairs)
    for dtype in (torch.bfloat16, torch.float16):
        with torch.autocast(model.network.device.type, dtype):
            changed = sum(a != b for a, b in zip(exact, recover(model, pairs), strict=True))
        print(f"{dtype}: {changed} of {len(pairs)} answers differ from those in fp32")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    counts = {count.__name__: count for count in (steps, host, precision)}
    parser.add_argument("count", choices=counts)
    parser.add_argument("paths", nargs="+")
    given = parser.parse_args()
    counts[given.count](*given.paths)


if __name__ == "__main__":
    raise SystemExit(guarded(main))
