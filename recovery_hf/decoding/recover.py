"""Predictions from a recovery model, by `free` or `bag` decoding."""

import logging
from collections.abc import Sequence

from recovery_hf.core.errors import RecoveryError, check_kind, unknown
from recovery_hf.core.loading import device_name
from recovery_hf.decoding.bag_search import order_search
from recovery_hf.decoding.config import DECODERS, EXTRA_TOKENS, Search
from recovery_hf.decoding.free import Answer, free_search
from recovery_hf.decoding.predictions import Prediction
from recovery_hf.decoding.prompted import PromptedModel, predict_prompted
from recovery_hf.decoding.systems import default_decoder, require
from recovery_hf.models.recovery_model import RecoveryModel
from recovery_hf.pairs.pair import Pair, checked_pairs, perturbed_units

log = logging.getLogger(__name__)


def recover(
    model: RecoveryModel | PromptedModel,
    pairs: Sequence[Pair],
    decoder: str | None = None,
    search: Search | None = None,
) -> list[Prediction]:
    """A prediction for each pair, from its perturbed side alone. The decoder defaults to the model's own."""
    search = search or Search()
    if not isinstance(model, PromptedModel):
        check_kind("model", model, RecoveryModel, "Open it with `load_model` or `prompt_model`.")
    check_kind("search", search, Search)
    log.info("Recovering on %s, in fp32.", device_name(model.network.device))
    predictions = predict(model, checked_pairs(pairs), decoder or default_decoder(model.objective), search)
    if overlong := sum(prediction.overlong for prediction in predictions):
        log.warning("%d lines do not fit the model, and have flagged empty predictions.", overlong)
    if cut := sum(prediction.cut for prediction in predictions):
        log.warning("%d predictions reached the length limit, and are flagged as cut.", cut)
    return predictions


def predict(
    model: RecoveryModel | PromptedModel, pairs: Sequence[Pair], decoder: str, search: Search
) -> list[Prediction]:
    """`recover` without the notices, for callers that count the flags themselves."""
    if decoder not in DECODERS:
        raise unknown("decoder", decoder, DECODERS)
    if isinstance(model, PromptedModel):
        return predict_prompted(model, pairs, decoder, search)
    require(decoder, model.language, model.objective)
    if other := next((pair.tokenizer for pair in pairs if pair.tokenizer != model.line_tokenizer), None):
        raise RecoveryError(
            f"This model reads {model.line_tokenizer}, and the input is in {other}. "
            "Make the pairs with the model's --unit and --tokenizer."
        )
    known = model.line_tokenizer.first_marker + len(model.language.markers)
    if any(token >= known for pair in pairs for token in pair.perturbed_ids):
        raise RecoveryError(f"The input has a marker that this {model.language.name} model does not know.")
    prompt, vocabulary = model.prompt, model.prompt.vocabulary
    sizes = [len(vocabulary.spell(pair.perturbed_ids)) for pair in pairs]
    tokens = [vocabulary.units(perturbed_units(pair)) for pair in pairs]
    fits = [sum(map(len, line)) < prompt.room(size) for line, size in zip(tokens, sizes, strict=True)]
    todo = [index for index in range(len(pairs)) if fits[index] and tokens[index]]
    prefixes = [prompt.prefix(pairs[index].perturbed_ids) for index in todo]
    if decoder == "bag":
        orders = order_search(
            model.network,
            prefixes,
            [[tokens[index]] for index in todo],
            beams=search.beams,
            batch_size=search.decode_batch_size,
            renormalise=True,
        )
        found = [Answer(order, True) for order in orders]
    else:
        limits = [min(sizes[index] + EXTRA_TOKENS, prompt.room(sizes[index])) for index in todo]
        found = free_search(model.network, prefixes, limits, vocabulary.eos, search)
    answers = dict(zip(todo, found, strict=True))
    return [
        Prediction(
            pair,
            vocabulary.text(answers[index].ids) if index in answers else "",
            decoder,
            overlong=not fits[index],
            english_control=model.origin.english_control,
            cut=index in answers and not answers[index].finished,
        )
        for index, pair in enumerate(pairs)
    ]
