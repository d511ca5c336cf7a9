"""Score: anyone's predictions against their references, read and scored as `recovery-hf score` does it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import gradio as gr

from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.corpus import Corpus
from recovery_hf.corpora.rows import TEXT_NAMES, Reader, Row, called
from recovery_hf.corpora.sources import read_file
from recovery_hf.decoding.predictions import Prediction, copy_text
from recovery_hf.demo import visitors
from recovery_hf.demo.answers import explained, given_lang, lang_box, lang_note, parser_for
from recovery_hf.demo.results_tab import two_lines
from recovery_hf.demo.visitors import MAX_UPLOAD_BYTES, PARSING, PRIVATE, Answer
from recovery_hf.pairs.pair import lang_of
from recovery_hf.report import pieces
from recovery_hf.report.pieces import WORD_KEY, marked_words
from recovery_hf.report.tables import with_interval
from recovery_hf.scoring.arcs import as_written
from recovery_hf.scoring.catalogue import title
from recovery_hf.scoring.comparison import compare
from recovery_hf.scoring.config import ScoreConfig
from recovery_hf.scoring.files import (
    OTHER_NAMES,
    PREDICTION_COLUMNS,
    plain_lines,
    read_predictions,
    systems_of,
)
from recovery_hf.scoring.scores import have_inputs

_MAX_LINES, _MAX_CHARACTERS = 1000, 200_000
_TOO_MUCH = f"The demo scores up to {_MAX_LINES:,} lines and {_MAX_CHARACTERS:,} characters on each side."
_SHOWN_LINES = 10
_CHOOSE_A_FILE = pieces.page(
    pieces.note(f"Choose a file of at most {MAX_UPLOAD_BYTES // 10**6} MB.", "notice")
)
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


def score_tab(parsers: Sequence[str], tokenizers: Collection[str]) -> None:
    """`tokenizers` are those that a file may name."""

    def score(references: str, predictions: str, inputs: str, lang: str) -> Answer:
        """Score predictions, a line each. Unless `inputs` is empty, the copy baseline is scored too."""
        return _scored(parsers, _pasted(references, predictions, inputs), lang)

    def score_file(file: str, lang: str) -> Answer:
        """Score a file of `recovery-hf recover`, or JSON or CSV with `input`, `prediction` and `actual`."""
        with visitors.uploaded(file) as path:
            predictions = _whole_file(path, tokenizers)
        return _scored(parsers, predictions, lang)

    def take(box: gr.Textbox | None, file: str, lang: str) -> dict[Any, Any]:
        """An upload fills its own box. A whole file of predictions is scored in place of the boxes."""
        with visitors.uploaded(file) as path:
            lines = _lines_for_box(path, box.label) if box else None
            if lines:
                return {view: "", box: "\n".join(" ".join(line.splitlines()) for line in lines)}
            predictions = _whole_file(path, tokenizers)
        return {view: _scored(parsers, predictions, lang)[0], **dict.fromkeys(boxes, "")}

    boxes, uploads = [], []
    with gr.Row():
        for (label, info), text in zip(_BOXES.items(), _EXAMPLE, strict=True):
            with gr.Column(min_width=260):
                boxes.append(gr.Textbox(label=label, info=info, placeholder=text, lines=4, max_lines=8))
                uploads.append(visitors.upload_button(f"Upload {label.lower()}"))
    with gr.Row(elem_classes="buttons"):
        lang = lang_box()
        button = gr.Button("Score", variant="primary", scale=5)
        whole = visitors.upload_button("Score a whole table (CSV or JSON)")
    example = "An example: the scores of the grey lines above. Paste or upload your own, then press Score."
    view = gr.HTML(_scored(parsers, _pasted(*_EXAMPLE), "", example)[0], elem_id="scored")
    visitors.draw_at([button.click], score, boxes, [lang], view)
    shared = {"concurrency_id": view.elem_id, "show_progress": "minimal", "show_progress_on": view, **PRIVATE}
    for upload, box in [*zip(uploads, boxes, strict=True), (whole, None)]:
        # Gradio itself refuses a larger file, in a message that fades.
        upload.click(None, None, view, js=f"() => '{_CHOOSE_A_FILE}'", **PRIVATE)
        upload.upload(visitors.drawing(partial(take, box), view), [upload, lang], [view, *boxes], **shared)
    # Scores of other lines must not stand under these. Those of a whole file stand under empty boxes.
    clear = "(shown, ...texts) => texts.some(Boolean) ? '' : shown"
    gr.on([box.change for box in boxes], None, [view, *boxes], view, js=clear, **PRIVATE)
    defaults = [gr.Textbox(text, visible=False) for text in (*_EXAMPLE[:2], "")]
    visitors.endpoint(score, [*defaults, lang], view)
    visitors.endpoint(score_file, [whole, lang], view)


def _pasted(references: str | None, predictions: str | None, inputs: str | None) -> list[Prediction]:
    def lines(text: str | None) -> Sequence[str]:
        checked = Row("your text", 1, text).checked(str(text or ""))
        return _checked_size(checked.replace("\r\n", "\n").removesuffix("\n").split("\n"))

    if not references or not predictions:
        raise RecoveryError("Paste references and predictions, one on each line.")
    given = lines(inputs) if inputs and inputs.strip() else None
    [found] = systems_of(lines(references), {"the predictions": lines(predictions)}, given)
    return [replace(line, system="model") for line in found]


def _rows(file: Path, columns: tuple[str, ...], table: bool) -> list[dict[str, Any]]:
    """The rows that have named cells. A file that unpacks to too much is refused before it is read whole."""
    reader = Reader(Corpus(str(file)), columns, table=table, verbatim=True, max_bytes=MAX_UPLOAD_BYTES)
    rows = list(islice(read_file(str(file), reader), 2 * _MAX_LINES))  # Some may be blank.
    if len(rows) == 2 * _MAX_LINES:
        raise RecoveryError(_TOO_MUCH)
    return [row.value for row in rows if isinstance(row.value, dict)]


def _lines_for_box(file: Path, label: str) -> Sequence[str] | None:
    """The column with the box's name, or else the file's text. None for a table to be scored whole."""
    names = list(next(iter(_rows(file, (*TEXT_NAMES, *PREDICTION_COLUMNS), table=False)), {}))
    own, known = called(names, label, label.removesuffix("s")), called(names, *PREDICTION_COLUMNS)
    if len(names) > 1 and own != known and called(names, "prediction", *OTHER_NAMES["prediction"]):
        return None
    header = True if known and file.suffix.lower() in (".csv", ".tsv") else None
    lines = plain_lines(Corpus(str(file), column=own[0] if own else None, header=header))
    if not lines:
        raise RecoveryError(f"{file} is empty.")
    return _checked_size(lines)


def _whole_file(file: Path, tokenizers: Collection[str]) -> list[Prediction]:
    for cells in _rows(file, PREDICTION_COLUMNS, table=True):
        # Reading the pairs would download whichever they name, and a visitor chooses no download.
        if any(cells[name] not in tokenizers for name in cells if name.strip().lower() == "tokenizer"):
            raise RecoveryError(f"{file} names a tokenizer that this demo lacks.")
    predictions = read_predictions(file)
    # The copy baseline is spelled from the ids, which a file may give apart from its text.
    texts = ((p.pair.text, p.prediction, p.pair.perturbed, copy_text(p.pair)) for p in predictions)
    for side in zip(*texts, strict=True):
        _checked_size(side)
    return predictions


def _checked_size(lines: Sequence[str]) -> Sequence[str]:
    if len(lines) > _MAX_LINES or sum(map(len, lines)) > _MAX_CHARACTERS:
        raise RecoveryError(_TOO_MUCH)
    return lines


def _scored(parsers: Sequence[str], predictions: Sequence[Prediction], lang: str, notice: str = "") -> Answer:
    lang = given_lang(lang) or lang_of([line.pair for line in predictions])
    parser = parser_for(lang, parsers)
    with PARSING:
        systems = compare(predictions, ScoreConfig(parser=parser, perplexity_model=None, lang=lang))
    first, shown = systems[0], predictions[:_SHOWN_LINES]
    notices = [notice, *first.caveats]
    blank = first.scores[0].counts.get("empty_predictions")
    if blank:
        notices.append(f"Blank lines among the predictions: {blank}. Each counts as wrong.")
    if not have_inputs(predictions):
        notices.append("Give the inputs too, to see the copy baseline.")
    rows = [
        [title(scores[0].metric), *(two_lines(with_interval(s.value, s.ci_low, s.ci_high)) for s in scores)]
        for scores in zip(*(system.scores for system in systems), strict=True)
    ]
    lines = ([line.pair.text, marked_words(as_written(line), line.pair.text)] for line in shown)
    html = pieces.page(
        *(pieces.note(text, "notice") for text in notices if text),
        pieces.table(["", *(system.label for system in systems)], rows),
        lang_note(lang, parser, f"Lines: {first.n}. In brackets, 95% intervals."),
        pieces.heading("Line by line" if len(shown) == len(predictions) else f"The first {len(shown)} lines"),
        pieces.table(["reference", "prediction"], lines),
        WORD_KEY,
        explained(" ".join([*(row[0] for row in rows), "copy"])),
    )
    return html, {system.system: system.to_dict() for system in systems}
