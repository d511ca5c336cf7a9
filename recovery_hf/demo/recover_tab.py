"""Recover: a sentence is scrambled, and `observer` or a trained model tries to get it back."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import gradio as gr

from recovery_hf.core.errors import RecoveryError, unknown
from recovery_hf.core.lang import find_lang
from recovery_hf.core.loading import CAUSAL, load, public_name
from recovery_hf.core.reordering import model_lang
from recovery_hf.corpora.passage import Passage
from recovery_hf.decoding.config import Observer, Search
from recovery_hf.decoding.predictions import Prediction
from recovery_hf.decoding.recover import predict, reference
from recovery_hf.decoding.systems import DECODERS, REFERENCES, SYSTEMS, objection, require
from recovery_hf.demo import answers, visitors
from recovery_hf.demo.loaded_models import LoadedRun, training_note
from recovery_hf.demo.visitors import PARSING, PRIVATE, Answer, OnGpu, answering, checked_number
from recovery_hf.languages.base import Language
from recovery_hf.languages.registry import get_language
from recovery_hf.pairs.examples import is_random
from recovery_hf.pairs.pair import Pair, source_units
from recovery_hf.pairs.perturb import pairs_of, perturb_lines
from recovery_hf.report import pieces
from recovery_hf.report.sentence import broken_characters
from recovery_hf.report.tables import number
from recovery_hf.scoring.arcs import as_written, settled_for
from recovery_hf.scoring.catalogue import title
from recovery_hf.scoring.config import ScoreConfig
from recovery_hf.scoring.scores import score

_OBSERVER, _LANGUAGE = "observer", "nondeterministic-shuffle"
_SENTENCE = "My sister never walks home in the rain."
_EXAMPLE = (_SENTENCE, _LANGUAGE, 0)
_QUICK_REFERENCES = [name for name in REFERENCES if not SYSTEMS[name].test_only]
_HEADINGS = {**dict.fromkeys(DECODERS, "model"), "copy": "copy (floor)", "inverse": "inverse (ceiling)"}


def recover_tab(
    app: gr.Blocks, runs: dict[str, LoadedRun], observer_model: str, parsers: Sequence[str], on_gpu: OnGpu
) -> None:
    observer_lang = model_lang(observer_model, load(observer_model, CAUSAL).model.config)
    # Told an invertible rule, `observer` would have nothing to guess.
    rules = map(get_language, answers.offered_languages())
    languages = [rule.name for rule in rules if rule.permutes_ids and not rule.invertible]

    @on_gpu
    def decode(name: str, step: int, pair: Pair, decoder: str) -> Prediction:
        return predict(runs[name].checkpoints[step], [pair], decoder, Search())[0]

    @on_gpu
    def observe(language: str, pair: Pair) -> Prediction:
        return reference(_OBSERVER, language, [pair], Observer(observer_model=observer_model))[0]

    def by_observer(sentence: str, name: str, seed: int) -> Answer:
        if name not in languages:
            raise unknown("language", str(name), languages)
        answers.check_suits_model(sentence, observer_lang)
        lang = find_lang([sentence])
        language = answers.demo_language(name, lang, parsers)
        with PARSING:
            [pair] = perturb_lines(language, [sentence], _seed(name, seed), unit="word", lang=lang)
        words, most = len(source_units(pair)), visitors.MAX_SEARCHED_WORDS
        if words > most:
            raise RecoveryError(f"The sentence has {words} words and marks, and the limit is {most}.")
        about = (
            "The guess is by observer, which is told the rule. It asks the language model "
            f"{public_name(observer_model)} which order is likeliest."
        )
        return _answer(observe(name, pair), language, parsers, about)

    # ZeroGPU has no GPU at start-up, so the example is worked for the first visitor.
    opening = cache(lambda: by_observer(*_EXAMPLE))

    def by_model(sentence: str, name: str, decoder: str, checkpoint: int, seed: int) -> Answer:
        if name not in runs:
            raise unknown("model", str(name), [_OBSERVER, *runs])
        run, model, steps = runs[name], runs[name].last, list(runs[name].checkpoints)
        step = steps[checked_number("checkpoint", checkpoint, range(1, len(steps) + 1)) - 1]
        require(decoder, model.language, model.objective)
        if sentence not in run.examples:
            answers.check_suits_model(sentence, model.lang)
        language = answers.demo_language(model.language.name, model.lang, parsers)
        seed = _seed(language.name, seed)
        with PARSING:
            [pair] = pairs_of(language, [Passage(sentence)], seed, 0, model.line_tokenizer, model.lang)
        if broken_characters(pair):
            raise RecoveryError("This model's unit, token, would break characters of this sentence apart.")
        about = f"{training_note(model)} {run.scores.get((step, decoder), f'This is step {step:,}.')}"
        html, values = _answer(decode(name, step, pair, decoder), language, parsers, about)
        return html, values | {"step": step}

    def recover(sentence: str, model: str, decoder: str, checkpoint: int, seed: int, language: str) -> Answer:
        """Perturb a sentence and restore it. `language` is for `observer`. Gives HTML, and the scores."""
        sentence = visitors.checked_sentence(sentence)
        if model == _OBSERVER:
            asked = (sentence, language, seed)
            return opening() if asked == _EXAMPLE else by_observer(*asked)
        return by_model(sentence, model, decoder, checkpoint, seed)

    def fit(name: str, rule: str, text: str, last_decoder: str) -> dict[Any, Any]:
        """The controls of the chosen system. A sentence stays, unless it is another corpus's example."""
        run = runs.get(name)
        changes = {
            language: gr.Dropdown(visible=not run),
            seed: gr.Number(visible=is_random(get_language(run.last.language.name if run else rule))),
            for_models: gr.Column(visible=bool(run)),
        }
        if not run:
            foreign = [line for one in runs.values() if one.last.lang != "en" for line in one.examples]
            return changes | {sentence: _SENTENCE if observer_lang == "en" and text in foreign else text}
        others = [one for one in runs.values() if one.last.origin.corpus != run.last.origin.corpus]
        is_foreign = text == _SENTENCE or any(text in other.examples for other in others)
        kept = last_decoder if last_decoder in run.decoders else run.decoders[0]
        return changes | {
            sentence: next(iter(run.examples), "") if is_foreign else text,
            decoder: gr.Radio(value=kept, visible=len(run.decoders) > 1),
            checkpoint: _slider(list(run.checkpoints)),
            offered: gr.Dataset(samples=[[line] for line in run.examples], visible=bool(run.examples)),
        }

    with gr.Row():
        sentence = answers.sentence_box(_SENTENCE)
        system = answers.menu("Recovered by", [_OBSERVER, *runs], _OBSERVER)
        language, seed = answers.menu("Impossible language", languages, _LANGUAGE), answers.seed_box(True)
    with gr.Column(visible=False) as for_models:
        label = "Sentences of the kind that it knows"
        offered = gr.Dataset(components=[sentence], samples=[[""]], type="index", label=label)
        with gr.Row():
            hint = "free may write anything. bag may only reorder the input's own units."
            decoder = gr.Radio(list(DECODERS), value=DECODERS[0], label="Decoder", info=hint, min_width=280)
            checkpoint = _slider([0])
    button = gr.Button("Scramble and recover", variant="primary")
    view = gr.HTML(pieces.page(pieces.note("Recovering the example…")), elem_id="recovered")

    controls = [sentence, language, seed, for_models, decoder, checkpoint, offered]
    quiet, choices = {"show_progress": "hidden", **PRIVATE}, [system, language, sentence, decoder]
    fitted = gr.on([system.change, language.change], answering(fit), choices, controls, **quiet)
    example = answering(lambda name, number: runs[name].examples[number])
    picked = offered.click(example, [system, offered], sentence, **quiet)
    events = [button.click, decoder.input, fitted.success, picked.success, checkpoint.change, seed.change]
    inputs = [sentence, system, decoder, checkpoint, seed, language]
    visitors.on_change([app.load, *events], recover, inputs, view)
    # The slider has the range of one model alone.
    steps = gr.Number(min((len(run.checkpoints) for run in runs.values()), default=1), visible=False)
    visitors.endpoint(recover, [sentence, system, decoder, steps, seed, language], view)


