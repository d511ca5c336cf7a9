"""Score: anyone's predictions against their references, pasted or uploaded."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import gradio as gr

from recovery_hf.decoding.predictions import Prediction
from recovery_hf.demo.score_files import as_boxes, is_table, pasted, table, text_of
from recovery_hf.demo.terms import explained
from recovery_hf.demo.visitors import PARSING, answering, endpoint, upload_button
from recovery_hf.report import pieces
from recovery_hf.report.markup import WORD_KEY, marked_words
from recovery_hf.report.tables import with_interval
from recovery_hf.scoring.catalogue import title
from recovery_hf.scoring.comparison import ScoredSystem, compare
from recovery_hf.scoring.config import ScoreConfig
from recovery_hf.scoring.scores import reference_of

METRICS = ("exact_match", "bleu", "f1", "adl")
METRIC_TERMS = " ".join([*map(title, METRICS), "copy"])
_SHOWN_LINES = 10
_BOXES = {
    "References": "The original lines.",
    "Predictions": "What a system wrote.",
    "Inputs": "What it read. Optional.",
}
_EXAMPLE = (
    "The old dog chases a cat.\nShe left the keys on the table.\nHe reads every letter twice.",
    "The old dog chases a cat.\nShe left the table on the keys.\nHe reads every letter twice.",
    "dog The old a chases cat.\nleft She the on keys the. table\nevery He reads twice letter.",
)


def score_tab(parser: str, tokenizers: Collection[str] = ()) -> None:
    """`tokenizers` are those that a file may name, besides GPT-2's."""
    scored = partial(_scored, ScoreConfig(METRICS, parser))

    def score(references: str, predictions: str, inputs: str) -> tuple[str, dict[str, Any]]:
        """Score predictions, a line each. Unless `inputs` is empty, the copy baseline is scored too."""
        # A client that leaves the inputs out is sent the example's.
        is_default = inputs == _EXAMPLE[2] and references != _EXAMPLE[0]
        return scored(pasted(references, predictions, "" if is_default else inputs))

    def score_file(file: bytes) -> tuple[str, dict[str, Any]]:
        """Score a file of `recovery-hf recover`, or JSON or CSV with `input`, `prediction` and `actual`."""
        return scored(table(text_of(file), tokenizers))

    def score_boxes(uploaded: list[Prediction], *texts: str) -> str:
        """A file has more than the boxes show, such as its ids. It stands until they are edited."""
        is_unedited = uploaded and as_boxes(uploaded) == list(texts)
        return scored(uploaded if is_unedited else pasted(*texts))[0]

    def take_whole(file: bytes) -> list[Any]:
        predictions = table(text_of(file), tokenizers)
        return [scored(predictions)[0], predictions, *as_boxes(predictions)]

    def take(place: int, file: bytes) -> list[Any]:
        if is_table(text := text_of(file)):
            return take_whole(file)
        return ["", gr.skip(), *(text if other == place else gr.skip() for other in range(len(_BOXES)))]

    boxes, uploads = [], []
    with gr.Row():
        for (label, info), text in zip(_BOXES.items(), _EXAMPLE, strict=True):
            with gr.Column(min_width=260):
                boxes.append(gr.Textbox(label=label, info=info, placeholder=text, lines=4, max_lines=8))
                uploads.append(upload_button(f"Upload {label.lower()}"))
    with gr.Row():
        button = gr.Button("Score", variant="primary", scale=2)
        whole = upload_button("Score one file with all three (JSON or CSV)")
    example = "An example: the scores of the grey lines above. Paste or upload your own, then press Score."
    view = gr.HTML(scored(pasted(*_EXAMPLE), example)[0], elem_id="scored")
    uploaded = gr.State([])
    private = {"api_visibility": "private", "concurrency_id": "score"}
    button.click(answering(score_boxes), [uploaded, *boxes], view, **private)
    for place, upload in enumerate(uploads):
        upload.upload(answering(partial(take, place)), upload, [view, uploaded, *boxes], **private)
    whole.upload(answering(take_whole), whole, [view, uploaded, *boxes], **private)
    # Scores of other lines must not stand under these.
    gr.on([box.input for box in boxes], None, None, view, js="() => ''", api_visibility="private")
    endpoint(score, [gr.Textbox(text, visible=False) for text in _EXAMPLE], "score")
    endpoint(score_file, [whole], "score")


def _scored(
    scoring: ScoreConfig, predictions: Sequence[Prediction], notice: str = ""
) -> tuple[str, dict[str, Any]]:
    has_inputs = any(p.pair.perturbed for p in predictions)
    with PARSING:
        systems = compare(predictions, scoring, with_copy=has_inputs)
    rows = zip(scoring.keys, *(system.scores for system in systems), strict=True)
    shown = predictions[:_SHOWN_LINES]
    hints = [
        notice,
        *_hints(systems[0]),
        "" if has_inputs else "Give the inputs too, to see the copy baseline.",
    ]
    html = pieces.page(
        *(pieces.note(hint, "notice") for hint in hints if hint),
        pieces.table(
            ["", *(system.label for system in systems)],
            ([title(key), *(with_interval(s.value, s.ci_low, s.ci_high) for s in row)] for key, *row in rows),
        ),
        pieces.note(f"Lines: {len(predictions)}. In brackets, 95% intervals."),
        pieces.heading("Line by line" if len(shown) == len(predictions) else f"The first {len(shown)} lines"),
        pieces.table(
            ["reference", "prediction"],
            ([p.pair.text, marked_words(p.prediction, reference_of(p))] for p in shown),
        ),
        WORD_KEY,
        explained(METRIC_TERMS),
    )
    return html, {system.system: system.to_dict() for system in systems}


def _hints(system: ScoredSystem) -> list[str]:
    """What lowers a score and cannot be seen."""
    counts = system.scores[0].counts
    hints = {
        "differ_only_in_spacing": "Lines that differ from their reference only in spacing, such as a space "
        "at the end: {}. Exact match counts them as wrong.",
        "empty_predictions": "Blank lines among the predictions: {}. Each counts as wrong.",
    }
    return [hint.format(counts[name]) for name, hint in hints.items() if name in counts] + system.caveats
