"""Predictions for pairs: from a model by one of the decoders, or from a reference system."""

import logging
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from recovery_hf.core.errors import RecoveryError, check_kind, unknown
from recovery_hf.core.loading import device_name
from recovery_hf.decoding import predictors
from recovery_hf.decoding.config import Observer, Search
from recovery_hf.decoding.predictions import Prediction, copy_text
from recovery_hf.decoding.predictors import Knowledge, Output
from recovery_hf.decoding.systems import DECODERS, REFERENCES, SYSTEMS, default_decoder, require
from recovery_hf.languages.base import Language
from recovery_hf.languages.registry import as_language
from recovery_hf.models.manifest import control_name
from recovery_hf.pairs.pair import Pair, checked_pairs, lang_of

if TYPE_CHECKING:
    from recovery_hf.decoding.prompted import Model

log = logging.getLogger(__name__)


def recover(
    model: "Model", pairs: Sequence[Pair], decoder: str | None = None, search: Search | None = None
) -> list[Prediction]:
    """A prediction for each pair, from its perturbed side alone. The decoder defaults to the model's own."""
    from recovery_hf.decoding.prompted import Model

    if not isinstance(model, Model):
        raise RecoveryError(
            f"model must be a RecoveryModel, not {model!r:.60}. Open it with `load_model` or `prompt_model`."
        )
    search, pairs = search or Search(), checked_pairs(pairs)
    check_kind("search", search, Search)
    log.info("Recovering on %s, in fp32.", device_name(model.network.device))
    if model.english_control:
        log.info("The model is labelled in every output: %s.", control_name(lang_of(pairs)))
    return _counted(predict(model, pairs, decoder or default_decoder(model.objective), search))


def predict(model: "Model", pairs: Sequence[Pair], decoder: str, search: Search) -> list[Prediction]:
    """`recover` without the notes, for callers that count the flags themselves."""
    if decoder not in DECODERS:
        raise unknown("decoder", decoder, DECODERS)
    if model.language:
        require(decoder, model.language, model.objective)
    elif SYSTEMS[decoder].needs_permutation:
        raise RecoveryError(
            f"`{decoder}` must know the language. Give `recover` a dataset, as its input or as --shots-from."
        )
    ready, run = model.ready_for(pairs), getattr(predictors, decoder)
    return _predictions(decoder, pairs, lambda lines: run(ready, lines, search), model.english_control)


def reference(
    system: str,
    language: Language | str,
    pairs: Sequence[Pair],
    observer: Observer | None = None,
    *,
    training: Iterable[Pair] | None = None,
) -> list[Prediction]:
    """The predictions of a system that uses no recovery model. `ngram` learns from the `training` pairs."""
    if system not in REFERENCES:
        raise unknown("reference system", system, REFERENCES)
    known = Knowledge(as_language(language), observer or Observer(), training)
    check_kind("observer", known.observer, Observer)
    require(system, known.language.info)
    run = getattr(predictors, system)
    return _counted(_predictions(system, checked_pairs(pairs), lambda lines: run(known, lines)))


def _predictions(
    system: str,
    pairs: Sequence[Pair],
    run: Callable[[list[Pair]], list[Output]],
    english_control: bool = False,
) -> list[Prediction]:
    """No system is asked for a blank line."""
    lines = {index: pair for index, pair in enumerate(pairs) if copy_text(pair).strip()}
    outputs = dict(zip(lines, run(list(lines.values())), strict=True)) if lines else {}
    predictions = []
    for index, pair in enumerate(pairs):
        output = outputs.get(index, Output(""))
        predictions.append(
            Prediction(pair, output.text, system, output.overlong, english_control, output.cut)
        )
    return predictions


def _counted(predictions: list[Prediction]) -> list[Prediction]:
    overlong = sum(prediction.overlong for prediction in predictions)
    cut = sum(prediction.cut for prediction in predictions)
    if overlong:
        log.warning("%d lines do not fit the model, and have flagged empty predictions.", overlong)
    if cut:
        log.info("%d predictions reached the length limit, and are flagged as cut.", cut)
    return predictions
