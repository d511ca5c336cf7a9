"""`minimal-pairs` beside minicons at its best batch size, and how far their surprisals differ.

    python benchmarks/minimal_pairs.py FILE [--model MODEL]

Needs `pip install minicons`. Both sides run in fp32, and loading is not timed. minicons gets the sentences
sorted by length, which spares it padding.
"""

import argparse
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from minicons.scorer import IncrementalLMScorer

from recovery_hf import Probing, surprisal
from recovery_hf.cli.console import guarded
from recovery_hf.core.loading import best_device
from recovery_hf.scoring.acceptability import RIGHT, outcomes, read_minimal_pairs
from recovery_hf.scoring.probe import open_probe

BATCH_SIZES = (8, 16, 32, 64, 128)
TRIAL_SENTENCES = 256


def minicons_bits(scorer: Any, texts: Sequence[str], size: int) -> tuple[list[np.ndarray], float]:
    """The surprisal of each token of each text, and the seconds taken."""
    start = time.perf_counter()
    ranked = sorted(texts, key=lambda text: len(scorer.tokenizer.encode(text)))
    found = {}
    for first in range(0, len(ranked), size):
        batch = ranked[first : first + size]
        bits = scorer.sequence_score(batch, lambda row: -row.cpu().numpy(), base_two=True, bos_token=True)
        found.update(zip(batch, bits, strict=True))
    return [found[text] for text in texts], time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("file")
    parser.add_argument("--model", default="openai-community/gpt2")
    arguments = parser.parse_args()
    sentences = read_minimal_pairs(arguments.file)
    texts = [sentence.text for sentence in sentences]
    scorer = IncrementalLMScorer(arguments.model, str(best_device()), dtype=torch.float32)
    probe = open_probe(arguments.model, None, Probing(), sentences)
    # Of like length, as the batches of the whole run are.
    middle = max(0, (len(texts) - TRIAL_SENTENCES) // 2)
    trial = sorted(texts, key=len)[middle : middle + TRIAL_SENTENCES]

    words = surprisal(arguments.model, trial[:32]).groupby("line").bits.sum()
    tokens = probe.bits(probe.tokenizer.encode_all(trial[:32]))
    expected, _ = minicons_bits(scorer, trial[:32], 8)
    by_token = max(abs(ours - theirs).max() for ours, theirs in zip(tokens, expected, strict=True))
    by_line = max(abs(ours - theirs.sum()) for ours, theirs in zip(words, expected, strict=True))
    print(f"Largest difference: {by_token:.5f} bits for a token, {by_line:.5f} for a line's words")

    size = min(BATCH_SIZES, key=lambda size: minicons_bits(scorer, trial, size)[1])
    bits, their_seconds = minicons_bits(scorer, texts, size)
    start = time.perf_counter()
    ours = [outcome == RIGHT for _, outcome in outcomes(probe, sentences)]
    seconds = time.perf_counter() - start
    theirs = [good.sum() < bad.sum() for good, bad in zip(bits[::2], bits[1::2], strict=True)]
    print(f"minicons, {size} a batch: {their_seconds:.1f} s, on {torch.get_num_threads()} threads")
    print(f"minimal-pairs: {seconds:.1f} s, {their_seconds / seconds:.2f}× as fast")
    print(f"They agree on {np.equal(ours, theirs).sum():,} of {len(ours):,} pairs")


if __name__ == "__main__":
    raise SystemExit(guarded(main))
