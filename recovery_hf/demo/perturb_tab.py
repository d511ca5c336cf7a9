"""Perturb: what a language does to a sentence's tokens and arcs. It needs no trained model."""

import re
from dataclasses import asdict
from typing import Any

import gradio as gr
from markupsafe import Markup

from recovery_hf.demo import pieces
from recovery_hf.demo.visitors import PARSING, answering, checked_number, checked_sentence
from recovery_hf.languages.base import Language
from recovery_hf.languages.grammars import TableGrammar
from recovery_hf.languages.options import ParserOptions
from recovery_hf.languages.phrase import PhraseShuffle, WithinPhraseShuffle
from recovery_hf.languages.registry import get_language, language_names
from recovery_hf.languages.trees import TreeLanguage
from recovery_hf.pairs.perturb import perturb_lines
from recovery_hf.report.markup import ARC_KEY, arc_diagram
from recovery_hf.scoring.arcs import pair_arcs
from recovery_hf.scoring.catalogue import CATALOGUE
from recovery_hf.scoring.modules import load_metric
from recovery_hf.standalone.pipelines import load_parser
from recovery_hf.standalone.tokens import UNITS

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


def parser_note(parser: str) -> str:
    """One sentence is too short to show its natural language, so the warning is always there."""
    return (
        f"The parser is for the language “{load_parser(parser).lang}”, and its arcs mean nothing in another."
    )


def perturb_tab(parser: str) -> None:
    def perturb(sentence: str, language: str, window: int, seed: int) -> tuple[str, dict[str, Any]]:
        """Put a sentence into a language. Gives HTML, and the pair with its arc statistics."""
        return perturb_units(sentence, language, window, seed, None)

    def perturb_units(
        sentence: str, language: str, window: int, seed: int, unit: str | None
    ) -> tuple[str, dict[str, Any]]:
        """As `perturb`, with a choice of what moves: token, word or character."""
        sentence, seed = checked_sentence(sentence), checked_number("seed", seed)
        if language in _WINDOWED:
            language += f"-w{checked_number('window', window, *_WINDOWS)}"
        with PARSING:
            return _explain(sentence, demo_language(language or "", parser), seed, unit, parser)

    def fit(name: str, unit: str) -> tuple[gr.Slider, gr.Radio]:
        """A rule that rewrites the line moves tokens alone, and a tree language starts out with words."""
        chosen = demo_language(f"{name}-w{_OPENING[2]}" if name in _WINDOWED else name or "", parser)
        unit = "word" if isinstance(chosen, TreeLanguage) else unit if chosen.permutes_ids else "token"
        return gr.Slider(visible=name in _WINDOWED), gr.Radio(value=unit, interactive=chosen.permutes_ids)

    names = [
        family if (family := re.sub(r"-w\d+$", "", name)) in _WINDOWED else name
        for name in language_names()
        if name != TableGrammar.name  # It needs a file of weights.
    ]
    with gr.Row():
        sentence = gr.Textbox(_OPENING[0], label="Sentence", scale=6, min_width=280, max_lines=3)
        language = gr.Dropdown(
            names, value=_OPENING[1], label="Language", scale=3, min_width=190, filterable=False
        )
        seed = gr.Number(_OPENING[3], label="Seed", scale=1, min_width=80)
    with gr.Row():
        unit = gr.Radio(list(UNITS), value="token", label="Unit", info="What the rule moves.", min_width=280)
        hint = "Units that are shuffled together."
        window = gr.Slider(
            *_WINDOWS, _OPENING[2], step=1, label="Window", info=hint, visible=False, min_width=280
        )
    button = gr.Button("Perturb", variant="primary")
    # Worked out now, which also warms the parser up.
    view = gr.HTML(perturb(*_OPENING)[0], elem_id="perturbed")
    inputs, outputs = [sentence, language, window, seed], [view, gr.JSON(visible=False)]
    work = answering(perturb_units), [*inputs, unit], outputs
    shared = {"concurrency_id": "perturb", "trigger_mode": "always_last", "show_progress": "minimal"}
    fitted = language.change(
        answering(fit), [language, unit], [window, unit], api_visibility="private", queue=False
    )
    fitted.success(*work, api_visibility="private", **shared)
    triggers = [button.click, sentence.submit, window.change, seed.change, unit.input]
    gr.on(triggers, *work, api_visibility="private", **shared)
    # For API clients alone, whose calls have no unit.
    gr.Button(visible=False).click(answering(perturb), inputs, outputs, concurrency_id="perturb")


def _explain(
    sentence: str, language: Language, seed: int, unit: str | None, parser: str
) -> tuple[str, dict[str, Any]]:
    [pair] = perturb_lines(language, [sentence], seed, unit=unit)
    parse = pair_arcs(pair, parser)
    arcs = [(arc.dependent, arc.head, arc.relation) for arc in parse.arcs]
    before = load_metric("average_dependency_length").compute(predictions=[sentence], parser=parser)["adl"]
    after = load_metric("arc_survival").compute(
        predictions=[pair.perturbed],
        references=[sentence],
        parser=parser,
        convention="exact",
        order=[pair.order],
        trees=pair.tree and [pair.tree],
        **pair.tokenizer.entry,
    )
    inverse = (
        "The rule has an exact inverse, so nothing is lost: it is only hard to learn."
        if language.invertible
        else "The rule has no exact inverse, so getting the sentence back takes a guess."
    )
    figures = pieces.tiles(
        (
            "Dependency length (ADL)",
            f"{before:.2f} → {after['input_adl']:.2f}",
            f"{CATALOGUE['exact_input_adl'].definition} Human languages keep this short.",
        ),
        (
            "Surviving arcs",
            f"{after['surviving_arcs']:.2f}",
            CATALOGUE["exact_surviving_arcs"].definition,
        ),
    )
    follows = (
        ""
        if pair.tokenizer.unit == "word"
        else f"Each word goes where its first {pair.tokenizer.unit} went. "
    )
    html = pieces.page(
        introduce(language, f" {inverse}"),
        Markup('<div class="columns"><div>{}{}{}</div>{}</div>').format(
            pieces.heading(f"The {pair.tokenizer.unit}s move"),
            pieces.moving_tokens(pair, language.markers),
            pieces.labelled(("A model reads", pair.perturbed)),
            figures if arcs else pieces.note("This sentence has no arcs to measure. Try a longer one."),
        ),
        Markup('<div class="pair"><div>{}{}</div><div>{}{}</div></div>').format(
            pieces.heading("Arcs before"),
            arc_diagram(parse.words, arcs),
            pieces.heading("The same arcs after"),
            arc_diagram(parse.words, arcs, parse.ranks),
        ),
        ARC_KEY,
        pieces.note(
            f"An arc joins a word to its head, the word that it depends on. {follows}{parser_note(parser)}"
        ),
    )
    keys = ("input_adl", "surviving_arcs", "direction_kept", "length_kept", "signature")
    return html, {
        "language": language.name,
        **asdict(pair),
        "adl": before,
        **{key: after[key] for key in keys},
    }
