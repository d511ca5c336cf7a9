"""The systems that use no recovery model: the floor, the ceiling, and one who knows English and the rule."""

from collections.abc import Callable, Sequence

from recovery_hf.core.errors import check_kind, unknown
from recovery_hf.core.loading import CAUSAL, load
from recovery_hf.core.tokens import GPT2
from recovery_hf.decoding.config import Observer
from recovery_hf.decoding.copy import copy_text
from recovery_hf.decoding.predictions import Prediction
from recovery_hf.decoding.systems import require
from recovery_hf.languages.base import Language, reading
from recovery_hf.languages.registry import as_language
from recovery_hf.languages.units import numbered
from recovery_hf.pairs.pair import Pair, Unit, checked_pairs, perturbed_units

REFERENCES = ("copy", "inverse", "observer")


def reference(
    system: str,
    language: Language | str,
    pairs: Sequence[Pair],
    observer: Observer | None = None,
    batch_size: int = 128,
) -> list[Prediction]:
    """The predictions of `copy`, `inverse` or `observer`."""
    if system not in REFERENCES:
        raise unknown("reference system", system, REFERENCES)
    language, pairs, observer = as_language(language), checked_pairs(pairs), observer or Observer()
    check_kind("observer", observer, Observer)
    require(system, language.info)
    if system == "copy":
        return [Prediction(pair, copy_text(pair), system) for pair in pairs]
    if system == "inverse":
        return [Prediction(pair, _inverse(language, pair), system) for pair in pairs]
    return _observe(language, pairs, observer, batch_size)


def _inverse(language: Language, pair: Pair) -> str:
    rule, given, units = _as_the_rule_sees(language, pair)
    return pair.tokenizer.decode([token for number in rule.invert(given) for token in units(number)])


def _as_the_rule_sees(language: Language, pair: Pair) -> tuple[Language, list[int], Callable[[int], Unit]]:
    """The rule, the ids to give it, and the way from its ids back to units."""
    if pair.units is None:
        return reading(language, pair.tokenizer), pair.perturbed_ids, lambda token: (token,)
    units, first_marker = perturbed_units(pair), pair.tokenizer.first_marker
    numbers = [
        unit[0] - first_marker + GPT2.first_marker if unit[0] >= first_marker else number
        for unit, number in zip(units, numbered(units), strict=True)
    ]
    return language, numbers, dict(zip(numbers, units, strict=True)).__getitem__


def _observe(
    language: Language, pairs: Sequence[Pair], observer: Observer, batch_size: int
) -> list[Prediction]:
    from recovery_hf.core.language_model import start_ids
    from recovery_hf.decoding.bag_search import order_search
    from recovery_hf.decoding.probe import check_steppable
    from recovery_hf.models.prompt import Prefix, positions_of
    from recovery_hf.models.vocabulary import Respelling

    tokenizer = pairs[0].tokenizer if pairs else GPT2
    loaded = load(observer.observer_model, CAUSAL)
    network, vocabulary = loaded.model, Respelling(loaded.tokenizer, tokenizer)
    check_steppable(network)
    # The line is scored as a paragraph of its own: after the start token or EOS, and before a line break.
    start = Prefix(start_ids(loaded.tokenizer)[:1] or [vocabulary.eos], [0])
    end = list(filter(None, [vocabulary.encode("a\n")[len(vocabulary.encode("a")) :]]))
    texts: dict[int, str] = {}
    open_lines = {}
    for index, pair in enumerate(pairs):
        rule, given, units = _as_the_rule_sees(language, pair)
        blocks = [list(map(units, block)) for block in rule.source_blocks(given)]
        ids = [token for block in blocks for unit in block for token in unit]
        if all(len(set(block)) <= 1 for block in blocks):
            texts[index] = tokenizer.decode(ids)
            continue
        spelled = list(map(vocabulary.units, blocks))
        if sum(len(unit) for block in spelled for unit in block) < positions_of(network):
            open_lines[index] = [*spelled, end]
    orders = order_search(
        network,
        [start] * len(open_lines),
        list(open_lines.values()),
        beams=observer.observer_beams,
        batch_size=batch_size,
        renormalise=False,
    )
    texts.update(
        (index, vocabulary.text(order[: len(order) - sum(map(len, end))]))
        for index, order in zip(open_lines, orders, strict=True)
    )
    return [
        Prediction(pair, texts.get(index, ""), "observer", overlong=index not in texts)
        for index, pair in enumerate(pairs)
    ]
