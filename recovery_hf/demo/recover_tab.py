"""Recover: a model's reconstruction against the original, beside what doing nothing would score."""

from operator import ne
from typing import Any

import gradio as gr

from recovery_hf.corpora.passage import Passage
from recovery_hf.decoding.config import DECODERS, Search
from recovery_hf.decoding.predictions import Prediction
from recovery_hf.decoding.recover import predict
from recovery_hf.decoding.references import reference
from recovery_hf.decoding.systems import require
from recovery_hf.demo import pieces
from recovery_hf.demo.perturb_tab import demo_language, introduce, parser_note
from recovery_hf.demo.score_tab import METRIC_KEY, METRICS
from recovery_hf.demo.shelf import Shelved
from recovery_hf.demo.visitors import PARSING, OnGpu, answering, checked_number, checked_sentence
from recovery_hf.errors import RecoveryError, unknown
from recovery_hf.languages.base import Language
from recovery_hf.pairs.pair import Pair
from recovery_hf.pairs.perturb import pairs_of
from recovery_hf.report.markup import WORD_KEY, marked_words
from recovery_hf.report.tables import number
from recovery_hf.scoring.config import ScoreConfig
from recovery_hf.scoring.scores import score
from recovery_hf.study.sections.naming import title


def recover_tab(tab: gr.Tab, shelf: dict[str, Shelved], parser: str, on_gpu: OnGpu) -> None:
    languages = {name: demo_language(run.last.language.name, parser) for name, run in shelf.items()}
    scoring = ScoreConfig(METRICS, parser)

    @on_gpu
    def decode(name: str, step: int, pair: Pair, decoder: str) -> Prediction:
        return predict(shelf[name].checkpoints[step], [pair], decoder, Search())[0]

    def chosen(name: str) -> Shelved:
        if name not in shelf:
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
        names = {decoder: "model", "copy": "copy (floor)", "inverse": "inverse (ceiling)"}
        html = pieces.page(
            pieces.note(run.upbringing, "notice"),
            introduce(language),
            pieces.labelled(
                ("Original", pair.text),
                ("The model reads", pair.perturbed),
                (f"It writes, at step {step:,}", marked_words(found.prediction, pair.answer)),
                ("Copying gives", marked_words(predictions[1].prediction, pair.answer)),
            ),
            WORD_KEY,
            pieces.note("The model reached its length limit before it ended.", "notice") if found.cut else "",
            pieces.table(
                ["", *map(names.__getitem__, scores)],
                ([title(key), *(number(column[key]) for column in scores.values())] for key in scoring.keys),
            ),
            pieces.note(f"{METRIC_KEY} {parser_note(parser)}"),
        )
        facts = {"text": pair.text, "perturbed": pair.perturbed, "prediction": found.prediction, "step": step}
        return html, facts | {"cut": found.cut, "english_control": found.english_control, "scores": scores}

    def switch(name: str, text: str, current: str) -> tuple[Any, ...]:
        run = chosen(name)
        untouched = text in {other.example for other in shelf.values()}
        kept = current if current in run.decoders else run.decoders[0]
        return run.example if untouched else text, kept, gr.Slider(**_slider(run))

    name, first = next(iter(shelf.items()))
    # Loads the metric modules now, so that the first visitor does not wait for them.
    score(reference("copy", languages[name], [_pair(first, languages[name], first.example, 0)]), scoring)
    with gr.Row():
        sentence = gr.Textbox(first.example, label="Sentence", scale=6, min_width=280, max_lines=3)
        model = gr.Dropdown(list(shelf), value=name, label="Model", scale=3, min_width=250, filterable=False)
        seed = gr.Number(_telling_seed(first, languages[name]), label="Seed", scale=1, min_width=80)
    with gr.Row():
        hint = "free may write anything. bag may only reorder the input's own units."
        decoder = gr.Radio(list(DECODERS), value=first.decoders[0], label="Decoder", info=hint, min_width=280)
        # An API client does not switch models first, so the slider starts out wide enough for any of them.
        widest = max(2, *(len(run.checkpoints) for run in shelf.values()))
        checkpoint = gr.Slider(
            1, **_slider(first) | {"maximum": widest}, step=1, label="Checkpoint", min_width=280
        )
    button = gr.Button("Recover", variant="primary")
    view = gr.HTML(elem_id="recovered")
    work = answering(recover), [sentence, model, decoder, checkpoint, seed], [view, gr.JSON(visible=False)]
    shared = {"concurrency_id": "recover", "trigger_mode": "always_last", "show_progress": "minimal"}
    gr.on([button.click, sentence.submit, decoder.input, checkpoint.input, seed.change], *work, **shared)
    # ZeroGPU has no GPU at start-up, so the example is worked when the tab opens.
    switching = answering(switch), [model, sentence, decoder], [sentence, decoder, checkpoint]
    switched = gr.on([tab.select, model.change], *switching, api_visibility="private", show_progress="hidden")
    switched.success(*work, api_visibility="private", **shared)


def _pair(run: Shelved, language: Language, sentence: str, seed: int) -> Pair:
    """In the units that the model was trained on."""
    return pairs_of(language, [Passage(sentence)], seed, 0, run.last.line_tokenizer)[0]


def _telling_seed(run: Shelved, language: Language) -> int:
    """The early seed that moves the most tokens: another may leave nothing to recover. No model has a say."""

    def moved(seed: int) -> int:
        pair = _pair(run, language, run.example, seed)
        return sum(map(ne, pair.ids, pair.tokenizer.without_markers(pair.perturbed_ids)))

    return max(range(5), key=moved)


def _slider(run: Shelved) -> dict[str, Any]:
    count, steps = len(run.checkpoints), ", ".join(f"{step:,}" for step in run.checkpoints)
    info = (
        f"From early in training to the end: steps {steps}." if count > 1 else f"Only step {steps} was kept."
    )
    return {"maximum": max(count, 2), "value": count, "interactive": count > 1, "info": info}
