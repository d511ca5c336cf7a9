"""String metrics are quick because they avoid the large libraries, and must still agree with them."""

import json
import random
import subprocess
import sys

import sacrebleu
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

from recovery_hf import load_metric
from recovery_hf.scoring.catalogue import CATALOGUE

WATCHED = """
import sys
from recovery_hf.cli import main
assert main(sys.argv[1:]) == 0
heavy = {"torch", "transformers", "evaluate", "datasets", "pandas", "scipy", "nltk"} & set(sys.modules)
assert not heavy, heavy
"""
rng = random.Random(0)
PREDICTIONS, REFERENCES, INPUTS = (
    [" ".join(rng.choices(["the", "dog", "saw", "it.", "&amp;"], k=rng.randint(1, 9))) for _ in range(200)]
    for _ in range(3)
)


def test_bleu_is_nltks_and_sacrebleus_to_the_last_digit():
    scores = load_metric("recovery_match").compute(
        predictions=PREDICTIONS, references=REFERENCES, per_line=True
    )
    for index, (line, wanted) in enumerate(zip(PREDICTIONS, REFERENCES, strict=True)):
        for key, orders in (("paper_bleu", 4), ("bleu", min(len(line.split()), 4))):
            weights, smoothing = [1 / orders] * orders, SmoothingFunction().method1
            assert scores["per_line"][key][index] == sentence_bleu(
                [wanted.split()], line.split(), weights, smoothing
            )
    scorer = sacrebleu.BLEU()
    assert scores["corpus_bleu"] == scorer.corpus_score(PREDICTIONS, [REFERENCES]).score
    assert f"({scorer.get_signature()})" in scores["signature"]


def test_the_command_imports_no_torch_and_gives_what_the_evaluate_modules_give(tmp_path):
    for name, lines in (("predictions", PREDICTIONS), ("references", REFERENCES), ("inputs", INPUTS)):
        (tmp_path / name).write_text("\n".join(lines))
    modules = ("recovery_match", "probe_accuracy")
    keys = [key for key, metric in CATALOGUE.items() if metric.module in modules]
    command = [
        "score",
        tmp_path / "predictions",
        f"--references={tmp_path}/references",
        f"--inputs={tmp_path}/inputs",
    ]
    printed = subprocess.check_output(
        [sys.executable, "-c", WATCHED, *command, "--json", "--metrics", ",".join(keys)]
    )
    ours, copy = json.loads(printed)
    assert list(ours["scores"]) == list(copy["tests"]) == keys
    given = {"predictions": PREDICTIONS, "references": REFERENCES, "sources": INPUTS, "chrf": True}
    metrics = {module: load_metric(module) for module in modules}
    results = {module: metric.compute(**given) for module, metric in metrics.items()}
    for key, score in ours["scores"].items():
        wanted = results[CATALOGUE[key].module]
        assert (score["value"], score["ci_low"]) == (wanted[key], wanted[f"{key}_ci_low"])
        assert score["signature"] == wanted["signature"]
