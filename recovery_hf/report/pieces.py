"""The HTML that answers are made of. Everything that is not `Markup` is escaped; the .css files style it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import starmap
from pathlib import Path

import regex
from markupsafe import Markup
from rapidfuzz.distance import LCSseq

from recovery_hf.core.words import scored_words, visible
from recovery_hf.report.pictures import arc_diagram
from recovery_hf.scoring.arcs import PairArcs

STYLE = Path(__file__).with_suffix(".css")
# In pixels: a picture that is wider than any page runs down it, in a narrow column.
_WIDEST, _COLUMN = 1100, 340
WORD_KEY = Markup(
    '<p>Words are <span class="right">in order</span>, <span class="wrong">out of place or new</span>, or '
    '<del class="missing">left out</del>.</p>'
)
_WORD = Markup('{}<span class="{}">{}</span>')
_MISSING = Markup(' <del class="missing" title="left out">{}</del> ')
_WORD_OR_MARK = regex.compile(r"\w+(?:['’]\w+)*|\X")
_LONGEST_WORD = 40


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
    return Markup('<div class="tiles">{}</div>').format(Markup().join(starmap(tile.format, entries)))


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


def compared_words(prediction: str, reference: str) -> tuple[list[str], list[str]]:
    """The words of each. A moved token may cling to its neighbour, so marks and run-on words come apart."""
    written, wanted = (
        [part for word in scored_words(line, reference) for part in _WORD_OR_MARK.findall(word)]
        for line in (prediction, reference)
    )
    known, words = set(wanted), []
    for word in written:
        cuts = () if word in known else range(1, min(len(word), _LONGEST_WORD))
        halves = ([word[:cut], word[cut:]] for cut in cuts)
        words += next(filter(known.issuperset, halves), [word])
    return words, wanted


def marked_words(prediction: str, reference: str) -> Markup:
    """As many words as can be are in order. One that is left out stands where the reference has it."""
    prediction, reference = visible(prediction), visible(reference)
    words, wanted = compared_words(prediction, reference)
    lacking = Counter(map(str.lower, wanted)) - Counter(map(str.lower, words))
    marked = [] if words else [Markup("<em>(empty)</em>")]
    rest = prediction
    for step in LCSseq.opcodes(words, wanted):
        for word in words[step.src_start : step.src_end]:
            space, _, rest = rest.partition(word)
            marked.append(_WORD.format(space[:1], "right" if step.tag == "equal" else "wrong", word))
        for word in wanted[step.dest_start : step.dest_end]:
            if step.tag != "equal" and lacking[word.lower()] > 0:
                lacking[word.lower()] -= 1
                marked.append(_MISSING.format(word))
    if words == wanted and prediction != reference:
        marked.append(Markup(" <em>(the spacing differs)</em>"))
    return Markup().join(marked)
