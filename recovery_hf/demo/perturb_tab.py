"""Perturb: what a language does to a sentence's units and arcs. It needs no trained model."""

import re
from dataclasses import asdict
from typing import Any

import gradio as gr
from markupsafe import Markup

from recovery_hf.core.errors import unknown
from recovery_hf.core.tokens import UNITS
from recovery_hf.demo.terms import explained
from recovery_hf.demo.visitors import (
    PARSING,
    answering,
    checked_number,
    checked_sentence,
    endpoint,
    on_change,
)
from recovery_hf.languages.base import Language
from recovery_hf.languages.examples import is_random
from recovery_hf.languages.grammars import TableGrammar
from recovery_hf.languages.options import ParserOptions
from recovery_hf.languages.phrase import PhraseShuffle, WithinPhraseShuffle
from recovery_hf.languages.registry import get_language, language_names
from recovery_hf.languages.trees import TreeLanguage
from recovery_hf.pairs.pair import Pair
from recovery_hf.pairs.perturb import perturb_lines
from recovery_hf.report import pieces
from recovery_hf.report.arc_counts import arcs_note, counted_damage
from recovery_hf.report.arcs import ARC_KEY
from recovery_hf.report.threads import broken_characters, moving_units
from recovery_hf.scoring.arcs import pair_arcs
from recovery_hf.scoring.modules import load_metric

_OPENING = ("The old dog sees a cat in the park.", "full-shuffle", 3, 0)
_WINDOWED = ("local-shuffle", "deterministic-local-shuffle")
_WINDOWS = (2, 10)


def demo_language(name: str, parser: str) -> Language:
    """benepar is too slow to wait for, so phrases come from the dependency parse."""
    return get_language(name, ParserOptions(parser=parser, phrases="dependency"))


def introduce(language: Language, more: str = "") -> Markup:
    phrases = isinstance(language, PhraseShuffle | WithinPhraseShuffle)
    text = language.info.description + " Here the phrases are read off a dependency parse." * phrases
    return Markup("<p><strong>{}.</strong> {}{}</p>").format(language.name, text, more)


def perturb_tab(parser: str) -> None:
    names = [
        family if (family := re.sub(r"-w\d+$", "", name)) in _WINDOWED else name
        for name in language_names()
        if name != TableGrammar.name  # It needs a file of weights.
    ]

    def chosen(name: str, window: int) -> Language:
        if name not in names:
            raise unknown("language", str(name), names)
        suffix = f"-w{checked_number('window', window, *_WINDOWS)}" if name in _WINDOWED else ""
        return demo_language(name + suffix, parser)

    def perturb(sentence: str, language: str, window: int, seed: int) -> tuple[str, dict[str, Any]]:
        """Put a sentence into a language. Gives HTML, and the pair with its arc statistics."""
        rule, sentence, seed = (
            chosen(language, window),
            checked_sentence(sentence),
            checked_number("seed", seed),
        )
        with PARSING:
            [pair] = perturb_lines(rule, [sentence], seed)
            return _explain(pair, rule, parser), {
                "language": rule.name,
                **asdict(pair),
                **_values(pair, parser),
            }

    def draw(sentence: str, language: str, window: int, seed: int, unit: str | None) -> str:
        rule, sentence = chosen(language, window), checked_sentence(sentence)
        seed = checked_number("seed", seed) if is_random(rule) else 0
        with PARSING:
            return _explain(perturb_lines(rule, [sentence], seed, unit=unit)[0], rule, parser)

    def fit(name: str, unit: str) -> tuple[gr.Slider, gr.Number, gr.Radio]:
        """A rule that rewrites the line moves tokens alone, and a tree language starts out with words."""
        rule = chosen(name, _OPENING[2])
        unit = "word" if isinstance(rule, TreeLanguage) else unit if rule.permutes_ids else "token"
        return (
            gr.Slider(visible=name in _WINDOWED),
            gr.Number(visible=is_random(rule)),
            gr.Radio(value=unit, interactive=rule.permutes_ids),
        )

    with gr.Row():
        sentence = gr.Textbox(_OPENING[0], label="Sentence", scale=6, min_width=280, max_lines=3)
        language = gr.Dropdown(
            names, value=_OPENING[1], label="Language", scale=3, min_width=190, filterable=False
        )
        seed = gr.Number(_OPENING[3], label="Seed", scale=1, min_width=80)
    with gr.Row():
        hint = "What the rule moves. A token is a word or a piece of one, as a model reads it."
        unit = gr.Radio(list(UNITS), value="token", label="Unit", info=hint, min_width=280)
        hint = "Units that are shuffled together."
        window = gr.Slider(
            *_WINDOWS, _OPENING[2], step=1, label="Window", info=hint, visible=False, min_width=280
        )
    button = gr.Button("Perturb", variant="primary")
    # Worked out now, which also warms the parser up.
    view = gr.HTML(draw(*_OPENING, None), elem_id="perturbed")
    inputs = [sentence, language, window, seed]
    fitted = language.change(
        answering(fit), [language, unit], [window, seed, unit], api_visibility="private", queue=False
    )
    asked, typed = [button.click, sentence.submit, unit.input, fitted.success], [window.change, seed.change]
    on_change(asked, typed, draw, [*inputs, unit], view, "perturb")
    endpoint(perturb, inputs, "perturb")


def _explain(pair: Pair, language: Language, parser: str) -> str:
    parse = pair_arcs(pair, parser)
    inverse = (
        " The rule can be undone exactly, so nothing is lost."
        if language.invertible
        else " The rule cannot be undone exactly, so getting the sentence back takes a guess."
    )
    counts, broken, unit = counted_damage(parse), broken_characters(pair), pair.tokenizer.unit
    return pieces.page(
        introduce(language, inverse),
        pieces.labelled(("A model reads", pair.perturbed)),
        pieces.note(broken, "notice") if broken else "",
        pieces.tiles(*counts) if counts else pieces.note("This sentence has no arcs. Try a longer one."),
        pieces.side_by_side(
            (f"The {unit}s move", moving_units(pair, language.markers)), *pieces.arcs_before_and_after(parse)
        ),
        ARC_KEY,
        pieces.note(arcs_note(pair, parser)),
        explained(
            f"{language.info.description} {unit} arc relation parser",
            relations=(arc.relation for arc in parse.arcs),
        ),
    )


def _values(pair: Pair, parser: str) -> dict[str, Any]:
    """What the metric modules make of the pair."""
    before = load_metric("average_dependency_length").compute(predictions=[pair.text], parser=parser)
    after = load_metric("arc_survival").compute(
        predictions=[pair.perturbed],
        references=[pair.text],
        parser=parser,
        convention="exact",
        order=[pair.order],
        trees=pair.tree and [pair.tree],
        **pair.tokenizer.entry,
    )
    keys = ("input_adl", "surviving_arcs", "direction_kept", "length_kept", "signature")
    return {"adl": before["adl"], **{key: after[key] for key in keys}}
