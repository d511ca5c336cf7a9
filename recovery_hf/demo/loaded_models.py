"""The recovery models of a demo, each loaded once with all its checkpoints, and sentences to try on them."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rapidfuzz.distance import Indel

from recovery_hf.corpora.grammar import sentences
from recovery_hf.decoding.predictions import Prediction, copy_text, predictions_path, stored_predictions
from recovery_hf.decoding.systems import DECODERS, objection
from recovery_hf.demo.visitors import MAX_CHARACTERS, MAX_WORDS
from recovery_hf.models.manifest import control_name, find_model
from recovery_hf.models.recovery_model import RecoveryModel, load_model
from recovery_hf.pairs.examples import EXAMPLE
from recovery_hf.report.sentence import broken_characters
from recovery_hf.scoring.config import ScoreConfig
from recovery_hf.scoring.files import read_predictions
from recovery_hf.scoring.scores import score
from recovery_hf.training.checkpoints import kept_checkpoints

log = logging.getLogger(__name__)

# Of the test lines from worst recovered to best. The middle one opens the tab.
_QUANTILES = (0.5, 0.1, 0.3, 0.7, 0.9)


@dataclass(frozen=True)
class LoadedRun:
    """A run's model at each kept step, earliest first. `scores` tell visitors of a step with a decoder."""

    checkpoints: dict[int, RecoveryModel]
    examples: list[str]
    scores: dict[tuple[int, str], str]

    @property
    def last(self) -> RecoveryModel:
        return self.checkpoints[max(self.checkpoints)]

    @property
    def decoders(self) -> list[str]:
        return [name for name in DECODERS if not objection(name, self.last.language, self.last.objective)]


def load_runs(sources: Sequence[str]) -> dict[str, LoadedRun]:
    """The runs by the names that a visitor sees, which hold no path."""
    runs, seen = {}, Counter[str]()
    for run in map(_load_run, sources):
        name = f"{run.last.language.name} on {run.last.origin.corpus}"
        seen[name] += 1
        runs[name if seen[name] == 1 else f"{name} ({seen[name]})"] = run
        log.info("Loaded %s at step %s.", name, ", ".join(map(str, run.checkpoints)))
    return runs


def _load_run(source: str) -> LoadedRun:
    folder, manifest = find_model(source)
    if Path(source).is_dir():
        earlier = {step: load_model(path) for step, path in kept_checkpoints(folder).items()}
    else:
        earlier = {step: load_model(source, f"checkpoint-{step}") for step in manifest.get("checkpoints", ())}
    last, step = load_model(folder), manifest["step"]
    models, examples, scores = earlier | {step: last}, _stock_sentences(last), {}
    # A model from the Hub has no predictions. Test lines come last, so they replace validation lines.
    for at, split, decoder in sorted(stored_predictions(folder), key=lambda stored: stored[1] == "test"):
        if at in models and decoder in DECODERS:
            lines = read_predictions(predictions_path(folder, at, split, decoder))
            [exact] = score(lines, ScoreConfig(("exact_match",), lang=last.lang))
            scores[at, decoder] = (
                f"At step {at:,}, with {decoder}, it got {exact.value:.1%} of {exact.n:,} {split} lines "
                "exactly right."
            )
            if (at, split) == (step, "test"):
                examples = _from_worst_to_best(lines) or examples
    return LoadedRun(models, examples, scores)


def training_note(model: RecoveryModel) -> str:
    origin = model.origin
    text = f"This model was trained on {origin.training_lines:,} lines of the corpus “{origin.corpus}”"
    if origin.synthetic:
        text += ": synthetic sentences with a small vocabulary. Expect it to stumble on other words"
    if origin.english_control:
        return f"{text}. Its base model already knew natural word order ({control_name(model.lang)})."
    return f"{text}. Its base model was not trained on natural word order."


def _stock_sentences(model: RecoveryModel) -> list[str]:
    """There are only English ones."""
    if model.origin.synthetic:
        return sentences(len(_QUANTILES), seed=1)
    return [EXAMPLE] if model.lang == "en" else []


def _from_worst_to_best(tested: list[Prediction]) -> list[str]:
    """Of the lines that the demo takes, and that the rule changed."""
    short = [
        p for p in tested if len(p.pair.text) <= MAX_CHARACTERS and len(p.pair.text.split()) <= MAX_WORDS
    ]
    fitting = [p for p in short if not p.overlong and not broken_characters(p.pair)]
    lines = [p for p in fitting if copy_text(p.pair) != p.pair.answer] or fitting
    lines.sort(key=lambda p: Indel.normalized_similarity(p.prediction, p.pair.answer))
    chosen = [lines[int(quantile * len(lines))].pair.text for quantile in _QUANTILES if lines]
    return list(dict.fromkeys(chosen))
