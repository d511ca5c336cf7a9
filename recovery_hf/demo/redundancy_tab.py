"""Redundancy: how much of a sentence's order its words alone give away."""

from dataclasses import asdict

import gradio as gr

from recovery_hf.core.line_cache import not_stored
from recovery_hf.core.loading import locate, public_name
from recovery_hf.core.order_information import PlainLM
from recovery_hf.core.reordering import model_lang
from recovery_hf.demo import visitors
from recovery_hf.demo.answers import REDUNDANCY_TERMS, check_suits_model, explained, seed_box, sentence_box
from recovery_hf.demo.config import DemoConfig
from recovery_hf.demo.visitors import Answer, OnGpu, checked_number, endpoint, on_change
from recovery_hf.experiments.redundancy.config import Estimation
from recovery_hf.experiments.redundancy.reorderer import Reordered, load_reorderer
from recovery_hf.models.manifest import REORDERING_MODEL
from recovery_hf.report import pieces
from recovery_hf.report.pieces import WORD_KEY, marked_words
from recovery_hf.report.tables import number
from recovery_hf.runs.storage import read_manifest

_OPENING = "the chef chopped the onions"
_PLAIN = "The orders are judged by {}, a plain language model."
_INTRODUCTION = """\
Onions do not chop chefs, so these words give their own order away: it is *redundant*. That is less true of
“the girl saw the boy”. A capital or a full stop stays on its word, and gives away its place too."""


def redundancy_tab(tab: gr.Tab, config: DemoConfig, on_gpu: OnGpu) -> None:
    source = config.reorderer or config.observer_model
    reorderer = load_reorderer(source, Estimation(prior=config.prior))
    lang = model_lang(source, reorderer.model.model.config)
    # A plain LM ignores the given order, so every scrambling would get the same answer.
    plain = reorderer.model if isinstance(reorderer.model, PlainLM) else None
    about = _PLAIN.format(public_name(source)) if plain else _training(source)
    most_words = visitors.MAX_SEARCHED_WORDS if plain else visitors.MAX_WORDS

    @on_gpu
    def reorder(sentence: str, seed: int) -> Reordered:
        with not_stored():  # ZeroGPU runs this in another process.
            return reorderer.reorder(sentence, 1 if plain else 6, seed)

    def redundancy(sentence: str, seed: int) -> Answer:
        """Scramble a sentence's words and put them together again. Gives HTML, and the PMI in bits."""
        sentence = visitors.checked_sentence(sentence, most_words)
        check_suits_model(sentence, lang)
        found = reorder(sentence, checked_number("seed", seed))
        is_bound = plain is not None and not plain.is_exact(sentence)
        return _explain(found, about, is_bound), asdict(found) | {"upper_bound": is_bound}

    gr.Markdown(_INTRODUCTION)
    with gr.Row():
        sentence, seed = sentence_box(_OPENING if lang in (None, "en") else ""), seed_box(not plain)
    button = gr.Button("Measure", variant="primary")
    view = gr.HTML(elem_id="reordered")
    # ZeroGPU has no GPU at start-up, so the example is worked when the tab opens.
    on_change([button.click, tab.select, seed.change], redundancy, [sentence, seed], view)
    endpoint(redundancy, [sentence, seed], view)


def _training(source: str) -> str:
    manifest = read_manifest(locate(source, weights=False), REORDERING_MODEL)
    origin = manifest["origin"]
    text = (
        f"This reordering model was trained for {manifest['step']:,} steps, on {origin['pairs_seen']:,} "
        f"sentences of the corpus “{origin['corpus']}”."
    )
    if origin["synthetic"]:
        text += " They are synthetic, so it is a toy: its numbers are no evidence about language."
    return text


def _oddity(found: Reordered) -> str:
    """Why the figures may surprise, or nothing."""
    if found.redundancy is None:
        return "These words have only one order, so there is none to give away. Try a longer sentence."
    if found.no_better_than_chance:
        return (
            "The model finds your order no likelier than a random one. That happens when a sentence is "
            "already scrambled, or the model is weak. Redundancy can then fall below 0."
        )
    if all(row.reconstruction != found.sentence for row in found.scramblings):
        return "The search came up with another order than yours."
    return ""


def _explain(found: Reordered, about: str, is_bound: bool) -> str:
    rows = [[row.scrambled, marked_words(row.reconstruction, found.sentence)] for row in found.scramblings]
    at_most, oddity = "at most " if is_bound else "", _oddity(found)
    if is_bound:
        about += " These words have too many orders to try them all, so the figures are upper bounds."
    return pieces.page(
        pieces.tiles(
            (
                "Redundancy",
                "undefined" if found.redundancy is None else at_most + number(found.redundancy),
                "1 if the words settle their order, and 0 if a blind guess does as well.",
            ),
            (
                "PMI",
                f"{at_most}{found.pmi:.1f} bits",
                f"Guessing the sentence takes {-found.log2_p:.1f} bits, and its scrambled words save this "
                "many. Knowing the words saves much, so PMI is high even where the order stays unknown.",
            ),
        ),
        pieces.note(oddity, "notice") if oddity else "",
        pieces.table(["scrambled", "reconstruction"], rows),
        WORD_KEY,
        pieces.note(about),
        explained("reconstruction PMI", REDUNDANCY_TERMS),
    )
