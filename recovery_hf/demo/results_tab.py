"""Results: what a study found, its curves and its main table."""

import gradio as gr
from markupsafe import Markup

from recovery_hf.demo.exhibit import StudyView
from recovery_hf.demo.terms import explained
from recovery_hf.report import pieces
from recovery_hf.report.page import SPREAD, svg_address

_FIGURE = Markup(
    '<figure><figcaption>{0}</figcaption><picture><source media="(max-width: 800px)" srcset="{2}">'
    '<img alt="Scores by training step: {0}" src="{1}"></picture></figure>'
)


def results_tab(study: StudyView) -> None:
    synthetic = "This study used synthetic sentences, which are far easier than real text."
    headings, *rows = study.table
    narrow = study.narrow_curves or [svg for _, svg in study.curves]
    html = pieces.page(
        pieces.note(synthetic, "notice") if study.synthetic else "",
        pieces.heading("What was found") if study.findings else "",
        *(pieces.note(finding, "finding") for finding in study.findings),
        pieces.heading("How recovery grows with training"),
        *(
            _FIGURE.format(caption, svg_address(wide), svg_address(stacked))
            for (caption, wide), stacked in zip(study.curves, narrow, strict=True)
        ),
        pieces.heading("Where it ends"),
        pieces.note(study.caption),
        pieces.table(headings, (list(map(_two_lines, row)) for row in rows), "cards"),
        explained(" ".join([*study.findings, *headings, "copy inverse decoder objective"])),
    )
    gr.HTML(html, elem_id="results")


def _two_lines(cell: str) -> str:
    """A score's spread goes under it, so that the table fits."""
    parts = SPREAD.fullmatch(cell)
    return Markup("{} <small>{}</small>").format(*parts.groups()) if parts else cell
