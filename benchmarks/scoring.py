"""Scoring ten checkpoints' predictions from a cold cache: the paper's way against ours, in one run.

    python benchmarks/scoring.py DATA/1k_bnc_spoken.test --lines 40
    python benchmarks/scoring.py RUN/predictions/test.free.*.jsonl --stored

For each checkpoint both sides give exact match, BLEU, triple F1, ADL, and the perplexity of input, prediction
and reference; ours adds bootstrap intervals. Loading the models is outside both timings.

Without --stored, predictions are simulated from local-shuffle-w3 pairs. A window of three tokens is right
with a chance that rises from 0.6 to 0.9 over the checkpoints, and else is in some wrong order. Between
checkpoints, one window in five is drawn again. The gain grows as predictions repeat, so their share is shown.
"""

import argparse
import math
import os
import tempfile
import time
from statistics import fmean

import numpy as np
import torch
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu
from spacy.tokens import Doc

from recovery_hf import Corpus, ScoreConfig, load_metric, read_predictions, score
from recovery_hf.core.loading import CAUSAL, load
from recovery_hf.core.pipelines import load_parser
from recovery_hf.core.tokens import GPT2
from recovery_hf.corpora.selection import read_lines
from recovery_hf.decoding.predictions import Prediction
from recovery_hf.languages.registry import get_language
from recovery_hf.pairs.perturb import perturb_lines

CHECKPOINTS = 10
WINDOW = 3
Checkpoint = list[Prediction]


def simulate(lines: list[str]) -> list[Checkpoint]:
    rng = np.random.default_rng(0)
    checkpoints: list[Checkpoint] = [[] for _ in range(CHECKPOINTS)]
    for pair in perturb_lines(get_language("local-shuffle-w3"), lines, unit="token"):
        windows = [pair.ids[start : start + WINDOW] for start in range(0, len(pair.ids), WINDOW)]
        guesses = list(windows)
        for step, chance in enumerate(np.linspace(0.6, 0.9, CHECKPOINTS)):
            for index, window in enumerate(windows):
                if step == 0 or rng.random() < 0.2:
                    turn = 0 if rng.random() < chance else rng.integers(1, WINDOW)
                    guesses[index] = window[turn:] + window[:turn]
            text = GPT2.decode([token for guess in guesses for token in guess])
            checkpoints[step].append(Prediction(pair, text, "free"))
    return checkpoints


def sides(checkpoint: Checkpoint) -> tuple[list[str], list[str], list[str]]:
    return (
        [p.pair.perturbed for p in checkpoint],
        [p.prediction for p in checkpoint],
        [p.pair.text for p in checkpoint],
    )


def baseline(checkpoint: Checkpoint, config: ScoreConfig) -> list[float]:
    """References are parsed again, and each perplexity is a forward pass of its own."""
    nlp, language_model = load_parser(config.parser), load(config.perplexity_model, CAUSAL)
    inputs, predictions, references = sides(checkpoint)

    @torch.inference_mode()
    def perplexity(lines: list[str]) -> float:
        encoded = (language_model.tokenizer(line, return_tensors="pt").input_ids[:, :1024] for line in lines)
        batches = (ids.to(language_model.model.device) for ids in encoded if ids.numel() > 1)
        return fmean(math.exp(language_model.model(ids, labels=ids).loss.item()) for ids in batches)

    def triples(doc: Doc) -> set[tuple[str, str, str]]:
        return {(t.lower_, t.dep_, t.head.lower_) for t in doc if t.dep_ != "ROOT"}

    docs = list(nlp.pipe(predictions + references, batch_size=64))
    predicted, wanted = docs[: len(predictions)], docs[len(predictions) :]
    lines = list(zip(predictions, references, strict=True))
    parses = zip(map(triples, predicted), map(triples, wanted), strict=True)
    smoothing = SmoothingFunction().method1
    return [
        fmean(line == reference for line, reference in lines),
        fmean(
            sentence_bleu([ref.split()], line.split(), smoothing_function=smoothing) for line, ref in lines
        ),
        fmean(2 * len(a & b) / (len(a) + len(b)) if a and b else 0 for a, b in parses),
        fmean(fmean([abs(t.i - t.head.i) for t in doc if t.dep_ != "ROOT"] or [0]) for doc in predicted),
        *map(perplexity, (predictions, inputs, references)),
    ]


def ours(checkpoint: Checkpoint, config: ScoreConfig) -> list[float]:
    inputs, _, references = sides(checkpoint)
    naturalness = load_metric("naturalness", model_id=config.perplexity_model, convention="paper")
    others = [naturalness.compute(predictions=lines)["perplexity"] for lines in (inputs, references)]
    return [found.value for found in score(checkpoint, config)] + others


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "files", nargs="+", help="A corpus; with --stored, a predictions file for each checkpoint."
    )
    parser.add_argument("--stored", action="store_true", help="Score a real run's predictions.")
    parser.add_argument("--lines", type=int, default=40, help="The size of a seeded sample of lines.")
    parser.add_argument("--parser", default="en_core_web_trf")
    parser.add_argument("--perplexity-model", default=GPT2.name)
    arguments = parser.parse_args()

    def sample(lines: list) -> list:
        return [lines[index] for index in np.random.default_rng(0).permutation(len(lines))[: arguments.lines]]

    if arguments.stored:
        checkpoints = [sample(read_predictions(file)) for file in arguments.files]
    else:
        checkpoints = simulate(
            sample([line for file in arguments.files for line in read_lines(Corpus(file, format="text"))])
        )
    metrics = ("exact_match", "paper_bleu", "f1", "adl", "perplexity")
    # By its folder, since a fetched parser lies in the cache that is about to be set aside.
    folder = str(load_parser(arguments.parser).path)
    config = ScoreConfig(metrics, folder, arguments.perplexity_model, lang="en", convention="paper")
    baseline(checkpoints[0][:1], config)  # Loads the models.

    seconds, values = {}, {}
    with tempfile.TemporaryDirectory() as os.environ["RECOVERY_HF_CACHE"]:
        for name, way in (("baseline", baseline), ("ours, cold", ours), ("ours, warm", ours)):
            start = time.perf_counter()
            values[name] = [way(checkpoint, config) for checkpoint in checkpoints]
            seconds[name] = time.perf_counter() - start
    np.testing.assert_allclose(values["ours, cold"], values["baseline"], rtol=1e-3)

    predictions = [p for checkpoint in checkpoints for p in checkpoint]
    new = {p.prediction for p in predictions} - {p.pair.text for p in predictions}
    kind = "stored" if arguments.stored else "simulated"
    print(f"{len(checkpoints)} {kind} checkpoints of {len(checkpoints[0])} lines")
    print(f"{arguments.parser}, {config.perplexity_model}, threads: {torch.get_num_threads()}")
    print(
        f"exact match {values['baseline'][0][0]:.2f} to {values['baseline'][-1][0]:.2f}; the two sides agree"
    )
    print(f"{len(new) / len(predictions):.0%} of predictions are neither a reference nor seen before")
    for name, taken in seconds.items():
        print(f"{name:<11}{taken:8.1f} s{seconds['baseline'] / taken:8.1f}x")


if __name__ == "__main__":
    main()
