"""A function for each row of the table in `systems`.

It gives an `Output` for each pair. torch is imported late, so that `copy` and `inverse` start at once.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import TYPE_CHECKING

from tqdm import tqdm

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.loading import CAUSAL, load
from recovery_hf.core.order_search import Bag
from recovery_hf.core.tokens import Tokenizer, Unit
from recovery_hf.core.units import units_of
from recovery_hf.decoding.config import EXTRA_TOKENS, Observer, Search
from recovery_hf.decoding.ngram import Trigram
from recovery_hf.decoding.predictions import copy_text
from recovery_hf.decoding.systems import WORD_SHUFFLE
from recovery_hf.languages.base import Language
from recovery_hf.pairs.files import with_whole_words
from recovery_hf.pairs.pair import Pair, fits, lang_of, perturbed_units, source_units
from recovery_hf.pairs.perturb import as_the_rule_sees

if TYPE_CHECKING:
    from recovery_hf.decoding.prompted import Model

Blocks = list[list[Unit]]

# How many blank lines a prompted model may write before its answer.
_MOST_BLANK_LINES = 8
# `ngram` and `observer` flag a longer line as overlong. Their time grows with the cube of its units.
_MOST_SEARCHED_UNITS = 1024
_GIVE_IDS = "Give the pair file or the dataset that `recovery-hf perturb` made, which has the ids."


@dataclass(frozen=True)
class Output:
    """A prediction's text, with the flags that `Prediction` describes."""

    text: str
    cut: bool = False
    overlong: bool = False


@dataclass(frozen=True)
class Knowledge:
    """What a reference system may use besides the perturbed lines."""

    language: Language
    observer: Observer
    training: Iterable[Pair] | None


def free(model: "Model", pairs: Sequence[Pair], search: Search) -> list[Output]:
    from recovery_hf.decoding.search import free_search

    questions = {index: model.question(pair, ordering=False) for index, pair in enumerate(pairs)}
    outputs = [Output("", overlong=True)] * len(pairs)
    for _ in range(1 + _MOST_BLANK_LINES):
        asked = {index: one for index, one in questions.items() if one.size < one.room}
        if not asked:
            break
        prefixes = [one.prefix for one in asked.values()]
        limits = [min(one.size + one.markers + EXTRA_TOKENS, one.room) for one in asked.values()]
        answers = free_search(model.network, prefixes, limits, model.stops, search)
        questions = {}
        for index, answer in zip(asked, answers, strict=True):
            # The token that ends a line may begin with its full stop.
            ids = [*answer.ids, answer.ending] if answer.ending in model.line_ends else answer.ids
            text = model.text(ids)
            is_blank_line = answer.ending in model.line_ends and not text
            outputs[index] = Output(text, cut=is_blank_line or answer.ending is None)
            if is_blank_line:
                questions[index] = asked[index].after(ids)
    return outputs


def bag(model: "Model", pairs: Sequence[Pair], search: Search) -> list[Output]:
    from recovery_hf.decoding.search import order_search

    sources = [[[u for u in perturbed_units(pair) if u[0] < pair.tokenizer.first_marker]] for pair in pairs]
    for pair, blocks in zip(pairs, sources, strict=True):
        _check_original(pair, blocks, "bag")
    vocabulary_for, prefixes, spelled = cache(model.vocabulary), [], {}
    for index, [units] in _in_doubt(sources).items():
        question = model.question(pairs[index], ordering=True)
        tokens = vocabulary_for(pairs[index].tokenizer).units(units)
        if len(_ids(tokens)) < question.room:
            prefixes.append(question.prefix)
            spelled[index] = tokens
    found = order_search(
        model.network, prefixes, [[line] for line in spelled.values()], search, model.renormalises
    )
    orders = {
        index: Bag([spelled[index]]).indices(order) for index, order in zip(spelled, found, strict=True)
    }
    return _in_order(pairs, sources, orders)


def copy(known: Knowledge, pairs: Sequence[Pair]) -> list[Output]:
    return [Output(copy_text(pair)) for pair in pairs]


def inverse(known: Knowledge, pairs: Sequence[Pair]) -> list[Output]:
    _refuse_text_alone(pairs, "inverse")
    outputs = []
    for pair in pairs:
        rule, given, unit_of = as_the_rule_sees(known.language, pair)
        units = [unit_of(number) for number in rule.invert(given)]
        _check_original(pair, [[unit] for unit in units], "inverse")
        outputs.append(Output(pair.tokenizer.decode(_ids(units))))
    return outputs


def ngram(known: Knowledge, pairs: Sequence[Pair]) -> list[Output]:
    """The source that a trigram of the training lines finds likeliest, among those that the rule allows."""
    if known.training is None:
        raise RecoveryError(
            "`ngram` learns from training lines. Give a dataset that `recovery-hf perturb` made. "
            "In Python, give `reference` the training pairs as `training`."
        )
    pairs, sources = _sources(known.language, pairs, "ngram")
    bags = {index: _bag(known.language, blocks) for index, blocks in _to_search(sources).items()}
    orders = {}
    if bags:
        tokenizer = pairs[0].tokenizer
        model = Trigram(_training_lines(known.language, known.training, tokenizer), tokenizer)
        progress = tqdm(bags.items(), "Ordering", leave=False, unit="line", delay=3, disable=None)
        orders = {index: model.best_order(bag) for index, bag in progress}
    return _in_order(pairs, sources, orders)


