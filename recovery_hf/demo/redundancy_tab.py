"""Redundancy: how much of a sentence's order its words alone give away."""

from dataclasses import asdict
from typing import Any

import gradio as gr

from recovery_hf.core.line_cache import not_stored
from recovery_hf.core.reordering import model_lang
from recovery_hf.demo.answers import REDUNDANCY_TERMS, check_suits_model, explained
from recovery_hf.demo.visitors import Answer, OnGpu, checked_number, checked_sentence, endpoint, on_change
from recovery_hf.experiments.redundancy.reorderer import Reordered, Reorderer
from recovery_hf.report import pieces
from recovery_hf.report.pieces import WORD_KEY, marked_words
from recovery_hf.report.tables import number

_OPENING = "The chef chopped the onions."


def redundancy_tab(tab: gr.Tab, reorderer: Reorderer, manifest: dict[str, Any], on_gpu: OnGpu) -> None:
    lang = model_lang("", reorderer.model.model.config)

    @on_gpu
    def reorder(sentence: str, seed: int) -> Reordered:
        with not_stored():  # ZeroGPU runs this in another process.
            return reorderer.reorder(sentence, seed=seed)

    def redundancy(sentence: str, seed: int) -> Answer:
        """Scramble a sentence's words and put them together again. Gives HTML, and the PMI in bits."""
        sentence = checked_sentence(sentence)
        check_suits_model(sentence, lang)
        found = reorder(sentence, checked_number("seed", seed))
        return _explain(found, _training_note(manifest)), asdict(found)

    gr.Markdown(
        "Onions do not chop chefs, so these words give their own order away: it is *redundant*. "
        "In “the dog chased the cat” it is not. A reordering model measures how much they give away."
    )
    with gr.Row():
        opening = _OPENING if lang in (None, "en") else ""
        sentence = gr.Textbox(opening, label="Sentence", scale=9, min_width=280, max_lines=3)
        seed = gr.Number(0, label="Seed", scale=1, min_width=80)
    button = gr.Button("Scramble", variant="primary")
    view, inputs = gr.HTML(elem_id="reordered"), [sentence, seed]
    on_change([button.click, sentence.submit], [tab.select, seed.change], redundancy, inputs, view)
    endpoint(redundancy, inputs, view)


def _training_note(manifest: dict[str, Any]) -> str:
    origin = manifest["origin"]
    sentences = "synthetic sentences" if origin["synthetic"] else "sentences"
    text = (
        f"This reordering model was trained for {manifest['step']:,} steps, on {origin['pairs_seen']:,} "
        f"{sentences} of the corpus “{origin['corpus']}”."
    )
    if origin["synthetic"]:
        text += " It is a toy: its numbers show how the method works, and are no evidence about language."
    return text


def _explain(found: Reordered, training_note: str) -> str:
    rows = [
        [row.scrambled, marked_words(row.reconstruction, found.sentence), f"{row.pmi:.1f}"]
        for row in found.scramblings
    ]
    right = sum(row.reconstruction == found.sentence for row in found.scramblings)
    notices = [training_note]
    if found.redundancy is not None and found.redundancy <= 0:
        notices.append("On this sentence the model does no better than a blind guess.")
    return pieces.page(
        *(pieces.note(notice, "notice") for notice in notices),
        pieces.tiles(
            (
                "Redundancy",
                "none" if found.redundancy is None else number(found.redundancy),
                "1 if the words settle their order, and 0 if a blind guess does as well.",
            ),
            (
                "PMI",
                f"{found.pmi:.1f} bits",
                f"What the scrambled words tell. The sentence costs {-found.log2_p:.1f} bits to guess.",
            ),
            ("Rebuilt exactly", f"{right} of {len(rows)}", "Scramblings that came back word for word."),
        ),
        pieces.table(["scrambled", "reconstruction", "PMI"], rows),
        WORD_KEY,
        explained("reordering model scrambling reconstruction PMI", REDUNDANCY_TERMS),
    )
