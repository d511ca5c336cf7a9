"""The time of `recovery-hf score` with string metrics, against that of `sacrebleu --confidence`."""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from recovery_hf import Corpus
from recovery_hf.corpora.selection import read_passages

SACREBLEU = "sacrebleu references.txt -i predictions.txt --confidence"
OURS = "recovery_hf score predictions.txt --references references.txt --metrics exact_match,bleu,corpus_bleu"


def with_mistakes(line: str, rng: random.Random) -> str:
    """About one word in ten trades places with the next."""
    words = line.split()
    for at in range(len(words) - 1):
        if rng.random() < 0.1:
            words[at], words[at + 1] = words[at + 1], words[at]
    return " ".join(words)


def seconds(command: str, folder: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", *command.split()], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?", default="grammar", help="The references. Default: synthetic.")
    parser.add_argument("--lines", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=5)
    arguments, rng = parser.parse_args(), random.Random(0)
    references = [passage.text for passage in read_passages(Corpus(arguments.corpus, first=arguments.lines))]
    predictions = [with_mistakes(line, rng) for line in references]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "references.txt").write_text("\n".join(references) + "\n", encoding="utf-8")
        Path(folder, "predictions.txt").write_text("\n".join(predictions) + "\n", encoding="utf-8")
        turns = [(seconds(OURS, folder), seconds(SACREBLEU, folder)) for _ in range(arguments.repeats)]
    ours, theirs = map(median, zip(*turns, strict=True))
    print(f"{len(references):,} lines. recovery-hf: {ours:.2f} s. sacreBLEU: {theirs:.2f} s.")
    print(f"Ratio: {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
