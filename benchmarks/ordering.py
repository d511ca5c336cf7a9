"""How well `unscramble` restores sentences, with errors of the search apart from errors of the model.

    python benchmarks/ordering.py [TOKENIZED] [--model M] [--beams N] [--reranker M] [--keep FILE]

TOKENIZED has a sentence on each line, with spaces between its words and marks. Without it, the model-written
sentences of everyday.txt are used, with their punctuation set apart. The search sorts the words first, so the
order in which they are given tells it nothing.
"""

import argparse
import json
import re
import time
from pathlib import Path

import sacrebleu
import torch

from recovery_hf.cli.console import guarded
from recovery_hf.core.loading import CAUSAL, Loaded, load
from recovery_hf.core.order_model import Spelling, scored_orders
from recovery_hf.core.order_search import Bag
from recovery_hf.decoding.config import Unscrambling
from recovery_hf.decoding.unscrambling import each_line


def everyday() -> list[str]:
    lines = Path(__file__).with_name("everyday.txt").read_text().splitlines()
    return [re.sub(r"([.,?])", r" \1", line) for line in lines]


def scores(model: Loaded, *orders: str) -> list[float]:
    line = Spelling(model.tokenizer, Bag([sorted(orders[0].split())]))
    return list(scored_orders(model, line, [line.bag.indices(order.split()) for order in orders]).values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tokenized", nargs="?", type=Path)
    parser.add_argument("--model", default=Unscrambling.model)
    parser.add_argument("--beams", type=int, default=None)
    parser.add_argument("--reranker", help="It also judges which errors are the search's.")
    parser.add_argument("--keep", type=Path, help="Store each answer here, and go on from those stored.")
    arguments = parser.parse_args()
    truths = arguments.tokenized.read_text().splitlines() if arguments.tokenized else everyday()
    settings = Unscrambling(
        model=arguments.model, beams=arguments.beams, reranker=arguments.reranker, tokenized=True
    )
    load(settings.model, CAUSAL)  # Before the clock starts.
    judge, rows = load(settings.reranker or settings.model, CAUSAL), []
    if arguments.keep and arguments.keep.exists():
        rows = list(map(json.loads, arguments.keep.read_text().splitlines()))

    # Everyday sentences go one at a time, as a user types them.
    calls = [truths[len(rows) :]] if arguments.tokenized else [[line] for line in truths[len(rows) :]]
    clock = time.perf_counter()
    for lines in calls:
        for [order] in each_line(lines, settings):
            rows.append({"text": order.text, "seconds": time.perf_counter() - clock})
            if arguments.keep:
                with arguments.keep.open("a") as file:
                    print(json.dumps(rows[-1]), file=file)
            clock = time.perf_counter()

    found, seconds = [row["text"] for row in rows], [row["seconds"] for row in rows]
    wrong = [scores(judge, truth, text) for truth, text in zip(truths, found, strict=True) if truth != text]
    missed = sum(truth > ours for truth, ours in wrong)
    bleu = sacrebleu.corpus_bleu(found, [truths], lowercase=True, force=True).score
    models = f"{settings.model}, then {settings.reranker}" if settings.reranker else settings.model
    print(f"{models}, {settings.beams or 'default'} beams, {torch.get_num_threads()} threads")
    print(f"BLEU {bleu:.1f}; {len(truths) - len(wrong)} of {len(truths)} exact")
    print(f"{missed} errors of the search, where the truth scores higher; {len(wrong) - missed} of the model")
    print(f"{sum(seconds):.0f} s in all; {sum(seconds) / len(rows):.1f} s a line; at most {max(seconds):.1f}")


if __name__ == "__main__":
    raise SystemExit(guarded(main))
