"""The speed of the order search beside `generate`, with the same model, beams and constraint.

    python benchmarks/order_search.py TOKENIZED [--lines N] [--beams N]

Both may write only the line's unused words. `generate` has no future cost, recombination or block moves, so
it runs the model on fewer tokens than the whole search.
"""

import argparse
import time
from collections import Counter
from itertools import chain
from pathlib import Path

import torch

from recovery_hf.cli.console import guarded
from recovery_hf.core import order_search
from recovery_hf.core.loading import CAUSAL, Loaded, load
from recovery_hf.core.order_model import Spelling, likeliest_orders
from recovery_hf.decoding.config import Unscrambling


def generate(model: Loaded, words: list[str], beams: int) -> None:
    bag = Counter(tuple(model.tokenizer.encode(f" {word}")) for word in words)
    # For each prefix, the ways to read it: the words that are left, and the pieces of the one begun.
    readings = {(): [(bag, ())]}

    def allowed(_: int, ids: torch.Tensor) -> list[int]:
        prefix = tuple(ids[1:].tolist())
        if prefix not in readings:
            begun = [(left, (*pieces, prefix[-1])) for left, pieces in readings[prefix[:-1]]]
            readings[prefix] = begun + [(left - Counter([word]), ()) for left, word in begun if word in left]
        pieces = {
            word[len(begun)]
            for left, begun in readings[prefix]
            for word in left
            if len(word) > len(begun) and word[: len(begun)] == begun
        }
        return list(pieces) or [model.tokenizer.eos_token_id]

    start = torch.tensor([[model.tokenizer.eos_token_id]], device=model.model.device)
    model.model.generate(
        start,
        attention_mask=torch.ones_like(start),
        num_beams=beams,
        max_new_tokens=len(list(chain(*bag.elements()))),
        prefix_allowed_tokens_fn=allowed,
        pad_token_id=model.tokenizer.eos_token_id,
    )


def search(model: Loaded, lines: list[list[str]], beams: int) -> None:
    spellings = [Spelling(model.tokenizer, order_search.Bag([sorted(words)])) for words in lines]
    list(likeliest_orders(model, spellings, beams))


def peak_flops() -> float:
    matrix, seconds = torch.randn(2048, 2048), []
    for _ in range(8):
        start = time.perf_counter()
        matrix @ matrix
        seconds.append(time.perf_counter() - start)
    return 2 * 2048**3 / min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tokenized", type=Path)
    parser.add_argument("--lines", type=int, default=8)
    parser.add_argument("--beams", type=int, default=order_search.MOST_BEAMS)
    arguments = parser.parse_args()
    lines = [line.split() for line in arguments.tokenized.read_text().splitlines()[: arguments.lines]]
    model, beams, tokens = load(Unscrambling.model, CAUSAL, "cpu"), arguments.beams, []
    model.model.get_input_embeddings().register_forward_hook(lambda _, ids, __: tokens.append(ids[0].numel()))
    weights = sum(
        layer.weight.numel() for layer in model.model.modules() if isinstance(layer, torch.nn.Linear)
    )
    search(model, [["warm", "up"]], 1)
    peak, seconds = peak_flops(), {}

    def measure(name: str, work) -> None:
        tokens.clear()
        start = time.perf_counter()
        work()
        seconds[name] = time.perf_counter() - start
        share = 2 * weights * sum(tokens) / seconds[name] / peak
        ratio = seconds["generate"] / seconds[name]
        print(f"{name}: {seconds[name]:.1f} s, {ratio:.2f}x; {sum(tokens):,} tokens, {share:.0%} of peak")

    print(
        f"{len(lines)} lines, {beams} beams, {torch.get_num_threads()} threads, peak {peak / 1e9:.0f} GFLOPS"
    )
    measure("generate", lambda: [generate(model, words, beams) for words in lines])
    measure("the whole search", lambda: search(model, lines, beams))
    order_search._MOVE_ROUNDS = 0
    measure("its beam search alone", lambda: search(model, lines, beams))


if __name__ == "__main__":
    raise SystemExit(guarded(main))
