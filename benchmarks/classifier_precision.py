"""The classifier of `redundancy laptop` in fp32 and in bf16: the time of each, and the answers that differ.

    python benchmarks/classifier_precision.py DATA --items 15

Both answer the same items and their scramblings, from a cold cache. Loading the model is outside the timings.
"""

import argparse
import os
import tempfile
import time
from collections import Counter

from recovery_hf.core.loading import load
from recovery_hf.experiments.redundancy.classifiers import find_classifier
from recovery_hf.experiments.redundancy.config import redundancy_config
from recovery_hf.experiments.redundancy.items import read_task
from recovery_hf.runs.config import read_settings


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data_dir", help="Local copies of the tasks, as for `redundancy --data-dir`.")
    parser.add_argument("--items", type=int, default=15, help="Of each task.")
    arguments = parser.parse_args()
    config = redundancy_config(read_settings("laptop", "redundancy") | {"data_dir": arguments.data_dir})

    seconds, asked, differing = Counter(), 0, 0
    with tempfile.TemporaryDirectory() as os.environ["RECOVERY_HF_CACHE"]:
        for data in map(read_task, config.tasks):
            items = data.sample(config.seed)[: arguments.items]
            scrambled = data.scrambled(items, config.scramblings, config.seed)
            inputs = [item.cells for item in items] + [cells for draws in scrambled for cells in draws]
            answers = {}
            for precision in ("fp32", "bf16"):
                classifier = find_classifier(data, bf16=precision == "bf16")
                load(config.classifier, classifier.kind)
                start = time.perf_counter()
                answers[precision] = classifier.predict(inputs)
                seconds[precision] += time.perf_counter() - start
            changed = sum(exact != rough for exact, rough in zip(*answers.values(), strict=True))
            print(f"{data.task.name:<11}{changed} of {len(inputs)} answers differ")
            asked, differing = asked + len(inputs), differing + changed
    print(f"{'all':<11}{differing} of {asked} answers differ")
    for precision, taken in seconds.items():
        print(f"{precision:<11}{taken:8.1f} s{seconds['fp32'] / taken:8.1f}x")


if __name__ == "__main__":
    main()