def _seed(language: str, seed: int) -> int:
    """A seed that is hidden is not checked."""
    return checked_number("seed", seed) if is_random(get_language(language)) else 0


def _slider(steps: Sequence[int]) -> gr.Slider:
    count, info = len(steps), f"From early to late in training: steps {', '.join(map(str, steps))}."
    return gr.Slider(1, max(count, 2), count, step=1, label="Checkpoint", info=info, visible=count > 1)


def _answer(found: Prediction, language: Language, parsers: Sequence[str], about: str) -> Answer:
    if found.overlong:
        raise RecoveryError("The sentence is too long for this model. Give a shorter one.")
    pair, names = found.pair, [name for name in _QUICK_REFERENCES if not objection(name, language.info)]
    predictions = [found, *(reference(name, language, [pair])[0] for name in names)]
    with PARSING:
        parser = answers.parser_for(str(pair.lang), parsers)
        config = settled_for([pair], ScoreConfig(parser=parser, perplexity_model=None))
        scores = {line.system: {s.metric: s.value for s in score([line], config)} for line in predictions}
    rows = [[title(key), *(number(one[key]) for one in scores.values())] for key in scores[found.system]]
    written = as_written(found)
    html = pieces.page(
        pieces.labelled(
            ("Original", pair.text),
            ("Scrambled", answers.plain_markers(pair.perturbed, language)),
            ("Recovered", pieces.marked_words(written, pair.text if written == pair.text else pair.answer)),
        ),
        pieces.WORD_KEY,
        pieces.note("The model reached its length limit before it ended.", "notice") if found.cut else "",
        answers.introduce(language),
        pieces.note(about, "plain"),
        pieces.table(["", *(_HEADINGS.get(system, system) for system in scores)], rows),
        pieces.note("copy is the score for doing nothing to the scrambled sentence."),
        answers.explained(" ".join([language.info.description, about, *(row[0] for row in rows), *scores])),
    )
    values = {"text": pair.text, "perturbed": pair.perturbed, "prediction": found.prediction}
    return html, values | {"cut": found.cut, "english_control": found.english_control, "scores": scores}
