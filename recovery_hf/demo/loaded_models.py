"""The recovery models of a demo, each loaded once with all its checkpoints, and sentences to try on them."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from rapidfuzz.distance import Indel

from recovery_hf.core.units import units_of
from recovery_hf.corpora.grammar import sentences
from recovery_hf.decoding.predictions import Prediction, copy_text, predictions_path
from recovery_hf.decoding.systems import DECODERS, objection
from recovery_hf.demo.visitors import MAX_CHARACTERS, MAX_WORDS
from recovery_hf.models.manifest import control_name, find_model
from recovery_hf.models.recovery_model import RecoveryModel, load_model
from recovery_hf.pairs.examples import EXAMPLE
from recovery_hf.pairs.pair import Pair
from recovery_hf.scoring.config import ScoreConfig
from recovery_hf.scoring.files import read_predictions
from recovery_hf.scoring.scores import score
from recovery_hf.training.checkpoints import kept_checkpoints

log = logging.getLogger(__name__)

_EXAMPLE_WORDS = 9
# Of the test lines from worst recovered to best. The middle one opens the tab.
_QUANTILES = (0.5, 0.1, 0.3, 0.7, 0.9)


@dataclass(frozen=True)
class LoadedRun:
    """A run's model at each kept step, earliest first. `description` is for visitors."""

    checkpoints: dict[int, RecoveryModel]
    examples: list[str]
    description: str

    @property
    def last(self) -> RecoveryModel:
        return self.checkpoints[max(self.checkpoints)]

    @property
    def decoders(self) -> list[str]:
        return [name for name in DECODERS if not objection(name, self.last.language, self.last.objective)]

    def rare_words(self, sentence: str) -> list[str]:
        """Those with a token that was too rare in training to enter the model's own vocabulary."""
        tokenizer, pieces = self.last.line_tokenizer, self.last.prompt.vocabulary.pieces
        tokens = zip(tokenizer.encode(sentence), tokenizer.spans(sentence), strict=True)
        rare = [end for token, (_, end) in tokens if len(pieces(token)) > 1]
        words = [w for w, (start, end) in units_of(sentence, "word") if any(start < at <= end for at in rare)]
        return list(dict.fromkeys(words))


def load_runs(sources: Sequence[str]) -> dict[str, LoadedRun]:
    """The runs by the names that a visitor sees, which hold no path."""
    runs, seen = {}, Counter[str]()
    for run in map(_load_run, sources):
        name = f"{run.last.language.name} on {run.last.origin.corpus}"
        seen[name] += 1
        runs[name if seen[name] == 1 else f"{name} ({seen[name]})"] = run
        log.info("Loaded %s at step %s.", name, ", ".join(map(str, run.checkpoints)))
    return runs


def breaks_characters(pair: Pair) -> bool:
    """Only the unit `token` can, since it moves the bytes of a character apart."""
    return pair.perturbed.count("\ufffd") > pair.text.count("\ufffd")


def _load_run(source: str) -> LoadedRun:
    folder, manifest = find_model(source)
    if Path(source).is_dir():
        earlier = {step: load_model(path) for step, path in kept_checkpoints(folder).items()}
    else:
        earlier = {step: load_model(source, f"checkpoint-{step}") for step in manifest.get("checkpoints", ())}
    last, step = load_model(folder), manifest["step"]
    examples, description = _stock_sentences(last), _training_note(last)
    # A model from the Hub has no predictions.
    stored = [name for name in DECODERS if predictions_path(folder, step, "test", name).is_file()]
    if stored:
        tested = read_predictions(predictions_path(folder, step, "test", stored[0]))
        [exact] = score(tested, ScoreConfig(("exact_match",), lang=last.lang))
        description += f" With {stored[0]}, it got {exact.value:.0%} of {exact.n:,} test lines exactly right."
        examples = _from_worst_to_best(tested) or examples
    return LoadedRun(earlier | {step: last}, examples, description)


def _training_note(model: RecoveryModel) -> str:
    origin = model.origin
    text = f"This model was trained on {origin.training_lines:,} lines of the corpus “{origin.corpus}”"
    if origin.synthetic:
        text += ": synthetic sentences with a small vocabulary. Expect it to stumble on other words"
    if origin.english_control:
        return f"{text}. Its base model already knew natural word order ({control_name(model.lang)})."
    return f"{text}. Its base model was not trained on natural word order."


def _stock_sentences(model: RecoveryModel) -> list[str]:
    """Chosen by length alone. There are only English ones."""
    if not model.origin.synthetic:
        return [EXAMPLE] if model.lang == "en" else []
    by_length = sorted(sentences(50, seed=1), key=lambda line: abs(len(line.split()) - _EXAMPLE_WORDS))
    return by_length[: len(_QUANTILES)]


def _from_worst_to_best(tested: list[Prediction]) -> list[str]:
    """Of the lines that the rule changed, and that the demo takes. Among equals, the most usual length."""
    short = [
        p for p in tested if len(p.pair.text) <= MAX_CHARACTERS and len(p.pair.text.split()) <= MAX_WORDS
    ]
    fitting = [p for p in short if not p.overlong and not breaks_characters(p.pair)]
    lines = [p for p in fitting if copy_text(p.pair) != p.pair.answer] or fitting
    if not lines:
        return []
    usual = median(len(p.pair.ids) for p in lines)
    lines.sort(key=lambda p: abs(len(p.pair.ids) - usual))
    likeness = {p.pair.text: Indel.normalized_similarity(p.prediction, p.pair.answer) for p in lines}
    ranked, chosen = sorted(likeness.values()), []
    for quantile in _QUANTILES[: len(likeness)]:
        target = ranked[int(quantile * len(ranked))]
        chosen.append(min(likeness, key=lambda text: abs(likeness[text] - target)))
        del likeness[chosen[-1]]
    return chosen
