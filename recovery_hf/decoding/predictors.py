"""A function for each row of the table in `systems`.

It gives an `Output` for each pair. torch is imported late, so that `copy` and `inverse` start at once.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.loading import CAUSAL, load, start_ids
from recovery_hf.core.tokens import Tokenizer, Unit
from recovery_hf.decoding.config import EXTRA_TOKENS, Observer, Search
from recovery_hf.decoding.predictions import copy_text
from recovery_hf.languages.base import Language
from recovery_hf.pairs.pair import Pair, lang_of, perturbed_units
from recovery_hf.pairs.perturb import as_the_rule_sees

if TYPE_CHECKING:
    from recovery_hf.decoding.prompted import Model
    from recovery_hf.models.prompt import Question
    from recovery_hf.models.vocabulary import Vocabulary

# How many blank lines a prompted model may write before its answer.
_MOST_BLANK_LINES = 8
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
    batch_size: int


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
    lines = []
    for pair in pairs:
        blocks = [[unit for unit in perturbed_units(pair) if unit[0] < pair.tokenizer.first_marker]]
        _check_original(pair, blocks, "bag")
        lines.append((pair, model.question(pair, ordering=True), blocks))
    return _best_orders(model.network, model.vocabulary, lines, search, renormalise=model.renormalises)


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


def observer(known: Knowledge, pairs: Sequence[Pair]) -> list[Output]:
    """The source that a language model finds likeliest, among those that the rule allows."""
    _refuse_text_alone(pairs, "observer")
    known.observer.check_lang(lang_of(pairs))
    from recovery_hf.decoding.stepper import check_steppable
    from recovery_hf.models.prompt import Prefix, Question, positions_of
    from recovery_hf.models.vocabulary import Respelling

    loaded = load(known.observer.observer_model, CAUSAL)
    check_steppable(loaded.model)
    vocabulary_for = partial(Respelling, loaded.tokenizer, ())
    vocabulary = vocabulary_for(pairs[0].tokenizer)
    # The line is scored as a paragraph of its own: after the start token or EOS, and before a line break.
    start = Prefix(start_ids(loaded.tokenizer)[:1] or [vocabulary.eos], [0])
    line_break = vocabulary.encode("a\n")[len(vocabulary.encode("a")) :]
    lines = []
    for pair in pairs:
        rule, given, unit_of = as_the_rule_sees(known.language, pair)
        blocks = [list(map(unit_of, block)) for block in rule.source_blocks(given)]
        _check_original(pair, blocks, "observer")
        lines.append((pair, Question(start, len(given), positions_of(loaded.model)), blocks))
    search = Search(beams=known.observer.observer_beams, decode_batch_size=known.batch_size)
    return _best_orders(loaded.model, vocabulary_for, lines, search, renormalise=False, end=line_break)


def _ids(units: Iterable[Unit]) -> list[int]:
    return list(chain.from_iterable(units))


def _best_orders(
    network: Any,
    vocabulary_for: Callable[[Tokenizer], "Vocabulary"],
    lines: Sequence[tuple[Pair, "Question", list[list[Unit]]]],
    search: Search,
    *,
    renormalise: bool,
    end: Unit = (),
) -> list[Output]:
    """Each line's units, ordered within their blocks. The model also scores its own ids `end` after them."""
    from recovery_hf.decoding.search import order_search

    outputs = [Output("", overlong=True)] * len(lines)
    vocabulary_for = cache(vocabulary_for)
    prefixes, bags = {}, {}
    for index, (pair, question, blocks) in enumerate(lines):
        vocabulary = vocabulary_for(pair.tokenizer)
        if all(len(set(block)) <= 1 for block in blocks):
            outputs[index] = Output(pair.tokenizer.decode(_ids(chain(*blocks))))
        elif len(_ids(vocabulary.units(chain(*blocks)))) < question.room:
            prefixes[index] = question.prefix
            bags[index] = [*map(vocabulary.units, blocks), [end] if end else []]
    orders = order_search(network, list(prefixes.values()), list(bags.values()), search, renormalise)
    for index, order in zip(bags, orders, strict=True):
        # The text is made of the line's own ids, so that no model's tokenizer can alter it.
        pair, _, blocks = lines[index]
        units, spelled_as = list(chain(*blocks)), defaultdict(list)
        for unit, token in zip(units, vocabulary_for(pair.tokenizer).units(units), strict=True):
            spelled_as[token].append(unit)
        ids = _ids(spelled_as[token].pop(0) for token in order[: len(units)])
        outputs[index] = Output(pair.tokenizer.decode(ids))
    return outputs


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
