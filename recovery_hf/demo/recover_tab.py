"""Recover: a model's reconstruction against the original, beside what doing nothing would score."""

from operator import ne
from typing import Any

import gradio as gr

from recovery_hf.core.errors import RecoveryError, unknown
from recovery_hf.corpora.passage import Passage
from recovery_hf.decoding.config import DECODERS, Search
from recovery_hf.decoding.predictions import Prediction
from recovery_hf.decoding.recover import predict
from recovery_hf.decoding.references import reference
from recovery_hf.decoding.systems import require
from recovery_hf.demo.examples import stock_sentences
from recovery_hf.demo.perturb_tab import demo_language
from recovery_hf.demo.recover_view import recovery_html
from recovery_hf.demo.score_tab import METRICS
from recovery_hf.demo.shelf import Shelved
from recovery_hf.demo.visitors import (
    PARSING,
    OnGpu,
    answering,
    checked_number,
    checked_sentence,
    endpoint,
    on_change,
)
from recovery_hf.languages.base import Language
from recovery_hf.languages.examples import is_random
from recovery_hf.pairs.pair import Pair
from recovery_hf.pairs.perturb import pairs_of
from recovery_hf.scoring.config import ScoreConfig
from recovery_hf.scoring.scores import score


def recover_tab(tab: gr.Tab, shelf: dict[str, Shelved], parser: str, on_gpu: OnGpu) -> None:
    languages = {name: demo_language(run.last.language.name, parser) for name, run in shelf.items()}
    scoring = ScoreConfig(METRICS, parser)

    @on_gpu
    def decode(name: str, step: int, pair: Pair, decoder: str) -> Prediction:
        return predict(shelf[name].checkpoints[step], [pair], decoder, Search())[0]

    def chosen(name: str) -> Shelved:
        if not isinstance(name, str) or name not in shelf:
            raise unknown("model", str(name), shelf)
        return shelf[name]

    def recover(
        sentence: str, model: str, decoder: str, checkpoint: int, seed: int
    ) -> tuple[str, dict[str, Any]]:
        """Perturb a sentence and restore it. Checkpoints count from 1. Gives HTML, and the scores."""
        run, sentence, seed = chosen(model), checked_sentence(sentence), checked_number("seed", seed)
        step = list(run.checkpoints)[checked_number("checkpoint", checkpoint, 1, len(run.checkpoints)) - 1]
        if decoder not in DECODERS:
            raise unknown("decoder", str(decoder), DECODERS)
        require(decoder, run.last.language, run.last.objective)
        language = languages[model]
        with PARSING:
            pair = _pair(run, language, sentence, seed)
        found = decode(model, step, pair, decoder)
        if found.overlong:
            raise RecoveryError("The sentence is too long for this model. Give a shorter one.")
        predictions = [found, *reference("copy", language, [pair])]
        predictions += reference("inverse", language, [pair]) if language.invertible else []
        with PARSING:
            scores = {p.system: {s.metric: s.value for s in score([p], scoring)} for p in predictions}
        facts = {"text": pair.text, "perturbed": pair.perturbed, "prediction": found.prediction, "step": step}
        facts |= {"cut": found.cut, "english_control": found.english_control, "scores": scores}
        return recovery_html(run, language, found, step, scores, parser), facts

    def draw(sentence: str, model: str, decoder: str, checkpoint: int, seed: int) -> str:
        chosen(model)
        return recover(sentence, model, decoder, checkpoint, seed if is_random(languages[model]) else 0)[0]

    def switch(name: str, text: str, decoder: str, checkpoint: Any, earlier: str) -> tuple[Any, ...]:
        """What the visitor chose is kept, as far as the new model has it. The last checkpoint stays last."""
        run, before = chosen(name), chosen(earlier)
        is_foreign = text in before.examples.lines and run.last.origin.corpus != before.last.origin.corpus
        is_early = checkpoint in range(1, min(len(run.checkpoints), len(before.checkpoints)))
        return (
            run.examples.lines[0] if is_foreign else text,
            decoder if decoder in run.decoders else run.decoders[0],
            gr.Slider(**_slider(run), value=checkpoint if is_early else len(run.checkpoints)),
            gr.Number(visible=is_random(languages[name])),
            gr.Dataset(samples=_samples(run)),
            name,
        )

    def example(name: str, number: int) -> str:
        return chosen(name).examples.lines[number]

    name, first = next(iter(shelf.items()))
    stock = stock_sentences(first.last.origin.synthetic)[0]
    # Loads the metric modules now, so that the first visitor does not wait for them.
    score(reference("copy", languages[name], [_pair(first, languages[name], stock, 0)]), scoring)
    with gr.Row():
        sentence = gr.Textbox(first.examples.lines[0], label="Sentence", scale=6, min_width=280, max_lines=3)
        model = gr.Dropdown(list(shelf), value=name, label="Model", scale=3, min_width=250, filterable=False)
        seed = gr.Number(0, label="Seed", scale=1, min_width=80, visible=is_random(languages[name]))
    label = "Sentences of the kind that it knows"
    offered = gr.Dataset(components=[sentence], samples=_samples(first), type="index", label=label)
    with gr.Row():
        hint = "free may write anything. bag may only reorder the input's own units."
        decoder = gr.Radio(list(DECODERS), value=first.decoders[0], label="Decoder", info=hint, min_width=280)
        last = len(first.checkpoints)
        checkpoint = gr.Slider(1, **_slider(first), value=last, step=1, label="Checkpoint", min_width=280)
    button = gr.Button("Recover", variant="primary")
    view, shown = gr.HTML(elem_id="recovered"), gr.State(name)

    quiet = {"api_visibility": "private", "show_progress": "hidden"}
    switched = model.change(
        answering(switch),
        [model, sentence, decoder, checkpoint, shown],
        [sentence, decoder, checkpoint, seed, offered, shown],
        **quiet,
    )
    picked = offered.click(answering(example), [model, offered], sentence, **quiet)
    # ZeroGPU has no GPU at start-up, so the example is worked when the tab opens.
    asked = [tab.select, button.click, sentence.submit, decoder.input, switched.success, picked.success]
    inputs = [sentence, model, decoder, checkpoint, seed]
    on_change(asked, [checkpoint.change, seed.change], draw, inputs, view, "recover")

    # API clients have defaults of their own, and a slider that is wide enough for any model.
    widest = max(2, *(len(run.checkpoints) for run in shelf.values()))
    inputs = [
        gr.Textbox(stock, visible=False),
        model,
        decoder,
        gr.Slider(1, widest, last, step=1, visible=False),
        gr.Number(_telling_seed(first, languages[name], stock), visible=False),
    ]
    endpoint(recover, inputs, "recover")


def _pair(run: Shelved, language: Language, sentence: str, seed: int) -> Pair:
    """In the units that the model was trained on."""
    return pairs_of(language, [Passage(sentence)], seed, 0, run.last.line_tokenizer)[0]


def _telling_seed(run: Shelved, language: Language, sentence: str) -> int:
    """The early seed that moves the most tokens: another may leave nothing to recover. No model has a say."""

    def moved(seed: int) -> int:
        pair = _pair(run, language, sentence, seed)
        return sum(map(ne, pair.ids, pair.tokenizer.without_markers(pair.perturbed_ids)))

    return max(range(5), key=moved)


def _samples(run: Shelved) -> list[list[str]]:
    return [[line] for line in run.examples.lines]


def _slider(run: Shelved) -> dict[str, Any]:
    count, steps = len(run.checkpoints), ", ".join(f"{step:,}" for step in run.checkpoints)
    info = (
        f"From early in training to the end: steps {steps}." if count > 1 else f"Only step {steps} was kept."
    )
    return {"maximum": max(count, 2), "interactive": count > 1, "info": info}