def observer(known: Knowledge, pairs: Sequence[Pair]) -> list[Output]:
    """The source that a language model finds likeliest, among those that the rule allows."""
    pairs, sources = _sources(known.language, pairs, "observer")
    lang = lang_of(pairs)
    names = {pair.tokenizer: known.observer.model_for(pair.tokenizer.unit, lang) for pair in pairs}
    from recovery_hf.core.order_model import Spelling, has_room, likeliest_orders
    from recovery_hf.models.vocabulary import Vocabulary

    to_search, orders = _to_search(sources), dict[int, Sequence[int]]()
    beams = known.observer.beams_for(has_windows=any(len(blocks) > 1 for blocks in sources))
    for tokenizer in {pairs[index].tokenizer for index in to_search}:
        model = load(names[tokenizer], CAUSAL)
        # The model gets a word as text, to spell in its own way, and any other unit as its own ids.
        spell: Callable[[Unit], Hashable] = tokenizer.decode
        if tokenizer.unit != "word":
            spell = Vocabulary(model.tokenizer, source=tokenizer).unit
        lines = {}
        for index, blocks in to_search.items():
            if pairs[index].tokenizer == tokenizer:
                bag = _bag(known.language, [list(map(spell, block)) for block in blocks])
                lines[index] = Spelling(model.tokenizer, bag)
        lines = {index: line for index, line in lines.items() if has_room(model, line)}
        found = likeliest_orders(model, list(lines.values()), beams)
        orders |= {
            index: max(scores, key=scores.__getitem__) for index, scores in zip(lines, found, strict=True)
        }
    return _in_order(pairs, sources, orders)


def _sources(language: Language, pairs: Sequence[Pair], name: str) -> tuple[Sequence[Pair], list[Blocks]]:
    """What the rule gives away: each original is its blocks in turn, each in some order of its own."""
    if language.name == WORD_SHUFFLE:
        pairs = list(map(with_whole_words, pairs))
    _refuse_text_alone(pairs, name)
    sources = []
    for pair in pairs:
        rule, given, unit_of = as_the_rule_sees(language, pair)
        blocks = [list(map(unit_of, block)) for block in rule.source_blocks(given)]
        _check_original(pair, blocks, name)
        # Where the given order says nothing, it must not break ties either.
        sources.append(list(map(sorted, blocks)) if language.inversion_odds == 1 else blocks)
    return pairs, sources


def _in_doubt(sources: Sequence[Blocks]) -> dict[int, Blocks]:
    """Those that have more than one order."""
    return {index: blocks for index, blocks in enumerate(sources) if any(len(set(b)) > 1 for b in blocks)}


def _to_search(sources: Sequence[Blocks]) -> dict[int, Blocks]:
    in_doubt = _in_doubt(sources).items()
    return {index: blocks for index, blocks in in_doubt if sum(map(len, blocks)) <= _MOST_SEARCHED_UNITS}


def _bag(language: Language, blocks: Sequence[Sequence[Hashable]]) -> Bag:
    return Bag(blocks, inversion=math.log(language.inversion_odds))


def _training_lines(
    language: Language, training: Iterable[Pair], tokenizer: Tokenizer
) -> Iterator[list[Unit]]:
    pair = None
    for pair in training:
        if language.name == WORD_SHUFFLE:
            yield tokenizer.encode_units(pair.text.split())
        elif not fits(pair, tokenizer):
            raise RecoveryError(f"The training pairs are in {pair.tokenizer}, and the input in {tokenizer}.")
        elif pair.order is None and not tokenizer.moves_tokens:
            yield tokenizer.encode_units([unit for unit, _ in units_of(pair.text, tokenizer.unit)])
        else:
            yield source_units(pair)
    if pair is None:
        raise RecoveryError("`ngram` learns from training lines, and there are none.")


def _in_order(
    pairs: Sequence[Pair], sources: Sequence[Blocks], orders: Mapping[int, Sequence[int]]
) -> list[Output]:
    """The text is made of the line's own ids, so that no model's tokenizer can alter it."""
    outputs, too_long = [], _in_doubt(sources).keys() - orders.keys()
    for index, (pair, blocks) in enumerate(zip(pairs, sources, strict=True)):
        units = list(chain(*blocks))
        text = pair.tokenizer.decode(_ids(units[place] for place in orders.get(index, range(len(units)))))
        outputs.append(Output("", overlong=True) if index in too_long else Output(text))
    return outputs


def _ids(units: Iterable[Unit]) -> list[int]:
    return list(chain.from_iterable(units))


def _refuse_text_alone(pairs: Sequence[Pair], name: str) -> None:
    """Encoded anew, text may give other tokens, and with no original nothing would show that."""
    if any(pair.tokenizer.moves_tokens and pair.order is None and not pair.ids for pair in pairs):
        raise RecoveryError(f"`{name}` needs the tokens that moved, which text does not show. {_GIVE_IDS}")


def _check_original(pair: Pair, blocks: Sequence[Sequence[Unit]], name: str) -> None:
    """Refuse a pair whose original is no order within `blocks`: the system could never get it right."""
    rest = iter(pair.ids)
    is_possible = all(sorted(ids) == sorted(islice(rest, len(ids))) for ids in map(_ids, blocks))
    if pair.ids and (not is_possible or next(rest, None) is not None):
        cause = "It is in another language" if pair.order else "Text does not show the tokens that were moved"
        raise RecoveryError(
            f"`{name}` cannot get {pair.text!r:.60} back from {pair.perturbed!r:.60}. {cause}. {_GIVE_IDS}"
        )
