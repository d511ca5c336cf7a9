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
from recovery_hf.pairs.perturb import perturb_lines
from recovery_hf.report.markup import ARC_KEY, arc_diagram
from recovery_hf.scoring.arcs import pair_arcs
from recovery_hf.scoring.catalogue import CATALOGUE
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
    def perturb(sentence: str, language: str, window: int, seed: int) -> tuple[str, dict[str, Any]]:
        """Put a sentence into a language. Gives HTML, and the pair with its arc statistics."""
        sentence, seed = checked_sentence(sentence), checked_number("seed", seed)
        if language in _WINDOWED:
            language += f"-w{checked_number('window', window, *_WINDOWS)}"
        with PARSING:
            return _explain(sentence, demo_language(language or "", parser), seed, parser)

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
    window = gr.Slider(
        *_WINDOWS,
        _OPENING[2],
        step=1,
        label="Window",
        info="Tokens that are shuffled together.",
        visible=False,
    )
    button = gr.Button("Perturb", variant="primary")
    # Worked out now, which also warms the parser up.
    view = gr.HTML(perturb(*_OPENING)[0], elem_id="perturbed")
    language.change(
        lambda name: gr.Slider(visible=name in _WINDOWED),
        language,
        window,
        api_visibility="private",
        queue=False,
    )
    gr.on(
        [button.click, sentence.submit, language.change, window.change, seed.change],
        answering(perturb),
        [sentence, language, window, seed],
        [view, gr.JSON(visible=False)],
        trigger_mode="always_last",
        show_progress="minimal",
    )


def _explain(sentence: str, language: Language, seed: int, parser: str) -> tuple[str, dict[str, Any]]:
    [pair] = perturb_lines(language, [sentence], seed)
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
    html = pieces.page(
        introduce(language, f" {inverse}"),
        Markup('<div class="columns"><div>{}{}{}</div>{}</div>').format(
            pieces.heading("The tokens move"),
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
            "An arc joins a word to its head, the word that it depends on. "
            "Each word goes where its first token went."
        ),
    )
    keys = ("input_adl", "surviving_arcs", "direction_kept", "length_kept", "signature")
    return html, {
        "language": language.name,
        **asdict(pair),
        "adl": before,
        **{key: after[key] for key in keys},
    }
