"""Perturb: what a language does to a sentence's units and arcs. It needs no trained model."""

import re
from collections.abc import Sequence
from typing import Any

import gradio as gr

from recovery_hf.core.errors import unknown
from recovery_hf.core.lang import find_lang
from recovery_hf.demo import answers, visitors
from recovery_hf.demo.visitors import PARSING, PRIVATE, Answer
from recovery_hf.languages.base import Language
from recovery_hf.languages.registry import get_language
from recovery_hf.pairs.examples import is_random
from recovery_hf.pairs.pair import Pair
from recovery_hf.pairs.perturb import perturb_lines
from recovery_hf.report import pieces
from recovery_hf.report.pictures import ARC_KEY, moving_units
from recovery_hf.report.sentence import counted_damage, sentence_arcs
from recovery_hf.scoring.config import ScoreConfig
from recovery_hf.scoring.damage import damage, natural_lengths

_SENTENCE, _LANGUAGE, _WINDOW = "The old dog sees a cat in the park.", "full-shuffle", 3
_WINDOWED = ("local-shuffle", "deterministic-local-shuffle")
_WINDOWS = range(2, 11)
# `token` would break characters, and otherwise moves what `subword` moves.
_UNITS = ["word", "subword", "character"]


def perturb_tab(parsers: Sequence[str]) -> None:
    families = {name: re.sub(r"-w\d+$", "", name) for name in answers.offered_languages()}
    names = [family if family in _WINDOWED else name for name, family in families.items()]

    def full_name(name: str, window: int) -> str:
        if name not in names:
            raise unknown("language", str(name), names)
        return f"{name}-w{visitors.checked_number('window', window, _WINDOWS)}" if name in _WINDOWED else name

    def perturb(sentence: str, language: str, window: int, seed: int, lang: str, unit: str) -> Answer:
        """Put a sentence into a language. Gives HTML, and the pair with its arc statistics."""
        sentence = visitors.checked_sentence(sentence)
        if unit not in (*_UNITS, "default"):
            raise unknown("unit", str(unit), _UNITS)
        lang = answers.given_lang(lang) or find_lang([sentence])
        parser = answers.parser_for(lang, parsers)
        rule = answers.demo_language(full_name(language, window), lang, parsers)
        seed = visitors.checked_number("seed", seed) if is_random(rule) else 0
        chosen = unit if unit != "default" and rule.permutes_ids else None
        with PARSING:
            [pair] = perturb_lines(rule, [sentence], seed, unit=chosen, lang=lang)
            values = _arc_values(pair, rule, parser) if parser else {}
            return _explain(pair, rule, parser), {"language": rule.name, **pair.row, **values}

    def fit(name: str) -> tuple[gr.Slider, gr.Number, gr.Radio]:
        """A rule that rewrites the line has no choice of unit."""
        rule = get_language(full_name(name, _WINDOW))
        has_window, has_seed, has_unit = name in _WINDOWED, is_random(rule), rule.permutes_ids
        return gr.Slider(visible=has_window), gr.Number(visible=has_seed), gr.Radio(visible=has_unit)

    with gr.Row():
        sentence = answers.sentence_box(_SENTENCE)
        language = answers.menu("Impossible language", names, _LANGUAGE)
        seed = answers.seed_box(is_random(get_language(_LANGUAGE)))
    with gr.Row():
        hint = "What the rule moves. A subword is a word or a piece of one, as a model reads it."
        unit = gr.Radio(_UNITS, value="word", label="Unit", info=hint, scale=5, min_width=280)
        hint, ends = "Units that are shuffled together.", (_WINDOWS[0], _WINDOWS[-1])
        window = gr.Slider(*ends, _WINDOW, step=1, label="Window", info=hint, visible=False, scale=3)
        lang = answers.lang_box()
    button = gr.Button("Perturb", variant="primary")
    # Worked out now, which also warms the parser up.
    view = gr.HTML(perturb(_SENTENCE, _LANGUAGE, _WINDOW, 0, "", "word")[0], elem_id="perturbed")
    inputs = [sentence, language, window, seed, lang]
    fitted = language.change(visitors.answering(fit), language, [window, seed, unit], queue=False, **PRIVATE)
    events = [button.click, lang.submit, unit.change, fitted.success, window.change, seed.change]
    visitors.on_change(events, perturb, [*inputs, unit], view)
    # API clients get the unit that `recovery-hf perturb` would choose.
    visitors.endpoint(perturb, [*inputs, gr.Textbox("default", visible=False)], view)


def _explain(pair: Pair, language: Language, parser: str | None) -> str:
    perturbed = answers.plain_markers(pair.perturbed, language)
    opening = [answers.introduce(language), pieces.labelled(("Perturbed", perturbed))]
    markers = [answers.plain_markers(marker, language) for marker in language.markers]
    moves = f"The {pair.tokenizer.unit}s move", moving_units(pair, markers)
    terms = f"{language.info.description} {pair.tokenizer.unit}"
    parse, note = sentence_arcs(pair, parser) if parser else (None, "")
    if parse is None:
        return pieces.page(
            *opening, pieces.side_by_side(moves), answers.lang_note(pair.lang, None), answers.explained(terms)
        )
    counts = counted_damage(parse)
    return pieces.page(
        *opening,
        pieces.tiles(*counts) if counts else pieces.note("This sentence has no arcs. Try a longer one."),
        pieces.side_by_side(moves),
        pieces.side_by_side(*pieces.arcs_before_and_after(parse)),
        ARC_KEY,
        answers.lang_note(pair.lang, parser, note),
        answers.explained(f"{terms} arc relation parser", relations=(arc.relation for arc in parse.arcs)),
    )


def _arc_values(pair: Pair, language: Language, parser: str) -> dict[str, Any]:
    """The original's ADL and the damage to its arcs, as `recovery-hf damage` measures them."""
    config = ScoreConfig(parser=parser, perplexity_model=None, lang=pair.lang)
    arcs = [score for score in damage([pair], language, config) if score.metric.startswith("exact_")]
    before = natural_lengths([pair], config)[0]
    values = {score.metric.removeprefix("exact_"): score.value for score in arcs}
    return values | {"adl": before.value, "signature": before.signature}
