"""Training a 3-layer model with GPT-2's whole vocabulary: this checkout against release 0.1.0.

    python benchmarks/small.py CORPUS [--steps N]

Run it in a git clone, from which it takes the release. Each side builds its own dataset and base model, and
trains through `train_model` on one thread. The clock runs over whole steps, the optimizer included.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils.flop_counter import FlopCounterMode

import recovery_hf

RELEASE = "4ecb5d2"
ROOT = Path(__file__).resolve().parents[1]
BASE = {"layers": 3, "width": 128, "heads": 4, "dropout": 0, "steps": 0, "position_init": "sinusoidal"}
RECIPE = {"batch_size": 32, "optimizer": "muon", "label_smoothing": 0, "validation_lines": 0}
RECIPE |= {"aligned_positions": True, "fresh_perturbations": True, "warmup_steps": 10**6, "save_every": 10**6}
# The FLOPs are counted over these steps, and the clock runs after them.
WARM_UP = 20


class Meter:
    """Hears of each step from torch, since release 0.1.0 takes no callbacks."""

    def __init__(self) -> None:
        self.rate, self.times, self.flops = None, list[float](), FlopCounterMode(display=False)

    def __call__(self, optimizer: Any, *arguments: Any) -> None:
        # Muon's step ends in AdamW's, which reports too. During warm-up, each step has a rate of its own.
        if (rate := optimizer.param_groups[0]["lr"]) == self.rate:
            return
        self.rate = rate
        self.times.append(time.perf_counter())
        if len(self.times) == 1:
            self.flops.__enter__()
        elif len(self.times) == WARM_UP + 1:
            self.flops.__exit__(None, None, None)


def matrix_speed(precision: str) -> float:
    """FLOPs a second in torch's product of two square matrices: the best of several."""
    matrix, seconds = (
        torch.randn(1024, 1024, dtype={"fp32": torch.float32, "bf16": torch.bfloat16}[precision]),
        [],
    )
    for _ in range(10):
        start = time.perf_counter()
        matrix @ matrix
        seconds.append(time.perf_counter() - start)
    return 2 * 1024**3 / min(seconds)


def measure(corpus: str, steps: int, folder: Path, own: dict[str, Any]) -> None:
    """Print a line of JSON for each objective and precision."""
    language, splits = recovery_hf.get_language("local-shuffle-w3"), recovery_hf.Splits(test_size=0)
    pairs = recovery_hf.build_dataset(
        language, recovery_hf.Corpus(corpus, max_words=60), folder / "pairs", splits
    )
    lengths = [len(pair.ids) for pair in pairs.pairs("train")]
    job: dict[str, Any] = {"dataset": str(folder / "pairs"), "out": str(folder / "base")}
    base = BASE | ({"activation": "gelu"} if own else {})
    job["base_model"] = str(recovery_hf.pretrain_model(recovery_hf.PretrainConfig(**job, **base)))
    precisions = ["fp32", "bf16"] if torch.cpu.get_capabilities().get("avx512_bf16") else ["fp32"]
    for objective in ("standard", "bag"):
        for precision in precisions:
            job |= {"out": str(folder / f"{objective}-{precision}"), "steps": WARM_UP + 1 + steps}
            config = recovery_hf.TrainConfig(**job, **RECIPE, **own, objective=objective, precision=precision)
            with register_optimizer_step_post_hook(meter := Meter()):
                recovery_hf.train_model(config)
            seconds = (meter.times[-1] - meter.times[WARM_UP]) / steps
            tokens = config.batch_size * (sum(lengths) / len(lengths) + (objective == "standard"))
            flops, peak = meter.flops.get_total_flops() / WARM_UP / seconds, matrix_speed(precision)
            print(json.dumps([f"{objective}, {precision}", tokens / seconds, flops, peak]), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--own", type=json.loads, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        if arguments.own is not None:
            return measure(arguments.corpus, arguments.steps, Path(scratch), arguments.own)
        archive = subprocess.check_output(["git", "archive", RELEASE, "recovery_hf"], cwd=ROOT)
        subprocess.run(["tar", "x", "-C", scratch], input=archive, check=True)
        released: dict[str, float] = {}
        for side, package, own in [("0.1.0", scratch, {}), ("ours", ROOT, {"sparse_vocabulary": True})]:
            variables = os.environ | {"PYTHONPATH": str(package), "OMP_NUM_THREADS": "1"}
            command = [sys.executable, *sys.argv, "--own", json.dumps(own)]
            for line in subprocess.check_output(command, env=variables, text=True).splitlines():
                name, tokens, flops, peak = json.loads(line)
                ratio = tokens / released.setdefault(name, tokens)
                share = f"{flops / 1e9:.0f} GFLOP/s, {flops / peak:.0%} of {peak / 1e9:.0f}"
                print(f"{side:6}{name:16}{tokens:7,.0f} answer tokens/s  {ratio:.2f}×  {share}")


if __name__ == "__main__":
    main()
