"""Time perturbing paragraphs by deterministic-local-shuffle-w3 into a dataset, on one core.

The baseline works as Kallini et al. do: line by line, with a fresh generator for each window.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

os.environ.update(RAYON_NUM_THREADS="1", OMP_NUM_THREADS="1", HF_DATASETS_DISABLE_PROGRESS_BARS="1")

import datasets
import pyarrow as pa
from numpy.random import default_rng

from recovery_hf import Splits, build_dataset, get_language, read_lines
from recovery_hf.core.tokens import GPT2

WINDOW = 3


def tokenize_alone(corpus: Path) -> None:
    with corpus.open(encoding="utf-8") as file:
        while batch := [line.strip() for line in islice(file, 1000)]:
            GPT2.encode_all(batch)


def baseline(corpus: Path, out: Path) -> datasets.Dataset:
    tokenizer, rows = GPT2.backend, []
    with corpus.open(encoding="utf-8") as file:
        for text in map(str.strip, file):
            ids, order = tokenizer.encode(text).ids, []
            for start in range(0, len(ids), WINDOW):
                window = list(range(start, min(start + WINDOW, len(ids))))
                default_rng(0).shuffle(window)
                order += window
            moved = [ids[index] for index in order]
            shown = tokenizer.decode(moved)
            rows.append(
                {"text": text, "perturbed": shown, "ids": ids, "perturbed_ids": moved, "order": order}
            )
    dataset = datasets.Dataset.from_list(rows)
    dataset.to_parquet(out)
    return dataset


def ours(corpus: Path, out: Path) -> datasets.Dataset:
    language = get_language(f"deterministic-local-shuffle-w{WINDOW}")
    splits = Splits(validation_share=0, test_size=0)
    return build_dataset(language, corpus, out, splits, unit="token").splits["train"]


def timed(name: str, work: Callable[[], datasets.Dataset | None]) -> tuple[float, datasets.Dataset | None]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{name:16} {cpu:7.2f} CPU-s {wall:7.2f} s")
    return cpu, result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="Paragraphs, repeated as needed to make up the size.")
    parser.add_argument("--lines", type=int, default=100_000)
    arguments = parser.parse_args()
    pa.set_cpu_count(1)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        datasets.config.HF_DATASETS_CACHE = folder / "cache"
        corpus, warm_up = folder / "corpus.txt", folder / "warm_up.txt"
        lines = [line + "\n" for line in islice(cycle(read_lines(arguments.corpus)), arguments.lines)]
        corpus.write_text("".join(lines), encoding="utf-8")
        warm_up.write_text("".join(lines[:1000]), encoding="utf-8")
        # Imports and the tokenizer's word cache are charged to no side.
        baseline(warm_up, folder / "warm_up.parquet")
        ours(warm_up, folder / "warm_up")
        floor, _ = timed("tokenizing alone", lambda: tokenize_alone(corpus))
        fast, made = timed("recovery-hf", lambda: ours(corpus, folder / "ours"))
        slow, expected = timed("baseline", lambda: baseline(corpus, folder / "baseline.parquet"))
        assert made is not None and expected is not None
        for column in expected.column_names:
            assert made[column][:] == expected[column][:], f"the two sides differ in {column}"
    print(f"{arguments.lines:,} lines, same pairs. By CPU time, recovery-hf is {slow / fast:.1f}× as fast as")
    print(f"the baseline, and takes {fast / floor:.2f}× the time of tokenizing alone.")


if __name__ == "__main__":
    main()
