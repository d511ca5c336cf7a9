"""Score: anyone's predictions against their references, pasted or uploaded."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gradio as gr

from recovery_hf.corpora.corpus import Corpus
from recovery_hf.decoding.copy import copy_text
from recovery_hf.decoding.predictions import Prediction
from recovery_hf.demo import pieces
from recovery_hf.demo.visitors import PARSING, answering, upload_button
from recovery_hf.errors import RecoveryError
from recovery_hf.pairs.files import PAIR_COLUMNS, pair_rows, table_rows
from recovery_hf.report.markup import WORD_KEY, marked_words
from recovery_hf.report.tables import with_interval
from recovery_hf.scoring.catalogue import defined, title
from recovery_hf.scoring.comparison import compare
from recovery_hf.scoring.config import ScoreConfig
from recovery_hf.scoring.files import read_predictions
from recovery_hf.scoring.scores import reference_of
from recovery_hf.standalone.tokens import GPT2

METRICS = ("exact_match", "bleu", "f1", "adl")
METRIC_KEY = f"{defined(*METRICS)} Copy hands back its input: only what beats it has been recovered."
MAX_LINES, MAX_CHARACTERS = 500, 50_000
_SHOWN_LINES = 10
_OPENING = (
    "The old dog chases a cat.\nShe left the keys on the table.\nHe reads every letter twice.",
    "The old dog chases a cat.\nShe left the table on the keys.\nHe reads every letter twice.",
    "dog The old a chases cat.\nleft She the on keys the. table\nevery He reads twice letter.",
)


def score_tab(parser: str, tokenizers: Collection[str] = ()) -> None:
    """`tokenizers` are those that a file may name, besides GPT-2's."""
    scoring = ScoreConfig(METRICS, parser)

    def score(references: str, predictions: str, inputs: str) -> tuple[str, dict[str, Any]]:
        """Score predictions, a line each. Unless `inputs` is empty, the copy baseline is scored too."""
        columns = {
            "references": _lines(references),
            "predictions": _lines(predictions),
            "inputs": _lines(inputs),
        }
        count = len(columns["references"])
        if not count or not columns["predictions"]:
            raise RecoveryError("Paste references and predictions, one on each line.")
        for name, lines in columns.items():
            if lines and len(lines) != count:
                raise RecoveryError(
                    f"There are {count} references and {len(lines)} {name}. They go line by line."
                )
        rows = zip(
            columns["references"], columns["predictions"], columns["inputs"] or [""] * count, strict=True
        )
        records = [dict(zip(("actual", "prediction", "input"), row, strict=True)) for row in rows]
        return _scored(_read(json.dumps(records)), scoring)

    def score_file(file: bytes) -> tuple[str, dict[str, Any]]:
        """Score a file of `recovery-hf recover`, or JSON or CSV with `input`, `prediction` and `actual`."""
        return _scored(_read(_text(file), tokenizers), scoring)

    boxes = []
    with gr.Row():
        labels = {
            "References": "The original lines.",
            "Predictions": "What a system wrote.",
            "Inputs": "What it read. Optional.",
        }
        for (label, info), text in zip(labels.items(), _OPENING, strict=True):
            with gr.Column(min_width=260):
                boxes.append(gr.Textbox(text, label=label, info=info, lines=4, max_lines=8))
                fill = upload_button(f"Upload {label.lower()}")
                fill.upload(answering(_text), fill, boxes[-1], api_visibility="private")
    with gr.Row():
        button = gr.Button("Score", variant="primary", scale=2)
        whole = upload_button("Score one file with all three (JSON or CSV)")
    outputs = [gr.HTML(score(*_OPENING)[0], elem_id="scored"), gr.JSON(visible=False)]
    button.click(answering(score), boxes, outputs, concurrency_id="score")
    whole.upload(answering(score_file), whole, outputs, concurrency_id="score")


def _text(file: bytes | None) -> str:
    try:
        return (file or b"").decode("utf-8-sig")
    except UnicodeDecodeError:
        raise RecoveryError("The file is not UTF-8 text. Unzip it, or save it as UTF-8.") from None


def _lines(text: str | None) -> list[str]:
    """A blank line is an empty prediction, so only the last line break is dropped."""
    lines = str(text).replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
    _check_size(lines)
    return lines if any(map(str.strip, lines)) else []


def _check_size(lines: Sequence[str]) -> None:
    if len(lines) > MAX_LINES or sum(map(len, lines)) > MAX_CHARACTERS:
        raise RecoveryError(
            f"The demo scores up to {MAX_LINES} lines and {MAX_CHARACTERS:,} characters, and this has "
            f"{len(lines):,} and {sum(map(len, lines)):,}. `recovery-hf score` has no such limit."
        )


def _read(text: str, tokenizers: Collection[str] = ()) -> list[Prediction]:
    with TemporaryDirectory() as scratch:
        file = Path(scratch, "predictions")
        file.write_text(text, encoding="utf-8", newline="")
        try:
            _check_tokenizers(Corpus(str(file)), [GPT2.name, *tokenizers])
            return read_predictions(file)
        except RecoveryError as error:
            raise RecoveryError(str(error).replace(str(file), "your text")) from None


def _check_tokenizers(file: Corpus, known: Sequence[str]) -> None:
    """Reading the pairs would download whichever they name, and a visitor chooses no download."""
    for row in pair_rows(table_rows(file, (*PAIR_COLUMNS, "prediction"), "prediction"), file):
        if row.value.get("tokenizer", GPT2.name) not in known:
            raise row.error("names a tokenizer that this demo lacks. `recovery-hf score` takes any.")


def _scored(predictions: Sequence[Prediction], scoring: ScoreConfig) -> tuple[str, dict[str, Any]]:
    inputs = [p.pair.perturbed for p in predictions]
    for lines in (inputs, [p.pair.text for p in predictions], [p.prediction for p in predictions]):
        _check_size(lines)
    # The copy baseline is spelled from the ids, which a file may give apart from its text.
    _check_size([copy_text(p.pair) for p in predictions])
    with PARSING:
        systems = compare(predictions, scoring)[: None if any(inputs) else 1]
    rows = zip(scoring.keys, *(system.scores for system in systems), strict=True)
    shown = predictions[:_SHOWN_LINES]
    html = pieces.page(
        pieces.table(
            ["", *(system.label for system in systems)],
            ([title(key), *(with_interval(s.value, s.ci_low, s.ci_high) for s in row)] for key, *row in rows),
        ),
        pieces.note(f"Lines: {len(predictions)}. In brackets, 95% intervals. {METRIC_KEY}"),
        "" if any(inputs) else pieces.note("Give the inputs too, to see the copy baseline.", "notice"),
        pieces.heading("Line by line" if len(shown) == len(predictions) else f"The first {len(shown)} lines"),
        pieces.table(
            ["reference", "prediction"],
            ([p.pair.text, marked_words(p.prediction, reference_of(p))] for p in shown),
            "text",
        ),
        WORD_KEY,
    )
    return html, {system.system: system.to_dict() for system in systems}
