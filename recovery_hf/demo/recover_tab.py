"""Recover: a model's reconstruction against the original, beside what doing nothing would score."""

from collections.abc import Sequence
from typing import Any

import gradio as gr

from recovery_hf.core.errors import RecoveryError, unknown
from recovery_hf.corpora.passage import Passage
from recovery_hf.decoding.config import Search
from recovery_hf.decoding.predictions import Prediction, copy_text
from recovery_hf.decoding.recover import predict, reference
from recovery_hf.decoding.systems import DECODERS, REFERENCES, SYSTEMS, objection, require
from recovery_hf.demo.answers import check_suits_model, demo_language, explained, introduce, parser_for
from recovery_hf.demo.loaded_models import LoadedRun
from recovery_hf.demo.visitors import (
    PARSING,
    Answer,
    OnGpu,
    answering,
    checked_number,
    checked_sentence,
    endpoint,
    on_change,
)
from recovery_hf.languages.base import Language
from recovery_hf.languages.registry import get_language
from recovery_hf.pairs.examples import EXAMPLE, is_random
from recovery_hf.pairs.pair import Pair
from recovery_hf.pairs.perturb import pairs_of
from recovery_hf.report import pieces
from recovery_hf.report.pieces import WORD_KEY, marked_words
from recovery_hf.report.sentence import broken_characters
from recovery_hf.report.tables import number
from recovery_hf.scoring.arcs import settled_for
from recovery_hf.scoring.catalogue import title
from recovery_hf.scoring.config import ScoreConfig
from recovery_hf.scoring.scores import score

# Each system's value of each metric.
Scores = dict[str, dict[str, float | None]]
_QUICK_REFERENCES = [name for name in REFERENCES if not SYSTEMS[name].test_only]


def recover_tab(tab: gr.Tab, runs: dict[str, LoadedRun], parsers: Sequence[str], on_gpu: OnGpu) -> None:
    has_seed = {name: is_random(get_language(run.last.language.name)) for name, run in runs.items()}

    @on_gpu
    def decode(name: str, step: int, pair: Pair, decoder: str) -> Prediction:
        return predict(runs[name].checkpoints[step], [pair], decoder, Search())[0]

    def chosen(name: str) -> LoadedRun:
        if not isinstance(name, str) or name not in runs:
            raise unknown("model", str(name), runs)
        return runs[name]

    def recover(sentence: str, model: str, decoder: str, checkpoint: int, seed: int) -> Answer:
        """Perturb a sentence and restore it. Checkpoints count from 1. Gives HTML, and the scores."""
        run, sentence = chosen(model), checked_sentence(sentence)
        seed = checked_number("seed", seed) if has_seed[model] else 0
        step = list(run.checkpoints)[checked_number("checkpoint", checkpoint, 1, len(run.checkpoints)) - 1]
        require(decoder, run.last.language, run.last.objective)
        lang = run.last.lang
        if sentence not in run.examples:
            check_suits_model(sentence, lang)
        parser = parser_for(lang, parsers)
        language = demo_language(run.last.language.name, lang, parser)
        with PARSING:
            [pair] = pairs_of(language, [Passage(sentence)], seed, 0, run.last.line_tokenizer, lang)
        if broken_characters(pair):
            raise RecoveryError("This model's unit, token, would break characters of this sentence apart.")
        found = decode(model, step, pair, decoder)
        if found.overlong:
            raise RecoveryError("The sentence is too long for this model. Give a shorter one.")
        scores = _scores(found, language, parser)
        facts = {"text": pair.text, "perturbed": pair.perturbed, "prediction": found.prediction, "step": step}
        facts |= {"cut": found.cut, "english_control": found.english_control, "scores": scores}
        return _explain(run, language, found, step, scores), facts

    def switch(name: str, text: str, decoder: str) -> tuple[Any, ...]:
        """The sentence and the decoder stay, if they suit the new model."""
        run = chosen(name)
        others = [other for other in runs.values() if other.last.origin.corpus != run.last.origin.corpus]
        is_foreign = any(text in other.examples for other in others)
        return (
            next(iter(run.examples), "") if is_foreign else text,
            decoder if decoder in run.decoders else run.decoders[0],
            _slider(run),
            gr.Number(visible=has_seed[name]),
            gr.Dataset(samples=[[line] for line in run.examples], visible=bool(run.examples)),
        )

    name, first = next(iter(runs.items()))
    with gr.Row():
        opening = next(iter(first.examples), "")
        sentence = gr.Textbox(opening, label="Sentence", scale=6, min_width=280, max_lines=3)
        model = gr.Dropdown(list(runs), value=name, label="Model", scale=3, min_width=250, filterable=False)
        seed = gr.Number(0, label="Seed", scale=1, min_width=80, visible=has_seed[name])
    samples, label = [[line] for line in first.examples], "Sentences of the kind that it knows"
    offered = gr.Dataset(
        components=[sentence], samples=samples, type="index", label=label, visible=bool(samples)
    )
    with gr.Row():
        hint = "free may write anything. bag may only reorder the input's own units."
        decoder = gr.Radio(list(DECODERS), value=first.decoders[0], label="Decoder", info=hint, min_width=280)
        checkpoint = _slider(first)
    button = gr.Button("Recover", variant="primary")
    view = gr.HTML(elem_id="recovered")

    quiet = {"api_visibility": "private", "show_progress": "hidden"}
    kept = [sentence, decoder]
    switched = model.change(answering(switch), [model, *kept], [*kept, checkpoint, seed, offered], **quiet)
    example = answering(lambda name, number: chosen(name).examples[number])
    picked = offered.click(example, [model, offered], sentence, **quiet)
    asked = [button.click, sentence.submit, decoder.input, switched.success, picked.success]
    # ZeroGPU has no GPU at start-up, so the example is worked when the tab opens.
    typed = [tab.select, checkpoint.change, seed.change]
    inputs = [sentence, model, decoder, checkpoint, seed]
    on_change(asked, typed, recover, inputs, view)
    steps = gr.Number(checkpoint.value, visible=False)  # The slider has the range of one model alone.
    endpoint(recover, [gr.Textbox(opening or EXAMPLE, visible=False), model, decoder, steps, seed], view)


