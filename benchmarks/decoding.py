"""Greedy decoding of a test set with GPT-2 124M: `generate` in sorted batches of 128, `free` and `bag`.

    python benchmarks/decoding.py CORPUS [--max-tokens N]

Every side stops a line where a correct model would: after as many tokens as the line has, and EOS.
"""

import argparse
import time
from typing import Any

import torch
from stand_in import checkpoint_stand_in

from recovery_hf import Corpus, Search, get_language, perturb_lines, read_lines
from recovery_hf.cli.console import guarded
from recovery_hf.core.loading import best_device
from recovery_hf.decoding.search import free_search, order_search
from recovery_hf.models.prompt import Prefix, Prompt
from recovery_hf.models.vocabulary import Vocabulary, make_tokenizer

EOS = 50256
BATCH = 128


def generate(network: Any, prefixes: list[Prefix], limits: list[int]) -> list[list[int]]:
    answers = []
    for start in range(0, len(prefixes), BATCH):
        batch, steps = (
            [prefix.ids for prefix in prefixes[start : start + BATCH]],
            limits[start : start + BATCH],
        )
        width = max(map(len, batch))
        ids = torch.tensor([[EOS] * (width - len(row)) + row for row in batch], device=network.device)
        mask = torch.tensor(
            [[0] * (width - len(row)) + [1] * len(row) for row in batch], device=network.device
        )
        written = network.generate(ids, attention_mask=mask, max_new_tokens=max(steps), pad_token_id=EOS)
        answers += [row[width : width + limit] for row, limit in zip(written.tolist(), steps, strict=True)]
    return answers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument(
        "--max-tokens", type=int, default=64, help="Longer lines slow `generate` most, by padding."
    )
    arguments = parser.parse_args()
    every = perturb_lines(
        get_language("local-shuffle-w3"), read_lines(Corpus(arguments.corpus, format="text"))
    )
    pairs = sorted(
        (pair for pair in every if len(pair.ids) <= arguments.max_tokens), key=lambda p: -len(p.ids)
    )
    print(f"{len(pairs)} of {len(every)} lines, on {torch.get_num_threads()} threads")
    network = checkpoint_stand_in().to(best_device()).eval()
    prompt = Prompt(Vocabulary(make_tokenizer()), network.config.n_positions)
    prefixes, limits = (
        [prompt.prefix(pair.perturbed_ids) for pair in pairs],
        [len(pair.ids) + 1 for pair in pairs],
    )
    bags = [[[(token,) for token in pair.perturbed_ids]] for pair in pairs]
    sides = {
        "generate": lambda: generate(network, prefixes, limits),
        "free": lambda: [answer.ids for answer in free_search(network, prefixes, limits, [EOS], Search())],
        "bag": lambda: order_search(network, prefixes, bags, Search(), renormalise=True),
    }
    tokens: list[int] = []
    network.transformer.wte.register_forward_hook(
        lambda module, inputs, output: tokens.append(inputs[0].numel())
    )
    generate(network, prefixes[-8:], limits[-8:])
    seconds, answers = {}, {}
    for side, decode in sides.items():
        tokens.clear()
        start = time.perf_counter()
        answers[side] = decode()
        seconds[side] = time.perf_counter() - start
        ratio = seconds["generate"] / seconds[side]
        print(
            f"{side:9}{seconds[side]:7.1f} s {sum(tokens):8,} tokens {ratio:6.2f}×",
            flush=True,
        )
    same = sum(ours == theirs for ours, theirs in zip(answers["free"], answers["generate"], strict=True))
    print(f"free and generate agree on {same} of {len(pairs)} lines")


if __name__ == "__main__":
    raise SystemExit(guarded(main))
