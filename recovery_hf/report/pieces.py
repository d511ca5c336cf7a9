"""The HTML that answers are made of. Everything that is not `Markup` is escaped; `pieces.css` styles it."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from markupsafe import Markup

from recovery_hf.report.arcs import arc_diagram
from recovery_hf.scoring.arcs import PairArcs

STYLE = Path(__file__).with_suffix(".css")
# In pixels: a picture that is wider than any page runs down it, in a narrow column.
_WIDEST, _COLUMN = 1100, 340


def page(*blocks: str) -> str:
    # A plain string: `Markup` would escape whatever Gradio joined to it.
    return str(Markup('<div class="answer">{}</div>').format(Markup().join(blocks)))


def heading(text: str) -> Markup:
    return Markup("<h3>{}</h3>").format(text)


def note(text: str, kind: str = "note") -> Markup:
    return Markup('<p class="{}">{}</p>').format(kind, text)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], kind: str = "plain") -> Markup:
    """On a phone, each row of the kind `cards` is a card, in which every cell repeats its heading."""
    head = Markup().join(map(Markup("<th>{}</th>").format, headings))
    cell = Markup('<td data-heading="{}">{}</td>')
    lines = [head, *(Markup().join(map(cell.format, headings, cells)) for cells in rows)]
    body = Markup().join(map(Markup("<tr>{}</tr>").format, lines))
    return Markup('<div class="scroll"><table class="{}">{}</table></div>').format(kind, body)


def tiles(*entries: tuple[str, str, str]) -> Markup:
    """Large figures, each as its name, its value and what it means."""
    tile = Markup('<div class="tile"><span>{}</span><strong>{}</strong><small>{}</small></div>')
    return Markup('<div class="tiles">{}</div>').format(
        Markup().join(tile.format(*entry) for entry in entries)
    )


def labelled(*lines: tuple[str, str]) -> Markup:
    items = Markup().join(Markup('<dt>{}</dt><dd dir="auto">{}</dd>').format(*line) for line in lines)
    return Markup('<dl class="lines">{}</dl>').format(items)


def side_by_side(*pictures: tuple[str, Markup]) -> Markup:
    """Each under its heading, as many in a row as fit."""
    columns = []
    for name, picture in pictures:
        width = int(re.findall(r"--width:(\d+)px", picture)[0])
        column = Markup('<div style="flex-basis:{}px">{}{}</div>')
        columns.append(column.format(width if width <= _WIDEST else _COLUMN, heading(name), picture))
    return Markup('<div class="columns">{}</div>').format(Markup().join(columns))


def arcs_before_and_after(parse: PairArcs) -> list[tuple[str, Markup]]:
    arcs = [(arc.dependent, arc.head, arc.relation) for arc in parse.arcs]
    return [
        ("Arcs before", arc_diagram(parse.words, arcs)),
        ("The same arcs after", arc_diagram(parse.words, arcs, parse.ranks)),
    ]