def _slider(run: LoadedRun) -> gr.Slider:
    count, steps = len(run.checkpoints), ", ".join(f"{step:,}" for step in run.checkpoints)
    info = f"From early to late in training: steps {steps}." if count > 1 else f"Only step {steps} was kept."
    return gr.Slider(1, max(count, 2), count, step=1, label="Checkpoint", info=info, interactive=count > 1)


def _scores(found: Prediction, language: Language, parser: str | None) -> Scores:
    """The model's, then those of the references that apply."""
    names = [name for name in _QUICK_REFERENCES if not objection(name, language.info)]
    predictions = [found, *(reference(name, language, [found.pair])[0] for name in names)]
    with PARSING:
        config = settled_for([found.pair], ScoreConfig(parser=parser, perplexity_model=None))
        return {line.system: {s.metric: s.value for s in score([line], config)} for line in predictions}


def _explain(run: LoadedRun, language: Language, found: Prediction, step: int, scores: Scores) -> str:
    pair, metrics = found.pair, list(scores[found.system])
    headings = {found.system: "model", "copy": "copy (floor)", "inverse": "inverse (ceiling)"}
    return pieces.page(
        pieces.note(run.description, "notice"),
        introduce(language),
        pieces.labelled(
            ("Original", pair.text),
            ("The model reads", pair.perturbed),
            (f"It writes, at step {step:,}", marked_words(found.prediction, pair.answer)),
            ("Copying gives", marked_words(copy_text(pair), pair.answer)),
        ),
        WORD_KEY,
        pieces.note("The model reached its length limit before it ended.", "notice") if found.cut else "",
        pieces.table(
            ["", *(headings.get(system, system) for system in scores)],
            ([title(key), *(number(column[key]) for column in scores.values())] for key in metrics),
        ),
        explained(" ".join([language.info.description, *map(title, metrics), "copy checkpoint step"])),
    )
