"""Recovery by a causal LM that we did not train. It reads the perturbed line as text, in a prompt."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from transformers import PreTrainedModel

from recovery_hf.core.errors import RecoveryError, check_kind, checked_path
from recovery_hf.core.loading import CAUSAL, load, locate
from recovery_hf.decoding.bag_search import order_search
from recovery_hf.decoding.config import EXTRA_TOKENS, PAPER, Prompting, Search
from recovery_hf.decoding.free import free_search
from recovery_hf.decoding.predictions import Prediction
from recovery_hf.decoding.probe import check_steppable
from recovery_hf.decoding.systems import require
from recovery_hf.languages.base import LanguageInfo
from recovery_hf.models.origin import is_the_papers, knows_english, refuse_without_positions
from recovery_hf.models.prompt import positions_of
from recovery_hf.models.text_prompt import TextPrompt
from recovery_hf.models.vocabulary import Respelling
from recovery_hf.pairs.dataset import PairDataset
from recovery_hf.pairs.pair import Pair, perturbed_units

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PromptedModel:
    """`version` names the weights. `language` is None where no dataset tells it."""

    network: PreTrainedModel
    prompt: TextPrompt
    language: LanguageInfo | None
    english_control: bool
    version: str
    objective = "standard"

    @cached_property
    def stops(self) -> list[int]:
        """An answer is one line, so it ends at any token that ends a text, a turn or a line."""
        tokenizer, ends = self.prompt.tokenizer, self.network.generation_config.eos_token_id
        texts = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
        stops = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])} - {None}
        return sorted(stops | {token for token, text in enumerate(texts) if "\n" in text})


def prompt_model(
    model: str | Path,
    dataset: PairDataset | None = None,
    prompting: Prompting | None = None,
    revision: str | None = None,
) -> PromptedModel:
    """Any causal LM, ready for `recover`. `dataset` gives the language, and the pairs for the shots."""
    checked_path("model", model)
    prompting, name = Prompting() if prompting is None else prompting, str(model)
    check_kind("prompting", prompting, Prompting)
    if dataset is not None:
        check_kind("dataset", dataset, PairDataset, "Open it with `load_pairs`.")
    shots = _shots(dataset, prompting)
    refuse_without_positions(name)
    folder = locate(model, revision, weights=False)
    known = False if is_the_papers(name) else knows_english(name, folder)
    if known and prompting.english_control is False:
        raise RecoveryError(f"{name} has seen natural English, so it can only serve as a control.")
    control = known is not False if prompting.english_control is None else prompting.english_control

    loaded = load(locate(model, revision) if revision else model, CAUSAL)
    check_steppable(loaded.model)
    has_chat = bool(loaded.tokenizer.chat_template)
    if prompting.chat and not has_chat:
        raise RecoveryError(f"{name} has no chat template. Leave out --chat.")
    chat = has_chat and prompting.prompt != PAPER if prompting.chat is None else prompting.chat
    template = prompting.template(is_the_papers(name))
    log.info("%s gets %d shots of %r%s.", name, len(shots), template, ", as a chat" * chat)
    prompt = TextPrompt(loaded.tokenizer, template, shots, chat)
    language = dataset.language if dataset else None
    return PromptedModel(loaded.model, prompt, language, control, loaded.version)


def _shots(dataset: PairDataset | None, prompting: Prompting) -> list[Pair]:
    """The same for every line. More shots keep the ones that fewer would have."""
    if not prompting.shots:
        return []
    if dataset is None:
        raise RecoveryError("Shots come from a dataset's training split. Name one with --shots-from.")
    rows = dataset.splits["train"]
    if len(rows) < prompting.shots:
        raise RecoveryError(
            f"{prompting.shots} shots were asked for, and there are {len(rows)} training pairs."
        )
    chosen = np.random.default_rng(prompting.shots_seed).permutation(len(rows))[: prompting.shots]
    return [Pair(**rows[row], tokenizer=dataset.tokenizer) for row in chosen.tolist()]


def predict_prompted(
    model: PromptedModel, pairs: Sequence[Pair], decoder: str, search: Search
) -> list[Prediction]:
    if model.language:
        require(decoder, model.language)
    elif decoder == "bag":
        raise RecoveryError("`bag` must know the language. Name a dataset in it, with --shots-from.")
    solved = {shot.text for shot in model.prompt.shots}
    if shown := sum(pair.text in solved for pair in pairs):
        log.warning("%d of these lines are among the shots, so the model is shown their answers.", shown)
    lines = {index: pair for index, pair in enumerate(pairs) if pair.perturbed.strip()}
    answers = (_order if decoder == "bag" else _write)(model, lines, search) if lines else {}
    predictions = []
    for index, pair in enumerate(pairs):
        text, cut = answers.get(index, ("", False))
        overlong = index in lines and index not in answers
        predictions.append(Prediction(pair, text, decoder, overlong, model.english_control, cut))
    return predictions


def _write(model: PromptedModel, pairs: dict[int, Pair], search: Search) -> dict[int, tuple[str, bool]]:
    """For each line that fits, the answer and whether it was cut."""
    prompt, prefixes, limits = model.prompt, {}, []
    for index, pair in pairs.items():
        prefix, size = prompt.prefix(pair, prompt.gap), len(prompt.encode(pair.perturbed))
        if size < (room := positions_of(model.network) - len(prefix.ids)):
            prefixes[index] = prefix
            limits.append(min(size + EXTRA_TOKENS, room))
    found = free_search(model.network, list(prefixes.values()), limits, model.stops, search)
    answers = {}
    for index, answer in zip(prefixes, found, strict=True):
        # The token that ends a line may begin with its full stop.
        ending = prompt.tokenizer.decode([] if answer.ending is None else [answer.ending])
        text = prompt.tokenizer.decode(answer.ids, clean_up_tokenization_spaces=False)
        answers[index] = (text + ending.partition("\n")[0] * ("\n" in ending)).strip(), not answer.finished
    return answers


def _order(model: PromptedModel, pairs: dict[int, Pair], search: Search) -> dict[int, tuple[str, bool]]:
    source = next(iter(pairs.values())).tokenizer
    spelling = Respelling(model.prompt.tokenizer, source)
    # The shots' answers begin as an order of the bag does: a word has a space before it, a first token none.
    gap, prefixes, bags = " " * (source.unit == "word"), {}, []
    answers = {}
    for index, pair in pairs.items():
        prefix, bag = model.prompt.prefix(pair, gap), spelling.units(perturbed_units(pair))
        if not bag:
            answers[index] = "", False
        elif len(prefix.ids) + sum(map(len, bag)) < positions_of(model.network):
            prefixes[index] = prefix
            bags.append([bag])
    # It was never trained on the bag's softmax, so orders are ranked by their true probability.
    orders = order_search(
        model.network,
        list(prefixes.values()),
        bags,
        beams=search.beams,
        batch_size=search.decode_batch_size,
        renormalise=False,
    )
    return answers | {index: (spelling.text(ids), False) for index, ids in zip(prefixes, orders, strict=True)}
